"""Orderly termination of the command line. The library itself installs no signal handlers."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_TERMINATION_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)
]
# systemd and closing terminals send several signals at once. They must not abort the clean-up.
_CLEANUP_SECONDS = 5.0


@contextmanager
def handle_termination_signals() -> Iterator[None]:
    """Unwind the `with` block on SIGTERM or SIGHUP as on Ctrl-C, then exit with 128 + the signal.

    A signal that is ignored, as under nohup, or that already has a handler, is left as it is.
    """
    received_signal: int | None = None
    cleanup_deadline = 0.0

    def raise_interrupt(signal_number: int, frame: FrameType | None) -> None:
        nonlocal received_signal, cleanup_deadline
        if received_signal is None or time.monotonic() > cleanup_deadline:
            received_signal = signal_number
            cleanup_deadline = time.monotonic() + _CLEANUP_SECONDS
            raise KeyboardInterrupt

    try:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for signal_number in _TERMINATION_SIGNALS:
                    if signal.getsignal(signal_number) == signal.SIG_DFL:
                        stack.callback(signal.signal, signal_number, signal.SIG_DFL)
                        signal.signal(signal_number, raise_interrupt)
            yield
    finally:
        if received_signal is not None:  # whichever exception a library has turned it into
            sys.exit(128 + received_signal)
