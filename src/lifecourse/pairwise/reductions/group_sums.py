"""Each sequence's total distance to each group, from which most statistics on distances follow."""

import numpy as np

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.simd import load, store
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse.pairwise.storage.base import PairStore
from lifecourse.pairwise.storage.condensed import STRIP_VECTORS, STRIP_WIDTH


def compute_group_sums(matrix: PairStore, weights: FloatArray, groups: IndexArray) -> FloatArray:
    """Return `sums`, where `sums[0, g, i]` is the weighted sum of distances from row i to group g.

    `sums[1]` holds the same for squared distances.
    """
    group_count = int(groups.max()) + 1
    check_memory(
        32.0 * group_count * matrix.row_count,
        job=f"Comparing {group_count:,} groups",
        hint="Use fewer groups.",
    )
    if not matrix.is_in_memory:
        sums = np.zeros((2, group_count, matrix.row_count))
        for rows, band in matrix.iterate_bands():
            _accumulate_band(band, rows.start, rows.stop, weights, groups, sums)
        return sums

    def sum_strip(strip: FloatArray) -> FloatArray:
        sums = np.zeros((2, group_count, STRIP_WIDTH))
        _accumulate_strip(strip, weights, groups, sums)
        return sums

    columns = slice(0, matrix.row_count)
    return matrix.materialize().map_strips(sum_strip, columns, description="Summing distances")


@kernel
def _accumulate_strip(
    strip: FloatArray, weights: FloatArray, groups: IndexArray, sums: FloatArray
) -> None:
    for row in range(len(strip)):
        weight = weights[row]
        linear = groups[row] * STRIP_VECTORS
        squared = (sums.shape[1] + groups[row]) * STRIP_VECTORS
        for v in range(STRIP_VECTORS):
            distances = load(strip, row * STRIP_VECTORS + v)
            store(sums, linear + v, load(sums, linear + v) + weight * distances)
            store(sums, squared + v, load(sums, squared + v) + weight * distances * distances)


@kernel
def _accumulate_band(
    band: FloatArray,
    start: int,
    stop: int,
    weights: FloatArray,
    groups: IndexArray,
    sums: FloatArray,
) -> None:
    """Add the same sums from a band, which is read once and in storage order."""
    cell = 0
    for row in range(start, stop):
        for column in range(row + 1, len(weights)):
            distance = band[cell]
            cell += 1
            sums[0, groups[row], column] += weights[row] * distance
            sums[1, groups[row], column] += weights[row] * distance * distance
            sums[0, groups[column], row] += weights[column] * distance
            sums[1, groups[column], row] += weights[column] * distance * distance
