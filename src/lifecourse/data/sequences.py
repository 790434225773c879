"""`Sequences`, the data object of state sequences."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lifecourse._core.document import Document, Preformatted
from lifecourse._core.formatting import truncate_text
from lifecourse._core.typing import AnyArray
from lifecourse._core.validation import validate_type
from lifecourse._parsing.missing import MissingCodes
from lifecourse._parsing.table_metadata import get_reader_notes
from lifecourse._sample.people import People
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.constructors.covariates import mask_missing_covariates
from lifecourse.data.sequence_base import mark_ended_positions
from lifecourse.data.spell_audit import SpellAudit
from lifecourse.data.summary import Summary
from lifecourse.data.transforms.export import ExportMixin, format_rows
from lifecourse.data.transforms.recoding import RecodingMixin
from lifecourse.data.transforms.selection import SelectionMixin
from lifecourse.data.transforms.time import TimeMixin

_PREVIEW_ROW_COUNT = 5
_MAX_PREVIEW_LENGTH = 90
_MAX_NAME_COUNT = 20


@dataclass(frozen=True, eq=False, repr=False)
class Sequences(ExportMixin, TimeMixin, RecodingMixin, SelectionMixin):
    """State sequences, one for each person, with ids, weights and covariates.

    Create them with `from_wide`, `from_long`, `from_spells` or `from_strings`. They are immutable:
    each method returns a new object. Select people by id with `seqs[[7, 12]]`, by row with
    `seqs[:100]`, or with a boolean Series indexed by id. In R: the result of `seqdef`.

    Attributes
    ----------
    codes
        One row for each person and one column for each position. A state's code is its index in
        the alphabet; the next two codes mean missing and ended.
    alphabet
        The states, with their labels and colours.
    times
        A label for each position.
    notes
        What the constructor and later transformations merged, read as missing or left out.
    audit
        For sequences created from spells, how many spells were cut, overlapped or left gaps.
    """

    def summary(self) -> Summary:
        """Count the people, the positions, and the missing and ended cells.

        Returns
        -------
        Summary
            The counts, in which a row with a frequency weight counts as that many people.
        """
        return Summary.from_sequences(self)

    def to_document(self) -> Document:
        """Return the summary, the notes and the first sequences, for display."""
        summary = self.summary()
        design = self.people.design
        states = [
            label if label == str(state) else f"{state} ({label})"
            for state, label in zip(self.states, self.alphabet.labels, strict=True)
        ]
        facts = {
            "Time": f"{self.times[0]} to {self.times[-1]}",
            "States": _format_names(states),
            **summary.format_facts(),
            "Weights": design.format_weights(),
            "Covariates": _format_names(list(map(str, self.covariates.columns))) or "none",
        }
        if self.audit:
            facts["Spells"] = self.audit.format_summary()
        return Document(
            f"Sequences: {design.format_size()}, {summary.distinct:,} distinct",
            [Preformatted(self._format_preview())],
            facts=facts,
            notes=self.notes,
        )

    def _format_preview(self) -> list[str]:
        """Return a line for each of the first sequences, in spell notation."""
        texts = format_rows(self, slice(_PREVIEW_ROW_COUNT), "spells")
        id_width = max(len(str(person_id)) for person_id in texts.index)
        lines = [
            f"  {person_id!s:>{id_width}}  {truncate_text(text, _MAX_PREVIEW_LENGTH)}"
            for person_id, text in texts.items()
        ]
        if len(self) > _PREVIEW_ROW_COUNT:
            lines.append("  ...")
        return lines


def _format_names(names: list[str]) -> str:
    """Join the first names without quotes, and count the remaining ones."""
    text = ", ".join(names[:_MAX_NAME_COUNT])
    if len(names) > _MAX_NAME_COUNT:
        text += f" and {len(names) - _MAX_NAME_COUNT:,} more"
    return text


def validate_sequences(value: object, parameter: str = "seqs") -> None:
    """Raise `InputError` unless `value`, the argument of `parameter`, is `Sequences`."""
    validate_type(
        parameter, value, Sequences, "lc.from_wide, from_long, from_spells or from_strings"
    )


def assemble_sequences(
    codes: AnyArray,
    alphabet: Alphabet,
    times: pd.Index,
    people: People,
    *,
    notes: tuple[str, ...],
    source: Mapping[Any, Any] | None = None,
    missing: MissingCodes = None,
    audit: SpellAudit | None = None,
) -> Sequences:
    """Perform the last step of each constructor. Trailing missing values end a sequence.

    `source` is the `attrs` of the source table, in which `read_table` stores its notes. `codes` is
    modified in place.
    """
    mark_ended_positions(codes, alphabet)
    people, covariate_notes = mask_missing_covariates(people, missing, source or {})
    notes = (*get_reader_notes(source or {}), *notes, *covariate_notes)
    return Sequences(codes, alphabet, times.rename("time"), people, notes, audit)
