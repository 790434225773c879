"""Select splits by the reduction of the Poisson deviance (LeBlanc and Crowley 1992)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lifecourse._core.numeric import TIE_TOLERANCE
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.typing import FloatArray, IndexArray, Int32Array
from lifecourse.trees._builder import NodeEvaluation, SelectedSplit
from lifecourse.trees._p_values import (
    MIN_STATISTIC,
    SplitCandidate,
    select_first_significant,
    sort_by_statistic,
)
from lifecourse.trees._split_candidates import LevelScan, accumulate_level_sums
from lifecourse.trees._survival.exposure import EVENTS, EXPOSURE, ExposureSample

type SplitFinder = Callable[[IndexArray, list[LevelScan]], list[SplitCandidate]]
"""Maps a node's rows and scans to the candidates to test."""

CANCELLATION_TOLERANCE = 1e-10
"""The relative rounding error that remains after subtracting all the terms of a sum from it."""


@dataclass(frozen=True, eq=False)
class HazardCriterion:
    """Selects the best candidate of `find_candidates`. If `alpha` is None, it is not tested."""

    sample: ExposureSample
    find_candidates: SplitFinder
    alpha: float | None

    def evaluate_node(
        self, number: int, rows: IndexArray, scans: list[LevelScan]
    ) -> NodeEvaluation:
        """Return the split, and no statistics: `SurvivalTree` computes those on demand."""
        candidates = sort_by_statistic(self.find_candidates(rows, scans)) if scans else []
        if not candidates:
            return {}, None
        if self.alpha is None:
            best = candidates[0]
            return {}, SelectedSplit(best.scan, best.left_levels, best.statistic, {})
        return {}, select_first_significant(
            candidates, self.sample.outcomes, scan_count=len(scans), df=1, alpha=self.alpha
        )


def find_deviance_splits(
    columns: FloatArray, min_people: float, scans: list[LevelScan]
) -> list[SplitCandidate]:
    """Return each scan's best split, given each row's events, exposure and number of people."""
    candidates = []
    for scan in scans:
        level_count = len(scan.levels)
        workspace = np.empty((4, level_count))
        if scan.is_ordered:
            rows = scan.rows
            stops = scan.stops
            values = columns
        else:  # the best subset is always a cut in the order of the rates; each level is one row
            level_sums = scan.sum_by_level(columns)
            rows = np.argsort(compute_rates(level_sums), kind="stable").astype(np.int32)
            stops = np.arange(1, level_count + 1, dtype=np.int32)
            values = level_sums.T.copy()
        last_level, gain, cut_count = _find_best_cut(
            rows, stops, values, float(min_people), workspace
        )
        if last_level >= 0:
            left_levels = np.zeros(level_count, bool)
            left_levels[slice(last_level + 1) if scan.is_ordered else rows[: last_level + 1]] = True
            candidates.append(SplitCandidate(scan, left_levels, gain, workspace[3, :cut_count]))
    return candidates


def compute_rates(level_sums: FloatArray) -> FloatArray:
    """Return each level's events divided by its exposure."""
    return level_sums[EVENTS] / np.maximum(level_sums[EXPOSURE], 1e-300)


@kernel
def _find_best_cut(
    rows: Int32Array,
    stops: Int32Array,
    columns: FloatArray,
    min_people: float,
    workspace: FloatArray,
) -> tuple[int, float, int]:
    """Return the last level left of the best cut or -1, its gain, and the number of allowed cuts.

    The last row of `workspace` receives the proportion of the exposure left of each allowed cut.
    """
    accumulate_level_sums(rows, stops, columns, workspace)
    events = workspace[0]
    exposure = workspace[1]
    people = workspace[2]
    proportions = workspace[3]
    total_events = total_exposure = total_people = 0.0
    for level in range(len(events)):
        events[level] = total_events = total_events + events[level]
        exposure[level] = total_exposure = total_exposure + exposure[level]
        people[level] = total_people = total_people + people[level]
    min_person_count = min_people - CANCELLATION_TOLERANCE * total_people
    min_exposure = CANCELLATION_TOLERANCE * total_exposure
    start, stop = 0, len(events) - 1
    while start < stop and (people[start] < min_person_count or exposure[start] <= min_exposure):
        start += 1
    while start < stop and (
        total_people - people[stop - 1] < min_person_count
        or total_exposure - exposure[stop - 1] <= min_exposure
    ):
        stop -= 1
    events = events[start:stop]
    exposure = exposure[start:stop]
    for cut in range(len(events)):
        proportions[cut] = exposure[cut] / total_exposure

    # A side's deviance is at most (D − E)² / min(D, E). Once a sample of the cuts has given a lower
    # bound of the best gain, few other cuts need a logarithm.
    best_gain = MIN_STATISTIC
    last_level = -1
    for cut in range(0, len(events), 64):
        gain = _compute_gain(events[cut], total_events * proportions[cut], total_events)
        best_gain = max(best_gain, (1 - 1e-6) * gain)
    for cut in range(len(events)):
        observed, expected = events[cut], total_events * proportions[cut]
        left_min = min(observed, expected)
        right_min = total_events - max(observed, expected)
        if (observed - expected) ** 2 * (left_min + right_min) > best_gain * left_min * right_min:
            gain = _compute_gain(observed, expected, total_events)
            if gain > best_gain * (1 + TIE_TOLERANCE):
                best_gain = gain
                last_level = start + cut
    return last_level, best_gain, len(events)


@inlined
def _compute_gain(observed: float, expected: float, total_events: float) -> float:
    right_term = _compute_deviance_term(total_events - observed, total_events - expected)
    return _compute_deviance_term(observed, expected) + right_term


@inlined
def _compute_deviance_term(observed: float, expected: float) -> float:
    return 2 * observed * np.log(observed / expected) if observed > 0 else 0.0
