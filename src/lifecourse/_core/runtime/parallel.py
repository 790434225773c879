"""The thread limit and the block runner, which is the only code that starts compute threads."""

import functools
import math
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any

from lifecourse._core.runtime.cgroups import read_cpu_quota
from lifecourse._core.runtime.native_pools import limit_native_pools, limit_thread_local_pools
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.validation import validate_count

_ENVIRONMENT_VARIABLE = "LIFECOURSE_THREADS"
_POLL_SECONDS = 0.1  # on Windows, a wait without a timeout ignores Ctrl-C
_context_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Limit the number of threads during a `with` block.

    A function's `threads` argument does the same for one call, and the environment variable
    LIFECOURSE_THREADS for every call. No result depends on the number. It also limits pyarrow's
    thread pools. Under a limit, BLAS and OpenMP run in the thread that calls them.

    Parameters
    ----------
    threads
        The maximum number of threads. None keeps the current limit, which by default is the number
        of cores that the process may use, within the CPU quota of its container or job.

    Returns
    -------
    context manager
        It restores the previous limits on exit.
    """
    if threads is not None:
        threads = validate_count("threads", threads)
    elif _context_limit.get() is not None:  # an enclosing call has applied the limits
        yield
        return
    if threads := threads or _read_environment_limit():
        # BLAS rounds differently for each pool size, and its threads would add to the workers.
        with _context_limit.set(threads), limit_native_pools(blas_threads=1, arrow_threads=threads):
            yield
    elif quota := _get_quota_limit():
        with _context_limit.set(quota), limit_native_pools(blas_threads=quota, arrow_threads=quota):
            yield
    else:
        yield


def get_thread_count() -> int:
    """Return the current limit; by default, the number of cores that the process may use."""
    limit = _context_limit.get() or _read_environment_limit() or _get_quota_limit()
    return limit or os.process_cpu_count() or 1


def _read_environment_limit() -> int | None:
    text = os.environ.get(_ENVIRONMENT_VARIABLE, "").strip()
    if not text:
        return None
    return validate_count(_ENVIRONMENT_VARIABLE, int(text) if text.isdecimal() else text)


def _get_quota_limit() -> int | None:
    """Return the CPU quota rounded up, if that is below the number of usable cores."""
    quota = _get_cpu_quota()
    if math.isfinite(quota) and math.ceil(quota) < (os.process_cpu_count() or 1):
        return math.ceil(quota)
    return None


@functools.cache
def _get_cpu_quota() -> float:
    """Read the quota once, because every public call needs it."""
    return read_cpu_quota()


def split_range(length: int, block_size: float) -> list[slice]:
    """Split `range(length)` into slices of `block_size`, which is rounded down to at least 1."""
    step = max(1, int(block_size))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def run_blocks[Block, Value](
    function: Callable[[Block], Value],
    blocks: Sequence[Block],
    *,
    description: str,
    serial: bool = False,
) -> list[Value]:
    """Return `function(block)` for each block, in the order of `blocks` whatever the thread count.

    The calling thread only waits, so Ctrl-C takes effect at once: running blocks finish in the
    background and no more are started. Threads live for one call, which keeps `fork` safe.
    If `serial`, the blocks run one after another, and each may use all the threads itself.
    """
    results: list[Any] = [None] * len(blocks)
    pending_blocks = iter(enumerate(blocks))
    pending_lock = threading.Lock()
    cancelled = threading.Event()
    exit_errors: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    thread_count = get_thread_count()
    worker_count = min(1 if serial else thread_count, len(blocks))
    nested_limit = max(1, thread_count // max(worker_count, 1))

    def run_worker() -> None:
        _context_limit.set(nested_limit)  # for blocks that call run_blocks themselves
        try:
            with limit_thread_local_pools():
                while not cancelled.is_set():
                    with pending_lock:
                        entry = next(pending_blocks, None)
                    if entry is None:
                        break
                    index, block = entry
                    results[index] = function(block)
                    task.done += 1
        except BaseException as error:
            exit_errors.put(error)
        else:
            exit_errors.put(None)

    with thread_limit(None), show_progress(description, len(blocks)) as task:
        try:
            for _ in range(worker_count):
                threading.Thread(target=run_worker, daemon=True, context=copy_context()).start()
            _wait_for_workers(exit_errors, worker_count)
        finally:
            cancelled.set()
    return results


def _wait_for_workers(
    exit_errors: queue.SimpleQueue[BaseException | None], worker_count: int
) -> None:
    """Wait until every worker has exited, or raise the first error that one reports."""
    while worker_count:
        try:
            error = exit_errors.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            continue
        if error is not None:
            raise error
        worker_count -= 1


def run_interruptibly[Value](function: Callable[[], Value], *, description: str) -> Value:
    """Run one long call that cannot be split into blocks, and still respond to Ctrl-C."""
    return run_blocks(lambda _: function(), [None], description=description)[0]
