"""`quality` and `silhouettes`: how well partitions fit the distances."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_values
from lifecourse._core.labels import to_list
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import find_first_maximum
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory, fits_in_memory
from lifecourse._core.typing import IndexArray
from lifecourse._core.validation import validate_choice, validate_count
from lifecourse._sample.people import People, PerPerson
from lifecourse.cluster._memory import estimate_matrix_bytes, estimate_workspace_bytes
from lifecourse.cluster._quality.indices import (
    HUBERT_INDICES,
    VECTORS_PER_GROUP,
    PartitionCases,
    PartitionSums,
    compute_exact_indices,
)
from lifecourse.cluster._quality.subsampling import (
    QUALITY_SAMPLE_COUNT,
    QUALITY_SAMPLE_SIZE,
    estimate_indices,
    estimate_silhouettes,
)
from lifecourse.cluster._typology import Typology
from lifecourse.pairwise.distance_matrix import Distances, validate_distances
from lifecourse.pairwise.reductions.subsampling import should_compute_exactly
from lifecourse.pairwise.storage.condensed import count_pairs

INDEX_DIRECTIONS = {
    "silhouette": "higher",
    "point_biserial": "higher",
    "hubert_gamma": "higher",
    "hubert_c": "lower",
    "calinski_harabasz": "higher",
    "r2": "higher",
    "calinski_harabasz_squared": "higher",
    "r2_squared": "higher",
}


@dataclass(frozen=True, eq=False, repr=False)
class Quality(Result):
    """Cluster quality indices.

    Attributes
    ----------
    table
        A row for each typology and a column for each index.
    std_errors
        The standard errors of `table` if it was estimated from samples; otherwise None.
    """

    table: pd.DataFrame
    std_errors: pd.DataFrame | None = None

    @property
    def exact(self) -> bool:
        """Whether all pairs were used."""
        return self.std_errors is None

    @property
    def directions(self) -> dict[str, str]:
        """For each index, whether "higher" or "lower" is better."""
        return {index: INDEX_DIRECTIONS[index] for index in self.table}

    @public
    def best(self, index: str = "silhouette") -> Any:
        """Find the typology with the best value of an index; the first on a tie.

        Parameters
        ----------
        index
            A column of `table`. "r2" favours more types.

        Returns
        -------
        object
            The typology's label in `table`: its number of types, or its name.
        """
        validate_choice("index", index, self.table.columns.tolist())
        scores = self.table[index].dropna()
        if scores.empty:
            raise InputError(
                t"{Argument('index', index)} is not defined for any of these typologies.",
                hint="Use another index.",
            )
        if INDEX_DIRECTIONS[index] == "lower":
            scores = -scores
        finite_scores = np.minimum(scores.to_numpy(), 1e300)
        return scores.index.tolist()[find_first_maximum(finite_scores)]

    def to_document(self) -> Document:
        """Return the indices, the best typology by each, and any standard errors."""
        return Document(_format_title(self), _build_tables(self))


def build_quality_tables(result: Quality) -> list[Table]:
    """Return the tables of `result`, for the document of an object that has it as `.quality`."""
    return _build_tables(result, prefix="quality.", caption=_format_title(result))


def _format_title(result: Quality) -> str:
    method = "exact" if result.exact else "estimated"
    return f"Quality of typologies, {method} (hubert_c: lower is better; others: higher)"


def _build_tables(result: Quality, *, prefix: str = "", caption: str = "") -> list[Table]:
    frame = result.table
    if len(frame) > 1:
        best_labels = {
            index: str(result.best(index)) if frame[index].notna().any() else "" for index in frame
        }
        best_row = pd.DataFrame(
            best_labels, pd.Index(["best"], name=frame.index.name), dtype=object
        )
        frame = pd.concat([frame.astype(object), best_row])
    tables = [
        Table(f"{prefix}table", frame, caption=caption, float_format=".3f", missing_text="NaN")
    ]
    if result.std_errors is not None:
        caption = f"Standard errors, from {QUALITY_SAMPLE_COUNT} samples of {QUALITY_SAMPLE_SIZE}"
        tables.append(
            Table(f"{prefix}std_errors", result.std_errors, caption=caption, missing_text="NaN")
        )
    return tables


@public
def quality(
    d: Distances,
    typologies: Typology | Sequence[Typology] | Mapping[Any, PerPerson] | PerPerson,
    *,
    indices: Iterable[str] = tuple(INDEX_DIRECTIONS),
    exact: bool | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Quality:
    """Compute weighted cluster quality indices. In R: `wcClusterQuality`.

    Each index equals its textbook value without weights, and its value on repeated rows with
    frequency weights.

    Parameters
    ----------
    d
        The distances between all pairs.
    typologies
        A typology, a covariate or a Series by id; a list of typologies; or a mapping by name.
    indices
        The indices to compute. "silhouette" is the mean silhouette width. "point_biserial" is the
        correlation of a pair's distance with being in different types, and "hubert_gamma" is
        Goodman and Kruskal's gamma of the same two variables. "hubert_c" rescales the sum of the
        distances within types from its minimum (0) to its maximum (1). Hubert's two indices sort
        all pairs, so they take the most time. "r2" is the proportion of discrepancy explained, and
        "calinski_harabasz" its F ratio; with the suffix "_squared", both use squared distances.
    exact
        True uses all pairs. If they are not stored it streams over them, but Hubert's indices need
        the matrix and a copy of it. False estimates from 30 samples of 600 people, with standard
        errors. By default the result is exact unless the distances are not stored and there are
        too many distinct sequences: over about 74,000 of 72 positions, or, with Hubert's indices,
        more than the memory budget allows.
    seed
        The seed of the samples.
    threads
        The maximum number of threads.

    Returns
    -------
    Quality
        The indices of each typology, and whether they are exact.

    References
    ----------
    Rousseeuw (1987). Silhouettes: a graphical aid to the interpretation and validation of cluster
    analysis. Journal of Computational and Applied Mathematics 20, 53-65.
    """
    validate_distances(d)
    indices = validate_indices(indices)
    seed = validate_count("seed", seed, minimum=0)
    labels, groupings = _label_typologies(typologies)
    partitions = [encode_partition(d.people, grouping) for grouping in groupings]
    with_hubert = has_hubert_index(indices)
    if should_compute_exactly(d, exact):
        cases = PartitionCases.from_partitions(d, partitions)
        if exact is None and with_hubert and not d.is_stored:
            exact = fits_in_memory(_estimate_exact_bytes(d, cases, with_hubert=True))
        else:
            _check_exact_memory(d, cases, with_hubert=with_hubert)
            exact = True
        if exact:
            table = compute_exact_indices(d, cases, with_hubert=with_hubert)
            return Quality(table[indices].set_axis(labels))
    table, std_errors = estimate_indices(d, partitions, with_hubert=with_hubert, seed=seed)
    return Quality(table[indices].set_axis(labels), std_errors[indices].set_axis(labels))


@public
def silhouettes(
    d: Distances,
    typology: Typology | PerPerson,
    *,
    exact: bool | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> pd.Series:
    """Compute each person's silhouette width, from -1 (nearer to another type) to 1.

    It is (b - a) / max(a, b), where a is the weighted mean distance to the other people of the
    same type and b that to the nearest other type. It is 0 for a person alone in their type.
    In R: `silhouette`.

    Parameters
    ----------
    d
        The distances between all pairs.
    typology
        A typology, a covariate, or a Series by id.
    exact
        As in `quality`. An estimate takes a and b from 64 members of each type. For the mean width
        and its standard error, use `quality`.
    seed
        The seed for drawing the members.
    threads
        The maximum number of threads.

    Returns
    -------
    pandas.Series
        The widths by id, named "silhouette" or "estimated_silhouette".

    References
    ----------
    Rousseeuw (1987). Silhouettes: a graphical aid to the interpretation and validation of cluster
    analysis. Journal of Computational and Applied Mathematics 20, 53-65.
    """
    validate_distances(d)
    codes = encode_partition(d.people, typology)
    seed = validate_count("seed", seed, minimum=0)
    if not should_compute_exactly(d, exact):
        widths = estimate_silhouettes(d, codes, seed=seed)
        return pd.Series(widths, d.ids, name="estimated_silhouette")
    cases = PartitionCases.from_partitions(d, [codes])
    _check_exact_memory(d, cases, with_hubert=False)
    sums = PartitionSums(d, cases)
    (labels,) = cases.labels
    widths = sums.compute_silhouettes(labels, sums.sum_by_group(labels)[0])
    return pd.Series(widths, d.ids, name="silhouette")


def validate_indices(indices: Iterable[str]) -> list[str]:
    """Return `indices` as a list, or raise `InputError` for an unknown name."""
    names = to_list(indices)
    for name in names:
        validate_choice("indices", name, INDEX_DIRECTIONS)
    return names


def has_hubert_index(indices: Iterable[str]) -> bool:
    """Return whether any of `indices` needs the sorted copy of the matrix."""
    return any(index in HUBERT_INDICES for index in indices)


def encode_partition(people: People, partition: PerPerson) -> IndexArray:
    """Return each row's group as a code from 0, or raise `InputError` if any is missing."""
    groups = people.group_by(partition, "The typology")
    if groups.missing_count:
        raise InputError(
            f"The typology has no type for id {format_values(people.ids[groups.codes < 0])}.",
            hint="Select the people who have a type, as in d[ids].",
        )
    return groups.codes


