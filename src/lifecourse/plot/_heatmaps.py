"""Annotated heatmaps of transition rates and substitution costs."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lifecourse import describe
from lifecourse._core.numeric import to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray
from lifecourse._sample.people import PerPerson
from lifecourse.costs._matrix import Costs
from lifecourse.costs._user_defined import to_costs
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.plot._figure.layout import AxesLike, create_panel_grid, draw_group_panels
from lifecourse.plot._figure.style import DARK_GRAY, FONT_SIZE, get_state_labels
from lifecourse.plot._figure.text import estimate_text_width, format_tick_labels

_MAX_ANNOTATED_STATES = 30
_MAX_TICK_LABELS = 60


@public
def transitions(
    seqs: Sequences,
    *,
    by: PerPerson = None,
    lag: int = 1,
    stays: bool = True,
    missing: bool = False,
    ax: AxesLike = None,
) -> Figure:
    """Plot the transition rates from each state (rows) to each state (columns), in per cent.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        panel.
    lag
        The number of positions between the two states of a transition.
    stays
        Whether to count transitions from a state to itself. False gives the rates conditional on
        leaving the state.
    missing
        Whether to count the missing state as a state.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    validate_sequences(seqs)
    labels = format_tick_labels(get_state_labels(seqs, missing), 22)

    def draw_panel(axes: Axes, subset: Sequences) -> None:
        counts = describe.transition_counts(subset, lag=lag, missing=missing).to_numpy()
        counts = np.pad(counts, (0, len(labels) - len(counts)))
        if not stays:
            np.fill_diagonal(counts, 0)
        percentages = 100 * to_proportions(counts, empty=np.nan)
        if not stays:
            np.fill_diagonal(percentages, np.nan)
        _draw_heatmap(axes, percentages, labels, (0, 100), _format_percentage)

    panel_size = _compute_panel_size(labels, cell_inches=0.36)
    return draw_group_panels(
        seqs, by, ax, draw_panel, panel_size=panel_size, x_label="To (%)", y_label="From"
    ).finalize_figure()


def costs(table: Costs | pd.DataFrame, *, ax: AxesLike = None) -> Figure:
    """Plot substitution costs, shaded from the minimum to the maximum off the diagonal.

    Parameters
    ----------
    table
        The result of a function of `lc.costs`, or a square DataFrame of costs by state.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    cost_matrix = to_costs(table)
    labels = format_tick_labels(cost_matrix.substitution.index, 22)
    values = cost_matrix.substitution.to_numpy(copy=True)
    np.fill_diagonal(values, np.nan)
    panel_size = _compute_panel_size(labels, cell_inches=0.46)
    grid = create_panel_grid([f"Costs: {cost_matrix.description}"], ax, panel_size=panel_size)
    value_range = (np.nanmin(values), np.nanmax(values)) if len(values) > 1 else (0, 1)
    _draw_heatmap(grid.axes[0], values, labels, value_range, _format_cost)
    return grid.finalize_figure()


def _format_percentage(percentage: float) -> str:
    """Round `percentage`, but to 0 or 100 only if it is exactly that."""
    if 0 < percentage < 0.05:
        return "<.1"
    if 99.5 <= percentage < 100:
        return ">99"
    return f"{percentage:.1f}" if 0 < percentage < 9.95 else f"{percentage:.0f}"


def _format_cost(cost: float) -> str:
    """Format `cost` in at most five characters."""
    return f"{cost:.3f}"[:5].rstrip(".") if cost < 1e5 else f"{cost:.0e}"


def _compute_panel_size(labels: list[str], cell_inches: float) -> tuple[float, float]:
    side = max(1.7, cell_inches * min(len(labels), _MAX_ANNOTATED_STATES)) + 0.6
    label_width = estimate_text_width(labels)
    return side + label_width, side + 0.2 + 0.7 * label_width


def _draw_heatmap(
    axes: Axes,
    values: FloatArray,
    labels: list[str],
    value_range: tuple[float, float],
    format_cell: Callable[[float], str],
) -> None:
    low, high = value_range
    if not high > low:
        low, high = low - 1, low + 1
    axes.imshow(
        values,
        cmap="Blues",
        vmin=low,
        vmax=high + 0.1 * (high - low),
        aspect="auto",
        interpolation="none",
    )
    tick_step = math.ceil(len(labels) / _MAX_TICK_LABELS)
    ticks = range(0, len(labels), tick_step)
    axes.set_xticks(ticks, labels[::tick_step], rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(ticks, labels[::tick_step])
    axes.spines[:].set_visible(False)
    if len(labels) > _MAX_ANNOTATED_STATES:
        return
    for row, column in np.argwhere(~np.isnan(values)):
        value = values[row, column]
        axes.text(
            column,
            row,
            format_cell(value),
            ha="center",
            va="center",
            color="white" if value > low + 0.56 * (high - low) else DARK_GRAY,
            fontsize=FONT_SIZE - 1,
            in_layout=False,
        )
