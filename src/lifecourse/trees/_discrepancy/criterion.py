"""The sum of squares that each candidate split explains, for many permutations at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.runtime.simd import (
    allocate_workspace,
    get_lane_count,
    load,
    splat,
    store,
    where,
)
from lifecourse._core.typing import AnyArray, BoolArray, FloatArray, IndexArray
from lifecourse.pairwise.reductions.matvec import iterate_upper_bands
from lifecourse.pairwise.reductions.sum_of_squares import SumOfSquares, sum_by_level
from lifecourse.trees._split_candidates import MAX_EXHAUSTIVE_LEVELS, build_subset_masks

# With more ordered levels, one pass over the pairs is faster than a matrix product for each level.
_MAX_MULTIPLIED_LEVELS = 12
_MAX_PRODUCT_CELLS = 8_000_000


@dataclass(frozen=True, eq=False)
class CaseVariable:
    """Each case's level, and the minimum weight of each side of a split."""

    codes: AnyArray
    level_count: int
    is_ordered: bool
    min_weight: float

    @classmethod
    def from_codes(
        cls, codes: AnyArray, level_count: int, *, is_ordered: bool, min_weight: float
    ) -> Self:
        """Store `codes` in 16 bits if they fit, which makes permuting them faster."""
        dtype = np.int16 if level_count < 2**15 else np.intp
        return cls(codes.astype(dtype), level_count, is_ordered, min_weight)

    @property
    def product_count(self) -> int:
        """How many levels are multiplied by the matrix. One that is never on the left is not."""
        if self.is_ordered:
            return self.level_count - 1 if self.level_count <= _MAX_MULTIPLIED_LEVELS else 0
        is_exhaustive = self.level_count <= MAX_EXHAUSTIVE_LEVELS
        return self.level_count - 1 if is_exhaustive else self.level_count


@dataclass(frozen=True, eq=False)
class SplitScores:
    """The candidate splits (columns) of a variable under each permutation (rows).

    Attributes
    ----------
    gains, test_statistics
        The explained sum of squares, and its standardised form; -1 if a split is not allowed.
    left_levels
        For unordered categories, the levels that each candidate sends left.
    """

    gains: FloatArray
    test_statistics: FloatArray
    left_levels: BoolArray | None


def score_splits(
    squares: SumOfSquares, variables: list[CaseVariable], permutations: IndexArray
) -> list[SplitScores]:
    """Return the scores of each variable's candidate splits under each of `permutations`."""
    weights = squares.cases.weights
    case_values = allocate_workspace(len(weights))
    case_values[:, 0] = weights
    case_values[:, 1] = weights * squares.distance_sums
    case_values[:, 2] = squares.null_variances
    scores = []
    for batch in _batch_variables(variables, len(permutations) * squares.matrix.row_count):
        batch_codes = [variable.codes.take(permutations) for variable in batch]
        tables = _sum_distances_between_levels(squares, batch, batch_codes)
        for variable, codes, table in zip(batch, batch_codes, tables, strict=True):
            sum_vectors = allocate_workspace(len(codes), variable.level_count)
            _accumulate_vectors_by_level(codes, case_values, sum_vectors)
            level_sums = np.moveaxis(sum_vectors[..., :3], -1, 0)
            scores.append(_score_variable(squares, variable, codes, level_sums, table))
    return scores


def _batch_variables(
    variables: list[CaseVariable], cells_per_product: int
) -> Iterator[list[CaseVariable]]:
    """Yield batches of consecutive variables that need only one pass over the matrix."""
    batch: list[CaseVariable] = []
    for variable in variables:
        product_count = sum(member.product_count for member in [*batch, variable])
        if batch and product_count * cells_per_product > _MAX_PRODUCT_CELLS:
            yield batch
            batch = []
        batch.append(variable)
    yield batch


