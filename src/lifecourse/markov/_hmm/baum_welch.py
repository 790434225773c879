"""The Baum-Welch algorithm (EM) for hidden Markov models and their mixtures."""

from dataclasses import dataclass
from itertools import chain, product
from typing import Self

import numpy as np

from lifecourse._core.errors import LimitError
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import to_proportions
from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_count
from lifecourse.data.channels import SequenceData
from lifecourse.markov._em import EMDriver, Optima, ParameterTables, argsort_by_weight
from lifecourse.markov._hmm.forward_backward import (
    ForwardBackwardOutput,
    HMMArrays,
    HMMWorkspace,
    run_forward_backward,
)
from lifecourse.markov._hmm.initialization import initialize_by_clustering, initialize_randomly
from lifecourse.markov._hmm.symbols import SymbolSequences
from lifecourse.markov._observations import BLOCK_CELLS, ObservationSummary, scale_unique_weights

MAX_HIDDEN_STATES = 500
_MAX_BLOCK_COUNT = 64


def validate_hidden_count(states: object, component_count: int = 1) -> int:
    """Return `states` as an integer, or raise if all components exceed `MAX_HIDDEN_STATES`."""
    hidden_count = validate_count("states", states)
    if hidden_count * component_count > MAX_HIDDEN_STATES:
        raise LimitError(
            t"{Argument('states', hidden_count)} makes {hidden_count * component_count:,} hidden "
            t"states; the limit is {MAX_HIDDEN_STATES}."
        )
    return hidden_count


