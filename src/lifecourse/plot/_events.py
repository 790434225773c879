"""Horizontal bar charts of event patterns, their residuals, and the order of events."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.messages import Argument
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_count, validate_type
from lifecourse.events._inference.discriminant import Discriminant
from lifecourse.events._patterns import Patterns, validate_patterns
from lifecourse.plot._figure.layout import MAX_PANELS, AxesLike, PanelGrid, create_panel_grid
from lifecourse.plot._figure.legend import LegendEntries
from lifecourse.plot._figure.style import BLUE, DARK_GRAY, FONT_SIZE, LIGHT_GRAY, VERMILION
from lifecourse.plot._figure.text import (
    escape_math,
    estimate_text_width,
    format_group_title,
    truncate_label,
    wrap_label,
)

_MAX_ROWS = 200
_MAX_COLUMNS = 5
_MAX_LINE_LENGTH = 44
_MAX_PATTERN_LENGTH = 400
_LINE_BREAK_DELIMITERS = (")-", ")&", ",", ">", " ")  # in order of preference
_RESIDUAL_BIN_EDGES = [-4, -2, 2, 4]
_RESIDUAL_LEGEND = [
    ("Residual below −4", VERMILION),
    ("−4 to −2", "#F2B88C"),
    ("−2 to 2", LIGHT_GRAY),
    ("2 to 4", "#8CC4E8"),
    ("above 4", BLUE),
]
_ORDER_LEGEND_BY_COLUMN = {
    "before": ("First-named event earlier", BLUE),
    "same_time": ("At the same time", "#999999"),
    "after": ("First-named event later", "#E69F00"),
}


def patterns(result: Patterns | Discriminant, *, top: int = 15, ax: AxesLike = None) -> Figure:
    """Plot the share of people who have each pattern. In R: `plot.subseqelist`.

    Parameters
    ----------
    result
        Patterns, or the result of `events.discriminant`. The latter has a panel for each group,
        with bars coloured by their Pearson residuals.
    top
        The number of patterns to draw, from the start of the table; at most 200.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    x_label = "People with the pattern"
    if isinstance(result, Discriminant):
        return _plot_discriminant(result, top, ax, _draw_frequencies, x_label)
    validate_patterns(result, "result")
    table = result.table[: _resolve_row_count(len(result), top)]
    labels = [_wrap_pattern(pattern) for pattern in table["pattern"]]
    grid = _create_bar_grid([""], labels, ax, bar_area_inches=4.2)
    supports = table["support"].to_numpy()
    _draw_proportion_bars(grid.axes[0], supports, BLUE, supports.max())
    grid.set_axis_labels(x=x_label)
    return grid.finalize_figure()


