"""Format and parse event sequences, `(FE)-36-(FE>HE)-34`, and patterns, `(left,union)-(child)`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NoReturn, Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.labels import sort_naturally
from lifecourse._core.ragged import build_offsets, get_row_indices
from lifecourse._core.typing import AnyArray, FloatArray
from lifecourse.data.limits import validate_state_count
from lifecourse.data.notation import unquote
from lifecourse.events._timeline import TIME_DECIMALS, Timeline, check_event_memory

_NAME_REGEX = re.compile(r'"(?:[^"]|"")*"|[^,()"\s](?:[^,()"]*[^,()"\s])?')
_NUMBER_REGEX = re.compile(r"(?:[0-9]{1,99}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
_SIGNED_NUMBER_REGEX = re.compile(f"-?{_NUMBER_REGEX.pattern}")
_NUMBER_SUFFIX = r"\s*(?:\Z|-(?=\s*\())"  # the end of the text, or a dash before a bracket
_START_TIME_REGEX = re.compile(rf"\s*({_SIGNED_NUMBER_REGEX.pattern}){_NUMBER_SUFFIX}")
_STEP_REGEX = re.compile(
    rf'\s*(\((?:[^()"]|"[^"]*")*\))\s*(?:\Z|-\s*({_NUMBER_REGEX.pattern}){_NUMBER_SUFFIX})'
)
_ERROR_CONTEXT_LENGTH = 40

type Step = dict[str, int]
"""The names of simultaneous events, each with its position in the text."""


def quote_name(name: str) -> str:
    """Return `name` in double quotes, with each quote in it doubled."""
    return '"' + name.replace('"', '""') + '"'


def format_event_names(names: Iterable[str]) -> list[str]:
    """Return each name as it is written inside brackets, which is quoted only if necessary."""
    return [
        name if '"' not in name and _NAME_REGEX.fullmatch(name) else quote_name(name)
        for name in names
    ]


def format_patterns(items: AnyArray, names: Sequence[str]) -> list[str]:
    """Return the text of each row of `items`, in the encoding that `_mining.trie` describes."""
    tokens = [prefix + name for name in format_event_names(names) for prefix in (")-(", ",")]
    token_rows = np.array([*tokens, ""], object)[items].tolist()
    return ["".join(row)[2:] + ")" for row in token_rows]


def format_sequences(timeline: Timeline, ends: FloatArray, names: Sequence[str]) -> list[str]:
    """Return the text of each person. It starts with the first event's time, unless that is 0."""
    offsets, times, codes = timeline
    check_event_memory(len(codes), 200, "Formatting")
    has_events = timeline.count_events() > 0
    first_indices = offsets[:-1][has_events]
    first_times = times[first_indices]
    prefixes = ")-" + _format_times(np.diff(times, prepend=0)) + "-("
    prefixes[timeline.mark_simultaneous()] = ","
    prefixes[first_indices] = np.where(first_times == 0, "(", _format_times(first_times) + "-(")
    tokens = (prefixes + np.array(format_event_names(names), object)[codes]).tolist()
    last_gaps = _format_times(ends - np.where(has_events, timeline.get_last_times(), 0))
    suffixes = np.where(has_events, np.where(np.isnan(ends), ")", ")-" + last_gaps), last_gaps)
    return [
        "".join(tokens[start:stop]) + suffix
        for (start, stop), suffix in zip(pairwise(offsets.tolist()), suffixes, strict=True)
    ]


def _format_times(times: FloatArray) -> AnyArray:
    """Return each time in positional notation, or an empty string for NaN."""
    codes, unique_times = pd.factorize(np.round(times, TIME_DECIMALS))
    texts = [np.format_float_positional(time, trim="-") for time in unique_times]
    return np.array([*texts, ""], object)[codes]


