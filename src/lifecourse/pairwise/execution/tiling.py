"""Split a distance matrix into tiles, and compute them on several threads."""

import numpy as np

from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import FloatArray
from lifecourse.measures._base import PreparedMeasure
from lifecourse.pairwise.storage.condensed import CondensedMatrix

_TILE_NANOSECONDS = 50e6
_TILE_CELLS = 65_536  # half a megabyte, which stays in cache until it is stored


def fill_band(
    comparison: PreparedMeasure, row_count: int, band: slice, out: FloatArray
) -> FloatArray:
    """Fill `out` with the cells of the rows `band` above the diagonal, in condensed order."""
    # The rows from `band.start` on form a smaller triangle, of which `out` is a prefix.
    triangle = CondensedMatrix(out, row_count - band.start)
    band_height = band.stop - band.start
    # Tiles on the diagonal compute some pairs twice, so they stay narrow unless that costs little.
    target_width = min(
        256, max(row_count / 64, 400_000 / (band_height * comparison.pair_nanoseconds))
    )
    tile_width = comparison.lane_count * max(1, round(target_width / comparison.lane_count))
    tile_height = _choose_tile_height(comparison, tile_width)

    def compute_tile(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        values = comparison.compute_tile(
            _shift_slice(rows, band.start), _shift_slice(columns, band.start)
        )
        triangle.write_tile(values, rows, columns)

    tiles = [
        (rows, columns)
        for columns in split_range(triangle.row_count, tile_width)[::-1]
        for rows in split_range(min(band_height, columns.stop - 1), tile_height)
    ]
    run_blocks(compute_tile, tiles, description="Computing distances")
    return out


def compute_rectangle(comparison: PreparedMeasure, row_count: int, column_count: int) -> FloatArray:
    """Return the distances from the first `row_count` sequences to the next `column_count`."""
    out = np.empty((row_count, column_count))
    cells_per_tile = min(_TILE_CELLS, _TILE_NANOSECONDS / comparison.pair_nanoseconds, out.size / 8)
    tile_width = comparison.lane_count * max(
        1, int(cells_per_tile / row_count / comparison.lane_count)
    )
    tile_height = _choose_tile_height(comparison, tile_width)

    def compute_tile(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        out[rows, columns] = comparison.compute_tile(rows, _shift_slice(columns, row_count))

    tiles = [
        (rows, columns)
        for columns in split_range(column_count, tile_width)
        for rows in split_range(row_count, tile_height)
    ]
    run_blocks(compute_tile, tiles, description="Computing distances")
    return out


def _choose_tile_height(comparison: PreparedMeasure, tile_width: int) -> float:
    cell_count = min(_TILE_CELLS * 4, _TILE_NANOSECONDS / comparison.pair_nanoseconds)
    return max(16, cell_count / tile_width)


def _shift_slice(span: slice, offset: int) -> slice:
    return slice(span.start + offset, span.stop + offset)
