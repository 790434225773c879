"""The binomial likelihood of person-periods."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.formatting import format_count, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse.survival._data.episode_splitting import split_into_periods
from lifecourse.survival._data.histories import Histories, format_sample
from lifecourse.survival._models.likelihood import HazardIncrements, HazardLikelihood
from lifecourse.survival._models.model_data import HazardModelData, estimate_bytes
from lifecourse.survival._models.period_kernels import (
    CLOGLOG,
    CLOGLOG_EXPECTED,
    LOGIT,
    BernoulliTrials,
    QuadratureRule,
    TrialModel,
)

MAX_PERIODS = 1000
_MIN_PREDICTOR = -50.0  # gives a probability that is numerically 0
_SCORE_COPY_COUNT = 3  # the units' scores, and the temporaries of the sandwich


@dataclass(frozen=True)
class LinkFunction:
    """A link function.

    Attributes
    ----------
    observed_code, expected_code
        The kernels' link codes for the observed and for the expected information.
    max_predictor
        A predictor that gives a probability that is numerically 1.
    """

    name: str
    ratio_column: str
    observed_code: int
    expected_code: int
    max_predictor: float

    def to_predictor(self, probabilities: FloatArray) -> FloatArray:
        """Apply the link. The probabilities 0 and 1 give finite predictors."""
        with np.errstate(divide="ignore"):
            if self.observed_code == LOGIT:
                odds = probabilities / (1 - probabilities)
            else:
                odds = -np.log1p(-probabilities)
            return np.clip(np.log(odds), _MIN_PREDICTOR, self.max_predictor)

    def compute_hazard(self, predictor: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return minus the log-probability of no event, and its derivative."""
        if self.observed_code == LOGIT:
            hazards = np.logaddexp(0, predictor)
            return hazards, np.exp(predictor - hazards)
        rates = np.exp(np.clip(predictor, -200, 200))
        return rates, rates


LINKS = {
    "logit": LinkFunction("logit", "odds_ratio", LOGIT, LOGIT, 50.0),
    "cloglog": LinkFunction(
        "complementary log-log", "hazard_ratio", CLOGLOG, CLOGLOG_EXPECTED, 8.0
    ),
}


