"""The content of a displayed result, independent of the output format."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import pandas as pd

from lifecourse._core.formatting import format_count


@dataclass(frozen=True)
class Exclusion:
    """A number of rows that a method left out, with a `reason` such as "with a missing group"."""

    row_count: int
    reason: str

    def __str__(self) -> str:
        return f"Left out {format_count(self.row_count, 'row')} {self.reason}."


@dataclass(frozen=True, eq=False)
class Table:
    """A named table with its number formats.

    Attributes
    ----------
    name
        The attribute or method of the result that returns the complete table.
    frame
        The unrounded values.
    caption
        A line above the table, if any.
    float_format, column_formats
        The format specification of floats, and the exceptions by column.
    max_rows, max_columns
        How many rows and columns a terminal or notebook displays.
    """

    name: str
    frame: pd.DataFrame
    _: KW_ONLY
    caption: str = ""
    float_format: str = ".4f"
    column_formats: Mapping[Hashable, str] = field(default_factory=dict)
    missing_text: str = ""
    show_index: bool = True
    max_rows: int = 60
    max_columns: int = 20

    def format_cells(self, *, truncate: bool = True) -> pd.DataFrame:
        """Return the cells as strings; if `truncate`, up to `max_rows` and `max_columns`."""
        frame = self.frame.iloc[: self.max_rows, : self.max_columns] if truncate else self.frame
        columns = {
            index: [self._format_cell(value, name) for value in column.tolist()]
            for index, (name, column) in enumerate(frame.items())
        }
        return pd.DataFrame(columns, frame.index, dtype=object).set_axis(frame.columns, axis=1)

    def format_truncation(self) -> str:
        """Return a line that counts the rows and columns not displayed, or an empty string."""
        row_count, column_count = self.frame.shape
        omitted = {"row": row_count - self.max_rows, "column": column_count - self.max_columns}
        counts = [
            format_count(count, f"more {noun}") for noun, count in omitted.items() if count > 0
        ]
        return f"... and {' and '.join(counts)} in .{self.name}" if counts else ""

    def _format_cell(self, value: Any, column_name: Hashable) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return self.missing_text
        if not isinstance(value, float):
            return str(value)
        specification = self.column_formats.get(column_name, self.float_format)
        if specification.endswith("g") and 1e4 <= abs(value) < 1e15:  # avoid scientific notation
            return f"{value:.0f}"
        return format(value, specification)


@dataclass(frozen=True)
class Preformatted:
    """Lines whose indentation is significant, such as the nodes of a tree."""

    lines: Sequence[str]


type Section = Table | Preformatted | str
"""A table, preformatted lines, or a paragraph."""


@dataclass(frozen=True, eq=False)
class Document:
    """A title, then labelled facts, exclusions, notes and sections, in that order.

    Exclusions of 0 rows and empty paragraphs are not displayed.
    """

    title: str
    sections: Sequence[Section] = ()
    _: KW_ONLY
    facts: Mapping[str, str] = field(default_factory=dict)
    exclusions: Sequence[Exclusion] = ()
    notes: Sequence[str] = ()

    @property
    def tables(self) -> dict[str, Table]:
        """The tables among the sections, by name."""
        return {section.name: section for section in self.sections if isinstance(section, Table)}

    def format_notes(self) -> list[str]:
        """Return the exclusions and the notes as sentences."""
        return [
            *(str(exclusion) for exclusion in self.exclusions if exclusion.row_count),
            *self.notes,
        ]
