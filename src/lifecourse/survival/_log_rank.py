"""The log-rank test and its weighted variants."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from lifecourse._core import document
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import sum_rows_by_code
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray, IndexArray, Int64Array
from lifecourse._core.validation import validate_choice
from lifecourse._parsing.frames import Table
from lifecourse._sample.cluster_df import compute_score_p_value
from lifecourse._sample.groups import Groups, validate_group_count
from lifecourse.survival._data.alignment import PerRow
from lifecourse.survival._data.from_table import to_histories
from lifecourse.survival._data.histories import Histories, validate_has_events
from lifecourse.survival._risk_sets import RiskSets

type LogRankMethod = Literal["log_rank", "tarone_ware", "gehan", "peto"]

LOG_RANK_METHODS = {
    "log_rank": "Log-rank",
    "tarone_ware": "Tarone-Ware",
    "gehan": "Gehan",
    "peto": "Peto",
}
MAX_GROUPS = 200
_AT_RISK_EXPONENTS = {"log_rank": 0.0, "tarone_ware": 0.5, "gehan": 1.0}


@dataclass(frozen=True, eq=False, repr=False)
class LogRank(Result):
    """A test of equal hazards in several groups.

    Attributes
    ----------
    statistic, df, p_value
        The chi-square statistic, its degrees of freedom and its p-value.
    table
        By group: the `people`, the `observed` and `expected` events, and the `score`, which is
        their difference under the method's weights.
    title, method, by
        The test and its sample, its weights, and the name of the grouping.
    notes, left_out
        What was excluded or recoded, and the number of rows excluded.
    """

    title: str
    method: LogRankMethod
    by: Hashable
    statistic: float
    df: int
    p_value: float
    table: pd.DataFrame
    notes: tuple[str, ...]
    left_out: int

    def to_document(self) -> document.Document:
        """Return the title, the notes, the groups' events and the test."""
        table = document.Table("table", self.table, float_format=".2f")
        footer = f"Chi-square {self.statistic:.4g} on {self.df} df, p = {self.p_value:.3g}"
        return document.Document(self.title, [table, footer], notes=self.notes)


@public
def log_rank(
    table: Table | Histories,
    by: PerRow,
    *,
    start: PerRow = None,
    stop: PerRow = None,
    event: PerRow = None,
    method: LogRankMethod = "log_rank",
    strata: PerRow = None,
    id: PerRow = None,
    weights: PerRow = None,
    frequency_weights: bool = False,
    cluster: PerRow = None,
) -> LogRank:
    """Test whether groups have the same hazard, from U = Σ w (d₁ − d n₁ / n) over the event times.

    The variance is hypergeometric. With sampling weights or clusters it is robust: the sum of
    squared score residuals over people or clusters, and for clusters the statistic is referred to
    Hotelling's F. In R: `survdiff`; in Stata: `sts test`.

    Parameters
    ----------
    table, start, stop, event, id, weights, frequency_weights, cluster
        See `read_histories`.
    by
        The groups. A person may change group from row to row.
    method
        The weight w: 1 for "log_rank", √n for "tarone_ware", n for "gehan", or the pooled
        survival just before the time for "peto" (R's `rho=1`). The last three give early
        differences more weight.
    strata
        Compare the groups only within these strata.

    Returns
    -------
    LogRank
        The statistic and its p-value, with each group's observed and expected events.

    References
    ----------
    Peto, R. and Peto, J. (1972). Asymptotically efficient rank invariant test procedures. Journal
    of the Royal Statistical Society A, 185-206.

    Harrington, D. P. and Fleming, T. R. (1982). A class of rank test procedures for censored
    survival data. Biometrika, 553-566.
    """
    validate_choice("method", method, LOG_RANK_METHODS)
    data = to_histories(table, start, stop, event, id, weights, frequency_weights, cluster)
    data, groups = data.group_rows(by)
    stratum_codes = np.zeros(len(data), np.intp)
    if strata is not None:
        data, stratum_groups = data.group_rows(strata, "strata")
        stratum_codes = stratum_groups.codes
    is_complete = (groups.codes >= 0) & (stratum_codes >= 0)
    data = data.exclude_rows(~is_complete, "with a blank group or stratum")
    groups = groups.select(is_complete)
    _validate_groups(groups)
    validate_has_events(data)

    columns, covariance = _compute_scores(data, groups.codes, stratum_codes[is_complete], method)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    is_nonzero = eigenvalues > 1e-11 * max(eigenvalues.max(), 1e-9)
    if not is_nonzero.any():
        raise InputError(
            f"The groups of {format_value(groups.name)} are never at risk together when an event "
            "occurs, so they cannot be compared."
        )
    components = (columns["score"] @ eigenvectors)[is_nonzero]
    statistic = float((components**2 / eigenvalues[is_nonzero]).sum())
    df = int(is_nonzero.sum())
    title = f"{LOG_RANK_METHODS[method]} test: {data.describe()}"
    if data.design.needs_robust_covariance:
        title += "; robust variance"
    index = pd.Index(groups.labels, name=groups.name, tupleize_cols=False)
    return LogRank(
        title=title,
        method=method,
        by=groups.name,
        statistic=statistic,
        df=df,
        p_value=_compute_p_value(data, groups, statistic, df),
        table=pd.DataFrame({"people": _count_group_people(data, groups), **columns}, index),
        notes=data.notes,
        left_out=data.left_out,
    )


