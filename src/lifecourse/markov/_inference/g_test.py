"""Likelihood-ratio (G²) tests on transition counts, with Monte Carlo p-values for sparse tables."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from lifecourse._core.numeric import TIE_TOLERANCE, to_proportions
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_count
from lifecourse._stats.contingency import compute_g_squared
from lifecourse.data.unique import rank_rows
from lifecourse.markov._chain.context_counts import ContextCounts
from lifecourse.markov._chain.contexts import ContextArray
from lifecourse.markov._inference.monte_carlo import ConditionalTableSampler
from lifecourse.markov._inference.tail_approximation import (
    compute_tail_probabilities,
    compute_tie_tolerance,
    estimate_cumulants,
)
from lifecourse.markov._observations import BLOCK_CELLS

_SAMPLED_CELL_BUDGET = 2_000_000
_MIN_DRAWS = 50
_MAX_DRAWS = 4000
_MIN_EXPECTED_COUNT = 5
_CHI_SQUARE_CUMULANTS = np.array([1, 2, 8])  # for each degree of freedom


@dataclass(frozen=True, eq=False)
class GTestOutcome:
    """G², degrees of freedom and p-values for each of the pooled `contexts`, and in total."""

    contexts: ContextArray
    context_statistics: FloatArray
    context_df: IndexArray
    context_p_values: FloatArray
    p_value: float
    sparse_proportion: float

    @property
    def statistic(self) -> float:
        """The total G²."""
        return float(self.context_statistics.sum())

    @property
    def df(self) -> int:
        """The total degrees of freedom."""
        return int(self.context_df.sum())


def run_g_test(
    context_counts: ContextCounts, pooled_contexts: ContextArray, *, seed: int
) -> GTestOutcome:
    """Test that the contexts with equal rows of `pooled_contexts` have equal probabilities.

    Those contexts form one table. Each is scaled to its effective size, which keeps the test's
    level under sampling weights. Contexts and states that do not occur add no degrees of freedom.
    """
    seed = validate_count("seed", seed, minimum=0)
    rows = np.flatnonzero(context_counts.is_complete)
    effective_sizes = context_counts.effective_sizes
    counts = to_proportions(context_counts.counts[rows]) * effective_sizes[rows, None]
    table_indices = rank_rows(pooled_contexts[rows])
    column_totals = np.column_stack([np.bincount(table_indices, column) for column in counts.T])
    expected = to_proportions(column_totals)[table_indices] * counts.sum(axis=1, keepdims=True)
    df = (np.bincount(table_indices) - 1) * (np.count_nonzero(column_totals, axis=1) - 1)
    statistics = np.bincount(table_indices, compute_g_squared(counts, expected, axis=1))
    statistics = np.maximum(statistics, 0) * (df > 0)
    p_values = np.where(df > 0, chdtrc(np.maximum(df, 1), statistics), 1.0)
    p_value = chdtrc(df.sum(), statistics.sum()) if df.any() else 1.0

    is_tested = (expected > 0) & (df > 0)[table_indices, None]
    is_sparse_cell = is_tested & (expected < _MIN_EXPECTED_COUNT * (1 - TIE_TOLERANCE))
    # A cell with the expected count e biases G² by about 1 / 6e, which accumulates over many cells
    # (Williams 1976), so the threshold for using χ² increases with the degrees of freedom.
    threshold = max(_MIN_EXPECTED_COUNT, 2 * np.sqrt(df.sum())) * (1 - TIE_TOLERANCE)
    has_small_cell = (is_tested & (expected < threshold)).any(axis=1)
    needs_sampling = np.bincount(table_indices, has_small_cell) > 0
    if needs_sampling.any():
        assert context_counts.unweighted is not None
        sampler = ConditionalTableSampler.from_counts(
            context_counts.unweighted, effective_sizes, rows, table_indices
        )
        p_values[needs_sampling], p_value = _compute_monte_carlo_p_values(
            sampler, statistics, df, needs_sampling, seed
        )
    return GTestOutcome(
        contexts=pooled_contexts[rows[np.unique(table_indices, return_index=True)[1]]],
        context_statistics=statistics,
        context_df=df,
        context_p_values=p_values,
        p_value=float(p_value),
        sparse_proportion=float(np.count_nonzero(is_sparse_cell) / max(is_tested.sum(), 1)),
    )


def _compute_monte_carlo_p_values(
    sampler: ConditionalTableSampler,
    statistics: FloatArray,
    df: IndexArray,
    needs_sampling: BoolArray,
    seed: int,
) -> tuple[FloatArray, float]:
    """Return the p-values of the sampled tables, and of the total, in which the others are χ²."""
    cell_counts = sampler.cell_counts[needs_sampling]
    draw_count = int(np.clip(_SAMPLED_CELL_BUDGET / cell_counts.sum(), _MIN_DRAWS, _MAX_DRAWS))
    tolerance = compute_tie_tolerance(statistics, sampler.column_totals.sum(axis=1, dtype=float))
    p_values = np.empty(len(statistics))

    def sample_block(tables: IndexArray) -> tuple[FloatArray, FloatArray]:
        draws = sampler.sample_statistics(tables, draw_count, [seed, int(tables[0])])
        cumulants = estimate_cumulants(draws)
        p_values[tables] = compute_tail_probabilities(
            statistics[tables], tolerance[tables], draws, cumulants
        )
        return draws.sum(axis=0), cumulants.sum(axis=1)

    block_indices = cell_counts.cumsum() * draw_count // BLOCK_CELLS
    blocks = np.split(np.flatnonzero(needs_sampling), np.flatnonzero(np.diff(block_indices)) + 1)
    block_results = run_blocks(sample_block, blocks, description="Sampling tables")
    total_draws, total_cumulants = (
        np.sum(terms, axis=0) for terms in zip(*block_results, strict=True)
    )
    chi_square_df = df[~needs_sampling].sum()
    if chi_square_df:
        generator = np.random.default_rng([seed, len(statistics)])
        total_draws += generator.chisquare(chi_square_df, draw_count)
    total_cumulants += chi_square_df * _CHI_SQUARE_CUMULANTS
    (total_p_value,) = compute_tail_probabilities(
        statistics.sum(keepdims=True),
        tolerance[df > 0].sum(keepdims=True),
        total_draws[None],
        total_cumulants[:, None],
    )
    return p_values[needs_sampling], float(total_p_value)
