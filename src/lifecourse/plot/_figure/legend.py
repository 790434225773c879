"""Legends whose columns fit the available width."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from lifecourse.data.sequences import Sequences
from lifecourse.plot._figure.style import (
    FONT_SIZE,
    get_line_style,
    get_state_colors,
    get_state_labels,
)
from lifecourse.plot._figure.text import (
    LINE_HEIGHT_INCHES,
    estimate_text_width,
    truncate_label,
    wrap_label,
)

type LegendEntries = Sequence[tuple[str, str | Artist]]
"""Unescaped labels, each with a fill colour or a legend handle."""


def build_state_legend(seqs: Sequences, missing: bool = True) -> LegendEntries:
    """Return an entry for each state of the alphabet, including unused states."""
    return list(zip(get_state_labels(seqs, missing), get_state_colors(seqs), strict=False))


def build_line_legend(labels: Iterable[str]) -> LegendEntries:
    """Return an entry for each label, with the `get_line_style` of its index."""
    return [(label, Line2D([], [], **get_line_style(index))) for index, label in enumerate(labels)]


def add_figure_legend(figure: Figure, entries: LegendEntries) -> None:
    """Add a legend below all panels, and increase the figure's height by that of the legend."""
    width, height = figure.get_size_inches()
    options, legend_height = _compute_legend_layout(entries, width - 0.1)
    figure.set_size_inches(width, height + legend_height)
    figure.legend(loc="outside lower center", **options)


def add_side_legend(axes: Axes, entries: LegendEntries) -> None:
    """Add a legend of one column to the right of `axes`."""
    options, _ = _compute_legend_layout(entries, max_width=0)
    axes.legend(loc="upper left", bbox_to_anchor=(1.02, 1), borderaxespad=0, **options)


def add_bottom_legend(axes: Axes, entries: LegendEntries, max_width: float) -> float:
    """Add a legend below `axes`, and return its approximate height. Lengths are in inches."""
    options, height = _compute_legend_layout(entries, max_width)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=3.2, **options)
    return height


def _compute_legend_layout(
    entries: LegendEntries, max_width: float
) -> tuple[dict[str, Any], float]:
    """Return the arguments of `legend` and its approximate height. Lengths are in inches."""
    labels = [wrap_label(truncate_label(label, 90), 2.4) for label, _ in entries]
    column_count = 1
    for row_count in range(len(labels), 0, -1):
        columns = np.array_split(labels, math.ceil(len(labels) / row_count))
        if sum(estimate_text_width(column) + 0.38 for column in columns) <= max_width:
            column_count = len(columns)
    line_count = max(
        sum(label.count("\n") + 1.2 for label in column)
        for column in np.array_split(labels, column_count)
    )
    options = {
        "handles": [
            Patch(facecolor=handle) if isinstance(handle, str) else handle for _, handle in entries
        ],
        "labels": labels,
        "ncols": column_count,
        "frameon": False,
        "fontsize": FONT_SIZE,
        "handlelength": 1.6,
        "columnspacing": 1.2,
    }
    return options, line_count * LINE_HEIGHT_INCHES + 0.1
