"""The mixture transition distribution (MTD): a high-order chain with few parameters."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.document import Section
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_choice
from lifecourse.data.sequences import Sequences
from lifecourse.describe._by_group import concat_group_tables
from lifecourse.markov._base import build_probability_table
from lifecourse.markov._chain.context_counts import ContextCounts, count_contexts
from lifecourse.markov._chain.contexts import ContextArray, is_complete_context, validate_order
from lifecourse.markov._chain.estimator import FiniteOrderModel, build_absorbing_state_notes
from lifecourse.markov._chain.process import ChainProcess
from lifecourse.markov._em import EMDriver, Optima, ParameterTables, perturb_probabilities
from lifecourse.markov._observations import BLOCK_CELLS, ObservationSummary, validate_single_channel
from lifecourse.markov._probabilities import (
    compute_multinomial_log_likelihood,
    count_free_parameters,
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MTD(FiniteOrderModel):
    """A fitted mixture transition distribution. See `Model` for the members of all models.

    Attributes
    ----------
    weights
        The weight of each lag.
    transitions
        The matrix that is common to all lags, or one for each lag under a first index level.
    optima
        The optimum at which each start of EM ended.
    """

    weights: pd.Series
    transitions: pd.DataFrame
    optima: Optima

    def _build_sections(self) -> list[Section]:
        return [
            self.optima.summary(),
            build_probability_table("weights", self.weights),
            build_probability_table("transitions", self.transitions),
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class _MTDProcess(ChainProcess):
    """The weighted sum of the lags' matrices; in a truncated context, the observed proportions."""

    lag_weights: FloatArray
    matrices: FloatArray

    def get_probabilities(self, contexts: ContextArray) -> FloatArray:
        probabilities = np.zeros((len(contexts), self.state_count))
        is_complete = is_complete_context(contexts, self.state_count)
        probabilities[~is_complete] = super().get_probabilities(contexts[~is_complete])
        for lag, weight in enumerate(self.lag_weights):
            matrix = self.matrices[lag % len(self.matrices)]
            probabilities[is_complete] += weight * matrix[contexts[is_complete, lag + 1]]
        return probabilities


@public
def mtd(
    seqs: Sequences,
    *,
    order: int = 2,
    by_lag: bool = False,
    skip: int | None = None,
    starts: int = 10,
    max_iterations: int = 10_000,
    tolerance: float = 1e-10,
    seed: int = 0,
    threads: int | None = None,
) -> MTD:
    """Fit a mixture transition distribution by EM: P(j | past) = Σ λ(g) Q(x(t − g), j).

    The lag weights λ are nonnegative and sum to 1. In R: `march.mtd.construct`.

    Parameters
    ----------
    seqs
        The sequences, with one channel.
    order
        The number of lags, 1 or more.
    by_lag
        Whether each lag has a separate matrix Q, which is the MTDg model.
    skip
        Model only the states that are preceded by `skip` observed positions; by default `order`.
    starts
        The number of initial values from which EM runs.
    max_iterations
        The maximum number of iterations of each start.
    tolerance
        A start has converged when the relative gain in log-likelihood is at most this. With 0,
        every start runs for `max_iterations`.
    seed
        The seed of the initial values.
    threads
        The number of threads, which does not affect the result; by default, all cores.

    Returns
    -------
    MTD
        The model of the start with the highest likelihood.

    References
    ----------
    Raftery (1985). A model for high-order Markov chains. Journal of the Royal Statistical Society,
    Series B.

    Lèbre and Bourguignon (2008). An EM algorithm for estimation in the mixture transition
    distribution model. Journal of Statistical Computation and Simulation.
    """
    seqs = validate_single_channel(seqs)
    order = validate_order(order, minimum=1)
    validate_choice("by_lag", by_lag, (False, True))
    driver = EMDriver(starts, max_iterations, tolerance, seed)
    summary = ObservationSummary.from_data(seqs, order if skip is None else skip)
    states = seqs.alphabet.to_index()
    matrix_count = order if by_lag else 1
    driver.validate_memory([order, matrix_count * len(states) ** 2])
    context_counts = count_contexts(seqs, order, summary.skip)
    if not context_counts.is_complete.any():
        ObservationSummary.from_data(seqs, order)  # raises: no state has `order` observed lags
    (lag_weights, matrices), optima = _fit_mtd(context_counts, matrix_count, driver)

    truncated_counts = context_counts.counts[~context_counts.is_complete]
    parameter_count = order - 1 + count_free_parameters(matrices)
    parameter_count += count_free_parameters(truncated_counts)
    # A state without an observed successor is absorbing.
    matrices = matrices + np.eye(len(states)) * ~matrices.any(axis=2, keepdims=True)
    empirical_process = ChainProcess.from_counts(context_counts, summary.skip)
    lags = pd.RangeIndex(1, order + 1, name="lag")
    tables = [
        pd.DataFrame(matrix, states.rename("from"), states.rename("to"), copy=True)
        for matrix in matrices
    ]
    return MTD(
        name=f"{'MTDg' if by_lag else 'MTD'} of order {order}",
        log_likelihood=float(optima.trace.iloc[-1]),
        parameters=parameter_count,
        observation_summary=summary,
        process=_MTDProcess(**vars(empirical_process), lag_weights=lag_weights, matrices=matrices),
        notes=build_absorbing_state_notes(context_counts, seqs.alphabet),
        weights=pd.Series(lag_weights, lags, name="weight", copy=True),
        transitions=concat_group_tables("lag", dict(zip(lags, tables, strict=True)))
        if by_lag
        else tables[0],
        optima=optima,
    )


