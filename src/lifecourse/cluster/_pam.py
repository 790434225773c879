"""Partitioning around medoids (PAM), with weights."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_values
from lifecourse._core.labels import to_list
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import TIE_TOLERANCE, find_first_maximum
from lifecourse._core.public_api import public
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.runtime.simd import load, maximum, minimum, store
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse.cluster._hierarchical import METHOD_DESCRIPTIONS
from lifecourse.cluster._linkage import WARD, agglomerate, find_cluster_roots
from lifecourse.cluster._memory import add_store_hint, check_matrix_memory, estimate_workspace_bytes
from lifecourse.cluster._typology import (
    VECTORS_PER_MEDOID,
    Typology,
    build_typology,
    count_weighted_sequences,
    find_medoids,
    validate_cluster_count,
    validate_clusterable,
)
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.storage.condensed import STRIP_VECTORS, STRIP_WIDTH, CondensedMatrix

PAM_HINT = "Use lc.cluster.clara, which needs no matrix."
WARD_SAMPLE_SIZE = 2000
_SYSTEMATIC_SAMPLE_OFFSET = 0.618034  # the golden ratio, so that no quantile is a row's boundary
_MIN_SEQUENCES_PER_CLUSTER = 10
_CANDIDATES_PER_BATCH = 1024


@public
def pam(d: Distances, k: int, *, start: Any = None, threads: int | None = None) -> Typology:
    """Find `k` medoids that locally minimise the weighted sum of distances to the nearest medoid.

    It starts from the medoids of Ward's clusters, and swaps a medoid for another sequence until no
    swap lowers the sum. With over 2,000 distinct sequences, Ward's method uses a systematic sample
    of that size, in proportion to the weights; the swaps always use all. The result is
    deterministic. In R: `wcKMedoids` with `initialclust`.

    Parameters
    ----------
    d
        The distances between all pairs.
    k
        The number of types.
    start
        The ids of `k` medoids to start from instead, such as another typology's `.medoids`.
    threads
        The maximum number of threads.

    Returns
    -------
    Typology
        Each person in the type of the nearest medoid.

    References
    ----------
    Kaufman and Rousseeuw (1990). Finding Groups in Data: An Introduction to Cluster Analysis.
    Wiley.

    Schubert and Rousseeuw (2021). Information Systems.
    """
    validate_clusterable(d)
    k = validate_cluster_count(k, count_weighted_sequences(d))
    initial_medoids = None if start is None else _get_initial_medoids(d, to_list(start), k)
    check_matrix_memory(
        d,
        copy_row_count=count_ward_sample(d, k) if initial_medoids is None else 0,
        job="PAM clustering",
        hint=add_store_hint(d, PAM_HINT),
        workspace_bytes=estimate_workspace_bytes(d, sequence_vectors=VECTORS_PER_MEDOID * k),
    )
    if initial_medoids is None:
        return run_pam_from_ward(d, [k])[k]
    return _run_pam(d, initial_medoids, "given medoids")


def count_ward_sample(d: Distances, max_k: int) -> int:
    """Return the number of unique sequences whose distances `run_pam_from_ward` copies."""
    sample = _draw_ward_sample(d, max_k)
    return count_weighted_sequences(d) if sample is None else len(sample[0])


def run_pam_from_ward(
    d: Distances, cluster_counts: Sequence[int], tie_generator: np.random.Generator | None = None
) -> dict[int, Typology]:
    """Run PAM for each k from one hierarchy. With `tie_generator`, its ties break at random."""
    initialization = METHOD_DESCRIPTIONS["ward"]
    if sample := _draw_ward_sample(d, max(cluster_counts)):
        unique_indices, weights = sample
        initialization += " in a sample"
    else:
        unique_indices = np.flatnonzero(d.unique_weights)
        weights = d.unique_weights[unique_indices]
    if tie_generator is not None:
        order = tie_generator.permutation(len(unique_indices))
        unique_indices, weights = unique_indices[order], weights[order]

    # `agglomerate` overwrites its copy, which is released before the second is made.
    copy_matrix = partial(d.pairs.extract_submatrix, unique_indices, job="Clustering")
    merges, _ = agglomerate(copy_matrix(), weights, WARD, prefer_last=False)
    matrix = copy_matrix()
    typologies = {}
    for k in cluster_counts:
        groups = np.unique(find_cluster_roots(merges, k), return_inverse=True)[1]
        medoids = np.sort(unique_indices[find_medoids(matrix, weights, groups)])
        typologies[k] = _run_pam(d, medoids, initialization)
    return typologies


def _get_initial_medoids(d: Distances, ids: list[Any], k: int) -> IndexArray:
    medoids = np.unique(d.of_row[d.people.get_row_indices(ids, "start")])
    if len(medoids) != k or not d.unique_weights[medoids].all():
        raise InputError(
            t"{Argument('start')} has the ids {format_values(ids)}, but must have {k} ids with "
            t"different sequences and a positive weight.",
            hint=t"Pass one id for each of the {Argument('k', k)} types.",
        )
    return medoids


def _draw_ward_sample(d: Distances, max_k: int) -> tuple[IndexArray, FloatArray] | None:
    """Return a systematic sample of unique sequences and their draw counts, or None to use all."""
    unique_indices = np.flatnonzero(d.unique_weights)
    if len(unique_indices) <= WARD_SAMPLE_SIZE:
        return None
    weights = d.unique_weights[unique_indices]
    quantiles = (np.arange(WARD_SAMPLE_SIZE) + _SYSTEMATIC_SAMPLE_OFFSET) / WARD_SAMPLE_SIZE
    draws = np.searchsorted(weights.cumsum(), quantiles * weights.sum())
    sampled_indices, draw_counts = np.unique(draws, return_counts=True)
    if len(sampled_indices) < _MIN_SEQUENCES_PER_CLUSTER * max_k:
        return None  # k is large, or a few sequences have nearly all the weight
    return unique_indices[sampled_indices], draw_counts.astype(float)


def _run_pam(d: Distances, initial_medoids: IndexArray, initialization: str) -> Typology:
    with show_progress(f"Swapping medoids for {len(initial_medoids)} types"):
        medoids = _swap_medoids(d.pairs, d.unique_weights, initial_medoids)
    groups = find_first_maximum(-d.pairs.get_rows(medoids), axis=0)
    groups[medoids] = np.arange(len(medoids))  # even if a medoid is at distance 0 from another
    method = f"partitioning around medoids, started from {initialization}"
    return build_typology(d, groups, medoids, method)


def _swap_medoids(matrix: CondensedMatrix, weights: FloatArray, medoids: IndexArray) -> IndexArray:
    """Improve `medoids` until no single swap lowers the loss, and return them sorted.

    One pass over a candidate's distances evaluates its swap with every medoid (Schubert and
    Rousseeuw 2021). Candidates are evaluated in batches, and each batch's best swap is applied.
    """
    medoids = medoids.copy()
    k = len(medoids)
    batches = split_range(matrix.row_count, _CANDIDATES_PER_BATCH)
    medoid_distances = matrix.get_rows(medoids)
    batches_since_swap = 0
    for candidates in cycle(batches):
        if not batches_since_swap:
            groups = medoid_distances.argmin(axis=0)
            nearest = medoid_distances.min(axis=0)
            is_nearest = np.arange(k)[:, None] == groups
            second_nearest = np.where(is_nearest, np.inf, medoid_distances).min(axis=0)
            loss = float((weights * nearest).sum())
        compute_losses = partial(_compute_swap_losses, weights, groups, nearest, second_nearest, k)
        losses = matrix.map_strips(compute_losses, candidates, description="Swapping medoids")
        losses[:, weights[candidates] == 0] = np.inf
        best_swap = int(find_first_maximum(-losses.T.ravel())) if np.isfinite(losses).any() else 0
        candidate_index, medoid_index = divmod(best_swap, k)
        if losses[medoid_index, candidate_index] < loss * (1 - TIE_TOLERANCE):
            medoids[medoid_index] = candidates.start + candidate_index
            medoid_distances[medoid_index] = matrix.get_rows(medoids[[medoid_index]])[0]
            batches_since_swap = 0
        else:
            batches_since_swap += 1
            if batches_since_swap == len(batches):
                break
    return np.sort(medoids)


def _compute_swap_losses(
    weights: FloatArray,
    groups: IndexArray,
    nearest: FloatArray,
    second_nearest: FloatArray,
    k: int,
    strip: FloatArray,
) -> FloatArray:
    """Return the loss after replacing each medoid (rows) by each candidate in `strip` (columns)."""
    sums = np.zeros((k + 1, STRIP_WIDTH))
    _accumulate_swap_losses(strip, weights, groups, nearest, second_nearest, sums)
    return np.asarray(sums[:k] + sums[k])


@kernel
def _accumulate_swap_losses(
    strip: FloatArray,
    weights: FloatArray,
    groups: IndexArray,
    nearest: FloatArray,
    second_nearest: FloatArray,
    sums: FloatArray,
) -> None:
    """Sum the loss with the candidate added in the last row of `sums`.

    Row g receives the increase in that loss if medoid g is then removed.
    """
    addition_offset = (len(sums) - 1) * STRIP_VECTORS
    for row in range(len(strip)):
        weight = weights[row]
        current, fallback = nearest[row], second_nearest[row]
        removal_offset = groups[row] * STRIP_VECTORS
        for v in range(STRIP_VECTORS):
            distance = load(strip, row * STRIP_VECTORS + v)
            loss = minimum(distance, current)
            store(sums, addition_offset + v, load(sums, addition_offset + v) + weight * loss)
            increase = minimum(maximum(distance, current), fallback) - current
            store(sums, removal_offset + v, load(sums, removal_offset + v) + weight * increase)
