"""Patterns as rows of integers, and as tries in which common prefixes have the same nodes.

A pattern is a row of items, padded with -1. An item is twice an event's code, plus 1 if the event
is simultaneous with the previous item.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lifecourse._core.typing import IndexArray, Int32Array

type ItemArray = Int32Array

_MAX_CELL_COUNT = 1 << 21


def stack_patterns(matrices: list[ItemArray]) -> ItemArray:
    """Concatenate the rows of `matrices`, padded to the longest pattern."""
    max_length = max((items.shape[1] for items in matrices), default=1)
    padded = [
        np.pad(items, ((0, 0), (0, max_length - items.shape[1])), constant_values=-1)
        for items in matrices
    ]
    return np.vstack([np.empty((0, max_length), np.int32), *padded], dtype=np.int32)


@dataclass(frozen=True, eq=False)
class PatternTrie:
    """A prefix tree of patterns. The root is node 0, and inner nodes precede leaves.

    Attributes
    ----------
    item_indices
        For each item, its index in `children`, or -1 if no pattern contains it.
    children
        `children[item_indices[item], node]` is the child of an inner node, or -1.
    pattern_nodes
        The node of each pattern.
    first_recorded_node
        The matcher does not record the nodes below this one.
    """

    item_indices: IndexArray
    children: Int32Array
    node_count: int
    pattern_nodes: IndexArray
    first_recorded_node: int

    def map_nodes_to_patterns(self, first_index: int = 0) -> IndexArray:
        """Return each node's last pattern, numbered from `first_index`, or -1 if it has none."""
        pattern_indices = np.full(self.node_count, -1)
        pattern_indices[self.pattern_nodes] = first_index + np.arange(len(self.pattern_nodes))
        return pattern_indices


def iterate_tries(
    items: ItemArray, event_type_count: int, extension_items: IndexArray | None = None
) -> Iterator[tuple[slice, PatternTrie]]:
    """Yield consecutive chunks of the patterns, each with its trie of bounded size.

    With `extension_items`, the patterns must be distinct and of equal length, and a trie contains
    each pattern of its chunk followed by each of those items.
    """
    item_count = 2 * event_type_count
    pending_chunks = [slice(0, len(items))] if len(items) else []
    while pending_chunks:
        chunk = pending_chunks.pop()
        pattern_nodes, parents, edge_items = _build_edges(items[chunk], item_count)
        used_items = np.unique(
            edge_items if extension_items is None else np.append(edge_items, extension_items)
        )
        is_inner = np.full(len(edge_items) + 1, extension_items is not None)
        is_inner[parents] = True
        inner_count = int(is_inner.sum())
        if inner_count * len(used_items) > _MAX_CELL_COUNT and len(pattern_nodes) > 1:
            middle = (chunk.start + chunk.stop) // 2
            pending_chunks += [slice(middle, chunk.stop), slice(chunk.start, middle)]
            continue
        new_nodes = np.argsort(np.argsort(~is_inner, kind="stable"))  # inner nodes first
        item_indices = np.full(item_count, -1, np.intp)
        item_indices[used_items] = np.arange(len(used_items))
        children = np.full((len(used_items), inner_count), -1, np.int32)
        children[item_indices[edge_items], new_nodes[parents]] = new_nodes[1:]
        if extension_items is None:
            trie = PatternTrie(item_indices, children, len(new_nodes), new_nodes[pattern_nodes], 0)
        else:
            node_count = inner_count + len(pattern_nodes) * len(extension_items)
            leaves = np.arange(inner_count, node_count)
            leaves_by_pattern = leaves.reshape(len(pattern_nodes), -1)
            children[item_indices[extension_items], pattern_nodes[:, None]] = leaves_by_pattern
            trie = PatternTrie(item_indices, children, node_count, leaves, inner_count)
        yield chunk, trie


def _build_edges(items: ItemArray, item_count: int) -> tuple[IndexArray, IndexArray, IndexArray]:
    """Return each pattern's node, and the parent and the item of each node but the root."""
    pattern_nodes = np.zeros(len(items), np.intp)
    edge_keys = np.empty(0, np.intp)
    for level_items in items.T:
        active_rows = np.flatnonzero(level_items >= 0)
        level_keys, inverse_indices = np.unique(
            pattern_nodes[active_rows] * item_count + level_items[active_rows], return_inverse=True
        )
        pattern_nodes[active_rows] = 1 + len(edge_keys) + inverse_indices
        edge_keys = np.append(edge_keys, level_keys)
    return pattern_nodes, edge_keys // item_count, edge_keys % item_count
