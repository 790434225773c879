"""Estimated and predicted survival curves, with their confidence bands and quantiles."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, suggest_choice
from lifecourse._core.labels import format_label, to_list
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import TIE_TOLERANCE
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice, validate_number
from lifecourse._sample.cluster_df import ClusterDf
from lifecourse.describe._by_group import concat_group_tables

type BandTransform = Literal["log", "log_log", "plain"]
type CurveScale = Literal["survival", "incidence", "cumulative_hazard", "log_log"]

_INITIAL_VALUES = {"survival": 1.0, "low": 1.0, "high": 1.0}  # the other columns start at 0
_COUNT_COLUMNS = ("at_risk", "events", "weight_at_risk", "weight_of_events")
_QUANTILE_TOLERANCE = 1e-9  # a curve this close to a probability equals it


@dataclass(frozen=True)
class ConfidenceBand:
    """The coverage, scale and reference distribution of a pointwise confidence band."""

    level: float = 0.95
    transform: BandTransform = "log"
    cluster_df: ClusterDf | None = None

    def __post_init__(self) -> None:
        if validate_number("level", self.level, positive=True, maximum=1) == 1:
            raise InputError(t"{Argument('level', 1)} must be below 1, such as 0.95.")
        validate_choice("interval", self.transform, ("log", "log_log", "plain"))

    def compute_critical_value(self) -> float:
        """Return the half-width of the band, in standard errors."""
        from scipy.special import ndtri

        if self.cluster_df is None:
            return float(ndtri(0.5 + self.level / 2))
        return float(self.cluster_df.compute_critical_value(self.level, self.cluster_df.get_df()))

    def build_columns(
        self,
        survival: FloatArray,
        log_error: FloatArray,
        hazard: FloatArray,
        hazard_error: FloatArray,
    ) -> dict[str, FloatArray]:
        """Return a curve's columns, from S, H and the standard errors of ln S and of H."""
        z = self.compute_critical_value()
        log_error = np.where(survival > 0, log_error, np.nan)
        with np.errstate(all="ignore"):
            if self.transform == "log_log":
                power = np.exp(np.where(survival < 1, -z * log_error / np.log(survival), 0))
                low, high = survival**power, survival ** (1 / power)
                low[survival == 0] = high[survival == 0] = np.nan
            elif self.transform == "log":
                factor = np.exp(z * log_error)
                low, high = survival / factor, survival * factor
            else:
                low, high = survival * (1 - z * log_error), survival * (1 + z * log_error)
            hazard_factor = np.exp(np.where(hazard > 0, z * hazard_error / hazard, 0))
        return {
            "survival": survival,
            "std_error": survival * log_error,
            "low": np.maximum(low, 0),
            "high": np.minimum(high, 1),
            "cumulative_hazard": hazard,
            "hazard_std_error": hazard_error,
            "hazard_low": hazard / hazard_factor,
            "hazard_high": hazard * hazard_factor,
        }


