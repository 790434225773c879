"""The data layout of the kernels: one query against a vector of targets, one in each lane."""

import numpy as np

from lifecourse._core.runtime.jit import inlined
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import get_thread_count
from lifecourse._core.runtime.simd import VECTOR_BYTES
from lifecourse._core.typing import AnyArray, IndexArray


def check_workspace_memory(row_count: int, position_count: int) -> None:
    """Raise `LimitError` unless `row_count` by `position_count` vectors fit for each thread."""
    check_memory(
        float(VECTOR_BYTES * row_count * position_count * get_thread_count()),
        job=f"Comparing sequences of {position_count:,} positions with this many states",
        hint="Merge states or use a longer time step.",
    )


def compute_shared_prefixes(codes: AnyArray) -> IndexArray:
    """Return a lower bound of the prefix length that each row has in common with the previous."""
    return np.append(0, (codes[1:] != codes[:-1]).argmax(axis=1))


@inlined
def get_max_length(lengths: IndexArray, first_row: int, count: int) -> int:
    """Return the maximum length of `count` rows from `first_row`, and at least 1."""
    max_length = 1
    for row in range(first_row, first_row + count):
        max_length = max(max_length, lengths[row])
    return max_length


@inlined
def fill_profile(
    profile: AnyArray,
    table: AnyArray,
    codes: AnyArray,
    first_row: int,
    count: int,
    position_count: int,
) -> None:
    """Set `profile[symbol, j, lane]` to the symmetric table's entry for the lane's j-th code.

    With this laid out beforehand, the inner loops need no gather.
    """
    for j in range(position_count):
        for lane in range(count):
            entries = table[codes[first_row + lane, j]]
            for symbol in range(len(profile)):
                profile[symbol, j, lane] = entries[symbol]


@inlined
def fill_lanes(
    out: AnyArray, values: AnyArray, first_row: int, count: int, position_count: int
) -> None:
    """Set `out[j, lane]` to the lane's j-th value."""
    for lane in range(count):
        for j in range(position_count):
            out[j, lane] = values[first_row + lane, j]
