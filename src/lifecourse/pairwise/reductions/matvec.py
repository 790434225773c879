"""Products of vectors with a condensed matrix, a band at a time, without the square matrix."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.typing import AnyArray, FloatArray
from lifecourse.pairwise.storage.condensed import CondensedMatrix, get_row_offset

_BAND_HEIGHT = 256
BAND_BYTES_PER_ROW = 8.0 * _BAND_HEIGHT  # the buffer of iterate_upper_bands


def multiply_matrix(
    matrix: CondensedMatrix, vectors: AnyArray, *, squared: bool = False, upper: bool = False
) -> FloatArray:
    """Return each row of `vectors` times the matrix D, or its elementwise square if `squared`.

    With `upper`, only the triangle U above the diagonal is used, at half the cost. That suffices
    for bilinear forms, since a' D b = a' U b + b' U a.
    """
    out = np.zeros(vectors.shape)
    # BLAS gains nothing on one vector, and its threads keep spinning while ours need the cores.
    product: Any = np.matmul if len(vectors) > 1 else partial(np.einsum, "vi,ij->vj")
    for rows, band in iterate_upper_bands(matrix, squared):
        out[:, rows] += product(vectors[:, rows.start :], band.T)
        if not upper:
            out[:, rows.start :] += product(vectors[:, rows], band)
    return out


def iterate_upper_bands(
    matrix: CondensedMatrix, squared: bool
) -> Iterator[tuple[slice, FloatArray]]:
    """Yield dense bands of rows from the diagonal on, with 0 on and below it.

    All bands share one buffer, so each overwrites the previous one.
    """
    buffer = np.empty(min(_BAND_HEIGHT, matrix.row_count) * matrix.row_count)
    for rows in split_range(matrix.row_count, _BAND_HEIGHT):
        height, column_count = rows.stop - rows.start, matrix.row_count - rows.start
        band = buffer[: height * column_count].reshape(height, column_count)
        _read_upper_band(matrix.values, matrix.row_count, rows.start, squared, band)
        yield rows, band


def compute_bilinear_forms(vectors: FloatArray, upper_products: FloatArray) -> FloatArray:
    """Return a' D b for every two vectors of each stack, from their products with `upper=True`."""
    upper_forms = vectors @ upper_products.mT
    return np.asarray(upper_forms + upper_forms.mT)


@kernel
def _read_upper_band(
    values: FloatArray, row_count: int, start: int, squared: bool, out: FloatArray
) -> None:
    for r in range(len(out)):
        for c in range(r + 1):
            out[r, c] = 0.0
        source = values[get_row_offset(row_count, start + r) + start + r + 1 :]
        target = out[r, r + 1 :]
        for c in range(len(target)):
            target[c] = source[c] * source[c] if squared else source[c]