@dataclass(frozen=True, eq=False)
class AtRiskCounts:
    """The sample of an estimated curve, in which `counts[i]` rows are at risk at `times[i]`."""

    person_count: int
    event_count: int
    times: FloatArray
    counts: FloatArray

    def count_at_risk(self, times: FloatArray) -> FloatArray:
        """Return the number of rows with start < t <= stop; at the first time, with start = t."""
        indices = np.searchsorted(self.times, times) + (times == self.times[0])
        return np.append(self.counts, 0)[indices]


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Result):
    """One survival curve.

    Attributes
    ----------
    table
        A row for each time at which the curve changes, with the columns of `Curves.table`.
    begin, end
        The time range of the curve.
    smooth
        Whether the curve is interpolated between its rows, as a parametric one is.
    """

    table: pd.DataFrame
    begin: float
    end: float
    sample: AtRiskCounts | None = None  # None for a predicted curve
    smooth: bool = False

    def to_document(self) -> Document:
        """Return the time range and the first rows."""
        table = Table("table", self.table, max_rows=10)
        return Document(f"Survival curve from {self.begin:g} to {self.end:g}", [table])

    def at(self, times: float | Iterable[float]) -> pd.DataFrame:
        """Evaluate the curve. In R: `summary(fit, times=)`.

        Parameters
        ----------
        times
            One or more times.

        Returns
        -------
        DataFrame
            The estimates by time. After `end` they are NaN, unless the curve has reached 0.
        """
        query_times = parse_finite_numbers(times)
        estimates = self.table.drop(columns=list(_COUNT_COLUMNS), errors="ignore")
        knots = np.append(self.begin, estimates.index)
        initial_row = [_INITIAL_VALUES.get(name, 0.0) for name in estimates]
        knot_values = np.vstack([initial_row, estimates.to_numpy()])
        if self.smooth:
            values = np.column_stack(
                [np.interp(query_times, knots, column) for column in knot_values.T]
            )
        else:
            tolerances = TIE_TOLERANCE * np.abs(query_times)
            values = knot_values[np.searchsorted(knots[1:], query_times + tolerances, "right")]
        if knot_values[-1, 0] > 0:
            values[query_times > self.end] = np.nan
        table = pd.DataFrame(values, pd.Index(query_times, name="time"), estimates.columns)
        if self.sample is not None:
            table.insert(0, "at_risk", self.sample.count_at_risk(query_times).astype(np.int64))
        return table

    @public
    def quantile(self, share: float = 0.5, column: str = "survival") -> float:
        """Return the first time at which the curve is at or below `1 - share`.

        If a step curve equals `1 - share` on an interval, return its midpoint. In R:
        `quantile.survfit`.

        Parameters
        ----------
        share
            The cumulative event probability, from 0 to 1. 0.5 gives the median.
        column
            The column of `table` to invert: "survival", or "low" or "high" for confidence limits.

        Returns
        -------
        float
            The time, or NaN if the curve never falls to `1 - share`.
        """
        times = self.table.index.to_numpy()
        survival = self.table[column].to_numpy()
        at_or_below = np.flatnonzero(survival <= 1 - share + _QUANTILE_TOLERANCE)
        if not len(at_or_below):
            return np.nan
        first_index = at_or_below[0]
        if self.smooth:
            bracket = slice(first_index, first_index + 2)
            probabilities = 1 - np.append(1, survival)[bracket]
            return float(np.interp(share, probabilities, np.append(self.begin, times)[bracket]))
        below = np.flatnonzero(survival < 1 - share - _QUANTILE_TOLERANCE)
        return float(times[first_index] + (times[below[0]] if len(below) else self.end)) / 2


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Result):
    """A survival curve for each group. `curves[label]` returns one `Curve`.

    Attributes
    ----------
    title
        The estimator and its sample.
    by, parts
        The name of the grouping, and each group's curve. Without groups, name and label are None.
    scale
        The default scale of a plot.
    notes, left_out
        What was excluded or recoded, and the number of rows excluded.
    """

    title: str
    by: Hashable
    parts: Mapping[Hashable, Curve]
    scale: CurveScale = "survival"
    notes: tuple[str, ...] = ()
    left_out: int = 0

    def to_document(self) -> Document:
        """Return the title, the notes and the summary."""
        summary = Table(
            "summary",
            self.summary,
            float_format=".6g",
            missing_text="NaN",
            show_index=self.by is not None,
        )
        return Document(self.title, [summary], notes=self.notes)

    def __getitem__(self, label: Hashable) -> Curve:
        for curve_label, curve in self.parts.items():
            if format_label(curve_label) == format_label(label):
                return curve
        raise InputError(
            f"There is no curve {format_value(label)}.", hint=suggest_choice(label, self.parts)
        )

    __iter__ = None  # indexing is by label

    @cached_property
    def table(self) -> pd.DataFrame:
        """By group and event time: `survival` and `cumulative_hazard`, with errors and bands.

        `at_risk` and `events` count people; sampling weights add `weight_at_risk` and
        `weight_of_events`.
        """
        tables = {label: curve.table for label, curve in self.parts.items()}
        return concat_group_tables(self.by, tables)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """By group: the `people`, their `events`, and the `median` with its interval."""
        rows = [
            _get_sample_counts(curve) | _compute_quantile_row(curve, 0.5, "median")
            for curve in self.parts.values()
        ]
        labels = ["all"] if self.by is None else list(self.parts)
        return pd.DataFrame(rows, pd.Index(labels, name=self.by, tupleize_cols=False))

    def at(self, times: float | Iterable[float]) -> pd.DataFrame:
        """Evaluate each curve. In R: `summary(fit, times=)`.

        Parameters
        ----------
        times
            One or more times.

        Returns
        -------
        DataFrame
            The estimates by group and time, as in `Curve.at`.
        """
        query_times = parse_finite_numbers(times)
        tables = {label: curve.at(query_times) for label, curve in self.parts.items()}
        return concat_group_tables(self.by, tables)

    def quantiles(self, shares: float | Iterable[float] = (0.25, 0.5, 0.75)) -> pd.DataFrame:
        """Compute quantiles of the time to the event, as in `Curve.quantile`.

        Parameters
        ----------
        shares
            One or more cumulative event probabilities, above 0 and at most 1.

        Returns
        -------
        DataFrame
            By group and share: the `time`, and its confidence limits `low` and `high`.
        """
        probabilities = [
            validate_number("shares", share, positive=True, maximum=1)
            for share in parse_finite_numbers(shares, "shares").tolist()
        ]
        index = pd.Index(probabilities, name="share")
        tables = {
            label: pd.DataFrame([_compute_quantile_row(curve, p, "time") for p in index], index)
            for label, curve in self.parts.items()
        }
        return concat_group_tables(self.by, tables)


def _get_sample_counts(curve: Curve) -> dict[str, float]:
    if curve.sample is None:
        return {}
    return {"people": curve.sample.person_count, "events": curve.sample.event_count}


def _compute_quantile_row(curve: Curve, probability: float, name: str) -> dict[str, float]:
    """Return the quantile under the key `name`, and its confidence limits."""
    columns = {name: "survival", "low": "low", "high": "high"}
    return {key: curve.quantile(probability, column) for key, column in columns.items()}


def parse_finite_numbers(values: float | Iterable[float], parameter: str = "times") -> FloatArray:
    """Return `values` as an array of one or more finite numbers, or raise `InputError`."""
    raw_values = pd.Series(to_list(values), dtype=object)
    numbers = pd.to_numeric(raw_values, errors="coerce").to_numpy(float)
    if not len(numbers) or not np.isfinite(numbers).all():
        raise InputError(t"{Argument(parameter, values)} must be one or more finite numbers.")
    return np.asarray(numbers)
