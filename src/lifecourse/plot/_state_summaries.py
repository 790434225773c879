"""Plots of the state distribution, modal states, mean times and entropy."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lifecourse import describe
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._sample.people import PerPerson
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.describe._cross_sectional import ModalTies, compute_entropy
from lifecourse.plot._figure.layout import (
    AxesLike,
    create_panel_grid,
    draw_group_panels,
    split_with_titles,
)
from lifecourse.plot._figure.legend import build_line_legend, build_state_legend
from lifecourse.plot._figure.style import (
    DARK_GRAY,
    get_line_style,
    get_state_colors,
    set_percent_ticks,
)
from lifecourse.plot._figure.text import escape_math, estimate_text_width
from lifecourse.plot._figure.time_axis import infer_time_label, set_time_ticks
from lifecourse.plot._index import draw_sequence_image


@public
def distribution(
    seqs: Sequences,
    *,
    by: PerPerson = None,
    entropy: bool = False,
    missing: bool = True,
    legend: bool = True,
    ax: AxesLike = None,
) -> Figure:
    """Plot the weighted share of people in each state at each time. In R: `seqdplot`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        panel.
    entropy
        Whether to add a line for the entropy, normalised to the range 0 to 1.
    missing
        Whether to count the missing state as a state. False gives shares of the observed states.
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
    entries = list(build_state_legend(seqs, missing))
    state_count = len(entries)
    if entropy:
        entries.append(("Entropy", Line2D([], [], color="black", linewidth=1.6)))

    def draw_panel(axes: Axes, subset: Sequences) -> None:
        proportions = draw_distribution(axes, subset, missing)
        if entropy:
            # Normalise by the same number of states in a group that has no missing state.
            proportions = np.pad(proportions, ((0, 0), (0, state_count - proportions.shape[1])))
            entropies = compute_entropy(proportions)
            centers = np.arange(len(proportions)) + 0.5
            axes.plot(centers, entropies, color="white", linewidth=3.4, clip_on=False)
            axes.plot(centers, entropies, color="black", linewidth=1.6, clip_on=False)

    return draw_group_panels(
        seqs,
        by,
        ax,
        draw_panel,
        legend_entries=entries if legend else None,
        x_label=infer_time_label(seqs.times),
        y_label="Share",
    ).finalize_figure()


def draw_distribution(axes: Axes, seqs: Sequences, missing: bool = True) -> FloatArray:
    """Draw the states as stacked areas, and return their proportions by time and state."""
    proportions = describe.distribution(seqs, missing=missing).to_numpy()
    upper_edges = np.cumsum(np.nan_to_num(proportions), axis=1).T
    x = np.repeat(np.arange(len(proportions) + 1), 2)
    # Each area extends down to 0 behind the next, so that no gap is rendered between them.
    areas = [np.column_stack([x, [0, *np.repeat(edge, 2), 0]]) for edge in upper_edges[::-1]]
    colors = get_state_colors(seqs)[: len(upper_edges)][::-1]
    axes.add_collection(PolyCollection(areas, facecolors=colors, linewidths=0, antialiased=False))
    _set_proportion_axes(axes, seqs)
    return proportions


