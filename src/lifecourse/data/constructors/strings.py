"""Sequences from strings such as A-A-B."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.ragged import get_row_indices
from lifecourse._core.validation import validate_choice
from lifecourse._parsing.frames import Table, find_column, to_dataframe
from lifecourse._parsing.missing import MissingCodes
from lifecourse._sample.from_table import build_people
from lifecourse._sample.people import PerPerson
from lifecourse.data import notation
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.constructors.state_encoding import DeclaredStates, encode_states
from lifecourse.data.limits import validate_grid_size
from lifecourse.data.sequence_base import build_position_times
from lifecourse.data.sequences import Sequences, assemble_sequences


@public
def from_strings(
    texts: Iterable[str] | Mapping[Any, str] | str | Table,
    *,
    column: Hashable = None,
    id: Hashable = None,
    form: notation.Form | None = None,
    weights: PerPerson = None,
    frequency_weights: bool = False,
    states: DeclaredStates = None,
    missing: MissingCodes = None,
) -> Sequences:
    """Make sequences from one string for each person.

    Parameters
    ----------
    texts
        A list, or a Series or mapping whose keys are the ids; or a table, with `column`.
    column, id
        For a table, the columns of strings and of ids. The other columns become covariates.
    form
        "states" (`A-A-B`), "spells" (`(A,2)-(B,1)`, TraMineR's SPS), "distinct" (`A-B`), "pattern"
        (`1 5:2 1`, as in SQ) or "letters" (`AAB`). All but the last are detected by default. A
        full stop is missing. A state in double quotes is a literal, and is not normalised.
    weights, frequency_weights, states, missing
        As in `from_wide`.

    Returns
    -------
    Sequences
        One sequence for each string, in the same order, with times numbered from 1.

    Examples
    --------
    >>> from_strings(["A-A-B", "A-.-B"]).to_strings(form="spells").tolist()
    ['(A,2)-(B,1)', '(A,1)-(.,1)-(B,1)']
    """
    frame = _to_series(texts).to_frame("sequence") if column is None else to_dataframe(texts)
    column = find_column(frame.columns.tolist(), column or "sequence", "column")
    frame, people, notes = build_people(
        frame, id=id, used=[column], weights=weights, frequency_weights=frequency_weights
    )
    inverse_indices, unique_values = pd.factorize(frame[column].astype(object).fillna(""))
    unique_texts = [format_label(value).strip() for value in unique_values.tolist()]
    first_ids = people.ids[np.unique(inverse_indices, return_index=True)[1]]
    form = _resolve_form(form, unique_texts)
    spell_counts, token_indices, tokens = notation.parse_sequences(unique_texts, form, first_ids)
    text_indices = get_row_indices(spell_counts)
    durations = np.array([int(duration or 1) for _, duration in tokens], np.intp)[token_indices]

    lengths = np.bincount(text_indices, durations, len(unique_texts)).astype(np.intp)
    max_length = max(1, int(lengths.max()))
    longest_id = format_value(first_ids[lengths.argmax()])
    validate_grid_size(len(people), max_length, hint=f"Check the text of id {longest_id}.")
    raw_states = [raw_state for raw_state, _ in tokens]
    literals = {
        raw_state: name
        for raw_state in set(raw_states)
        if (name := notation.unquote(raw_state)) is not None
    }
    names = np.array([None if raw == "." else literals.get(raw, raw) for raw in raw_states], object)
    encoded = encode_states(
        [pd.Series(names[token_indices], name="texts", dtype=object)],
        states=states,
        missing=missing,
        locate=lambda _, spell: f"id {format_value(first_ids[text_indices[spell]])}",
        literal=literals.values(),
    )
    alphabet = encoded.alphabet
    codes = np.full((len(unique_texts), max_length), alphabet.missing_code, alphabet.dtype)
    codes[np.arange(max_length) < lengths[:, None]] = np.repeat(encoded.codes[0], durations)
    return assemble_sequences(
        codes[inverse_indices],
        alphabet,
        build_position_times(max_length),
        people,
        notes=(*notes, *encoded.notes),
        source=frame.attrs,
        missing=missing,
    )


def parse_sequence(text: str, alphabet: Alphabet) -> Sequences:
    """Parse one sequence in any form. `alphabet` determines whether spaces separate states."""
    words = [word.partition(":")[0] for word in text.split()]
    is_pattern = text not in alphabet and all(word in alphabet or word == "." for word in words)
    form = "pattern" if is_pattern else notation.detect_form([text]) or "states"
    return from_strings({text: text}, form=form, states=alphabet)


def _to_series(texts: Iterable[str] | Mapping[Any, str] | str) -> pd.Series:
    if isinstance(texts, pd.DataFrame) or not isinstance(texts, Iterable):
        raise InputError(
            f"texts must be a list or Series of strings, not {type(texts).__name__}.",
            hint=t"A table needs {Argument('column')}.",
        )
    if not isinstance(texts, pd.Series | Mapping):
        texts = [texts] if isinstance(texts, str) else list(texts)
    series = pd.Series(texts, dtype=object)
    if series.empty:
        raise InputError("texts is empty.", hint="Give at least one sequence.")
    if not all(map(pd.api.types.is_scalar, series)):
        raise InputError("texts must hold strings.", hint="For lists of states, use from_wide.")
    return series


def _resolve_form(form: notation.Form | None, texts: list[str]) -> notation.Form:
    """Validate `form`, or detect it from `texts` if it is None."""
    if form is not None:
        validate_choice("form", form, notation.FORMS)
        return form
    detected_form = notation.detect_form(texts)
    if detected_form is None:
        longest_text = format_value(max(texts, key=len))
        raise InputError(
            f"{longest_text} may be one state, or one letter for each position.",
            hint=t"Pass {Argument('form', 'states')} or {Argument('form', 'letters')}.",
        )
    return detected_form
