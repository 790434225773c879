"""Encode the cells of a table as state codes: detect missing values and merge label variants."""

import contextlib
import graphlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value, format_values, suggest_choice
from lifecourse._core.labels import (
    format_label,
    has_declared_order,
    sort_naturally,
    to_python_scalar,
)
from lifecourse._core.messages import Argument
from lifecourse._core.typing import AnyArray, IndexArray
from lifecourse._parsing.label_matching import LabelMatcher, get_lookup_key, normalize_label
from lifecourse._parsing.missing import (
    MISSING_TEXTS,
    MISSING_TOKENS,
    MissingCodes,
    format_missing_codes,
    is_negative_code,
    is_sentinel_code,
)
from lifecourse._parsing.table_metadata import get_label_codes
from lifecourse.data.alphabet import Alphabet, State
from lifecourse.data.constructors.factors import factorize_cells, map_codes
from lifecourse.data.limits import validate_state_count

type DeclaredStates = Alphabet | Sequence[Any] | Mapping[Any, str] | None

_EMPTY_CELL_INDEX = 0


@dataclass(frozen=True)
class EncodedStates:
    """State codes with one row for each input column, their alphabet, and notes for the user."""

    codes: AnyArray
    alphabet: Alphabet
    notes: tuple[str, ...]


@dataclass
class _RawLabel:
    """One distinct text in the cells, and where it occurs."""

    index: int
    value: Any
    file_code: str  # the number behind a value label, or else the text itself
    cell_count: int = 0
    column_indices: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class _FactorizedColumn:
    """The code of each cell of a column, and the `_RawLabel.index` of each code."""

    cell_codes: AnyArray
    label_indices: IndexArray


def encode_states(
    columns: Sequence[pd.Series],
    *,
    states: DeclaredStates,
    missing: MissingCodes,
    locate: Callable[[int, int], str],
    literal: Collection[str] = (),
    parameter: Literal["states", "events"] = "states",
) -> EncodedStates:
    """Encode columns of equal length as state codes.

    `locate(column, row)` formats the location of a cell for an error message, and `parameter` is
    the name under which the user passes `states`. Texts in `literal` are states exactly as written.
    """
    alphabet = states if isinstance(states, Alphabet | None) else Alphabet(states)
    factorized_columns, raw_labels, relabeled_columns = _collect_raw_labels(columns, parameter)
    exact_texts = {*literal, *map(format_label, alphabet or ())}

    def locate_label(text: str) -> str:
        column_index = min(raw_labels[text].column_indices)
        column = factorized_columns[column_index]
        is_match = column.label_indices[column.cell_codes] == raw_labels[text].index
        return locate(column_index, int(is_match.argmax()))

    missing_texts = _find_missing_texts(raw_labels, missing, exact_texts)
    state_labels = {text: label for text, label in raw_labels.items() if text not in missing_texts}
    if alphabet is None:
        state_by_text = _infer_states(state_labels, exact_texts, locate_label, parameter)
        alphabet = Alphabet(_order_states(state_by_text, state_labels, columns))
    else:
        state_by_text = _match_declared_states(state_labels, alphabet, locate_label, parameter)

    lookup = np.full(len(raw_labels) + 1, alphabet.missing_code, alphabet.dtype)
    for text, state in state_by_text.items():
        lookup[raw_labels[text].index] = alphabet.get_code(state)
    codes = np.empty((len(columns), len(columns[0])), alphabet.dtype)
    for column, column_codes in zip(factorized_columns, codes, strict=True):
        column_codes[:] = map_codes(column.cell_codes, lookup[column.label_indices])
    notes = []
    if relabeled_columns:
        notes.append(
            f"In {format_values(relabeled_columns)}, took value labels from the other columns."
        )
    notes += _generate_notes(raw_labels, missing_texts, state_by_text, exact_texts)
    return EncodedStates(codes, alphabet, tuple(notes))


def get_round_trip_mask(names: Sequence[str]) -> list[bool]:
    """Return whether `encode_states` leaves each state unchanged when none is declared."""
    key_counts = Counter(map(get_lookup_key, names))
    return [
        name == normalize_label(name)
        and name not in MISSING_TEXTS
        and key_counts[get_lookup_key(name)] == 1
        and not is_sentinel_code(name)
        for name in names
    ]