def _sum_distances_between_levels(
    squares: SumOfSquares, variables: list[CaseVariable], codes: list[AnyArray]
) -> list[FloatArray]:
    """Return the weighted distances between each two multiplied levels, by permutation."""
    permutation_count = len(codes[0])
    product_counts = [variable.product_count for variable in variables]
    tables = [np.zeros((permutation_count, count, count)) for count in product_counts]
    variable_indices = np.flatnonzero(product_counts)
    if not len(variable_indices):
        return tables
    offsets = build_offsets(np.array(product_counts))
    block_size = _MAX_PRODUCT_CELLS / (offsets[-1] * squares.matrix.row_count)
    for block in split_range(permutation_count, block_size):
        subsets = squares.build_variable_subsets(
            [codes[index][block] for index in variable_indices],
            [product_counts[index] for index in variable_indices],
        )
        products = squares.multiply(subsets, upper=True)
        for index in variable_indices:
            cases = (codes[index][block], squares.unique_indices, squares.cases.weights)
            _accumulate_products_by_level(cases, products, offsets[index], tables[index][block])
    return [table + table.mT for table in tables]


def _score_variable(
    squares: SumOfSquares,
    variable: CaseVariable,
    codes: AnyArray,
    level_sums: FloatArray,
    table: FloatArray,
) -> SplitScores:
    """Score one variable. `level_sums` holds weights, distance sums and null variances by level."""
    total_weight = len(squares.cases)
    left_levels = None
    if variable.is_ordered:
        left_weight, left_to_all, left_variance = level_sums.cumsum(axis=-1)[..., :-1]
        if variable.product_count:
            within_left = table.cumsum(axis=1).cumsum(axis=2).diagonal(axis1=1, axis2=2)
        else:
            within_left = _sum_distances_left_of_cuts(squares, codes, variable.level_count)
    else:
        if variable.level_count <= MAX_EXHAUSTIVE_LEVELS:
            left_levels = build_subset_masks(variable.level_count)[None]
        else:
            left_levels = _cut_along_principal_coordinate(table, level_sums[0])
        left_weight, left_to_all, left_variance = (left_levels @ level_sums[..., None])[..., 0]
        multiplied_levels = left_levels[..., : variable.product_count]
        within_left = ((multiplied_levels @ table) * multiplied_levels).sum(axis=-1)
    right_weight = total_weight - left_weight
    is_allowed = np.minimum(left_weight, right_weight) >= max(variable.min_weight, 1e-9)
    with np.errstate(divide="ignore", invalid="ignore"):
        # The squared norm of the left side's sum of centred points, over the harmonic weight.
        squared_norm = (
            left_to_all * left_weight / total_weight
            - within_left / 2
            - squares.total * left_weight**2 / total_weight
        )
        gains = statistics = squared_norm * total_weight / (left_weight * right_weight)
        if squares.has_unequal_weights:
            right_variance = squares.null_variances.sum() - left_variance
            statistics = gains / (
                left_variance * (1 / left_weight - 1 / total_weight)
                + right_variance * (1 / right_weight - 1 / total_weight)
            )
    return SplitScores(
        np.where(is_allowed, gains, -1), np.where(is_allowed, statistics, -1), left_levels
    )


def _cut_along_principal_coordinate(table: FloatArray, level_weights: FloatArray) -> BoolArray:
    """Return the cuts of the levels, sorted by their centroids' first principal coordinate."""
    weights = np.maximum(level_weights, 1e-12)
    mean_distances = table / (weights[:, :, None] * weights[:, None, :])
    proportions = weights / weights.sum(axis=1, keepdims=True)
    row_means = mean_distances @ proportions[..., None]
    centered = row_means + row_means.mT - mean_distances - proportions[:, None, :] @ row_means
    root_weights = np.sqrt(weights)
    eigenvectors = np.linalg.eigh(centered * root_weights[:, :, None] * root_weights[:, None, :])[1]
    ranks = (eigenvectors[..., -1] / root_weights).argsort(axis=1).argsort(axis=1)
    return np.asarray(ranks[:, None, :] <= np.arange(table.shape[-1] - 1)[:, None])


