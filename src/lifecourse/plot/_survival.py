"""Survival curves, and the diagnostic plot of proportional hazards."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.formatting import format_value, suggest_choice
from lifecourse._core.labels import format_label, to_list
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice, validate_type
from lifecourse.plot._figure.layout import MAX_PANELS, AxesLike, create_panel_grid
from lifecourse.plot._figure.legend import build_line_legend
from lifecourse.plot._figure.style import (
    DARK_GRAY,
    FONT_SIZE,
    LIGHT_GRAY,
    VERMILION,
    get_line_style,
)
from lifecourse.plot._figure.text import escape_math, estimate_text_width, truncate_label
from lifecourse.survival._curves import Curve, Curves, CurveScale
from lifecourse.survival._models import schoenfeld
from lifecourse.survival._models.result import HazardModel

type _CurvesByLabel = dict[Hashable, Curve]

_MAX_CURVES = 20
_MAX_DEFAULT_BANDS = 6
_MAX_DEFAULT_AT_RISK_ROWS = 8
_MAX_VERTICES = 4000
_EXACT_VERTEX_COUNT = 200  # the first vertices, which downsampling always keeps
_AT_RISK_ROW_POINTS = 12
_UNNAMED_VARIABLES = ("by", "profile")
_SCALE_LABELS = {
    "survival": "Share without the event",
    "incidence": "Share who have had the event",
    "cumulative_hazard": "Cumulative hazard",
    "log_log": "ln(−ln survival)",
}


@public
def curves(
    result: Curves | Mapping[Any, Curves],
    *,
    scale: CurveScale | None = None,
    bands: bool | None = None,
    at_risk: bool | None = None,
    panels: Literal["groups", "events"] = "groups",
    time: str = "Time",
    ax: AxesLike = None,
) -> Figure:
    """Plot estimated or predicted survival curves. In R: `plot.survfit`; in Stata: `sts graph`.

    Parameters
    ----------
    result
        Curves, or a mapping from names to curves, to show several events or models together.
    scale
        "survival", S(t); "incidence", 1 − S(t); "cumulative_hazard"; or "log_log", ln(−ln S(t)),
        on which proportional hazards are parallel. By default, the scale of the estimate.
    bands
        Whether to draw confidence bands. By default, for up to 6 curves in a panel.
    at_risk
        Whether to add a table of the numbers at risk. By default, for up to 8 curves in a panel.
    panels
        With several events by group: a panel for each of the "groups" or of the "events".
    time
        The label of the time axis.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    validate_choice("panels", panels, ("groups", "events"))
    results: dict[Any, Any] = (
        dict(result) if isinstance(result, Mapping) and result else {None: result}
    )
    for value in results.values():
        validate_type("result", value, Curves, "lc.survival.kaplan_meier or a model's predict")
    scale = next(iter(results.values())).scale if scale is None else scale
    validate_choice("scale", scale, _SCALE_LABELS)
    curves_by_title = _assign_panels(results, panels)
    panel_curves = list(curves_by_title.values())
    panel_count = len(panel_curves)
    labels = list(dict.fromkeys(label for panel in panel_curves for label in panel))
    if len(labels) > _MAX_CURVES or panel_count > MAX_PANELS:
        raise LimitError(
            f"There are {len(labels):,} curves in each of {panel_count:,} panels; the limits are "
            f"{_MAX_CURVES} and {MAX_PANELS}.",
            hint="Merge groups.",
        )
    styles = {label: get_line_style(index) for index, label in enumerate(labels)}
    # A predicted curve has no sample, and so no numbers at risk.
    estimated_curves = [
        {label: curve for label, curve in panel.items() if curve.sample} for panel in panel_curves
    ]
    at_risk_row_count = max(map(len, estimated_curves))
    if at_risk is None:
        at_risk = at_risk_row_count <= _MAX_DEFAULT_AT_RISK_ROWS
    width, height = (6.4, 3.6) if panel_count == 1 else (4.6, 3.0)
    if at_risk and at_risk_row_count:
        height += (at_risk_row_count + 1.5) * _AT_RISK_ROW_POINTS / 72
    grid = create_panel_grid(
        list(curves_by_title),
        ax,
        legend_entries=None if labels == [None] else build_line_legend(map(format_label, labels)),
        panel_size=(width, height),
        column_count=min(panel_count, 2 if panel_count <= 4 else 3),
    )
    start = min(curve.begin for panel in panel_curves for curve in panel.values())
    stop = max(curve.end for panel in panel_curves for curve in panel.values())
    for axes, panel, estimated in zip(grid.axes, panel_curves, estimated_curves, strict=True):
        band = len(panel) <= _MAX_DEFAULT_BANDS if bands is None else bands
        for label, curve in panel.items():
            draw_curve(axes, curve, scale=scale, band=band, **styles[label])
        axes.set_xlim(start, stop + 0.02 * (stop - start))  # the margin shows the last step
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=stop - start >= 3))
        axes.set_xlabel(escape_math(time), fontsize=FONT_SIZE)
        if at_risk and estimated:
            _draw_at_risk_table(axes, estimated, styles)
    lower_limits, upper_limits = np.transpose([axes.get_ylim() for axes in grid.axes])
    y_min = lower_limits.min() if scale == "log_log" else 0
    y_max = 1.02 if scale in ("survival", "incidence") else upper_limits.max()
    for index, axes in enumerate(grid.axes):
        axes.set_ylim(y_min, y_max)
        y_label = _SCALE_LABELS[scale] if grid.is_first_column(index) else ""
        axes.set_ylabel(y_label, fontsize=FONT_SIZE)
    return grid.finalize_figure()


