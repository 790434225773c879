"""The statistics of the one-way ANOVA and their permutation tests, on stored or streamed pairs."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from lifecourse._core.messages import Argument
from lifecourse._core.runtime.memory import check_memory, get_available_bytes
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._stats.permutation import (
    PermutationDistribution,
    PermutationSample,
    run_permutation_test,
)
from lifecourse.discrepancy._streaming import (
    PERMUTATIONS_PER_BLOCK,
    STREAMING_BYTES_PER_CASE,
    WithinGroupSums,
)
from lifecourse.pairwise.reductions.matvec import BAND_BYTES_PER_ROW
from lifecourse.pairwise.reductions.sum_of_squares import SumOfSquares, sum_by_level
from lifecourse.pairwise.storage.base import PairStore

STATISTIC_NAMES = ["f", "r2", "bartlett", "levene"]
_SUBSETS_PER_BLOCK = 512  # permutations times groups
_TEMPORARY_BYTES_PER_CASE = 48.0  # for each permutation whose statistics are being computed
_STREAMING_MEMORY_FRACTION = 0.7


@dataclass(frozen=True, eq=False)
class OneWayTest:
    """The sums of squares of a one-way ANOVA, and its permutation tests.

    Attributes
    ----------
    total, within
        The sum of squares of all cases, and of each group.
    statistics
        The statistics in `STATISTIC_NAMES` as usually defined.
    distribution
        The tested statistics, which differ from `statistics` if the weights are unequal.
    """

    total: float
    within: FloatArray
    statistics: FloatArray
    distribution: PermutationDistribution


def run_one_way_test(
    store: PairStore,
    unique_indices: IndexArray,
    cases: PermutationSample,
    codes: IndexArray,
    *,
    stream: bool,
    squared: bool,
    permutations: int,
    seed: int,
) -> OneWayTest:
    """Compare the groups in `codes`. The permutations are the same whether or not `stream`."""
    group_count = int(codes.max()) + 1
    block_size = cases.limit_block_size(1 + _SUBSETS_PER_BLOCK // group_count)
    permute = partial(
        run_permutation_test,
        sample=cases,
        permutations=permutations,
        seed=seed,
        serial=True,
        block_size=block_size,
    )
    job = f"Permuting {len(cases):,} people {permutations:,} times"
    if stream:
        compact_codes = codes.astype(np.min_scalar_type(group_count))
        block_bytes = STREAMING_BYTES_PER_CASE + _TEMPORARY_BYTES_PER_CASE * PERMUTATIONS_PER_BLOCK
        check_memory(
            3.0 * compact_codes.nbytes * permutations + block_bytes * len(cases),
            job=job,
            hint=t"Pass {Argument('exact', False)}, or lower {Argument('permutations')}.",
        )
        permuted_codes = permute(compact_codes.take)
        return _test_streamed(store, unique_indices, cases, permuted_codes, squared)

    # A permutation needs three arrays with a value for each group and unique sequence.
    bytes_per_permutation = (
        _TEMPORARY_BYTES_PER_CASE * len(cases) + 24.0 * (group_count - 1) * store.row_count
    )
    check_memory(
        store.pending_bytes
        + BAND_BYTES_PER_ROW * store.row_count
        + bytes_per_permutation * min(block_size, max(permutations, 1)),
        job=job,
        hint=t"Pass {Argument('exact', False)}, or analyse a random sample.",
    )
    squares = SumOfSquares.from_cases(store.materialize(), unique_indices, cases, squared=squared)

    def summarize(code_rows: IndexArray) -> _GroupMoments:
        group_sums = _sum_within_groups(squares, code_rows, group_count)
        return _GroupMoments.from_sums(squares, code_rows, group_sums, group_count)

    distribution = permute(lambda donors: summarize(codes[donors]).compute_adjusted_statistics())
    observed = summarize(codes[None])
    statistics = observed.compute_statistics()[0]
    return OneWayTest(squares.total, observed.within[0], statistics, distribution)


def _test_streamed(
    store: PairStore,
    unique_indices: IndexArray,
    cases: PermutationSample,
    permuted_codes: PermutationDistribution,
    squared: bool,
) -> OneWayTest:
    """Evaluate as many permutations in each pass over the pairs as the memory budget allows."""
    # Row 0 has all cases in one group, which gives the total. Row 1 has the observed groups.
    observed_codes = permuted_codes.observed
    code_rows = np.vstack([np.zeros_like(observed_codes), observed_codes, permuted_codes.permuted])
    group_count = int(observed_codes.max()) + 1
    available_bytes = _STREAMING_MEMORY_FRACTION * get_available_bytes()
    blocks_per_pass = max(1, int(available_bytes / (STREAMING_BYTES_PER_CASE * len(cases))))
    tables = []
    for pass_rows in split_range(len(code_rows), PERMUTATIONS_PER_BLOCK * blocks_per_pass):
        pass_codes = code_rows[pass_rows]
        sums = WithinGroupSums(store, unique_indices, cases.weights, pass_codes, squared=squared)
        if pass_rows.start == 0:
            distance_sums = sums[0:1][0]
            total = float(cases.weights @ distance_sums) / (2 * len(cases))
            # _GroupMoments does not read the matrix, so it need not be in memory.
            squares = SumOfSquares(store, squared, cases, unique_indices, distance_sums, total)  # type: ignore[arg-type]
        for block in split_range(len(pass_codes), PERMUTATIONS_PER_BLOCK):
            block_codes = pass_codes[block].astype(np.intp)
            moments = _GroupMoments.from_sums(squares, block_codes, sums[block], group_count)
            tables.append(
                (
                    moments.within,
                    moments.compute_statistics(),
                    moments.compute_adjusted_statistics(),
                )
            )
        del sums  # before the next pass allocates its own
    within, statistics, adjusted = (np.vstack(blocks) for blocks in zip(*tables, strict=True))
    distribution = PermutationDistribution(adjusted[1], adjusted[2:])
    return OneWayTest(squares.total, within[1], statistics[1], distribution)


def _sum_within_groups(squares: SumOfSquares, codes: IndexArray, group_count: int) -> FloatArray:
    """Return, for each row of `codes`, each case's weighted sum of distances to its group."""
    # The sums for the last group follow from those for the other groups and for all cases.
    last_code = group_count - 1
    products = squares.multiply(squares.build_level_subsets(codes, last_code))
    last_group_sums = squares.distance_sums - products.sum(axis=1)[:, squares.unique_indices]
    rows = np.arange(len(codes))[:, None]
    other_group_sums = products[rows, np.minimum(codes, last_code - 1), squares.unique_indices]
    return np.where(codes < last_code, other_group_sums, last_group_sums)


