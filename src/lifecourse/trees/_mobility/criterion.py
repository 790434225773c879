"""Select a mobility tree's splits by the adjusted p-value of G², as CHAID does (Kass 1980)."""

import numpy as np

from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._stats.contingency import compute_expected_counts, compute_g_squared
from lifecourse.trees._builder import NodeEvaluation
from lifecourse.trees._mobility.lagged_predictors import TransitionRuns
from lifecourse.trees._p_values import (
    RowOutcomes,
    SplitCandidate,
    select_first_significant,
    sort_by_statistic,
)
from lifecourse.trees._split_candidates import LevelScan


class MobilityCriterion:
    """A `SplitCriterion` that also records each node's weighted `node_counts` by next state."""

    def __init__(
        self,
        outcomes: RowOutcomes,
        runs: TransitionRuns,
        *,
        state_count: int,
        min_transitions: int,
        alpha: float,
    ) -> None:
        self.node_counts: dict[int, FloatArray] = {}
        self._outcomes = outcomes
        self._person_indices = runs.person_indices
        self._transition_counts = (outcomes.unit_frequencies * runs.lengths)[:, None]
        self._state_count = state_count
        self._min_transitions = min_transitions
        self._alpha = alpha

    def evaluate_node(
        self, number: int, rows: IndexArray, scans: list[LevelScan]
    ) -> NodeEvaluation:
        """Return the node's size, and the significant split with the smallest p-value, if any."""
        outcomes = self._outcomes
        counts = np.bincount(outcomes.categories[rows], outcomes.observed[rows], self._state_count)
        self.node_counts[number] = counts.astype(float)
        first_rows = rows[np.diff(self._person_indices[rows], prepend=-1) > 0]
        statistics = {
            "people": int(outcomes.unit_frequencies[first_rows].sum()),
            "share": counts.sum() / self.node_counts[1].sum(),
            "transitions": int(self._transition_counts[rows].sum()),
        }
        df = int(np.count_nonzero(counts)) - 1
        if not df:
            return statistics, None
        best_by_scan = (self._find_best_split(scan, counts > 0) for scan in scans)
        candidates = sort_by_statistic([best for best in best_by_scan if best is not None])
        # The p-values are rounded, so that ties are broken by the statistic.
        candidates.sort(key=lambda candidate: float(f"{candidate.compute_p_value(df):.6g}"))
        return statistics, select_first_significant(
            candidates, outcomes, scan_count=len(scans), df=df, alpha=self._alpha
        )

    def _find_best_split(self, scan: LevelScan, state_mask: BoolArray) -> SplitCandidate | None:
        """Return the split of `scan` with the largest G² over the states in `state_mask`."""
        outcomes = self._outcomes
        table = scan.tabulate(outcomes.categories, outcomes.observed, self._state_count)[state_mask]
        if scan.needs_sorting:
            sorted_scan = scan.sort_levels(_compute_correspondence_scores(table))
            return self._find_best_split(sorted_scan, state_mask)
        state_totals = table.sum(axis=1)
        left_counts = scan.sum_left_sides(table)
        right_counts = np.maximum(state_totals[:, None] - left_counts, 0)
        statistics = np.zeros(left_counts.shape[1])
        for counts in (left_counts, right_counts):
            expected = np.outer(state_totals / state_totals.sum(), counts.sum(axis=0))
            statistics += compute_g_squared(counts, expected, axis=0)
        (level_sizes,) = scan.sum_by_level(self._transition_counts)
        left_sizes = scan.sum_left_sides(level_sizes)
        is_allowed = np.minimum(left_sizes, level_sizes.sum() - left_sizes) >= self._min_transitions
        left_proportions = left_counts.sum(axis=0) / state_totals.sum()
        return SplitCandidate.select_best(scan, statistics, is_allowed, left_proportions)


def _compute_correspondence_scores(table: FloatArray) -> FloatArray:
    """Return each column's coordinate on the first axis of a correspondence analysis."""
    expected = compute_expected_counts(table)
    first_axis = np.linalg.svd((table - expected) / np.sqrt(expected), full_matrices=False)[2][0]
    return np.round(first_axis / np.sqrt(expected.sum(axis=0) / table.sum()), 9)
