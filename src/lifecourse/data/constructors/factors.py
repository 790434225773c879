"""Factorize a column into small integer codes. With few values, bytes are faster than indices."""

from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.typing import AnyArray
from lifecourse.data.limits import validate_state_count

_MAX_SMALL_VALUE_COUNT = 24
_TRANSPOSE_BLOCK_ROWS = 2048


def factorize_cells(column: pd.Series, hint: str) -> tuple[AnyArray, dict[int, tuple[Any, int]]]:
    """Return a code for each cell (0 if missing), and the value and count of each other code.

    `hint` is that of the error for too many values. Unused categories are included.
    """
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if is_categorical:
        codes, values = column.array.codes, column.cat.categories
    elif len(values := _get_small_integer_range(column)):
        codes = np.empty(len(column), np.uint8)
        np.subtract(column.to_numpy(), values[0], out=codes, casting="unsafe")
    else:
        codes, values = pd.factorize(column)
    validate_state_count(len(values), hint=hint)
    cell_codes = (codes + 1).astype(np.min_scalar_type(len(values)), copy=False)
    if len(values) <= _MAX_SMALL_VALUE_COUNT:
        counts = [int(np.count_nonzero(cell_codes == code + 1)) for code in range(len(values))]
    else:
        counts = np.bincount(cell_codes, minlength=len(values) + 1)[1:].tolist()
    return cell_codes, {
        code: (value, count)
        for code, (value, count) in enumerate(zip(values.tolist(), counts, strict=True), 1)
        if count or is_categorical
    }


def map_codes(codes: AnyArray, lookup: AnyArray) -> AnyArray:
    """Return `lookup[codes]`."""
    if codes.itemsize == lookup.itemsize == 1:
        return np.frombuffer(codes.tobytes().translate(lookup.tobytes().ljust(256)), lookup.dtype)
    return lookup[codes]


def transpose_codes(codes: AnyArray) -> AnyArray:
    """Return a contiguous transpose, copied in blocks so that the writes stay in the cache."""
    result = np.empty(codes.shape[::-1], codes.dtype)
    for start in range(0, len(result), _TRANSPOSE_BLOCK_ROWS):
        stop = start + _TRANSPOSE_BLOCK_ROWS
        result[start:stop] = codes[:, start:stop].T
    return result


def _get_small_integer_range(column: pd.Series) -> pd.Index:
    """Return the range of an integer column if it is small, or else an empty index."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i":
        low, high = int(column.to_numpy().min()), int(column.to_numpy().max())
        if high - low < _MAX_SMALL_VALUE_COUNT:
            return pd.RangeIndex(low, high + 1)
    return pd.RangeIndex(0)
