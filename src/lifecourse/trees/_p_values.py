"""P-values of chi-square statistics, adjusted for the split search and the sampling design."""

from dataclasses import dataclass
from functools import cached_property, cmp_to_key
from typing import Self

import numpy as np
import pandas as pd

from lifecourse._core.numeric import TIE_TOLERANCE, find_first_maximum
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray, Int32Array
from lifecourse._sample.cluster_df import compute_score_p_value
from lifecourse.trees._builder import SelectedSplit
from lifecourse.trees._split_candidates import LevelScan
from lifecourse.trees._sums import cross_tabulate, sum_in_row_order

MIN_STATISTIC = 1e-8
_MAX_WILLIAMS_FACTOR = 1.2  # small counts raise the mean of G² by about this factor at most
_MIN_BETWEEN_PROPORTION = 0.2  # with less of its variation between units, a split is within them
_MAX_KNOTS = 400  # with more cuts than this, the step sizes are averaged over intervals


@dataclass(frozen=True, eq=False)
class SplitCandidate:
    """The best split of a scan.

    Attributes
    ----------
    left_proportions
        The proportion of the information that lies left of each cut that was searched.
    skew_factor
        The factor by which `statistic` overstates the evidence where few events are expected.
    rank_scores
        For a rank test, the time-weighted events and exposure as columns, and the index into them
        of each of `scan.rows`.
    """

    scan: LevelScan
    left_levels: BoolArray
    statistic: float
    left_proportions: FloatArray
    skew_factor: float = 1.0
    rank_scores: tuple[FloatArray, Int32Array] | None = None

    @classmethod
    def select_best(
        cls,
        scan: LevelScan,
        statistics: FloatArray,
        is_allowed: BoolArray,
        left_proportions: FloatArray,
    ) -> Self | None:
        """Return the allowed candidate with the largest statistic, or None if none is positive."""
        index = find_first_maximum(np.where(is_allowed, statistics, 0))
        if not is_allowed[index] or statistics[index] < MIN_STATISTIC:
            return None
        left_levels = scan.get_left_levels(index)
        return cls(scan, left_levels, float(statistics[index]), left_proportions[is_allowed])

    def get_row_sides(self) -> IndexArray:
        """Return 1 for each of `scan.rows` that goes left, and 0 for the others."""
        return self.scan.expand_to_rows(self.left_levels.astype(np.intp))

    def compute_p_value(self, df: int, design_effect: float = 1.0) -> float:
        """Return the null probability that any split of this scan has a statistic as large.

        For unordered categories it is the smaller of the Bonferroni and Scheffé bounds. For ordered
        cuts it adds the expected number of upcrossings of the statistic (Miller and Siegmund 1982),
        with Siegmund's correction for discrete steps.
        """
        from scipy.special import chdtrc, gammaln

        statistic = self.statistic / (design_effect * self.skew_factor)
        unadjusted = float(chdtrc(df, statistic))
        if self.scan.is_nominal:
            level_count = len(self.scan.levels)
            bonferroni = unadjusted * (2.0 ** (level_count - 1) - 1)
            return min(bonferroni, float(chdtrc(df * (level_count - 1), statistic)))
        proportions = self.left_proportions
        proportions = proportions[(proportions > 0) & (proportions < 1)]
        cut_count = len(proportions)
        if cut_count < 2:
            return unadjusted
        if statistic < df:  # the tail approximation is not monotonic below the mean
            return 1.0
        knots = np.linspace(0, cut_count - 1, min(cut_count, _MAX_KNOTS)).astype(np.intp)
        logit_steps = np.diff(np.log(proportions[knots] / (1 - proportions[knots]))).clip(1e-300)
        corrections = _compute_step_correction(np.sqrt(statistic * logit_steps / np.diff(knots)))
        crossing_rate = np.exp(df / 2 * np.log(statistic / 2) - statistic / 2 - gammaln(df / 2))
        return min(1.0, unadjusted + float(crossing_rate * (logit_steps @ corrections)))


