"""Representative sequences, and the medoids of relative frequency groups."""

from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np
import pandas as pd

from lifecourse._core.messages import Argument
from lifecourse._core.numeric import (
    TIE_TOLERANCE,
    find_first_maximum,
    rank_with_ties,
    sum_by_code,
    to_proportions,
)
from lifecourse._core.public_api import public
from lifecourse._core.runtime.parallel import get_thread_count, run_blocks, split_range
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_choice, validate_count, validate_number
from lifecourse._sample.people import PerPerson
from lifecourse.cluster._mds import count_scaling_vectors, mds
from lifecourse.cluster._memory import (
    MATVEC_VECTOR_COUNT,
    add_store_hint,
    check_matrix_memory,
    estimate_workspace_bytes,
)
from lifecourse.data.sequences import Sequences
from lifecourse.describe._by_group import concat_group_tables, get_group_rows
from lifecourse.describe._numeric_summaries import QUARTILE_NAMES, compute_quartiles
from lifecourse.pairwise.distance_matrix import (
    Distances,
    validate_distances,
)
from lifecourse.pairwise.reductions.matvec import multiply_matrix

type Criterion = Literal["density", "frequency", "centrality"]

_ROWS_PER_BLOCK = 64
_VECTORS_PER_FREQUENCY_GROUP = 4
_MIN_OVERLAP = 1e-9  # of a group's weight; a smaller overlap is a rounding error


