"""Sequence index plots and sequence frequency plots."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from lifecourse._core.public_api import public
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_count
from lifecourse._sample.people import PerPerson
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.data.unique import rank_rows, reverse_sequences
from lifecourse.describe._aggregates import rank_by_frequency
from lifecourse.plot._figure.layout import AxesLike, draw_group_panels
from lifecourse.plot._figure.legend import build_state_legend
from lifecourse.plot._figure.style import get_state_colors, set_percent_ticks
from lifecourse.plot._figure.text import format_tick_labels
from lifecourse.plot._figure.time_axis import infer_time_label, set_time_ticks

type SortKeys = pd.Series | str | None
"""A rank for each id, "start" or "end" to sort by states, or None to keep the row order."""

MAX_SEPARATED_ROWS = 40
_MAX_IMAGE_ROWS = 3000  # exceeds the resolution of print, and keeps files small
_MAX_IMAGE_CELLS = 3_000_000
_MIN_IMAGE_COLUMNS = 300
_MAX_LABELED_ROWS = 20
_MIN_LABELED_HEIGHT = 0.045  # as a proportion of the panel's height


@public
def index(
    seqs: Sequences,
    *,
    by: PerPerson = None,
    sort: PerPerson = "start",
    legend: bool = True,
    ax: AxesLike = None,
) -> Figure:
    """Plot each person's sequence as a row whose height is their weight. In R: `seqIplot`.

    The image has up to 3,000 rows, sampled at equal steps of the cumulative weight in sort order.
    This preserves the proportions of the states, and a million people take little longer to draw
    than a thousand.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        panel.
    sort
        "start" or "end" sorts by the states from that side. A covariate's name or a Series by id,
        such as a distance or an MDS score, sorts by its values. None keeps the order of the rows.
    legend
        Whether to draw the legend.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.

    References
    ----------
    Scherer (2001). Early career patterns: a comparison of Great Britain and West Germany. European
    Sociological Review 17(2), 119-144.
    """
    validate_sequences(seqs)
    sort_keys = resolve_sort_keys(seqs, sort)

    def draw_panel(axes: Axes, subset: Sequences) -> None:
        draw_index(axes, subset, sort_rows(subset, sort_keys))

    return draw_group_panels(
        seqs,
        by,
        ax,
        draw_panel,
        legend_entries=build_state_legend(seqs) if legend else None,
        x_label=infer_time_label(seqs.times),
        y_label="People",
    ).finalize_figure()


@public
def frequent(
    seqs: Sequences,
    *,
    by: PerPerson = None,
    top: int = 10,
    legend: bool = True,
    ax: AxesLike = None,
) -> Figure:
    """Plot the most frequent sequences, each as high as its weighted share. In R: `seqfplot`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        panel.
    top
        The number of distinct sequences in each panel.
    legend
        Whether to draw the legend.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.

    References
    ----------
    Gabadinho, Ritschard, Müller and Studer (2011). Analyzing and visualizing state sequences in R
    with TraMineR. Journal of Statistical Software 40(4), 1-37.
    """
    validate_sequences(seqs)
    top = validate_count("top", top)

    def draw_panel(axes: Axes, subset: Sequences) -> None:
        distinct = subset.distinct
        order = np.argsort(rank_by_frequency(distinct.weights), kind="stable")[:top]
        proportions = distinct.weights[order] / distinct.weights.sum()
        separators = len(order) <= MAX_SEPARATED_ROWS
        draw_sequence_image(axes, subset, distinct.codes[order], proportions, separators=separators)
        coverage = proportions.sum()
        axes.set_yticks(np.linspace(0, coverage, 3))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=1 if coverage < 0.1 else 0))

    return draw_group_panels(
        seqs,
        by,
        ax,
        draw_panel,
        legend_entries=build_state_legend(seqs) if legend else None,
        x_label=infer_time_label(seqs.times),
        y_label="Cumulative share",
    ).finalize_figure()


def resolve_sort_keys(seqs: Sequences, sort: PerPerson) -> SortKeys:
    """Validate `sort`, and convert a variable to ranks in which missing values are last."""
    if sort is None or (isinstance(sort, str) and sort in ("start", "end")):
        return sort
    codes = seqs.people.group_by(sort, "sort").codes  # -1 for a missing value
    return pd.Series(codes % (len(seqs) + 1), seqs.ids)


def sort_rows(
    seqs: Sequences, sort_keys: SortKeys, other_channels: Sequence[Sequences] = ()
) -> IndexArray:
    """Return the row indices in display order, from top to bottom.

    Ties are broken by the states of `seqs` and then of `other_channels`, so the plot does not
    depend on the row order.
    """
    if sort_keys is None:
        return np.arange(len(seqs))
    codes = seqs.codes
    primary_keys = None
    if not isinstance(sort_keys, str):
        primary_keys = sort_keys.loc[seqs.ids].to_numpy()
    elif sort_keys == "end":
        codes = reverse_sequences(codes, seqs.row_lengths)
    all_codes = np.hstack([codes, *(channel.codes for channel in other_channels)])
    return np.argsort(rank_rows(all_codes, primary_keys))


def draw_index(axes: Axes, seqs: Sequences, order: IndexArray) -> None:
    """Draw an index plot of the rows in `order`, labelled by id if every label fits."""
    weights = seqs.people.weights[order]
    heights = weights / weights.sum()
    has_few_rows = len(order) <= _MAX_LABELED_ROWS
    draw_sequence_image(axes, seqs, seqs.codes, heights, order=order, separators=has_few_rows)
    if has_few_rows and heights.min() > _MIN_LABELED_HEIGHT:
        axes.set_yticks(np.cumsum(heights) - heights / 2, format_tick_labels(seqs.ids[order], 12))
    else:
        set_percent_ticks(axes)


def draw_sequence_image(
    axes: Axes,
    seqs: Sequences,
    codes: AnyArray,
    heights: FloatArray,
    *,
    order: IndexArray | None = None,
    separators: bool = False,
) -> None:
    """Draw rows of `codes` from top to bottom as one image, with the colours and times of `seqs`.

    `heights` are in display order. `separators` adds a white line between adjacent rows.
    """
    edges = np.cumsum(heights)
    position_count = codes.shape[1]
    sample_count = min(_MAX_IMAGE_ROWS, _MAX_IMAGE_CELLS // position_count)
    rows = np.searchsorted(edges, (np.arange(sample_count) + 0.4995) / sample_count * edges[-1])
    if order is not None:
        rows = order[rows]
    rgb_colors = to_rgba_array([*get_state_colors(seqs), "white"])[:, :3]
    palette = (rgb_colors * 255).round().astype(np.uint8)
    # PDF and SVG viewers interpolate when they enlarge an image, so repeat each column.
    image = np.repeat(palette[codes[rows]], max(1, _MIN_IMAGE_COLUMNS // position_count), axis=1)
    extent = (0, position_count, edges[-1], 0)
    axes.imshow(image, aspect="auto", interpolation="none", extent=extent)
    if separators:
        axes.hlines(edges[:-1], 0, position_count, color="white", linewidth=0.8)
    set_time_ticks(axes, seqs.times)
