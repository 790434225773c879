"""Run blocks of work on the workers of a dask cluster."""

import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from lifecourse._core.errors import InputError, LifecourseError, warn
from lifecourse._core.messages import Argument
from lifecourse._core.optional import import_optional
from lifecourse._core.runtime.parallel import thread_limit
from lifecourse._core.runtime.progress import ProgressTask
from lifecourse._core.version import __version__

_BLOCKS_PER_THREAD = 3  # submitted ahead, which also bounds the results that workers retain
_CONNECT_TIMEOUT_SECONDS = 10
_REQUEST_TIMEOUT_SECONDS = 5
_POLL_SECONDS = 0.25
_WARNING_DELAY_SECONDS = 2.0  # long enough for a local worker to start or restart
_NO_WORKERS_DESCRIPTION = "Waiting: the dask cluster has no workers"


def validate_client(client: object) -> None:
    """Raise `InputError` unless `client` is None or an open dask client."""
    if client is None:
        return
    if not all(hasattr(client, name) for name in ("submit", "nthreads")):
        raise InputError(
            t"{Argument('client', client)} must be a dask client.",
            hint="Create one with dask.distributed.Client(address).",
        )
    if _is_closed(client):
        raise InputError(
            t"The dask client passed as {Argument('client')} is closed.",
            hint="Create a new one, or make this call inside its `with` block.",
        )


@contextmanager
def connect_to_scheduler(scheduler: str | None) -> Iterator[Any]:
    """Yield a client of the scheduler at this address, or None if there is no address."""
    if scheduler is None:
        yield None
        return
    distributed = import_optional(
        "distributed", extra="dask", purpose="Working on several machines"
    )
    try:
        client = distributed.Client(
            scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError) as error:
        raise InputError(
            t"Cannot reach {Argument('scheduler', scheduler)}.",
            hint="Pass the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786.",
        ) from error
    with client:
        yield client


def map_on_workers(
    client: Any,
    function: Callable[..., Any],
    payload: object,
    blocks: Sequence[Any],
    task: ProgressTask,
) -> Generator[Any]:
    """Yield `function(payload, block)` for each block in order.

    Each worker receives `payload` once. While the cluster has no workers, `task` says so.
    """
    monitor = _ClusterMonitor(client, task)
    futures: deque[Any] = deque()
    unsubmitted = iter(enumerate(blocks))
    with _translate_cluster_errors(client):
        # As a task, unlike scattered data, the payload survives the workers that hold it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared_payload = client.submit(
                _unwrap_payload, _OpaquePayload(payload), __version__, pure=False
            )
        try:
            for _ in blocks:
                capacity = _BLOCKS_PER_THREAD * max(1, monitor.count_threads()) - len(futures)
                futures.extend(
                    client.submit(
                        _run_block, function, shared_payload, block, pure=False, priority=-index
                    )
                    for index, block in islice(unsubmitted, max(capacity, 0))
                )
                result = monitor.wait_for_result(futures[0])
                futures.popleft()
                yield result
        finally:
            # A traceback would keep the futures alive, and workers would run them after Ctrl-C.
            with suppress(RuntimeError):  # the client's event loop is closed
                for future in (*futures, shared_payload):
                    future.release()


class _ClusterMonitor:
    """Waits for results, and reports a cluster that has no workers."""

    def __init__(self, client: Any, task: ProgressTask) -> None:
        self._client = client
        self._task = task
        self._description = task.description
        self._last_worker_time = time.monotonic()
        self._has_warned = False

    def count_threads(self) -> int:
        """Return the number of worker threads, and report it if it is 0."""
        thread_count = sum(self._request_threads_by_worker().values())
        self._task.description = self._description if thread_count else _NO_WORKERS_DESCRIPTION
        if thread_count:
            self._last_worker_time = time.monotonic()
        elif time.monotonic() - self._last_worker_time > _WARNING_DELAY_SECONDS:
            self._warn_once()
        return int(thread_count)

    def wait_for_result(self, future: Any) -> Any:
        """Return the result of `future`, checking the cluster until it is ready."""
        while True:
            try:
                future.exception(timeout=_POLL_SECONDS)  # waits without transferring the result
            except TimeoutError:
                self.count_threads()
            else:
                return future.result()

    def _request_threads_by_worker(self) -> Any:
        # Without a timeout, a request that is pending when the client closes would never return.
        while not _is_closed(self._client):
            with suppress(TimeoutError):
                return self._client.nthreads(callback_timeout=_REQUEST_TIMEOUT_SECONDS)
        raise CancelledError

    def _warn_once(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn(
                "The dask cluster has no workers, so the call is waiting for one. Start a worker, "
                "or stop with Ctrl-C."
            )


def _is_closed(client: object) -> bool:
    return getattr(client, "status", None) in ("closing", "closed")


@contextmanager
def _translate_cluster_errors(client: Any) -> Iterator[None]:
    """Raise `LifecourseError` for a closed client, a lost connection or dying workers."""
    from distributed import KilledWorker

    try:
        yield
    except LifecourseError:
        raise
    except Exception as error:
        if _is_closed(client):  # which error dask raises depends on when the client closed
            cause = "The dask client was closed before the distances were computed."
        elif isinstance(error, KilledWorker | CancelledError | OSError) or client.scheduler is None:
            cause = f"The dask cluster stopped working: {type(error).__name__}."
        else:
            raise
        raise LifecourseError(
            cause,
            hint=t"Repeat the call with a running cluster; with a directory as "
            t"{Argument('store')}, finished blocks are kept.",
        ) from error


class _OpaquePayload:
    """Hides a dataclass from dask, which would search it for futures and rebuild it."""

    def __init__(self, payload: object) -> None:
        self.payload = payload


def _unwrap_payload(wrapper: _OpaquePayload, client_version: str) -> object:
    if client_version != __version__:
        raise LifecourseError(
            f"A worker has lifecourse {__version__}, and this computer {client_version}.",
            hint="Install the same version on both.",
        )
    return wrapper.payload


def _run_block(function: Callable[..., Any], payload: object, block: object) -> Any:
    with thread_limit(1):  # dask already runs one block on each thread of a worker
        return function(payload, block)
