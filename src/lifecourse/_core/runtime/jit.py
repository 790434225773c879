"""The decorators that compile kernels with Numba."""

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import Any, cast

import numba
from numba.core.registry import CPUDispatcher

from lifecourse._core.runtime.kernel_cache import (
    KernelCache,
    get_closure_variables,
    get_source_digest,
)
from lifecourse._core.runtime.progress import show_progress

# Callers own all memory, so reference counting would only slow the loops and the compiler.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, release the GIL in it, and cache its machine code on disk.

    Kernels check no bounds and raise nothing. They never take another kernel as an argument,
    because Numba's disk cache cannot recognise such a call; a factory may close over one instead.
    """
    # The cache files of a kernel from a factory are named after the helpers that it closes over.
    helper_names = [
        value.py_func.__name__
        for value in get_closure_variables(function).values()
        if isinstance(value, CPUDispatcher)
    ]
    function.__qualname__ = "_".join([function.__name__, *helper_names])
    get_source_digest(function)  # now, since the file may change before the first call
    dispatcher = _KernelDispatcher(function, targetoptions={"nopython": True, **_OPTIONS})
    with contextlib.suppress(RuntimeError):  # no writable directory: compile in each process
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that only kernels call, as part of each caller."""
    get_source_digest(function)  # now, since the file may change before the first call
    options = {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


class _KernelDispatcher(CPUDispatcher):  # type: ignore[misc]
    def enable_caching(self) -> None:
        self._cache = KernelCache(self.py_func, _OPTIONS)

    def compile(self, sig: Any) -> Any:
        with show_progress("Compiling for this computer (first run only)"), _disable_gc():
            return super().compile(sig)


@contextlib.contextmanager
def _disable_gc() -> Iterator[None]:
    """Suspend garbage collection, which the compiler's many allocations would trigger often."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