def _collect_raw_labels(
    columns: Sequence[pd.Series], parameter: str
) -> tuple[list[_FactorizedColumn], dict[str, _RawLabel], list[Any]]:
    """Factorize the columns, and return them with their raw labels by text.

    An unlabeled code takes the value label that it has in the other columns, if that is unique.
    The last result lists the columns in which this happened.
    """
    file_codes_by_column = get_label_codes(columns[0].attrs)
    value_labels_by_code = defaultdict[str, set[str]](set)
    for column in columns:
        for value_label, file_code in file_codes_by_column.get(column.name, {}).items():
            if value_label != file_code:
                value_labels_by_code[file_code].add(value_label)
    raw_labels: dict[str, _RawLabel] = {}
    factorized_columns = []
    relabeled_columns: dict[Any, None] = {}
    for column_index, column in enumerate(columns):
        file_codes = file_codes_by_column.get(column.name, {})
        hint = (
            f"Check that column {format_value(column.name)} holds {parameter}, or merge rare ones."
        )
        cell_codes, value_counts = factorize_cells(column, hint)
        label_indices = np.full(max(value_counts, default=0) + 1, _EMPTY_CELL_INDEX)
        for cell_code, (value, count) in value_counts.items():
            text = format_label(value)
            file_code = file_codes.get(text, text)
            if file_code == text and len(value_labels_by_code.get(text, ())) == 1:
                (text,) = value_labels_by_code[text]
                value = text
                relabeled_columns[column.name] = None
            if text not in raw_labels:
                index = len(raw_labels) + 1
                raw_labels[text] = _RawLabel(index, to_python_scalar(value), file_code)
            label = raw_labels[text]
            label.cell_count += count
            if count:
                label.column_indices.add(column_index)
            if isinstance(value, str):
                label.value = value
            label_indices[cell_code] = label.index
        validate_state_count(len(raw_labels), hint=hint)
        factorized_columns.append(_FactorizedColumn(cell_codes, label_indices))
    return factorized_columns, raw_labels, list(relabeled_columns)


def _find_missing_texts(
    raw_labels: Mapping[str, _RawLabel], missing: MissingCodes, exact_texts: Collection[str]
) -> set[str]:
    """Return the texts that are blank, missing tokens or declared codes for missing."""
    codes = format_missing_codes(missing)
    tokens = {*codes, *MISSING_TOKENS} if codes or missing is None else set()
    keys = {get_lookup_key(code) for code in codes if not (len(code) == 1 and code.isalpha())}
    keys.add("")

    def is_missing(text: str) -> bool:
        if text in codes or raw_labels[text].file_code in codes:
            return True
        if text in exact_texts:
            return False
        return normalize_label(text) in tokens or get_lookup_key(text) in keys

    return set(filter(is_missing, raw_labels))


def _infer_states(
    labels: Mapping[str, _RawLabel],
    exact_texts: Collection[str],
    locate_label: Callable[[str], str],
    parameter: str,
) -> dict[str, str]:
    """Map each text to its state, which is the most frequent of its variants."""
    state_by_text = {text: text for text in labels if text in exact_texts}
    variants_by_key = defaultdict(list)
    for text in sorted(labels.keys() - state_by_text.keys()):
        code = labels[text].file_code.strip()
        if labels[text].cell_count and is_sentinel_code(code):
            noun = "an event" if parameter == "events" else "a state"
            raise InputError(
                f"{code} at {locate_label(text)} looks like a code for missing.",
                hint=t"If it is, pass {Argument('missing', [to_python_scalar(float(code))])}; if "
                t"it is {noun}, list all the {parameter} in {Argument(parameter)}.",
            )
        variants_by_key[get_lookup_key(text)].append(text)
    for key, variants in variants_by_key.items():
        used_variants = [text for text in variants if labels[text].cell_count]
        for first, second in pairwise(sorted(used_variants, key=normalize_label)):
            is_distinct = normalize_label(first) != normalize_label(second)
            if is_distinct and _may_be_distinct_states(key, labels[first], labels[second]):
                raise InputError(
                    f"{format_value(first)} at {locate_label(first)} and {format_value(second)} at "
                    f"{locate_label(second)} may be one {parameter.removesuffix('s')} or two.",
                    hint=t"List the {parameter} in {Argument(parameter)}: both to keep them apart, "
                    t"or one to merge.",
                )
        cell_counts = Counter[str]()
        for text in variants:
            cell_counts[normalize_label(text)] += labels[text].cell_count
        is_caseless = key in cell_counts and not key.islower()  # 1 is preferred to 1.0
        state = key if is_caseless else max(cell_counts, key=cell_counts.__getitem__)
        state_by_text |= dict.fromkeys(variants, state)
    if not any(labels[text].cell_count for text in state_by_text):
        raise InputError(
            "Every cell is blank or missing.", hint="Check the columns and the missing codes."
        )
    return state_by_text