@public
def modal(
    seqs: Sequences,
    *,
    by: PerPerson = None,
    ties: ModalTies = "lowest",
    bars: bool = False,
    missing: bool = False,
    legend: bool = True,
    ax: AxesLike = None,
) -> Figure:
    """Plot the most frequent state at each time, as high as its share. In R: `seqmsplot`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        panel.
    ties
        The state to draw at a tie, as in `describe.modal`.
    bars
        Whether to draw a single panel with a bar of constant height for each group, as
        `sqmodalplot` of Stata's SQ does.
    missing
        Whether to count the missing state as a state.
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
    entries = build_state_legend(seqs, missing) if legend else None
    time_label = infer_time_label(seqs.times)

    def draw_panel(axes: Axes, subset: Sequences) -> None:
        codes, proportions = _find_modal_states(subset, ties, missing)
        boxes = [[(x, 0), (x, y), (x + 1, y), (x + 1, 0)] for x, y in enumerate(proportions)]
        colors = np.array([*get_state_colors(seqs), "white"])[codes]
        axes.add_collection(
            PolyCollection(boxes, facecolors=colors, linewidths=0, antialiased=False)
        )
        _set_proportion_axes(axes, seqs)

    if not bars:
        return draw_group_panels(
            seqs, by, ax, draw_panel, legend_entries=entries, x_label=time_label, y_label="Share"
        ).finalize_figure()
    titles, subsets = split_with_titles(seqs, by, max_label_length=24)
    labels = [escape_math(title) for title in titles]
    panel_size = (5.6 + estimate_text_width(labels), 0.8 + 0.36 * len(labels))
    grid = create_panel_grid([""], ax, legend_entries=entries, panel_size=panel_size)
    (axes,) = grid.axes
    modal_codes = np.array([_find_modal_states(subset, ties, missing)[0] for subset in subsets])
    draw_sequence_image(axes, seqs, modal_codes, np.ones(len(labels)))
    axes.hlines(np.arange(len(labels) + 1), 0, len(seqs.times), color="white", linewidth=5)
    axes.set_yticks(np.arange(len(labels)) + 0.5, labels)
    set_time_ticks(axes, seqs.times, width_inches=5.0 if ax is None else None)
    grid.set_axis_labels(x=time_label)
    return grid.finalize_figure()


@public
def mean_time(
    seqs: Sequences,
    *,
    by: PerPerson = None,
    missing: bool = False,
    legend: bool = True,
    ax: AxesLike = None,
) -> Figure:
    """Plot the mean time in each state, with 95% confidence intervals. In R: `seqmtplot`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        panel.
    missing
        Whether to count the missing state as a state.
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
    entries = build_state_legend(seqs, missing)

    def draw_panel(axes: Axes, subset: Sequences) -> None:
        table = describe.mean_time(subset, missing=missing)
        axes.bar(
            range(len(table)),
            table["mean"],
            color=get_state_colors(seqs)[: len(table)],
            yerr=1.96 * table["std_error"].fillna(0),
            error_kw={"ecolor": DARK_GRAY, "elinewidth": 0.9},
        )
        axes.set(xticks=[], xlim=(-0.6, len(entries) - 0.4))

    grid = draw_group_panels(
        seqs,
        by,
        ax,
        draw_panel,
        legend_entries=entries if legend else None,
        y_label="Mean number of positions",
    )
    y_max = max(axes.get_ylim()[1] for axes in grid.axes)
    for axes in grid.axes:
        axes.set_ylim(0, y_max)
    return grid.finalize_figure()


@public
def entropy(
    seqs: Sequences,
    *,
    by: PerPerson = None,
    missing: bool = False,
    legend: bool = True,
    ax: AxesLike = None,
) -> Figure:
    """Plot the normalised entropy of the state distribution at each time. In R: `seqHtplot`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        line.
    missing
        Whether to count the missing state as a state.
    legend
        Whether to draw the legend of the groups.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.

    References
    ----------
    Gabadinho, Ritschard, Müller and Studer (2011). Analyzing and visualizing state sequences in R
    with TraMineR. Journal of Statistical Software 40(4), 1-37.
    """
    titles, _ = split_with_titles(seqs, by)
    table = describe.entropy(seqs, by=by, missing=missing)
    entropies_by_group = table["entropy"].to_numpy().reshape(len(titles), -1)
    entries = build_line_legend(titles) if legend and by is not None else None
    grid = create_panel_grid(titles if by is None else [""], ax, legend_entries=entries)
    (axes,) = grid.axes
    centers = np.arange(len(seqs.times)) + 0.5
    for index, entropies in enumerate(entropies_by_group):
        axes.plot(centers, entropies, clip_on=False, **get_line_style(index))
    axes.set_ylim(0, 1)
    set_time_ticks(axes, seqs.times)
    grid.set_axis_labels(x=infer_time_label(seqs.times), y="Entropy")
    return grid.finalize_figure()


def _find_modal_states(
    seqs: Sequences, ties: ModalTies, missing: bool
) -> tuple[IndexArray, FloatArray]:
    """Return the modal code and its proportion at each time; the ended code if there is none."""
    table = describe.modal(seqs, ties=ties, missing=missing)
    codes = table["state"].cat.codes.to_numpy(int)
    codes = np.where(codes < 0, seqs.alphabet.ended_code, codes)
    return codes, table["share"].fillna(0).to_numpy()


def _set_proportion_axes(axes: Axes, seqs: Sequences) -> None:
    axes.set_ylim(0, 1)
    set_percent_ticks(axes)
    set_time_ticks(axes, seqs.times)
