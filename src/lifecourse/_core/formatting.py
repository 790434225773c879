"""Format values, counts and suggestions for messages and titles."""

import difflib
from collections.abc import Collection, Iterable
from itertools import islice

_MAX_VALUE_LENGTH = 60


def truncate_text(text: str, max_length: int) -> str:
    """Return `text`, shortened to `max_length` characters with an ellipsis if it is longer."""
    return text if len(text) <= max_length else text[: max_length - 3] + "..."


def format_value(value: object) -> str:
    """Format a user's value: a string quoted and truncated, any other value with `str`."""
    if not isinstance(value, str):
        return str(value)
    return repr(truncate_text(str(value), _MAX_VALUE_LENGTH))


def format_values(values: Collection[object], *, max_count: int = 5) -> str:
    """Format the first `max_count` values, followed by the number of the remaining ones."""
    text = ", ".join(format_value(value) for value in islice(values, max_count))
    if len(values) <= max_count:
        return text
    return f"{text} and {len(values) - max_count:,} more"


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Format a count with its noun, such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_people(count: int) -> str:
    """Format a count as "1 person" or "2,000 people"."""
    return format_count(count, "person", "people")


def format_bytes(byte_count: float) -> str:
    """Format a number of bytes, such as "250 MB" or "3.2 GB"."""
    if byte_count < 1e9:
        return f"{byte_count / 1e6:,.0f} MB"
    return f"{byte_count / 1e9:,.1f} GB"


def suggest_choice(value: object, choices: Iterable[object]) -> str:
    """Return a hint that names the choice closest to `value`, or else lists the choices."""
    choices = list(choices)
    choice_by_text = {str(choice).casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(str(value).casefold(), choice_by_text, n=1)
    if matches:
        return f"Did you mean {format_value(choice_by_text[matches[0]])}?"
    if not choices:
        return "There are none to choose from."
    return f"Choose from {format_values(choices, max_count=12)}."
