"""The candidate splits of one predictor in one node, and sums over their left sides."""

from dataclasses import dataclass

import numpy as np

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.typing import AnyArray, BoolArray, FloatArray, IndexArray, Int32Array
from lifecourse.trees._predictors import Predictor
from lifecourse.trees._splits import Split

MAX_EXHAUSTIVE_LEVELS = 10
"""Up to this many categories, every subset is a candidate. More are sorted and cut in order."""


@dataclass(frozen=True, eq=False)
class LevelScan:
    """The levels of a predictor that occur in a node, in the order in which they are searched.

    Attributes
    ----------
    is_ordered
        Whether the candidates are the cuts between consecutive levels, or else all subsets.
    rows, stops
        The node's rows, level by level, and the exclusive end of each level among them.
    """

    predictor: Predictor
    levels: Int32Array
    is_ordered: bool
    rows: Int32Array
    stops: Int32Array

    @property
    def is_nominal(self) -> bool:
        """Whether any subset of levels may go left, even if they were sorted to find the best."""
        return self.predictor.predictor_type == "category" and len(self.levels) > 2

    @property
    def needs_sorting(self) -> bool:
        """Whether there are too many subsets for an exhaustive search."""
        return not self.is_ordered and len(self.levels) > MAX_EXHAUSTIVE_LEVELS

    def get_level_indices(self, rows: IndexArray) -> IndexArray:
        """Return the index into `levels` of each of `rows`."""
        order = np.argsort(self.levels)
        return order[np.searchsorted(self.levels[order], self.predictor.codes[rows])]

    def sort_levels(self, keys: FloatArray) -> LevelScan:
        """Return the ordered scan of these levels, sorted by one key for each."""
        order = np.argsort(keys, kind="stable")
        row_counts = np.diff(self.stops, prepend=0)[order]
        stops = np.cumsum(row_counts, dtype=np.int32)
        indices = np.arange(len(self.rows)) + np.repeat(self.stops[order] - stops, row_counts)
        return LevelScan(self.predictor, self.levels[order], True, self.rows[indices], stops)

    def sum_by_level(self, values: FloatArray) -> FloatArray:
        """Return the sums by level (columns) of each of the 1, 3 or 4 columns of `values`."""
        out = np.empty((values.shape[1], len(self.levels)))
        accumulate_level_sums(self.rows, self.stops, values, out)
        return out

    def tabulate(
        self, categories: Int32Array, weights: FloatArray, category_count: int
    ) -> FloatArray:
        """Return the weight of each category (rows) at each level (columns)."""
        out = np.zeros((category_count, len(self.levels)))
        _accumulate_table(self.rows, self.stops, categories, weights, out)
        return out

    def sum_left_sides(self, level_sums: FloatArray) -> FloatArray:
        """Reduce the last axis from sums by level to sums over each candidate's left side."""
        if self.is_ordered:
            return level_sums[..., :-1].cumsum(axis=-1)
        return np.asarray(level_sums @ build_subset_masks(len(self.levels)).T)

    def get_left_levels(self, candidate_index: int) -> BoolArray:
        """Return a mask of the levels that a candidate sends left."""
        if self.is_ordered:
            return np.arange(len(self.levels)) <= candidate_index
        return np.asarray(build_subset_masks(len(self.levels))[candidate_index])

    def expand_to_rows(self, level_values: AnyArray) -> AnyArray:
        """Return a value for each of `rows`, given one for each level."""
        return np.repeat(level_values, np.diff(self.stops, prepend=0), axis=0)

    def build_split(self, left_levels: BoolArray, *, is_left_larger: bool) -> Split:
        """Return the rule for `left_levels`, mirrored if needed so the lowest level goes left."""
        if not left_levels[self.levels.argmin()]:
            left_levels = ~left_levels
            is_left_larger = not is_left_larger
        return self.predictor.build_split(
            self.levels[left_levels], self.levels[~left_levels], is_left_larger=is_left_larger
        )


def build_subset_masks(level_count: int) -> BoolArray:
    """Return one row for each non-empty subset of the levels that excludes the last level."""
    bit_patterns = np.arange(1, 2 ** (level_count - 1))[:, None]
    return np.asarray(bit_patterns >> np.arange(level_count) & 1, bool)


@kernel
def accumulate_level_sums(
    rows: Int32Array, stops: Int32Array, values: FloatArray, out: FloatArray
) -> None:
    """Write `LevelScan.sum_by_level` to `out`. Other kernels call this."""
    start = 0
    column_count = values.shape[1]
    for level in range(len(stops)):
        first_sum = second_sum = third_sum = last_sum = 0.0
        for index in range(start, stops[level]):
            row_values = values[np.uintp(rows[np.uintp(index)])]
            first_sum += row_values[0]
            if column_count > 1:
                second_sum += row_values[1]
                third_sum += row_values[2]
                last_sum += row_values[column_count - 1]
        out[0, level] = first_sum
        start = stops[level]
        if column_count > 1:
            out[1, level] = second_sum
            out[2, level] = third_sum
            out[column_count - 1, level] = last_sum


@kernel
def _accumulate_table(
    rows: Int32Array,
    stops: Int32Array,
    categories: Int32Array,
    weights: FloatArray,
    out: FloatArray,
) -> None:
    level = 0
    for index in range(len(rows)):
        level += index == stops[level]
        row = np.uintp(rows[index])
        out[np.uintp(categories[row]), level] += weights[row]
