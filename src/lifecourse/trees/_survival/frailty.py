"""The relative risks of leaves under a shared gamma frailty, and the splits that it favours."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lifecourse._core.errors import warn
from lifecourse._core.messages import Argument
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._stats.optimize import maximize_likelihood
from lifecourse.trees._p_values import SplitCandidate
from lifecourse.trees._split_candidates import LevelScan
from lifecourse.trees._sums import cross_tabulate, sum_in_row_order
from lifecourse.trees._survival.deviance_criterion import find_deviance_splits
from lifecourse.trees._survival.exposure import EVENTS, EXPOSURE, ExposureSample, compute_exposure

_VARIANCE_BOUNDS = (1e-6, 100.0)  # a smaller variance is indistinguishable from 0
_REFIT_COUNT = 3
_MAX_ITERATIONS = 500


def compute_group_log_likelihoods(
    events: FloatArray, expected: FloatArray, variance: float | FloatArray
) -> FloatArray:
    """Return each group's term of the log-likelihood, with its frailty integrated out."""
    from scipy.special import gammaln

    shape = 1 / variance
    log_rising_factorial = gammaln(shape + events) - gammaln(shape) + events * np.log(variance)
    return np.asarray(log_rising_factorial - (shape + events) * np.log1p(variance * expected))


@dataclass(frozen=True, eq=False)
class GammaFrailtyFit:
    """The leaves' `rates` and the frailty `variance`, with `exposure` by group (rows) and leaf."""

    leaf_events: FloatArray
    group_events: FloatArray
    exposure: FloatArray
    rates: FloatArray
    variance: float

    @classmethod
    def from_rows(
        cls, group_codes: IndexArray, leaf_indices: IndexArray, columns: FloatArray
    ) -> Self:
        """Fit rows whose weighted events and exposure are in `columns`."""
        shape = (int(group_codes.max()) + 1, int(leaf_indices.max()) + 1)
        check_memory(
            48.0 * shape[0] * shape[1], job="The frailty", hint=t"Lower {Argument('max_depth')}."
        )
        return cls.from_totals(
            leaf_events=sum_in_row_order(leaf_indices, columns[:, EVENTS]),
            group_events=sum_in_row_order(group_codes, columns[:, EVENTS]),
            exposure=cross_tabulate(group_codes, leaf_indices, columns[:, EXPOSURE], shape),
        )

    @classmethod
    def from_totals(
        cls, leaf_events: FloatArray, group_events: FloatArray, exposure: FloatArray
    ) -> Self:
        """Fit by finding the root of the profile likelihood's derivative in the variance."""
        from scipy.optimize import brentq

        profile = _FrailtyProfileLikelihood(leaf_events, group_events, exposure)
        lower, upper = np.log(_VARIANCE_BOUNDS)
        if profile.compute_score(lower) <= 0:
            log_variance = lower
        elif profile.compute_score(upper) >= 0:
            log_variance = upper
        else:
            log_variance = brentq(profile.compute_score, lower, upper, xtol=1e-8)
        rates = np.zeros(len(leaf_events))  # the estimate for a leaf without events
        rates[leaf_events > 0] = profile.fit_rates(np.exp(-log_variance))
        return cls(leaf_events, group_events, exposure, rates, float(np.exp(log_variance)))

    @cached_property
    def frailties(self) -> FloatArray:
        """The posterior mean of each group's frailty."""
        expected = self.exposure @ self.rates
        return (1 + self.variance * self.group_events) / (1 + self.variance * expected)

    @cached_property
    def log_likelihood(self) -> float:
        """The marginal log-likelihood, up to a constant."""
        expected = self.exposure @ self.rates
        group_terms = compute_group_log_likelihoods(self.group_events, expected, self.variance)
        has_events = self.leaf_events > 0
        leaf_term = self.leaf_events[has_events] @ np.log(self.rates[has_events])
        return float(leaf_term + group_terms.sum())


class _FrailtyProfileLikelihood:
    """The likelihood with the rates profiled out. Each fit of the rates starts from the last."""

    def __init__(
        self, leaf_events: FloatArray, group_events: FloatArray, exposure: FloatArray
    ) -> None:
        self.leaf_events = leaf_events[leaf_events > 0]
        self.group_events = group_events
        self.exposure = exposure[:, leaf_events > 0]
        self.log_rates = np.log(self.leaf_events / self.exposure.sum(axis=0))
        self.score_cache: dict[float, float] = {}

    def fit_rates(self, shape: float) -> FloatArray:
        """Return the maximum-likelihood rates for the gamma `shape`, which is 1 / variance."""
        posterior_shapes = shape + self.group_events

        def evaluate_likelihood(log_rates: FloatArray) -> tuple[float, FloatArray, FloatArray]:
            log_rates = log_rates.clip(-100, 100)  # a step this long is halved anyway
            cells = self.exposure * np.exp(log_rates)
            expected = cells.sum(axis=1)
            frailties = posterior_shapes / (shape + expected)
            fitted = frailties @ cells
            value = self.leaf_events @ log_rates - posterior_shapes @ np.log1p(expected / shape)
            missing_information = (cells.T * (frailties / (shape + expected))) @ cells
            return float(value), self.leaf_events - fitted, np.diag(fitted) - missing_information

        names = ["a leaf's risk"] * len(self.log_rates)
        self.log_rates = maximize_likelihood(evaluate_likelihood, self.log_rates, names)[0]
        return np.exp(self.log_rates)

    def compute_score(self, log_variance: float) -> float:
        """Return a positive multiple of the derivative with respect to the variance."""
        from scipy.special import digamma

        if log_variance not in self.score_cache:
            shape = np.exp(-log_variance)
            events = self.group_events
            expected = self.exposure @ self.fit_rates(shape)
            terms = digamma(shape + events) - digamma(shape) - np.log1p(expected / shape)
            terms += (expected - events) / (shape + expected)
            # This scaling makes it nearly linear at both bounds, so the root finder converges fast.
            self.score_cache[log_variance] = -shape * (1 + shape) * terms.sum()
        return self.score_cache[log_variance]


