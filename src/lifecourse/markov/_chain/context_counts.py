"""Count the weighted transitions from each context that occurs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.typing import AnyArray, BoolArray, FloatArray, IndexArray, Int32Array
from lifecourse._sample.design import compute_kish_sizes
from lifecourse.data.sequences import Sequences
from lifecourse.markov._chain.contexts import (
    ContextArray,
    ContextIndex,
    encode_contexts,
    is_complete_context,
)
from lifecourse.markov._chain.unweighted_counts import UnweightedCounts
from lifecourse.markov._observations import BLOCK_CELLS

_INITIAL_CAPACITY = 1024


@dataclass(frozen=True, eq=False)
class ContextCounts:
    """The weight of the transitions from each context (rows) to each state (columns).

    Attributes
    ----------
    contexts
        The contexts that occur, in sorted order.
    counts, excluded_counts
        The weight of the modelled observations, and of those that `skip` excludes.
    squared_weights
        Each context's sum of squared weights over its modelled observations.
    unweighted
        The counts without weights, which only hypothesis tests request.
    """

    contexts: ContextArray
    counts: FloatArray
    excluded_counts: FloatArray
    squared_weights: FloatArray
    unweighted: UnweightedCounts | None = None

    @property
    def order(self) -> int:
        """The number of lags."""
        return int(self.contexts.shape[1] - 1)

    @property
    def state_count(self) -> int:
        """The number of states."""
        return int(self.counts.shape[1])

    @property
    def is_modelled(self) -> BoolArray:
        """Whether each context has a modelled observation."""
        return self.squared_weights > 0

    @property
    def is_complete(self) -> BoolArray:
        """Whether each context has a state at every lag, and a modelled observation."""
        return is_complete_context(self.contexts, self.state_count) & self.is_modelled

    @property
    def effective_sizes(self) -> FloatArray:
        """Each context's effective sample size, which is its count without sampling weights."""
        return compute_kish_sizes(self.counts.sum(axis=1), self.squared_weights)


def count_contexts(
    seqs: Sequences,
    order: int,
    skip: int,
    *,
    groups: IndexArray | None = None,
    periods: IndexArray | None = None,
    unweighted: bool = False,
) -> ContextCounts:
    """Count transitions, stratified by each row's group or by each position's period, if any.

    Rows in group -1 are excluded. Weights are added in ascending order, so that row order has no
    effect. If `unweighted`, the result also has `UnweightedCounts`.
    """
    design = seqs.people.design
    state_count = len(seqs.alphabet)
    weights = design.scale_weights()
    squared_weights = design.scale_squared_weights()
    groups = np.zeros(len(seqs), np.intp) if groups is None else groups
    periods = np.zeros(len(seqs.times), np.intp) if periods is None else periods
    rows = np.flatnonzero((weights > 0) & (groups >= 0))
    if design.has_sampling_weights:
        rows = rows[np.argsort(weights[rows])]
    needs_unit_weights = unweighted and design.has_sampling_weights

    def iterate_blocks(index: ContextIndex) -> Iterator[tuple[IndexArray, AnyArray, Int32Array]]:
        """Yield the rows, codes and cell keys of each block, until `index` overflows."""
        with show_progress("Counting histories", len(rows)) as task:
            for block in split_range(len(rows), BLOCK_CELLS / len(periods)):
                task.done = block.start
                block_rows = rows[block]
                codes = seqs.codes.take(block_rows, axis=0)
                cell_keys = index.index_cells(codes, groups[block_rows], periods)
                if cell_keys is None:
                    return
                yield block_rows, codes, cell_keys

    def count_with_capacity(capacity: int) -> ContextCounts | None:
        index = ContextIndex(state_count, order, skip, capacity)
        counts = np.zeros((2 * capacity, state_count))  # by cell key and state
        squares = np.zeros(2 * capacity)
        unit_counts = np.zeros(counts.shape)
        unit_squares = np.zeros(squares.shape)
        for block_rows, codes, cell_keys in iterate_blocks(index):
            _accumulate_weights(
                codes, cell_keys, weights[block_rows], squared_weights[block_rows], counts, squares
            )
            if needs_unit_weights:
                ones = np.ones(len(block_rows))
                _accumulate_weights(codes, cell_keys, ones, ones, unit_counts, unit_squares)
        if index.has_overflowed:
            return None
        context_order = np.argsort(encode_contexts(index.contexts))
        modelled_keys = 2 * context_order
        unweighted_counts = None
        if needs_unit_weights:
            blocks = ((keys, weights[block_rows]) for block_rows, _, keys in iterate_blocks(index))
            unweighted_counts = UnweightedCounts.from_weighted_blocks(
                unit_counts[modelled_keys], context_order, blocks
            )
        elif unweighted:
            unweighted_counts = UnweightedCounts.from_counts(counts[modelled_keys])
        return ContextCounts(
            index.contexts[context_order],
            counts[modelled_keys],
            counts[modelled_keys + 1],
            squares[modelled_keys],
            unweighted_counts,
        )

    capacity = _INITIAL_CAPACITY
    while (context_counts := count_with_capacity(capacity)) is None:
        capacity *= 4
    return context_counts


@kernel
def _accumulate_weights(
    codes: AnyArray,
    cell_keys: Int32Array,
    weights: FloatArray,
    squared_weights: FloatArray,
    counts: FloatArray,
    squares: FloatArray,
) -> None:
    for row in range(len(codes)):
        weight = weights[row]
        squared_weight = squared_weights[row]
        for t in range(codes.shape[1]):
            key = cell_keys[row, t]
            if key >= 0:
                counts[key, codes[row, t]] += weight
                squares[key] += squared_weight
