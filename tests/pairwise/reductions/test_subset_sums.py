"""The subset products of the permutation tests, compared with the square matrix."""

import numpy as np
import pytest
from scipy.spatial.distance import squareform

from lifecourse import thread_limit
from lifecourse.pairwise.reductions.subset_sums import CaseSubsets
from lifecourse.pairwise.storage.condensed import CondensedMatrix
from tests.reference import assert_close


@pytest.mark.parametrize(
    ("row_count", "case_count"), [(1, 3), (7, 7), (33, 81), (300, 250), (530, 700), (9, 90)]
)
@pytest.mark.parametrize(("upper", "squared", "threads"), [(True, False, 1), (False, True, 3)])
def test_products_equal_those_with_the_square_matrix(
    row_count, case_count, upper, squared, threads, monkeypatch
):
    monkeypatch.setattr("lifecourse.pairwise.reductions.subset_sums._MIN_PARALLEL_OPERATIONS", 0)
    generator = np.random.default_rng(row_count)
    values = generator.random(row_count * (row_count - 1) // 2)
    unique_indices = generator.integers(row_count, size=case_count)
    weights = generator.random(case_count)
    codes = [generator.integers(count, size=(11, case_count)) for count in (2, 4)]
    level_counts = [1, 3]
    subsets = CaseSubsets(codes, level_counts, unique_indices, weights)
    with thread_limit(threads):
        actual = subsets.multiply(CondensedMatrix(values, row_count), squared=squared, upper=upper)
    square = squareform(values ** (1 + squared))
    members = [
        variable_codes == level
        for variable_codes, count in zip(codes, level_counts, strict=True)
        for level in range(count)
    ]
    expected = (
        np.stack(members, axis=1) * weights @ (np.tril(square) if upper else square)[unique_indices]
    )
    assert_close(actual, expected)
