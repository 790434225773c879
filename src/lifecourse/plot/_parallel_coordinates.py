"""Parallel coordinate plots of state sequences."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_count, validate_number
from lifecourse._sample.people import PerPerson
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.describe._aggregates import rank_by_frequency
from lifecourse.plot._figure.layout import AxesLike, draw_group_panels
from lifecourse.plot._figure.style import DARK_GRAY, FONT_SIZE, get_state_colors, get_state_labels
from lifecourse.plot._figure.text import estimate_text_width, format_tick_labels
from lifecourse.plot._figure.time_axis import infer_time_label, set_time_ticks

# Line widths, in points.
_MIN_LINE_WIDTH = 0.15
_DEFAULT_LINE_WIDTH = 6
_MAX_TOTAL_LINE_WIDTH = 36


@public
def parallel(
    seqs: Sequences,
    *,
    by: PerPerson = None,
    order: bool = False,
    top: int = 200,
    offset: float = 0.5,
    line_width: float | None = None,
    seed: int = 0,
    ax: AxesLike = None,
) -> Figure:
    """Plot parallel coordinates: a line for each distinct sequence. In Stata's SQ: `sqparcoord`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Each group has a
        panel.
    order
        Whether to draw only the order of states, with each person's spells equally spaced.
    top
        The number of most frequent sequences to draw. A panel states the share that they cover.
    offset
        The range of the random vertical jitter that reduces overplotting. States are 1 apart.
    line_width
        The width in points of the most frequent sequence's line; the others are proportional to
        their frequency. By default it is 6, or less if the widths would sum to more than 36.
    seed
        The seed of the jitter.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.

    References
    ----------
    Brzinsky-Fay, Kohler and Luniak (2006). Sequence analysis with Stata. The Stata Journal 6(4),
    435-460.
    """
    validate_sequences(seqs)
    top = validate_count("top", top)
    offset = validate_number("offset", offset)
    if line_width is not None:
        line_width = validate_number("line_width", line_width, positive=True)
    seed = validate_count("seed", seed, minimum=0)
    labels = format_tick_labels(get_state_labels(seqs), 22)

    def draw_panel(axes: Axes, subset: Sequences) -> None:
        distinct = (subset.order_of_states() if order else subset).distinct
        ranking = np.argsort(rank_by_frequency(distinct.weights), kind="stable")
        selected_indices = ranking[distinct.weights[ranking] > 0][:top]
        selected_weights = distinct.weights[selected_indices]
        jitter = np.random.default_rng(seed).uniform(-offset / 2, offset / 2, len(selected_indices))
        lines = [
            _build_line(distinct.codes[index, : distinct.lengths[index]] + shift, is_order=order)
            for index, shift in zip(selected_indices, jitter, strict=True)
        ]
        widths = _compute_line_widths(selected_weights / distinct.weights.max(), line_width)
        for code, color in enumerate(get_state_colors(seqs)[: len(labels)]):
            axes.axhspan(code - 0.42, code + 0.42, color=color, alpha=0.22, linewidth=0)
        axes.add_collection(LineCollection(lines, linewidths=widths, colors=DARK_GRAY, alpha=0.65))
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        if order:
            axes.set(xlim=(-0.03, 1.03), xticks=[0, 1], xticklabels=["first", "last"])
        else:
            width_inches = 2.4 if ax is None and by is not None else None
            set_time_ticks(axes, seqs.times, width_inches=width_inches)
        coverage = selected_weights.sum() / distinct.weights.sum()
        if coverage < 0.9995:
            _annotate_coverage(axes, len(lines), coverage)

    width = (5.4 if by is None else 2.7) + estimate_text_width(labels)
    height = max(2.6, 1.0 + 0.2 * len(labels))
    x_label = "Spell" if order else infer_time_label(seqs.times)
    return draw_group_panels(
        seqs, by, ax, draw_panel, panel_size=(width, height), x_label=x_label
    ).finalize_figure()


def _build_line(y: FloatArray, *, is_order: bool) -> FloatArray:
    """Return the vertices of a line: one for each position, or spread over [0, 1] for an order."""
    if not is_order:
        return np.column_stack([np.arange(len(y)) + 0.5, y])
    if len(y) == 1:
        y = np.repeat(y, 2)
    return np.column_stack([np.linspace(0, 1, len(y)), y])


def _compute_line_widths(relative_weights: FloatArray, max_width: float | None) -> FloatArray:
    if max_width is None:
        max_width = min(_DEFAULT_LINE_WIDTH, _MAX_TOTAL_LINE_WIDTH / relative_weights.sum())
    return np.maximum(max_width * relative_weights, _MIN_LINE_WIDTH)


def _annotate_coverage(axes: Axes, line_count: int, coverage: float) -> None:
    axes.annotate(
        f"{line_count} lines, {coverage:.0%} of people",
        xy=(1, 0),
        xytext=(0, -17),
        xycoords="axes fraction",
        textcoords="offset points",
        ha="right",
        va="top",
        fontsize=FONT_SIZE - 1.5,
    )
