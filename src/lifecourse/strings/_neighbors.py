"""Edit distances between names, and the nearest neighbours of each name."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_count, format_value
from lifecourse._core.public_api import public
from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import IndexArray
from lifecourse._core.validation import validate_number
from lifecourse._parsing.missing import MissingCodes
from lifecourse.strings._distance_matrix import compute_distance_matrix
from lifecourse.strings._key_parsing import (
    KeyColumn,
    TextArray,
    get_missing_texts,
    reject_surrogates,
)
from lifecourse.strings._levenshtein import DEFAULT_MEASURE, Levenshtein, validate_string_measure
from lifecourse.strings._nearest_search import RecordPairs, SearchField, find_nearest_pairs
from lifecourse.strings._normalization import normalize_text

_NEIGHBOR_TABLE_BYTES_PER_ROW = 40


@public
def distance(first: str, second: str, *, measure: Levenshtein = DEFAULT_MEASURE) -> float:
    """Return the edit distance between two names.

    Parameters
    ----------
    first, second
        The names, of at most 1,000 characters each.
    measure
        The edit costs, the normalization, and the differences to ignore.

    Returns
    -------
    float
        The minimum total cost of the edits that transform `first` into `second`.

    References
    ----------
    Levenshtein (1966).

    Examples
    --------
    >>> distance("regression", "progression")
    3.0
    >>> distance("Köln", "KOLM", measure=Levenshtein(substitution=1.5, ignore_case=True))
    3.0
    """
    validate_string_measure(measure)
    for parameter, value in (("first", first), ("second", second)):
        if not isinstance(value, str):
            raise InputError(
                f"{parameter} must be text, not {type(value).__name__}.",
                hint="For many names, use strings.distances or strings.nearest.",
            )
        with reject_surrogates(parameter):
            value.encode()
    texts = np.array([normalize_text(first), normalize_text(second)], object)
    field = SearchField.from_texts(measure._fold_texts(texts), measure, max_distance=0)
    return float(field.compute_distances(np.array([0]), np.array([1]))[0])


@public
def distances(
    values: Iterable[Any],
    *,
    to: Iterable[Any] | None = None,
    measure: Levenshtein = DEFAULT_MEASURE,
    missing: MissingCodes = None,
    not_missing: MissingCodes = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Return the matrix of edit distances between the distinct names. In SQ: `sqstrlev`.

    Missing values are excluded, with a warning. To cluster or scale the names, pass the square
    matrix to `lc.Distances.from_matrix`.

    Parameters
    ----------
    values
        The names of the rows, as a list or one column.
    to
        The names of the columns; by default, `values`.
    measure
        The edit costs, the normalization, and the differences to ignore.
    missing
        Further codes for a missing value.
    not_missing
        Those of NA, N/A, NaN, NULL and "." that are valid names.
    threads
        The number of threads; by default, one for each core.

    Returns
    -------
    DataFrame
        The distances. Rows and columns are labelled by name, and sorted.

    References
    ----------
    Levenshtein (1966).

    Myers (1999).

    Hyyrö (2004).
    """
    missing_texts = get_missing_texts(missing, not_missing)
    queries = _NameColumn(values, "values", measure, missing_texts)
    targets = queries if to is None else _NameColumn(to, "to", measure, missing_texts)
    columns = [queries] if to is None else [queries, targets]
    for column in columns:
        if missing_count := int((column.codes < 0).sum()):
            warn(f"Left out {format_count(missing_count, 'missing value')} of {column.parameter}.")
    query_count, target_count = len(queries.texts), len(targets.texts)
    check_memory(
        8.0 * query_count * target_count,
        job=f"A matrix of {query_count:,} by {target_count:,} names",
        hint="Use strings.nearest, which keeps only the nearest pairs.",
    )
    folded_texts = np.concatenate([column.folded_texts for column in columns])
    matrix = compute_distance_matrix(
        SearchField.from_texts(folded_texts, measure, max_distance=0),
        queries=slice(0, query_count),
        targets=slice(len(folded_texts) - target_count, None),
    )
    return pd.DataFrame(matrix, queries.texts, targets.texts, copy=False)


