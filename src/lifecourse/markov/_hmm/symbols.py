"""Encode the states of one or more channels as the symbols that the kernels read."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lifecourse._core.messages import Argument
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import get_thread_count, split_range
from lifecourse._core.runtime.simd import VECTOR_BYTES
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.data.channels import SequenceData, encode_joint_states, to_channel_dict
from lifecourse.markov._em import ParameterTables
from lifecourse.markov._hmm.forward_backward import LANES, HMMArrays, SymbolRows


@dataclass(frozen=True, eq=False)
class SymbolSequences:
    """Unique sequences from position `skip` on, with a symbol for each combination of states.

    `symbol_states` holds each symbol's code (rows) in each channel (columns). The last 2 symbols
    are missing in all channels.
    """

    rows: SymbolRows
    symbol_states: IndexArray

    @classmethod
    def from_data(cls, data: SequenceData, skip: int, weights: FloatArray | None = None) -> Self:
        """Encode all unique sequences of `data`, or those with positive `weights`."""
        unique = data.distinct
        channels = list(to_channel_dict(data).values())
        weights = np.ones(len(unique)) if weights is None else weights
        selected = np.flatnonzero(weights)
        bytes_per_cell = sum(seqs.codes.itemsize for seqs in channels)
        if skip:
            bytes_per_cell += 8  # two int32 arrays of cumulative gap counts
        check_memory(
            float(bytes_per_cell) * len(selected) * len(channels[0].times),
            job=f"Encoding {len(selected):,} distinct sequences",
            hint="Analyse a random sample, or use a longer time step.",
        )
        lengths = np.maximum(unique.lengths[selected] - skip, 0)
        alphabets = [seqs.alphabet for seqs in channels]
        channel_codes = [
            _select_modelled_codes(
                seqs.codes[unique.representative_rows[selected]], len(seqs.alphabet), skip
            )
            for seqs in channels
        ]
        if len(channels) == 1:
            symbols = channel_codes[0]
            symbol_states = np.arange(len(alphabets[0]) + 1)[:, None]
        else:
            symbols, symbol_states = encode_joint_states(channel_codes, alphabets, lengths)
        rows = SymbolRows(symbols, lengths, weights[selected])
        return cls(rows, np.vstack([symbol_states, symbol_states[-1]]))

    @property
    def row_count(self) -> int:
        """The number of unique sequences."""
        return len(self.rows.symbols)

    @property
    def position_count(self) -> int:
        """The number of positions from `skip` on."""
        return int(self.rows.symbols.shape[1])

    @property
    def symbol_count(self) -> int:
        """The number of symbols, including the 2 missing ones."""
        return len(self.symbol_states)

    def get_block(self, block: slice) -> SymbolRows:
        """Return the rows in `block`."""
        symbols, lengths, weights = self.rows
        return SymbolRows(symbols[block], lengths[block], weights[block])

    def split_rows(self, block_rows: float) -> list[slice]:
        """Return blocks of about `block_rows` rows, rounded to a multiple of the lane count."""
        return split_range(self.row_count, LANES * max(1, block_rows // LANES))

    def build_model_arrays(self, tables: ParameterTables, min_emission: float = 0.0) -> HMMArrays:
        """Return `tables` with emissions by symbol. A missing state has a probability of 1."""
        proportions, initial, transitions, *emissions = tables
        joint_emissions = np.ones((*initial.shape, self.symbol_count))
        for table, codes in zip(emissions, self.symbol_states.T, strict=True):
            is_observed = codes < table.shape[-1]
            joint_emissions[..., is_observed] *= table[..., codes[is_observed]]
        arrays = (proportions, initial, transitions, joint_emissions.clip(min_emission))
        return HMMArrays(*map(np.ascontiguousarray, arrays))

    def validate_workspace_memory(self, hidden_count: int) -> None:
        """Raise `LimitError` unless every thread's workspace for `hidden_count` states fits."""
        vectors_per_state = 3 * self.position_count + hidden_count + 2 * self.symbol_count
        check_memory(
            float(VECTOR_BYTES) * hidden_count * vectors_per_state * get_thread_count(),
            job=f"Filtering {hidden_count:,} hidden states over {self.position_count:,} positions",
            hint=t"Lower {Argument('states')}, or use a longer time step.",
        )


def _select_modelled_codes(codes: AnyArray, state_count: int, skip: int) -> AnyArray:
    """Return the positions from `skip` on, as missing where one of the previous `skip` is."""
    if not skip:
        return codes
    if skip >= codes.shape[1]:
        return np.full((len(codes), 1), state_count, codes.dtype)
    gap_counts = np.pad((codes >= state_count).cumsum(axis=1, dtype=np.int32), ((0, 0), (1, 0)))
    follows_gap = gap_counts[:, skip:-1] > gap_counts[:, : -skip - 1]
    return np.where(follows_gap, state_count, codes[:, skip:])
