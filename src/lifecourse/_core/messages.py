"""Messages that keep the arguments they name, so that each front end can spell them its way.

A message is written as a template string in which each argument is an `Argument`:

>>> message = Message(t"{Argument('k', 9)} exceeds the {1200:,} distinct sequences.")
>>> message
'k=9 exceeds the 1,200 distinct sequences.'
>>> message.render(lambda argument: f"--{argument.parameter} {argument.value}")
'--k 9 exceeds the 1,200 distinct sequences.'
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from string.templatelib import Template, convert
from typing import Any, Self

from lifecourse._core.formatting import format_value

type MessageLike = str | Template
"""Plain text, a `Message`, or a template string that may interpolate `Argument` objects."""


class _Sentinel(Enum):
    NO_VALUE = "NO_VALUE"


NO_VALUE = _Sentinel.NO_VALUE


@dataclass(frozen=True)
class Argument:
    """A parameter of a public function, with the value that was passed or is recommended.

    In Python it is rendered as `parameter=value`, or as `parameter=` if there is no value.
    """

    parameter: str
    value: Any = NO_VALUE

    def __str__(self) -> str:
        return f"{self.parameter}={'' if self.value is NO_VALUE else format_value(self.value)}"


class IdentifyingText(str):
    """A segment that names ids or quotes rows of the data. `Message.redact` removes it."""


class Message(str):
    """The Python rendering of a message, which retains its literal text and its arguments.

    String operations return plain strings. To keep the arguments, compose messages with a
    template string or with `join_messages`.
    """

    segments: tuple[str | Argument, ...]

    def __new__(cls, *sources: MessageLike | Argument) -> Self:
        """Concatenate `sources`."""
        segments = tuple(segment for source in sources for segment in _iterate_segments(source))
        message = super().__new__(cls, "".join(map(str, segments)))
        message.segments = segments
        return message

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.segments

    @property
    def arguments(self) -> list[Argument]:
        """The arguments that the message names, in order."""
        return [segment for segment in self.segments if isinstance(segment, Argument)]

    def redact(self) -> Message:
        """Return the message without its `IdentifyingText` segments."""
        return Message(
            *(token for token in self.segments if not isinstance(token, IdentifyingText))
        )

    def render(self, format_argument: Callable[[Argument], str]) -> str:
        """Return the text, with each argument formatted by `format_argument`."""
        return "".join(
            format_argument(segment) if isinstance(segment, Argument) else segment
            for segment in self.segments
        )


def join_messages(separator: str, messages: Iterable[MessageLike | Argument]) -> Message:
    """Join `messages` like `str.join`, and keep their arguments."""
    sources = [source for message in messages for source in (separator, message)]
    return Message(*sources[1:])


def _iterate_segments(source: MessageLike | Argument) -> Iterator[str | Argument]:
    if isinstance(source, Message):
        yield from source.segments
    elif not isinstance(source, Template):
        yield source
    else:
        for token in source:
            if isinstance(token, str):
                yield token
            elif isinstance(token.value, Argument | IdentifyingText | Message | Template):
                yield from _iterate_segments(token.value)
            else:
                yield format(convert(token.value, token.conversion), token.format_spec)
