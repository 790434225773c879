"""The null distribution of G², conditional on the margins of tables of contexts by next states.

Permuting the next states among the contexts of a table keeps its margins, so the tables are sampled
row by row from the counts (Patefield 1981), at a cost that does not depend on the number of people.
If few observations are outside the most frequent state, only those are sampled, individually.

The shared permutation driver cannot replace this sampler. Its cost is linear in the number of
observations, which frequency weights can raise above its limit, and the test of a chain's order has
no null hypothesis under which people are exchangeable.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lifecourse._core.numeric import TIE_TOLERANCE
from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.typing import FloatArray, IndexArray, Int64Array
from lifecourse.markov._chain.unweighted_counts import UnweightedCounts
from lifecourse.markov._inference.hypergeometric import (
    CDF_BUFFER_LENGTH,
    derive_kernel_seed,
    sample_hypergeometric,
    sample_index,
)

_MAX_SUMMED_WEIGHTS = 16  # a sum of more weights is sampled from a lognormal approximation
_OBSERVATIONS_PER_CELL = 16  # sampling 1 cell takes about as long as this many observations


class _ContextRows(NamedTuple):
    """Each context's count and effective size, and the range and variance of its `weights`."""

    observation_counts: Int64Array
    effective_sizes: FloatArray
    weight_ranges: Int64Array
    weight_variances: FloatArray
    weights: FloatArray


class _SamplingWorkspace(NamedTuple):
    """The buffers of the kernel.

    Attributes
    ----------
    remaining, row_counts, column_weights
        By state: the unassigned observations, those in the current row, and the weighted total.
    row_states, row_weights
        The states that occur in the current row, and the weight of each.
    urn
        The state of each observation that is sampled individually.
    cdf
        The workspace of `sample_hypergeometric`.
    """

    remaining: Int64Array
    row_counts: Int64Array
    column_weights: FloatArray
    row_states: Int64Array
    row_weights: FloatArray
    urn: Int64Array
    cdf: FloatArray

    @classmethod
    def allocate(cls, state_count: int, urn_size: int) -> Self:
        return cls(
            remaining=np.zeros(state_count, np.int64),
            row_counts=np.zeros(state_count, np.int64),
            column_weights=np.zeros(state_count),
            row_states=np.zeros(state_count, np.int64),
            row_weights=np.zeros(state_count),
            urn=np.empty(urn_size, np.int64),
            cdf=np.empty(CDF_BUFFER_LENGTH),
        )


@dataclass(frozen=True, eq=False)
class ConditionalTableSampler:
    """The margins of tables whose rows have equal probabilities under the null hypothesis.

    Table i has the `rows` from `offsets[i]` to `offsets[i + 1]`, in ascending order of count.
    `column_totals[i]` holds its unweighted totals, in descending order.
    """

    rows: _ContextRows
    offsets: IndexArray
    column_totals: Int64Array

    @classmethod
    def from_counts(
        cls,
        unweighted: UnweightedCounts,
        effective_sizes: FloatArray,
        context_rows: IndexArray,
        table_indices: IndexArray,
    ) -> Self:
        """Put the context `context_rows[i]` in the table `table_indices[i]`."""
        observation_counts = unweighted.counts.sum(axis=1)
        members = context_rows[np.lexsort((observation_counts[context_rows], table_indices))]
        offsets = build_offsets(np.bincount(table_indices))
        column_totals = np.add.reduceat(unweighted.counts[members], offsets[:-1])
        weight_variances = observation_counts[members] / effective_sizes[members] - 1
        weight_variances[weight_variances < TIE_TOLERANCE] = 0
        rows = _ContextRows(
            observation_counts[members],
            effective_sizes[members],
            unweighted.weight_ranges[members],
            weight_variances,
            unweighted.weights.copy(),
        )
        return cls(rows, offsets, -np.sort(-column_totals, axis=1))

    @property
    def cell_counts(self) -> Int64Array:
        """The number of cells in each table."""
        return np.asarray(np.diff(self.offsets) * np.count_nonzero(self.column_totals, axis=1))

    def sample_statistics(
        self, tables: IndexArray, draw_count: int, entropy: list[int]
    ) -> FloatArray:
        """Return G² by table and draw. This permutes their weights: request each table once."""
        column_totals = self.column_totals[tables]
        row_counts = self.offsets[tables + 1] - self.offsets[tables]
        column_counts = np.count_nonzero(column_totals, axis=1)
        minority_counts = column_totals[:, 1:].sum(axis=1)
        uses_urn = minority_counts <= _OBSERVATIONS_PER_CELL * row_counts * column_counts
        urn_sizes = np.where(uses_urn, minority_counts, 0)
        layouts = np.column_stack([self.offsets[tables], row_counts, column_counts, urn_sizes])
        buffers = _SamplingWorkspace.allocate(column_totals.shape[1], urn_sizes.max())
        statistics = np.empty((len(tables), draw_count))
        seed = derive_kernel_seed(entropy)
        _sample_statistics(self.rows, layouts, column_totals, seed, buffers, statistics)
        return statistics


