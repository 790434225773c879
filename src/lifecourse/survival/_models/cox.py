"""Cox's model and its partial likelihood."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lifecourse._core.errors import LimitError
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import build_indicator_matrix, sum_rows_by_code
from lifecourse._core.public_api import public
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice
from lifecourse._parsing.frames import Table
from lifecourse._stats.formula import Terms
from lifecourse.survival._data.alignment import PerRow
from lifecourse.survival._data.from_table import to_histories
from lifecourse.survival._data.histories import Histories
from lifecourse.survival._models.likelihood import HazardIncrements, HazardLikelihood
from lifecourse.survival._models.model_data import (
    HazardModelData,
    build_model_data,
    count_workspace_rows,
    select_complete_cases,
)
from lifecourse.survival._models.result import HazardModel, fit_model
from lifecourse.survival._risk_sets import RiskSets

MAX_EFRON_EVENTS = 100_000_000
_MIN_TOTAL_RISK = 1e-140  # its square must not underflow


@public
def cox(
    table: Table | Histories,
    terms: Terms | None = None,
    *,
    start: PerRow = None,
    stop: PerRow = None,
    event: PerRow = None,
    strata: PerRow = None,
    ties: Literal["efron", "breslow"] = "efron",
    id: PerRow = None,
    weights: PerRow = None,
    frequency_weights: bool = False,
    cluster: PerRow = None,
) -> HazardModel:
    """Fit Cox's (1972) model, h(t) = h₀(t) exp(x'β), with an unspecified baseline hazard h₀.

    With sampling weights or clusters, standard errors are robust (Lin and Wei 1989). In R:
    `coxph`; in Stata: `stcox`.

    Parameters
    ----------
    table, start, stop, event, id, weights, frequency_weights, cluster
        See `read_histories`.
    terms
        A formula such as "sex * cohort + np.log(pay)", a column name, or a list of columns.
    strata
        Groups that each have a separate baseline hazard.
    ties
        For tied event times: Efron's (1977) approximation, as in R, or Breslow's, as in Stata.

    Returns
    -------
    HazardModel
        The log hazard ratios and their tests, with `predict` for survival curves.

    References
    ----------
    Andersen, P. and Gill, R. (1982). Cox's regression model for counting processes, a large sample
    study. Annals of Statistics 10, 1100-1120.

    Therneau, T. and Grambsch, P. (2000). Modeling Survival Data: Extending the Cox Model. Springer.
    """
    validate_choice("ties", ties, ("efron", "breslow"))
    data = to_histories(table, start, stop, event, id, weights, frequency_weights, cluster)
    cases = select_complete_cases(data, terms, {"strata": strata})
    if ties == "efron" and cases.data.count_events() > MAX_EFRON_EVENTS:
        raise LimitError(
            f"Efron's approximation takes at most {MAX_EFRON_EVENTS:,} events.",
            hint=t"Use {Argument('ties', 'breslow')}.",
        )
    risk_sets = RiskSets.from_histories(cases.data, None if strata is None else cases.groups.codes)
    model_data = build_model_data(cases, _count_fit_rows(cases.data, risk_sets))
    return fit_model(PartialLikelihood(model_data, risk_sets, ties))


def _count_fit_rows(data: Histories, risk_sets: RiskSets) -> int:
    """Return the largest number of model-matrix rows that the fit holds at one time."""
    event_count = len(risk_sets.event_rows)
    time_count = len(risk_sets.times)
    workspace_rows = len(data) + 3 * time_count  # the information and the risk-set sums
    if data.design.needs_robust_covariance:
        residual_rows = max(2 * len(data), len(data) + 3 * event_count) + 2 * time_count
        workspace_rows = max(residual_rows, count_workspace_rows(data.design))
    return len(data) + event_count + workspace_rows


@dataclass(frozen=True, eq=False)
class RiskSetSums:
    """The sums over the risk sets at some coefficients.

    The l-th of d tied events has the denominator D = Σ risk − f Σ risk of the tied events, with
    f = l / d.

    Attributes
    ----------
    risks, log_scale
        Each row's weighted relative risk, divided by exp(`log_scale`) to avoid overflow.
    at_risk_sums, event_sums
        For each event time, the sum of risk times x over the risk set, and over the events.
    inverse_sums, inverse_square_sums
        Row k holds each event time's weighted sum of fᵏ / D, and of fᵏ / D².
    """

    log_likelihood: float
    log_scale: float
    risks: FloatArray
    at_risk_sums: FloatArray
    event_sums: FloatArray
    inverse_sums: FloatArray
    inverse_square_sums: FloatArray

    def compute_moment(self, tie_sums: FloatArray, power: int = 0) -> FloatArray:
        """Return Σ f^power (at_risk_sums − f event_sums) / D, or / D², at each event time.

        `tie_sums` is `inverse_sums` or `inverse_square_sums`, optionally weighted by time.
        """
        return (
            tie_sums[power, :, None] * self.at_risk_sums
            - tie_sums[power + 1, :, None] * self.event_sums
        )


class PartialLikelihood(HazardLikelihood):
    """The partial likelihood, in time linear in the rows, whatever the size of the risk sets."""

    def __init__(self, model_data: HazardModelData, risk_sets: RiskSets, ties: str) -> None:
        super().__init__(model_data)
        strata = model_data.groups
        self.is_stratified = strata.name is not None
        self.baseline_codes = strata.codes
        self.family = f"Cox model with {ties.title()} ties"
        self.title = "Cox model"
        if self.is_stratified:
            self.title += f" within strata of {strata.name}"
        self.risk_sets = risk_sets
        self.time_indicators = build_indicator_matrix(risk_sets.event_time_indices)
        self.event_x = self.x[risk_sets.event_rows]
        self.event_weights = self.weights[risk_sets.event_rows]
        self.event_weight_sums = risk_sets.sum_at_events(self.event_weights)
        self.unit_time_weights = np.ones(len(risk_sets.times))
        self.tie_counts = np.ones(len(risk_sets.times))  # Breslow's approximation has only f = 0
        if ties == "efron":
            frequencies = self.data.design.get_frequencies()
            self.tie_counts = risk_sets.sum_at_events(frequencies[risk_sets.event_rows])

    def get_initial_parameters(self) -> FloatArray:
        """Return coefficients of 0."""
        return np.zeros(self.column_count)

    def evaluate(self, parameters: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return the log partial likelihood, its gradient and the information."""
        sums = self._try_compute_sums(parameters)
        if sums is None:
            return -np.inf, parameters, parameters
        expected = sums.inverse_sums[0] @ sums.at_risk_sums - sums.inverse_sums[1] @ sums.event_sums
        gradient = self.event_weights @ self.event_x - expected
        return sums.log_likelihood, gradient, self.compute_information(sums, self.unit_time_weights)

    def compute_sums(self, estimates: FloatArray) -> RiskSetSums:
        """Return the risk-set sums at coefficients that the optimiser has accepted."""
        sums = self._try_compute_sums(estimates)
        assert sums is not None
        return sums

    def _try_compute_sums(self, parameters: FloatArray) -> RiskSetSums | None:
        """Return the risk-set sums, or None if the total risk of a risk set underflows."""
        risk_sets = self.risk_sets
        predictor = self.x @ parameters
        log_scale = predictor.max()
        predictor -= log_scale
        log_numerator = self.event_weights @ predictor[risk_sets.event_rows]
        risks = np.exp(predictor, out=predictor)
        risks *= self.weights
        total_risks = risk_sets.sum_at_risk(risks)
        if not total_risks.min() > _MIN_TOTAL_RISK:
            return None
        event_risks = risks[risk_sets.event_rows]
        tied_risks = self.time_indicators @ event_risks
        tie_sums = np.empty((6, len(total_risks)))
        _sum_over_ties(total_risks, tied_risks, self.tie_counts, self.event_weight_sums, tie_sums)
        return RiskSetSums(
            log_likelihood=float(log_numerator - tie_sums[0].sum()),
            log_scale=log_scale,
            risks=risks,
            at_risk_sums=risk_sets.sum_at_risk(risks, self.x),
            event_sums=self.time_indicators @ (event_risks[:, None] * self.event_x),
            inverse_sums=tie_sums[1:3],
            inverse_square_sums=tie_sums[3:],
        )

    def compute_information(self, sums: RiskSetSums, time_weights: FloatArray) -> FloatArray:
        """Return the sum, weighted by event time, of the covariance of x in each risk set."""
        expected_events = self._compute_expected_events(sums, time_weights)
        second_moments = (self.x * expected_events[:, None]).T @ self.x
        tie_sums = sums.inverse_square_sums * time_weights
        return (
            second_moments
            - sums.at_risk_sums.T @ sums.compute_moment(tie_sums)
            + sums.event_sums.T @ sums.compute_moment(tie_sums, 1)
        )

    def _compute_expected_events(self, sums: RiskSetSums, time_weights: FloatArray) -> FloatArray:
        risk_sets = self.risk_sets
        exposure = risk_sets.sum_while_at_risk(time_weights * sums.inverse_sums[0])
        tie_corrections = time_weights * sums.inverse_sums[1]
        exposure[risk_sets.event_rows] -= tie_corrections[risk_sets.event_time_indices]
        return exposure * sums.risks

    def compute_schoenfeld_residuals(self, sums: RiskSetSums) -> FloatArray:
        """Return each event's x minus the mean of its risk set."""
        means = sums.compute_moment(sums.inverse_sums) / self.event_weight_sums[:, None]
        means = means[self.risk_sets.event_time_indices]
        return np.subtract(self.event_x, means, out=means)

    def compute_score_residuals(self, sums: RiskSetSums, time_weights: FloatArray) -> FloatArray:
        """Return each row's weighted score residual, with a weight for each event time."""
        event_rows = self.risk_sets.event_rows
        time_indices = self.risk_sets.event_time_indices
        tie_sums = sums.inverse_square_sums * time_weights
        residuals = self.risk_sets.sum_while_at_risk(sums.compute_moment(tie_sums))
        residuals[event_rows] -= sums.compute_moment(tie_sums, 1)[time_indices]
        residuals *= sums.risks[:, None]
        residuals -= self.x * self._compute_expected_events(sums, time_weights)[:, None]
        event_weights = self.event_weights * time_weights[time_indices]
        residuals[event_rows] += event_weights[:, None] * self.compute_schoenfeld_residuals(sums)
        return residuals

    def compute_unit_scores(self, parameters: FloatArray) -> FloatArray:
        """Return the sum of each independent unit's score residuals."""
        residuals = self.compute_score_residuals(
            self.compute_sums(parameters), self.unit_time_weights
        )
        return sum_rows_by_code(residuals, self.data.design.get_unit_codes())

    def build_time_grid(
        self, begin: float, end: float, stratum: int, change_times: FloatArray
    ) -> FloatArray:
        """Return the event times of the stratum."""
        times = self.risk_sets.times[self.risk_sets.strata == stratum]
        return times[(times > begin) & (times <= end)]

    def get_max_time(self, stratum: int) -> float:
        """Return the end of observation in the stratum."""
        return float(self.data.stop[self.baseline_codes == stratum].max())

    def count_prediction_rows(self, time_count: int) -> int:
        """Count the risk-set sums of all strata, and for a robust band the score residuals."""
        event_count = len(self.event_x)
        workspace_rows = event_count
        if self.data.design.needs_robust_covariance:
            workspace_rows = max(2 * len(self.x) + event_count, len(self.x) + 3 * event_count)
        return workspace_rows + 3 * len(self.risk_sets.times) + 3 * time_count

    def predict_increments(
        self, parameters: FloatArray, x: FloatArray, edges: FloatArray, stratum: int
    ) -> HazardIncrements:
        """Return Breslow's hazard, adjusted for Efron's ties, with Tsiatis's (1981) variance."""
        risk_sets = self.risk_sets
        sums = self.compute_sums(parameters)
        is_in_range = (risk_sets.times > edges[0]) & (risk_sets.times <= edges[-1])
        time_mask = is_in_range & (risk_sets.strata == stratum)
        profile_risks = np.zeros(len(time_mask))
        profile_risks[time_mask] = np.exp(x @ parameters - sums.log_scale)
        hazards = profile_risks * sums.inverse_sums[0]
        decrements = profile_risks * sums.inverse_square_sums[0]
        gradients = (
            hazards[time_mask, None] * x
            - (profile_risks[:, None] * sums.compute_moment(sums.inverse_square_sums))[time_mask]
        )
        if not self.data.design.needs_robust_covariance:
            variance = np.cumsum(profile_risks * decrements)[time_mask]
            return HazardIncrements(hazards[time_mask], gradients, variance)

        # A row's weight lowers each increment at which it is at risk, and raises that of its event.
        unit_codes = self.data.design.get_unit_codes()
        time_indices = risk_sets.event_time_indices
        tie_corrections = profile_risks * sums.inverse_square_sums[1]
        jumps = self.event_weights * (hazards / self.event_weight_sums)[time_indices]
        jumps += sums.risks[risk_sets.event_rows] * tie_corrections[time_indices]
        variance = risk_sets.compute_influence_variances(
            unit_codes, sums.risks, decrements[:, None], jumps[:, None]
        )[time_mask, 0]
        scores = self.compute_score_residuals(sums, self.unit_time_weights)
        scores = build_indicator_matrix(unit_codes) @ scores
        scores = scores[unit_codes]
        covariances = self.time_indicators @ (jumps[:, None] * scores[risk_sets.event_rows])
        covariances -= decrements[:, None] * risk_sets.sum_at_risk(sums.risks, scores)
        score_covariance = np.cumsum(covariances[time_mask], axis=0)
        return HazardIncrements(hazards[time_mask], gradients, variance, score_covariance)


@kernel
def _sum_over_ties(
    total_risks: FloatArray,
    tied_risks: FloatArray,
    tie_counts: FloatArray,
    event_weight_sums: FloatArray,
    tie_sums: FloatArray,
) -> None:
    """Fill the rows of `tie_sums` with the sums of ln D, 1/D, f/D, 1/D², f/D² and f²/D²."""
    for index in range(len(total_risks)):
        log_sum = inverse_sum = inverse_f_sum = square_sum = square_f_sum = square_ff_sum = 0.0
        for rank in range(int(tie_counts[index])):
            f = rank / tie_counts[index]
            denominator = total_risks[index] - f * tied_risks[index]
            inverse = 1 / denominator
            log_sum += np.log(denominator)
            inverse_sum += inverse
            inverse_f_sum += f * inverse
            square_sum += inverse * inverse
            square_f_sum += f * inverse * inverse
            square_ff_sum += f * f * inverse * inverse
        mean_weight = event_weight_sums[index] / tie_counts[index]
        sums = log_sum, inverse_sum, inverse_f_sum, square_sum, square_f_sum, square_ff_sum
        for row, value in enumerate(sums):
            tie_sums[row, index] = mean_weight * value
