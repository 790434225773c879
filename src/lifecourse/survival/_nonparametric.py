"""The Kaplan-Meier and Nelson-Aalen estimators."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_values
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._parsing.frames import Table
from lifecourse._sample.cluster_df import ClusterDf
from lifecourse._sample.groups import Groups, validate_group_count
from lifecourse.data.alphabet import MISSING
from lifecourse.survival._curves import (
    AtRiskCounts,
    BandTransform,
    ConfidenceBand,
    Curve,
    Curves,
    parse_finite_numbers,
)
from lifecourse.survival._data.alignment import PerRow
from lifecourse.survival._data.from_table import to_histories
from lifecourse.survival._data.histories import Histories, validate_has_events
from lifecourse.survival._risk_sets import RiskSets

MAX_CURVES = 10_000


@public
def kaplan_meier(
    table: Table | Histories,
    *,
    start: PerRow = None,
    stop: PerRow = None,
    event: PerRow = None,
    by: PerRow = None,
    after: float | None = None,
    level: float = 0.95,
    interval: BandTransform = "log",
    id: PerRow = None,
    weights: PerRow = None,
    frequency_weights: bool = False,
    cluster: PerRow = None,
) -> Curves:
    """Estimate survival curves, S(t) = Π (1 − d / n) over the event times up to t.

    Standard errors are Greenwood's. With sampling weights or clusters they are robust: the
    infinitesimal jackknife over people or clusters, and for clusters the band uses Student's t.
    In R: `survfit`; in Stata: `sts list`.

    Parameters
    ----------
    table, start, stop, event, id, weights, frequency_weights, cluster
        See `read_histories`.
    by
        One curve for each group, or for each combination of a list of columns. Rows with a missing
        group form the last curve.
    after
        Condition on survival up to this time, at which the curves then start.
    level, interval
        The band's coverage, and the scale on which it is symmetric: "log" as in R, "log_log" as
        in Stata, or "plain". The cumulative hazard's band is symmetric in its logarithm.

    Returns
    -------
    Curves
        Each group's curve, with its pointwise band, numbers at risk and median.

    References
    ----------
    Kaplan, E. L. and Meier, P. (1958). Nonparametric estimation from incomplete observations.
    Journal of the American Statistical Association.
    """
    data = to_histories(table, start, stop, event, id, weights, frequency_weights, cluster)
    data = _truncate_left(data, after)
    return _estimate_curves(data, by, ConfidenceBand(level, interval), is_product_limit=True)


@public
def nelson_aalen(
    table: Table | Histories,
    *,
    start: PerRow = None,
    stop: PerRow = None,
    event: PerRow = None,
    by: PerRow = None,
    after: float | None = None,
    level: float = 0.95,
    interval: BandTransform = "log",
    id: PerRow = None,
    weights: PerRow = None,
    frequency_weights: bool = False,
    cluster: PerRow = None,
) -> Curves:
    """Estimate cumulative hazards, H(t) = Σ d / n, and survival as exp(−H).

    In R: `survfit(stype=2)`; in Stata: `sts list, cumhaz`.

    Parameters
    ----------
    table, start, stop, event, id, weights, frequency_weights, cluster
        See `read_histories`.
    by, after, level, interval
        See `kaplan_meier`.

    Returns
    -------
    Curves
        Each group's curve, which is plotted as the cumulative hazard by default.

    References
    ----------
    Nelson, W. (1972). Theory and applications of hazard plotting for censored failure data.
    Technometrics.

    Aalen, O. (1978). Nonparametric inference for a family of counting processes. Annals of
    Statistics.
    """
    data = to_histories(table, start, stop, event, id, weights, frequency_weights, cluster)
    data = _truncate_left(data, after)
    return _estimate_curves(data, by, ConfidenceBand(level, interval), is_product_limit=False)


def _truncate_left(data: Histories, after: float | None) -> Histories:
    """Return the time at risk that is later than `after`."""
    if after is None:
        return data
    begin = parse_finite_numbers([after], "after")[0]
    if begin >= data.stop.max():
        raise InputError(
            t"{Argument('after', after)} is not before the last time, {data.stop.max():g}."
        )
    data = data._with_intervals(np.maximum(data.start, begin), np.maximum(data.stop, begin))
    return data.exclude_rows(data.stop_indices == data.start_indices, f"that end by {begin:g}")


def _estimate_curves(
    data: Histories, by: PerRow, band: ConfidenceBand, *, is_product_limit: bool
) -> Curves:
    validate_has_events(data)
    grouping_name: Hashable = None
    samples: Iterable[tuple[Hashable, Histories]] = [(None, data)]
    if by is not None:
        data, groups = data.group_rows(by)
        grouping_name = groups.name
        samples = _iterate_groups(data, groups)
    curves = {
        label: estimate_curve(sample, band, is_product_limit=is_product_limit)
        for label, sample in samples
    }
    if labels := [label for label, curve in curves.items() if _reaches_zero_early(curve)]:
        subject = "The curve" if by is None else f"The curve of {format_values(labels)}"
        warn(
            t"{subject} falls to 0 before all rows have entered, because the early risk sets are "
            t"small. Start it later with {Argument('after')}."
        )
    title = f"{'Kaplan-Meier' if is_product_limit else 'Nelson-Aalen'}: {data.describe()}"
    if data.design.needs_robust_covariance:
        title += "; robust errors"
    return Curves(
        title=title,
        by=grouping_name,
        parts=curves,
        scale="survival" if is_product_limit else "cumulative_hazard",
        notes=data.notes,
        left_out=data.left_out,
    )


def _iterate_groups(data: Histories, groups: Groups) -> Iterator[tuple[Hashable, Histories]]:
    """Yield each group's label and rows, without covariates. A missing group is last."""
    validate_group_count(groups.name, len(groups.labels), MAX_CURVES)
    data = replace(data, table=data.table[[]])
    codes = groups.codes % (len(groups.labels) + 1)
    order = np.argsort(codes.astype(np.uint16), kind="stable")  # a radix sort, for 16-bit codes
    group_rows = np.split(order, np.cumsum(np.bincount(codes))[:-1])
    for label, rows in zip([*groups.labels, MISSING], group_rows, strict=False):
        yield label, data.take(rows)