def fit_frailty_with_baseline(
    sample: ExposureSample, group_codes: IndexArray, leaf_indices: IndexArray
) -> tuple[GammaFrailtyFit, FloatArray]:
    """Return the joint fit with the baseline, and each row's weighted exposure times its frailty.

    The pooled hazard decreases as groups with a high frailty exit. It is adequate for comparing
    splits, but it attenuates the variance and the risks, so baseline and fit are iterated.
    """
    fit = GammaFrailtyFit.from_rows(group_codes, leaf_indices, sample.columns)
    for _ in range(_MAX_ITERATIONS):
        previous_estimates = [fit.variance, *fit.rates]
        frailties = fit.frailties[group_codes]
        relative_risks = fit.rates[leaf_indices] * frailties
        exposure = sample.weights * compute_exposure(sample.data, sample.baseline, relative_risks)
        exposure *= fit.leaf_events.sum() / (exposure * frailties).sum()
        table = cross_tabulate(group_codes, leaf_indices, exposure, fit.exposure.shape)
        fit = GammaFrailtyFit.from_totals(fit.leaf_events, fit.group_events, table)
        if np.allclose([fit.variance, *fit.rates], previous_estimates, rtol=1e-6, atol=1e-7):
            break
    else:
        warn(
            f"The frailty variance did not converge in {_MAX_ITERATIONS} iterations. "
            "Treat it as approximate."
        )
    return fit, exposure * fit.frailties[group_codes]


@dataclass(frozen=True, eq=False)
class FrailtySplitFinder:
    """Scores a split by the likelihood ratio over all rows, since groups span leaves.

    A row outside the node has the rate of its leaf in `background_leaves`. An effect that is
    omitted there is absorbed by the frailties, and appears inside the node with the opposite sign.
    """

    sample: ExposureSample
    group_codes: IndexArray
    background_leaves: IndexArray
    min_people: float

    def __call__(self, rows: IndexArray, scans: list[LevelScan]) -> list[SplitCandidate]:
        """Screen the splits with and without the frailties, and refit the model for the best."""
        if not self.sample.data.event[rows].any():
            return []
        columns = self.sample.columns
        leaf_indices = self.background_leaves.copy()
        leaf_indices[rows] = leaf_indices.max() + 1  # the node is the last leaf
        fit = GammaFrailtyFit.from_rows(self.group_codes, leaf_indices, columns)
        adjusted_columns = columns.copy()
        adjusted_columns[rows, EXPOSURE] *= fit.frailties[self.group_codes[rows]]
        # The frailties absorb a predictor that is constant within groups, so both are needed.
        unique_candidates = {}
        for values in (columns, adjusted_columns):
            for candidate in find_deviance_splits(values, self.min_people, scans):
                scan, left_levels = candidate.scan, candidate.left_levels
                levels = np.sort(scan.levels[left_levels == left_levels[scan.levels.argmin()]])
                unique_candidates[scan.predictor.name, levels.tobytes()] = candidate
        ranked = sorted(
            unique_candidates.values(),
            key=lambda candidate: -round(self._compute_score_statistic(candidate, fit), 4),
        )
        refitted = [
            replace(candidate, statistic=self._compute_likelihood_ratio(candidate, fit))
            for candidate in ranked[:_REFIT_COUNT]
        ]
        return [candidate for candidate in refitted if candidate.statistic > 1e-4]

    def _sum_by_side(
        self, candidate: SplitCandidate, fit: GammaFrailtyFit
    ) -> tuple[FloatArray, FloatArray]:
        """Return the events on the right and on the left, and each group's exposure there."""
        rows = candidate.scan.rows
        left_mask = candidate.scan.expand_to_rows(candidate.left_levels)
        events, exposure, _ = self.sample.columns[rows].T
        shape = (len(fit.group_events), 2)
        group_exposure = cross_tabulate(self.group_codes[rows], left_mask, exposure, shape)
        return sum_in_row_order(left_mask, events), group_exposure

    def _compute_score_statistic(self, candidate: SplitCandidate, fit: GammaFrailtyFit) -> float:
        """Return the score test of a separate rate for each side."""
        events, exposure = self._sum_by_side(candidate, fit)
        expected = exposure * fit.rates[-1]
        fitted = fit.frailties @ expected
        posterior_variances = fit.frailties**2 / (1 / fit.variance + fit.group_events)
        information = np.diag(fitted) - (expected.T * posterior_variances) @ expected
        return float((events - fitted) @ np.linalg.pinv(information) @ (events - fitted))

    def _compute_likelihood_ratio(self, candidate: SplitCandidate, fit: GammaFrailtyFit) -> float:
        events, exposure = self._sum_by_side(candidate, fit)
        split_fit = GammaFrailtyFit.from_totals(
            leaf_events=np.append(fit.leaf_events[:-1], events),
            group_events=fit.group_events,
            exposure=np.hstack([fit.exposure[:, :-1], exposure]),
        )
        return round(2 * (split_fit.log_likelihood - fit.log_likelihood), 6)