def _compute_step_correction(x: FloatArray) -> FloatArray:
    """Approximate Siegmund's overshoot function, from the normal distribution at `x / 2`."""
    from scipy.special import erf

    half = x / 2
    central_mass = erf(half / np.sqrt(2)) / 2
    density = np.exp(-(half**2) / 2) / np.sqrt(2 * np.pi)
    return central_mass / half / (half * (0.5 + central_mass) + density)


def sort_by_statistic(candidates: list[SplitCandidate]) -> list[SplitCandidate]:
    """Sort in descending order. Candidates within `TIE_TOLERANCE` keep their order."""

    def compare_candidates(first: SplitCandidate, second: SplitCandidate) -> int:
        difference = second.statistic - first.statistic
        if difference > TIE_TOLERANCE * first.statistic:
            return 1
        return -1 if -difference > TIE_TOLERANCE * second.statistic else 0

    return sorted(candidates, key=cmp_to_key(compare_candidates))


def compute_contrast(side_totals: FloatArray) -> FloatArray:
    """Return the side indicator minus its mean, for the sides 0 and 1 with these totals."""
    return np.asarray(np.array([-side_totals[1], side_totals[0]]) / side_totals.sum())


@dataclass(frozen=True, eq=False)
class RowOutcomes:
    """What each row contributes to a table of events, and how the rows were sampled.

    Attributes
    ----------
    categories, observed, exposure
        The category of each row's events, their weighted number, and the weighted exposure.
    observation_weights
        The weight of one observation in each row.
    unit_codes
        Each row's person or cluster, or None if all rows are independent.
    unit_frequencies
        For each row, the number of identical units that its unit represents.
    is_multinomial
        Whether each unit of exposure ends in exactly one event, as a transition does.
    """

    categories: Int32Array
    observed: FloatArray
    exposure: FloatArray
    observation_weights: FloatArray
    unit_codes: IndexArray | None
    unit_frequencies: FloatArray
    is_multinomial: bool

    @cached_property
    def min_design_effect(self) -> float:
        """A lower bound of `compute_design_effect` for every split."""
        return float(self.observation_weights[self.observation_weights > 0].min())

    def compute_design_effect(self, candidate: SplitCandidate) -> float:
        """Return the factor by which weights, dependence and small counts inflate the statistic.

        The component of the weights is the first-order correction of Rao and Scott (1981).
        """
        rows = candidate.scan.rows
        sides = candidate.get_row_sides()
        exposure = self.exposure[rows]
        side_totals = sum_in_row_order(sides, exposure)
        null_variances = sum_in_row_order(sides, exposure * self.observation_weights[rows])
        contrast = compute_contrast(side_totals)
        weight_effect = float(null_variances @ contrast**2 / (side_totals @ contrast**2))
        if self.unit_codes is None:
            return weight_effect
        unit_indices = pd.factorize(self.unit_codes[rows])[0]

        def compute_correlated_effect() -> float:
            return self._add_intraclass_correlation(
                weight_effect, rows, unit_indices, sides, null_variances.sum()
            )

        if self.is_multinomial:
            return compute_correlated_effect()
        chi_square, between_proportion = self._compute_cluster_score_test(candidate, unit_indices)
        design_effect = max(weight_effect, candidate.statistic / candidate.skew_factor / chi_square)
        if between_proportion < _MIN_BETWEEN_PROPORTION:
            # Risks that a unit's rows have in common cancel, so a low unit count costs nothing.
            return min(design_effect, compute_correlated_effect())
        return design_effect

    def _compute_cluster_score_test(
        self, candidate: SplitCandidate, unit_indices: IndexArray
    ) -> tuple[float, float]:
        """Test the split's score, summed by unit, with its empirical variance.

        A unit's events shorten its exposure, so the variance has no closed form. Return the
        chi-square that has the test's p-value, and the between-unit proportion of the contrast.
        """
        from scipy.special import chdtri

        rows = candidate.scan.rows
        left_mask = candidate.scan.expand_to_rows(candidate.left_levels)
        if candidate.rank_scores:
            columns, indices = candidate.rank_scores
            observed, exposure = columns[indices, 0], columns[indices, 1]
        else:
            observed, exposure = self.observed[rows], self.exposure[rows]
        contrast = left_mask - exposure[left_mask].sum() / exposure.sum()
        residuals = observed - exposure * observed.sum() / exposure.sum()
        scores = sum_in_row_order(unit_indices, contrast * residuals)
        frequencies = np.zeros(len(scores))
        frequencies[unit_indices] = self.unit_frequencies[rows]
        statistic = scores.sum() ** 2 / max((scores**2 / frequencies).sum(), 1e-300)
        unit_totals = np.maximum(sum_in_row_order(unit_indices, exposure), 1e-300)
        unit_contrasts = sum_in_row_order(unit_indices, contrast * exposure)
        between_proportion = (unit_contrasts**2 / unit_totals).sum() / (contrast**2 @ exposure)
        p_value = compute_score_p_value(statistic, 1, frequencies.sum(), between_proportion)
        return float(np.fmax(chdtri(1, p_value), MIN_STATISTIC)), float(between_proportion)

    def _add_intraclass_correlation(
        self,
        weight_effect: float,
        rows: Int32Array,
        unit_indices: IndexArray,
        sides: IndexArray,
        null_variance: float,
    ) -> float:
        """Add the correlation within units, and for transitions Williams's (1976) correction."""
        categories = self.categories[rows]
        observed = self.observed[rows]
        exposure = self.exposure[rows]
        counts = sum_in_row_order(categories, observed)
        side_totals = sum_in_row_order(sides, exposure)
        total = side_totals.sum()
        contrast = compute_contrast(side_totals)
        scale = 1 / np.sqrt(self.unit_frequencies[rows])
        unit_count = int(unit_indices.max()) + 1
        unit_exposure = cross_tabulate(unit_indices, sides, exposure * scale, (unit_count, 2))
        unit_events = cross_tabulate(
            unit_indices, categories, observed * scale, (unit_count, len(counts))
        )

        # The correlation is pooled over all units, since a side may have too few to estimate it.
        has_events = counts > 0
        rates = counts[has_events] / total
        unit_totals = unit_exposure.sum(axis=1)
        residuals = unit_events[:, has_events] - np.outer(unit_totals, rates)
        dispersion = (residuals**2).sum(axis=0) @ (1 / rates)
        df = len(rates) - 1 if self.is_multinomial else len(rates)
        correlation = max(0.0, float(dispersion / df - null_variance)) / (unit_totals @ unit_totals)
        between_variation = ((unit_exposure @ contrast) ** 2).sum()
        effect = weight_effect + correlation * between_variation / (side_totals @ contrast**2)
        if not self.is_multinomial:
            return float(effect)
        williams_term = ((1 / rates).sum() - 1) * (total**2 / side_totals.prod() - 1) / (6 * df)
        williams_factor = 1 + williams_term * null_variance / total**2
        return float(effect * min(williams_factor, _MAX_WILLIAMS_FACTOR))


def select_first_significant(
    candidates: list[SplitCandidate],
    outcomes: RowOutcomes,
    *,
    scan_count: int,
    df: int,
    alpha: float,
) -> SelectedSplit | None:
    """Return the first candidate whose p-value, times `scan_count`, is at most `alpha`."""
    for candidate in candidates:
        # The lower bound of the p-value saves a pass over the rows.
        if alpha < 1:
            min_p_value = scan_count * candidate.compute_p_value(df, outcomes.min_design_effect)
            if min_p_value > alpha:
                continue
        design_effect = outcomes.compute_design_effect(candidate)
        p_value = min(1.0, scan_count * candidate.compute_p_value(df, design_effect))
        if p_value <= alpha:
            test = {"statistic": candidate.statistic, "p_value": p_value}
            return SelectedSplit(candidate.scan, candidate.left_levels, candidate.statistic, test)
    return None
