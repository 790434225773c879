"""Join two tables on approximately equal keys."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_count, format_value, format_values
from lifecourse._core.labels import combine_codes, to_list
from lifecourse._core.messages import Argument, MessageLike
from lifecourse._core.public_api import public
from lifecourse._core.typing import IndexArray
from lifecourse._core.validation import validate_choice, validate_number
from lifecourse._parsing.frames import Table, find_column, to_dataframe
from lifecourse._parsing.missing import MissingCodes
from lifecourse.strings._key_parsing import get_missing_texts
from lifecourse.strings._levenshtein import DEFAULT_MEASURE, Levenshtein, validate_string_measure
from lifecourse.strings._linkage.matching import match_records
from lifecourse.strings._linkage.output_table import (
    JoinedRows,
    build_output_table,
    check_output_memory,
)
from lifecourse.strings._linkage.records import JoinKey, KeySpecification, UniqueRecords
from lifecourse.strings._normalization import fold_case

type JoinCardinality = Literal["1:1", "m:1", "1:m"]


@public
def merge(
    left: Table,
    right: Table,
    *,
    on: Mapping[Any, float] | Iterable[Hashable] | Hashable,
    kind: JoinCardinality = "1:1",
    right_names: Mapping[Any, Hashable] | None = None,
    measure: Levenshtein | Mapping[Any, Levenshtein] = DEFAULT_MEASURE,
    exclusive: bool = False,
    missing: MissingCodes = None,
    not_missing: MissingCodes = None,
    date_format: str | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Join two tables on approximately equal keys (a fuzzy join). In SQ: `sqstrmerge`.

    Rows with equal keys are joined first. Each remaining row then selects the row of the other
    table that has the smallest sum of key distances, among those within every key's limit. In a 1:1
    join, a row with an exact match cannot be selected, and a row that several select is joined to
    the nearest of them. Ties and missing keys are not joined. Review the result with `summary` and
    `doubtful`.

    Parameters
    ----------
    left, right
        The tables. A named index level counts as a column.
    on
        The maximum distance of each key, as in `{"county": 6, "year": 0}`; a name or a list of
        names means 0. Keys with 0 must be equal, and speed up the search. Numbers and dates are
        compared by value, whatever their dtype.
    kind
        "m:1" lets many left rows join one right row, and "1:m" the reverse. On a side marked 1, the
        keys must be unique.
    right_names
        The names of keys in the right table, where they differ, as in `{"county": "kreis"}`.
    measure
        The edit costs and the differences to ignore: one measure for all keys, or a dict by key.
    exclusive
        Apply the rules of 1:1 to the distinct key values of an m:1 or 1:m join, as SQ does. Use it
        if each table has only one variant of each name.
    missing
        Further codes for a missing key.
    not_missing
        Those of NA, N/A, NaN, NULL and "." that are valid key values.
    date_format
        A format such as "%d/%m/%Y", if the order of day and month in a key is ambiguous; or "excel"
        or "stata", if one table stores the dates as day numbers.
    threads
        The number of threads; by default, one for each core.

    Returns
    -------
    DataFrame
        Every row of both tables. Each approximate key is followed by the matched value,
        `KEY_right`, and `KEY_distance`. `source` is both, left or right. `match` is exact, close,
        ambiguous, taken (by a nearer row), none or missing key, with the total `distance` and, if
        it is ambiguous or taken, the `candidates`. `left_row` and `right_row` are the tables' index
        labels. The other columns follow; one whose name is in use gains `_left` or `_right`.

    References
    ----------
    Levenshtein (1966).

    Kohler (2016).

    Examples
    --------
    >>> votes = {"town": ["Angermuende", "Jena", "Gotha"], "votes": [31, 58, 40]}
    >>> sizes = {"town": ["Jena", "Angermünde"], "size": [53, 9]}
    >>> merge(votes, sizes, on={"town": 3})[["town", "town_right", "match", "distance", "size"]]
              town  town_right  match  distance  size
    0  Angermuende  Angermünde  close       3.0     9
    1         Jena        Jena  exact       0.0    53
    2        Gotha         NaN   none       NaN  <NA>
    """
    validate_choice("kind", kind, get_args(JoinCardinality.__value__))
    left = _prepare_table(left, "left")
    right = _prepare_table(right, "right")
    missing_texts = get_missing_texts(missing, not_missing)
    specifications = _build_key_specifications(
        left, right, _parse_max_distances(on), right_names or {}, measure
    )
    check_output_memory(left, right, row_count=max(len(left), len(right)))  # a lower bound
    keys = [
        JoinKey.from_tables(
            left, right, specification, missing_texts=missing_texts, date_format=date_format
        )
        for specification in specifications
    ]
    records = UniqueRecords.from_keys(keys, len(left))
    left_counts = records.count_rows(records.left_codes)
    right_counts = records.count_rows(records.right_codes)
    _validate_cardinality(records, left_counts, right_counts, kind)

    is_right_query = kind == "1:m"
    is_query = (right_counts if is_right_query else left_counts) > 0
    is_target = (left_counts if is_right_query else right_counts) > 0
    exclusive = exclusive or kind == "1:1"
    fields = records.build_search_fields()
    matching = match_records(
        list(fields.values()),
        records.build_block_codes(),
        is_query=is_query,
        is_target=is_target,
        exclusive=exclusive,
    )
    available_targets = np.flatnonzero(is_target & ~is_query if exclusive else is_target)
    _warn_about_case_mismatches(
        records, np.flatnonzero(is_query), available_targets, matching.matched_targets
    )
    rows = JoinedRows.from_matching(records, matching, is_right_query=is_right_query)
    return build_output_table(left, right, records, fields, rows)