def pattern_residuals(result: Discriminant, *, top: int = 15, ax: AxesLike = None) -> Figure:
    """Plot the Pearson residual of each discriminant pattern, with a panel for each group.

    Parameters
    ----------
    result
        The result of `events.discriminant`.
    top
        The number of patterns to draw, from the start of the table; at most 200.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    validate_type("result", result, Discriminant, "lc.events.discriminant(patterns, by)")
    return _plot_discriminant(result, top, ax, _draw_residuals, "Pearson residual")


def event_order(table: pd.DataFrame, *, top: int = 15, ax: AxesLike = None) -> Figure:
    """Plot, for pairs of events, the share of people with each order of the two.

    Parameters
    ----------
    table
        The result of `events.order`. If it has groups, each has a panel.
    top
        The number of pairs to draw, at most 200: those of which most people have both events.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    order_columns = list(_ORDER_LEGEND_BY_COLUMN)
    if not isinstance(table, pd.DataFrame) or not {*order_columns, "both"} <= set(table.columns):
        raise InputError("table must be the result of lc.events.order(events).")
    if table.index.nlevels not in (2, 3) or table.index.has_duplicates:
        raise InputError("table must have the index of lc.events.order, with each pair once.")
    tables_by_title = {"": table}
    if table.index.nlevels == 3:
        variable = table.index.names[0]
        tables_by_title = {
            f"{variable}: {truncate_label(label, 70)}": group_table.droplevel(0)
            for label, group_table in table.groupby(level=0, sort=False)
        }
    if len(tables_by_title) > MAX_PANELS:
        raise LimitError(
            f"table has {len(tables_by_title)} groups; the limit is {MAX_PANELS}.",
            hint="Merge groups.",
        )
    joint_proportions = table["both"].groupby(level=[-2, -1], sort=False).mean()
    ranked_pairs = joint_proportions.sort_values(ascending=False, kind="stable").index
    pairs = ranked_pairs[: _resolve_row_count(len(ranked_pairs), top)]
    grid = _create_bar_grid(
        list(tables_by_title),
        [_format_pair(first, second) for first, second in pairs],
        ax,
        bar_area_inches=4.2 if len(tables_by_title) == 1 else 2.2,
        legend_entries=list(_ORDER_LEGEND_BY_COLUMN.values()),
        row_inches=0.38,
    )
    max_proportion = table[order_columns].to_numpy().max()
    bar_height = 0.26
    for axes, group_table in zip(grid.axes, tables_by_title.values(), strict=True):
        for row in range(1, len(pairs), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
        for offset, (column, (_, color)) in enumerate(_ORDER_LEGEND_BY_COLUMN.items(), start=-1):
            centers = np.arange(len(pairs)) + bar_height * offset
            axes.barh(centers, group_table[column].reindex(pairs), bar_height, color=color)
        axes.set_xlim(0, min(1, 1.05 * max_proportion) or 1)
        axes.xaxis.set_major_formatter(_format_percent_tick)
    grid.set_axis_labels(x="People")
    return grid.finalize_figure()


def _resolve_row_count(available_count: int, top: int) -> int:
    """Validate `top`, and return the number of rows to draw."""
    if validate_count("top", top) > _MAX_ROWS:
        raise LimitError(
            t"{Argument('top', top)} exceeds the limit of {_MAX_ROWS} rows in a plot.",
            hint=t"Lower {Argument('top')}.",
        )
    if not available_count:
        raise InputError("There is nothing to plot: the table has no rows.")
    return min(top, available_count)


def _create_bar_grid(
    titles: list[str],
    row_labels: list[str],
    ax: AxesLike,
    *,
    bar_area_inches: float,
    legend_entries: LegendEntries | None = None,
    row_inches: float = 0.24,
) -> PanelGrid:
    """Return panels that have a row for each label, in a figure that is sized to fit the labels."""
    panel_count = len(titles)
    column_count = math.ceil(panel_count / math.ceil(panel_count / _MAX_COLUMNS))
    line_count = max(label.count("\n") for label in row_labels) + 1
    width = bar_area_inches + (estimate_text_width(row_labels) + 0.3) / column_count
    height = len(row_labels) * max(row_inches, 0.145 * line_count + 0.07) + 0.8
    grid = create_panel_grid(
        titles,
        ax,
        legend_entries=legend_entries,
        panel_size=(width, height),
        column_count=column_count,
    )
    for index, axes in enumerate(grid.axes):
        axes.set_yticks(range(len(row_labels)), row_labels if grid.is_first_column(index) else [])
        axes.set_ylim(len(row_labels) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_locator(MaxNLocator(6 if panel_count == 1 else 4, steps=[1, 2, 5, 10]))
    return grid


def _format_percent_tick(proportion: float, _tick_index: float) -> str:
    return f"{100 * proportion:.6g}%"


def _format_pair(first_event: str, second_event: str) -> str:
    first_label = truncate_label(first_event, 80)
    second_label = truncate_label(second_event, 80)
    if len(first_label + second_label) <= 36:
        return escape_math(f"{first_label} and {second_label}")
    return f"{wrap_label(first_label, 3.4)}\n{wrap_label('and ' + second_label, 3.4)}"


def _wrap_pattern(pattern: str) -> str:
    """Wrap `pattern` between steps, or else between simultaneous events, and escape it."""
    text = truncate_label(pattern, _MAX_PATTERN_LENGTH)
    offsets = [0]
    while len(text) - offsets[-1] > _MAX_LINE_LENGTH:
        line = text[offsets[-1] : offsets[-1] + _MAX_LINE_LENGTH]
        line_lengths = (
            line.rfind(delimiter) + len(delimiter)
            for delimiter in _LINE_BREAK_DELIMITERS
            if delimiter in line
        )
        offsets.append(offsets[-1] + next(line_lengths, _MAX_LINE_LENGTH))
    lines = (text[start:stop] for start, stop in pairwise([*offsets, len(text)]))
    return escape_math("\n".join(lines))


def _plot_discriminant(
    result: Discriminant,
    top: int,
    ax: AxesLike,
    draw_panel: Callable[[Axes, Discriminant, int, list[str]], None],
    x_label: str,
) -> Figure:
    """Call `draw_panel` with each group's index and the colours of its residuals."""
    if len(result.people) > MAX_PANELS:
        raise LimitError(
            t"{Argument('by', result.by)} has {len(result.people)} groups; the limit of a plot is "
            t"{MAX_PANELS}.",
            hint="Merge groups.",
        )
    result = result[: _resolve_row_count(len(result), top)]
    titles = [
        format_group_title(result.by, label, person_count)
        for label, person_count in result.people.items()
    ]
    labels = [_wrap_pattern(pattern) for pattern in result.table["pattern"]]
    grid = _create_bar_grid(
        titles, labels, ax, bar_area_inches=1.9, legend_entries=_RESIDUAL_LEGEND
    )
    bin_colors = [color for _, color in _RESIDUAL_LEGEND]
    for group_index, axes in enumerate(grid.axes):
        bin_indices = np.digitize(result.residuals.iloc[:, group_index], _RESIDUAL_BIN_EDGES)
        draw_panel(axes, result, group_index, [bin_colors[index] for index in bin_indices])
    grid.set_axis_labels(x=x_label)
    return grid.finalize_figure()


def _draw_frequencies(
    axes: Axes, result: Discriminant, group_index: int, colors: list[str]
) -> None:
    proportions = result.frequencies.to_numpy()
    _draw_proportion_bars(axes, proportions[:, group_index], colors, proportions.max())


def _draw_proportion_bars(
    axes: Axes, proportions: FloatArray, colors: str | list[str], max_proportion: float
) -> None:
    bars = axes.barh(range(len(proportions)), proportions, 0.72, color=colors)
    if max_proportion >= 0.1:
        decimal_count = 0
    elif max_proportion >= 0.01:
        decimal_count = 1
    else:
        decimal_count = 2
    labels = [f"{proportion:.{decimal_count}%}" for proportion in proportions]
    axes.bar_label(bars, labels, padding=2, fontsize=FONT_SIZE - 1.5, color=DARK_GRAY)
    x_max = 1.22 * max_proportion or 1
    axes.set_xlim(0, x_max)
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(1, x_max)])
    axes.xaxis.set_major_formatter(_format_percent_tick)


def _draw_residuals(axes: Axes, result: Discriminant, group_index: int, colors: list[str]) -> None:
    residuals = result.residuals.to_numpy()
    axes.barh(range(len(residuals)), residuals[:, group_index], 0.72, color=colors)
    axes.set_xlim(1.05 * min(residuals.min(), -2), 1.05 * max(residuals.max(), 2))
    axes.axvline(0, color=DARK_GRAY, linewidth=0.6)
    axes.spines["left"].set_visible(False)
