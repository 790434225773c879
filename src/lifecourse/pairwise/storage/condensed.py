"""A symmetric matrix stored as its upper triangle, row by row: SciPy's condensed form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lifecourse._core.messages import MessageLike
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.runtime.simd import allocate_workspace, get_lane_count
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray

STRIP_VECTORS = 4
STRIP_WIDTH = STRIP_VECTORS * get_lane_count(float)
LARGE_DATA_HINT = (
    "For types, lc.cluster.clara needs no matrix; nor do the ANOVA, silhouettes and MDS. Or "
    "analyse a random sample."
)
_CELLS_PER_BLOCK = 1_000_000
_CELLS_PER_BAND = 4_000_000
_MIN_BAND_HEIGHT = 16  # rows read together, whose cells above the diagonal share cache lines


@inlined
def get_row_offset(row_count: int, row: int) -> int:
    """Return the offset such that cell (row, column) is at `offset + column`, for column > row."""
    return row * (2 * row_count - row - 3) // 2 - 1


def count_pairs(row_count: int) -> int:
    """Return the number of cells above the diagonal."""
    return row_count * (row_count - 1) // 2


def get_band_slice(row_count: int, rows: slice) -> slice:
    """Return the slice of the condensed array that holds `rows`."""
    pair_count = count_pairs(row_count)
    return slice(
        pair_count - count_pairs(row_count - rows.start),
        pair_count - count_pairs(row_count - rows.stop),
    )


def split_into_bands(row_count: int, cells_per_band: float = _CELLS_PER_BAND) -> list[slice]:
    """Split the rows into bands with about `cells_per_band` cells above the diagonal."""
    bands = []
    start = 0
    while start < row_count:
        height = max(_MIN_BAND_HEIGHT, int(cells_per_band / (row_count - start)))
        bands.append(slice(start, min(row_count, start + height)))
        start += height
    return bands


def split_rows(row_count: int, min_height: int = 1) -> list[slice]:
    """Split the rows into blocks that each take a few milliseconds to process."""
    return split_range(row_count, max(min_height, _CELLS_PER_BLOCK // row_count))


def allocate_triangle(
    row_count: int, *, job: str, dtype: type = np.float64, hint: MessageLike = LARGE_DATA_HINT
) -> AnyArray:
    """Return an uninitialised condensed array, or raise `LimitError` if it does not fit."""
    pair_count = count_pairs(row_count)
    check_memory(8.0 * pair_count, job=f"{job} of {row_count:,} distinct sequences", hint=hint)
    return np.empty(pair_count, dtype)


@dataclass(frozen=True, eq=False)
class CondensedMatrix:
    """A `PairStore` whose `values` are in memory or in a memory-mapped file."""

    values: FloatArray
    row_count: int

    @property
    def is_stored(self) -> bool:
        """Always true."""
        return True

    @property
    def is_in_memory(self) -> bool:
        """Whether the values are in memory, as opposed to mapped from a file."""
        return not isinstance(self.values.base, np.memmap)

    @property
    def pending_bytes(self) -> float:
        """Always 0."""
        return 0.0

    def materialize(self) -> CondensedMatrix:
        """Return this matrix."""
        return self

    def iterate_bands(self) -> Iterator[tuple[slice, FloatArray]]:
        """Yield each band of rows with its cells above the diagonal."""
        return ((rows, self.get_band(rows)) for rows in split_into_bands(self.row_count))

    def get_band(self, rows: slice) -> FloatArray:
        """Return a view of the cells of `rows` above the diagonal."""
        return self.values[get_band_slice(self.row_count, rows)]

    def get_rows(self, indices: IndexArray) -> FloatArray:
        """Return the full rows at `indices`."""
        out = np.empty((len(indices), self.row_count))
        _read_rows(self.values, indices, out)
        return out

    def get_tiles(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        """Return, for each `i`, the distances from `rows[i]` to `columns[i]`."""
        rows, columns = rows[:, :, None], columns[:, None, :]
        low, high = np.minimum(rows, columns), np.maximum(rows, columns)
        is_off_diagonal = low < high
        offsets = get_row_offset.py_func(self.row_count, low[is_off_diagonal])  # type: ignore[attr-defined]
        out = np.zeros(low.shape)
        out[is_off_diagonal] = self.values[offsets + high[is_off_diagonal]]
        return out

    def write_tile(self, tile: FloatArray, rows: slice, columns: slice) -> None:
        """Store the cells of `tile` that lie above the diagonal."""
        _write_tile(self.values, self.row_count, tile, rows.start, columns.start)

    def take(self, indices: IndexArray, *, job: str) -> CondensedMatrix:
        """Return `extract_submatrix(indices)`."""
        return self.extract_submatrix(indices, job=job)

    def extract_submatrix(self, indices: IndexArray, *, job: str) -> CondensedMatrix:
        """Return a new matrix in memory for `indices`."""
        out = allocate_triangle(len(indices), job=job)

        def copy_rows(rows: slice) -> None:
            _copy_submatrix(self.values, self.row_count, indices, rows.start, rows.stop, out)

        run_blocks(copy_rows, split_rows(len(indices)), description="Copying distances")
        return CondensedMatrix(out, len(indices))

    def fill_square(self, indices: IndexArray, out: FloatArray) -> None:
        """Fill `out` with the square matrix for `indices`."""
        order = np.argsort(indices)
        compact_indices = indices.astype(np.uint32)

        def expand_block(block: slice) -> None:
            # The padding keeps the rows of the buffer from mapping to one cache set.
            buffer = np.empty((_MIN_BAND_HEIGHT, self.row_count + 8))
            _expand_rows(self.values, self.row_count, compact_indices, order[block], buffer, out)

        height = min(len(indices) / 4, 4 * _CELLS_PER_BLOCK / len(indices))
        blocks = split_range(len(indices), max(8 * _MIN_BAND_HEIGHT, height))
        run_blocks(expand_block, blocks, description="Expanding distances")

    def map_strips(
        self, function: Callable[[FloatArray], FloatArray], columns: slice, *, description: str
    ) -> FloatArray:
        """Concatenate `function(strip)` along its last axis, over strips of full `columns`.

        A strip has all rows and `STRIP_WIDTH` columns, so a kernel can sum down it in content order
        with one column in each lane. The unused columns of the last strip are dropped.
        """

        def map_block(block: slice) -> FloatArray:
            strip = allocate_workspace(self.row_count, STRIP_VECTORS).reshape(self.row_count, -1)
            results = []
            for offset in range(block.start, block.stop, STRIP_WIDTH):
                start = columns.start + offset
                column_count = min(STRIP_WIDTH, columns.stop - start)
                _read_strip(self.values, start, column_count, strip)
                results.append(function(strip)[..., :column_count])
            return np.concatenate(results, axis=-1)

        strips_per_block = max(1, _CELLS_PER_BLOCK // (STRIP_WIDTH * self.row_count))
        blocks = split_range(columns.stop - columns.start, STRIP_WIDTH * strips_per_block)
        return np.concatenate(run_blocks(map_block, blocks, description=description), -1)


@kernel
def _write_tile(
    values: FloatArray, row_count: int, tile: FloatArray, first_row: int, first_column: int
) -> None:
    for r in range(tile.shape[0]):
        skip = max(0, first_row + r + 1 - first_column)
        source = tile[r, skip:]
        target = values[get_row_offset(row_count, first_row + r) + first_column + skip :]
        for c in range(len(source)):
            target[c] = source[c]


@kernel
def _read_rows(values: FloatArray, indices: IndexArray, out: FloatArray) -> None:
    row_count = out.shape[1]
    for column in range(row_count):  # adjacent indices share cache lines above the diagonal
        offset = get_row_offset(row_count, column)
        for r in range(len(indices)):
            if column < indices[r]:
                out[r, column] = values[np.uintp(offset + indices[r])]
    for r in range(len(indices)):
        row = indices[r]
        out[r, row] = 0.0
        source = values[get_row_offset(row_count, row) + row + 1 :]
        target = out[r, row + 1 :]
        for c in range(len(target)):
            target[c] = source[c]


@kernel
def _expand_rows(
    values: FloatArray,
    row_count: int,
    indices: NDArray[np.uint32],
    output_rows: IndexArray,
    buffer: FloatArray,
    out: FloatArray,
) -> None:
    """Fill `output_rows`, which are sorted by `indices`, from one band of full rows at a time."""
    band_start = -_MIN_BAND_HEIGHT
    for r in range(len(output_rows)):
        row = int(indices[output_rows[r]])
        target = out[output_rows[r]]
        if r and row == indices[output_rows[r - 1]]:
            duplicate = out[output_rows[r - 1]]
            for c in range(len(target)):
                target[c] = duplicate[c]
            continue
        if row >= band_start + _MIN_BAND_HEIGHT:
            band_start = row
            height = min(_MIN_BAND_HEIGHT, row_count - band_start)
            _read_full_band(values, row_count, band_start, height, buffer)
        source = buffer[row - band_start]
        for c in range(len(indices)):
            target[c] = source[indices[c]]


@inlined
def _read_full_band(
    values: FloatArray, row_count: int, start: int, height: int, out: FloatArray
) -> None:
    for column in range(start + height):
        skip = max(0, column + 1 - start)
        source = values[get_row_offset(row_count, column) + start + skip :]
        for r in range(height - skip):
            out[np.uintp(skip + r), column] = source[r]
    for r in range(height):
        row = start + r
        out[r, row] = 0.0
        source = values[get_row_offset(row_count, row) + row + 1 :]
        target = out[r, row + 1 : row_count]
        for c in range(len(target)):
            target[c] = source[c]


@kernel
def _copy_submatrix(
    values: FloatArray, row_count: int, indices: IndexArray, start: int, stop: int, out: FloatArray
) -> None:
    is_increasing = True
    for r in range(start + 1, len(indices)):
        is_increasing &= indices[r] > indices[r - 1]
    for r in range(start, stop):
        columns = indices[r + 1 :]
        target = out[get_row_offset(len(indices), r) + r + 1 :]
        if is_increasing:
            source = values[get_row_offset(row_count, indices[r]) + indices[r] + 1 :]
            for c in range(len(columns)):
                target[c] = source[np.uintp(columns[c] - indices[r] - 1)]
            continue
        for c in range(len(columns)):
            low, high = min(indices[r], columns[c]), max(indices[r], columns[c])
            target[c] = (
                values[np.uintp(get_row_offset(row_count, low) + high)] if low < high else 0.0
            )


@kernel
def _read_strip(values: FloatArray, start: int, column_count: int, strip: FloatArray) -> None:
    row_count = len(strip)
    for row in range(start):
        source = values[get_row_offset(row_count, row) + start :]
        target = strip[row]
        for c in range(column_count):
            target[c] = source[c]
    for r in range(column_count):
        strip[start + r, r] = 0.0
        for c in range(r + 1, column_count):
            strip[start + r, c] = values[get_row_offset(row_count, start + r) + start + c]
    for chunk_start in range(start, row_count, 128):  # transpose in chunks that fit the L1 cache
        for c in range(column_count):
            first_row = max(chunk_start, start + c + 1)
            source = values[get_row_offset(row_count, start + c) + first_row :]
            chunk = strip[first_row : chunk_start + 128]
            for r in range(len(chunk)):
                chunk[r, np.uintp(c)] = source[r]
