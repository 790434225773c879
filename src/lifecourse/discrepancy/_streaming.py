"""Each case's distance to its group under many permutations, from one pass over the pairs."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.runtime.simd import (
    allocate_workspace,
    get_lane_count,
    load,
    splat,
    store,
    where,
)
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.pairwise.storage.base import PairStore
from lifecourse.pairwise.storage.condensed import get_row_offset

PERMUTATIONS_PER_BLOCK = 2 * get_lane_count(float)
"""The kernel processes two vectors at a time, with one permutation in each lane."""
STREAMING_BYTES_PER_CASE = 10 * PERMUTATIONS_PER_BLOCK
"""The memory for one block of permutations: a sum and a group code in each lane."""
_TILE_WIDTH = 96  # cases whose group codes and sums stay in the L1 cache


class _CaseBand(NamedTuple):
    """The distances from the cases `start` to `stop` to all later cases.

    Cases are sorted by unique sequence. `row_count` and `unique_indices` count from the first row
    of the band.
    """

    values: FloatArray
    row_count: int
    unique_indices: IndexArray
    weights: FloatArray
    start: int
    stop: int


class WithinGroupSums:
    """For each row of `codes`, each case's weighted sum of distances to cases with its code."""

    def __init__(
        self,
        pair_store: PairStore,
        unique_indices: IndexArray,
        weights: FloatArray,
        codes: AnyArray,
        *,
        squared: bool,
    ) -> None:
        order = np.argsort(unique_indices, kind="stable")
        self._inverse_order = np.argsort(order)
        unique_indices = unique_indices[order]
        weights = weights[order]
        blocks = split_range(len(codes), PERMUTATIONS_PER_BLOCK)
        lane_codes = np.zeros((len(blocks), len(order), PERMUTATIONS_PER_BLOCK), codes.dtype)
        for block_codes, block in zip(lane_codes, blocks, strict=True):
            block_codes[:, : block.stop - block.start] = codes[block][:, order].T
        self._sums = allocate_workspace(len(blocks), len(order), 2).reshape(lane_codes.shape)

        def accumulate_block(band: _CaseBand, index: int) -> None:
            band_codes = lane_codes[index, band.start : band.stop].astype(float)
            tile_codes = allocate_workspace(_TILE_WIDTH, 2).reshape(_TILE_WIDTH, -1)
            _accumulate_band(band, lane_codes[index], band_codes, tile_codes, self._sums[index])

        for rows, values in pair_store.iterate_bands():
            start, stop = np.searchsorted(unique_indices, [rows.start, rows.stop])
            band = _CaseBand(
                np.square(values) if squared else values,
                pair_store.row_count - rows.start,
                unique_indices - rows.start,
                weights,
                start,
                stop,
            )
            run_blocks(partial(accumulate_block, band), range(len(blocks)), description="Permuting")

    def __getitem__(self, rows: slice) -> FloatArray:
        """Return the sums for a slice of the rows of `codes`, with a column for each case."""
        block_indices, lanes = np.divmod(np.arange(rows.start, rows.stop), PERMUTATIONS_PER_BLOCK)
        return self._sums[block_indices, :, lanes][:, self._inverse_order]


@kernel
def _accumulate_band(
    band: _CaseBand,
    lane_codes: AnyArray,
    band_codes: FloatArray,
    tile_codes: FloatArray,
    sums: FloatArray,
) -> None:
    """Add each pair (i, j) of the band to the sums of both cases, in lanes where codes are equal.

    `band_codes` holds the codes of the band's cases as floats, and `tile_codes` is a workspace for
    those of the current tile. "low" and "high" are the two vectors of a block of permutations.
    """
    values, row_count, unique_indices, weights, start, stop = band
    zero = splat(sums, 0)
    for tile_start in range(start, len(unique_indices), _TILE_WIDTH):
        tile_stop = min(tile_start + _TILE_WIDTH, len(unique_indices))
        for j in range(tile_start, tile_stop):
            for lane in range(PERMUTATIONS_PER_BLOCK):
                tile_codes[j - tile_start, lane] = lane_codes[j, lane]
        for i in range(start, min(stop, tile_stop)):
            offset = get_row_offset(row_count, unique_indices[i])
            sum_low, sum_high = zero, zero
            codes_low = load(band_codes, 2 * (i - start))
            codes_high = load(band_codes, 2 * (i - start) + 1)
            weight = weights[i]
            first_j = max(tile_start, i + 1)
            while first_j < tile_stop and unique_indices[first_j] == unique_indices[i]:
                first_j += 1  # duplicates are at distance 0, which is not stored
            for j in range(first_j, tile_stop):
                distance = values[np.uintp(offset + unique_indices[np.uintp(j)])]
                term_i = weights[np.uintp(j)] * distance
                term_j = weight * distance
                is_equal_low = codes_low == load(tile_codes, 2 * (j - tile_start))
                is_equal_high = codes_high == load(tile_codes, 2 * (j - tile_start) + 1)
                sum_low = where(is_equal_low, sum_low + term_i, sum_low)
                sum_high = where(is_equal_high, sum_high + term_i, sum_high)
                store(sums, 2 * j, load(sums, 2 * j) + where(is_equal_low, term_j, zero))
                store(sums, 2 * j + 1, load(sums, 2 * j + 1) + where(is_equal_high, term_j, zero))
            store(sums, 2 * i, load(sums, 2 * i) + sum_low)
            store(sums, 2 * i + 1, load(sums, 2 * i + 1) + sum_high)
