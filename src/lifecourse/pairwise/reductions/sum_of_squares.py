"""The sum of squares that distances define, for the cases of a permutation test."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._stats.permutation import PermutationSample
from lifecourse.pairwise.reductions.matvec import multiply_matrix
from lifecourse.pairwise.reductions.subset_sums import CaseSubsets
from lifecourse.pairwise.storage.condensed import CondensedMatrix


@dataclass(frozen=True, eq=False)
class SumOfSquares:
    """Cases and their distances, treated as weighted points around a centroid.

    Attributes
    ----------
    unique_indices
        Each case's row in `matrix`.
    distance_sums
        Each case's weighted sum of distances to all cases.
    total
        The total sum of squares: the weighted sum over pairs, divided by the total weight.
    """

    matrix: CondensedMatrix
    squared: bool
    cases: PermutationSample
    unique_indices: IndexArray
    distance_sums: FloatArray
    total: float

    @classmethod
    def from_cases(
        cls,
        matrix: CondensedMatrix,
        unique_indices: IndexArray,
        cases: PermutationSample,
        *,
        squared: bool,
    ) -> SumOfSquares:
        """Compute the sums for `cases`, which lie at the rows `unique_indices` of `matrix`."""
        weights = np.bincount(unique_indices, cases.weights, matrix.row_count)
        distance_sums = multiply_matrix(matrix, weights[None], squared=squared)[0][unique_indices]
        total = float((cases.weights * distance_sums).sum()) / (2 * len(cases))
        return cls(matrix, squared, cases, unique_indices, distance_sums, total)

    @property
    def has_unequal_weights(self) -> bool:
        """Whether the weights of the cases differ."""
        return bool(np.ptp(self.cases.weights) > 1e-12)

    @cached_property
    def null_variances(self) -> FloatArray:
        """Each case's squared weight times its squared distance to the centroid.

        Under the null hypothesis, the expected explained sum of squares of a set of cases is
        proportional to the sum of these. With unequal weights, tests divide by that sum, so that
        they keep their level even if weights are associated with groups. A case with a large weight
        attracts the centroid, which the leverage correction undoes.
        """
        case_count = len(self.cases)
        proportions = self.cases.weights / case_count
        to_centroid = np.maximum(self.distance_sums - self.total, 1e-9 * self.total) / case_count
        leverage_correction = np.maximum(1 - 2 * proportions + (proportions**2).sum(), 1e-9)
        return np.asarray(self.cases.weights**2 * to_centroid / leverage_correction)

    def build_level_subsets(self, codes: AnyArray, level_count: int) -> CaseSubsets:
        """Return, for each row of `codes`, the cases at each of the first `level_count` levels."""
        return self.build_variable_subsets([codes], [level_count])

    def build_variable_subsets(
        self, codes: Sequence[AnyArray], level_counts: Sequence[int]
    ) -> CaseSubsets:
        """Return `build_level_subsets` for several variables, with their levels concatenated."""
        return CaseSubsets(codes, level_counts, self.unique_indices, self.cases.weights)

    def sum_by_sequence(self, values: FloatArray) -> FloatArray:
        """Return the weighted sums of `values`, one for each case on the last axis, by sequence."""
        order = np.argsort(self.unique_indices, kind="stable")
        sorted_indices = self.unique_indices[order]
        starts = np.flatnonzero(np.diff(sorted_indices, prepend=-1))
        weighted_values = (values * self.cases.weights)[..., order]
        out = np.zeros((*values.shape[:-1], self.matrix.row_count))
        out[..., sorted_indices[starts]] = np.add.reduceat(weighted_values, starts, axis=-1)
        return out

    def multiply(self, vectors: FloatArray | CaseSubsets, *, upper: bool = False) -> FloatArray:
        """Return `multiply_matrix` for stacks of vectors, or for the weight vectors of subsets."""
        if isinstance(vectors, CaseSubsets):
            return vectors.multiply(self.matrix, squared=self.squared, upper=upper)
        flat_vectors = vectors.reshape(-1, self.matrix.row_count)
        products = multiply_matrix(self.matrix, flat_vectors, squared=self.squared, upper=upper)
        return products.reshape(vectors.shape)


def sum_by_level(codes: AnyArray, values: FloatArray, level_count: int) -> FloatArray:
    """Return, for each row of `codes`, the sum of `values` (one row, or one each) by level."""
    out = np.zeros((len(codes), level_count))
    value_rows = np.ascontiguousarray(np.atleast_2d(values), np.float64)
    _accumulate_by_level(np.ascontiguousarray(codes, np.intp), value_rows, out)
    return out


@kernel
def _accumulate_by_level(codes: IndexArray, values: FloatArray, out: FloatArray) -> None:
    for row in range(len(codes)):
        row_values = values[row % len(values)]
        for case in range(len(row_values)):
            out[row, np.uintp(codes[row, case])] += row_values[case]
