"""Transition graphs and emission probabilities of Markov models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, Wedge
from matplotlib.path import Path
from matplotlib.ticker import PercentFormatter

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice, validate_number, validate_type
from lifecourse.data.alphabet import Alphabet
from lifecourse.markov._base import Model
from lifecourse.markov._chain.estimator import Chain
from lifecourse.markov._chain.mtd import MTD
from lifecourse.markov._hmm.estimator import HMM
from lifecourse.markov._mixtures import HMMMixture, Mixture
from lifecourse.plot._figure.layout import MAX_PANELS, AxesLike, create_panel_grid
from lifecourse.plot._figure.style import DARK_GRAY, FONT_SIZE, get_alphabet_colors
from lifecourse.plot._figure.text import format_group_title, truncate_label, wrap_label

_MAX_NODES = 20
_MAX_LABELED_BARS = 30
_TARGET_EDGES_PER_NODE = 3
_ZERO_TOLERANCE = 1e-9
_EDGE_COLOR = "#707070"


@dataclass(frozen=True, eq=False)
class _TransitionGraph:
    """The data of one panel. `sector_proportions` has a row for each node, by observed state."""

    title: str
    probabilities: FloatArray
    node_labels: list[str]
    sector_proportions: FloatArray


@public
def transition_graph(
    model: Model,
    *,
    min_probability: float | None = None,
    channel: Any = None,
    ax: AxesLike = None,
) -> Figure:
    """Plot states as nodes and transitions as arrows, whose width shows their probability.

    A node's label gives its self-transition probability. A hidden state is a pie chart of its
    emission probabilities. A mixture has a panel for each type, and an MTDg one for each lag.

    Parameters
    ----------
    model
        A first-order chain or mixture, an MTD, or a model with hidden states.
    min_probability
        Transitions with a lower probability are omitted, as the title states. The default leaves
        at most about three arrows for each node.
    channel
        The channel whose emissions the pie charts show; by default the first.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    validate_type("model", model, Model, "lc.markov.chain, mtd, hmm or mixture")
    alphabets = model.observation_summary.alphabets
    if channel is None:
        channel = next(iter(alphabets))
    else:
        validate_choice("channel", channel, [name for name in alphabets if name is not None])
    graphs = _build_graphs(model, channel)
    entries = _build_alphabet_legend(alphabets[channel])
    node_count = len(graphs[0].node_labels)
    if node_count > _MAX_NODES:
        raise LimitError(
            f"The graph would have {node_count} states; the limit is {_MAX_NODES}.",
            hint="Merge states, or use lc.plot.transitions.",
        )
    off_diagonal = np.array([graph.probabilities for graph in graphs]) * (1 - np.eye(node_count))
    if min_probability is None:
        threshold = _choose_min_probability(off_diagonal)
    else:
        threshold = validate_number("min_probability", min_probability, maximum=1)
    edge_matrices = np.where(off_diagonal >= max(threshold, _ZERO_TOLERANCE), off_diagonal, 0)
    titles = [
        f"{graph.title}; moves under {threshold:g} not shown"
        if (omitted > _ZERO_TOLERANCE).any()
        else graph.title
        for graph, omitted in zip(graphs, off_diagonal - edge_matrices, strict=True)
    ]
    side = 3.4 + 0.25 * node_count
    grid = create_panel_grid(
        titles,
        ax,
        legend_entries=entries if isinstance(model, HMM | HMMMixture) else None,
        panel_size=(side + 0.9, side),
    )
    colors = [color for _, color in entries]
    for axes, graph, edge_matrix in zip(grid.axes, graphs, edge_matrices, strict=True):
        _draw_graph(axes, graph, edge_matrix, colors, off_diagonal.max())
    return grid.finalize_figure()


