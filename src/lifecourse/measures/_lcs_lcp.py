"""Distances of the form |x| + |y| - 2A, where A is the length of a common subsequence."""

from dataclasses import dataclass

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray, Int32Array
from lifecourse.data.unique import rank_rows, reverse_sequences
from lifecourse.measures._base import Batch, DistanceBounds, Measure, PreparedMeasure, allocate_tile
from lifecourse.measures._kernels.alignment import prepare_alignment
from lifecourse.measures._kernels.simd_layout import compute_shared_prefixes


@dataclass(frozen=True, eq=False, repr=False)
class LCS(Measure):
    """|x| + |y| - 2A, where A is the length of the longest common subsequence.

    It equals optimal matching with indel 1 and substitution 2. In R: `seqdist(method="LCS")`.
    """

    title = "the longest common subsequence"
    default_normalization = "geometric_mean"

    def get_cost_tables(self, batch: Batch) -> tuple[FloatArray, FloatArray]:
        """Return the substitution and indel costs of the equivalent optimal matching."""
        state_count = batch.alphabet.missing_code + 1
        return 2 - 2 * np.eye(state_count), np.ones(state_count)

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Prepare optimal matching, which selects the bit-parallel kernel for these costs."""
        return prepare_alignment(batch.codes, batch.lengths, *self.get_cost_tables(batch))


@dataclass(frozen=True, eq=False, repr=False)
class LCP(Measure):
    """|x| + |y| - 2A, where A is the length of the common prefix. In R: `method="LCP"`."""

    title = "the longest common prefix"
    default_normalization = "geometric_mean"

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Compare from the start."""
        return _prepare_prefix_distances(batch.codes, batch.lengths)


@dataclass(frozen=True, eq=False, repr=False)
class ReverseLCP(Measure):
    """|x| + |y| - 2A, where A is the length of the common suffix. In R: `method="RLCP"`."""

    title = "the longest common suffix"
    default_normalization = "geometric_mean"

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Compare from the end of each sequence."""
        return _prepare_prefix_distances(
            reverse_sequences(batch.codes, batch.lengths), batch.lengths
        )


def _prepare_prefix_distances(codes: AnyArray, lengths: IndexArray) -> PreparedMeasure:
    """In lexicographic order, a common prefix is the minimum over the adjacent pairs between."""
    ranks = rank_rows(codes)
    ranked = np.empty((ranks.max() + 1, codes.shape[1]), codes.dtype)
    ranked[ranks] = codes
    adjacent_prefixes = compute_shared_prefixes(ranked)
    # A sparse table: row k holds the minimum of 2 ** k values, so two entries cover any range.
    range_minima = [adjacent_prefixes.astype(np.int32)]
    for level in range(len(adjacent_prefixes).bit_length() - 1):
        range_minima.append(np.minimum(range_minima[-1], np.roll(range_minima[-1], -(1 << level))))
    table = np.array(range_minima)

    def compute_tile(queries: slice, targets: slice) -> FloatArray:
        out = allocate_tile(queries, targets)
        order = np.argsort(ranks[targets])
        sorted_targets = ranks[targets][order], lengths[targets][order], order, np.empty_like(order)
        _fill_prefix_distances(table, ranks[queries], lengths[queries], sorted_targets, out)
        return out

    return PreparedMeasure(compute_tile, 32, 1.0, DistanceBounds.from_edit_costs(2.0, 1.0))


@inlined
def _get_prefix_length(range_minima: Int32Array, low: int, high: int, length: int) -> int:
    """Return the common prefix length of the rows ranked `low` and `high`; one has `length`."""
    if low == high:
        return length
    level = 63 - leading_zeros(high - low)
    return int(
        min(length, range_minima[level, low + 1], range_minima[level, high + 1 - (1 << level)])
    )


@kernel
def _fill_prefix_distances(
    range_minima: Int32Array,
    query_ranks: IndexArray,
    query_lengths: IndexArray,
    targets: tuple[IndexArray, ...],
    out: FloatArray,
) -> None:
    """Targets are sorted, so the prefix length is monotone in each direction from a query."""
    ranks, lengths, columns, adjacent_prefixes = targets
    count = len(ranks)
    for t in range(1, count):
        adjacent_prefixes[t] = _get_prefix_length(range_minima, ranks[t - 1], ranks[t], lengths[t])
    for q in range(len(out)):
        rank = query_ranks[q]
        length = query_lengths[q]
        row = out[q]
        middle = 0
        high = count
        while middle < high:
            half = (middle + high) // 2
            middle, high = (half + 1, high) if ranks[half] < rank else (middle, half)
        if middle < count:
            prefix_length = _get_prefix_length(range_minima, rank, ranks[middle], length)
            row[columns[middle]] = length + lengths[middle] - 2 * prefix_length
            for t in range(np.uintp(middle + 1), np.uintp(count)):
                prefix_length = min(prefix_length, adjacent_prefixes[t])
                row[np.uintp(columns[t])] = length + lengths[t] - 2 * prefix_length
        if middle > 0:
            prefix_length = _get_prefix_length(range_minima, ranks[middle - 1], rank, length)
            for signed_index in range(middle - 1, -1, -1):
                index = np.uintp(signed_index)
                row[np.uintp(columns[index])] = length + lengths[index] - 2 * prefix_length
                prefix_length = min(prefix_length, adjacent_prefixes[index])
