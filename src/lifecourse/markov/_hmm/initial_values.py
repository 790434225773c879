"""Parse and validate the `guess` from which a user starts a hidden Markov model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.numeric import to_proportions
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice
from lifecourse.data.alphabet import Alphabet
from lifecourse.markov._em import MIN_PROBABILITY, ParameterTables
from lifecourse.markov._observations import ChannelAlphabets

TABLE_NAMES = ("initial", "transitions", "emissions")
_ROW_SUM_TOLERANCE = 0.025  # rounded, published rows seldom sum to exactly 1


def parse_guess(
    guess: Mapping[str, Any], alphabets: ChannelAlphabets, hidden_count: int
) -> ParameterTables:
    """Return the tables of a model with 1 component. Labelled tables are aligned by label."""
    if not isinstance(guess, Mapping) or set(guess) != set(TABLE_NAMES):
        raise InputError(
            f"guess must be a fitted hmm, or a mapping of {format_values(TABLE_NAMES)}."
        )
    raw_tables = [guess[name] for name in TABLE_NAMES]
    indexes = (table.index for table in raw_tables if isinstance(table, pd.Series | pd.DataFrame))
    hidden_labels = next(indexes, pd.RangeIndex(hidden_count))
    initial, transitions, emissions = raw_tables

    initial = _align_hidden_states(initial, hidden_labels, "initial")
    tables = [_validate_probabilities(initial, (hidden_count,), "initial")]
    transitions = _align_hidden_states(transitions, hidden_labels, "transitions")
    tables.append(_validate_probabilities(transitions, (hidden_count, hidden_count), "transitions"))
    for channel, alphabet in alphabets.items():
        if channel is None:
            name, table = "emissions", emissions
        else:
            validate_choice("The channel in guess['emissions']", channel, _list_channels(emissions))
            name, table = f"emissions of {format_value(channel)}", emissions[channel]
        table = _align_states(_align_hidden_states(table, hidden_labels, name), alphabet, name)
        tables.append(_validate_probabilities(table, (hidden_count, len(alphabet)), name))
    return [np.ones(1), *(table[None] for table in tables)]


def _list_channels(emissions: Any) -> list[Any]:
    if isinstance(emissions, pd.DataFrame):
        return emissions.columns.unique(0).tolist()
    return list(emissions) if isinstance(emissions, Mapping) else []


def _align_hidden_states(table: Any, hidden_labels: pd.Index, name: str) -> Any:
    if not isinstance(table, pd.Series | pd.DataFrame):
        return table
    for axis, labels in enumerate(table.axes if name == "transitions" else table.axes[:1]):
        if labels.has_duplicates or set(labels) != set(hidden_labels):
            raise InputError(
                f"The guess labels its hidden states {format_values(hidden_labels)}, but "
                f"{format_values(labels)} in its {name}.",
                hint="Use the same labels throughout, once each.",
            )
        table = table.reindex(hidden_labels, axis=axis)
    return table


def _align_states(table: Any, alphabet: Alphabet, name: str) -> Any:
    if not isinstance(table, pd.DataFrame):
        return table
    codes = [alphabet.get_code(state, f"The guess's table of {name}") for state in table.columns]
    if len(set(codes)) < len(codes):
        raise InputError(f"The guess's {name} name a state twice.", hint="Give each one column.")
    return table.set_axis(codes, axis=1).reindex(columns=range(len(alphabet)), fill_value=0.0)


def _validate_probabilities(table: Any, shape: tuple[int, ...], name: str) -> FloatArray:
    """Return `table` as an array of `shape` whose rows are normalised, or raise `InputError`."""
    try:
        values = np.array(table, float)
    except TypeError, ValueError:
        raise InputError(f"The guess's {name} must be a table of numbers.") from None
    if values.shape != shape:
        raise InputError(f"The guess's {name} must have the shape {shape}, not {values.shape}.")
    rows = np.atleast_2d(values)
    is_valid = (rows >= 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) <= _ROW_SUM_TOLERANCE)
    if not is_valid.all():
        row = is_valid.argmin()
        raise InputError(
            f"Row {row + 1} of the guess's {name} is {format_values(rows[row], max_count=12)}.",
            hint="It must hold probabilities that sum to 1.",
        )
    return np.where(values > 0, np.maximum(to_proportions(values), MIN_PROBABILITY), 0)
