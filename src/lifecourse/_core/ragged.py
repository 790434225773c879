"""Ragged arrays, stored as flat values with offsets: row i is `values[offsets[i]:offsets[i+1]]`."""

import numpy as np

from lifecourse._core.typing import AnyArray, IndexArray


def build_offsets(lengths: AnyArray) -> IndexArray:
    """Return the start offset of each row, followed by the total length."""
    return np.cumulative_sum(lengths, dtype=np.intp, include_initial=True)


def get_row_indices(lengths: AnyArray) -> IndexArray:
    """Return the row of each flat value."""
    return np.repeat(np.arange(len(lengths)), lengths)


def concatenate_ranges(starts: AnyArray | int, lengths: AnyArray) -> IndexArray:
    """Return the concatenation of `range(start, start + length)` for each start and length."""
    offsets = build_offsets(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
