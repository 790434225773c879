"""The exceptions and the warning of lifecourse."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lifecourse._core.messages import Message, MessageLike

type MessageListener = Callable[[Message], object]

_warning_listener: ContextVar[MessageListener | None] = ContextVar("warnings", default=None)


class LifecourseError(Exception):
    """Base class of every error that lifecourse raises deliberately.

    Attributes
    ----------
    message
        The cause of the error, followed by the hint.
    hint
        How to correct the error; may be empty.
    """

    def __init__(self, cause: MessageLike, *, hint: MessageLike = "") -> None:
        self.hint = Message(hint)
        self.message = Message(cause, " ", self.hint) if self.hint else Message(cause)
        super().__init__(self.message)


class InputError(LifecourseError, ValueError):
    """The data or an argument is invalid."""


class LimitError(LifecourseError):
    """The job exceeds a stated limit or the available memory."""


class LifecourseWarning(UserWarning):
    """The result is valid, but has a property that affects its interpretation."""


def warn(message: MessageLike) -> None:
    """Warn at the line of user code that called the library, or add to `collect_warnings`."""
    message = Message(message)
    listener = _warning_listener.get()
    if listener is not None:
        listener(message)
        return
    frame = sys._getframe()
    stack_level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("lifecourse."):
        frame = frame.f_back
        stack_level += 1
    warnings.warn(LifecourseWarning(message), stacklevel=stack_level)


@contextmanager
def collect_warnings(listener: MessageListener | None = None) -> Iterator[list[Message]]:
    """Yield a list that receives the messages of `warn` in place of the `warnings` module.

    The list belongs to the current context, which `run_blocks` passes to its threads. Unlike
    `warnings.catch_warnings`, it is thread-safe. `listener` receives each message as it occurs.
    """
    collected: list[Message] = []

    def collect_message(message: Message) -> None:
        collected.append(message)
        if listener is not None:
            listener(message)

    with _warning_listener.set(collect_message):
        yield collected
