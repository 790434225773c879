"""The grid of panels on which every plot draws: in a new figure, or on the user's axes."""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count
from lifecourse._core.typing import IndexArray
from lifecourse._sample.people import People, PerPerson
from lifecourse.data.sequences import Sequences
from lifecourse.describe._by_group import get_group_rows, split_by_group
from lifecourse.plot._figure.font_embedding import enable_truetype_embedding
from lifecourse.plot._figure.font_fallback import apply_font_fallback
from lifecourse.plot._figure.legend import (
    LegendEntries,
    add_bottom_legend,
    add_figure_legend,
    add_side_legend,
)
from lifecourse.plot._figure.style import DARK_GRAY, FONT_SIZE, style_axes
from lifecourse.plot._figure.text import LINE_HEIGHT_INCHES, format_group_title, wrap_label

type AxesLike = Axes | Iterable[Axes] | None

MAX_PANELS = 48
_DPI = 130
_Y_AXIS_INCHES = 0.7  # the approximate width of a panel's y label and tick labels


class NotebookFigure(Figure):
    """A figure that is not registered with pyplot, and that a notebook can still display."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


@dataclass(frozen=True, eq=False)
class PanelGrid:
    """A figure and the axes of its panels, in row-major order.

    `owns_figure` is False if the axes are the user's; the figure is then never resized.
    """

    figure: Figure
    axes: list[Axes]
    column_count: int
    owns_figure: bool

    def is_first_column(self, index: int) -> bool:
        """Return whether the panel at `index` is the leftmost of its row."""
        return index % self.column_count == 0

    def set_axis_labels(self, *, x: str = "", y: str = "") -> None:
        """Label the x axis of the bottom panels and the y axis of the leftmost ones."""
        for index, axes in enumerate(self.axes):
            if index + self.column_count >= len(self.axes):
                axes.set_xlabel(x, fontsize=FONT_SIZE)
            if self.is_first_column(index):
                axes.set_ylabel(y, fontsize=FONT_SIZE)

    def add_column_legends(self, legends: Sequence[LegendEntries]) -> None:
        """Add a legend below each column, for columns that have different alphabets."""
        width, height = self.figure.get_size_inches()
        legend_heights = [
            add_bottom_legend(axes, entries, width / self.column_count - _Y_AXIS_INCHES)
            for axes, entries in zip(self.axes[-self.column_count :], legends, strict=True)
        ]
        if self.owns_figure:
            self.figure.set_size_inches(width, height + max(legend_heights))

    def finalize_figure(self) -> Figure:
        """Select the fonts for the drawn text, and return the figure. Call it after all drawing."""
        apply_font_fallback([*self.axes, *self.figure.legends])
        enable_truetype_embedding(self.figure)
        return self.figure


def create_panel_grid(
    titles: Sequence[str],
    ax: AxesLike,
    *,
    legend_entries: LegendEntries | None = None,
    panel_size: tuple[float, float] | None = None,
    column_count: int | None = None,
) -> PanelGrid:
    """Return a grid with one panel for each of the unescaped `titles`, and one shared legend.

    `panel_size` is in inches, and applies only to a new figure, which is created if `ax` is None.
    """
    panel_count = len(titles)
    column_count = column_count or _choose_column_count(panel_count)
    if ax is None:
        width, height = panel_size or _choose_panel_size(panel_count, column_count)
        wrapped_titles = _wrap_titles(titles, width)
        height += max(title.count("\n") for title in wrapped_titles) * LINE_HEIGHT_INCHES
        row_count = math.ceil(panel_count / column_count)
        figure: Figure = NotebookFigure(
            (width * column_count, height * row_count), _DPI, layout="constrained"
        )
        panel_axes = [
            figure.add_subplot(row_count, column_count, index + 1) for index in range(panel_count)
        ]
    else:
        panel_axes = _validate_axes(ax, panel_count)
        root_figure = panel_axes[0].get_figure(root=True)
        assert root_figure is not None
        figure = root_figure
        wrapped_titles = _wrap_titles(titles, get_axes_width(panel_axes[0]) + _Y_AXIS_INCHES)
        if panel_count == 1:
            column_count = 1
    for axes, title in zip(panel_axes, wrapped_titles, strict=True):
        style_axes(axes)
        if title:
            axes.set_title(title, fontsize=FONT_SIZE + 0.5, loc="left", color=DARK_GRAY)
    if legend_entries and ax is None:
        add_figure_legend(figure, legend_entries)
    elif legend_entries:
        add_side_legend(panel_axes[-1], legend_entries)
    return PanelGrid(figure, panel_axes, column_count, owns_figure=ax is None)


def draw_group_panels(
    seqs: Sequences,
    by: PerPerson,
    ax: AxesLike,
    draw_panel: Callable[[Axes, Sequences], None],
    *,
    legend_entries: LegendEntries | None = None,
    panel_size: tuple[float, float] | None = None,
    x_label: str = "",
    y_label: str = "",
) -> PanelGrid:
    """Call `draw_panel` for each group of `by`, in a panel titled with its label and size."""
    titles, subsets = split_with_titles(seqs, by)
    if by is None and ax is not None:
        titles = [""]
    grid = create_panel_grid(titles, ax, legend_entries=legend_entries, panel_size=panel_size)
    for axes, subset in zip(grid.axes, subsets, strict=True):
        draw_panel(axes, subset)
    grid.set_axis_labels(x=x_label, y=y_label)
    return grid


def split_with_titles(
    seqs: Sequences, by: PerPerson, *, max_label_length: int = 70
) -> tuple[list[str], list[Sequences]]:
    """Return the unescaped title and the sequences of each group of `by`."""
    groups = split_by_group(seqs, by, max_group_count=MAX_PANELS)
    titles = [
        format_group_title(
            groups.name, label, subset.people.design.count_people(), max_length=max_label_length
        )
        for label, subset in groups.subsets.items()
    ]
    return titles, list(groups.subsets.values())


def group_rows_with_titles(
    people: People, by: PerPerson, max_group_count: int = MAX_PANELS
) -> tuple[list[str], list[IndexArray]]:
    """Return the unescaped title and the row indices of each group of `by`."""
    variable, rows_by_label = get_group_rows(people, by, max_group_count)
    titles = [
        format_group_title(variable, label, people.design.count_people(rows))
        for label, rows in rows_by_label.items()
    ]
    return titles, list(rows_by_label.values())


def get_axes_width(axes: Axes) -> float:
    """Return the width of `axes` in inches, before the layout engine has resized it."""
    return float(axes.bbox.width / axes.figure.dpi)


def _choose_column_count(panel_count: int) -> int:
    if panel_count <= 3:
        return panel_count
    if panel_count == 4:
        return 2
    return 3 if panel_count in (5, 6, 9) else 4


def _choose_panel_size(panel_count: int, column_count: int) -> tuple[float, float]:
    if panel_count == 1:
        return 6.4, 3.6
    return (3.6, 2.8) if column_count == 2 else (2.9, 2.5)


def _wrap_titles(titles: Sequence[str], panel_width: float) -> list[str]:
    return [wrap_label(title, 0.92 * panel_width - _Y_AXIS_INCHES) for title in titles]


def _validate_axes(ax: Axes | Iterable[Axes], panel_count: int) -> list[Axes]:
    """Return the first `panel_count` axes of `ax`, or raise `InputError` if it has too few."""
    candidates = [ax] if isinstance(ax, Axes) else list(np.ravel(np.array(ax, object)))
    if len(candidates) < panel_count or not all(isinstance(axes, Axes) for axes in candidates):
        expected = format_count(panel_count, "matplotlib axes", "matplotlib axes")
        raise InputError(f"ax must contain {expected}, one for each panel.")
    return candidates[:panel_count]
