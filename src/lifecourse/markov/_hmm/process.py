"""The process of a hidden Markov model or a mixture of them: scoring, decoding and simulation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.typing import AnyArray, FloatArray
from lifecourse.data.channels import SequenceData
from lifecourse.markov._em import MIN_PROBABILITY, ParameterTables
from lifecourse.markov._hmm.forward_backward import (
    ForwardBackwardOutput,
    HMMArrays,
    HMMWorkspace,
    SymbolRows,
    run_forward_backward,
    run_viterbi,
)
from lifecourse.markov._hmm.symbols import SymbolSequences
from lifecourse.markov._observations import BLOCK_CELLS
from lifecourse.markov._probabilities import compute_log_probabilities, sample_categorical


@dataclass(frozen=True, eq=False)
class HiddenProcess:
    """A `MarkovProcess` with hidden states.

    `tables` holds the components' proportions, initial probabilities and transitions, and then the
    emissions of each channel. Each table has a first axis of components. Except in
    `compute_log_likelihoods`, an observation that no hidden state can emit is ignored.
    """

    tables: ParameterTables
    skip: int

    def compute_log_likelihoods(self, data: SequenceData) -> FloatArray:
        """Return each person's log-likelihood."""

        def score_block(rows: SymbolRows, model: HMMArrays) -> FloatArray:
            return _evaluate_block(rows, model).log_likelihoods * (rows.lengths > 0)

        return self._map_blocks(data, score_block, min_emission=0.0)

    def compute_memberships(self, data: SequenceData) -> FloatArray:
        """Return each person's posterior probability of each component."""
        return self._map_blocks(data, lambda rows, model: _evaluate_block(rows, model).memberships)

    def compute_posterior(self, data: SequenceData) -> FloatArray:
        """Return the posterior by person, modelled position and hidden state of all components."""
        return self._map_blocks(data, _compute_block_posterior)

    def predict_probabilities(self, data: SequenceData) -> FloatArray:
        """Return the emission probabilities one step after each person's last position."""
        initial, transitions = self.flatten_components()
        emissions = np.concatenate(self.tables[3:], axis=-1).reshape(len(initial), -1)

        def predict_block(rows: SymbolRows, model: HMMArrays) -> FloatArray:
            posterior = _compute_block_posterior(rows, model)
            last_posterior = posterior[np.arange(len(rows.lengths)), rows.lengths - 1]
            predicted = np.where(rows.lengths[:, None] > 0, last_posterior @ transitions, initial)
            return predicted @ emissions

        return self._map_blocks(data, predict_block)

    def decode_paths(self, data: SequenceData) -> AnyArray:
        """Return each person's Viterbi path by modelled position, padded with the ended code."""
        log_initial, log_transitions = map(compute_log_probabilities, self.flatten_components())
        hidden_count = len(log_initial)
        ended_code = hidden_count + 1

        def decode_block(rows: SymbolRows, model: HMMArrays) -> AnyArray:
            log_emissions = compute_log_probabilities(model.emissions.reshape(hidden_count, -1))
            log_model = HMMArrays(
                np.zeros(1), log_initial[None], log_transitions[None], log_emissions[None]
            )
            paths = np.full(rows.symbols.shape, ended_code, np.int32)
            buffers = HMMWorkspace.allocate(log_model, rows.symbols.shape[1])
            run_viterbi(rows, log_model, buffers, paths)
            return paths.astype(np.min_scalar_type(ended_code))

        return self._map_blocks(data, decode_block)

    def simulate_codes(self, count: int, length: int, generator: np.random.Generator) -> AnyArray:
        """Return random codes. The hidden state is constant up to the first modelled position."""
        initial, transitions = self.flatten_components()
        emissions = [table.reshape(len(initial), -1) for table in self.tables[3:]]
        codes = np.empty((len(emissions), length, count), np.int32)
        hidden_states = generator.choice(len(initial), count, p=initial)
        for t in range(length):
            if t > self.skip:
                hidden_states = sample_categorical(transitions[hidden_states], generator)
            for channel, table in enumerate(emissions):
                codes[channel, t] = sample_categorical(table[hidden_states], generator)
        return codes.swapaxes(1, 2)

    def flatten_components(self) -> tuple[FloatArray, FloatArray]:
        """Return the initial vector and block-diagonal transitions over all hidden states."""
        proportions, initial, transitions = self.tables[:3]
        blocks = np.einsum("pq,pij->piqj", np.eye(len(proportions)), transitions)
        return (proportions[:, None] * initial).ravel(), blocks.reshape(initial.size, -1).copy()

    def _map_blocks(
        self,
        data: SequenceData,
        function: Callable[[SymbolRows, HMMArrays], AnyArray],
        min_emission: float = MIN_PROBABILITY**2,
    ) -> AnyArray:
        """Apply `function` to blocks of unique sequences, and return its rows by person."""
        sequences = SymbolSequences.from_data(data, self.skip)
        model = sequences.build_model_arrays(self.tables, min_emission)
        sequences.validate_workspace_memory(model.initial.size)
        block_results = run_blocks(
            lambda block: function(sequences.get_block(block), model),
            sequences.split_rows(2 * BLOCK_CELLS / sequences.position_count / model.initial.size),
            description="Inferring hidden states",
        )
        return np.concatenate(block_results)[data.distinct.inverse_indices]


def _evaluate_block(
    rows: SymbolRows, model: HMMArrays, *, posterior: bool = False
) -> ForwardBackwardOutput:
    output = ForwardBackwardOutput.allocate(rows, model, posterior=posterior)
    buffers = HMMWorkspace.allocate(model, rows.symbols.shape[1])
    run_forward_backward(rows, model, buffers, output, posterior)
    return output


def _compute_block_posterior(rows: SymbolRows, model: HMMArrays) -> FloatArray:
    posterior = _evaluate_block(rows, model, posterior=True).posterior
    return posterior.reshape(*rows.symbols.shape, -1)
