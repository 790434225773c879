"""Truncation, wrapping, escaping and measurement of the user's text."""

import textwrap
import unicodedata
from collections.abc import Hashable, Iterable

from lifecourse._core.labels import format_label

LINE_HEIGHT_INCHES = 0.165
_LETTER_WIDTH_INCHES = 0.078
_WIDE_CHARACTER_WIDTH = 1.7  # of a CJK character, in Latin letters
_MIN_LINE_LENGTH = 12


def escape_math(text: str) -> str:
    """Escape dollar signs, which matplotlib would parse as the delimiters of mathtext."""
    return text.replace("$", r"\$")


def truncate_label(value: object, max_length: int) -> str:
    """Format `value` on one line of at most `max_length` characters. The result is not escaped."""
    text = _format_single_line(value)
    return text if len(text) <= max_length else text[: max_length - 1] + "\N{HORIZONTAL ELLIPSIS}"


def wrap_label(text: str, width_inches: float) -> str:
    """Wrap `text` into lines of about `width_inches`, and escape it."""
    letter_count = max(_MIN_LINE_LENGTH, int(width_inches / _LETTER_WIDTH_INCHES))
    mean_character_width = _measure_line(text) / len(text) if text else 1
    return escape_math(textwrap.fill(text, int(letter_count / mean_character_width)))


def format_tick_labels(values: Iterable[object], max_length: int) -> list[str]:
    """Truncate and escape `values`. If truncation would create duplicates, elide the middle."""
    full_labels = [_format_single_line(value) for value in values]
    labels = [truncate_label(text, max_length) for text in full_labels]
    if len(set(labels)) < len(set(full_labels)):
        suffix_length = max_length // 2
        labels = [
            text
            if len(text) <= max_length
            else truncate_label(text, max_length - suffix_length) + text[-suffix_length:]
            for text in full_labels
        ]
    return [escape_math(label) for label in labels]


def format_group_title(
    variable: Hashable, label: Hashable, person_count: int, *, max_length: int = 70
) -> str:
    """Return an unescaped title such as "sex: woman (n = 120)", or "Type 2 (n = 80)"."""
    count_text = f"n\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{person_count:,}"
    if label is None:
        return count_text
    if variable == "cluster":
        prefix = "Type " if isinstance(label, int) else ""
    else:
        prefix = "" if variable == "by" else f"{truncate_label(variable, 30)}: "
    return f"{prefix}{truncate_label(label, max_length)} ({count_text})"


def estimate_text_width(labels: Iterable[str]) -> float:
    """Return the approximate width of the widest line of `labels`, in inches."""
    line_widths = (_measure_line(line) for label in labels for line in label.split("\n"))
    return _LETTER_WIDTH_INCHES * max(line_widths, default=0)


def _format_single_line(value: object) -> str:
    return " ".join(format_label(value).split())


def _measure_line(line: str) -> float:
    """Return the approximate width of `line`, in Latin letters."""
    if line.isascii():
        return len(line)
    wide_count = sum(unicodedata.east_asian_width(character) in ("W", "F") for character in line)
    return len(line) + (_WIDE_CHARACTER_WIDTH - 1) * wide_count
