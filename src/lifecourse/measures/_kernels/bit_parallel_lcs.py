"""The longest common subsequence with a bit for each position, in every lane at once.

A zero bit marks a position where the row of the alignment table increases, and one addition
computes the next row (Allison and Dix 1986; Hyyrö 2004). Optimal matching uses this
whenever no substitution is cheaper than two equal indels.
"""

from typing import Any

import numpy as np

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.simd import (
    allocate_workspace,
    count_bits,
    get_lane_count,
    load,
    splat,
    store,
)
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.measures._base import DistanceBounds, PreparedMeasure, allocate_tile
from lifecourse.measures._kernels.simd_layout import (
    check_workspace_memory,
    compute_shared_prefixes,
    get_max_length,
)


def prepare_bit_parallel_lcs(
    codes: AnyArray,
    lengths: IndexArray,
    symbol_count: int,
    indel: float,
    bounds: DistanceBounds,
) -> PreparedMeasure:
    """Compare rows by indel * (|x| + |y| - 2 * the longest common subsequence)."""
    max_length = max(1, int(lengths.max()))
    # A word's top bit receives the carry. Narrow words put more targets in a vector.
    dtype = np.uint16 if max_length <= 1000 else np.uint64
    word_count = _count_words(max_length, dtype)
    shared_prefixes = compute_shared_prefixes(codes)
    check_workspace_memory(symbol_count + max_length, word_count)

    def compute_tile(queries: slice, targets: slice) -> FloatArray:
        out = allocate_tile(queries, targets)
        matches = allocate_workspace(symbol_count, word_count, dtype=dtype)
        rows = allocate_workspace(max_length + 2, word_count, dtype=dtype)
        _fill_lcs_distances(
            codes, lengths, shared_prefixes, queries.start, targets.start, indel, matches, rows, out
        )
        return out

    return PreparedMeasure(
        compute_tile,
        get_lane_count(dtype),
        2 + 0.6 * max_length * word_count / get_lane_count(dtype),
        bounds,
    )


def _count_words(length: int, dtype: Any) -> int:
    return -(-length // (8 * np.dtype(dtype).itemsize - 1))


@kernel
def _fill_lcs_distances(
    codes: AnyArray,
    lengths: IndexArray,
    shared_prefixes: IndexArray,
    first_query: int,
    first_target: int,
    indel: float,
    matches: AnyArray,
    rows: AnyArray,
    out: FloatArray,
) -> None:
    symbol_count, stride, lane_count = matches.shape
    bits = 512 // lane_count - 1
    zero = splat(rows, 0)
    all_ones = splat(rows, -1) >> 1
    for word in range(stride):
        store(rows, word, all_ones)
    for group in range(0, out.shape[1], lane_count):
        target = first_target + group
        active_lanes = min(lane_count, out.shape[1] - group)
        word_count = -(-get_max_length(lengths, target, active_lanes) // bits)
        for index in range(symbol_count * stride):
            store(matches, index, zero)
        for lane in range(active_lanes):
            word = bit = 0
            for j in range(lengths[target + lane]):
                matches[codes[target + lane, j], word, lane] += 1 << bit
                word, bit = (word + 1, 0) if bit + 1 == bits else (word, bit + 1)

        for q in range(out.shape[0]):
            query = first_query + q
            length = lengths[query]
            for i in range(shared_prefixes[query] if q else 0, length):
                carry = zero
                row_offset = i * stride
                match_offset = codes[query, i] * stride
                for word in range(word_count):
                    row = load(rows, row_offset + word)
                    matched = row & load(matches, match_offset + word)
                    total = row + matched + carry
                    carry = total >> bits
                    store(rows, row_offset + stride + word, (total | (row ^ matched)) & all_ones)
            common = zero
            for word in range(word_count):
                common = common + count_bits(load(rows, length * stride + word) ^ all_ones)
            store(rows, (len(rows) - 1) * stride, common)
            lcs_lengths = rows[-1, 0]
            target_lengths = lengths[target:]
            distances = out[q, group:]
            for lane in range(active_lanes):
                distances[lane] = indel * (
                    length + target_lengths[lane] - 2 * np.intp(lcs_lengths[lane])
                )
