"""The metadata that a reader leaves in `DataFrame.attrs` for constructors and writers.

pandas deep-copies `attrs` in most operations, so nested values are stored as JSON text.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

LABEL_CODES_KEY = "lifecourse_codes"
NOTES_KEY = "lifecourse_notes"
_SEQUENCE_METADATA_KEY = "lifecourse_sequences"

type TableAttrs = Mapping[Any, Any]
type LabelCodes = dict[str, dict[str, str]]
"""For each column with value labels, a mapping from each label to its code."""


@dataclass(frozen=True)
class SequenceMetadata:
    """The definition of a saved sequence object, which `from_wide` uses for its defaults.

    Attributes
    ----------
    labels, colors
        Mappings by state.
    length_column
        The column with the length of each sequence, if any sequence ends in the missing state.
    """

    state_columns: list[str]
    states: list[str]
    labels: dict[str, str]
    colors: dict[str, str]
    weight_column: str | None
    length_column: str | None


def get_label_codes(attrs: TableAttrs) -> LabelCodes:
    """Return the codes that the value labels had in the file that was read."""
    return dict(json.loads(attrs.get(LABEL_CODES_KEY, "{}")))


def set_label_codes(table: pd.DataFrame, label_codes: LabelCodes) -> None:
    """Store `label_codes` in `table`, unless there are none."""
    if label_codes:
        table.attrs[LABEL_CODES_KEY] = json.dumps(label_codes)


def get_sequence_metadata(attrs: TableAttrs) -> SequenceMetadata | None:
    """Return the definition of the sequence object that the table was read from, if any."""
    encoded = attrs.get(_SEQUENCE_METADATA_KEY)
    return SequenceMetadata(**json.loads(encoded)) if encoded else None


def set_sequence_metadata(table: pd.DataFrame, metadata: SequenceMetadata) -> None:
    """Store `metadata` in `table`."""
    table.attrs[_SEQUENCE_METADATA_KEY] = json.dumps(asdict(metadata))


def get_reader_notes(attrs: TableAttrs) -> tuple[str, ...]:
    """Return the notes of `read_table` about what it skipped or converted."""
    return tuple(attrs.get(NOTES_KEY, ()))
