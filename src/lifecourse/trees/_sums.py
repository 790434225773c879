"""Sums by code, added in row order. The trees sort their rows by content once, beforehand."""

import numpy as np

from lifecourse._core.typing import AnyArray, FloatArray, IndexArray


def sum_in_row_order(codes: AnyArray, values: FloatArray) -> FloatArray:
    """Return the sum of `values` for each code. Unlike `sum_by_code`, it needs no sort."""
    return np.asarray(np.bincount(codes, values), float)


def cross_tabulate(
    row_codes: IndexArray, column_codes: AnyArray, values: FloatArray, shape: tuple[int, ...]
) -> FloatArray:
    """Return the sum of `values` in each cell of a table of the given `shape`."""
    row_count, column_count = shape
    sums = np.bincount(row_codes * column_count + column_codes, values, row_count * column_count)
    return np.asarray(sums, float).reshape(shape)
