"""Box plots of numeric variables."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lifecourse import describe
from lifecourse._core.typing import AnyArray
from lifecourse._sample.people import PerPerson
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.plot._figure.layout import AxesLike, create_panel_grid, group_rows_with_titles
from lifecourse.plot._figure.style import BLUE, DARK_GRAY, LIGHT_GRAY
from lifecourse.plot._figure.text import estimate_text_width, truncate_label, wrap_label


def averages(
    seqs: Sequences,
    values: PerPerson | pd.DataFrame,
    *,
    by: PerPerson = None,
    ax: AxesLike = None,
) -> Figure:
    """Plot each group's weighted quartiles, range and mean (a dot), with a panel for each variable.

    Parameters
    ----------
    seqs
        The sequences, which provide the ids, weights and covariates.
    values
        A covariate's name, a Series by id, or a DataFrame by id such as the result of
        `describe.indicators`.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        box in each panel.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    validate_sequences(seqs)
    group_titles, _ = group_rows_with_titles(seqs.people, by)
    labels = [wrap_label(title, 2.4) for title in group_titles]
    table = describe.averages(seqs, values, by=by)
    variable_count = len(table) // len(labels)
    variables = table.index.get_level_values("variable")[:variable_count]
    lines_per_box = max(label.count("\n") for label in labels) + 1.8
    width = 3 + estimate_text_width(labels) / min(variable_count, 2)
    height = 0.8 + 0.17 * lines_per_box * len(labels)
    titles = [truncate_label(variable, 70) for variable in variables]
    grid = create_panel_grid(titles, ax, panel_size=(width, height))
    centers = np.arange(len(labels))
    for index, axes in enumerate(grid.axes):
        rows = table.iloc[index::variable_count]
        draw_boxes(axes, rows, centers, thickness=9)
        axes.plot(
            rows["mean"], centers, "o", color="white", markeredgecolor=DARK_GRAY, markersize=4.5
        )
        axes.set_yticks(centers, labels if grid.is_first_column(index) else [""] * len(labels))
        axes.set_ylim(len(labels) - 0.5, -0.5)
    return grid.finalize_figure()


def draw_boxes(axes: Axes, table: pd.DataFrame, centers: AnyArray, *, thickness: float) -> None:
    """Draw a horizontal box for each row of quartiles in `table`, with whiskers over its range.

    `centers` are the y coordinates, and `thickness` is in points.
    """
    axes.hlines(centers, table["lowest"], table["highest"], color=LIGHT_GRAY, linewidth=1)
    axes.hlines(
        centers, table["lower_quartile"], table["upper_quartile"], color=BLUE, linewidth=thickness
    )
    axes.plot(
        table["median"], centers, "|", color=DARK_GRAY, markersize=1.7 * thickness, clip_on=False
    )
