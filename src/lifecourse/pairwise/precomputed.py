"""Validate a distance matrix that was computed elsewhere, and condense it in content order."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.labels import factorize_sorted
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._sample.people import People
from lifecourse.pairwise.storage.condensed import (
    CondensedMatrix,
    allocate_triangle,
    get_row_offset,
    split_rows,
)

_RELATIVE_TOLERANCE = 1e-7  # matrices often arrive in single precision or as text
_MEMORY_HINT = "Pass the matrix of fewer people."


def condense_matrix(matrix: Any, ids: Any) -> tuple[CondensedMatrix, IndexArray, People]:
    """Return the distances between unique rows, each row's index among those, and the people."""
    square, people = _to_square_matrix(matrix, ids)
    row_count = len(square)
    max_distance = np.fmax.reduce(square, axis=None, where=np.isfinite(square), initial=0)
    tolerance = _RELATIVE_TOLERANCE * max_distance
    hashes = np.empty(row_count, np.uint64)
    first_duplicates = np.empty(row_count, np.intp)

    def scan_block(rows: slice) -> tuple[int, int]:
        bits = square.view(np.uint64)
        return _scan_rows(square, bits, rows.start, rows.stop, tolerance, hashes, first_duplicates)

    for i, j in run_blocks(scan_block, split_rows(row_count, 64), description="Checking distances"):
        if i >= 0:
            raise _build_pair_error(square, people.ids, i, j)

    # A row's hash does not depend on the order of the columns. The smallest id breaks ties.
    id_ranks = np.full(row_count, row_count)
    np.minimum.at(id_ranks, first_duplicates, factorize_sorted(people.ids.to_series())[0])
    unique_rows = np.unique(first_duplicates)
    unique_rows = unique_rows[np.lexsort((id_ranks[unique_rows], hashes[unique_rows]))]
    unique_indices = np.empty(row_count, np.intp)
    unique_indices[unique_rows] = np.arange(len(unique_rows))
    values = allocate_triangle(len(unique_rows), job="The distance matrix", hint=_MEMORY_HINT)
    run_blocks(
        lambda block: _gather_triangle(square, unique_rows, block.start, block.stop, values),
        split_rows(len(unique_rows)),
        description="Copying distances",
    )
    return CondensedMatrix(values, len(unique_rows)), unique_indices[first_duplicates], people


def _to_square_matrix(matrix: Any, ids: Any) -> tuple[FloatArray, People]:
    if isinstance(matrix, pd.DataFrame) and matrix.shape[0] == matrix.shape[1]:
        matrix = _align_frame(matrix, ids)
        if ids is None:
            ids = matrix.index
    try:
        square = np.asarray(matrix, np.float64)
        if square.ndim == 1:
            from scipy.spatial.distance import squareform

            check_memory(2.0 * square.nbytes, job="Expanding the matrix", hint=_MEMORY_HINT)
            square = squareform(square)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"matrix must be a square or condensed array of numbers: {error}"
        ) from None
    if square.ndim != 2 or square.shape[0] != square.shape[1] or not square.size:
        raise InputError(f"matrix must be square and not empty, but has the shape {square.shape}.")
    row_numbers = pd.RangeIndex(len(square))
    people = People.from_ids(row_numbers if ids is None else pd.Index(ids))
    if len(people) != len(square):
        raise InputError(f"ids has {len(people):,} values for a matrix of {len(square):,} rows.")
    if not people.ids.equals(row_numbers):
        people = replace(people, row_labels=row_numbers)  # so that they are not mistaken for ids
    return np.ascontiguousarray(square), people


def _align_frame(frame: pd.DataFrame, ids: Any) -> pd.DataFrame:
    """Order labelled columns like the rows, and both like `ids` if those are the same labels."""
    if not frame.columns.equals(pd.RangeIndex(len(frame))):
        columns = People.from_ids(frame.columns)
        order = columns.get_row_indices(frame.index, "Compared with its columns, the matrix")
        frame = frame.iloc[:, order]
    if ids is not None and len(ids) == len(frame) and set(ids) == set(frame.index):
        order = frame.index.get_indexer(pd.Index(ids))
        frame = frame.iloc[order, order]
    return frame


def _build_pair_error(square: FloatArray, ids: pd.Index, i: int, j: int) -> InputError:
    if not 0 <= square[j, i] < np.inf:
        i, j = j, i
    pair = f"{format_value(ids[i])}, {format_value(ids[j])}"
    prefix = f"The distance of the pair {pair} is {square[i, j]:g}"
    if not 0 <= square[i, j] < np.inf:
        return InputError(
            f"{prefix}, but must be a finite number, 0 or more.",
            hint="Correct it, or leave out one of the two.",
        )
    if i == j:
        return InputError(
            f"{prefix}, but must be 0.", hint="If the matrix holds similarities, convert them."
        )
    return InputError(
        f"{prefix} in one direction and {square[j, i]:g} in the other.",
        hint="Make the matrix symmetric.",
    )


@kernel
def _scan_rows(
    square: FloatArray,
    bits: NDArray[np.uint64],
    start: int,
    stop: int,
    tolerance: float,
    hashes: NDArray[np.uint64],
    first_duplicates: IndexArray,
) -> tuple[int, int]:
    """Return an invalid pair, or (-1, -1) after finding each row's hash and first identical row."""
    for j in range(len(square)):
        for i in range(start, stop):
            expected = square[j, i] if i != j else 0.0
            if not (square[i, j] >= 0 and abs(square[i, j] - expected) <= tolerance):
                return i, j
    for i in range(start, stop):
        row_hash = np.uint64(0)
        for j in range(len(square)):
            row_hash += bits[i, j] ^ (bits[i, j] >> np.uint64(29))
        first_duplicate = i
        for j in range(i):
            if square[i, j] == 0:
                is_equal = True
                for k in range(len(square)):
                    is_equal &= square[i, k] == square[j, k]
                if is_equal:
                    first_duplicate = j
                    break
        hashes[i] = row_hash
        first_duplicates[i] = first_duplicate
    return -1, -1


@kernel
def _gather_triangle(
    square: FloatArray, rows: IndexArray, start: int, stop: int, out: FloatArray
) -> None:
    for r in range(start, stop):
        source = square[rows[r]]
        columns = rows[r + 1 :]
        target = out[get_row_offset(len(rows), r) + r + 1 :]
        for c in range(len(columns)):
            target[c] = source[np.uintp(columns[c])]
