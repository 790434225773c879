"""Counts of the people, positions and missing cells of a set of sequences."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lifecourse._core.document import Document
from lifecourse._core.formatting import format_count, format_values
from lifecourse._core.result import Result
from lifecourse.data.sequence_base import SequenceBase


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Result):
    """Counts of people, positions and missing cells, which use frequency weights and no others.

    Attributes
    ----------
    people, distinct, positions
        The number of people, of distinct sequences and of positions.
    shortest, longest
        The minimum and maximum sequence length.
    missing_cells, people_with_missing
        The missing cells before the end of a sequence, and the people who have any.
    ended_cells, people_ended_early
        The cells after the end of a sequence, and the people who have any.
    empty_ids
        The ids with no observed state.
    notes
        The notes of the sequences.
    """

    people: int
    distinct: int
    positions: int
    shortest: int
    longest: int
    missing_cells: int
    people_with_missing: int
    ended_cells: int
    people_ended_early: int
    empty_ids: pd.Index
    notes: tuple[str, ...]

    @classmethod
    def from_sequences(cls, seqs: SequenceBase) -> Self:
        """Compute the counts of `seqs`."""
        design = seqs.people.design
        frequencies = design.get_frequencies()
        lengths = seqs.row_lengths
        position_count = len(seqs.times)
        missing_counts = np.count_nonzero(seqs.codes == seqs.alphabet.missing_code, axis=1)
        return cls(
            people=design.count_people(),
            distinct=len(seqs.distinct),
            positions=position_count,
            shortest=int(lengths.min()),
            longest=int(lengths.max()),
            missing_cells=int((missing_counts * frequencies).sum()),
            people_with_missing=design.count_people(missing_counts > 0),
            ended_cells=int(((position_count - lengths) * frequencies).sum()),
            people_ended_early=design.count_people(lengths < position_count),
            empty_ids=seqs.ids[seqs.is_unobserved],
            notes=seqs.notes,
        )

    def format_facts(self) -> dict[str, str]:
        """Return the lengths and the missing and ended cells as text, by label."""
        facts = {"Length": f"{self.shortest:,} to {self.longest:,}", "Missing": "none"}
        if self.shortest == self.longest:
            facts["Length"] = f"{self.longest:,}"
        if self.missing_cells:
            facts["Missing"] = (
                f"{self._format_cells(self.missing_cells)} in "
                f"{format_count(self.people_with_missing, 'sequence')}, kept as a missing state"
            )
        if self.ended_cells:
            facts["Ended early"] = (
                f"{format_count(self.people_ended_early, 'sequence')}, by "
                f"{self._format_cells(self.ended_cells)}; trailing blanks end a sequence"
            )
        if len(self.empty_ids):
            facts["No states"] = f"id {format_values(self.empty_ids)}"
        return facts

    def to_document(self) -> Document:
        """Return the counts and the notes, for display."""
        title = f"{format_count(self.people, 'sequence')} ({self.distinct:,} distinct)"
        return Document(title, facts=self.format_facts(), notes=self.notes)

    def _format_cells(self, cell_count: int) -> str:
        proportion = cell_count / (self.people * self.positions)
        return f"{format_count(cell_count, 'cell')} ({proportion:.1%})"
