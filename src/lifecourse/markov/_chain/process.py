"""The process of a Markov chain: the distribution of the next state given a context."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import to_proportions
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray, Int32Array
from lifecourse.data.sequences import Sequences
from lifecourse.markov._chain.context_counts import ContextCounts
from lifecourse.markov._chain.contexts import (
    ContextArray,
    ContextIndex,
    advance_contexts,
    encode_contexts,
)
from lifecourse.markov._observations import BLOCK_CELLS
from lifecourse.markov._probabilities import compute_log_probabilities, sample_categorical

_MAX_CODE = 2**31 - 1


@dataclass(frozen=True, eq=False)
class ChainProcess:
    """A `MarkovProcess` with a row of `probabilities` for each of the sorted `contexts`.

    An unobserved context backs off to the contexts that have the most recent states in common with
    it, weighted by `context_weights`. A state without any observed successor is absorbing. `times`
    is None unless the probabilities differ by position.
    """

    contexts: ContextArray
    probabilities: FloatArray
    context_weights: FloatArray
    skip: int
    times: pd.Index | None = None

    @classmethod
    def from_counts(
        cls, context_counts: ContextCounts, skip: int, times: pd.Index | None = None
    ) -> Self:
        """Use the observed proportions. Contexts that `skip` excludes serve to start a sequence."""
        counts = np.where(
            context_counts.is_modelled[:, None],
            context_counts.counts,
            context_counts.excluded_counts,
        )
        return cls(context_counts.contexts, to_proportions(counts), counts.sum(axis=1), skip, times)

    @property
    def order(self) -> int:
        """The number of lags."""
        return int(self.contexts.shape[1] - 1)

    @property
    def state_count(self) -> int:
        """The number of states."""
        return int(self.probabilities.shape[1])

    def build_start_contexts(self, count: int = 1) -> ContextArray:
        """Return `count` rows with the context of the first position."""
        contexts = np.full((count, self.order + 1), self.state_count + 1, np.int32)
        contexts[:, 0] = 0
        return contexts

    def get_initial_probabilities(self) -> FloatArray:
        """Return the distribution of the first state."""
        return np.asarray(self.get_probabilities(self.build_start_contexts())[0])

    def get_probabilities(self, contexts: ContextArray) -> FloatArray:
        """Return the distribution of the next state for each of `contexts`."""
        queries = encode_contexts(contexts)
        rows = np.minimum(np.searchsorted(self._encoded_contexts, queries), len(self.contexts) - 1)
        probabilities = self.probabilities[rows]
        is_unobserved = self._encoded_contexts[rows] != queries
        if is_unobserved.any():
            probabilities[is_unobserved] = self._compute_backoff_probabilities(
                contexts[is_unobserved], rows[is_unobserved]
            )
        return probabilities

    def compute_log_likelihoods(
        self, data: Sequences, *, min_probability: float = 0.0
    ) -> FloatArray:
        """Return each person's log-likelihood, with no probability below `min_probability`."""
        self._validate_times(data, int(data.row_lengths.max()))

        def score_block(rows: slice) -> FloatArray:
            codes = data.codes[rows]
            contexts, cell_keys = self._index_cells(codes)
            probabilities = np.maximum(self.get_probabilities(contexts), min_probability)
            log_probabilities = np.zeros((2 * len(contexts), self.state_count))  # by cell key
            log_probabilities[::2] = compute_log_probabilities(probabilities)
            log_likelihoods = np.zeros(len(codes))
            _sum_log_probabilities(codes, cell_keys, log_probabilities, log_likelihoods)
            return log_likelihoods

        block_rows = BLOCK_CELLS / len(data.times) / max(1, self.state_count / 32)
        blocks = split_range(len(data), block_rows)
        return np.concatenate(run_blocks(score_block, blocks, description="Scoring"))

    def predict_probabilities(self, data: Sequences) -> FloatArray:
        """Return the distribution of the state after each person's last position."""
        lengths = data.row_lengths
        self._validate_times(data, int(lengths.max()) + 1)
        contexts = self.build_start_contexts(len(data))
        if self.times is not None:
            contexts[:, 0] = lengths
        for lag in range(1, self.order + 1):
            rows = np.flatnonzero(lengths >= lag)
            contexts[rows, lag] = data.codes[rows, lengths[rows] - lag]
        return self.get_probabilities(contexts)

    def simulate_codes(self, count: int, length: int, generator: np.random.Generator) -> AnyArray:
        """Return random codes, whose first states follow their observed distribution."""
        if self.times is not None and length > len(self.times):
            raise InputError(
                t"{Argument('length', length)} exceeds the {len(self.times)} fitted positions."
            )
        codes = np.empty((length, count), np.int32)
        contexts = self.build_start_contexts(count)
        for t in range(length):
            if self.times is not None:
                contexts[:, 0] = t
            codes[t] = sample_categorical(self.get_probabilities(contexts), generator)
            contexts = advance_contexts(contexts, codes[t])
        return codes.T[None]

    @cached_property
    def _encoded_contexts(self) -> AnyArray:
        return encode_contexts(self.contexts)

    @cached_property
    def _cumulative_counts(self) -> FloatArray:
        counts = self.probabilities * self.context_weights[:, None]
        return np.cumulative_sum(counts, axis=0, include_initial=True)

    def _index_cells(self, codes: AnyArray) -> tuple[ContextArray, Int32Array]:
        """Return the contexts in `codes`, and the keys of `ContextIndex.index_cells`."""
        position_count = codes.shape[1]
        if self.times is None:
            periods = np.zeros(position_count, np.intp)
        else:
            periods = np.arange(position_count)
        max_context_count = (int(periods[-1]) + 1) * (self.state_count + 2) ** self.order
        capacity = min(max_context_count, codes.size)
        index = ContextIndex(self.state_count, self.order, self.skip, capacity)
        cell_keys = index.index_cells(codes, np.zeros(len(codes), np.intp), periods)
        assert cell_keys is not None
        return index.contexts, cell_keys

    def _compute_backoff_probabilities(
        self, contexts: ContextArray, insertion_rows: IndexArray
    ) -> FloatArray:
        """Pool the contexts with the longest common prefix, which are a contiguous range."""
        matches_previous, matches_next = (
            np.logical_and.accumulate(self.contexts[rows] == contexts, axis=1)
            for rows in (np.maximum(insertion_rows - 1, 0), insertion_rows)
        )
        in_prefix = matches_previous | matches_next
        lower_bounds = encode_contexts(np.where(in_prefix, contexts, 0))
        upper_bounds = encode_contexts(np.where(in_prefix, contexts, _MAX_CODE))
        starts = np.searchsorted(self._encoded_contexts, lower_bounds)
        stops = np.searchsorted(self._encoded_contexts, upper_bounds, "right")
        counts = self._cumulative_counts[stops] - self._cumulative_counts[starts]
        probabilities = to_proportions(counts)
        if self.order:
            is_absorbing = ~in_prefix[:, 1] & (contexts[:, 1] < self.state_count)
            probabilities[is_absorbing] = contexts[is_absorbing, 1:2] == np.arange(self.state_count)
        return probabilities

    def _validate_times(self, data: Sequences, position_count: int) -> None:
        """Raise `InputError` unless the chain covers the first `position_count` times of `data`."""
        if self.times is None:
            return
        if position_count > len(self.times):
            raise InputError(
                "The chain has probabilities by position, and none after "
                f"{format_value(self.times[-1])}.",
                hint=t"Shorten seqs with .window(), or fit a chain without "
                t"{Argument('by_position', True)}.",
            )
        time_pairs = zip(self.times, data.times, strict=False)
        if any(format_label(fitted) != format_label(actual) for fitted, actual in time_pairs):
            raise InputError(
                "The chain has probabilities for the times "
                f"{format_values(self.times, max_count=3)}, but seqs has "
                f"{format_values(data.times, max_count=3)}.",
                hint="Give both the same times.",
            )


@kernel
def _sum_log_probabilities(
    codes: AnyArray, cell_keys: Int32Array, log_probabilities: FloatArray, sums: FloatArray
) -> None:
    for row in range(len(codes)):
        total = 0.0
        for t in range(codes.shape[1]):
            if cell_keys[row, t] >= 0:
                total += log_probabilities[cell_keys[row, t], codes[row, t]]
        sums[row] = total