def _assign_panels(results: dict[Any, Curves], panels: str) -> dict[str, _CurvesByLabel]:
    """Return the curves of each panel, by its title."""
    if None in results:
        by = results[None].by
        title = "" if by is None or by in _UNNAMED_VARIABLES else f"By {by}"
        return {title: dict(results[None].parts)}
    curves_by_title: dict[str, _CurvesByLabel] = {}
    for name, result in results.items():
        prefix = "" if result.by in _UNNAMED_VARIABLES else f"{truncate_label(result.by, 30)}: "
        for label, curve in result.parts.items():
            group_label = "" if result.by is None else prefix + format_label(label)
            if panels == "groups":
                curves_by_title.setdefault(group_label, {})[name] = curve
            else:
                curves_by_title.setdefault(format_label(name), {})[group_label or None] = curve
    return curves_by_title


def _draw_at_risk_table(axes: Axes, panel: _CurvesByLabel, styles: Mapping[Hashable, Any]) -> None:
    """Draw the number of people at risk on each curve below each tick."""
    x_min, x_max = axes.get_xlim()
    ticks = np.array([tick for tick in axes.get_xticks() if x_min <= tick <= x_max])

    def draw_cell(text: str, x: float, row: int, x_offset: float = 0, **style: Any) -> None:
        axes.annotate(
            text,
            xy=(x, 0),
            xytext=(x_offset, -34 - row * _AT_RISK_ROW_POINTS),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            annotation_clip=False,
            va="top",
            size=FONT_SIZE - 1,
            **style,
        )

    counts_by_label = {label: curve.at(ticks)["at_risk"] for label, curve in panel.items()}
    first_column = (f"{counts.iloc[0]:,}" for counts in counts_by_label.values())
    label_offset = -(8 + 36 * estimate_text_width(first_column))  # clears half a cell, in points
    has_row_labels = None not in panel
    draw_cell("At risk", x_min, 0, label_offset, ha="right", color=DARK_GRAY, weight="bold")
    for row, (label, counts) in enumerate(counts_by_label.items(), 1 if has_row_labels else 0):
        color = styles[label]["color"]
        if has_row_labels:
            row_label = escape_math(truncate_label(label, 18))
            draw_cell(row_label, x_min, row, label_offset, ha="right", color=color)
        for tick, count in zip(ticks, counts, strict=True):
            draw_cell(f"{count:,}", tick, row, ha="center", color=color)


