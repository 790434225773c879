"""A node's rows sorted by every predictor. Its children inherit the order without sorting."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import AnyArray, BoolArray, Int32Array
from lifecourse.trees._predictors import Predictor
from lifecourse.trees._split_candidates import LevelScan

type _PresortArrays = tuple[Int32Array, Int32Array, Int32Array, Int32Array]


@dataclass(frozen=True, eq=False)
class PresortedRows:
    """The `rows`, `levels` and `stops` of every predictor's `LevelScan`, concatenated.

    The levels of predictor p are `levels[level_offsets[p]:level_offsets[p + 1]]`.
    """

    predictors: list[Predictor]
    row_count: int
    rows: Int32Array
    levels: Int32Array
    stops: Int32Array
    level_offsets: Int32Array

    @classmethod
    def from_predictors(cls, predictors: list[Predictor]) -> Self:
        """Sort all rows, after checking the memory that growing a tree on them needs."""
        row_count = len(predictors[0].codes)
        check_memory(
            row_count * (100 + 40.0 * len(predictors)),
            job="The tree",
            hint="Use fewer predictors, or a random sample.",
        )
        stops = [np.cumsum(np.bincount(predictor.codes)) for predictor in predictors]
        level_counts = [len(predictor_stops) for predictor_stops in stops]
        return cls(
            predictors=predictors,
            row_count=row_count,
            rows=np.concatenate(list(map(_sort_rows, predictors)), dtype=np.int32),
            levels=np.concatenate([np.arange(count) for count in level_counts], dtype=np.int32),
            stops=np.concatenate(stops, dtype=np.int32),
            level_offsets=build_offsets(np.array(level_counts)).astype(np.int32),
        )

    def build_scans(self) -> list[LevelScan]:
        """Return a scan for each predictor that varies.

        An ordered predictor with missing values has two: with those last, and with those first.
        """
        scans = []
        offsets = self.level_offsets.tolist()
        for index, predictor in enumerate(self.predictors):
            start, stop = offsets[index], offsets[index + 1]
            if stop - start < 2:
                continue
            rows = self.rows[index * self.row_count :][: self.row_count]
            levels = self.levels[start:stop]
            is_ordered = predictor.predictor_type != "category" or len(levels) == 2
            scan = LevelScan(predictor, levels, is_ordered, rows, self.stops[start:stop])
            scans.append(scan)
            if is_ordered and len(levels) > 2 and levels[-1] == predictor.missing_code:
                scans.append(scan.sort_levels(1.0 - (levels == predictor.missing_code)))
        return scans

    def partition(
        self, goes_left: BoolArray, left_count: int
    ) -> tuple[PresortedRows, PresortedRows]:
        """Return the `left_count` rows that go left, and the others."""
        left = self._allocate_child(left_count)
        right = self._allocate_child(self.row_count - left_count)
        _partition_rows(self._arrays, goes_left, left._arrays, right._arrays)
        return left, right

    @property
    def _arrays(self) -> _PresortArrays:
        return self.rows, self.levels, self.stops, self.level_offsets

    def _allocate_child(self, row_count: int) -> PresortedRows:
        """Allocate one extra element in each array, which the branch-free kernel overwrites."""
        predictor_count = len(self.predictors)
        level_ranges = pairwise(self.level_offsets.tolist())
        max_level_count = sum(min(row_count, stop - start) for start, stop in level_ranges)
        return PresortedRows(
            predictors=self.predictors,
            row_count=row_count,
            rows=np.empty(predictor_count * row_count + 1, np.int32),
            levels=np.empty(max_level_count + 1, np.int32),
            stops=np.empty(max_level_count + 1, np.int32),
            level_offsets=np.zeros(predictor_count + 1, np.int32),
        )


def _sort_rows(predictor: Predictor) -> AnyArray:
    """Return the stable sort order of the predictor's codes."""
    codes = predictor.codes.astype(np.min_scalar_type(predictor.missing_code))
    if codes.itemsize <= 2:  # NumPy uses a radix sort for these
        return np.argsort(codes, kind="stable")
    return np.sort(codes.astype(np.int64) << 32 | np.arange(len(codes))) & 2**32 - 1


@kernel
def _partition_rows(
    parent: _PresortArrays, goes_left: BoolArray, left: _PresortArrays, right: _PresortArrays
) -> None:
    """Write each row and level to both children, and advance in one only: this needs no branch."""
    rows, levels, stops, level_offsets = parent
    left_rows, left_levels, left_stops, left_offsets = left
    right_rows, right_levels, right_stops, right_offsets = right
    index = left_row_count = left_level_count = right_level_count = 0
    for predictor in range(len(level_offsets) - 1):
        origin = index
        left_origin = left_row_count
        for level in range(level_offsets[predictor], level_offsets[predictor + 1]):
            start = index
            stop = origin + stops[np.uintp(level)]
            left_start = left_row_count
            for index in range(start, stop):
                row = rows[np.uintp(index)]
                left_rows[np.uintp(left_row_count)] = row
                right_rows[np.uintp(index - left_row_count)] = row
                left_row_count += goes_left[np.uintp(row)]
            index = stop
            left_index = np.uintp(left_level_count)
            right_index = np.uintp(right_level_count)
            left_levels[left_index] = right_levels[right_index] = levels[np.uintp(level)]
            left_stops[left_index] = left_row_count - left_origin
            right_stops[right_index] = stop - origin - left_row_count + left_origin
            left_level_count += left_row_count > left_start
            right_level_count += left_row_count - left_start < stop - start
        left_offsets[predictor + 1] = left_level_count
        right_offsets[predictor + 1] = right_level_count
