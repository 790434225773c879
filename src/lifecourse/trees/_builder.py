"""Recursive partitioning for every type of tree. A `SplitCriterion` selects the splits."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from lifecourse._core.errors import LimitError
from lifecourse._core.messages import Argument
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_count
from lifecourse.trees._presort import PresortedRows
from lifecourse.trees._split_candidates import LevelScan
from lifecourse.trees._splits import Split

MAX_DEPTH = 60  # a node's number must fit in 64 bits


@dataclass(frozen=True, eq=False)
class SelectedSplit:
    """A criterion's best split: the levels of a scan that go left, its gain and its test."""

    scan: LevelScan
    left_levels: BoolArray
    gain: float
    test: dict[str, float]


type NodeEvaluation = tuple[dict[str, float], SelectedSplit | None]
"""A node's statistics, and its split unless it is a leaf."""


class SplitCriterion(Protocol):
    """What each type of tree implements."""

    def evaluate_node(
        self, number: int, rows: IndexArray, scans: list[LevelScan]
    ) -> NodeEvaluation:
        """Return the statistics of the node with `rows`, and the best acceptable split, if any."""


@dataclass(frozen=True, eq=False)
class TreeNode:
    """A set of rows. The root is 1, and node n has the children 2n (left) and 2n + 1.

    `statistics` describe the node itself, and `gain` and `test` its split.
    """

    number: int
    rows: IndexArray
    statistics: dict[str, float]
    split: Split | None = None
    gain: float = 0.0
    test: dict[str, float] = field(default_factory=dict)


type TreeNodes = dict[int, TreeNode]
"""The nodes by number, in pre-order."""


def validate_max_depth(max_depth: object) -> int:
    """Return `max_depth` as an integer, or raise unless it is from 0 to `MAX_DEPTH`."""
    depth = validate_count("max_depth", max_depth, minimum=0)
    if depth > MAX_DEPTH:
        raise LimitError(
            t"{Argument('max_depth', depth)} exceeds the limit of {MAX_DEPTH}.", hint="Lower it."
        )
    return depth


def grow_tree(
    presorted: PresortedRows, criterion: SplitCriterion, weights: FloatArray, max_depth: int
) -> TreeNodes:
    """Split nodes breadth-first, for as long as `criterion` selects a split.

    Rows with weight 0 affect no split, but are assigned to nodes. They are last in a node's `rows`.
    """
    is_active = weights > 0
    active_rows = np.flatnonzero(is_active)
    all_rows = np.append(active_rows, np.flatnonzero(~is_active))
    root = presorted.partition(is_active, len(active_rows))[0] if max_depth else None
    goes_left = np.empty(len(weights), bool)
    nodes = {}
    queue = deque([(1, all_rows, len(active_rows), root)])
    with show_progress("Growing the tree"):
        while queue:
            number, rows, active_count, sorted_rows = queue.popleft()
            scans = sorted_rows.build_scans() if sorted_rows else []
            statistics, selected = criterion.evaluate_node(number, rows[:active_count], scans)
            if selected is None:
                nodes[number] = TreeNode(number, rows, statistics)
                continue
            split = _build_split(selected, weights)
            nodes[number] = TreeNode(number, rows, statistics, split, selected.gain, selected.test)
            left_mask = selected.scan.predictor.get_left_mask(split, rows)
            left_count = int(np.count_nonzero(left_mask[:active_count]))
            right_count = active_count - left_count
            sorted_left = sorted_right = None
            if sorted_rows and number.bit_length() < max_depth:
                goes_left[rows] = left_mask
                sorted_left, sorted_right = sorted_rows.partition(goes_left, left_count)
            queue.append((2 * number, rows.compress(left_mask), left_count, sorted_left))
            queue.append((2 * number + 1, rows.compress(~left_mask), right_count, sorted_right))
    return {number: nodes[number] for number in sorted(nodes, key=bin)}


def _build_split(selected: SelectedSplit, weights: FloatArray) -> Split:
    (level_weights,) = selected.scan.sum_by_level(weights[:, None])
    left_weight = level_weights.sum(where=selected.left_levels)
    is_left_larger = bool(left_weight >= level_weights.sum() * (0.5 - 1e-12))
    return selected.scan.build_split(selected.left_levels, is_left_larger=is_left_larger)


def get_leaf_numbers(nodes: TreeNodes) -> IndexArray:
    """Return the leaf of each row that the tree was grown on."""
    leaf_numbers = np.empty(len(nodes[1].rows), np.intp)
    for node in nodes.values():
        if node.split is None:
            leaf_numbers[node.rows] = node.number
    return leaf_numbers


def assign_to_leaves(
    nodes: TreeNodes, row_count: int, get_left_mask: Callable[[Split, IndexArray], BoolArray]
) -> IndexArray:
    """Return the leaf of each of `row_count` new rows."""
    leaf_numbers = np.empty(row_count, np.intp)
    rows_by_node = {1: np.arange(row_count)}
    for number, node in nodes.items():
        rows = rows_by_node.pop(number)
        if node.split is None:
            leaf_numbers[rows] = number
        else:
            left_mask = get_left_mask(node.split, rows)
            rows_by_node[2 * number] = rows[left_mask]
            rows_by_node[2 * number + 1] = rows[~left_mask]
    return leaf_numbers