@public
def proportional_hazards(
    result: schoenfeld.ProportionalHazards | HazardModel,
    *,
    columns: Iterable[str] | str | None = None,
    time: str = "Time",
    ax: AxesLike = None,
) -> Figure:
    """Plot each log hazard ratio over time, against the Cox estimate. In R: `plot.cox.zph`.

    The trend has a confidence band. Dots are means of the scaled Schoenfeld residuals, in up to 20
    time intervals with about equally many events.

    Parameters
    ----------
    result
        A Cox model, or the result of `survival.proportional_hazards`.
    columns
        The coefficients to plot, by their labels in the model's table. By default, all.
    time
        The label of the time axis.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.

    References
    ----------
    Grambsch and Therneau (1994).
    """
    if isinstance(result, HazardModel):
        result = schoenfeld.proportional_hazards(result)
    validate_type(
        "result", result, schoenfeld.ProportionalHazards, "lc.survival.proportional_hazards"
    )
    coefficient_names = result.estimates.index
    names = to_list(coefficient_names if columns is None else columns)
    for name in names:
        if name not in coefficient_names:
            raise InputError(
                t"{Argument('columns')} names {format_value(name)}, which is not a coefficient.",
                hint=suggest_choice(name, coefficient_names),
            )
    if not 0 < len(names) <= MAX_PANELS:
        raise InputError(
            f"The figure would have {len(names)} panels.",
            hint=t"Select from 1 to {MAX_PANELS} coefficients with {Argument('columns')}.",
        )
    entries = [
        ("Trend", Line2D([], [], color=DARK_GRAY)),
        ("Constant effect", Line2D([], [], color=VERMILION, linestyle="--")),
        ("Mean residual", Line2D([], [], color=DARK_GRAY, alpha=0.4, marker=".", linestyle="")),
    ]
    grid = create_panel_grid(names, ax, legend_entries=entries)
    for axes, name in zip(grid.axes, names, strict=True):
        trend = result.trend.loc[name]
        axes.axhline(0, color=LIGHT_GRAY, linewidth=0.8)
        axes.plot(result.means.index, result.means[name], ".", color=DARK_GRAY, alpha=0.4)
        axes.plot(trend.index, trend["estimate"], color=DARK_GRAY)
        axes.fill_between(
            trend.index, trend["low"], trend["high"], color=DARK_GRAY, alpha=0.15, linewidth=0
        )
        axes.axhline(result.estimates[name], color=VERMILION, linestyle="--")
    grid.set_axis_labels(x=escape_math(time), y="Log hazard ratio")
    return grid.finalize_figure()


def draw_curve(
    axes: Axes,
    curve: Curve,
    *,
    scale: CurveScale = "survival",
    band: bool = True,
    color: str = DARK_GRAY,
    linestyle: str = "-",
    linewidth: float = 1.4,
) -> None:
    """Draw one curve and its confidence band. The caller sets the limits, ticks and labels."""
    times, (estimate, lower, upper) = _compute_vertices(curve, scale)
    drawstyle = "default" if curve.smooth else "steps-post"
    axes.plot(
        times, estimate, drawstyle=drawstyle, color=color, linestyle=linestyle, linewidth=linewidth
    )
    if band:
        axes.fill_between(
            times,
            lower,
            upper,
            step=None if curve.smooth else "post",
            color=color,
            alpha=0.15,
            linewidth=0,
        )


def _compute_vertices(curve: Curve, scale: CurveScale) -> tuple[FloatArray, FloatArray]:
    """Return the times that span `curve`, and three rows: the estimate and its two bounds."""
    if scale == "cumulative_hazard":
        columns = ["cumulative_hazard", "hazard_low", "hazard_high"]
        initial_value = 0.0
    else:
        columns = ["survival", "low", "high"]
        initial_value = 1.0
    times = np.concatenate([[curve.begin], curve.table.index, [curve.end]])
    values = np.vstack([np.full(3, initial_value), curve.table[columns].to_numpy()])
    values = np.vstack([values, values[-1]])
    # The bounds are NaN once the curve is 0, but the band's last step still needs a right edge.
    values = np.where(np.isnan(values), values[:, :1], values)
    if len(times) > _MAX_VERTICES:
        # Downsample to the last step in each interval, which is far narrower than a pixel.
        intervals = np.floor((times - curve.begin) / (curve.end - curve.begin) * _MAX_VERTICES)
        keep_mask = np.diff(intervals, append=np.inf) > 0
        keep_mask[:_EXACT_VERTEX_COUNT] = True
        times = times[keep_mask]
        values = values[keep_mask]
    if scale == "log_log":
        values = np.log(-np.log(np.where((values > 0) & (values < 1), values, np.nan)))
    elif scale == "incidence":
        values = 1 - values
    return times, values.T
