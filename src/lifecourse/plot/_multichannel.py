"""Index plots and distribution plots of several channels, side by side."""

from itertools import batched
from typing import Literal

from matplotlib.figure import Figure

from lifecourse._core.public_api import public
from lifecourse._core.validation import validate_choice, validate_type
from lifecourse._sample.people import PerPerson
from lifecourse.data.channels import Channels
from lifecourse.plot._figure.layout import AxesLike, create_panel_grid, split_with_titles
from lifecourse.plot._figure.legend import build_state_legend
from lifecourse.plot._figure.time_axis import infer_time_label
from lifecourse.plot._index import draw_index, resolve_sort_keys, sort_rows
from lifecourse.plot._state_summaries import draw_distribution


@public
def channels(
    data: Channels,
    *,
    by: PerPerson = None,
    kind: Literal["index", "distribution"] = "index",
    sort: PerPerson = "start",
    legend: bool = True,
    ax: AxesLike = None,
) -> Figure:
    """Plot multichannel sequences, with a column for each channel and a row for each group.

    Parameters
    ----------
    data
        The channels.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        row of panels.
    kind
        "index" for index plots, in which a person is at the same height in every channel, or
        "distribution" for state distributions.
    sort
        The order of people in index plots, as in `index`. "start" and "end" sort by the first
        channel.
    legend
        Whether to draw a legend below each column.
    ax
        The matplotlib axes to draw on, one for each panel, row by row. By default, those of a new
        figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    validate_type("data", data, Channels, "lc.Channels({'work': ..., 'family': ...})")
    validate_choice("kind", kind, ("index", "distribution"))
    splits = [split_with_titles(seqs, by) for seqs in data.values()]
    group_titles, _ = splits[0]
    subsets_by_group = zip(*(subsets for _, subsets in splits), strict=True)
    titles = [f"{name}, {group_title}" for group_title in group_titles for name in data]
    panel_size = (3.4, 2.4 if by is None else 2.0)
    grid = create_panel_grid(titles, ax, panel_size=panel_size, column_count=len(data))
    first_channel = next(iter(data.values()))
    sort_keys = resolve_sort_keys(first_channel, sort)
    axes_by_group = batched(grid.axes, len(data), strict=True)
    for row_axes, subsets in zip(axes_by_group, subsets_by_group, strict=True):
        order = sort_rows(subsets[0], sort_keys, other_channels=subsets[1:])
        for axes, subset in zip(row_axes, subsets, strict=True):
            if kind == "index":
                draw_index(axes, subset, order)
            else:
                draw_distribution(axes, subset)
    y_label = "People" if kind == "index" else "Share"
    grid.set_axis_labels(x=infer_time_label(first_channel.times), y=y_label)
    if legend:
        grid.add_column_legends([build_state_legend(seqs) for seqs in data.values()])
    return grid.finalize_figure()