def _label_typologies(typologies: Any) -> tuple[pd.Index, list[PerPerson]]:
    """Return the row labels of the quality table, and the grouping for each row."""
    if isinstance(typologies, Mapping) and typologies:
        return pd.Index(list(typologies)), list(typologies.values())
    if isinstance(typologies, Typology):
        typologies = [typologies]
    if (
        isinstance(typologies, list | tuple)
        and typologies
        and all(isinstance(typology, Typology) for typology in typologies)
    ):
        return pd.Index([len(typology) for typology in typologies], name="k"), list(typologies)
    return pd.Index(["groups"]), [typologies]


def _estimate_exact_bytes(d: Distances, cases: PartitionCases, *, with_hubert: bool) -> float:
    """Return the minimum memory that `compute_exact_indices` needs."""
    group_count = int(cases.labels.max()) + 1
    vector_count = VECTORS_PER_GROUP * group_count * len(cases) / d.source.row_count
    required_bytes = estimate_workspace_bytes(d, sequence_vectors=vector_count)
    if with_hubert:
        required_bytes += estimate_matrix_bytes(d, len(cases))  # the copy is the sorted keys
    if len(cases) > d.source.row_count and (with_hubert or d.is_stored):
        required_bytes += 8.0 * count_pairs(len(cases))  # the matrix of the cases
    return required_bytes


def _check_exact_memory(d: Distances, cases: PartitionCases, *, with_hubert: bool) -> None:
    estimate_hint = t"Pass {Argument('exact', False)} to estimate from samples"
    if with_hubert:
        hint = t"{estimate_hint}, or omit hubert_gamma and hubert_c from {Argument('indices')}."
    else:
        hint = t"{estimate_hint}, or use fewer groups."
    check_memory(
        _estimate_exact_bytes(d, cases, with_hubert=with_hubert),
        job=f"Assessing {cases.labels.max() + 1:,} groups of {d.source.row_count:,} distinct "
        "sequences",
        hint=hint,
    )