def compute_time_weights(
    method: LogRankMethod, at_risk: FloatArray, hazards: FloatArray, strata: IndexArray
) -> FloatArray:
    """Return the method's weight at each event time, from the number at risk and the hazard."""
    if method == "peto":
        survival = pd.Series(1 - hazards).groupby(strata).cumprod()
        return np.asarray(survival.groupby(strata).shift(fill_value=1.0))
    return at_risk ** _AT_RISK_EXPONENTS[method]


def _validate_groups(groups: Groups) -> None:
    group_count = len(groups.labels)
    if group_count < 2:
        raise InputError(
            t"{Argument('by', groups.name)} is {format_values(groups.labels)} in every row.",
            hint="Provide at least two groups.",
        )
    validate_group_count(groups.name, group_count, MAX_GROUPS)
    check_memory(48.0 * len(groups.codes) * group_count, job="The test", hint="Merge groups.")


def _compute_scores(
    data: Histories, group_codes: IndexArray, strata: IndexArray, method: LogRankMethod
) -> tuple[dict[str, FloatArray], FloatArray]:
    """Return each group's observed and expected events and score, and the scores' covariance."""
    risk_sets = RiskSets.from_histories(data, strata)
    event_rows = risk_sets.event_rows
    time_indices = risk_sets.event_time_indices
    weights = data.scaled_weights
    indicators = np.eye(group_codes.max() + 1)[group_codes]
    group_at_risk = risk_sets.sum_at_risk(weights, indicators)
    at_risk = group_at_risk.sum(axis=1)
    events = risk_sets.sum_at_events(weights[event_rows])
    proportions = group_at_risk / at_risk[:, None]
    hazards = events / at_risk
    time_weights = compute_time_weights(method, at_risk, hazards, risk_sets.strata)
    schoenfeld_residuals = time_weights[time_indices, None] * (
        indicators[event_rows] - proportions[time_indices]
    )
    if data.design.needs_robust_covariance:
        weighted_hazards = time_weights * hazards
        residuals = risk_sets.sum_while_at_risk(weighted_hazards[:, None] * proportions)
        residuals -= indicators * risk_sets.sum_while_at_risk(weighted_hazards)[:, None]
        residuals[event_rows] += schoenfeld_residuals
        unit_scores = sum_rows_by_code(weights[:, None] * residuals, data.design.get_unit_codes())
        covariance = unit_scores.T @ unit_scores
    else:
        variances = time_weights**2 * events * (at_risk - events) / np.maximum(at_risk - 1, 1)
        covariance = np.diag(variances @ proportions) - (proportions.T * variances) @ proportions
    columns = {
        "observed": weights[event_rows] @ indicators[event_rows],
        "expected": events @ proportions,
        "score": weights[event_rows] @ schoenfeld_residuals,
    }
    return columns, covariance


def _compute_p_value(data: Histories, groups: Groups, statistic: float, df: int) -> float:
    """Refer `statistic` to chi-square, or with clusters to Hotelling's F."""
    from scipy.special import chdtrc

    if data.design.cluster_codes is None:
        return float(chdtrc(df, statistic))
    contrasts = np.eye(len(groups.labels))[groups.codes, 1:]
    cluster_df = data.design.compute_cluster_df(contrasts, data.weights * (data.stop - data.start))
    assert cluster_df is not None
    model_df = cluster_df.between_proportions.mean()
    p_value = float(compute_score_p_value(statistic, df, cluster_df.cluster_count, model_df))
    if np.isnan(p_value):
        raise InputError(
            t"{Argument('cluster', data.roles['cluster'])} has {cluster_df.cluster_count} values, "
            t"which are too few to compare {len(groups.labels)} groups.",
            hint="Merge groups, or use smaller clusters.",
        )
    return p_value


def _count_group_people(data: Histories, groups: Groups) -> Int64Array:
    """Count each person once in every group in which they have a row."""
    group_count = len(groups.labels)
    membership_keys = data.person_codes * group_count + groups.codes
    frequencies = pd.Series(data.design.get_frequencies())
    frequencies = frequencies.groupby(membership_keys, sort=False).last()
    return np.bincount(frequencies.index % group_count, frequencies).astype(np.int64)