def _sum_distances_left_of_cuts(
    squares: SumOfSquares, codes: AnyArray, level_count: int
) -> FloatArray:
    """Return, for each cut, the weighted sum of distances over the ordered pairs on its left."""
    order = np.argsort(squares.unique_indices, kind="stable")
    unique_indices = squares.unique_indices[order]
    weights = squares.cases.weights[order]
    block_size = 2 * get_lane_count(float)
    blocks = split_range(len(codes), block_size)
    workspace = allocate_workspace(2, len(blocks), len(order), 2)
    ranks, sums = workspace.reshape(2, len(blocks), -1, block_size)
    for block_ranks, block in zip(ranks, blocks, strict=True):
        block_ranks[:, : block.stop - block.start] = codes[block, order].T
    for rows, band in iterate_upper_bands(squares.matrix, squares.squared):
        start, stop = unique_indices.searchsorted([rows.start, rows.stop])
        band_indices = unique_indices[start:] - rows.start
        for block_ranks, block_sums in zip(ranks[:, start:], sums[:, start:], strict=True):
            _accumulate_pairs_by_rank(
                band, stop - start, band_indices, weights[start:], block_ranks, block_sums
            )
    case_sums = sums.mT.reshape(-1, len(order))[: len(codes)]
    level_sums = sum_by_level(codes[:, order], case_sums, level_count)
    return np.asarray(2 * level_sums.cumsum(axis=1)[:, :-1])


@kernel
def _accumulate_vectors_by_level(codes: AnyArray, values: FloatArray, out: FloatArray) -> None:
    for case in range(codes.shape[1]):
        vector = load(values, case)
        for row in range(len(codes)):  # innermost, so that consecutive additions are independent
            index = row * out.shape[1] + codes[row, case]
            store(out, index, load(out, index) + vector)


@kernel
def _accumulate_products_by_level(
    cases: tuple[AnyArray, IndexArray, FloatArray],
    products: FloatArray,
    offset: int,
    out: FloatArray,
) -> None:
    codes, unique_indices, weights = cases
    for row in range(len(codes)):
        for level in range(out.shape[1]):
            product = products[row, offset + level]
            if out.shape[1] == 1:  # the most frequent case; a sum in a register is much faster
                total = 0.0
                for case in range(len(unique_indices)):
                    weight = weights[case] * (codes[row, case] == 0)
                    total += weight * product[np.uintp(unique_indices[case])]
                out[row, 0, 0] = total
                continue
            for case in range(len(unique_indices)):
                code = codes[row, case]
                if code < out.shape[1]:
                    out[row, level, code] += weights[case] * product[unique_indices[case]]


@kernel
def _accumulate_pairs_by_rank(
    band: FloatArray,
    band_case_count: int,
    band_indices: IndexArray,
    weights: FloatArray,
    ranks: FloatArray,
    sums: FloatArray,
) -> None:
    """Add each pair's weighted distance to the case with the higher rank.

    Each case has two vectors, the low and the high one, with one permutation in each lane.
    """
    zero = splat(sums, 0)
    for i in range(band_case_count):
        distances = band[band_indices[i]]
        low_sum = high_sum = zero
        low_ranks, high_ranks = load(ranks, 2 * i), load(ranks, 2 * i + 1)
        for j in range(i + 1, len(band_indices)):
            index = np.uintp(j)
            distance = weights[i] * weights[index] * distances[np.uintp(band_indices[index])]
            is_low_above = low_ranks < load(ranks, 2 * j)
            is_high_above = high_ranks < load(ranks, 2 * j + 1)
            store(sums, 2 * j, load(sums, 2 * j) + where(is_low_above, distance, zero))
            store(sums, 2 * j + 1, load(sums, 2 * j + 1) + where(is_high_above, distance, zero))
            low_sum = low_sum + where(is_low_above, zero, distance)
            high_sum = high_sum + where(is_high_above, zero, distance)
        store(sums, 2 * i, load(sums, 2 * i) + low_sum)
        store(sums, 2 * i + 1, load(sums, 2 * i + 1) + high_sum)
