"""Hubert's gamma and C, which need all pairs sorted by distance.

Each pair becomes one 64-bit key, with its distance in the high bits and its two row indices below,
so that one sort and one sweep serve every partition and need one copy of the matrix. A distance is
quantised to a level of at most 34 bits, so that values that differ only by rounding are tied.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import run_blocks, run_interruptibly
from lifecourse._core.runtime.simd import (
    allocate_workspace,
    get_lane_count,
    load,
    splat,
    store,
    where,
)
from lifecourse._core.typing import FloatArray, IndexArray, Int64Array
from lifecourse.pairwise.storage.condensed import (
    CondensedMatrix,
    allocate_triangle,
    get_row_offset,
    split_rows,
)

_PAIRS_PER_CHUNK = 131_072
_MAX_LEVEL_BITS = 34
_WITHIN, _BETWEEN, _CONCORDANT, _DISCORDANT = range(4)


class _PairKeys(NamedTuple):
    keys: Int64Array
    index_bits: int  # for each of the two row indices
    weights: FloatArray  # of the rows


def compute_hubert_indices(
    matrix: CondensedMatrix,
    weights: FloatArray,
    labels: IndexArray,
    *,
    duplicate_pair_weight: float,
    within_pair_weights: FloatArray,
    within_distance_sums: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Return gamma and C for each partition, which is a row of `labels`.

    `duplicate_pair_weight` is the weight of the pairs of people in the same row of `matrix`. The
    other two keywords give each partition's weight of pairs within types, and their weighted sum
    of distances.
    """
    pairs, level_width = _sort_pairs(matrix, weights)
    chunks = _split_into_chunks(pairs)
    batch_size = 2 * get_lane_count(float)
    batch_count = -(-len(labels) // batch_size)
    lane_labels = allocate_workspace(batch_count, matrix.row_count, 2)
    lane_labels = lane_labels.reshape(batch_count, matrix.row_count, -1)
    for index, partition in enumerate(labels):
        lane_labels[index // batch_size, :, index % batch_size] = partition

    def sweep_chunk(chunk: slice) -> tuple[FloatArray, tuple[float, float]]:
        counts = np.empty((batch_count, 4, batch_size))
        totals = [
            _count_concordance(pairs, chunk.start, chunk.stop, lane_labels[batch], counts[batch])
            for batch in range(batch_count)
        ]
        return np.hstack(list(counts))[:, : len(labels)], totals[0]

    results = run_blocks(sweep_chunk, chunks, description="Ranking pairs")
    chunk_counts, chunk_totals = zip(*results, strict=True) if results else ((), ())
    # The duplicates form a first chunk, at distance 0 and within a type in every partition.
    duplicate_counts = np.zeros((4, len(labels)))
    duplicate_counts[_WITHIN] = duplicate_pair_weight
    levels = np.array([0, *(pairs.keys[chunk.start] >> 2 * pairs.index_bits for chunk in chunks)])
    gamma = _compute_gamma(np.array([duplicate_counts, *chunk_counts]), levels)

    cumulative_weights, cumulative_levels = np.cumsum(
        [(duplicate_pair_weight, 0.0), *chunk_totals], axis=0
    ).T

    def sum_shortest_distances(pair_weight: float) -> float:
        """Return the weighted sum of the shortest distances whose pairs weigh `pair_weight`."""
        index = min(int(np.searchsorted(cumulative_weights, pair_weight)), len(chunks)) - 1
        if index < 0:
            return 0.0
        remaining_weight = pair_weight - cumulative_weights[index]
        level_sum = _sum_levels(pairs, chunks[index].start, chunks[index].stop, remaining_weight)
        return float(level_width * (cumulative_levels[index] + level_sum))

    between_pair_weights = cumulative_weights[-1] - within_pair_weights
    min_sums = np.array([sum_shortest_distances(weight) for weight in within_pair_weights])
    max_sums = level_width * cumulative_levels[-1] - np.array(
        [sum_shortest_distances(weight) for weight in between_pair_weights]
    )
    ranges = np.where(max_sums - min_sums > 1e-9 * max_sums, max_sums - min_sums, np.nan)
    return gamma, np.clip((within_distance_sums - min_sums) / ranges, 0, 1)


def _sort_pairs(matrix: CondensedMatrix, weights: FloatArray) -> tuple[_PairKeys, float]:
    """Return the sorted keys of all pairs, and the distance that one level represents."""
    index_bits = max(1, (matrix.row_count - 1).bit_length())
    max_distance = float(matrix.values.max(initial=0)) or 1.0
    # A power of two keeps integer and half-integer distances exact.
    level_width = 2.0 ** (np.frexp(max_distance)[1] - min(_MAX_LEVEL_BITS, 62 - 2 * index_bits))
    keys = allocate_triangle(matrix.row_count, job="Ranking the pairs", dtype=np.int64)
    pairs = _PairKeys(keys, index_bits, weights)
    run_blocks(
        lambda rows: _encode_keys(matrix.values, pairs, 1 / level_width, rows.start, rows.stop),
        split_rows(matrix.row_count),
        description="Ranking pairs",
    )
    run_interruptibly(keys.sort, description="Ranking pairs")
    return pairs, level_width


def _split_into_chunks(pairs: _PairKeys) -> list[slice]:
    """Return chunks that consist of complete runs of tied pairs, or else lie inside one run."""
    starts = np.arange(0, len(pairs.keys), _PAIRS_PER_CHUNK)
    shift = 2 * pairs.index_bits
    levels = pairs.keys[starts] >> shift
    run_boundaries = np.searchsorted(pairs.keys, np.append(levels, levels + 1) << shift)
    boundaries = np.unique([*starts, *run_boundaries, len(pairs.keys)])
    return [slice(start, stop) for start, stop in pairwise(boundaries.tolist())]


def _compute_gamma(counts: FloatArray, levels: Int64Array) -> FloatArray:
    """Combine the chunks: a pair within a type is concordant with each longer one between types."""
    counts = np.add.reduceat(counts, np.flatnonzero(np.diff(levels, prepend=-1)))
    shorter = np.cumsum(counts, axis=0) - counts
    concordant = (counts[:, _CONCORDANT] + shorter[:, _WITHIN] * counts[:, _BETWEEN]).sum(axis=0)
    discordant = (counts[:, _DISCORDANT] + shorter[:, _BETWEEN] * counts[:, _WITHIN]).sum(axis=0)
    total = concordant + discordant
    return np.asarray((concordant - discordant) / np.where(total > 0, total, np.nan))


@kernel
def _encode_keys(values: FloatArray, pairs: _PairKeys, scale: float, start: int, stop: int) -> None:
    row_count = len(pairs.weights)
    index_bits = pairs.index_bits
    for i in range(start, stop):
        offset = get_row_offset(row_count, i) + i + 1
        source, target = values[offset:], pairs.keys[offset:]
        first_pair = (i << index_bits) + i + 1
        for j in range(row_count - i - 1):
            target[j] = (np.int64(source[j] * scale + 0.5) << 2 * index_bits) + first_pair + j


@kernel
def _count_concordance(
    pairs: _PairKeys, start: int, stop: int, labels: FloatArray, counts: FloatArray
) -> tuple[float, float]:
    """Fill `counts` for 16 partitions, one in each lane of two vectors.

    Return the total weight of the pairs from `start` to `stop`, and their weighted sum of levels.
    """
    keys, index_bits, weights = pairs
    index_mask = (1 << index_bits) - 1
    zero = splat(counts, 0)
    for index in range(8):
        store(counts, index, zero)
    total_weight = level_sum = 0.0
    while start < stop:
        level = keys[start] >> 2 * index_bits
        run_weight = 0.0
        low = high = zero
        for key in keys[start:stop]:
            if key >> 2 * index_bits != level:
                break
            i, j = (key >> index_bits) & index_mask, key & index_mask
            weight = weights[np.uintp(i)] * weights[np.uintp(j)]
            low = where(load(labels, 2 * i) == load(labels, 2 * j), low + weight, low)
            high = where(load(labels, 2 * i + 1) == load(labels, 2 * j + 1), high + weight, high)
            run_weight += weight
            start += 1
        for half, run_within in ((0, low), (1, high)):
            run_between = run_weight - run_within
            within = load(counts, 2 * _WITHIN + half)
            between = load(counts, 2 * _BETWEEN + half)
            concordant = load(counts, 2 * _CONCORDANT + half)
            discordant = load(counts, 2 * _DISCORDANT + half)
            store(counts, 2 * _CONCORDANT + half, concordant + within * run_between)
            store(counts, 2 * _DISCORDANT + half, discordant + between * run_within)
            store(counts, 2 * _WITHIN + half, within + run_within)
            store(counts, 2 * _BETWEEN + half, between + run_between)
        total_weight += run_weight
        level_sum += run_weight * level
    return total_weight, level_sum


@kernel
def _sum_levels(pairs: _PairKeys, start: int, stop: int, remaining_weight: float) -> float:
    """Return the weighted sum of the levels from `start` on, up to `remaining_weight` in total."""
    keys, index_bits, weights = pairs
    index_mask = (1 << index_bits) - 1
    level_sum = 0.0
    for key in keys[start:stop]:
        pair_weight = weights[(key >> index_bits) & index_mask] * weights[key & index_mask]
        weight = min(remaining_weight, pair_weight)
        remaining_weight -= weight
        level_sum += weight * (key >> 2 * index_bits)
    return level_sum
