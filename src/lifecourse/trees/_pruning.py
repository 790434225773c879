"""The nested sequence of subtrees from a fully grown tree down to its root."""

import heapq
from dataclasses import dataclass
from typing import Self

import numpy as np

from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse.trees._builder import TreeNode, TreeNodes


@dataclass(frozen=True, eq=False)
class PruningPath:
    """The unpruned tree, and for each of its splits the penalty at which it is pruned."""

    full_tree: TreeNodes
    critical_penalties: dict[int, float]

    @classmethod
    def from_cost_complexity(cls, nodes: TreeNodes) -> Self:
        """Return the subtrees that maximise the gain minus a penalty for each split.

        This is weakest-link pruning (Breiman and others 1984). A split that gains less than its
        descendants is pruned together with them, at their mean gain.
        """
        penalties: dict[int, float] = {}
        # For each branch, a heap of its blocks of splits: minus the mean gain, and the split count.
        block_heaps: dict[int, list[tuple[float, int]]] = {}
        for number, node in reversed(nodes.items()):
            if node.split is None:
                block_heaps[number] = []
                continue
            heap = block_heaps.pop(2 * number) + block_heaps.pop(2 * number + 1)
            heapq.heapify(heap)
            gain = node.gain
            split_count = 1
            while heap and -heap[0][0] >= gain / split_count:
                negative_mean_gain, block_split_count = heapq.heappop(heap)
                gain -= negative_mean_gain * block_split_count
                split_count += block_split_count
            penalties[number] = gain / split_count
            heapq.heappush(heap, (-gain / split_count, split_count))
            block_heaps[number] = heap
        for number in sorted(penalties):
            penalties[number] = min(penalties[number], penalties.get(number // 2, np.inf))
        return cls(nodes, penalties)

    @classmethod
    def from_maximum_statistics(cls, nodes: TreeNodes) -> Self:
        """Return the subtrees without the branches whose largest statistic is low (Segal 1988)."""
        penalties: dict[int, float] = {}
        for number, node in reversed(nodes.items()):
            if node.split:
                child_penalties = (penalties.get(2 * number + side, 0) for side in (0, 1))
                penalties[number] = max(node.gain, *child_penalties)
        return cls(nodes, penalties)

    @property
    def penalties(self) -> FloatArray:
        """The smallest penalty that gives each subtree, from the root alone to the full tree."""
        return np.unique([0.0, *self.critical_penalties.values()])[::-1]

    @property
    def leaf_counts(self) -> list[int]:
        """The number of leaves for each of `penalties`."""
        sorted_penalties = np.sort(list(self.critical_penalties.values()))
        pruned_counts = sorted_penalties.searchsorted(self.penalties, "right")
        return (1 + len(sorted_penalties) - pruned_counts).tolist()

    def get_subtree(self, penalty: float, *, protected_p_value: float = -1.0) -> TreeNodes:
        """Return the subtree of the splits whose critical penalty exceeds `penalty`.

        It also retains a split if its p-value, and that of each ancestor, is at most
        `protected_p_value`.
        """
        retained = {0}  # the parent of the root
        for number in sorted(self.critical_penalties):
            p_value = self.full_tree[number].test.get("p_value", 1)
            if number // 2 in retained and p_value <= protected_p_value:
                retained.add(number)
        retained |= {number for number, value in self.critical_penalties.items() if value > penalty}
        return {
            number: node if number in retained else TreeNode(number, node.rows, node.statistics)
            for number, node in self.full_tree.items()
            if number // 2 in retained
        }

    def find_pruned_leaves(self, leaves: list[int], penalties: FloatArray) -> IndexArray:
        """Return the leaf that contains each of the full tree's `leaves` (rows) at each penalty."""
        ancestors = {1: np.ones(len(penalties), np.intp)}
        for number in list(self.full_tree)[1:]:
            parent = number // 2
            is_retained = self.critical_penalties[parent] > penalties
            ancestors[number] = np.where(is_retained, number, ancestors[parent])
        return np.array([ancestors[leaf] for leaf in leaves])
