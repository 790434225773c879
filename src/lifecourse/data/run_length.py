"""Run-length encoding of a matrix of state codes, in which each run is a spell."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import AnyArray, BoolArray, FloatArray, IndexArray


@dataclass(frozen=True, eq=False)
class RunLengths:
    """Every spell, ordered by row and then by time. A run of missing positions is a spell too.

    Attributes
    ----------
    rows, starts, durations, states
        The row, first position, number of positions and state code of each spell.
    spell_counts
        The number of spells in each row.
    """

    rows: IndexArray
    starts: IndexArray
    durations: IndexArray
    states: AnyArray
    spell_counts: IndexArray

    @classmethod
    def from_codes(cls, codes: AnyArray, ended_code: int) -> Self:
        """Encode the rows of `codes`, which are padded with `ended_code`."""
        is_start = np.ones(codes.shape, bool)
        np.not_equal(codes[:, 1:], codes[:, :-1], out=is_start[:, 1:])
        flat_starts = np.flatnonzero(is_start)
        states = codes.ravel()[flat_starts]
        durations = np.diff(flat_starts, append=codes.size)
        is_spell = states != ended_code
        rows, starts = np.divmod(flat_starts[is_spell], codes.shape[1])
        spell_counts = np.bincount(rows, minlength=len(codes))
        return cls(rows, starts, durations[is_spell], states[is_spell], spell_counts)

    def has_predecessor(self) -> BoolArray:
        """Return whether each spell follows another in the same row."""
        return np.diff(self.rows, prepend=-1) == 0

    def is_gap(self, missing_code: int) -> BoolArray:
        """Return whether each spell is missing and has observed states on both sides."""
        has_predecessor = self.has_predecessor()
        has_successor = np.roll(has_predecessor, -1)
        return np.asarray((self.states == missing_code) & has_predecessor & has_successor)

    def recode(self, states: AnyArray, keep_mask: BoolArray) -> RunLengths:
        """Return the spells in `keep_mask` with the new `states`, merging equal neighbours.

        Later spells move left to close the time of the removed ones.
        """
        rows = self.rows[keep_mask]
        states = states[keep_mask]
        durations = self.durations[keep_mask]
        is_start = (np.diff(rows, prepend=-1) != 0) | (states != np.roll(states, 1))
        start_indices = np.flatnonzero(is_start)
        rows = rows[start_indices]
        spell_counts = np.bincount(rows, minlength=len(self.spell_counts))
        boundaries = build_offsets(durations)[np.append(start_indices, len(durations))]
        row_starts = boundaries[build_offsets(spell_counts)[:-1]]
        starts = boundaries[:-1] - row_starts[rows]
        return RunLengths(rows, starts, np.diff(boundaries), states[start_indices], spell_counts)

    def sum_by_row(self, values: AnyArray) -> FloatArray:
        """Sum `values`, one for each spell, within each row."""
        return np.bincount(self.rows, values, len(self.spell_counts)).astype(np.float64, copy=False)

    def sum_by_state(self, values: AnyArray, state_count: int) -> FloatArray:
        """Sum `values`, one for each spell, into a matrix of rows by codes below `state_count`."""
        cell_count = len(self.spell_counts) * state_count
        check_memory(24.0 * cell_count, job="A table of people by states", hint="Merge states.")
        is_selected = self.states < state_count
        cells = (self.rows * state_count + self.states)[is_selected]
        totals = np.bincount(cells, values[is_selected], cell_count)
        return totals.astype(np.float64, copy=False).reshape(-1, state_count)

    def to_padded(self, values: AnyArray, fill_value: float) -> AnyArray:
        """Arrange `values`, one for each spell, in rows that are padded with `fill_value`."""
        column_count = max(1, int(self.spell_counts.max()))
        padded = np.full((len(self.spell_counts), column_count), fill_value, values.dtype)
        padded[np.arange(column_count) < self.spell_counts[:, None]] = values
        return padded
