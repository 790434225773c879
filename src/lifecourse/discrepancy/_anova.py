"""The one-way analysis of pseudo-variance."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Exclusion, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import fits_in_memory
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_count
from lifecourse._sample.groups import Groups
from lifecourse._sample.people import PerPerson
from lifecourse._stats.permutation import PermutationSample
from lifecourse.discrepancy._subsampling import (
    check_sampling_memory,
    estimate_variances,
    select_test_sample,
)
from lifecourse.discrepancy._test_statistics import STATISTIC_NAMES, OneWayTest, run_one_way_test
from lifecourse.pairwise.distance_matrix import Distances, validate_distances
from lifecourse.pairwise.reductions.subsampling import (
    compute_mean_and_error,
    should_compute_exactly,
)
from lifecourse.pairwise.storage.base import PairStore
from lifecourse.pairwise.storage.condensed import count_pairs

_MAX_GROUP_COUNT = 1000
_MAX_UNCHECKED_GROUP_COUNT = 30  # a variable with more values may be continuous
_MAX_ALWAYS_STREAMED_CASES = 10_000
_MAX_STREAMED_CASES_PER_SEQUENCE = 4


@dataclass(frozen=True, eq=False, repr=False)
class Anova(Result):
    """A one-way pseudo-ANOVA.

    Attributes
    ----------
    by
        The name of the grouping variable.
    r2, f, p_value
        The proportion of discrepancy explained, the pseudo-F ratio, and its permutation p-value.
    table
        `sum_of_squares`, `df` and `mean_square`: explained, residual and total.
    groups
        Each group's number of `people`, weighted `share` and pseudo-`variance`.
    tests
        The `statistic` and `p_value` of F and R², and of Bartlett's and Levene's tests of equal
        variances.
    permuted, observed
        The tested statistics under each permutation and in the data; see `lc.plot.permutations`.
    left_out
        The number of rows that were excluded because their group is missing.
    exact, std_errors, tested
        Whether all pairs were used. If not, `r2`, `f` and the sums of squares are estimates, the
        first two with these standard errors, and `tests` uses a sample of `tested` people.
    """

    by: Hashable
    r2: float
    f: float
    p_value: float
    table: pd.DataFrame
    groups: pd.DataFrame
    tests: pd.DataFrame
    permuted: pd.DataFrame
    observed: pd.Series
    left_out: int
    exact: bool
    std_errors: pd.Series
    tested: int

    def to_document(self) -> Document:
        """Return the sums of squares, the tests and the groups."""
        permutations = format_count(len(self.permuted), "permutation")
        if self.exact:
            title = f"Pseudo-ANOVA by {self.by}, from all pairs: {permutations}"
            facts = {}
        else:
            title = f"Pseudo-ANOVA by {self.by}, estimated from sampled pairs"
            facts = {
                "R2": f"{self.r2:.4g} (standard error {self.std_errors['r2']:.2g})",
                "Tests": f"a sample of {self.tested:,} people and {permutations}",
            }
        frames = {"table": self.table, "tests": self.tests, "groups": self.groups}
        return Document(
            title,
            [Table(name, frame, missing_text="NaN") for name, frame in frames.items()],
            facts=facts,
            exclusions=[Exclusion(self.left_out, "with a missing group")],
        )


@dataclass(frozen=True, eq=False)
class _Decomposition:
    """The total and within-group sums of squares, with standard errors if they are estimates."""

    total: float
    within: FloatArray
    r2_error: float = 0.0
    variance_errors: FloatArray | None = None


@public
def anova(
    d: Distances,
    by: PerPerson,
    *,
    permutations: int = 1000,
    seed: int = 0,
    squared: bool = False,
    strata: PerPerson = None,
    cluster: PerPerson = None,
    exact: bool | None = None,
    threads: int | None = None,
) -> Anova:
    """Test whether sequences differ between groups. In R: `dissassoc`.

    The sum of squares of a set is its weighted sum of distances over pairs, divided by its total
    weight. Sampling weights are scaled to a mean of 1 and stay with their sequences while the
    groups are permuted. If they are unequal, the tests are adjusted for the variance that they add.

    Parameters
    ----------
    d
        The distances between all pairs.
    by
        A covariate, a Series by id, or a typology. Rows where it is missing are excluded and
        counted.
    permutations
        The number of permutations. The smallest possible p-value is 1 / (permutations + 1).
    seed
        The seed of the permutations and of any sample.
    squared
        Whether to square the distances first, as Euclidean distances should be.
    strata
        Permute only within these groups.
    cluster
        Permute these groups, such as households, as units. `by` must be constant within each.
    exact
        True uses all pairs; if they are not stored, it streams over them and needs no matrix.
        False estimates from eight million sampled pairs, and tests on about 2,000 people. By
        default the result is exact unless the pairs are not stored and are too many to stream.
    threads
        The maximum number of threads.

    Returns
    -------
    Anova
        The pseudo-R², the pseudo-F ratio, and tests of equal centroids and of equal variances.

    References
    ----------
    Studer, Ritschard, Gabadinho and Müller (2011). Discrepancy analysis of state sequences.
    Sociological Methods & Research.

    Examples
    --------
    >>> import lifecourse as lc
    >>> seqs = lc.from_wide(lc.datasets.mvad(), "Sep.93:Jun.99", id="id")
    >>> result = anova(lc.distances(seqs, lc.measures.LCS()), "gcse5eq", permutations=99)
    >>> round(result.r2, 4), result.p_value
    (0.0821, 0.01)
    """
    validate_distances(d)
    groups = d.people.group_by(by)
    seed = validate_count("seed", seed, minimum=0)
    permutations = validate_count("permutations", permutations, minimum=0)
    cases = PermutationSample.from_people(
        d.people,
        [d.of_row, groups.codes],
        row_mask=groups.codes >= 0,
        strata=strata,
        cluster=cluster,
    )
    occupied_codes, codes = np.unique(groups.codes[cases.rows], return_inverse=True)
    labels = [groups.labels[code] for code in occupied_codes]
    _validate_groups(groups, labels, np.bincount(codes))
    group_weights = np.bincount(codes, cases.weights).astype(float)

    stream = _should_stream(d.source, len(cases))
    exact = should_compute_exactly(
        d, exact, case_count=len(cases) if stream else 0, permutation_count=permutations
    )
    if exact:
        store = d.source
        sample = cases
        unique_indices = d.of_row[cases.rows]
    else:
        check_sampling_memory(d, group_count=len(labels))
        sample, codes = _draw_test_sample(cases, codes, seed)
        sampled_indices, unique_indices = np.unique(d.of_row[sample.rows], return_inverse=True)
        store = d.source.extract_submatrix(sampled_indices, job="The test")
    test = run_one_way_test(
        store,
        unique_indices,
        sample,
        codes,
        stream=stream and exact,
        squared=squared,
        permutations=permutations,
        seed=seed,
    )
    if exact:
        decomposition = _Decomposition(test.total, test.within)
    else:
        estimates = estimate_variances(d, groups.codes, squared=squared, seed=seed)
        decomposition = _decompose_estimates(estimates, group_weights)

    group_columns = {
        "people": d.people.design.count_people_by_code(groups.codes)[occupied_codes],
        "share": group_weights / len(cases),
        "variance": decomposition.within / group_weights,
    }
    if decomposition.variance_errors is not None:
        group_columns["std_error"] = decomposition.variance_errors
    table = _build_anova_table(decomposition, len(cases))
    r2, f, f_error = _compute_ratios(table, decomposition.r2_error)
    tests = _build_test_table(test)
    return Anova(
        by=groups.name,
        r2=r2,
        f=f,
        p_value=float(tests["p_value"]["f"]),
        table=table,
        groups=pd.DataFrame(group_columns, pd.Index(labels, name=groups.name)),
        tests=tests,
        permuted=pd.DataFrame(test.distribution.permuted, columns=STATISTIC_NAMES),
        observed=pd.Series(test.distribution.observed, STATISTIC_NAMES),
        left_out=groups.missing_count,
        exact=exact,
        std_errors=pd.Series({"r2": decomposition.r2_error, "f": f_error}, name="std_error"),
        tested=len(sample),
    )


def _should_stream(store: PairStore, case_count: int) -> bool:
    """Return whether an exact test streams over the pairs, in place of using their matrix."""
    if store.is_stored:
        return False
    # Streaming visits every pair of cases, which is slow if many cases share few sequences.
    max_cases = max(_MAX_STREAMED_CASES_PER_SEQUENCE * store.row_count, _MAX_ALWAYS_STREAMED_CASES)
    return case_count <= max_cases or not fits_in_memory(8.0 * count_pairs(store.row_count))


def _draw_test_sample(
    cases: PermutationSample, codes: IndexArray, seed: int
) -> tuple[PermutationSample, IndexArray]:
    """Return a subsample of `cases`, and its group codes renumbered from 0."""
    case_mask = select_test_sample(cases, codes, seed)
    sample_codes = np.unique(codes[case_mask], return_inverse=True)[1]
    if not sample_codes.any():
        raise InputError(
            "The sampled strata contain only 1 group.",
            hint=t"Pass {Argument('exact', True)}, or omit {Argument('strata')}.",
        )
    return cases.take(case_mask), sample_codes


def _decompose_estimates(estimates: FloatArray, group_weights: FloatArray) -> _Decomposition:
    """Average the rows of `estimate_variances`. The error of R² is by the delta method."""
    totals = estimates[:, -1] * group_weights.sum()
    within = estimates[:, :-1] * group_weights
    total = float(totals.mean())
    residuals = within.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        linearized_ratios = (residuals - residuals.mean() / total * totals) / total
        r2_error = float(compute_mean_and_error(linearized_ratios)[1])
    variance_errors = compute_mean_and_error(estimates)[1][:-1]
    return _Decomposition(total, within.mean(axis=0), r2_error, variance_errors)


def _build_anova_table(decomposition: _Decomposition, case_count: int) -> pd.DataFrame:
    residual = decomposition.within.sum()
    group_count = len(decomposition.within)
    sums = np.array([decomposition.total - residual, residual, decomposition.total]).clip(0)
    df = np.array([group_count - 1, case_count - group_count, case_count - 1])
    columns = {"sum_of_squares": sums, "df": df, "mean_square": sums / df}
    return pd.DataFrame(columns, ["explained", "residual", "total"])


@np.errstate(divide="ignore", invalid="ignore")
def _compute_ratios(table: pd.DataFrame, r2_error: float) -> tuple[float, float, float]:
    """Return R², F, and the standard error of F by the delta method."""
    explained, residual, total = table["sum_of_squares"].to_numpy()
    explained_df, residual_df, _ = table["df"].to_numpy()
    r2 = explained / total
    f = explained / explained_df / (residual / residual_df)
    f_error = r2_error * residual_df / explained_df / (1 - r2) ** 2 if r2_error else 0.0
    return float(r2), float(f), float(f_error)


def _build_test_table(test: OneWayTest) -> pd.DataFrame:
    p_values = test.distribution.p_values[[0, 0, 2, 3]]  # F and R² are equivalent tests
    columns = {"statistic": test.statistics.clip(0), "p_value": p_values}
    return pd.DataFrame(columns, STATISTIC_NAMES)


def _validate_groups(groups: Groups, labels: list[Hashable], case_counts: IndexArray) -> None:
    """Raise `InputError` if there is only 1 group, or if the variable appears to be continuous."""
    argument = Argument("by", groups.name)
    if len(labels) < 2:
        raise InputError(
            t"{argument} is {format_values(labels)} in every row.",
            hint="It needs two or more groups.",
        )
    case_count = int(case_counts.sum())
    has_fractions = any(isinstance(label, float) and label % 1 for label in groups.labels)
    is_mostly_singletons = (case_counts == 1).sum() > case_count / 2
    is_continuous = len(labels) > _MAX_UNCHECKED_GROUP_COUNT and (
        has_fractions or is_mostly_singletons
    )
    if is_continuous or len(labels) >= case_count or len(labels) > _MAX_GROUP_COUNT:
        raise InputError(
            t"{argument} has {len(labels):,} groups for {case_count:,} people.",
            hint="Merge some, or treat it as a number with discrepancy.multifactor.",
        )