@public
def representatives(
    d: Distances,
    *,
    by: PerPerson = None,
    criterion: Criterion = "density",
    coverage: float = 0.25,
    count: int | None = None,
    radius: float = 0.1,
    max_distance: float | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Select representative sequences, overall or for each group. In R: `dissrep`, `seqrep`.

    Candidates are selected greedily in the order of `criterion`, skipping any in the neighbourhood
    of one that is already selected.

    Parameters
    ----------
    d
        The distances between all pairs.
    by
        A covariate, a Series by id, or a typology. Each group has its own representatives.
    criterion
        The weight in a sequence's neighbourhood ("density"), its own weight ("frequency"), or the
        minimum total distance ("centrality"), by which the first representative is the medoid.
    coverage
        The selection stops when the neighbourhoods contain this proportion of the weight.
    count
        The maximum number of representatives. If it is set, `coverage` is ignored.
    radius, max_distance
        A neighbourhood contains the sequences at a distance below `radius` times `max_distance`,
        which by default is the maximum distance in the data.
    threads
        The maximum number of threads.

    Returns
    -------
    pandas.DataFrame
        By id: the `share` of the weight that is nearest to each representative, the share that it
        `covers` among those people, their `mean_distance` to it, and its `sequence`.

    References
    ----------
    Gabadinho, Ritschard, Studer and Müller (2011). Extracting and rendering representative
    sequences. In Knowledge Discovery, Knowledge Engineering and Knowledge Management.
    """
    validate_distances(d)
    validate_choice("criterion", criterion, get_args(Criterion.__value__))
    coverage = validate_number("coverage", coverage, positive=True, maximum=1)
    max_count = None if count is None else validate_count("count", count)
    radius = validate_number("radius", radius, maximum=1)
    if max_distance is not None:
        max_distance = validate_number("max_distance", max_distance)
    name, group_rows = get_group_rows(d.people, by)
    vector_count = max(MATVEC_VECTOR_COUNT, _ROWS_PER_BLOCK * get_thread_count())
    check_matrix_memory(
        d,
        job="Finding the representatives",
        hint=add_store_hint(d, "Use a random sample, or the medoids of lc.cluster.clara."),
        workspace_bytes=estimate_workspace_bytes(d, sequence_vectors=vector_count),
    )
    if max_distance is None:
        max_distance = float(d.pairs.values.max(initial=0))
    threshold = max(radius * max_distance * (1 - TIE_TOLERANCE), float(np.finfo(float).tiny))

    def build_group_table(rows: IndexArray) -> pd.DataFrame:
        unique_indices = d.of_row[rows]
        weights = sum_by_code(unique_indices, d.people.weights[rows], d.source.row_count)
        weights = to_proportions(weights)
        candidates = _sort_candidates(d, weights, criterion, threshold)
        selected, min_distances = _select_candidates(
            d, candidates, weights, threshold, coverage, max_count
        )
        nearest = _find_nearest_selected(d, selected, min_distances)
        proportions = np.bincount(nearest, weights, len(selected))
        distance_sums = np.bincount(nearest, weights * min_distances, len(selected))
        columns = {
            "share": proportions,
            "covers": np.bincount(nearest, weights * (min_distances < threshold), len(selected)),
            "mean_distance": distance_sums / proportions,
        }
        selected_rows = rows[d.people.take(rows).find_representative_rows(unique_indices, selected)]
        return _build_sequence_table(d, selected_rows, columns)

    tables = {label: build_group_table(rows) for label, rows in group_rows.items()}
    return concat_group_tables(name, tables)


def _sort_candidates(
    d: Distances, weights: FloatArray, criterion: Criterion, threshold: float
) -> IndexArray:
    """Return the unique sequences with a positive weight, from the best score to the worst."""
    candidates = np.flatnonzero(weights)
    if criterion == "frequency":
        scores = weights[candidates]
    elif criterion == "centrality":
        scores = -multiply_matrix(d.pairs, weights[None])[0, candidates]
    else:

        def compute_densities(block: slice) -> FloatArray:
            is_neighbor = d.pairs.get_rows(candidates[block]) < threshold
            return np.asarray(np.einsum("ru,u->r", is_neighbor, weights))

        blocks = split_range(len(candidates), _ROWS_PER_BLOCK)
        scores = np.concatenate(
            run_blocks(compute_densities, blocks, description="Finding dense sequences")
        )
    return candidates[np.argsort(rank_with_ties(-scores), kind="stable")]


def _select_candidates(
    d: Distances,
    candidates: IndexArray,
    weights: FloatArray,
    threshold: float,
    coverage: float,
    max_count: int | None,
) -> tuple[IndexArray, FloatArray]:
    """Return the selected candidates, and each unique sequence's distance to the nearest."""
    selected = []
    min_distances = np.full(len(weights), np.inf)
    for candidate in candidates:
        if min_distances[candidate] < threshold:
            continue
        selected.append(candidate)
        np.minimum(min_distances, d.pairs.get_rows(np.array([candidate]))[0], out=min_distances)
        if max_count is None:
            if weights[min_distances < threshold].sum() >= coverage - TIE_TOLERANCE:
                break
        elif len(selected) == max_count:
            break
    return np.array(selected), min_distances


def _find_nearest_selected(
    d: Distances, selected: IndexArray, min_distances: FloatArray
) -> IndexArray:
    """Return the index in `selected` of each unique sequence's nearest; the first on a tie.

    It reads a block of rows at a time, since any number of sequences may be selected.
    """
    tie_thresholds = min_distances + TIE_TOLERANCE * min_distances
    nearest = np.zeros(len(min_distances), np.intp)
    for block in reversed(split_range(len(selected), _ROWS_PER_BLOCK)):
        is_nearest = d.pairs.get_rows(selected[block]) <= tie_thresholds
        nearest = np.where(is_nearest.any(axis=0), block.start + is_nearest.argmax(axis=0), nearest)
    return nearest


@public
def relative_frequency(
    d: Distances, *, groups: int = 20, sort: PerPerson = None, threads: int | None = None
) -> pd.DataFrame:
    """Split the sorted people into groups of equal weight, and find their medoids. In R: `seqrf`.

    The weight of a person on a boundary is divided between the two groups.

    Parameters
    ----------
    d
        The distances between all pairs.
    groups
        The number of groups.
    sort
        A covariate or a Series by id to sort by. By default, the first MDS coordinate.
    threads
        The maximum number of threads.

    Returns
    -------
    pandas.DataFrame
        For each group, by the id of its medoid: the `lowest`, `lower_quartile`, `median`,
        `upper_quartile` and `highest` distance to the medoid, and its `sequence`.

    References
    ----------
    Fasang and Liao (2014). Visualizing sequences in the social sciences: relative frequency
    sequence plots. Sociological Methods & Research 43(4), 643-676.
    """
    validate_distances(d)
    group_count = validate_count("groups", groups)
    vector_count = (
        count_scaling_vectors(d.source.row_count, 1) + _VECTORS_PER_FREQUENCY_GROUP * group_count
    )
    check_matrix_memory(
        d,
        job=f"Finding {group_count:,} relative frequency groups",
        hint=add_store_hint(d, t"Use a random sample, or lower {Argument('groups')}."),
        workspace_bytes=estimate_workspace_bytes(d, sequence_vectors=vector_count),
    )
    if sort is None:
        sort_keys = rank_with_ties(mds(d, 1).coordinates[1].to_numpy())
    else:
        sort_keys = d.people.group_by(sort, "sort").codes % (len(d) + 1)  # missing values last
    order = np.lexsort((d.people.weights, d.of_row, sort_keys))
    # On this scale, group g is the interval from g to g + 1.
    boundaries = np.append(0, np.cumsum(d.people.weights[order]))
    boundaries *= group_count / boundaries[-1]
    weights = np.empty((group_count, d.source.row_count))
    for group in range(group_count):
        overlaps = np.diff(np.clip(boundaries, group, group + 1))
        overlaps[overlaps <= _MIN_OVERLAP] = 0
        weights[group] = np.bincount(d.of_row[order], overlaps, d.source.row_count)
    medoids = find_first_maximum(
        np.where(weights > 0, -multiply_matrix(d.pairs, weights), -np.inf), axis=1
    )
    quartiles = list(map(compute_quartiles, d.pairs.get_rows(medoids), weights, strict=True))
    columns = dict(zip(QUARTILE_NAMES, np.transpose(quartiles), strict=True))
    return _build_sequence_table(d, d.people.find_representative_rows(d.of_row, medoids), columns)


def _build_sequence_table(
    d: Distances, rows: IndexArray, columns: Mapping[str, AnyArray]
) -> pd.DataFrame:
    """Return `columns` by the ids of `rows`, with their sequences if `d` has one channel."""
    table = pd.DataFrame(dict(columns), d.ids[rows])
    if isinstance(d.sequences, Sequences):
        texts = d.sequences.take(np.unique(rows)).to_strings(form="spells")
        table["sequence"] = texts.loc[table.index].to_numpy()
    return table