def _reaches_zero_early(curve: Curve) -> bool:
    return bool((curve.table["survival"][curve.table.index < curve.end] == 0).any())


def estimate_curve(
    data: Histories, band: ConfidenceBand | None = None, *, is_product_limit: bool = True
) -> Curve:
    """Return the Kaplan-Meier curve if `is_product_limit`, and otherwise the Nelson-Aalen one."""
    design = data.design
    risk_sets = RiskSets.from_histories(data)
    sample = _count_at_risk(data)
    at_risk = sample.count_at_risk(risk_sets.times)
    events = risk_sets.sum_at_events(design.get_frequencies()[risk_sets.event_rows])
    columns: dict[str, Any] = {"at_risk": at_risk.astype(int), "events": events.astype(int)}
    if design.has_sampling_weights:
        is_exhausted = events == at_risk  # the hazard must then be exactly 1
        at_risk = risk_sets.sum_at_risk(design.weights)
        events = risk_sets.sum_at_events(design.weights[risk_sets.event_rows])
        events = np.where(is_exhausted, at_risk, events)
        columns |= {"weight_at_risk": at_risk, "weight_of_events": events}

    hazards = events / at_risk
    inverse_survivors = np.divide(
        1, at_risk - events, np.zeros(len(events)), where=events < at_risk
    )
    scales = np.column_stack([inverse_survivors, 1 / at_risk])  # for ln S and for H
    increments = hazards[:, None] * scales
    if design.needs_robust_covariance:
        jumps = design.weights[risk_sets.event_rows, None] * scales[risk_sets.event_time_indices]
        variances = risk_sets.compute_influence_variances(
            design.get_unit_codes(), design.weights, increments, jumps
        )
    else:
        variances = np.cumsum(increments, axis=0)
    log_error, hazard_error = np.sqrt(np.maximum(variances, 0)).T
    cumulative_hazard = np.cumsum(hazards)
    if is_product_limit:
        survival = np.asarray(np.cumprod(1 - hazards), float)
    else:
        survival = np.exp(-cumulative_hazard)
        log_error = hazard_error

    band = band or ConfidenceBand()
    if design.cluster_codes is not None:
        cluster_count = int(np.count_nonzero(np.bincount(design.cluster_codes)))
        band = replace(band, cluster_df=ClusterDf(cluster_count, np.zeros(0), 0.0))
    columns |= band.build_columns(survival, log_error, cumulative_hazard, hazard_error)
    table = pd.DataFrame(columns, pd.Index(risk_sets.times, name="time"), copy=False)
    return Curve(table, float(sample.times[0]), float(sample.times[-1]), sample)


def _count_at_risk(data: Histories) -> AtRiskCounts:
    time_count = len(data.unique_times)
    frequencies = data.design.get_frequencies()
    entry_counts = np.bincount(data.start_indices, frequencies, time_count)
    exit_counts = np.bincount(data.stop_indices, frequencies, time_count)
    time_indices = np.flatnonzero(entry_counts + exit_counts)
    net_entries = (entry_counts - exit_counts)[time_indices]
    return AtRiskCounts(
        person_count=data.count_people(),
        event_count=data.count_events(),
        times=data.unique_times[time_indices],
        counts=np.cumsum(net_entries) - net_entries,
    )