@dataclass(frozen=True, eq=False)
class BaumWelch:
    """The initialisation and E step on one data set. Tables are as in `HiddenProcess`."""

    sequences: SymbolSequences
    summary: ObservationSummary

    @classmethod
    def from_data(cls, data: SequenceData, summary: ObservationSummary) -> Self:
        """Prepare the unique sequences of `data` that have a positive weight."""
        weights = scale_unique_weights(data)
        return cls(SymbolSequences.from_data(data, summary.skip, weights), summary)

    def fit(
        self, driver: EMDriver, component_count: int, hidden_count: int
    ) -> tuple[ParameterTables, ParameterTables, Optima]:
        """Return the tables and expected counts in canonical order, and the optima."""
        template = self._build_uniform_tables(component_count, hidden_count)
        self._validate_memory(driver, template)

        def initialize(start: int, generator: np.random.Generator) -> ParameterTables:
            if start % 3 == 2:
                return initialize_randomly(template, generator)
            return initialize_by_clustering(template, self.sequences, generator)

        tables, counts, optima = driver.run(initialize, self._run_e_step)
        return *_sort_hidden_states(tables, counts), optima

    def fit_from_guess(
        self, driver: EMDriver, guess: ParameterTables
    ) -> tuple[ParameterTables, ParameterTables, Optima]:
        """Like `fit`, but start from `guess` and from random tables with its zeros and order."""
        self._validate_memory(driver, guess)

        def initialize(start: int, generator: np.random.Generator) -> ParameterTables:
            return initialize_randomly(guess, generator) if start else guess

        return driver.run(initialize, self._run_e_step)

    def _build_uniform_tables(self, component_count: int, hidden_count: int) -> ParameterTables:
        """Return uniform tables, whose only zeros are the emissions of states that never occur."""
        offsets = build_offsets(np.array([*map(len, self.summary.alphabets.values())]))
        occurrence_masks = np.split(self.summary.state_weights.to_numpy() > 0, offsets[1:-1])
        shape = (component_count, hidden_count)
        tables = [np.ones(component_count), np.ones(shape), np.ones((*shape, hidden_count))]
        tables += [np.tile(mask | ~mask.any(), (*shape, 1)) for mask in occurrence_masks]
        return [to_proportions(table) for table in tables]

    def _validate_memory(self, driver: EMDriver, tables: ParameterTables) -> None:
        _, initial, transitions, *_ = tables
        self.sequences.validate_workspace_memory(initial.size)
        cell_count = transitions.size + initial.size * self.sequences.symbol_count
        check_memory(
            16.0 * driver.starts * (len(self._split_rows()) + 1) * cell_count,
            job=f"Computing the expected counts of {driver.starts:,} starts",
            hint=t"Lower {Argument('starts')} or {Argument('states')}.",
        )
        driver.validate_memory([table.size for table in tables])

    def _run_e_step(self, tables: ParameterTables) -> tuple[FloatArray, ParameterTables]:
        """The blocks depend only on the data and are summed in order, for any thread count."""
        sequences = self.sequences
        stacked_models = sequences.build_model_arrays(tables)
        starts = range(len(stacked_models.proportions))
        blocks = self._split_rows()
        # On small data, one task and its workspace serve a batch of starts.
        batches = split_range(len(starts), BLOCK_CELLS / 8 / sequences.rows.symbols.size)

        def count_block(task: tuple[slice, slice]) -> list[ParameterTables]:
            block, batch = task
            rows = sequences.get_block(block)
            models = [
                HMMArrays(*(table[start] for table in stacked_models)) for start in starts[batch]
            ]
            buffers = HMMWorkspace.allocate(models[0], sequences.position_count)
            results: list[ParameterTables] = []
            for model in models:
                output = ForwardBackwardOutput.allocate(rows, model)
                run_forward_backward(rows, model, buffers, output, True)
                log_likelihood = np.asarray((output.log_likelihoods * rows.weights).sum())
                results.append([log_likelihood, *buffers.flush_counts(model)])
            return results

        tasks = list(product(blocks, batches))
        task_results = run_blocks(count_block, tasks, description="Fitting by EM")
        log_likelihoods, *counts, symbol_counts = (
            np.reshape(terms, (len(blocks), len(starts), *terms[0].shape)).sum(axis=0)
            for terms in zip(*chain.from_iterable(task_results), strict=True)
        )
        for emissions, codes in zip(tables[3:], sequences.symbol_states.T, strict=True):
            state_counts = np.zeros((emissions.shape[-1] + 1, *emissions.shape[:-1]))
            np.add.at(state_counts, codes, np.moveaxis(symbol_counts, -1, 0))
            counts.append(np.moveaxis(state_counts[:-1], 0, -1))  # the last code is missing
        return log_likelihoods, counts

    def _split_rows(self) -> list[slice]:
        min_block_rows = self.sequences.row_count / _MAX_BLOCK_COUNT
        block_rows = BLOCK_CELLS / 2 / self.sequences.position_count
        return self.sequences.split_rows(max(block_rows, min_block_rows))


def compute_occupancy(counts: ParameterTables) -> FloatArray:
    """Return the expected weight of the positions in each hidden state, by component."""
    _, initial_counts, transition_counts, *_ = counts
    return initial_counts + transition_counts.sum(axis=1)


def _sort_hidden_states(
    tables: ParameterTables, counts: ParameterTables
) -> tuple[ParameterTables, ParameterTables]:
    """Sort components and hidden states by descending weight, and ties by their emissions."""
    emissions = np.concatenate(tables[3:], axis=-1)
    occupancy = compute_occupancy(counts)
    components = argsort_by_weight(tables[0], np.concatenate(counts[3:], axis=-1).sum(axis=1))
    states = np.array(
        [argsort_by_weight(occupancy[component], emissions[component]) for component in components]
    )
    rows = (components[:, None], states)

    def reorder_tables(unsorted: ParameterTables) -> ParameterTables:
        proportions, initial, transitions, *channel_emissions = unsorted
        return [
            proportions[components],
            initial[rows],
            np.take_along_axis(transitions[rows], states[:, None, :], axis=2),
            *(table[rows] for table in channel_emissions),
        ]

    return reorder_tables(tables), reorder_tables(counts)