def _prepare_table(table: Table, side: str) -> pd.DataFrame:
    """Return `table` as a DataFrame whose columns include the named levels of its index."""
    try:
        frame = to_dataframe(table)
    except InputError as error:
        raise InputError(t"On the {side}: {error.message}") from None
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if not levels:
        return frame
    return frame.reset_index(levels).set_axis(frame.index.to_flat_index().rename(None))


def _parse_max_distances(on: Any) -> list[tuple[Hashable, float]]:
    """Return the name and the maximum distance of each key."""
    if isinstance(on, Mapping | pd.Series):
        max_distances = [
            (name, validate_number(f"on[{format_value(name)}]", max_distance))
            for name, max_distance in on.items()
        ]
    else:
        max_distances = [(name, 0.0) for name in to_list(on)]
    if not all(isinstance(name, Hashable) for name, _ in max_distances):
        raise InputError(
            t"{Argument('on')} must contain names of columns.",
            hint=t"For example, pass {Argument('on', ['county', 'year'])}.",
        )
    if not max_distances:
        example = Argument("on", {"county": 6, "year": 0})
        raise InputError(
            t"{Argument('on')} names no key.",
            hint=t"Pass each key with its maximum distance, as in {example}.",
        )
    return max_distances


def _build_key_specifications(
    left: pd.DataFrame,
    right: pd.DataFrame,
    max_distances: list[tuple[Hashable, float]],
    right_names: Mapping[Any, Hashable],
    measure: Levenshtein | Mapping[Any, Levenshtein],
) -> list[KeySpecification]:
    """Resolve the columns and the measure of each key, and validate them."""
    names = [name for name, _ in max_distances]
    measures = measure if isinstance(measure, Mapping) else dict.fromkeys(names, measure)
    for parameter, mapping in (("right_names", right_names), ("measure", measures)):
        if not isinstance(mapping, Mapping) or any(name not in names for name in mapping):
            raise InputError(
                t"{Argument(parameter)} must be a dict whose keys are among {format_values(names)}."
            )
    specifications = [
        KeySpecification(
            find_column(list(left.columns), name, "The left table's key"),
            find_column(list(right.columns), right_names.get(name, name), "The right table's key"),
            max_distance,
            measures.get(name, DEFAULT_MEASURE),
        )
        for name, max_distance in max_distances
    ]
    for specification in specifications:
        validate_string_measure(specification.measure)
    if len(names) > 1 and isinstance(measure, Levenshtein) and measure.soundex:
        example = Argument("measure", {names[0]: Levenshtein(soundex=True)})
        raise InputError(
            "Soundex would apply to every key, and make codes such as MA and MI equal.",
            hint=t"Name the keys that it applies to: {example}.",
        )
    if len({specification.left_name for specification in specifications}) < len(names):
        raise InputError(
            t"The keys {format_values(names)} in {Argument('on')} name a column twice.",
            hint="Name each column once.",
        )
    return specifications


def _validate_cardinality(
    records: UniqueRecords, left_counts: IndexArray, right_counts: IndexArray, kind: JoinCardinality
) -> None:
    """Raise `InputError` if a table has duplicate keys and `kind` requires unique ones."""
    left_duplicates = np.flatnonzero(left_counts > 1)
    right_duplicates = np.flatnonzero(right_counts > 1)
    if len(left_duplicates) and kind != "m:1":
        side = "left"
        duplicates = left_duplicates
        codes = records.left_codes
        names = [key.specification.left_name for key in records.keys]
    elif len(right_duplicates) and kind != "1:m":
        side = "right"
        duplicates = right_duplicates
        codes = records.right_codes
        names = [key.specification.right_name for key in records.keys]
    else:
        return
    labels = records.format_keys(duplicates)
    row_numbers = np.flatnonzero(codes == duplicates[labels.argmin()]) + 1
    hint: MessageLike = "Remove the duplicates or add a key that distinguishes them."
    if not (len(left_duplicates) and len(right_duplicates)):
        alternative = Argument("kind", "m:1" if side == "left" else "1:m")
        hint = t"{hint} To allow them, pass {alternative}."
    raise InputError(
        f"The join is {kind}, but the {side} table repeats {format_count(len(labels), 'key')} "
        f"({format_value(' | '.join(map(str, names)))}): {format_values(sorted(labels))}. "
        f"{format_value(labels.min())} is in rows {format_values(row_numbers)}.",
        hint=hint,
    )


def _warn_about_case_mismatches(
    records: UniqueRecords, queries: IndexArray, targets: IndexArray, matched_targets: IndexArray
) -> None:
    """Warn about queries that are not matched to a target that differs only in letter case."""
    measures = [key.specification.measure for key in records.keys]
    queries = queries[matched_targets[queries] != queries]
    if not len(queries) or all(measure.ignore_case or measure.soundex for measure in measures):
        return
    code_columns = [
        pd.factorize(np.array(list(map(fold_case, key.texts)), object))[0][indices]
        for key, indices in zip(records.keys, records.text_indices, strict=True)
    ]
    caseless_codes = np.append(combine_codes(code_columns), -1)
    has_target = np.zeros(len(caseless_codes), bool)
    has_target[caseless_codes[targets]] = True
    query_codes = caseless_codes[queries]
    is_mismatch = has_target[query_codes] & (
        caseless_codes[matched_targets[queries]] != query_codes
    )
    if is_mismatch.any():
        labels = sorted(records.format_keys(queries[is_mismatch]))
        warn(
            t"{format_count(len(labels), 'key')} would match if letter case were ignored: "
            t"{format_values(labels)}. Use the Levenshtein option {Argument('ignore_case', True)}."
        )