def _may_be_distinct_states(key: str, first: _RawLabel, second: _RawLabel) -> bool:
    if key.lstrip("-").isdigit():
        # Programs write 1.0 for 1 in a column that has blanks, but never both in one column.
        return bool(first.column_indices & second.column_indices)
    return len(key) == 1


def _match_declared_states(
    labels: Mapping[str, _RawLabel],
    alphabet: Alphabet,
    locate_label: Callable[[str], str],
    parameter: str,
) -> dict[str, str]:
    """Map each text that occurs to a state of `alphabet`."""
    matcher = LabelMatcher(map(format_label, alphabet))
    state_by_text = {}
    for text, label in labels.items():
        if not label.cell_count:
            continue
        if text in alphabet:
            state_by_text[text] = text
            continue
        index = matcher.find_index(text)
        if index is None:
            raise InputError(
                f"{format_value(label.value)} at {locate_label(text)} is not one of the declared "
                f"{parameter}.",
                hint=t"{suggest_choice(text, alphabet)} Otherwise add it to {Argument(parameter)} "
                t"or to {Argument('missing')}.",
            )
        state_by_text[text] = matcher.labels[index]
    return state_by_text


def _order_states(
    state_by_text: Mapping[str, str], labels: Mapping[str, _RawLabel], columns: Sequence[pd.Series]
) -> list[State]:
    """Sort naturally, unless the columns are categorical and their declared orders agree."""
    order = sort_naturally(set(state_by_text.values()))
    dtypes = [column.dtype for column in columns if isinstance(column.dtype, pd.CategoricalDtype)]
    if any(map(has_declared_order, dtypes)):
        sorter = graphlib.TopologicalSorter[str](dict.fromkeys(order, ()))
        for dtype in dtypes:
            texts = map(format_label, dtype.categories)
            states = dict.fromkeys(state_by_text[text] for text in texts if text in state_by_text)
            for earlier, later in pairwise(states):
                sorter.add(later, earlier)
        with contextlib.suppress(graphlib.CycleError):
            order = list(sorter.static_order())
    has_text = any(isinstance(label.value, str) for label in labels.values())
    return [state if has_text else labels[state].value for state in order]


def _generate_notes(
    raw_labels: Mapping[str, _RawLabel],
    missing_texts: Collection[str],
    state_by_text: Mapping[str, str],
    exact_texts: Collection[str],
) -> Iterator[str]:
    for text in sorted(missing_texts):
        if text.strip() and (count := raw_labels[text].cell_count):
            yield f"Read {format_value(text)} as missing in {format_count(count, 'cell')}."
    states_by_file_code = defaultdict(set)
    for text, state in sorted(state_by_text.items()):
        label = raw_labels[text]
        if label.cell_count and text != state:
            cells = format_count(label.cell_count, "cell")
            yield f"Merged {format_value(text)} into {format_value(state)} in {cells}."
        if label.cell_count and label.file_code != text:
            states_by_file_code[label.file_code].add(state)
    for file_code, states in states_by_file_code.items():
        if len(states) > 1:
            yield (
                f"The code {file_code} has the labels {format_values(sorted(states))} in different "
                "columns, and each is a state. If they are one, merge them with recode."
            )
    negative_texts = [
        text
        for text in sort_naturally(state_by_text)
        if is_negative_code(raw_labels[text].file_code) and text not in exact_texts
    ]
    if negative_texts:
        yield f"Kept the negative codes {format_values(negative_texts)} as states, not as missing."
