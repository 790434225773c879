"""Discriminant patterns: chi-square tests of each pattern's presence by group."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lifecourse._core.document import Document, Exclusion
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import rank_with_ties, sum_by_code
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._sample.groups import Groups, validate_group_count
from lifecourse._sample.people import PerPerson
from lifecourse._stats.contingency import compute_chi_square
from lifecourse.events._patterns import Patterns, validate_patterns
from lifecourse.events._result_table import build_display_table, select_table_rows

_MAX_GROUP_COUNT = 200
_MAX_DISPLAYED_GROUPS = 8
_MIN_VARIANCE = 1e-13
_BYTES_PER_CELL = 80


@dataclass(frozen=True, eq=False, repr=False)
class Discriminant(Result):
    """Patterns by descending chi-square. Select rows as from `Patterns`: `result[:10]`.

    Attributes
    ----------
    by
        The name of the grouping variable.
    table
        Each `pattern`, its `support`, its `rank` among those tested, its `chi_square` and
        `p_value`, and that p-value with the Bonferroni correction (`p_bonferroni`) and adjusted
        for the false discovery rate (`p_fdr`). The p-values are inaccurate if the smallest expected
        count, `least_expected`, is below about 5.
    frequencies, residuals
        By pattern and group: the weighted proportion who have it, and the Pearson residual.
    people
        The number of people in each group, counting frequency weights.
    left_out
        The number of rows that were left out because their group is missing.
    """

    by: Hashable
    table: pd.DataFrame
    frequencies: pd.DataFrame
    residuals: pd.DataFrame
    people: pd.Series
    left_out: int

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, key: Any) -> Discriminant:
        rows = select_table_rows(self.table, key)
        return replace(
            self,
            table=self.table.iloc[rows],
            frequencies=self.frequencies.iloc[rows],
            residuals=self.residuals.iloc[rows],
        )

    __iter__ = None

    def to_document(self) -> Document:
        """Return the first patterns with their tests and frequencies, for display."""
        tests = self.table[["pattern", "support", "chi_square", "p_value", "p_bonferroni"]]
        frequencies = self.frequencies.set_axis(tests.index).iloc[:, :_MAX_DISPLAYED_GROUPS]
        return Document(
            f"{format_count(len(self), 'pattern')} by {self.by}",
            [build_display_table(tests.join(frequencies.add_prefix("in_")))],
            exclusions=[Exclusion(self.left_out, "with a missing group")],
        )

    def to_table(self) -> pd.DataFrame:
        """Combine the tests, the frequencies and the residuals.

        Returns
        -------
        DataFrame
            `table`, with a `frequency_` and a `residual_` column for each group.
        """
        frequencies = self.frequencies.add_prefix("frequency_").set_axis(self.table.index)
        residuals = self.residuals.add_prefix("residual_").set_axis(self.table.index)
        return pd.concat([self.table, frequencies, residuals], axis=1)


@public
def discriminant(
    patterns: Patterns, by: PerPerson, *, continuity: bool = True, threads: int | None = None
) -> Discriminant:
    """Test whether the proportion of people who have each pattern differs between groups.

    The statistic is Pearson's Σ n_g (p_g − p)² / (p (1 − p)), and a group's residual is
    (p_g − p) √(n_g / p). Under sampling weights, n_g is the group's effective sample size
    (Σw)² / Σw², to which its weights are scaled, and p (1 − p) becomes Σ w² (y − p)² / Σ w², so
    that unequal weights do not inflate the statistic. In R: `seqecmpgroup`.

    Parameters
    ----------
    patterns
        The result of `frequent`, `search` or `episodes`.
    by
        The groups: a covariate's name, a Series by id, or a typology. Rows in which it is missing
        are left out and counted.
    continuity
        Whether to apply Yates' continuity correction if there are two groups.
    threads
        The maximum number of threads. By default, all available cores.

    Returns
    -------
    Discriminant
        The patterns by descending chi-square.

    References
    ----------
    Studer, Müller, Ritschard and Gabadinho (2010).
    """
    validate_patterns(patterns)
    events = patterns.events
    design = events.people.design
    groups = events.people.group_by(by)
    codes, labels = _encode_groups(groups, events.weights)
    group_count = len(labels)
    check_memory(
        _BYTES_PER_CELL * len(patterns) * group_count,
        job=f"Testing {len(patterns):,} patterns in {group_count:,} groups",
        hint="Select fewer patterns, as in patterns[:100], or merge groups.",
    )

    counter = replace(patterns._counter, counting="people")
    group_weights = sum_by_code(codes, events.weights, group_count + 1)[:-1]
    effective_sizes = design.compute_effective_sizes(codes, group_count + 1)[:-1]
    group_rows = (np.flatnonzero(codes == code) for code in range(group_count))
    support_weights = np.column_stack(
        [counter.compute_totals(events.weights, rows)[0] for rows in group_rows]
    )
    proportions = np.minimum(support_weights / group_weights, 1)
    pooled = proportions @ effective_sizes / effective_sizes.sum()
    square_weighted = pooled  # Σ w² y / Σ w²
    if design.has_sampling_weights:
        scaled_weights = events.weights * np.append(effective_sizes / group_weights, 0)[codes]
        squared_sums = counter.compute_totals(
            scaled_weights**2, np.flatnonzero(codes < group_count)
        )
        square_weighted = squared_sums[0] / effective_sizes.sum()
    variances = square_weighted * (1 - pooled) ** 2 + (1 - square_weighted) * pooled**2
    statistics, residuals = _compare_proportions(
        proportions, pooled, variances, effective_sizes, continuity=continuity and group_count == 2
    )

    p_values = special.chdtrc(group_count - 1, statistics)
    table = patterns.table[["pattern"]].assign(
        support=np.minimum(support_weights.sum(axis=1) / group_weights.sum(), 1),
        rank=np.arange(1, len(patterns) + 1),
        chi_square=statistics,
        p_value=p_values,
        p_bonferroni=np.minimum(p_values * len(patterns), 1),
        p_fdr=_adjust_benjamini_hochberg(p_values),
        least_expected=np.minimum(pooled, 1 - pooled).clip(0) * effective_sizes.min(),
    )
    order = np.argsort(-rank_with_ties(statistics), kind="stable") if len(table) else slice(None)
    person_counts = np.bincount(codes, design.get_observation_counts())[:group_count]
    return Discriminant(
        by=groups.name,
        table=table.iloc[order].reset_index(drop=True),
        frequencies=pd.DataFrame(proportions, table["pattern"], labels).iloc[order],
        residuals=pd.DataFrame(residuals, table["pattern"], labels).iloc[order],
        people=pd.Series(person_counts.astype(np.int64), labels, name="people"),
        left_out=groups.missing_count,
    )


def _encode_groups(groups: Groups, weights: FloatArray) -> tuple[IndexArray, pd.Index]:
    """Return codes and labels of the groups with a positive weight. Other rows get a last code."""
    validate_group_count(groups.name, len(groups.labels), _MAX_GROUP_COUNT)
    tested_codes = np.unique(groups.codes[(groups.codes >= 0) & (weights > 0)])
    labels = [groups.labels[code] for code in tested_codes]
    if len(labels) < 2:
        value = format_values(labels) or "missing"
        raise InputError(
            t"{Argument('by', groups.name)} is {value} for all people.",
            hint="Pass a variable with two or more groups.",
        )
    new_codes = np.full(len(groups.labels) + 1, len(labels))  # the last is for the code -1
    new_codes[tested_codes] = np.arange(len(labels))
    return new_codes[groups.codes], pd.Index(labels, name=groups.name)


def _compare_proportions(
    proportions: FloatArray,
    pooled: FloatArray,
    variances: FloatArray,
    group_sizes: FloatArray,
    *,
    continuity: bool,
) -> tuple[FloatArray, FloatArray]:
    """Return each pattern's statistic, and its residual in each group; 0 if it has no variance."""
    has_variance = variances > _MIN_VARIANCE
    differences = (proportions - pooled[:, None]) * has_variance[:, None]
    pooled = np.where(has_variance, pooled, 1)
    expected = np.outer(pooled, group_sizes)
    deviations = np.abs(differences) * group_sizes
    if continuity:
        deviations = np.maximum(deviations - 0.5, 0)
    # The sum is over the cells of the people with the pattern. Without sampling weights the factor
    # is 1 / (1 − p), which adds the cells of the people without it.
    factors = pooled / np.where(has_variance, variances, 1)
    statistics = compute_chi_square(expected + deviations, expected, axis=1) * factors
    return statistics, differences * np.sqrt(group_sizes / pooled[:, None])


def _adjust_benjamini_hochberg(p_values: FloatArray) -> FloatArray:
    """Return the adjusted p-values. Importing scipy.stats for this would take half a second."""
    descending_order = np.argsort(p_values)[::-1]
    scaled = p_values[descending_order] * len(p_values) / np.arange(len(p_values), 0, -1)
    return np.minimum.accumulate(scaled)[np.argsort(descending_order)]
