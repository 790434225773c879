"""Select splits by a weighted log-rank statistic (Segal 1988)."""

from dataclasses import dataclass, replace

import numpy as np

from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.typing import FloatArray, IndexArray, Int32Array
from lifecourse._stats.contingency import compute_chi_square, compute_g_squared
from lifecourse.survival._log_rank import LogRankMethod, compute_time_weights
from lifecourse.survival._risk_sets import RiskSets
from lifecourse.trees._p_values import MIN_STATISTIC, SplitCandidate
from lifecourse.trees._split_candidates import LevelScan, build_subset_masks
from lifecourse.trees._survival.deviance_criterion import CANCELLATION_TOLERANCE, compute_rates
from lifecourse.trees._survival.exposure import PEOPLE, ExposureSample


@dataclass(frozen=True, eq=False)
class LogRankSplitFinder:
    """Finds each scan's largest U² / V, with risk sets that contain only the node's rows.

    U is a sum over the rows on the left. V = Σ c n₁ (n − n₁) over the event times has a linear
    term, which is such a sum too, and a quadratic term in n₁², which is not.
    """

    sample: ExposureSample
    method: LogRankMethod
    min_people: float
    local_indices: Int32Array  # a workspace for each row's index within its node

    def __call__(self, rows: IndexArray, scans: list[LevelScan]) -> list[SplitCandidate]:
        """Return each scan's best split."""
        if not self.sample.data.event[rows].any():
            return []
        risk_sets = RiskSets.from_histories(self.sample.data.take(rows))
        weights = self.sample.weights[rows]
        at_risk = risk_sets.sum_at_risk(weights)
        event_weights = risk_sets.sum_at_events(weights[risk_sets.event_rows])
        events, exposure = compute_rank_scores(risk_sets, weights, self.method)
        hazards = event_weights / at_risk
        time_weights = compute_time_weights(self.method, at_risk, hazards, risk_sets.strata)
        weighted_ties = time_weights**2 * event_weights * (at_risk - event_weights)
        coefficients = weighted_ties / np.maximum(at_risk - 1, 1) / at_risk**2  # c in the formula
        linear_terms = risk_sets.sum_while_at_risk(coefficients * at_risk)
        people = self.sample.columns[rows, PEOPLE]
        columns = np.column_stack(
            [weights * events, weights * exposure, people, weights * linear_terms]
        )
        self.local_indices[rows] = np.arange(len(rows))

        candidates = []
        for scan in scans:
            if scan.needs_sorting:
                scan = scan.sort_levels(compute_rates(self._localize(scan).sum_by_level(columns)))
            local_scan = self._localize(scan)
            level_sums = local_scan.sum_by_level(columns)
            quadratic_terms = _compute_quadratic_terms(local_scan, risk_sets, weights, coefficients)
            best = self._select_best(scan, level_sums, quadratic_terms)
            if best is not None:
                side_masks = np.column_stack([best.left_levels, ~best.left_levels])
                skew_factor = _compute_skew_factor(*(level_sums[:2] @ side_masks))
                rank_scores = (columns, local_scan.rows)
                candidates.append(replace(best, skew_factor=skew_factor, rank_scores=rank_scores))
        return candidates

    def _localize(self, scan: LevelScan) -> LevelScan:
        """Return `scan` with its rows as indices within the node."""
        return replace(scan, rows=self.local_indices[scan.rows])

    def _select_best(
        self, scan: LevelScan, level_sums: FloatArray, quadratic_terms: FloatArray
    ) -> SplitCandidate | None:
        observed, expected, left_people, linear_terms = scan.sum_left_sides(level_sums)
        total_people, total_linear_term = level_sums.sum(axis=1)[2:]
        variances = linear_terms - quadratic_terms
        min_person_count = self.min_people - CANCELLATION_TOLERANCE * total_people
        is_allowed = np.minimum(left_people, total_people - left_people) >= min_person_count
        is_allowed &= (variances > CANCELLATION_TOLERANCE * total_linear_term) & (linear_terms > 0)
        statistics = (observed - expected) ** 2 / np.where(is_allowed, variances, 1)
        left_proportions = linear_terms / max(total_linear_term, 1e-300)
        return SplitCandidate.select_best(scan, statistics, is_allowed, left_proportions)


