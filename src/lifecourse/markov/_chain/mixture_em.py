"""EM for a mixture of Markov chains, on each sequence's transition counts."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, softmax

from lifecourse._core.messages import Argument
from lifecourse._core.numeric import to_proportions
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import get_thread_count, run_blocks
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.data.sequences import Sequences
from lifecourse.markov._chain.context_counts import ContextCounts
from lifecourse.markov._chain.process import ChainProcess
from lifecourse.markov._chain.sequence_counts import count_transitions_by_sequence, split_sequences
from lifecourse.markov._em import (
    MIN_PROBABILITY,
    EMDriver,
    Optima,
    ParameterTables,
    argsort_by_weight,
    perturb_probabilities,
)
from lifecourse.markov._observations import scale_unique_weights
from lifecourse.markov._probabilities import compute_log_probabilities

_MIN_EXPONENT = -600  # below this, exp is negligible and slow to compute


@dataclass(frozen=True, eq=False)
class ChainMixtureProcess:
    """A `MarkovProcess` in which each person follows one of `chains`, drawn by `proportions`.

    Except in `compute_log_likelihoods`, a transition of probability 0 in all chains is ignored.
    """

    proportions: FloatArray
    chains: list[ChainProcess]

    def compute_log_likelihoods(self, data: Sequences) -> FloatArray:
        """Return each person's log-likelihood."""
        return logsumexp(self._compute_log_joint(data, 0.0), axis=0)

    def compute_memberships(self, data: Sequences) -> FloatArray:
        """Return each person's posterior probability of each chain."""
        return softmax(self._compute_log_joint(data, MIN_PROBABILITY), axis=0).T

    def predict_probabilities(self, data: Sequences) -> FloatArray:
        """Return the chains' predictions, averaged with each person's memberships."""
        predictions = [
            memberships[:, None] * chain.predict_probabilities(data)
            for memberships, chain in zip(
                self.compute_memberships(data).T, self.chains, strict=True
            )
        ]
        return np.sum(predictions, axis=0)

    def simulate_codes(self, count: int, length: int, generator: np.random.Generator) -> AnyArray:
        """Return random codes, with each sequence from one chain."""
        components = generator.choice(len(self.proportions), count, p=self.proportions)
        codes = np.empty((1, count, length), np.int32)
        for component, member_count in zip(*np.unique(components, return_counts=True), strict=True):
            chain = self.chains[component]
            codes[:, components == component] = chain.simulate_codes(
                member_count, length, generator
            )
        return codes

    def _compute_log_joint(self, data: Sequences, min_probability: float) -> FloatArray:
        """Return log P(chain, sequence), by chain and person."""
        log_likelihoods = [
            chain.compute_log_likelihoods(data, min_probability=min_probability)
            for chain in self.chains
        ]
        return np.log(self.proportions)[:, None] + log_likelihoods


class _CountBlock(NamedTuple):
    """The counts of a block of unique sequences in each occurring cell, and their weights."""

    by_sequence: sparse.csr_array
    by_cell: sparse.csc_array
    weights: FloatArray


def fit_chain_mixture(
    seqs: Sequences, pooled_counts: ContextCounts, skip: int, component_count: int, driver: EMDriver
) -> tuple[ChainMixtureProcess, Optima]:
    """Fit the chains, and order them by size. `pooled_counts` holds the counts of all `seqs`."""
    cells = np.flatnonzero(pooled_counts.counts)
    _validate_memory(seqs, pooled_counts, component_count, driver)
    pooled_process = ChainProcess.from_counts(pooled_counts, skip)
    blocks = _build_count_blocks(seqs, pooled_process, cells)

    def initialize(start: int, generator: np.random.Generator) -> ParameterTables:
        transitions = np.tile(to_proportions(pooled_counts.counts), (component_count, 1, 1))
        proportions = np.full(component_count, 1 / component_count)
        return proportions, perturb_probabilities(transitions, generator, 1 + start % 2)

    def run_e_step(tables: ParameterTables) -> tuple[FloatArray, ParameterTables]:
        proportions, transitions = tables
        chain_count = proportions.size  # over all starts
        cell_probabilities = transitions.reshape(chain_count, -1)[:, cells].T.copy()
        log_probabilities = compute_log_probabilities(cell_probabilities)

        def count_block(block: _CountBlock) -> ParameterTables:
            # The axes are start, component and sequence.
            log_joint = (block.by_sequence @ log_probabilities).T
            log_joint = log_joint.reshape(*proportions.shape, -1).copy()
            log_joint += np.log(proportions)[:, :, None]
            maxima = log_joint.max(axis=1, keepdims=True)
            responsibilities = np.exp(np.maximum(log_joint - maxima, _MIN_EXPONENT))
            totals = responsibilities.sum(axis=1, keepdims=True)
            responsibilities *= block.weights / totals
            return (
                ((maxima + np.log(totals)) * block.weights).sum(axis=(1, 2)),
                responsibilities.sum(axis=2),
                block.by_cell @ responsibilities.reshape(chain_count, -1).T,
            )

        block_results = run_blocks(count_block, blocks, description="Fitting by EM")
        log_likelihoods, component_weights, cell_counts = (
            np.sum(terms, axis=0) for terms in zip(*block_results, strict=True)
        )
        transition_counts = np.zeros(transitions.shape)
        transition_counts.reshape(chain_count, -1)[:, cells] = cell_counts.T
        return log_likelihoods, (component_weights, transition_counts)

    (proportions, transitions), (_, transition_counts), optima = driver.run(initialize, run_e_step)
    component_order = argsort_by_weight(proportions, transition_counts.sum(axis=1))
    is_modelled = pooled_counts.is_modelled[:, None]
    chains = [
        replace(
            pooled_process,
            probabilities=np.where(is_modelled, probabilities, pooled_process.probabilities),
        )
        for probabilities in transitions[component_order]
    ]
    return ChainMixtureProcess(proportions[component_order], chains), optima


def _validate_memory(
    seqs: Sequences, pooled_counts: ContextCounts, component_count: int, driver: EMDriver
) -> None:
    """Raise `LimitError` unless the parameters and the arrays of the E step fit in memory."""
    driver.validate_memory([component_count, component_count * pooled_counts.counts.size])
    blocks = split_sequences(int(np.count_nonzero(seqs.distinct.weights)), len(seqs.times))
    count_cells = len(blocks) * np.count_nonzero(pooled_counts.counts) + pooled_counts.counts.size
    workspace_cells = 3 * blocks[0].stop * min(get_thread_count(), len(blocks))
    check_memory(
        8.0 * component_count * driver.starts * float(count_cells + workspace_cells),
        job=f"Mixing {component_count:,} chains from {driver.starts:,} starts",
        hint=t"Lower {Argument('k')}, {Argument('order')} or {Argument('starts')}.",
    )


def _build_count_blocks(
    seqs: Sequences, process: ChainProcess, cells: IndexArray
) -> list[_CountBlock]:
    """Count the transitions in `cells` for each unique sequence with a positive weight."""
    weights = scale_unique_weights(seqs)
    rows = np.flatnonzero(weights)
    codes = seqs.distinct.codes[rows]
    counts = count_transitions_by_sequence(
        codes, process.contexts, process.state_count, process.skip
    )
    matrices = [block[:, cells] for block in counts]
    return [
        _CountBlock(matrix, matrix.T, weights[rows[block]])
        for matrix, block in zip(matrices, split_sequences(*codes.shape), strict=True)
    ]
