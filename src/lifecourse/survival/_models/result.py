"""Fit the likelihood of any hazard model, and hold the result."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_count, format_values
from lifecourse._core.messages import Argument, Message
from lifecourse._core.numeric import invert_symmetric
from lifecourse._core.public_api import public
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_type
from lifecourse._sample.design import compute_sandwich
from lifecourse._stats.coefficients import Coefficients
from lifecourse._stats.fitted_model import FittedModel
from lifecourse._stats.optimize import find_separated_parameters
from lifecourse.survival._curves import BandTransform, ConfidenceBand, Curves
from lifecourse.survival._models.likelihood import FRAILTY_SD, HazardFit, HazardLikelihood
from lifecourse.survival._models.prediction import predict_curves

_MAX_DISPLAYED_INTERCEPTS = 3
_NULL_SPACE_TOLERANCE = 1e-6  # for the eigenvalues of the information


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HazardModel(FittedModel):
    """A fitted hazard model.

    Attributes
    ----------
    table
        By term: the `estimate` of the log ratio, its `std_error`, `z`, `p_value` and 95% interval
        (`low`, `high`); then the `hazard_ratio` or `odds_ratio`, with `ratio_low` and
        `ratio_high`. The baseline's parameters follow the terms. With clusters, p-values and
        intervals come from z √(d / G) as Student's t, for G clusters and d = `cluster_df`.
    tests
        A Wald test of each term's columns together, and of "All terms". With clusters it is
        referred to Hotelling's F.
    covariance
        The covariance matrix of the estimates; robust with sampling weights or clusters.
    group_effects
        With a random intercept, each group's conditional mode. In R: `ranef`.
    log_likelihood
        The log-likelihood at the estimates; for Cox's model, the partial one.
    title, people, events, left_out, notes
        The model and its sample, the number of rows excluded, and the reasons.
    """

    title: str
    log_likelihood: float
    events: int
    notes: tuple[str, ...]
    _fit: HazardFit
    group_effects: pd.Series | None = None

    def build_table(self) -> pd.DataFrame:
        """Return the coefficient table with hazard or odds ratios."""
        likelihood = self._fit.likelihood
        table = super().build_table()
        names = {"estimate": likelihood.ratio_column, "low": "ratio_low", "high": "ratio_high"}
        with np.errstate(all="ignore"):
            ratios = np.exp(table[list(names)].iloc[: likelihood.column_count])
            if FRAILTY_SD in likelihood.ancillary_names:
                _set_frailty_interval(table)
        return table.join(ratios.rename(columns=names))

    def to_document(self) -> Document:
        """Return the title, the notes, the coefficient table and the log-likelihood."""
        intercept_names = self._fit.likelihood.intercept_names
        table = self.table.drop(columns=["low", "high", "cluster_df"], errors="ignore")
        footer = f"Log-likelihood {self.log_likelihood:,.2f}"
        if len(intercept_names) > _MAX_DISPLAYED_INTERCEPTS:
            table = table.drop(list(intercept_names))
            footer += f"; the {len(intercept_names)} periods' intercepts are in .table"
        return Document(self.title, [Table("table", table), footer], notes=self.notes)

    @property
    def aic(self) -> float:
        """Akaike's criterion. With sampling weights or clusters, Lumley and Scott's (2015)."""
        penalty = len(self.table)
        if self._fit.likelihood.data.design.needs_robust_covariance:
            penalty = np.trace(self._fit.information @ self._fit.covariance)
        return float(2 * (penalty - self.log_likelihood))

    @public
    def predict(
        self,
        profiles: Mapping[Hashable, Any] | pd.DataFrame | None = None,
        *,
        since: Hashable = None,
        after: float | None = None,
        until: float | None = None,
        level: float = 0.95,
        interval: BandTransform = "log",
    ) -> Curves:
        """Predict the survival curve of each covariate profile. In R: `survfit(fit, newdata)`.

        With a random intercept, the curves are conditional on a group effect of 0.

        Parameters
        ----------
        profiles
            A value of every variable, and of the strata, for each curve: a table, or a mapping
            such as `{"sex": ["man", "woman"], "age": 20}`. A table's index labels the curves.
        since
            For time-varying covariates: a column with the time after which each row applies. Rows
            with the same index label then form one curve.
        after, until
            The time range of the curves; by default that of the data. They are 1 at `after`.
        level, interval
            See `kaplan_meier`.

        Returns
        -------
        Curves
            A curve with a pointwise confidence band for each profile.
        """
        band = ConfidenceBand(level, interval, self._fit.likelihood.cluster_df)
        return predict_curves(self._fit, profiles, since=since, after=after, until=until, band=band)


def validate_hazard_model(parameter: str, value: object) -> None:
    """Raise `InputError` unless `value` is a `HazardModel`."""
    validate_type(parameter, value, HazardModel, "lc.survival.cox, parametric or discrete_time")


def fit_model(likelihood: HazardLikelihood) -> HazardModel:
    """Maximise `likelihood` and compute the covariance of the estimates."""
    data = likelihood.data
    index = pd.Index(likelihood.parameter_names, name="term")
    if index.has_duplicates:
        raise InputError(
            f"Two terms are named {format_values(index[index.duplicated()])}.", hint="Rename one."
        )
    with show_progress("Fitting the model"):
        parameters, log_likelihood, information = likelihood.maximize()
        covariance = _compute_covariance(likelihood, parameters, information)
    fit = HazardFit(likelihood, parameters, information, covariance)
    coefficients = _build_coefficients(fit, index)
    fit_warnings = _find_warnings(likelihood, coefficients)
    for message in fit_warnings:
        warn(message)
    return HazardModel(
        title=_format_title(likelihood),
        coefficients=coefficients,
        specification=likelihood.model_data.specification,
        log_likelihood=log_likelihood,
        people=data.count_people(),
        events=data.count_events(),
        left_out=data.left_out,
        notes=(*data.notes, *fit_warnings),
        _fit=fit,
    )


def _compute_covariance(
    likelihood: HazardLikelihood, parameters: FloatArray, information: FloatArray
) -> FloatArray:
    if not likelihood.data.design.needs_robust_covariance:
        return invert_symmetric(information)
    scores = likelihood.compute_unit_scores(parameters)
    if len(scores) < 2:
        raise InputError("Robust errors need two or more clusters or people, and there is one.")
    return compute_sandwich(information, scores, corrected=likelihood.has_small_sample_factor)


def _build_coefficients(fit: HazardFit, index: pd.Index) -> Coefficients:
    """Return the estimates in the units of the data, with separated ones as infinite."""
    likelihood = fit.likelihood
    estimates, jacobian = likelihood.to_original_units(fit.parameters)
    is_infinite = find_separated_parameters(fit.information, jacobian) & (index != FRAILTY_SD)
    if is_infinite[likelihood.intercept_slice.stop :].any():
        raise InputError(
            "The model did not converge: the estimate of "
            f"{format_values(likelihood.ancillary_names)} diverges, as it does when all events "
            "occur at one time.",
            hint="Use an exponential or Cox model.",
        )
    # An infinite estimate has the sign of the drift in the null space of the information.
    eigenvalues, eigenvectors = np.linalg.eigh(fit.information)
    null_space = eigenvectors[:, eigenvalues < _NULL_SPACE_TOLERANCE]
    drift = jacobian @ null_space @ null_space.T @ fit.parameters
    coefficients = Coefficients(index, estimates, jacobian @ fit.covariance @ jacobian.T)
    coefficients = coefficients.with_infinite(is_infinite, drift)
    if likelihood.cluster_df is None:
        return coefficients
    return coefficients.with_clusters(
        likelihood.cluster_df,
        likelihood.model_data.specification.column_names,
        likelihood.small_sample_factor,
    )


def _find_warnings(likelihood: HazardLikelihood, coefficients: Coefficients) -> list[str]:
    """Return the messages on separation and on clusters that leave no degrees of freedom."""
    messages: list[str] = []
    separated_indices = np.flatnonzero(np.isinf(coefficients.estimates[: likelihood.column_count]))
    if len(separated_indices):
        messages.append(
            f"The term {format_values(coefficients.index[separated_indices])} separates the "
            "events from the rest: in some category the event never or always comes first, so "
            "the estimate is infinite and has no standard error. Merge categories to avoid this."
        )
    cluster_df = likelihood.cluster_df
    if cluster_df is not None and np.isnan(cluster_df.get_df()):
        messages.append(
            Message(
                t"The terms leave no degrees of freedom between the {cluster_df.cluster_count} "
                t"clusters, so those that are constant within clusters have no p-value or "
                t"interval. Use fewer of them, or omit {Argument('cluster')}."
            )
        )
    return messages


def _format_title(likelihood: HazardLikelihood) -> str:
    title = f"{likelihood.title[0].upper()}{likelihood.title[1:]}: {likelihood.format_sample()}"
    if likelihood.data.design.needs_robust_covariance:
        title += "; robust errors"
    if likelihood.cluster_df is not None:
        title += f" from {format_count(likelihood.cluster_df.cluster_count, 'cluster')}"
    return title


def _set_frailty_interval(table: pd.DataFrame) -> None:
    """Give the frailty's standard deviation an interval on the log scale, and no Wald test.

    It cannot be negative, and 0 is on the boundary of its range.
    """
    sd, high = table.loc[FRAILTY_SD, ["estimate", "high"]].to_numpy()
    factor = np.exp((high - sd) / sd) if sd else np.nan
    table.loc[FRAILTY_SD, ["z", "p_value"]] = np.nan
    table.loc[FRAILTY_SD, ["low", "high"]] = sd / factor, sd * factor
    if sd == 0:
        table.loc[FRAILTY_SD, "std_error"] = np.nan