def emissions(model: HMM | HMMMixture, *, ax: AxesLike = None) -> Figure:
    """Plot the emission probabilities of each hidden state as a stacked bar.

    There is a column of panels for each channel, and a row for each type of a mixture.

    Parameters
    ----------
    model
        The result of `markov.hmm` or `markov.hmm_mixture`.
    ax
        The matplotlib axes to draw on, one for each panel. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    if not isinstance(model, HMM | HMMMixture):
        raise InputError(
            f"model must come from lc.markov.hmm or hmm_mixture, not be {type(model).__name__}."
        )
    alphabets = model.observation_summary.alphabets
    is_multichannel = None not in alphabets
    legends = {channel: _build_alphabet_legend(alphabet) for channel, alphabet in alphabets.items()}
    tables = _split_table(model, model.emissions)
    panels = [(title, table, channel) for title, table in tables for channel in alphabets]
    _validate_panel_count(len(panels))
    bar_count = len(tables[0][1])
    titles = [
        f"{title}: {truncate_label(channel, 40)}" if is_multichannel else title
        for title, _, channel in panels
    ]
    width = 6.0 if len(panels) == 1 else 3.6
    height = 1.0 + 0.3 * min(bar_count, _MAX_LABELED_BARS)
    grid = create_panel_grid(
        titles,
        ax,
        legend_entries=legends.get(None),
        panel_size=(width, height),
        column_count=len(alphabets) if is_multichannel else None,
    )
    tick_step = math.ceil(bar_count / _MAX_LABELED_BARS)
    for axes, (_, table, channel) in zip(grid.axes, panels, strict=True):
        probabilities = (table[channel] if is_multichannel else table).to_numpy()
        left_edges = probabilities.cumsum(axis=1) - probabilities
        for widths, left, (_, color) in zip(
            probabilities.T, left_edges.T, legends[channel], strict=True
        ):
            axes.barh(table.index, widths, 0.8, left, color=color)
        axes.set(xlim=(0, 1), ylim=(bar_count + 0.6, 0.4), yticks=table.index[::tick_step])
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    grid.set_axis_labels(x="Probability", y="Hidden state")
    if is_multichannel:
        grid.add_column_legends(list(legends.values()))
    return grid.finalize_figure()


def _choose_min_probability(off_diagonal: FloatArray) -> float:
    """Return a threshold, to two significant digits, that omits negligible and surplus edges."""
    panel_count, node_count = off_diagonal.shape[:2]
    max_edge_count = _TARGET_EDGES_PER_NODE * node_count * panel_count
    descending = np.append(np.sort(off_diagonal, axis=None)[::-1], np.zeros(max_edge_count))
    negligible_probability = min(off_diagonal.max(axis=(1, 2)).min() / 10, 0.05)
    return float(f"{max(negligible_probability, descending[max_edge_count]):.2g}")


def _build_alphabet_legend(alphabet: Alphabet) -> list[tuple[str, str]]:
    return list(zip(alphabet.labels, get_alphabet_colors(alphabet), strict=True))


def _validate_panel_count(panel_count: int) -> None:
    if panel_count > MAX_PANELS:
        raise LimitError(f"The figure would have {panel_count} panels; the limit is {MAX_PANELS}.")


def _split_table(model: Model, table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Split a table of `model` by mixture component or by lag, and return each with its title."""
    if isinstance(model, Mixture):
        return [
            (format_group_title("cluster", label, person_count), table.xs(label))
            for label, person_count in model.table["people"].to_dict().items()
        ]
    if isinstance(model, MTD) and table.index.nlevels > 1:
        weights = model.weights.items()
        return [(f"Lag {lag} (weight {weight:.2f})", table.xs(lag)) for lag, weight in weights]
    return [(model.name, table)]


def _build_graphs(model: Model, channel: str | None) -> list[_TransitionGraph]:
    assert isinstance(model, Chain | MTD | HMM | Mixture)
    tables = _split_table(model, model.transitions)
    _validate_panel_count(len(tables))
    if any(table.index.names != ["from"] or len(table) != table.shape[1] for _, table in tables):
        raise InputError(
            f"A graph needs one rate for each pair of states, which this model ({model.name}) does "
            "not have.",
            hint=t"Fit it with {Argument('order', 1)} and {Argument('by_position', False)}, or "
            t"read its .transitions.",
        )
    if not isinstance(model, HMM | HMMMixture):
        labels = list(model.observation_summary.alphabets[None].labels)
        return [
            _TransitionGraph(title, table.to_numpy(), labels, np.eye(len(labels)))
            for title, table in tables
        ]
    emission_tables = _split_table(
        model, model.emissions if channel is None else model.emissions[channel]
    )
    return [
        _TransitionGraph(
            title,
            table.to_numpy(),
            [f"Hidden {number}" for number in table.index],
            emission_table.to_numpy(),
        )
        for (title, table), (_, emission_table) in zip(tables, emission_tables, strict=True)
    ]


def _draw_graph(
    axes: Axes,
    graph: _TransitionGraph,
    edge_matrix: FloatArray,
    colors: Sequence[str],
    max_probability: float,
) -> None:
    """Draw the nodes clockwise on the unit circle, and the nonzero edges of `edge_matrix`."""
    node_count = len(graph.node_labels)
    start_angle = np.pi if node_count == 2 else np.pi / 2
    angles = start_angle - 2 * np.pi * np.arange(node_count) / node_count
    centers = np.column_stack([np.cos(angles), np.sin(angles)])
    radius = min(0.22, 1.2 / node_count)
    for node, center in enumerate(centers):
        _draw_pie(axes, center, radius, graph.sector_proportions[node], colors)
        label = wrap_label(truncate_label(graph.node_labels[node], 34), 1.0)
        text = f"{label}\nstay {_format_probability(graph.probabilities[node, node])}"
        is_lateral = node_count > 3 and abs(center[0]) > 0.3
        _draw_node_label(axes, text, center, radius, is_lateral=is_lateral)
    curves = [
        _compute_control_points(centers[source], centers[target], radius)
        for source, target in np.argwhere(edge_matrix)
    ]
    for curve, label_position, probability in zip(
        curves, _choose_label_positions(curves), edge_matrix[edge_matrix > 0], strict=True
    ):
        _draw_edge(axes, curve, label_position, probability, probability / max_probability)
    axes.set(xlim=(-1.85, 1.85), ylim=(-1.55, 1.55), aspect="equal")
    axes.set_axis_off()


