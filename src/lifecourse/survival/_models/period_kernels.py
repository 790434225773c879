"""Sums over person-periods, without a row for each.

exp(aₜ + x'β + u) is a product of one factor each for the period, the row and its group, so a
period costs a multiplication and a division, and a row one logarithm. The kernels call that product
the odds; for the complementary log-log link it is a rate.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.typing import FloatArray, IndexArray

LOGIT, CLOGLOG, CLOGLOG_EXPECTED = range(3)
"""The link codes. The last gives the expected curvature, which for the logit is the observed."""

_MAX_ODDS = 1e100
_MAX_LOG_FACTOR = 230  # a product of three factors must not overflow
_PERIODS_PER_CALL = 20_000_000  # bounds the duration of a kernel call, which Ctrl-C cannot stop

type KernelModel = tuple[int, FloatArray, FloatArray, FloatArray]
"""The link code, and the factors of the rows, of the intercepts and of the groups."""


class BernoulliTrials(NamedTuple):
    """The person-periods of each row.

    Row i has `repeat_counts[i]` periods at each intercept in `range(starts[i], stops[i])`. The last
    of those periods ends in the event if `event[i]` is 1.
    """

    starts: IndexArray
    stops: IndexArray
    repeat_counts: FloatArray
    event: FloatArray
    weights: FloatArray
    group_codes: IndexArray
    x: FloatArray

    def take(self, rows: IndexArray | slice) -> BernoulliTrials:
        """Return the trials of `rows`."""
        return BernoulliTrials._make(values[rows] for values in self)


class QuadratureRule(NamedTuple):
    """The nodes z of the standardised group effect, and their weights; a row for each group."""

    nodes: FloatArray
    weights: FloatArray


@dataclass(frozen=True, eq=False)
class TrialModel:
    """The trials at some parameters: exp(x'β) for each row, and exp(a) for each intercept."""

    trials: BernoulliTrials
    link_code: int
    risks: FloatArray
    baseline: FloatArray

    @classmethod
    def from_parameters(
        cls, trials: BernoulliTrials, link_code: int, parameters: FloatArray
    ) -> Self:
        """Evaluate `parameters`, which are the coefficients followed by the intercepts."""
        slopes, intercepts = np.split(parameters, [trials.x.shape[1]])
        return cls(trials, link_code, _exp_clipped(trials.x @ slopes), _exp_clipped(intercepts))

    def take(self, rows: slice, group_offset: int) -> Self:
        """Return the model of `rows`, with `group_offset` subtracted from their group codes."""
        trials = self.trials.take(rows)
        trials = trials._replace(group_codes=trials.group_codes - group_offset)
        return replace(self, trials=trials, risks=self.risks[rows])

    def sum_by_group(self, effects: FloatArray) -> FloatArray:
        """Return each group's log-likelihood, slope and minus curvature at its `effects`."""
        sums = np.zeros((3, *effects.shape))
        group_factors = _exp_clipped(effects)
        for rows in self._iterate_blocks(effects.shape[1]):
            model = self.link_code, self.risks[rows], self.baseline, group_factors
            _sum_by_group(self.trials.take(rows), model, sums)
        return sums

    def compute_derivatives(self, sd: float, rule: QuadratureRule) -> tuple[FloatArray, FloatArray]:
        """Return each group's score at each of its effects sd · z, and the mean information.

        Both are with respect to the coefficients, the intercepts and sd.
        """
        x = self.trials.x
        column_count = x.shape[1]
        intercept_count = len(self.baseline)
        group_factors = _exp_clipped(sd * rule.nodes)
        workspace = np.empty(intercept_count)
        scores = np.zeros((*group_factors.shape, column_count + intercept_count + 1))
        row_sums = np.zeros((len(x), 3))
        intercept_sums = np.zeros((intercept_count, column_count + 2))
        for rows in self._iterate_blocks(group_factors.shape[1] + column_count):
            model = self.link_code, self.risks[rows], self.baseline, group_factors
            outputs = scores, row_sums[rows], intercept_sums
            _sum_derivatives(self.trials.take(rows), model, rule, workspace, outputs)

        slopes = slice(column_count)
        intercepts = slice(column_count, -1)
        diagonal = [*np.zeros(column_count), *intercept_sums[:, column_count], row_sums[:, 2].sum()]
        lower = np.diag(diagonal)
        lower[slopes, slopes] = (x.T * row_sums[:, 0]) @ x
        lower[intercepts, slopes] = intercept_sums[:, slopes]
        lower[-1, slopes] = row_sums[:, 1] @ x
        lower[-1, intercepts] = intercept_sums[:, -1]
        return scores, np.tril(lower) + np.tril(lower, -1).T

    def _iterate_blocks(self, pass_count: int) -> Iterator[slice]:
        """Yield blocks of rows for a kernel that visits each period `pass_count` times."""
        row_cost = pass_count * (len(self.baseline) + 10)
        yield from split_range(len(self.risks), _PERIODS_PER_CALL / row_cost)


def _exp_clipped(log_factors: FloatArray) -> FloatArray:
    return np.exp(np.clip(log_factors, -_MAX_LOG_FACTOR, _MAX_LOG_FACTOR))


@inlined
def _evaluate_survival(link_code: int, odds: float) -> tuple[float, float]:
    """Return the slope of the log-probability of no event in a period, and minus its curvature."""
    if link_code == LOGIT:
        survival = 1 / (1 + odds)
        return -odds * survival, odds * survival * survival
    if link_code == CLOGLOG:
        return -odds, odds
    return -odds, odds * (odds / np.expm1(odds))


@inlined
def _evaluate_event(link_code: int, odds: float) -> tuple[float, float, float]:
    """Return the probability of the event, the slope of its logarithm, and minus the curvature."""
    if link_code == LOGIT:
        survival = 1 / (1 + odds)
        return odds * survival, survival, odds * survival * survival
    probability = -np.expm1(-odds)
    slope = odds * np.exp(-odds) / probability
    return probability, slope, slope * (odds / probability - 1 if link_code == CLOGLOG else odds)


@inlined
def _compute_odds(risk: float, baseline: float) -> float:
    return min(max(risk * baseline, 1 / _MAX_ODDS), _MAX_ODDS)


@kernel
def _sum_by_group(trials: BernoulliTrials, model: KernelModel, sums: FloatArray) -> None:
    link_code, risks, baseline, group_factors = model
    for row in range(len(risks)):
        start, stop = trials.starts[row], trials.stops[row]
        group = trials.group_codes[row]
        # With one intercept, all periods without the event are identical.
        repeat_count = trials.repeat_counts[row] - trials.event[row] if stop - start == 1 else 1.0
        survival_stop = stop if stop - start == 1 else stop - int(trials.event[row])
        for node in range(group_factors.shape[1]):
            risk = risks[row] * group_factors[group, node]
            log_likelihood = slope = curvature = 0.0
            product_minus_one = 0.0  # Π (1 + odds) − 1
            for intercept in range(start, survival_stop):
                odds = _compute_odds(risk, baseline[np.uintp(intercept)])
                period_slope, period_curvature = _evaluate_survival(link_code, odds)
                slope += period_slope
                curvature += period_curvature
                product_minus_one = product_minus_one * (1 + odds) + odds
                if product_minus_one > _MAX_ODDS:
                    log_likelihood -= np.log(product_minus_one)
                    product_minus_one = 0.0
            if link_code == LOGIT:
                log_likelihood -= np.log1p(product_minus_one)
            else:
                log_likelihood = slope
            log_likelihood *= repeat_count
            slope *= repeat_count
            curvature *= repeat_count
            if trials.event[row]:
                odds = _compute_odds(risk, baseline[stop - 1])
                probability, event_slope, event_curvature = _evaluate_event(link_code, odds)
                log_likelihood += np.log(probability)
                slope += event_slope
                curvature += event_curvature
            sums[0, group, node] += trials.weights[row] * log_likelihood
            sums[1, group, node] += trials.weights[row] * slope
            sums[2, group, node] += trials.weights[row] * curvature


@kernel
def _sum_derivatives(
    trials: BernoulliTrials,
    model: KernelModel,
    rule: QuadratureRule,
    workspace: FloatArray,
    outputs: tuple[FloatArray, FloatArray, FloatArray],
) -> None:
    """Sum the scores, a row's curvature times 1, z and z², and an intercept's times x, 1 and z."""
    link_code, risks, baseline, group_factors = model
    scores, row_sums, intercept_sums = outputs
    column_count = trials.x.shape[1]
    for row in range(len(risks)):
        start, stop = trials.starts[row], trials.stops[row]
        group = trials.group_codes[row]
        weight = trials.weights[row]
        x = trials.x[row]
        for intercept in range(start, stop):
            workspace[intercept] = 0
        for node in range(group_factors.shape[1]):
            risk = risks[row] * group_factors[group, node]
            z = rule.nodes[group, node]
            node_weight = weight * rule.weights[group, node]
            score = scores[group, node]
            slope_sum = curvature_sum = 0.0
            for intercept in range(start, stop):
                index = np.uintp(intercept)  # an unsigned index needs no wraparound check
                event = trials.event[row] if intercept == stop - 1 else 0.0
                odds = _compute_odds(risk, baseline[index])
                repeat_count = trials.repeat_counts[row] - event
                slope, curvature = _evaluate_survival(link_code, odds)
                slope *= repeat_count
                curvature *= repeat_count
                if event:
                    _, event_slope, event_curvature = _evaluate_event(link_code, odds)
                    slope += event_slope
                    curvature += event_curvature
                slope_sum += slope
                curvature_sum += curvature
                score[np.uintp(column_count + intercept)] += weight * slope
                workspace[index] += node_weight * curvature
                intercept_sums[index, column_count + 1] += node_weight * z * curvature
            for column in range(column_count):
                score[column] += weight * slope_sum * x[column]
            score[len(score) - 1] += weight * slope_sum * z
            row_sums[row, 0] += node_weight * curvature_sum
            row_sums[row, 1] += node_weight * curvature_sum * z
            row_sums[row, 2] += node_weight * curvature_sum * z * z
        for intercept in range(start, stop):
            intercept_sums[intercept, column_count] += workspace[intercept]
            for column in range(column_count):
                intercept_sums[intercept, column] += workspace[intercept] * x[column]
