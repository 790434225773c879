"""The entry point: dispatch to a command, and turn its errors into one message and a status."""

import gc
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress

import cyclopts

from lifecourse._core.errors import LifecourseError, LifecourseWarning
from lifecourse._core.runtime.signals import handle_termination_signals
from lifecourse._core.version import __version__
from lifecourse.cli.commands import (
    assign,
    convert,
    demo,
    distances,
    indicators,
    link,
    patterns,
    report,
)
from lifecourse.cli.output import MessagePrinter

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.run_demo,
    "report": report.run_report,
    "convert": convert.run_convert,
    "distances": distances.run_distances,
    "indicators": indicators.run_indicators,
    "assign": assign.run_assign,
    "link": link.run_link,
    "patterns": patterns.run_patterns,
}

_GC_THRESHOLD = 200_000  # at Python's default, the imports trigger many garbage collections
_ERROR_STATUS = 1
_INTERRUPTED_STATUS = 130  # 128 + SIGINT
_BROKEN_PIPE_STATUS = 141  # 128 + SIGPIPE


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command in `arguments`, by default `sys.argv`. An error exits with status 1."""
    gc.set_threshold(_GC_THRESHOLD)
    tokens = sys.argv[1:] if arguments is None else arguments
    printer = MessagePrinter.from_command(COMMANDS.get(tokens[0]) if tokens else None)
    try:
        with (
            handle_termination_signals(),
            warnings.catch_warnings(action="always", category=LifecourseWarning),
        ):
            warnings.showwarning = lambda message, *_, **__: printer.print_warning(message)
            _build_app()(arguments)
    except LifecourseError as error:
        printer.print_error(error.message)
        sys.exit(_ERROR_STATUS)
    except MemoryError as error:
        printer.print_error(str(error) or "The computer ran out of memory. Analyse a sample.")
        sys.exit(_ERROR_STATUS)
    except BrokenPipeError:  # the reader, such as `head`, needs no more output
        sys.exit(_BROKEN_PIPE_STATUS)
    except OSError as error:
        printer.print_error(_format_os_error(error))
        sys.exit(_ERROR_STATUS)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED_STATUS)
    finally:
        _discard_unwritable_output()


def _build_app() -> cyclopts.App:
    app = cyclopts.App(
        name="lifecourse",
        help="Find out what kinds of life course your data hold. Start with: lifecourse demo",
        version=__version__,
        help_format="plaintext",
        default_parameter=cyclopts.Parameter(negative=()),
        result_action="return_none",
    )
    for index, (name, command) in enumerate(COMMANDS.items()):
        app.command(command, name=name, sort_key=index)
    return app


def _format_os_error(error: OSError) -> str:
    reason = str(error.strerror or error).removesuffix(".")
    return f"{reason}: {error.filename}." if error.filename else f"{reason}."


def _discard_unwritable_output() -> None:
    """Redirect a standard stream that cannot be flushed, since Python flushes it again on exit."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with suppress(OSError), open(os.devnull, "wb") as null_device:
                os.dup2(null_device.fileno(), stream.fileno())