@dataclass
class NotationParser:
    """A cursor in a text. Errors call the text `subject`, and show `example` as valid syntax."""

    text: str
    subject: str
    example: str
    position: int = 0

    @classmethod
    def from_pattern(cls, text: str) -> Self:
        """Return the parser of the pattern `text`."""
        return cls(text, "the pattern", "(A)-(B,C)")

    def raise_error(self, cause: str, position: int) -> NoReturn:
        """Raise an `InputError` that shows the text with a caret under `position`."""
        start = max(0, position - _ERROR_CONTEXT_LENGTH)
        excerpt = re.sub(r"\s", " ", self.text[start : position + _ERROR_CONTEXT_LENGTH])
        raise InputError(
            f"Cannot read {self.subject} at character {position + 1}: {cause}\n"
            f"    {excerpt}\n    {' ' * (position - start)}^"
        )

    def raise_syntax_error(self, expected: str) -> NoReturn:
        """Raise an `InputError` that says that `expected` must come at the cursor."""
        self.raise_error(
            f"expected {expected}. Write it like {self.example}, with double quotes around a name "
            "that contains a comma or a bracket.",
            self.position,
        )

    def consume_token(self, token: str | re.Pattern[str]) -> str:
        """Advance past `token` and return its text if it comes next, or else return ""."""
        self.skip_whitespace()
        if isinstance(token, str):
            consumed = token if self.text.startswith(token, self.position) else ""
        else:
            match = token.match(self.text, self.position)
            consumed = match[0] if match else ""
        self.position += len(consumed)
        return consumed

    def skip_whitespace(self) -> None:
        """Advance to the next token, or to the end of the text."""
        while self.text[self.position : self.position + 1].isspace():
            self.position += 1

    def consume_dash(self) -> bool:
        """Advance past a dash and return True, or return False at the end of the text."""
        self.skip_whitespace()
        if self.position == len(self.text):
            return False
        if not self.consume_token("-"):
            self.raise_syntax_error("'-'")
        return True

    def parse_step(self) -> Step:
        """Parse the names inside the next pair of brackets."""
        if not self.consume_token("("):
            self.raise_syntax_error("'('")
        step: Step = {}
        while True:
            token = self.consume_token(_NAME_REGEX)
            if not token:
                self.raise_syntax_error("the name of an event")
            name = unquote(token) or token
            position = self.position - len(token)
            if name in step:
                self.raise_error("an event cannot be simultaneous with itself.", position)
            step[name] = position
            if self.consume_token(")"):
                return step
            if not self.consume_token(","):
                self.raise_syntax_error("',' or ')'")


def parse_pattern(text: str) -> list[Step]:
    """Return the steps of the pattern `text`."""
    parser = NotationParser.from_pattern(text)
    steps = [parser.parse_step()]
    while parser.consume_dash():
        steps.append(parser.parse_step())
    return steps


def parse_sequences(
    parsers: Iterable[NotationParser],
) -> tuple[Timeline, FloatArray, tuple[str, ...]]:
    """Return the events of the parsers' texts, their ends (NaN if omitted) and the event names."""
    step_index_by_text: dict[str, int] = {}  # each distinct step is parsed only once
    distinct_steps: list[Step] = []
    step_indices = []
    step_times = []
    step_offsets = [0]
    ends = []
    for parser in parsers:
        text = parser.text
        start_match = _START_TIME_REGEX.match(text)
        time = float(start_match[1]) if start_match else 0.0
        position = start_match.end() if start_match else 0
        while step_match := _STEP_REGEX.match(text, position):
            step_text, gap = step_match.groups()
            if step_text not in step_index_by_text:
                step_index_by_text[step_text] = len(distinct_steps)
                parser.position = position
                distinct_steps.append(parser.parse_step())
            step_indices.append(step_index_by_text[step_text])
            step_times.append(time)
            time += float(gap or "nan")
            position = step_match.end()
        if position < len(text) and not text.isspace():
            _raise_sequence_error(parser, position)
        step_offsets.append(len(step_times))
        ends.append(time if position else np.nan)

    names, distinct_step_events = _encode_steps(distinct_steps)
    step_events = distinct_step_events.take(np.array(step_indices, np.intp))
    event_steps = step_events.get_person_indices()
    person_indices = get_row_indices(np.diff(step_offsets))[event_steps]
    times = np.array(step_times)[event_steps]
    timeline = Timeline.from_events(person_indices, times, step_events.codes, len(ends))
    return timeline, np.array(ends), names


def _encode_steps(steps: list[Step]) -> tuple[tuple[str, ...], Timeline]:
    """Return the event names in natural order, and a timeline with one row for each step."""
    names = sort_naturally({name for step in steps for name in step})
    validate_state_count(len(names), hint="Merge rare events.")
    code_by_name = {name: code for code, name in enumerate(names)}
    codes = [code for step in steps for code in sorted(code_by_name[name] for name in step)]
    offsets = build_offsets(np.array([len(step) for step in steps], np.intp))
    return tuple(names), Timeline(offsets, np.zeros(len(codes)), np.array(codes, np.int32))


def _raise_sequence_error(parser: NotationParser, position: int) -> NoReturn:
    """Parse token by token from `position`, so that the error points at the invalid character."""
    parser.position = position
    if not position and parser.consume_token(_SIGNED_NUMBER_REGEX):
        parser.consume_dash()
    while True:
        parser.parse_step()
        parser.consume_dash()
        if not parser.consume_token(_NUMBER_REGEX):
            parser.raise_syntax_error("the time until the next event")
        parser.consume_dash()
