"""Exponential, Weibull and Gompertz models."""

import math
from typing import Literal

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import sum_rows_by_code
from lifecourse._core.public_api import public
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

_GRID_POINT_COUNT = 2000  # of a predicted curve

type Derivatives = list[FloatArray]
"""A function's values and, if the model has a shape parameter, its two derivatives in that."""


@public
def parametric(
    table: Table | Histories,
    terms: Terms | None = None,
    *,
    start: PerRow = None,
    stop: PerRow = None,
    event: PerRow = None,
    distribution: Literal["exponential", "weibull", "gompertz"] = "weibull",
    id: PerRow = None,
    weights: PerRow = None,
    frequency_weights: bool = False,
    cluster: PerRow = None,
) -> HazardModel:
    """Fit h(t) = h₀(t) exp(a + x'β) with a parametric baseline h₀, by maximum likelihood.

    Estimates are log hazard ratios, as in Stata's `streg`. R's `survreg` reports −β / p for them,
    and 1 / p as its scale. With sampling weights or clusters, standard errors are robust.

    Parameters
    ----------
    table, start, stop, event, id, weights, frequency_weights, cluster
        See `read_histories`.
    terms
        A formula such as "sex * cohort + np.log(pay)", a column name, or a list of columns.
    distribution
        "exponential" has h₀ = 1; after `split_episodes`, the term "interval" makes it piecewise
        constant. "weibull" has h₀ = p tᵖ⁻¹ and reports "log(shape)", ln p. "gompertz" has
        h₀ = exp(g t) and reports g as "shape".

    Returns
    -------
    HazardModel
        The log hazard ratios, the intercept and any shape, with `predict` for survival curves.

    References
    ----------
    Kalbfleisch, J. D. and Prentice, R. L. (2002). The Statistical Analysis of Failure Time Data.
    Wiley.
    """
    validate_choice("distribution", distribution, _LIKELIHOODS)
    data = to_histories(table, start, stop, event, id, weights, frequency_weights, cluster)
    cases = select_complete_cases(data, terms)
    # The likelihood keeps the model matrix with and without the intercept.
    peak_row_count = 2 * len(cases.data) + count_workspace_rows(cases.data.design)
    return fit_model(_LIKELIHOODS[distribution](build_model_data(cases, peak_row_count)))


