"""Agglomerative clustering by the Lance-Williams update, with weights and a rule for ties."""

from typing import NamedTuple

import numpy as np

from lifecourse._core.numeric import TIE_TOLERANCE
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.runtime.simd import load, minimum, prefetch, splat, store
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse.pairwise.storage.condensed import CondensedMatrix, get_row_offset, split_rows

WARD, WARD_UNSQUARED, AVERAGE, COMPLETE, SINGLE = range(5)
_PREFETCH_DISTANCE = 24  # in rows: the cells of a column are far apart in memory
_LANE_COUNT = 8
_CELLS_PER_BLOCK = 1e7


class _AgglomerationState(NamedTuple):
    distances: FloatArray  # condensed; a merged cluster keeps the lower of its two indices
    penalties: FloatArray  # 0 for an active cluster; infinite, so never a minimum, once merged
    weights: FloatArray
    lower_bounds: FloatArray  # on the minimum of each row
    active_clusters: IndexArray  # ascending
    merges: IndexArray
    heights: FloatArray
    lane_buffer: FloatArray


def agglomerate(
    matrix: CondensedMatrix, weights: FloatArray, linkage: int, *, prefer_last: bool
) -> tuple[IndexArray, FloatArray]:
    """Return the merged pairs of clusters, each identified by its lowest leaf, and their heights.

    `matrix` is overwritten. Among tied pairs the first in lexicographic order is merged, or if
    `prefer_last` the last.
    """
    leaf_count = matrix.row_count
    state = _AgglomerationState(
        distances=matrix.values,
        penalties=np.zeros(leaf_count),
        weights=weights.copy(),
        lower_bounds=np.zeros(leaf_count),
        active_clusters=np.arange(leaf_count),
        merges=np.empty((leaf_count - 1, 2), np.intp),
        heights=np.empty(leaf_count - 1),
        lane_buffer=np.empty(_LANE_COUNT),
    )

    def initialize_block(rows: slice) -> None:
        thread_state = state._replace(lane_buffer=np.empty(_LANE_COUNT))
        _initialize_rows(thread_state, linkage, rows.start, rows.stop)

    def merge_block(steps: slice) -> None:
        _merge_clusters(state, linkage, prefer_last, steps.start, steps.stop)

    run_blocks(initialize_block, split_rows(leaf_count), description="Clustering")
    step_blocks = split_range(leaf_count - 1, _CELLS_PER_BLOCK / leaf_count)
    run_blocks(merge_block, step_blocks, description="Clustering", serial=True)
    return state.merges, np.sqrt(state.heights) if linkage == WARD else state.heights


def find_cluster_roots(merges: IndexArray, k: int) -> IndexArray:
    """Return the lowest leaf of each leaf's cluster when `k` clusters remain."""
    roots = np.arange(len(merges) + 1)
    applied_merges = merges[: len(merges) + 1 - k]
    roots[applied_merges[:, 1]] = applied_merges[:, 0]
    while (roots != (parents := roots[roots])).any():  # pointer jumping
        roots = parents
    return roots


@inlined
def _find_minimum(values: FloatArray, penalties: FloatArray, lane_buffer: FloatArray) -> float:
    """Return the minimum of `values + penalties`, in two vectors at a time."""
    chunk_count = len(values) // (2 * _LANE_COUNT)
    low = high = splat(lane_buffer, np.inf)
    for chunk in range(chunk_count):
        low = minimum(low, load(values, 2 * chunk) + load(penalties, 2 * chunk))
        high = minimum(high, load(values, 2 * chunk + 1) + load(penalties, 2 * chunk + 1))
    store(lane_buffer, 0, minimum(low, high))
    min_value = np.inf
    for value in lane_buffer:
        min_value = min(min_value, value)
    for index in range(2 * _LANE_COUNT * chunk_count, len(values)):
        min_value = min(min_value, values[index] + penalties[index])
    return min_value


@inlined
def _get_row_slice(leaf_count: int, row: int) -> slice:
    offset = get_row_offset(leaf_count, row)
    return slice(offset + row + 1, offset + leaf_count)


@inlined
def _find_active_index(
    values: FloatArray, penalties: FloatArray, threshold: float, prefer_last: bool
) -> int:
    """Return the first, or the last, active index with a value of at most `threshold`."""
    index, step = (len(values) - 1, -1) if prefer_last else (0, 1)
    while values[np.uintp(index)] + penalties[np.uintp(index)] > threshold:
        index += step
    return index


