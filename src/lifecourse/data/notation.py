"""Parse and format the text notations of a state sequence."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count, pairwise
from typing import Literal

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.ragged import build_offsets
from lifecourse._core.typing import IndexArray
from lifecourse.data.constructors.state_encoding import get_round_trip_mask
from lifecourse.data.run_length import RunLengths

Form = Literal["states", "spells", "distinct", "pattern", "letters"]
OUTPUT_FORMS = ("states", "spells", "distinct", "pattern")
FORMS = (*OUTPUT_FORMS, "letters")

type SpellToken = tuple[str, str]
"""A state, with its quotes if it has any, and its duration or an empty string."""

_QUOTED_REGEX = r'"(?:[^"]|"")*"'
_STATE_REGEX = rf'\s*({_QUOTED_REGEX}|[^-"\s](?:[^-"]*[^-"\s])?)()\s*(?:-(?!\s*\Z)|\Z)'
# Each pattern matches one spell and its separator, and captures a `SpellToken`.
_SPELL_PATTERNS = {
    "states": re.compile(_STATE_REGEX),
    "distinct": re.compile(_STATE_REGEX),
    "spells": re.compile(
        rf'\s*\(\s*({_QUOTED_REGEX}|[^",]+?)\s*,\s*(\d{{1,9}})\s*\)\s*(?:-(?!\s*\Z)|\Z)'
    ),
    "pattern": re.compile(rf'\s*({_QUOTED_REGEX}|[^\s:"]+)(?::(\d{{1,9}}))?(?:\s+|\Z)'),
    "letters": re.compile(r"\s*(\S)()\s*"),
}
_EXAMPLES = {"states": "A-A-B", "distinct": "A-B", "spells": "(A,2)-(B,1)", "pattern": "A:2 B"}
_RESERVED_CHARACTER_PATTERN = re.compile(r'[-(),:"]')
_LETTERS_PATTERN = re.compile(r"[A-Z0-9.]{3,}")


def format_sequences(runs: RunLengths, states: Sequence[object], form: Form) -> list[str]:
    """Return one string for each row of `runs`, which `parse_sequences` parses back."""
    raw_names = [format_label(state) for state in states]
    names = [
        name if round_trips and not _needs_quotes(name, form) else _quote(name)
        for name, round_trips in zip(raw_names, get_round_trip_mask(raw_names), strict=True)
    ]
    names.append(".")
    # Few combinations of state and duration occur, so each is formatted once.
    inverse_indices, keys = pd.factorize(runs.durations * len(names) + runs.states)
    unique_tokens = [
        _format_spell(names[key % len(names)], key // len(names), form) for key in keys.tolist()
    ]
    tokens = np.array(unique_tokens, object)[inverse_indices].tolist()
    join = _get_separator(form).join
    offsets = build_offsets(runs.spell_counts).tolist()
    texts = [join(tokens[start:stop]) for start, stop in pairwise(offsets)]
    if form != "spells" and detect_form(texts) != ("pattern" if form == "pattern" else "states"):
        return [_disambiguate_form(text, form) for text in texts]
    return texts


def _get_separator(form: Form) -> str:
    return " " if form == "pattern" else "-"


def _needs_quotes(name: str, form: Form) -> bool:
    return bool(_RESERVED_CHARACTER_PATTERN.search(name)) or (form == "pattern" and " " in name)


def _quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def unquote(token: str) -> str | None:
    """Return the state inside double quotes, or None if `token` is not quoted."""
    is_quoted = len(token) > 1 and token.startswith('"')
    return token[1:-1].replace('""', '"') if is_quoted else None


def _format_spell(name: str, duration: int, form: Form) -> str:
    if form == "spells":
        return f"({name},{duration})"
    if form == "pattern":
        return name if duration == 1 else f"{name}:{duration}"
    return "-".join([name] * duration) if form == "states" else name


def _disambiguate_form(text: str, form: Form) -> str:
    """Add a duration or quotes to the first state, so that `detect_form` returns `form`."""
    match = _SPELL_PATTERNS["pattern"].match(text)
    if form == "pattern" and match:
        return text if match[2] else f"{match[1]}:1 {text[match.end() :]}".strip()
    return _quote(text) if text not in ("", ".") and not text.startswith('"') else text


def detect_form(texts: Iterable[str]) -> Form | None:
    """Return the form of `texts`, or None if they could have one letter for each position."""
    joined = re.sub(_QUOTED_REGEX, "x", "\n".join(texts))
    if re.search(r"^\s*\([^,\n]*,\s*\d+\s*\)", joined, re.MULTILINE):
        return "spells"
    if re.search(r"\S-|- ", joined):
        return "states"
    if re.search(r"\S:\d", joined) or (" " in joined and re.fullmatch(r"[-\d.\s]+", joined)):
        return "pattern"
    return None if any(map(_LETTERS_PATTERN.fullmatch, joined.split("\n"))) else "states"


def parse_sequences(
    texts: list[str], form: Form, ids: Iterable[object]
) -> tuple[IndexArray, IndexArray, list[SpellToken]]:
    """Return each text's number of spells, each spell's index in a list of tokens, and that list.

    `ids` has the id of each text, for error messages.
    """
    if form != "letters":
        # Fast path: most texts join a few unique substrings, each of which is matched only once.
        separator = _get_separator(form)
        index_by_substring: dict[str, int] = defaultdict(count().__next__)
        substrings = chain.from_iterable(text.split(separator) for text in texts if text)
        token_indices = np.fromiter(map(index_by_substring.__getitem__, substrings), np.intp)
        matches = [_SPELL_PATTERNS[form].fullmatch(substring) for substring in index_by_substring]
        if all(matches):
            tokens = [(match[1], match[2] or "") for match in matches if match]
            spell_counts = np.array([text.count(separator) + bool(text) for text in texts])
            return spell_counts, token_indices, tokens
    tokens_by_text = [_tokenize(text, form, id) for text, id in zip(texts, ids, strict=True)]
    tokens = list(chain.from_iterable(tokens_by_text))
    return np.array(list(map(len, tokens_by_text))), np.arange(len(tokens)), tokens


def _tokenize(text: str, form: Form, id: object) -> list[SpellToken]:
    match_spell = _SPELL_PATTERNS[form].match
    tokens = []
    position = 0
    while position < len(text):
        match = match_spell(text, position)
        if match is None:
            raise InputError(
                f"Cannot read the sequence of id {format_value(id)} at character {position + 1}: "
                f"{format_value(text[position:])}.",
                hint=t"Write it like {_EXAMPLES[form]}, with a full stop for missing and double "
                t"quotes around a state that contains a separator, or set {Argument('form')}.",
            )
        tokens.append((match[1], match[2] or ""))
        position = match.end()
    return tokens