class ExponentialLikelihood(HazardLikelihood):
    """A constant baseline hazard. Subclasses add a shape parameter."""

    title = family = "exponential model"
    intercept_names = ("Intercept",)
    is_smooth = True
    initial_shape: tuple[float, ...] = ()  # the shape at which the hazard is constant

    def __init__(self, model_data: HazardModelData) -> None:
        super().__init__(model_data)
        self.x_with_intercept = _append_intercept(self.x)
        self.event_rows = np.flatnonzero(self.data.event)
        self.event_weights = self.weights[self.event_rows]
        self.event_times = self.data.stop[self.event_rows]

    def integrate_baseline(
        self, shape: FloatArray, start: FloatArray, stop: FloatArray
    ) -> Derivatives:
        """Return the integral of the baseline hazard over each interval."""
        return [stop - start]

    def compute_log_baseline(self, shape: FloatArray) -> Derivatives:
        """Return the logarithm of the baseline hazard at each event."""
        return [np.zeros(len(self.event_rows))]

    def get_initial_parameters(self) -> FloatArray:
        """Return the parameters of the overall constant rate."""
        shape = np.array(self.initial_shape)
        exposure = self.integrate_baseline(shape, self.data.start, self.data.stop)[0]
        rate = self.event_weights.sum() / (self.weights @ exposure)
        return np.array([*np.zeros(self.column_count), np.log(rate), *self.initial_shape])

    def _compute_components(
        self, parameters: FloatArray
    ) -> tuple[FloatArray, Derivatives, Derivatives]:
        """Return the predictor, each row's weighted expected events, and the log baseline."""
        coefficients, shape = np.split(parameters, [self.column_count + 1])
        predictor = self.x_with_intercept @ coefficients
        with np.errstate(all="ignore"):  # the optimiser halves a step that overflows
            risks = self.weights * np.exp(predictor)
            integrals = self.integrate_baseline(shape, self.data.start, self.data.stop)
            expected = [risks * integral for integral in integrals]
            return predictor, expected, self.compute_log_baseline(shape)

    def evaluate(self, parameters: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return Σ w (event · ln h(stop) − ∫ h), its gradient and the information."""
        x = self.x_with_intercept
        predictor, expected, log_baseline = self._compute_components(parameters)
        log_hazards = predictor[self.event_rows] + log_baseline[0]
        log_likelihood = float(self.event_weights @ log_hazards - expected[0].sum())
        if not np.isfinite(log_likelihood):
            return -np.inf, parameters, parameters
        gradient = (self.weights * self.data.event - expected[0]) @ x
        information = (x * expected[0][:, None]).T @ x
        if not self.ancillary_names:
            return log_likelihood, gradient, information
        shape_score = self.event_weights @ log_baseline[1] - expected[1].sum()
        shape_information = expected[2].sum() - self.event_weights @ log_baseline[2]
        cross_information = expected[1] @ x
        information = np.block(
            [[information, cross_information[:, None]], [cross_information, shape_information]]
        )
        return log_likelihood, np.append(gradient, shape_score), information

    def compute_unit_scores(self, parameters: FloatArray) -> FloatArray:
        """Return each independent unit's contribution to the gradient."""
        _, expected, log_baseline = self._compute_components(parameters)
        scores = (self.weights * self.data.event - expected[0])[:, None] * self.x_with_intercept
        if self.ancillary_names:
            scores = np.column_stack([scores, -expected[1]])
            scores[self.event_rows, -1] += self.event_weights * log_baseline[1]
        return sum_rows_by_code(scores, self.data.design.get_unit_codes())

    def get_max_time(self, stratum: int) -> float:
        """Return infinity, since a parametric baseline extrapolates."""
        return np.inf

    def build_time_grid(
        self, begin: float, end: float, stratum: int, change_times: FloatArray
    ) -> FloatArray:
        """Return times that are densest near `begin`, where a curve can be steepest."""
        fractions = np.linspace(0, 1, _GRID_POINT_COUNT)[:-1] ** 3
        times = np.union1d(np.append(begin + (end - begin) * fractions, end), change_times)
        return np.asarray(times[(times > begin) & (times <= end)])

    def predict_increments(
        self, parameters: FloatArray, x: FloatArray, edges: FloatArray, stratum: int
    ) -> HazardIncrements:
        """Return the integral of the hazard over each interval."""
        coefficients, shape = np.split(parameters, [self.column_count + 1])
        x = _append_intercept(x)
        risks = np.exp(x @ coefficients)
        integrals = self.integrate_baseline(shape, edges[:-1], edges[1:])
        hazards, *shape_gradients = (risks * integral for integral in integrals[:2])
        return HazardIncrements(hazards, np.column_stack([hazards[:, None] * x, *shape_gradients]))


class WeibullLikelihood(ExponentialLikelihood):
    """A hazard that is a power of time, in units of the geometric mean of the event times."""

    title = family = "Weibull model"
    ancillary_names = ("log(shape)",)
    initial_shape = (1.0,)

    def __init__(self, model_data: HazardModelData) -> None:
        super().__init__(model_data)
        if (is_negative := self.data.start < 0).any():
            raise InputError(
                "A Weibull model needs times of 0 or more, but "
                f"{self.data.format_rows(is_negative)} starts before 0.",
                hint="Count time from the origin of the risk.",
            )
        self.log_event_times = np.log(self.event_times)
        self.log_time_unit = self.log_event_times.mean()

    def integrate_baseline(
        self, shape: FloatArray, start: FloatArray, stop: FloatArray
    ) -> Derivatives:
        """Return the difference of tᵖ, and its derivatives in p."""
        if start.min() < 0:
            raise InputError(
                "A Weibull curve cannot start before 0.", hint=t"Raise {Argument('after')}."
            )
        log_start = np.log(start, np.zeros(len(start)), where=start > 0) - self.log_time_unit
        log_stop = np.log(stop) - self.log_time_unit
        start_power = np.where(start > 0, np.exp(shape * log_start), 0)
        stop_power = np.exp(shape * log_stop)
        return [
            stop_power - start_power,
            stop_power * log_stop - start_power * log_start,
            stop_power * log_stop**2 - start_power * log_start**2,
        ]

    def compute_log_baseline(self, shape: FloatArray) -> Derivatives:
        """Return the logarithm of p tᵖ⁻¹, and its derivatives in p."""
        log_times = self.log_event_times - self.log_time_unit
        return [
            np.log(shape) + shape * log_times - self.log_event_times,
            1 / shape + log_times,
            np.full(len(log_times), -1 / shape[0] ** 2),
        ]

    def to_original_units(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Also convert the intercept to the time unit of the data, and p to ln p."""
        jacobian = super().to_original_units(parameters)[1]
        jacobian[-2, -1] = -self.log_time_unit
        estimates = jacobian @ parameters
        estimates[-1] = np.log(parameters[-1])
        jacobian[-1, -1] = 1 / parameters[-1]
        return estimates, jacobian


class GompertzLikelihood(ExponentialLikelihood):
    """A hazard whose logarithm is linear in time, which is centred and scaled."""

    title = family = "Gompertz model"
    ancillary_names = ("shape",)
    initial_shape = (0.0,)

    def __init__(self, model_data: HazardModelData) -> None:
        super().__init__(model_data)
        self.time_center = self.event_times.mean()
        self.time_unit = self.time_center - self.data.start.min()

    def integrate_baseline(
        self, shape: FloatArray, start: FloatArray, stop: FloatArray
    ) -> Derivatives:
        """Return the integrals of exp(g t) times 1, t and t²."""
        offset = (start - self.time_center) / self.time_unit
        length = (stop - start) / self.time_unit
        zeroth, first, second = _compute_exponential_moments(shape * length)
        factor = (stop - start) * np.exp(shape * offset)
        return [
            factor * zeroth,
            factor * (offset * zeroth + length * first),
            factor * (offset**2 * zeroth + 2 * offset * length * first + length**2 * second),
        ]

    def compute_log_baseline(self, shape: FloatArray) -> Derivatives:
        """Return g t, and its derivatives in g."""
        times = (self.event_times - self.time_center) / self.time_unit
        return [shape * times, times, np.zeros(len(times))]

    def to_original_units(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Also convert the intercept to time 0, and g to the time unit of the data."""
        jacobian = super().to_original_units(parameters)[1]
        jacobian[-2:, -1] = -self.time_center / self.time_unit, 1 / self.time_unit
        return jacobian @ parameters, jacobian


def _append_intercept(x: FloatArray) -> FloatArray:
    return np.column_stack([x, np.ones(len(x))])


def _compute_exponential_moments(z: FloatArray) -> list[FloatArray]:
    """Return ∫ vᵏ exp(z v) dv over (0, 1) for k = 0, 1 and 2.

    Near z = 0 the closed form suffers cancellation, so a Taylor series replaces it.
    """
    is_small = np.abs(z) < 0.1
    safe_z = np.where(is_small, 1, z)
    exp_z = np.exp(safe_z)
    moments = [np.expm1(safe_z) / safe_z]
    for power in (1, 2):
        moments.append((exp_z - power * moments[-1]) / safe_z)
    for power, moment in enumerate(moments):
        series = [1 / (math.factorial(n) * (n + power + 1)) for n in range(10)]
        moment[is_small] = np.polynomial.polynomial.polyval(z[is_small], series)
    return moments


_LIKELIHOODS = {
    "exponential": ExponentialLikelihood,
    "weibull": WeibullLikelihood,
    "gompertz": GompertzLikelihood,
}
