"""Create sequences from a wide table, which has one row for each person."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._parsing.column_ranges import (
    ColumnSelection,
    guess_column_range,
    select_time_columns,
)
from lifecourse._parsing.frames import Table, to_dataframe
from lifecourse._parsing.missing import MissingCodes, format_missing_codes
from lifecourse._parsing.table_metadata import SequenceMetadata, get_sequence_metadata
from lifecourse._parsing.time_labels import parse_label_numbers
from lifecourse._sample.from_table import build_people
from lifecourse._sample.people import PerPerson
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.constructors.factors import transpose_codes
from lifecourse.data.constructors.state_encoding import DeclaredStates, encode_states
from lifecourse.data.limits import validate_grid_size
from lifecourse.data.sequences import Sequences, assemble_sequences


@public
def from_wide(
    table: Table,
    columns: ColumnSelection | None = None,
    *,
    id: Hashable = None,
    weights: PerPerson = None,
    frequency_weights: bool = False,
    states: DeclaredStates = None,
    missing: MissingCodes = None,
) -> Sequences:
    """Create sequences from a table with one row for each person and one column for each time.

    Trailing blanks end a sequence; leading and inner blanks are the missing state (see
    `Sequences.treat_missing`). The other columns become covariates. In R: `seqdef`.

    If `read_table` read the table from a TraMineR sequence object, that object's columns, weights,
    states, labels and colours are the defaults.

    Parameters
    ----------
    table
        A pandas or polars DataFrame, an Arrow table or a NumPy array.
    columns
        The columns of states: "first:last", a pattern such as "status*", or a list. Numbered
        columns are sorted by time, so t10 follows t9. An array needs none.
    id
        The column of ids. By default the table's index if it has a name, or else a column named
        "id", or else the row labels.
    weights
        A column, a Series by id, or one number for each row.
    frequency_weights
        Whether the weights count identical people. Otherwise they are sampling weights, and
        their scale has no effect.
    states
        The states in their order: a list, a mapping from state to label, or an `Alphabet`. Any
        other value in the data is then an error.
    missing
        Codes that stand for missing, besides blanks and the usual "NA" and ".". An empty list
        makes those two ordinary states.

    Returns
    -------
    Sequences
        One sequence for each row, in the order of the table.

    Examples
    --------
    >>> table = {"t1": ["school", "work"], "t2": ["work", None]}
    >>> from_wide(table, "t1:t2").to_strings().tolist()
    ['school-work', 'work']
    """
    frame = to_dataframe(table)
    names = frame.columns.tolist()
    metadata = get_sequence_metadata(frame.attrs)
    if columns is not None:
        times = select_time_columns(names, columns)
    elif metadata and set(metadata.state_columns) <= set(names):
        times = list(metadata.state_columns)
    elif isinstance(table, np.ndarray | list):
        times = select_time_columns(names, names)
    else:
        example = Argument("columns", guess_column_range(names) or "first:last")
        raise InputError(t"Specify the columns that hold the states, as in {example}.")
    validate_grid_size(len(frame), len(times), hint="Use fewer columns or people.")

    default_notes = []
    if metadata and weights is None and metadata.weight_column in names:
        weights = metadata.weight_column
        default_notes.append(
            f"Applied the weights of the TraMineR object, from the column {format_value(weights)}."
        )
    if metadata and states is None:
        states = _get_saved_alphabet(metadata, frame[times], missing)
    frame, people, row_notes = build_people(
        frame, id=id, used=times, weights=weights, frequency_weights=frequency_weights
    )

    def locate_cell(column: int, row: int) -> str:
        person_id = format_value(people.ids[row])
        return f"row {row + 1} (id {person_id}), column {format_value(times[column])}"

    encoded = encode_states(
        [frame[name] for name in times], states=states, missing=missing, locate=locate_cell
    )
    sequences = assemble_sequences(
        transpose_codes(encoded.codes),
        encoded.alphabet,
        pd.Index(times),
        people,
        notes=(*default_notes, *row_notes, *_get_column_notes(names, times), *encoded.notes),
        source=frame.attrs,
        missing=missing,
    )
    return _restore_saved_lengths(sequences, metadata, frame) if metadata else sequences


def _get_saved_alphabet(
    metadata: SequenceMetadata, cells: pd.DataFrame, missing: MissingCodes
) -> Alphabet | None:
    """Return the saved states that are not in `missing`, or None if `cells` have been recoded."""
    saved_states = set(metadata.states)
    for _, column in cells.items():
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        values = column.cat.categories if is_categorical else column.dropna().unique()
        if not saved_states.issuperset(values):
            return None
    missing_codes = format_missing_codes(missing)
    states = [state for state in metadata.states if state not in missing_codes]
    return Alphabet(
        states,
        labels={state: metadata.labels[state] for state in states if state in metadata.labels},
        colors={state: metadata.colors[state] for state in states if state in metadata.colors},
    )


def _restore_saved_lengths(
    sequences: Sequences, metadata: SequenceMetadata, frame: pd.DataFrame
) -> Sequences:
    """Mark as missing, not ended, the trailing blanks that lie within a saved sequence."""
    positions = pd.Index(metadata.state_columns).get_indexer(sequences.times)
    if (
        metadata.length_column not in frame
        or (positions < 0).any()
        or (np.diff(positions) < 0).any()
    ):
        return sequences
    alphabet = sequences.alphabet
    is_within_sequence = positions < frame[metadata.length_column].to_numpy()[:, None]
    codes = sequences.codes.copy()
    codes[is_within_sequence & (codes == alphabet.ended_code)] = alphabet.missing_code
    return replace(sequences, codes=codes)


def _get_column_notes(names: list[Hashable], times: list[Hashable]) -> list[str]:
    """Return notes if `times` were reordered, or skip a time, as where a survey had no wave."""
    notes = []
    selected_names = set(times)
    if times != [name for name in names if name in selected_names]:
        notes.append(
            f"Read the {format_count(len(times), 'column')} in this order: {format_values(times)}."
        )
    steps = np.abs(np.diff(parse_label_numbers(times) or []))
    if len(set(steps)) > 1:
        index = int(steps.argmax())
        notes.append(
            f"The columns are unevenly spaced, yet the step from {format_value(times[index])} to "
            f"{format_value(times[index + 1])} is one position. To keep a gap, add blank columns."
        )
    return notes
