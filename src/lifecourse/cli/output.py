"""Print results and messages, and validate and write the output files of commands."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from lifecourse._core.errors import LifecourseError
from lifecourse._core.formatting import format_value
from lifecourse._core.messages import NO_VALUE, Argument, Message, MessageLike

if TYPE_CHECKING:
    import pandas as pd

_OPTION_BY_PARAMETER = {"k": "clusters", "events": "states"}
_FLAG_BY_PARAMETER = {"missing": "missing_is_state"}


@dataclass(frozen=True)
class MessagePrinter:
    """Prints messages to standard error, with the arguments in `option_names` as options."""

    option_names: frozenset[str]

    @classmethod
    def from_command(cls, command: Callable[..., None] | None) -> Self:
        """Return the printer for the options of `command`, including its option groups."""
        if command is None:
            return cls(frozenset())
        names: set[str] = set()
        for name, parameter in inspect.signature(command).parameters.items():
            if is_dataclass(parameter.default):
                names.update(field.name for field in fields(parameter.default))
            elif parameter.kind is parameter.KEYWORD_ONLY:
                names.add(name)
        return cls(frozenset(names))

    def format_message(self, message: MessageLike) -> str:
        """Return `message` with, for example, `--unit 'month'` in place of `unit='month'`."""
        return Message(message).render(self._format_argument)

    def print_error(self, message: MessageLike) -> None:
        """Print the error that ends the command."""
        self._print_line("Error", message)

    def print_warning(self, warning: Warning | str) -> None:
        """Print a warning of lifecourse or of another library."""
        content = warning.args[0] if isinstance(warning, Warning) and warning.args else warning
        self._print_line("Warning", content if isinstance(content, Message) else str(warning))

    def print_notes(self, notes: Iterable[MessageLike]) -> None:
        """Print what was merged, skipped or left out."""
        for note in notes:
            self._print_line("Note", note)

    def _print_line(self, label: str, message: MessageLike) -> None:
        if sys.stderr is not None:
            with suppress(OSError):  # there is no other stream on which to report this
                sys.stderr.write(f"{label}: {self.format_message(message)}\n")
                sys.stderr.flush()

    def _format_argument(self, argument: Argument) -> str:
        value = argument.value
        aliases = _FLAG_BY_PARAMETER if isinstance(value, bool) else _OPTION_BY_PARAMETER
        name = aliases.get(argument.parameter, argument.parameter)
        if name not in self.option_names:
            return str(argument)
        option = name.replace("_", "-")
        if value is False:
            return f"--no-{option}"
        if value is True or value is None or value is NO_VALUE:
            return f"--{option}"
        if isinstance(value, list | tuple):
            value = value[0] if len(value) == 1 else ",".join(map(str, value))
        return f"--{option} {format_value(value)}"


def print_result(text: str) -> None:
    """Print `text` to standard output, with escapes for characters that its encoding lacks."""
    if sys.stdout is None:
        return
    encoding = sys.stdout.encoding or "utf-8"
    try:
        sys.stdout.write(f"{text}\n".encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LifecourseError(
            f"Cannot write to standard output: {error.strerror or error}.",
            hint="The output files are complete.",
        ) from error


def validate_table_outputs(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Raise `InputError` unless `write_tables` can write `outputs` and replaces no input."""
    from lifecourse._core.file_sets import validate_output_paths
    from lifecourse.io.writer import validate_output_format

    for output in outputs:
        validate_output_format(output)
    validate_output_paths(outputs, inputs)


def write_tables(tables: Mapping[Path, pd.DataFrame]) -> None:
    """Write each table to its path: all of them, or none."""
    from lifecourse._core.file_sets import write_file_set
    from lifecourse.io.writer import write_table

    write_file_set({path: partial(write_table, table) for path, table in tables.items()})
