"""The memory budget. Each large step checks its requirement here before it allocates anything."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.formatting import format_bytes, format_value
from lifecourse._core.messages import Argument, MessageLike
from lifecourse._core.runtime.cgroups import read_memory_headroom

_ENVIRONMENT_VARIABLE = "LIFECOURSE_MEMORY"
_MAX_FRACTION_OF_FREE_MEMORY = 0.8
_MAX_UNCHECKED_BYTES = 32e6
_MIN_BUDGET_BYTES = 1e6
_SIZE_PATTERN = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*")
_PREFIX_EXPONENTS = {None: 0, "k": 1, "m": 2, "g": 3, "t": 4}
_budget_stack: list[float] = []


@contextmanager
def memory_budget(size: str | float | None) -> Iterator[None]:
    """Limit the memory of the process during a `with` block.

    A step that would exceed the budget uses an algorithm that needs less memory, or raises
    `LimitError` before it starts. The environment variable LIFECOURSE_MEMORY sets a budget for the
    whole process. Whatever the budget, a step takes at most four fifths of the free memory, within
    the limits of a container or a cluster job.

    Parameters
    ----------
    size
        A size such as "4 GB", or a number of bytes; at least 1 MB. None keeps the current budget.

    Returns
    -------
    context manager
        It restores the previous budget on exit.
    """
    budget = _get_budget_bytes() if size is None else _parse_size(size, Argument("memory", size))
    _budget_stack.append(budget)
    try:
        yield
    finally:
        _budget_stack.pop()


def get_available_bytes() -> float:
    """Return the memory that the next step may allocate."""
    import psutil

    process = psutil.Process()
    usage = process.memory_info()
    free_bytes = min(psutil.virtual_memory().available, read_memory_headroom())
    if hasattr(process, "rlimit") and (address_limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free_bytes = min(free_bytes, address_limit - usage.vms)
    private_bytes = usage.rss - getattr(usage, "shared", 0)  # file-backed pages can be evicted
    remaining_budget = _get_budget_bytes() - private_bytes
    return max(0.0, min(_MAX_FRACTION_OF_FREE_MEMORY * free_bytes, remaining_budget))


def fits_in_memory(required_bytes: float) -> bool:
    """Return whether `required_bytes` more are within the budget."""
    return required_bytes <= _MAX_UNCHECKED_BYTES or required_bytes <= get_available_bytes()


def check_memory(required_bytes: float, *, job: MessageLike, hint: MessageLike) -> None:
    """Raise `LimitError` unless `required_bytes` fit. `job` is the subject of the message."""
    if not fits_in_memory(required_bytes):
        raise LimitError(
            t"{job} needs {format_bytes(required_bytes)} of memory, and the budget has "
            t"{format_bytes(get_available_bytes())} left.",
            hint=hint,
        )


def _get_budget_bytes() -> float:
    if _budget_stack:
        return _budget_stack[-1]
    if size := os.environ.get(_ENVIRONMENT_VARIABLE):
        return _parse_size(size, f"{_ENVIRONMENT_VARIABLE}={format_value(size)}")
    return math.inf


def _parse_size(size: object, subject: Argument | str) -> float:
    """Return `size` in bytes. An error refers to it as `subject`."""
    if match := _SIZE_PATTERN.fullmatch(str(size).lower()):
        number, prefix, is_binary = match.groups()
        byte_count = float(number) * (1024 if is_binary else 1000) ** _PREFIX_EXPONENTS[prefix]
        if byte_count >= _MIN_BUDGET_BYTES:
            return byte_count
    raise InputError(t"{subject} must be a size of 1 MB or more, such as '4GB'.")
