"""Plots of discrepancy analyses: permutation distributions and sliding windows."""

from typing import Literal

import numpy as np
from matplotlib.figure import Figure

from lifecourse._core.errors import InputError
from lifecourse._core.labels import format_label
from lifecourse._core.public_api import public
from lifecourse._core.validation import validate_choice, validate_type
from lifecourse.discrepancy._anova import Anova
from lifecourse.discrepancy._multifactor import Multifactor
from lifecourse.discrepancy._sliding_window import OverTime
from lifecourse.plot._figure.layout import AxesLike, create_panel_grid
from lifecourse.plot._figure.legend import build_line_legend
from lifecourse.plot._figure.style import LIGHT_GRAY, VERMILION, get_line_style
from lifecourse.plot._figure.time_axis import infer_time_label, set_time_ticks

_STATISTIC_LABELS = {
    "f": "Pseudo-F",
    "r2": "Pseudo-R²",
    "bartlett": "Bartlett's statistic",
    "levene": "Levene's statistic",
    "variance": "Pseudo-variance",
}


@public
def permutations(
    result: Anova | Multifactor, *, statistic: str | None = None, ax: AxesLike = None
) -> Figure:
    """Plot the permutation distribution of a statistic, with a line at its observed value.

    Parameters
    ----------
    result
        The result of `discrepancy.anova` or `discrepancy.multifactor`, with permutations.
    statistic
        For `anova`: "f" (the default), "r2", "bartlett" or "levene". For `multifactor`: the term
        whose pseudo-F to plot, by default "Total".
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.

    References
    ----------
    Studer, Ritschard, Gabadinho and Müller (2011). Discrepancy analysis of state sequences.
    """
    if not isinstance(result, Anova | Multifactor) or result.permuted.empty:
        raise InputError(
            "result must come from discrepancy.anova or multifactor, with permutations."
        )
    column = statistic or ("f" if isinstance(result, Anova) else "Total")
    validate_choice("statistic", column, result.permuted.columns.tolist())
    if isinstance(result, Anova):
        p_value = result.tests["p_value"][column]
        title_prefix = "Observed"
        x_label = _STATISTIC_LABELS[column]
    else:
        p_value = result.table["p_value"][column]
        title_prefix = f"{column}: observed"
        x_label = _STATISTIC_LABELS["f"]
    permuted = result.permuted[column]
    observed = result.observed[column]
    title = f"{title_prefix} {observed:.4g}, p = {p_value:.3g}"
    grid = create_panel_grid([title], ax, panel_size=(5.2, 3.0))
    (axes,) = grid.axes
    axes.hist(permuted[np.isfinite(permuted)], bins=40, color=LIGHT_GRAY)
    if np.isfinite(observed):
        axes.axvline(observed, color=VERMILION)
    grid.set_axis_labels(x=x_label, y="Permutations")
    return grid.finalize_figure()


def over_time(
    result: OverTime,
    *,
    statistic: Literal["r2", "f", "bartlett", "levene", "variance"] = "r2",
    ax: AxesLike = None,
) -> Figure:
    """Plot a discrepancy statistic for each sliding window. In R: `plot.seqdiff`.

    Parameters
    ----------
    result
        The result of `discrepancy.over_time`.
    statistic
        "r2", "f", "bartlett" or "levene", or "variance" for a line of each group's pseudo-variance.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.

    References
    ----------
    Studer, Ritschard, Gabadinho and Müller (2011). Discrepancy analysis of state sequences.
    """
    validate_type("result", result, OverTime, "lc.discrepancy.over_time(seqs, by)")
    validate_choice("statistic", statistic, _STATISTIC_LABELS)
    if statistic == "variance":
        table = result.variances
        entries = build_line_legend(map(format_label, table.columns))
    else:
        table = result.table[[statistic]]
        entries = None
    title = f"By {result.by}"
    grid = create_panel_grid([title], ax, legend_entries=entries, panel_size=(5.6, 3.0))
    (axes,) = grid.axes
    for index, (_, values) in enumerate(table.items()):
        axes.plot(np.arange(len(values)) + 0.5, values.to_numpy(), **get_line_style(index))
    axes.set_ylim(bottom=0)
    set_time_ticks(axes, table.index)
    grid.set_axis_labels(x=infer_time_label(table.index), y=_STATISTIC_LABELS[statistic])
    return grid.finalize_figure()