class PeriodLikelihood(HazardLikelihood):
    """A binary regression on each period of each row, with no columns for the intercepts."""

    has_small_sample_factor = True

    def __init__(
        self,
        model_data: HazardModelData,
        link: LinkFunction,
        baseline: str,
        time_columns: tuple[Hashable, ...],
    ) -> None:
        super().__init__(model_data)
        data = self.data
        self.link = link
        self.baseline = baseline
        self.time_columns = time_columns
        self.ratio_column = link.ratio_column
        self.title = self.family = f"discrete-time {link.name} model"
        start, stop = np.round(data.start), np.round(data.stop)
        self.time_range = start.min(), stop.max()
        self.has_period_intercepts = baseline == "period"
        self.intercept_names = ("Intercept",)
        intercept_stops = self.baseline_codes + 1
        repeat_counts = (stop - start) / data._period_length
        if self.has_period_intercepts:
            self.periods = _find_periods_at_risk(data)
            self.intercept_names = tuple(f"period[{format_label(end)}]" for end in self.periods)
            elapsed_counts = self.periods.searchsorted(np.round(data.unique_times), "right")
            self.baseline_codes = elapsed_counts[data.start_indices]
            intercept_stops = elapsed_counts[data.stop_indices]
            repeat_counts = np.ones(len(data))
        self.trials = BernoulliTrials(
            starts=self.baseline_codes,
            stops=intercept_stops,
            repeat_counts=repeat_counts,
            event=data.event.astype(float),
            weights=np.require(self.weights, float, ["C", "W"]),
            group_codes=np.zeros(len(data), np.intp),
            x=self.x,
        )
        # Counts are exact, so they identify the proportions that are exactly 0 or 1.
        proportions = self._compute_event_proportions(data.design.get_frequencies())
        is_degenerate = (proportions == 0) | (proportions == 1)
        self._report_degenerate_periods(is_degenerate)
        weighted_proportions = self._compute_event_proportions(self.weights)
        self.event_proportions = np.where(is_degenerate, proportions, weighted_proportions)

    def _compute_event_proportions(self, weights: FloatArray) -> FloatArray:
        """Return, for each intercept, the proportion of its periods that end in the event."""
        trials = self.trials
        bin_count = len(self.intercept_names) + 1
        increments = np.bincount(trials.starts, weights * trials.repeat_counts, bin_count)
        increments -= np.bincount(trials.stops, weights * trials.repeat_counts, bin_count)
        events = np.bincount(trials.stops, weights * trials.event, bin_count)[1:]
        return np.asarray(events / np.maximum(np.cumsum(increments)[:-1], events))

    def _report_degenerate_periods(self, is_degenerate: BoolArray) -> None:
        """Note the periods whose event proportion is 0 or 1, or raise if there are no others."""
        if is_degenerate.all():
            raise InputError(
                "In each period either all rows at risk have the event or none does, so there is "
                "no variation to model.",
                hint="Check start, stop and event.",
            )
        if is_degenerate.any():
            note = (
                f"In period {format_values(list(map(int, self.periods[is_degenerate])))} either no "
                "row or every row at risk has the event, so the intercept is infinite."
            )
            self.data = replace(self.data, notes=(*self.data.notes, note))

    def check_score_memory(self, unit_count: int) -> None:
        """Raise `LimitError` unless the scores of `unit_count` units fit in memory."""
        check_memory(
            estimate_bytes(len(self.x), _SCORE_COPY_COUNT * unit_count, len(self.parameter_names)),
            job=f"A model of {format_count(len(self.intercept_names), 'intercept')} and "
            f"{unit_count:,} people or groups",
            hint=t"Use longer periods, or {Argument('baseline', 'constant')}."
            if len(self.intercept_names) > self.column_count
            else "Merge categories or use fewer terms.",
        )

    def format_sample(self) -> str:
        """Return the size of the sample in periods, which splitting rows does not change."""
        data = self.data
        total_time = data.design.get_frequencies() @ np.round(data.stop - data.start)
        return format_sample(data, int(total_time / data._period_length))

    def count_expanded_rows(self) -> int:
        """Return the number of person-periods, without frequencies."""
        return int(np.round(self.data.stop - self.data.start).sum() / self.data._period_length)

    def expand_periods(self) -> PeriodLikelihood:
        """Return the same model with a row for each period."""
        model_data = self.model_data
        data, rows = split_into_periods(replace(model_data.data, table=model_data.data.table[[]]))
        groups = replace(model_data.groups, codes=model_data.groups.codes[rows])
        model_data = replace(model_data, data=data, groups=groups, x=self.x[rows])
        return PeriodLikelihood(model_data, self.link, self.baseline, self.time_columns)

    def get_initial_parameters(self) -> FloatArray:
        """Return each period's crude hazard. An infinite intercept starts where it has no score."""
        intercepts = self.link.to_predictor(self.event_proportions)
        return np.append(np.zeros(self.column_count), intercepts)

    def evaluate(self, parameters: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Return the binomial log-likelihood, its gradient and the observed information."""
        model = TrialModel.from_parameters(self.trials, self.link.observed_code, parameters)
        scores, information = _compute_fixed_derivatives(model, 1)
        return float(model.sum_by_group(np.zeros((1, 1)))[0, 0, 0]), scores[0], information

    def maximize(self) -> tuple[FloatArray, float, FloatArray]:
        """Return the estimates with the expected information, as R's `glm` does."""
        parameters, log_likelihood, information = super().maximize()
        if self.link.expected_code != self.link.observed_code:
            model = TrialModel.from_parameters(self.trials, self.link.expected_code, parameters)
            information = _compute_fixed_derivatives(model, 1)[1]
        return parameters, log_likelihood, information

    def check_covariance_memory(self) -> None:
        """Raise `LimitError` unless the robust covariance, if there is one, fits in memory."""
        if self.data.design.needs_robust_covariance:
            self.check_score_memory(self._factorize_units()[1])

    def compute_unit_scores(self, parameters: FloatArray) -> FloatArray:
        """Return each independent unit's contribution to the gradient."""
        unit_codes, unit_count = self._factorize_units()
        trials = self.trials._replace(group_codes=unit_codes)
        model = TrialModel.from_parameters(trials, self.link.observed_code, parameters)
        return _compute_fixed_derivatives(model, unit_count)[0]

    def _factorize_units(self) -> tuple[IndexArray, int]:
        """Return consecutive codes of the rows' independent units, and the number of units."""
        unit_codes = self.data.design.get_unit_codes()
        is_present = np.bincount(unit_codes) > 0
        return (np.cumsum(is_present) - 1)[unit_codes], int(is_present.sum())

    def build_time_grid(
        self, begin: float, end: float, stratum: int, change_times: FloatArray
    ) -> FloatArray:
        """Return the periods that have an intercept."""
        if self.has_period_intercepts:
            periods = self.periods
        else:
            length = self.data._period_length
            periods = np.arange(*self.time_range, length) + length
        return np.asarray(periods[(periods > begin) & (periods <= end)], float)

    def predict_increments(
        self, parameters: FloatArray, x: FloatArray, edges: FloatArray, stratum: int
    ) -> HazardIncrements:
        """Return minus the log-probability of surviving each period."""
        intercept_indices = np.zeros(len(x), np.intp)
        if self.has_period_intercepts:
            intercept_indices = self.periods.searchsorted(edges[1:])
        x = np.hstack([x, np.eye(len(self.intercept_names))[intercept_indices]])
        hazards, slopes = self.link.compute_hazard(x @ parameters)
        return HazardIncrements(hazards, slopes[:, None] * x)


def _compute_fixed_derivatives(
    model: TrialModel, group_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return each group's score, and the information, without group effects."""
    point_mass = QuadratureRule(np.zeros((group_count, 1)), np.ones((group_count, 1)))
    scores, information = model.compute_derivatives(0.0, point_mass)
    return scores[:, 0, :-1], information[:-1, :-1]


def _find_periods_at_risk(data: Histories) -> FloatArray:
    """Return the end of each period in which some row is at risk."""
    times = np.round(data.unique_times)
    length = data._period_length
    entry_counts = np.bincount(data.start_indices, minlength=len(times))
    exit_counts = np.bincount(data.stop_indices, minlength=len(times))
    is_covered = np.cumsum(entry_counts - exit_counts)[:-1] > 0
    starts, stops = times[:-1][is_covered], times[1:][is_covered]
    period_count = (stops - starts).sum() / length
    if period_count > MAX_PERIODS:
        raise LimitError(
            f"There are {period_count:,.0f} periods; the limit for an intercept each is "
            f"{MAX_PERIODS:,}.",
            hint=t"Use longer periods, {Argument('baseline', 'constant')}, or cox.",
        )
    ranges = [np.arange(start, stop, length) for start, stop in zip(starts, stops, strict=True)]
    return np.concatenate(ranges) + length