@public
def nearest(
    values: Iterable[Any],
    *,
    max_distance: float = 1,
    among: Iterable[Any] | None = None,
    measure: Levenshtein = DEFAULT_MEASURE,
    missing: MissingCodes = None,
    not_missing: MissingCodes = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Find the nearest other names of each value, within `max_distance`. In SQ: `sqstrnn`.

    Parameters
    ----------
    values
        The names, as a list or one column.
    max_distance
        The maximum distance to a neighbour, on the scale of `measure`.
    among
        The names to search, such as a gazetteer; by default, `values`. A value that is in `among`
        is its own nearest neighbour.
    measure
        The edit costs, the normalization, and the differences to ignore.
    missing
        Further codes for a missing value.
    not_missing
        Those of NA, N/A, NaN, NULL and "." that are valid names.
    threads
        The number of threads; by default, one for each core.

    Returns
    -------
    DataFrame
        One row for each `value`, with the index of `values`. `nearest` is a sorted tuple of all
        the names at the minimum `distance`, and `ties` is their number. The tuple is empty if no
        name is within `max_distance` or the value is missing. For one row for each pair, add
        `.explode("nearest")`.

    References
    ----------
    Levenshtein (1966).

    Kohler (2016).

    Examples
    --------
    >>> nearest(["Halle", "Hall", "Celle", "Calle", "Ulm"], max_distance=2)
       value         nearest  ties  distance
    0  Halle         (Hall,)     1       1.0
    1   Hall        (Halle,)     1       1.0
    2  Celle        (Calle,)     1       2.0
    3  Calle  (Celle, Halle)     2       2.0
    4    Ulm              ()     0       NaN
    """
    max_distance = validate_number("max_distance", max_distance)
    missing_texts = get_missing_texts(missing, not_missing)
    query_column = _NameColumn(values, "values", measure, missing_texts)
    columns = [query_column]
    if among is not None:
        columns.append(_NameColumn(among, "among", measure, missing_texts))
    check_memory(
        _NEIGHBOR_TABLE_BYTES_PER_ROW * len(query_column.codes),
        job=f"The table of neighbours of {len(query_column.codes):,} values",
        hint="Pass each distinct name only once.",
    )
    texts = np.concatenate([column.texts for column in columns])
    folded_texts = np.concatenate([column.folded_texts for column in columns])
    field = SearchField.from_texts(folded_texts, measure, max_distance)
    queries = np.arange(len(query_column.texts))
    targets = queries if among is None else np.arange(len(queries), len(texts))
    pairs = find_nearest_pairs([field], np.zeros(len(texts), np.intp), queries, targets)
    # The code -1 of a missing value selects the additional last row.
    neighbors = _build_neighbor_table(pairs, texts, row_count=len(queries) + 1)
    table = neighbors.iloc[query_column.codes].set_axis(query_column.values.index)
    table.insert(0, "value", query_column.values.array)
    return table


def _build_neighbor_table(pairs: RecordPairs, texts: TextArray, row_count: int) -> pd.DataFrame:
    """Return the columns `nearest`, `ties` and `distance`, with one row for each query."""
    pairs = pairs.take(np.argsort(pairs.queries * len(texts) + pairs.targets))
    tie_counts = np.bincount(pairs.queries, minlength=row_count)
    min_distances = np.full(row_count, np.nan)
    np.fmin.at(min_distances, pairs.queries, pairs.distances)
    names = tuple(texts[pairs.targets])
    offsets = build_offsets(tie_counts).tolist()
    tuples = np.fromiter(
        (names[start:stop] for start, stop in pairwise(offsets)), object, row_count
    )
    return pd.DataFrame({"nearest": tuples, "ties": tie_counts, "distance": min_distances})


class _NameColumn:
    """The `values`, their sorted distinct `texts`, and each value's index in those, or -1."""

    def __init__(
        self, values: Any, parameter: str, measure: Levenshtein, missing_texts: frozenset[str]
    ) -> None:
        validate_string_measure(measure)
        self.parameter = parameter
        with reject_surrogates(parameter):
            self.values = _to_series(values, parameter)
        key = KeyColumn.from_column(self.values, parameter, missing_texts)
        text_codes, texts = pd.factorize(np.array(key.texts, object))
        folded_texts = measure._fold_texts(texts)
        nonempty_indices = np.flatnonzero(folded_texts != "").tolist()
        order = np.array(sorted(nonempty_indices, key=texts.tolist().__getitem__), int)
        ranks = np.full(len(texts), -1)
        ranks[order] = np.arange(len(order))
        self.codes: IndexArray = np.append(ranks[text_codes], -1)[key.codes]
        self.texts: TextArray = texts[order]
        self.folded_texts: TextArray = folded_texts[order]


def _to_series(values: Any, parameter: str) -> pd.Series:
    if isinstance(values, pd.Series | Mapping):
        return pd.Series(values)
    if not pd.api.types.is_list_like(values) or len(getattr(values, "shape", [0])) != 1:
        actual = format_value(values) if isinstance(values, str) else f"a {type(values).__name__}"
        raise InputError(
            f"{parameter} must be a list of names or one column, such as table['county'], "
            f"not {actual}."
        )
    return pd.Series(values.to_pylist() if hasattr(values, "to_pylist") else list(values))
