"""Unweighted transition counts and the distribution of their weights, for Monte Carlo tests."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from lifecourse._core.messages import Argument
from lifecourse._core.ragged import build_offsets, get_row_indices
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray, IndexArray, Int32Array, Int64Array

_MAX_WEIGHT_BINS = 128


@dataclass(frozen=True, eq=False)
class UnweightedCounts:
    """The number of observations by context and state, and their sampling weights if any.

    Row i of `weight_ranges` is the start and stop of context i in `weights`. That range holds the
    context's weights or, if there are over 128, the means of their quantile bins. Its mean is 1.
    """

    counts: Int64Array
    weight_ranges: Int64Array
    weights: FloatArray

    @classmethod
    def from_counts(cls, counts: FloatArray) -> Self:
        """Return the counts of data without sampling weights."""
        weight_ranges = np.zeros((len(counts), 2), np.int64)
        return cls(np.rint(counts).astype(np.int64), weight_ranges, np.empty(0))

    @classmethod
    def from_weighted_blocks(
        cls,
        counts: FloatArray,
        context_indices: IndexArray,
        blocks: Iterable[tuple[Int32Array, FloatArray]],
    ) -> Self:
        """Bin the weights in `blocks` of cell keys and row weights, in ascending order of weight.

        Row i of `counts` has the index `context_indices[i]` in the `ContextIndex` of those keys.
        """
        observation_counts = np.empty(len(counts), np.int64)
        observation_counts[context_indices] = counts.sum(axis=1)
        bin_counts = np.minimum(observation_counts, _MAX_WEIGHT_BINS)
        offsets = build_offsets(bin_counts)
        check_memory(
            8.0 * offsets[-1],
            job=f"A weighted test of {len(counts):,} histories",
            hint=t"Lower {Argument('order')}, or merge states.",
        )
        bin_means = np.zeros(offsets[-1])
        cursors = np.column_stack(
            [offsets[:-1], np.zeros_like(bin_counts), bin_counts, observation_counts]
        )
        for cell_keys, weights in blocks:
            _accumulate_bins(cell_keys, weights, cursors, bin_means)
        bin_contexts = get_row_indices(bin_counts)
        bin_means *= bin_counts[bin_contexts] / np.bincount(bin_contexts, bin_means)[bin_contexts]
        weight_ranges = np.column_stack([offsets[:-1], offsets[1:]])[context_indices]
        return cls(counts.astype(np.int64), weight_ranges, bin_means)


@kernel
def _accumulate_bins(
    cell_keys: Int32Array, weights: FloatArray, cursors: Int64Array, bin_means: FloatArray
) -> None:
    """Add each weight to its context's current bin, and any remainder to the next bin.

    In integer units, an observation occupies `bin_count` and a bin holds `observation_count`. A row
    of `cursors` is the current bin, its used units, `bin_count` and `observation_count`.
    """
    for row in range(len(cell_keys)):
        for key in cell_keys[row]:
            if key < 0 or key % 2:
                continue
            cursor = cursors[key // 2]
            bin_index, used_units = cursor[0], cursor[1]
            bin_count, observation_count = cursor[2], cursor[3]
            units = min(bin_count, observation_count - used_units)
            bin_means[bin_index] += weights[row] * units / observation_count
            if units < bin_count:
                bin_means[bin_index + 1] += weights[row] * (bin_count - units) / observation_count
            cursor[1] += bin_count
            if cursor[1] >= observation_count:
                cursor[0] = bin_index + 1
                cursor[1] -= observation_count
