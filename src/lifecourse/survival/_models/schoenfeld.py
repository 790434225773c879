"""The test of proportional hazards, from Schoenfeld residuals."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import invert_symmetric, sum_rows_by_code
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice
from lifecourse._sample.cluster_df import compute_score_p_value
from lifecourse._stats.coefficients import Coefficients
from lifecourse._stats.fitted_model import ALL_TERMS
from lifecourse.describe._by_group import concat_group_tables
from lifecourse.survival._curves import ConfidenceBand
from lifecourse.survival._models.cox import PartialLikelihood, RiskSetSums
from lifecourse.survival._models.model_data import estimate_bytes
from lifecourse.survival._models.result import HazardModel, validate_hazard_model
from lifecourse.survival._nonparametric import estimate_curve

type TimeTransform = Literal["km", "identity", "log"]

_BIN_COUNT = 20
_TREND_POINT_COUNT = 200


@dataclass(frozen=True, eq=False, repr=False)
class ProportionalHazards(Result):
    """A test of whether a Cox model's effects are constant over time.

    Attributes
    ----------
    table
        By term, and for "All terms": the chi-square `statistic`, `df` and `p_value`. A small
        p-value indicates that the effect changes.
    residuals
        Scaled Schoenfeld residuals by event time, whose mean is the log hazard ratio at that time.
    means
        Their weighted means in up to 20 time bins with about equal numbers of events.
    trend
        By column and time: a cubic fitted to them, as `estimate`, `low` and `high`.
    estimates
        The model's constant log hazard ratios.
    transform
        The function of time that was tested.
    """

    table: pd.DataFrame
    residuals: pd.DataFrame
    means: pd.DataFrame
    trend: pd.DataFrame
    estimates: pd.Series
    transform: TimeTransform

    def to_document(self) -> Document:
        """Return the title and the tests."""
        title = f"Test of proportional hazards, against the {self.transform} transform of time"
        return Document(title, [Table("table", self.table)])


def proportional_hazards(
    model: HazardModel, *, transform: TimeTransform = "km"
) -> ProportionalHazards:
    """Test each term for a trend in its effect: the score test of adding x · g(t) to a Cox model.

    With sampling weights or clusters the test is robust. In R: `cox.zph`; in Stata:
    `estat phtest`.

    Parameters
    ----------
    model
        A model from `cox`, with at least one term.
    transform
        The function g: "km" is 1 minus the Kaplan-Meier curve just before t, which limits the
        influence of late outliers; "identity" is t, and "log" its logarithm.

    Returns
    -------
    ProportionalHazards
        The tests, and the scaled Schoenfeld residuals with their trend.

    References
    ----------
    Grambsch, P. and Therneau, T. (1994). Proportional hazards tests and diagnostics based on
    weighted residuals. Biometrika 81, 515-526.
    """
    validate_hazard_model("model", model)
    validate_choice("transform", transform, ("km", "identity", "log"))
    likelihood = model._fit.likelihood
    if not isinstance(likelihood, PartialLikelihood) or not likelihood.column_count:
        raise InputError(
            "The test needs a Cox model with terms.",
            hint="Fit cox with the same ones; or in discrete_time, add a term such as "
            "'sex:period' and use likelihood_ratio.",
        )
    estimates = model.table["estimate"]
    if not np.isfinite(estimates).all():
        raise InputError(
            "The model has an infinite estimate.", hint="Merge categories and fit it again."
        )
    _check_residual_memory(likelihood)
    time_weights = _transform_times(likelihood, transform)
    sums = likelihood.compute_sums(model._fit.parameters)
    residuals = likelihood.compute_schoenfeld_residuals(sums)
    time_indices = likelihood.risk_sets.event_time_indices
    scores = (likelihood.event_weights * time_weights[time_indices]) @ residuals
    inverse_information = invert_symmetric(model._fit.information)
    covariance = _compute_score_covariance(likelihood, sums, time_weights, inverse_information)

    scale = likelihood.model_data.standardization.scale
    residuals = residuals @ inverse_information * likelihood.event_weight_sums.sum() / scale
    residuals += estimates.to_numpy()
    times = pd.Index(likelihood.risk_sets.times[time_indices], name="time")
    return ProportionalHazards(
        table=_test_scores(likelihood, Coefficients(estimates.index, scores, covariance)),
        residuals=pd.DataFrame(residuals, times, estimates.index).sort_index(kind="stable"),
        means=_compute_bin_means(likelihood, residuals),
        trend=_fit_trends(likelihood, time_weights, residuals),
        estimates=estimates,
        transform=transform,
    )


def _check_residual_memory(likelihood: PartialLikelihood) -> None:
    row_count = len(likelihood.x)
    event_count = len(likelihood.event_x)
    workspace_rows = max(row_count, 3 * event_count)
    if likelihood.data.design.needs_robust_covariance:
        workspace_rows = max(4 * row_count, 2 * row_count + 3 * event_count)
    peak_row_count = event_count + 3 * len(likelihood.risk_sets.times) + workspace_rows
    check_memory(
        estimate_bytes(row_count, peak_row_count, likelihood.column_count),
        job=f"The test of {format_count(likelihood.column_count, 'column')} on {row_count:,} rows",
        hint="Merge categories or use fewer terms.",
    )


def _transform_times(likelihood: PartialLikelihood, transform: TimeTransform) -> FloatArray:
    """Return g(t) at each event time, centred and scaled."""
    values = times = likelihood.risk_sets.times
    if transform == "km":
        survival = estimate_curve(likelihood.data).table["survival"]
        values = 1 - np.append(1, survival)[np.searchsorted(survival.index, times)]
    elif transform == "log":
        if times.min() <= 0:
            raise InputError(
                t"{Argument('transform', 'log')} needs times above 0.",
                hint="Use 'km' or 'identity'.",
            )
        values = np.log(times)
    if not np.ptp(values):
        raise InputError("All events occur at one time, so no effect can change with time.")
    center = np.average(values, weights=likelihood.event_weight_sums)
    return np.asarray((values - center) / np.ptp(values))


def _compute_score_covariance(
    likelihood: PartialLikelihood,
    sums: RiskSetSums,
    time_weights: FloatArray,
    inverse_information: FloatArray,
) -> FloatArray:
    """Return the covariance of the scores of x · g(t), adjusted for the estimated coefficients."""
    design = likelihood.data.design
    cross_information = likelihood.compute_information(sums, time_weights)
    projection = inverse_information @ cross_information
    if not design.needs_robust_covariance:
        information = likelihood.compute_information(sums, time_weights**2)
        return information - cross_information @ projection
    residuals = likelihood.compute_score_residuals(sums, time_weights)
    residuals -= likelihood.compute_score_residuals(sums, likelihood.unit_time_weights) @ projection
    unit_scores = sum_rows_by_code(residuals, design.get_unit_codes())
    return unit_scores.T @ unit_scores


def _test_scores(likelihood: PartialLikelihood, scores: Coefficients) -> pd.DataFrame:
    """For each term and for all together, test that the expectation of its `scores` is 0."""
    term_indices = likelihood.model_data.specification.term_indices
    hypotheses = term_indices | {ALL_TERMS: list(range(likelihood.column_count))}
    tests = scores.test_jointly(hypotheses)
    if (cluster_df := likelihood.cluster_df) is not None:
        proportions = [
            cluster_df.between_proportions[indices].mean() for indices in hypotheses.values()
        ]
        model_df = cluster_df.model_df * np.array(proportions)
        tests["p_value"] = compute_score_p_value(
            tests["statistic"], tests["df"], cluster_df.cluster_count, model_df
        )
    return tests


def _compute_bin_means(likelihood: PartialLikelihood, residuals: FloatArray) -> pd.DataFrame:
    """Return the weighted mean of the time and of the `residuals` in each quantile bin of time."""
    times = likelihood.risk_sets.times[likelihood.risk_sets.event_time_indices]
    weights = likelihood.event_weights
    probabilities = np.arange(1, _BIN_COUNT) / _BIN_COUNT
    bin_edges = np.quantile(times, probabilities, weights=weights, method="inverted_cdf")
    values = np.column_stack([np.ones(len(times)), times, residuals])
    values *= weights[:, None]
    totals = sum_rows_by_code(values, np.searchsorted(bin_edges, times))
    means = totals[:, 1:] / totals[:, :1]
    index = pd.Index(means[:, 0], name="time")
    return pd.DataFrame(means[:, 1:], index, likelihood.parameter_names)


def _fit_trends(
    likelihood: PartialLikelihood, time_weights: FloatArray, residuals: FloatArray
) -> pd.DataFrame:
    """Regress each column of `residuals` on a cubic in g(t), with weights and a robust band."""
    risk_sets = likelihood.risk_sets
    weights = likelihood.event_weights
    design = likelihood.data.design
    times, first_indices = np.unique(risk_sets.times, return_index=True)
    grid_indices = np.unique(np.linspace(0, len(times) - 1, _TREND_POINT_COUNT).astype(int))
    index = pd.Index(times[grid_indices], name="time")
    powers = np.vander(time_weights, min(4, len(np.unique(time_weights))))
    basis = powers[risk_sets.event_time_indices]
    grid_basis = powers[first_indices[grid_indices]]
    bread = invert_symmetric((basis.T * weights) @ basis)
    critical_value = ConfidenceBand(cluster_df=likelihood.cluster_df).compute_critical_value()
    tables: dict[Hashable, pd.DataFrame] = {}
    for name, values in zip(likelihood.parameter_names, residuals.T, strict=True):
        slopes = bread @ ((weights * values) @ basis)
        scores = (weights * (values - basis @ slopes))[:, None] * basis
        if design.needs_robust_covariance:
            scores = sum_rows_by_code(scores, design.get_unit_codes()[risk_sets.event_rows])
        else:
            scores /= np.sqrt(weights)[:, None]
        variances = ((grid_basis @ bread @ (scores.T @ scores) @ bread) * grid_basis).sum(axis=1)
        half_widths = critical_value * np.sqrt(variances.clip(0))
        trend = grid_basis @ slopes
        columns = {"estimate": trend, "low": trend - half_widths, "high": trend + half_widths}
        tables[name] = pd.DataFrame(columns, index)
    return concat_group_tables("term", tables)