@inlined
def _find_closest_pair(
    distances: FloatArray,
    penalties: FloatArray,
    lower_bounds: FloatArray,
    lane_buffer: FloatArray,
    prefer_last: bool,
) -> tuple[int, int]:
    """Return the pair to merge. A row is rescanned only if its lower bound makes it a candidate."""
    leaf_count = len(lower_bounds)
    min_row = -1
    min_bound = 0.0
    row_minimum = np.inf
    while row_minimum > min_bound:
        min_bound = _find_minimum(lower_bounds, penalties, lane_buffer)
        min_row = _find_active_index(lower_bounds, penalties, min_bound, prefer_last)
        row_minimum = _find_minimum(
            distances[_get_row_slice(leaf_count, min_row)], penalties[min_row + 1 :], lane_buffer
        )
        lower_bounds[min_row] = row_minimum

    tie_threshold = min_bound + TIE_TOLERANCE * abs(min_bound)
    row_minimum = np.inf
    while row_minimum > tie_threshold:
        row = _find_active_index(lower_bounds, penalties, tie_threshold, prefer_last)
        if row != min_row:
            lower_bounds[row] = _find_minimum(
                distances[_get_row_slice(leaf_count, row)], penalties[row + 1 :], lane_buffer
            )
        row_minimum = lower_bounds[row]
    column_offset = _find_active_index(
        distances[_get_row_slice(leaf_count, row)], penalties[row + 1 :], tie_threshold, prefer_last
    )
    return row, row + 1 + column_offset


@kernel
def _initialize_rows(state: _AgglomerationState, linkage: int, start: int, stop: int) -> None:
    leaf_count = len(state.weights)
    for i in range(start, stop):
        row = state.distances[_get_row_slice(leaf_count, i)]
        weight = state.weights[i]
        column_weights = state.weights[i + 1 :]
        if linkage <= WARD_UNSQUARED:  # Ward's distance after merging each leaf's duplicates
            for j in range(len(row)):
                base = row[j] * row[j] if linkage == WARD else row[j]
                row[j] = base * (2 * (weight * column_weights[j]) / (weight + column_weights[j]))
        state.lower_bounds[i] = _find_minimum(row, state.penalties, state.lane_buffer)


@inlined
def _apply_lance_williams(
    linkage: int, d_ik: float, d_jk: float, d_ij: float, weights: tuple[float, float, float]
) -> float:
    """Return the distance from the union of the clusters i and j to the cluster k."""
    w_i, w_j, w_k = weights
    if linkage <= WARD_UNSQUARED:
        return ((w_i + w_k) * d_ik + (w_j + w_k) * d_jk - w_k * d_ij) / (w_i + w_j + w_k)
    if linkage == AVERAGE:
        return (w_i * d_ik + w_j * d_jk) / (w_i + w_j)
    return max(d_ik, d_jk) if linkage == COMPLETE else min(d_ik, d_jk)


@kernel
def _merge_clusters(
    state: _AgglomerationState, linkage: int, prefer_last: bool, start: int, stop: int
) -> None:
    distances, penalties, weights, lower_bounds, active_clusters, merges, heights, buffer = state
    leaf_count = len(weights)
    for step in range(start, stop):
        i, j = _find_closest_pair(distances, penalties, lower_bounds, buffer, prefer_last)
        row_i, row_j = get_row_offset(leaf_count, i), get_row_offset(leaf_count, j)
        w_i, w_j = weights[i], weights[j]
        d_ij = distances[row_i + j]
        active_count = leaf_count - step
        row_minimum = np.inf
        index = 0
        while active_clusters[index] != j:
            k = active_clusters[index]
            ahead = active_clusters[min(index + _PREFETCH_DISTANCE, active_count - 1)]
            row_k = get_row_offset(leaf_count, k)
            row_ahead = get_row_offset(leaf_count, ahead)
            index += 1
            prefetch(distances, row_ahead + j if ahead < j else row_j + ahead)
            prefetch(distances, row_ahead + i if ahead < i else row_i + ahead)
            if k != i:
                cell = np.uintp(row_k + i if k < i else row_i + k)
                w_k = weights[np.uintp(k)]
                d_jk = distances[np.uintp(row_k + j)]
                merged = _apply_lance_williams(
                    linkage, distances[cell], d_jk, d_ij, (w_i, w_j, w_k)
                )
                distances[cell] = merged
                if k < i:
                    lower_bounds[np.uintp(k)] = min(lower_bounds[np.uintp(k)], merged)
                else:
                    row_minimum = min(row_minimum, merged)

        # After column j the cells of both clusters are contiguous, so updating all of them is
        # faster than selecting the active ones.
        tail_i, tail_j = distances[row_i + j + 1 :], distances[row_j + j + 1 :]
        tail_weights = weights[j + 1 :]
        for k in range(len(tail_weights)):
            tail_i[k] = _apply_lance_williams(
                linkage, tail_i[k], tail_j[k], d_ij, (w_i, w_j, tail_weights[k])
            )
        tail_minimum = _find_minimum(tail_i[: len(tail_weights)], penalties[j + 1 :], buffer)

        active_tail = active_clusters[index:active_count]
        for k in range(len(active_tail) - 1):  # remove j
            active_tail[k] = active_tail[k + 1]
        penalties[j] = np.inf
        lower_bounds[i] = min(row_minimum, tail_minimum)
        weights[i] = w_i + w_j
        merges[step, 0], merges[step, 1] = i, j
        heights[step] = max(d_ij, 0.0)