def compute_rank_scores(
    risk_sets: RiskSets, weights: FloatArray, method: LogRankMethod
) -> tuple[FloatArray, FloatArray]:
    """Return each row's event and exposure, with the time weights of `method`."""
    at_risk = risk_sets.sum_at_risk(weights)
    hazards = risk_sets.sum_at_events(weights[risk_sets.event_rows]) / at_risk
    time_weights = compute_time_weights(method, at_risk, hazards, risk_sets.strata)
    events = np.zeros(len(weights))
    events[risk_sets.event_rows] = time_weights[risk_sets.event_time_indices]
    return events, risk_sets.sum_while_at_risk(time_weights * hazards)


def _compute_skew_factor(observed: FloatArray, expected: FloatArray) -> float:
    """Return Pearson's χ² over G². Like χ², U² / V is inflated by one unexpected event."""
    g_squared = max(compute_g_squared(observed, expected), MIN_STATISTIC)
    return max(1.0, float(compute_chi_square(observed, expected) / g_squared))


def _compute_quadratic_terms(
    scan: LevelScan, risk_sets: RiskSets, weights: FloatArray, coefficients: FloatArray
) -> FloatArray:
    """Return Σ c n₁² for each candidate split."""
    level_count = len(scan.levels)
    if scan.is_ordered:
        out = np.empty(level_count)
        fenwick_tree = np.zeros((len(coefficients) + 1, 2))
        intervals = (risk_sets.start_indices, risk_sets.stop_indices, weights)
        prefix_sums = np.append(0, np.cumsum(coefficients))
        _accumulate_squares(scan.rows, scan.stops, intervals, prefix_sums, fenwick_tree, out)
        return out[:-1]
    indicators = np.empty((len(weights), level_count))
    indicators[scan.rows] = scan.expand_to_rows(np.eye(level_count))
    at_risk = risk_sets.sum_at_risk(weights, indicators)
    masks = build_subset_masks(level_count)
    return np.asarray((masks @ ((at_risk.T * coefficients) @ at_risk) * masks).sum(axis=1))


@kernel
def _accumulate_squares(
    rows: Int32Array,
    stops: Int32Array,
    intervals: tuple[IndexArray, IndexArray, FloatArray],
    prefix_sums: FloatArray,
    fenwick_tree: FloatArray,
    out: FloatArray,
) -> None:
    """Add the rows to the left side one by one, and write Σ c n₁² after each level.

    A row adds to n₁ a step function up to its exit, minus one up to its entry. Two steps overlap
    up to the earlier end, so a Fenwick tree gives the overlap of one step with all the others.
    """
    start_indices, stop_indices, weights = intervals
    total = 0.0
    start = 0
    for level in range(len(stops)):
        for row in rows[start : stops[level]]:
            if start_indices[row] < stop_indices[row]:
                total += _add_step(fenwick_tree, prefix_sums, stop_indices[row], weights[row])
                if start_indices[row]:
                    total += _add_step(fenwick_tree, prefix_sums, start_indices[row], -weights[row])
        out[level] = total
        start = stops[level]


@inlined
def _add_step(fenwick_tree: FloatArray, prefix_sums: FloatArray, stop: int, height: float) -> float:
    """Add a step over the event times before `stop`, and return the increase of Σ c n₁²."""
    shorter_height = shorter_area = 0.0
    index = stop
    while index > 0:
        shorter_height += fenwick_tree[np.uintp(index), 0]
        shorter_area += fenwick_tree[np.uintp(index), 1]
        index &= index - 1
    overlap = shorter_area + prefix_sums[stop] * (fenwick_tree[0, 0] - shorter_height)
    fenwick_tree[0, 0] += height
    index = stop
    while index < len(fenwick_tree):
        fenwick_tree[np.uintp(index), 0] += height
        fenwick_tree[np.uintp(index), 1] += height * prefix_sums[stop]
        index += index & -index
    return height * (2 * overlap + height * prefix_sums[stop])