def _draw_pie(
    axes: Axes, center: FloatArray, radius: float, proportions: FloatArray, colors: Sequence[str]
) -> None:
    xy = (center[0], center[1])
    start_angles = 90 - 360 * proportions.cumsum()
    for proportion, start_angle, color in zip(proportions, start_angles, colors, strict=True):
        if proportion > 1e-4:
            stop_angle = start_angle + 360 * proportion
            axes.add_patch(Wedge(xy, radius, start_angle, stop_angle, fc=color, lw=0, zorder=2))
    axes.add_patch(Circle(xy, radius, fill=False, ec=DARK_GRAY, lw=0.6, zorder=2))


def _draw_node_label(
    axes: Axes, text: str, center: FloatArray, radius: float, *, is_lateral: bool
) -> None:
    """Draw `text` radially outside the node if `is_lateral`, and otherwise above or below it."""
    if is_lateral:
        direction = center
        horizontal_alignment = "left" if center[0] > 0 else "right"
    else:
        direction = np.array([0, 1 if center[1] > 0.1 else -1])
        horizontal_alignment = "center"
    if abs(direction[1]) < 0.7:
        vertical_alignment = "center"
    else:
        vertical_alignment = "bottom" if direction[1] > 0 else "top"
    x, y = center + (radius + 0.05) * direction
    axes.text(
        x,
        y,
        text,
        ha=horizontal_alignment,
        va=vertical_alignment,
        fontsize=FONT_SIZE - 0.5,
        color=DARK_GRAY,
    )


def _compute_control_points(source: FloatArray, target: FloatArray, radius: float) -> FloatArray:
    """Return a quadratic Bézier curve that bends left, so that opposite edges do not overlap."""
    chord = target - source
    normal = np.array([-chord[1], chord[0]])
    control = (source + target) / 2 + radius * normal / np.hypot(*chord) ** 0.5
    start, end = (
        center + 1.12 * radius * (control - center) / np.hypot(*(control - center))
        for center in (source, target)
    )
    return np.array([start, control, end])


def _choose_label_positions(curves: list[FloatArray]) -> list[FloatArray]:
    """Return the point of each curve with most clearance from other curves and earlier labels."""
    t = np.linspace(0, 1, 41)
    bernstein_basis = np.column_stack([(1 - t) ** 2, 2 * t * (1 - t), t**2])
    sampled_curves = [bernstein_basis @ curve for curve in curves]
    interior = slice(8, 30)
    off_center_penalty = 0.05 * np.abs(t[interior] - 0.45)
    positions: list[FloatArray] = []
    for index, points in enumerate(sampled_curves):
        candidates = points[interior]
        clearance = np.full(len(candidates), 0.15)
        other_curves = sampled_curves[:index] + sampled_curves[index + 1 :]
        for obstacles, margin in ((other_curves, 0), (positions, 0.12)):
            if obstacles:
                distances = np.linalg.norm(candidates[:, None] - np.vstack(obstacles), axis=2)
                clearance = np.minimum(clearance, distances.min(axis=1) - margin)
        positions.append(candidates[(clearance - off_center_penalty).argmax()])
    return positions


def _draw_edge(
    axes: Axes,
    curve: FloatArray,
    label_position: FloatArray,
    probability: float,
    relative_width: float,
) -> None:
    line_width = 0.6 + 3.4 * relative_width
    axes.add_patch(
        FancyArrowPatch(
            path=Path(curve, [Path.MOVETO, Path.CURVE3, Path.CURVE3]),
            arrowstyle="-|>",
            mutation_scale=8 + 1.5 * line_width,
            linewidth=line_width,
            color=_EDGE_COLOR,
            joinstyle="miter",
            capstyle="butt",
        )
    )
    axes.text(
        label_position[0],
        label_position[1],
        _format_probability(probability),
        ha="center",
        va="center",
        fontsize=FONT_SIZE - 1.5,
        color=DARK_GRAY,
        bbox={"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none"},
    )


def _format_probability(probability: float) -> str:
    """Use three decimals near 0 and 1, where monthly rates typically are, and two elsewhere."""
    if _ZERO_TOLERANCE < min(probability, 1 - probability) < 0.0005:
        return "<.001" if probability < 0.5 else ">.999"
    decimal_count = 2 if 0.1 <= probability <= 0.9 else 3
    return f"{probability:.{decimal_count}f}".removeprefix("0")
