"""Limits on the thread pools of native libraries: BLAS, OpenMP and pyarrow.

Some pools belong to the process, and others to the calling thread. Limits on the former may
overlap in any order on several threads, as on a dask worker, so they are reference-counted.
"""

import importlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class _PoolLimit:
    blas_threads: int
    arrow_threads: int


_lock = threading.Lock()
_active_limits: list[_PoolLimit] = []
_original_sizes: dict[str, int] = {}


@contextmanager
def limit_native_pools(*, blas_threads: int, arrow_threads: int) -> Iterator[None]:
    """Cap the size of each pool during a `with` block. A smaller pool is never enlarged.

    `blas_threads` also applies to OpenMP.
    """
    # SciPy has its own copy of BLAS, which would otherwise be loaded after the limit is applied.
    importlib.import_module("scipy.linalg")
    limit = _PoolLimit(blas_threads, arrow_threads)
    _active_limits.append(limit)
    try:
        _resize_process_pools()
        with limit_thread_local_pools():
            yield
    finally:
        _active_limits.remove(limit)
        _resize_process_pools()


@contextmanager
def limit_thread_local_pools() -> Iterator[None]:
    """Apply the active limits, if any, to the pools that belong to the calling thread."""
    with ExitStack() as stack:
        if limits := [limit.blas_threads for limit in _active_limits.copy()]:
            for library in filter(_is_thread_local, _get_libraries()):
                if (pool_size := library.num_threads) and pool_size > min(limits):
                    stack.callback(library.set_num_threads, pool_size)
                    library.set_num_threads(min(limits))
        yield


def _resize_process_pools() -> None:
    """Apply the lowest active limit to each process-wide pool, or restore its original size."""
    from threadpoolctl import OpenBLASController

    libraries = [library for library in _get_libraries() if not _is_thread_local(library)]
    with _lock:
        limits = _active_limits.copy()
        blas_limits = [limit.blas_threads for limit in limits]
        for library in libraries:
            _resize(library.filepath, library.num_threads, library.set_num_threads, blas_limits)
        # threadpoolctl ignores other threads until this one gives up control of OpenBLAS.
        OpenBLASController.clear_controlling_thread()
        if (arrow := sys.modules.get("pyarrow")) and hasattr(arrow, "set_io_thread_count"):
            arrow_limits = [limit.arrow_threads for limit in limits]
            _resize("arrow cpu", arrow.cpu_count(), arrow.set_cpu_count, arrow_limits)
            _resize("arrow io", arrow.io_thread_count(), arrow.set_io_thread_count, arrow_limits)
        if not limits:
            _original_sizes.clear()


def _resize(
    pool_name: str, current_size: int | None, set_size: Callable[[int], object], limits: list[int]
) -> None:
    if current_size is None:  # the library cannot be controlled
        return
    target_size = min([_original_sizes.setdefault(pool_name, current_size), *limits])
    if target_size != current_size:
        set_size(target_size)


def _get_libraries() -> list[Any]:
    """Return the controllers of the loaded libraries. The slow scan is repeated after an import."""
    from threadpoolctl import get_cached_controller

    return get_cached_controller().lib_controllers


def _is_thread_local(library: Any) -> bool:
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp"
    return library.internal_api in ("openmp", "mkl")