def _fit_mtd(
    context_counts: ContextCounts, matrix_count: int, driver: EMDriver
) -> tuple[ParameterTables, Optima]:
    """Return the lag weights and the matrices, and the optima."""
    order = context_counts.order
    state_count = context_counts.state_count
    is_complete = context_counts.is_complete
    counts = context_counts.counts[is_complete]
    rows, states = counts.nonzero()
    check_memory(
        24.0 * order * len(rows),
        job=f"An MTD of {len(rows):,} distinct transitions",
        hint=t"Lower {Argument('order')}, or merge states.",
    )
    cell_weights = counts[rows, states]
    truncated_log_likelihood = compute_multinomial_log_likelihood(
        context_counts.counts[~is_complete]
    )
    # For each observed pair of context and state, the flat matrix index that each lag uses.
    matrix_offsets = np.arange(order) % matrix_count * state_count
    matrix_rows = matrix_offsets + context_counts.contexts[is_complete][rows, 1:]
    entries = np.ascontiguousarray(matrix_rows * state_count + states[:, None])

    def estimate_matrices(lag_weights: FloatArray) -> FloatArray:
        entry_weights = np.outer(cell_weights, lag_weights).ravel()
        totals = np.bincount(entries.ravel(), entry_weights, matrix_count * state_count**2)
        return to_proportions(totals.reshape(matrix_count, state_count, state_count))

    def initialize(start: int, generator: np.random.Generator) -> ParameterTables:
        """Each lag can have its own optimum, so it dominates one start. The others are random."""
        if start < order:
            lag_weights = to_proportions((np.arange(order) == start) + 0.01 / order)
            return lag_weights, estimate_matrices(lag_weights)
        lag_weights = perturb_probabilities(np.ones(order), generator)
        return lag_weights, perturb_probabilities(estimate_matrices(lag_weights), generator)

    def run_e_step(tables: ParameterTables) -> tuple[FloatArray, ParameterTables]:
        start_count = len(tables[0])
        log_likelihoods = np.full(start_count, truncated_log_likelihood)
        expected_counts = [np.zeros_like(table) for table in tables]

        def accumulate_block(starts: slice) -> None:
            block_tables, block_counts = (
                (by_lag[starts], by_entry.reshape(start_count, -1)[starts])
                for by_lag, by_entry in (tables, expected_counts)
            )
            _accumulate_lag_counts(
                entries, cell_weights, block_tables, block_counts, log_likelihoods[starts]
            )

        blocks = split_range(start_count, BLOCK_CELLS / entries.size)
        if len(blocks) == 1:  # a thread would cost more than the work
            accumulate_block(blocks[0])
        else:
            run_blocks(accumulate_block, blocks, description="Fitting by EM")
        return log_likelihoods, expected_counts

    tables, _, optima = driver.run(initialize, run_e_step)
    return tables, optima


@kernel
def _accumulate_lag_counts(
    entries: IndexArray,
    cell_weights: FloatArray,
    tables: tuple[FloatArray, FloatArray],
    expected_counts: tuple[FloatArray, FloatArray],
    log_likelihoods: FloatArray,
) -> None:
    """Divide each observation among the lags, in proportion to their terms in its probability."""
    lag_weights, matrices = tables
    lag_counts, entry_counts = expected_counts
    for start in range(len(log_likelihoods)):
        for cell in range(len(entries)):
            probability = 0.0
            for lag in range(entries.shape[1]):
                probability += lag_weights[start, lag] * matrices[start, entries[cell, lag]]
            log_likelihoods[start] += cell_weights[cell] * np.log(probability)
            scale = cell_weights[cell] / probability
            for lag in range(entries.shape[1]):
                count = scale * lag_weights[start, lag] * matrices[start, entries[cell, lag]]
                lag_counts[start, lag] += count
                entry_counts[start, entries[cell, lag]] += count