@inlined
def _sample_from_urn(buffers: _SamplingWorkspace, sample_size: int, urn_size: int) -> int:
    """Sample from the first `urn_size` observations; return the number of distinct states."""
    urn = buffers.urn
    state_count = 0
    for last in range(urn_size - 1, urn_size - 1 - sample_size, -1):
        index = sample_index(last + 1)
        state = urn[index]
        urn[index], urn[last] = urn[last], state
        buffers.row_states[state_count] = state
        state_count += buffers.row_counts[state] == 0
        buffers.row_counts[state] += 1
    return state_count


@inlined
def _sample_by_cell(buffers: _SamplingWorkspace, sample_size: int, minority_count: int) -> int:
    """Like `_sample_from_urn`, with one hypergeometric draw for each remaining state."""
    state = state_count = 0
    while sample_size:
        state += 1
        minority_count -= buffers.remaining[state]
        buffers.row_counts[state] = sample_hypergeometric(
            buffers.remaining[state], minority_count, sample_size, buffers.cdf
        )
        buffers.row_states[state_count] = state
        state_count += buffers.row_counts[state] > 0
        sample_size -= buffers.row_counts[state]
    return state_count


@inlined
def _sample_weights(
    rows: _ContextRows, row: int, buffers: _SamplingWorkspace, state_count: int
) -> float:
    """Give each observation one of its context's weights, and return the sum over the row."""
    weights = rows.weights
    start, stop = rows.weight_ranges[row, 0], rows.weight_ranges[row, 1]
    has_exact_weights = stop - start == rows.observation_counts[row]
    row_total = 0.0
    for cell in range(state_count):
        count = buffers.row_counts[buffers.row_states[cell]]
        total = 0.0
        if rows.weight_variances[row] == 0:
            total = count
        elif has_exact_weights and cell == state_count - 1:
            total = max(rows.observation_counts[row] - row_total, 0.0)
        elif has_exact_weights:
            for _ in range(count):
                index = start + sample_index(stop - start)
                stop -= 1
                weights[index], weights[stop] = weights[stop], weights[index]
                total += weights[stop]
        elif count > _MAX_SUMMED_WEIGHTS:
            variance = np.log1p(rows.weight_variances[row] / count)
            normal = np.random.randn()  # noqa: NPY002
            total = count * np.exp(np.sqrt(variance) * normal - variance / 2)
        else:
            for _ in range(count):
                total += weights[start + sample_index(stop - start)]
        buffers.row_weights[cell] = total
        row_total += total
    return row_total


@inlined
def _compute_log_likelihood_term(count: float, total: float) -> float:
    return float(count * np.log(count / total)) if 0 < count < total else 0.0


@kernel
def _sample_statistics(
    rows: _ContextRows,
    layouts: Int64Array,
    column_totals: Int64Array,
    seed: int,
    buffers: _SamplingWorkspace,
    statistics: FloatArray,
) -> None:
    """Fill `statistics`. A row of `layouts` is a table's first row, its shape and its urn size."""
    np.random.seed(seed)  # noqa: NPY002 (Numba's generator for this thread, not NumPy's)
    for table in range(len(layouts)):
        first_row = layouts[table, 0]
        stop_row = first_row + layouts[table, 1]
        column_count = layouts[table, 2]
        uses_urn = layouts[table, 3] > 0
        urn_size = 0
        for state in range(1, column_count if uses_urn else 0):
            for _ in range(column_totals[table, state]):
                buffers.urn[urn_size] = state
                urn_size += 1
        for draw in range(statistics.shape[1]):
            minority_count = -column_totals[table, 0]
            table_weight = 0.0
            log_ratio = 0.0
            for state in range(column_count):
                buffers.remaining[state] = column_totals[table, state]
                buffers.column_weights[state] = 0
                minority_count += column_totals[table, state]
            for row in range(first_row, stop_row):
                sample_size = sample_hypergeometric(
                    minority_count, buffers.remaining[0], rows.observation_counts[row], buffers.cdf
                )
                if uses_urn and row < stop_row - 1:
                    state_count = _sample_from_urn(buffers, sample_size, minority_count)
                else:
                    state_count = _sample_by_cell(buffers, sample_size, minority_count)
                minority_count -= sample_size
                buffers.row_states[state_count] = 0
                buffers.row_counts[0] = rows.observation_counts[row] - sample_size
                state_count += buffers.row_counts[0] > 0
                scale = rows.effective_sizes[row] / _sample_weights(rows, row, buffers, state_count)
                for cell in range(state_count):
                    state = buffers.row_states[cell]
                    weight = buffers.row_weights[cell] * scale
                    log_ratio += _compute_log_likelihood_term(weight, rows.effective_sizes[row])
                    buffers.column_weights[state] += weight
                    buffers.remaining[state] -= buffers.row_counts[state]
                    buffers.row_counts[state] = 0
                table_weight += rows.effective_sizes[row]
            for state in range(column_count):
                log_ratio -= _compute_log_likelihood_term(
                    buffers.column_weights[state], table_weight
                )
            statistics[table, draw] = 2 * log_ratio
