"""Weighted sums of the distances from many subsets of the same cases to every unique sequence.

Five cases have only 32 subsets. With a lookup table of their sums, one addition replaces five
multiplications and additions: the method of four Russians (Arlazarov and others 1970).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.parallel import get_thread_count, run_blocks, split_range
from lifecourse._core.runtime.simd import allocate_workspace, get_lane_count, load, splat, store
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.pairwise.reductions.matvec import iterate_upper_bands, multiply_matrix
from lifecourse.pairwise.storage.condensed import CondensedMatrix

_CASES_PER_TABLE = 5
_TABLE_SIZE = 2**_CASES_PER_TABLE
_TABLES_PER_CHUNK = 8  # which fit in the cache together
_CASES_PER_CHUNK = _CASES_PER_TABLE * _TABLES_PER_CHUNK
_VECTOR_COUNT = 4
_LANE_COUNT = _VECTOR_COUNT * get_lane_count(float)  # matrix rows processed at once
_MIN_PARALLEL_OPERATIONS = 3e8  # subsets times cells, about a millisecond
# With more, aggregating the cases of each sequence saves more time than the tables do.
_MAX_CASES_PER_SEQUENCE = 5


@dataclass(frozen=True, eq=False)
class CaseSubsets:
    """The subsets of cases at the levels of categorical variables, under several permutations.

    Attributes
    ----------
    codes
        For each variable, the level of each case (columns) in each permutation (rows).
    level_counts
        For each variable, how many of its first levels define a subset.
    unique_indices, weights
        Each case's row in the distance matrix, and its weight.
    """

    codes: Sequence[AnyArray]
    level_counts: Sequence[int]
    unique_indices: IndexArray
    weights: FloatArray

    @property
    def shape(self) -> tuple[int, int]:
        """The number of permutations, and of subsets in each."""
        return len(self.codes[0]), sum(self.level_counts)

    def multiply(self, matrix: CondensedMatrix, *, squared: bool, upper: bool) -> FloatArray:
        """Return `multiply_matrix` for each subset's vector of weights by unique sequence."""
        subset_count = self.shape[0] * self.shape[1]
        if subset_count == 1 or len(self.weights) > _MAX_CASES_PER_SEQUENCE * matrix.row_count:
            vectors = self._build_weight_vectors(matrix.row_count).reshape(subset_count, -1)
            products = multiply_matrix(matrix, vectors, squared=squared, upper=upper)
            return products.reshape(*self.shape, -1)
        order = np.argsort(self.unique_indices, kind="stable")
        packed = _PackedSubsets(
            self._build_bitmasks(order), self.unique_indices[order], self.weights[order]
        )
        out = np.zeros((subset_count, matrix.row_count))
        for rows, band in iterate_upper_bands(matrix, squared):
            packed.accumulate(band, rows.start, out)
            if not upper:
                packed.accumulate(band.T, rows.start, out)
        return out.reshape(*self.shape, -1)

    def _build_weight_vectors(self, row_count: int) -> FloatArray:
        out = np.zeros((*self.shape, row_count))
        offset = 0
        for codes, level_count in zip(self.codes, self.level_counts, strict=True):
            _scatter_weights(
                _to_int16(codes), offset, level_count, self.unique_indices, self.weights, out
            )
            offset += level_count
        return out

    def _build_bitmasks(self, order: IndexArray) -> NDArray[np.uint8]:
        """Return, for each chunk, subset and table, a membership bit for each of its cases."""
        chunk_count = -(-len(order) // _CASES_PER_CHUNK)
        out = np.empty((chunk_count, *self.shape, _TABLES_PER_CHUNK), np.uint8)
        buffer = np.full(chunk_count * _CASES_PER_CHUNK, -1, np.int16)
        offset = 0
        for codes, level_count in zip(self.codes, self.level_counts, strict=True):
            _pack_bitmasks(_to_int16(codes), offset, level_count, order, buffer, out)
            offset += level_count
        return out.reshape(chunk_count, -1, _TABLES_PER_CHUNK)


@dataclass(frozen=True, eq=False)
class _PackedSubsets:
    """The cases sorted by unique sequence, with the subsets as bitmasks."""

    bitmasks: NDArray[np.uint8]
    unique_indices: IndexArray
    weights: FloatArray

    def accumulate(self, block: FloatArray, origin: int, out: FloatArray) -> None:
        """Add the products with a block of the matrix whose first cell is (origin, origin)."""
        accumulate_rows = partial(self._accumulate_rows, block, origin, out)
        if get_thread_count() == 1 or len(out) * block.size < _MIN_PARALLEL_OPERATIONS:
            accumulate_rows(slice(0, len(block)))
        else:
            blocks = split_range(len(block), 2 * _LANE_COUNT * max(1, len(block) // block.shape[1]))
            run_blocks(accumulate_rows, blocks, description="Summing distances")

    def _accumulate_rows(
        self, block: FloatArray, origin: int, out: FloatArray, rows: slice
    ) -> None:
        tables = allocate_workspace(_TABLES_PER_CHUNK * _TABLE_SIZE, _VECTOR_COUNT)
        sums = allocate_workspace(len(out), _VECTOR_COUNT)
        _accumulate_products(
            (self.bitmasks, self.unique_indices, self.weights),
            block,
            (origin, rows.start, rows.stop),
            tables.reshape(-1, _LANE_COUNT),
            sums.reshape(-1, _LANE_COUNT),
            out,
        )


def _to_int16(codes: AnyArray) -> NDArray[np.int16]:
    return np.ascontiguousarray(codes, np.int16)


@kernel
def _scatter_weights(
    codes: NDArray[np.int16],
    offset: int,
    level_count: int,
    unique_indices: IndexArray,
    weights: FloatArray,
    out: FloatArray,
) -> None:
    for row in range(len(codes)):
        for case in range(len(unique_indices)):
            if codes[row, case] < level_count:
                out[row, offset + codes[row, case], unique_indices[case]] += weights[case]


@kernel
def _pack_bitmasks(
    codes: NDArray[np.int16],
    offset: int,
    level_count: int,
    order: IndexArray,
    buffer: NDArray[np.int16],
    out: NDArray[np.uint8],
) -> None:
    for row in range(len(codes)):
        for case in range(len(order)):
            buffer[case] = codes[row, np.uintp(order[case])]
        for level in range(level_count):
            for chunk in range(len(out)):
                for table in range(_TABLES_PER_CHUNK):
                    bitmask = 0
                    for bit in range(_CASES_PER_TABLE):
                        case = chunk * _CASES_PER_CHUNK + table * _CASES_PER_TABLE + bit
                        bitmask |= (buffer[np.uintp(case)] == level) << bit
                    out[chunk, row, np.uintp(offset + level), table] = bitmask


@kernel
def _accumulate_products(
    cases: tuple[NDArray[np.uint8], IndexArray, FloatArray],
    block: FloatArray,
    bounds: tuple[int, int, int],
    tables: FloatArray,
    sums: FloatArray,
    out: FloatArray,
) -> None:
    """Sum the rows of `block`, one in each lane, over the columns of each subset."""
    bitmasks, unique_indices, weights = cases
    origin, row_start, row_stop = bounds
    for first_row in range(row_start, row_stop, _LANE_COUNT):
        height = min(_LANE_COUNT, row_stop - first_row)
        for vector in range(len(sums) * _VECTOR_COUNT):
            store(sums, vector, splat(sums, 0))
        for chunk in range(len(bitmasks)):
            start = chunk * _CASES_PER_CHUNK
            stop = min(start + _CASES_PER_CHUNK, len(unique_indices))
            if (
                unique_indices[stop - 1] < origin
                or unique_indices[start] >= origin + block.shape[1]
            ):
                continue
            rows = block[first_row : first_row + height]
            if _fill_tables(rows, origin, unique_indices[start:stop], weights[start:stop], tables):
                _add_table_entries(bitmasks[chunk], tables, sums)
        for subset in range(len(sums)):
            target = out[subset, origin + first_row :]
            for lane in range(height):
                target[lane] += sums[subset, lane]


@inlined
def _fill_tables(
    rows: FloatArray,
    origin: int,
    unique_indices: IndexArray,
    weights: FloatArray,
    tables: FloatArray,
) -> bool:
    """Compute every subset sum of each table's weighted columns; return whether any is not 0."""
    has_nonzero = False
    for case in range(len(unique_indices)):
        base = case // _CASES_PER_TABLE * _TABLE_SIZE
        case_mask = 1 << case % _CASES_PER_TABLE
        column = unique_indices[case] - origin
        entry = tables[base + case_mask]
        if 0 <= column < rows.shape[1]:
            for lane in range(len(rows)):
                entry[lane] = weights[case] * rows[lane, np.uintp(column)]
                has_nonzero |= entry[lane] != 0
        else:
            for lane in range(_LANE_COUNT):
                entry[lane] = 0.0
        for lower_mask in range(1, case_mask):
            for v in range(_VECTOR_COUNT):
                case_sum = load(tables, (base + case_mask) * _VECTOR_COUNT + v)
                lower_sum = load(tables, (base + lower_mask) * _VECTOR_COUNT + v)
                target = (base + case_mask + lower_mask) * _VECTOR_COUNT + v
                store(tables, target, case_sum + lower_sum)
    return has_nonzero


@inlined
def _add_table_entries(bitmasks: NDArray[np.uint8], tables: FloatArray, sums: FloatArray) -> None:
    for subset in range(len(sums)):
        offset = subset * _VECTOR_COUNT
        sum_0 = load(sums, offset)
        sum_1 = load(sums, offset + 1)
        sum_2 = load(sums, offset + 2)
        sum_3 = load(sums, offset + 3)
        for table in range(_TABLES_PER_CHUNK):
            entry = (table * _TABLE_SIZE + bitmasks[subset, table]) * _VECTOR_COUNT
            sum_0 = sum_0 + load(tables, entry)
            sum_1 = sum_1 + load(tables, entry + 1)
            sum_2 = sum_2 + load(tables, entry + 2)
            sum_3 = sum_3 + load(tables, entry + 3)
        store(sums, offset, sum_0)
        store(sums, offset + 1, sum_1)
        store(sums, offset + 2, sum_2)
        store(sums, offset + 3, sum_3)
