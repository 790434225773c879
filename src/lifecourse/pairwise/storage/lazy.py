"""A distance matrix whose values are computed block by block when they are read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from lifecourse._core.messages import Argument, Message
from lifecourse._core.runtime.memory import check_memory, fits_in_memory
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse.measures._base import Batch, Measure, PreparedMeasure
from lifecourse.pairwise.execution.dask import map_on_workers
from lifecourse.pairwise.execution.tiling import compute_rectangle, fill_band
from lifecourse.pairwise.normalization import normalize_comparison
from lifecourse.pairwise.storage.condensed import (
    LARGE_DATA_HINT,
    CondensedMatrix,
    allocate_triangle,
    count_pairs,
    get_band_slice,
    split_into_bands,
)

_CELLS_PER_BLOCK = 4_000_000
_PROBE_SEQUENCE_COUNT = 64  # the sample from which the time per pair is estimated
_MATERIALIZE_HINT = Message(
    t"{LARGE_DATA_HINT} Or keep the matrix on disk, with a directory as {Argument('store')}."
)


@dataclass(frozen=True, eq=False)
class LazyMatrix:
    """A `PairStore` that computes the distances between the sequences of a batch when read.

    After `materialize`, every read is served from the cached matrix, in the same blocks as before.

    Attributes
    ----------
    max_length
        The maximum sequence length in the complete data, by which a subset still normalises.
    client
        A dask client whose workers compute the blocks, or None for the threads of this process.
    """

    batch: Batch
    measure: Measure
    normalize: str | None
    max_length: int
    client: Any = None

    @classmethod
    def from_batch(
        cls, batch: Batch, measure: Measure, normalize: str | None, client: Any = None
    ) -> LazyMatrix:
        """Return the matrix for all sequences of `batch`."""
        return cls(batch, measure, normalize, batch.max_length, client)

    @property
    def row_count(self) -> int:
        """The number of sequences."""
        return len(self.batch.codes)

    @property
    def is_stored(self) -> bool:
        """Always false, so that no method's choice of algorithm depends on earlier calls."""
        return False

    @property
    def is_in_memory(self) -> bool:
        """Always false, like `is_stored`."""
        return False

    @property
    def pending_bytes(self) -> float:
        """The memory that `materialize` would allocate now."""
        return 0.0 if self._cache else 8.0 * count_pairs(self.row_count)

    @cached_property
    def comparison(self) -> PreparedMeasure:
        """The measure prepared for the batch, once in each process."""
        raw_comparison = self.measure.comparison(self.batch)
        return normalize_comparison(raw_comparison, self.batch, self.normalize, self.max_length)

    @cached_property
    def _probe(self) -> PreparedMeasure:
        """The measure prepared for a few sequences that span the range of lengths."""
        order = np.argsort(self.batch.lengths, kind="stable")
        ranks = np.linspace(0, self.row_count - 1, min(self.row_count, _PROBE_SEQUENCE_COUNT))
        return self._select(order[ranks.astype(np.intp)]).comparison

    @property
    def _cache(self) -> CondensedMatrix | None:
        # Not a field, so that `replace` never copies it to another batch or to a dask worker.
        return vars(self).get("_materialized")

    def validate(self) -> None:
        """Raise now, and not at the first read, if the measure does not accept the sequences."""
        _ = self._probe

    def materialize(self) -> CondensedMatrix:
        """Return the complete matrix in memory. It is computed once, and cached."""
        if self._cache:
            return self._cache
        values = allocate_triangle(
            self.row_count, job="The distance matrix", hint=_MATERIALIZE_HINT
        )
        matrix = vars(self)["_materialized"] = self._fill(values)
        return matrix

    def take(self, indices: IndexArray, *, job: str) -> LazyMatrix:
        """Return the lazy submatrix at `indices`, with a copy of any cached values that fits."""
        submatrix = self._select(indices)
        if self._cache and fits_in_memory(submatrix.pending_bytes):
            vars(submatrix)["_materialized"] = self._cache.extract_submatrix(indices, job=job)
        return submatrix

    def extract_submatrix(self, indices: IndexArray, *, job: str) -> CondensedMatrix:
        """Return a new matrix in memory for `indices`, computed in this process."""
        if self._cache:
            return self._cache.extract_submatrix(indices, job=job)
        values = allocate_triangle(len(indices), job=job)
        return replace(self._select(indices), client=None)._fill(values)

    def plan_bands(self) -> list[slice]:
        """Return bands small enough to balance the load, and to lose little if interrupted."""
        pair_nanoseconds = self._probe.pair_nanoseconds
        max_cells = min(_CELLS_PER_BLOCK, count_pairs(self.row_count) / 24, 5e9 / pair_nanoseconds)
        return split_into_bands(self.row_count, max(max_cells, 2e7 / pair_nanoseconds))

    def iterate_bands(
        self, bands: Sequence[slice] | None = None
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield each of `bands`, by default all, with its cells above the diagonal."""
        bands = self.plan_bands() if bands is None else bands
        if self._cache:
            return zip(bands, map(self._cache.get_band, bands), strict=True)
        return zip(bands, self._map_blocks(_compute_band, bands), strict=True)

    def get_rows(self, indices: IndexArray, columns: IndexArray | None = None) -> FloatArray:
        """Return the rows at `indices`, restricted to `columns` if they are provided."""
        columns = np.arange(self.row_count) if columns is None else columns
        check_memory(
            8.0 * len(indices) * len(columns),
            job=f"A table of {len(indices):,} by {len(columns):,} distances",
            hint="Compare with fewer references.",
        )
        out = np.empty((len(indices), len(columns)))
        # The larger set becomes the targets, which fill the lanes of the kernels.
        if len(indices) < len(columns):
            queries, targets, view = indices, columns, out
        else:
            queries, targets, view = columns, indices, out.T
        for block, table in self.map_column_blocks(queries, targets, np.asarray):
            view[:, block] = table
        return out

    def map_column_blocks[Output](
        self, indices: IndexArray, columns: IndexArray, function: Callable[[FloatArray], Output]
    ) -> Iterator[tuple[slice, Output]]:
        """Yield each block of the columns of `get_rows(indices, columns)`, with its `function`."""
        block_width = _CELLS_PER_BLOCK / max(len(indices), self.batch.codes.shape[1])
        blocks = split_range(len(columns), max(block_width, 1024))
        if self._cache:
            rows = self._cache.get_rows(indices)
            return ((block, function(rows.take(columns[block], axis=1))) for block in blocks)
        compute_block = partial(_compute_column_block, indices, function)
        results = self._map_blocks(compute_block, [columns[block] for block in blocks])
        return zip(blocks, results, strict=True)

    def get_tiles(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        """Return, for each `i`, the distances from `rows[i]` to `columns[i]`."""
        if self._cache:
            return self._cache.get_tiles(rows, columns)
        tile_count, height = rows.shape
        stride = height + columns.shape[1]
        comparison = self._select(np.hstack([rows, columns]).ravel()).comparison

        def compute_tile(start: int) -> FloatArray:
            queries, targets = slice(start, start + height), slice(start + height, start + stride)
            return comparison.compute_tile(queries, targets)

        starts = range(0, tile_count * stride, stride)
        return np.array(run_blocks(compute_tile, starts, description="Sampling pairs"))

    def _select(self, indices: IndexArray) -> LazyMatrix:
        return replace(self, batch=self.batch.take(indices))

    def _fill(self, values: FloatArray) -> CondensedMatrix:
        if self.client is None:
            fill_band(self.comparison, self.row_count, slice(0, self.row_count), values)
        else:
            for rows, band in self.iterate_bands():
                values[get_band_slice(self.row_count, rows)] = band
        return CondensedMatrix(values, self.row_count)

    def _map_blocks[Block, Output](
        self, function: Callable[[LazyMatrix, Block], Output], blocks: Sequence[Block]
    ) -> Iterator[Output]:
        """Yield `function(self, block)` for each block in order, from here or from dask workers."""
        with show_progress("Computing distances", len(blocks), hide_nested=len(blocks) > 1) as task:
            if self.client is None:
                results = (function(self, block) for block in blocks)
            else:
                self.validate()  # workers receive no ids, and so cannot name one in an error
                payload = replace(self, batch=self.batch.drop_ids(), client=None)
                results = map_on_workers(self.client, function, payload, blocks, task)
            for result in results:
                yield result
                task.done += 1


def _compute_band(matrix: LazyMatrix, rows: slice) -> FloatArray:
    cells = get_band_slice(matrix.row_count, rows)
    out = np.empty(cells.stop - cells.start)
    return fill_band(matrix.comparison, matrix.row_count, rows, out)


def _compute_column_block[Output](
    indices: IndexArray,
    function: Callable[[FloatArray], Output],
    matrix: LazyMatrix,
    columns: IndexArray,
) -> Output:
    comparison = matrix._select(np.append(indices, columns)).comparison
    return function(compute_rectangle(comparison, len(indices), len(columns)))