@dataclass(frozen=True, eq=False)
class _GroupMoments:
    """Moments of each group (columns), for each row of `codes`.

    Attributes
    ----------
    weights, within
        The group's total weight and its sum of squares.
    deviation_variances
        The weighted variance of its members' distances to its centroid.
    """

    squares: SumOfSquares
    codes: IndexArray
    weights: FloatArray
    within: FloatArray
    deviation_variances: FloatArray

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def from_sums(
        cls, squares: SumOfSquares, codes: IndexArray, group_sums: FloatArray, group_count: int
    ) -> Self:
        """Compute the moments from each case's weighted sum of distances to its group."""
        case_weights = squares.cases.weights
        weights = sum_by_level(codes, case_weights, group_count)
        within = sum_by_level(codes, case_weights * group_sums, group_count) / (2 * weights)
        within = np.where(within > 1e-13 * squares.total, within, 0)
        # A case's distance to the centroid is its mean distance minus the group's variance, and
        # the group's mean of those distances is the variance.
        rows = np.arange(len(codes))[:, None]
        deviations = group_sums / weights[rows, codes] - 2 * (within / weights)[rows, codes]
        squared_deviations = sum_by_level(codes, case_weights * deviations**2, group_count)
        return cls(squares, codes, weights, within, squared_deviations / weights)

    @np.errstate(divide="ignore", invalid="ignore")
    def compute_statistics(self) -> FloatArray:
        """Return the four statistics as TraMineR defines them: a group's size is its weight."""
        group_count = self.weights.shape[1]
        residual_df = len(self.squares.cases) - group_count
        variances = self.within / self.weights
        r2 = 1 - self.within.sum(axis=1) / self.squares.total
        f = r2 / (1 - r2) * residual_df / (group_count - 1)
        bartlett = _compute_bartlett(self.weights - 1, variances)
        levene = self._compute_levene(self.weights, self.weights, variances)
        return np.column_stack([f, r2, bartlett, levene])

    @np.errstate(divide="ignore", invalid="ignore")
    def compute_adjusted_statistics(self) -> FloatArray:
        """Return the four statistics, adjusted for the effect of unequal weights under the null.

        A few large weights make a group's centroid imprecise and bias its variance downward. So
        variances are taken over pairs of different cases, with Kish's (1965) effective sizes.
        """
        squares = self.squares
        statistics = self.compute_statistics()
        if not squares.has_unequal_weights:
            return statistics
        case_count = len(squares.cases)
        group_count = self.weights.shape[1]
        null_variances = sum_by_level(self.codes, squares.null_variances, group_count)
        null_expectation = (null_variances * (1 / self.weights - 1 / case_count)).sum(axis=1)
        f = statistics[:, 0] * (group_count - 1) * squares.total / case_count / null_expectation
        r2 = 1 / (1 + (case_count - group_count) / (group_count - 1) / f)

        squared_weights = sum_by_level(self.codes, squares.cases.weights**2, group_count)
        effective_sizes = self.weights**2 / squared_weights
        df = np.where(effective_sizes > 1 + 1e-9, effective_sizes - 1, 0)
        variances = np.where(df > 0, self.within / self.weights * effective_sizes / df, 0)
        levene = self._compute_levene(effective_sizes, df, variances)
        return np.column_stack([f, r2, _compute_bartlett(df, variances), levene])

    def _compute_levene(
        self, group_sizes: FloatArray, variance_weights: FloatArray, variances: FloatArray
    ) -> FloatArray:
        """Return the F ratio of the cases' distances to the centroids of their groups."""
        group_count = group_sizes.shape[1]
        residual_df = len(self.squares.cases) - group_count
        weight_sums = variance_weights.sum(axis=1, keepdims=True)
        pooled = (variance_weights * variances).sum(axis=1, keepdims=True) / weight_sums
        between = (variance_weights * (variances - pooled) ** 2).sum(axis=1) / (group_count - 1)
        residual = (group_sizes * self.deviation_variances).sum(axis=1) / residual_df
        return np.asarray(between / residual)


def _compute_bartlett(df: FloatArray, variances: FloatArray) -> FloatArray:
    """Return Bartlett's statistic for each row, or NaN if a group has no degrees of freedom."""
    df = np.where(df > 0, df, np.nan)
    total_df = df.sum(axis=1)
    pooled_term = total_df * np.log((df * variances).sum(axis=1) / total_df)
    correction = 1 + ((1 / df).sum(axis=1) - 1 / total_df) / (3 * (df.shape[1] - 1))
    return np.asarray((pooled_term - (df * np.log(variances)).sum(axis=1)) / correction)
