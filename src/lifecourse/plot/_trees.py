"""Tree diagrams, in which each node shows its sequences, survival curve or transition rates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.formatting import format_count
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice, validate_type
from lifecourse.data.alphabet import PALETTE
from lifecourse.data.sequences import Sequences
from lifecourse.plot._figure.layout import AxesLike, create_panel_grid
from lifecourse.plot._figure.legend import LegendEntries, build_state_legend
from lifecourse.plot._figure.style import (
    DARK_GRAY,
    FONT_SIZE,
    LIGHT_GRAY,
    get_alphabet_colors,
    style_axes,
)
from lifecourse.plot._figure.text import truncate_label, wrap_label
from lifecourse.plot._index import draw_index, sort_rows
from lifecourse.plot._state_summaries import draw_distribution
from lifecourse.plot._survival import draw_curve
from lifecourse.trees._base import Tree
from lifecourse.trees._discrepancy.estimator import DiscrepancyTree
from lifecourse.trees._mobility.result import MobilityTree
from lifecourse.trees._survival.result import SurvivalTree

_MAX_LEAVES = 64
_MIN_COLUMNS = 3
_MAX_CONDITION_LINES = 3
_MAX_LABELED_BARS = 8
# One data unit is one leaf's column on the x axis, and one level of the tree on the y axis.
_COLUMN_INCHES = 1.6
_LEVEL_INCHES = 1.85
_NODE_WIDTH = 0.84
_NODE_HEIGHT = 0.42
_NODE_FONT_SIZE = FONT_SIZE - 2.5
_TEXT_STYLE: dict[str, Any] = {
    "ha": "center",
    "fontsize": FONT_SIZE - 1,
    "color": DARK_GRAY,
    "in_layout": False,
    "bbox": {"facecolor": "white", "linewidth": 0, "pad": 1},
}


@dataclass(frozen=True)
class _NodeRenderer:
    """The plot inside each node.

    `draw_node` takes the axes and a node number, and returns the node's caption. `tick_margin` is
    the height that tick labels need below the plot, in levels.
    """

    draw_node: Callable[[Axes, int], str]
    legend_entries: LegendEntries
    tick_margin: float = 0.0


@public
def tree(
    result: Tree,
    *,
    seqs: Sequences | None = None,
    kind: Literal["distribution", "index"] = "distribution",
    legend: bool = True,
    ax: AxesLike = None,
) -> Figure:
    """Plot a tree from its root down, without Graphviz. In R: `seqtreedisplay`.

    The nodes of a discrepancy tree show their sequences; those of a survival tree their
    Kaplan-Meier curve; and those of a mobility tree their transition rates in per cent.

    Parameters
    ----------
    result
        The result of `trees.discrepancy`, `trees.survival` or `trees.mobility`, with at most 64
        leaves.
    seqs
        Sequences to show in the nodes instead, for any tree that assigns each person to one leaf.
    kind
        The plot of a node's sequences: "distribution" or "index".
    legend
        Whether to draw the legend.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or that of `ax`.
    """
    validate_type("result", result, Tree, "lc.trees.discrepancy, survival or mobility")
    validate_choice("kind", kind, ("distribution", "index"))
    leaf_count = len(result.leaves)
    if leaf_count > _MAX_LEAVES:
        raise LimitError(
            f"The tree has {leaf_count:,} leaves; the limit of a plot is {_MAX_LEAVES}.",
            hint="Draw a subtree, such as tree.prune(leaves=12).",
        )
    renderer = _select_renderer(result, seqs, kind)
    node_x = _compute_node_x(result)
    level_count = max(result.nodes).bit_length()
    x_margin = max(0, _MIN_COLUMNS - leaf_count) / 2
    grid = create_panel_grid(
        [""],
        ax,
        legend_entries=renderer.legend_entries if legend else None,
        panel_size=(_COLUMN_INCHES * (leaf_count + 2 * x_margin), _LEVEL_INCHES * level_count),
    )
    (axes,) = grid.axes
    axes.set(xlim=(-x_margin, leaf_count + x_margin), ylim=(level_count - 0.2, 0))
    axes.set_axis_off()

    for number, node in result.nodes.items():
        x = node_x[number]
        top = number.bit_length() - 1 + 0.3
        bounds = (x - _NODE_WIDTH / 2, top, _NODE_WIDTH, _NODE_HEIGHT - renderer.tick_margin)
        inset = axes.inset_axes(bounds, transform=axes.transData)
        caption = renderer.draw_node(inset, number)
        inset.set_in_layout(False)
        column_span = min(len(result.leaves_under(number)), 2)
        condition = _wrap_condition(result.condition(number), 1.1 * column_span * _COLUMN_INCHES)
        axes.text(x, top - 0.02, f"{condition}\n{caption}", va="bottom", **_TEXT_STYLE)
        if node.split:
            _draw_branches(axes, x, node_x[2 * number], node_x[2 * number + 1], top)
            test_y = top + _NODE_HEIGHT + 0.05
            axes.text(x, test_y, _format_test(node.test), va="top", **_TEXT_STYLE)
    return grid.finalize_figure()


def _compute_node_x(result: Tree) -> dict[int, float]:
    """Centre each leaf in its column, and node n between its children, 2n and 2n + 1."""
    node_x = {number: index + 0.5 for index, number in enumerate(result.leaves)}
    for number in sorted(result.nodes.keys() - node_x.keys(), reverse=True):
        node_x[number] = (node_x[2 * number] + node_x[2 * number + 1]) / 2
    return node_x


def _draw_branches(axes: Axes, x: float, left_x: float, right_x: float, top: float) -> None:
    """Connect the node whose plot starts at `top` to its two children."""
    bottom = top + _NODE_HEIGHT
    fork_y = bottom + 0.22
    child_y = top + 0.9
    axes.plot([x, x], [bottom, fork_y], color=LIGHT_GRAY, linewidth=1)
    axes.plot(
        [left_x, left_x, right_x, right_x],
        [child_y, fork_y, fork_y, child_y],
        color=LIGHT_GRAY,
        linewidth=1,
    )


def _wrap_condition(condition: str, width_inches: float) -> str:
    """Wrap `condition` into three lines, and replace categories that do not fit by their count."""
    first_clause, *categories = condition.split(" or ")
    for omitted_count in range(len(categories) + 1):
        clauses = [truncate_label(first_clause, 42), *categories[: len(categories) - omitted_count]]
        if omitted_count:
            clauses.append(f"{omitted_count} more")
        text = wrap_label(" or ".join(clauses), width_inches)
        if text.count("\n") < _MAX_CONDITION_LINES:
            break
    return text


def _format_test(test: dict[str, float]) -> str:
    statistic = f"R² {test['r2']:.3f}" if "r2" in test else f"χ² {test['statistic']:,.1f}"
    p_value = test["p_value"]
    return f"{statistic}, p < 0.0001" if p_value < 1e-4 else f"{statistic}, p = {p_value:.3g}"


def _select_renderer(result: Tree, seqs: Sequences | None, kind: str) -> _NodeRenderer:
    if seqs is not None:
        validate_type("seqs", seqs, Sequences, "lc.from_wide or from_long")
        return _build_sequence_renderer(result, seqs, kind)
    if isinstance(result, DiscrepancyTree) and isinstance(result.sequences, Sequences):
        return _build_sequence_renderer(result, result.sequences, kind)
    if kind == "distribution" and isinstance(result, SurvivalTree):
        return _build_curve_renderer(result)
    if kind == "distribution" and isinstance(result, MobilityTree):
        return _build_transition_renderer(result)
    raise InputError(
        "This tree has no sequences to draw.", hint=t"Pass them as {Argument('seqs')}."
    )


def _build_sequence_renderer(result: Tree, seqs: Sequences, kind: str) -> _NodeRenderer:
    leaf_numbers = result.labels
    rows = seqs.people.get_row_indices(leaf_numbers.index, "The tree")

    def draw_node(axes: Axes, number: int) -> str:
        subset = seqs.take(rows[leaf_numbers.isin(result.leaves_under(number))])
        if kind == "index":
            draw_index(axes, subset, sort_rows(subset, "start"))
        else:
            draw_distribution(axes, subset)
        axes.set_axis_off()
        return f"n = {subset.people.design.count_people():,}"

    return _NodeRenderer(draw_node, build_state_legend(seqs))


def _build_curve_renderer(result: SurvivalTree) -> _NodeRenderer:
    root_curve = result.curve(1)

    def draw_node(axes: Axes, number: int) -> str:
        statistics = result.describe(number)
        draw_curve(axes, root_curve, band=False, color=LIGHT_GRAY, linewidth=1)
        draw_curve(axes, result.curve(number), color=PALETTE[0])
        style_axes(axes)
        axes.set(xlim=(root_curve.begin, root_curve.end), ylim=(0, 1.03))
        axes.set_yticks([0, 0.5, 1], ["0", "", "1"])
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.tick_params(labelsize=_NODE_FONT_SIZE, length=2, pad=1)
        return f"n = {statistics['people']:,}, risk {statistics['relative_risk']:.2f}"

    entries = [
        ("Survival in the node, with its 95% band", Line2D([], [], color=PALETTE[0])),
        ("Everyone", Line2D([], [], color=LIGHT_GRAY)),
    ]
    return _NodeRenderer(draw_node, entries, tick_margin=0.05)


def _build_transition_renderer(result: MobilityTree) -> _NodeRenderer:
    colors = get_alphabet_colors(result.sequences.alphabet)

    def draw_node(axes: Axes, number: int) -> str:
        rates = result.node_counts[number] / result.node_counts[number].sum()
        bars = axes.bar(np.arange(len(rates)), rates, 0.86, color=colors)
        labels = _format_rates(rates)
        axes.bar_label(bars, labels, fontsize=_NODE_FONT_SIZE - 0.5, color=DARK_GRAY, padding=1)
        axes.set_facecolor("#F5F5F5")
        style_axes(axes)
        axes.spines["left"].set_visible(False)
        axes.set(xlim=(-0.5, len(rates) - 0.5), ylim=(0, 1.18), xticks=[], yticks=[])
        return format_count(result.describe(number)["transitions"], "transition")

    return _NodeRenderer(draw_node, build_state_legend(result.sequences, missing=False))


def _format_rates(rates: FloatArray) -> list[str]:
    """Format `rates` in per cent. If there are many, label only the largest ones."""
    min_rate = 0.0005 if len(rates) <= _MAX_LABELED_BARS else max(0.1, rates.max() / 2)
    return [
        f"{100 * rate:.{1 if rate < 0.0995 else 0}f}" if rate >= min_rate else "" for rate in rates
    ]
