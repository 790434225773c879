"""Hierarchical clustering, and `Hierarchy`, its dendrogram."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from lifecourse._core.document import Document
from lifecourse._core.messages import Argument, MessageLike
from lifecourse._core.numeric import find_first_maximum, sum_by_code
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_choice
from lifecourse.cluster._diana import run_diana
from lifecourse.cluster._linkage import (
    AVERAGE,
    COMPLETE,
    SINGLE,
    WARD,
    WARD_UNSQUARED,
    agglomerate,
    find_cluster_roots,
)
from lifecourse.cluster._memory import check_matrix_memory, estimate_workspace_bytes
from lifecourse.cluster._typology import (
    Typology,
    build_typology,
    count_weighted_sequences,
    find_medoids,
    validate_cluster_count,
    validate_clusterable,
)
from lifecourse.pairwise.distance_matrix import Distances

type HierarchicalMethod = Literal[
    "ward", "ward_unsquared", "average", "complete", "single", "divisive"
]
type TieRule = Literal["content", "first", "last"]

METHOD_DESCRIPTIONS = {
    "ward": "Ward's method on squared distances",
    "ward_unsquared": "Ward's method on unsquared distances",
    "average": "average linkage",
    "complete": "complete linkage",
    "single": "single linkage",
    "divisive": "divisive analysis",
}
HIERARCHY_HINT = (
    "A hierarchy needs a copy of the matrix in memory. Use lc.cluster.pam, which needs no copy, "
    "lc.cluster.clara, which needs no matrix, or a random sample."
)
_LINKAGES = {
    "ward": WARD,
    "ward_unsquared": WARD_UNSQUARED,
    "average": AVERAGE,
    "complete": COMPLETE,
    "single": SINGLE,
}
_DISPLAYED_HEIGHT_COUNT = 8
_ROWS_PER_BLOCK = 256
_VECTORS_PER_LEAF = 32  # mostly DIANA's array of members for each cluster


@dataclass(frozen=True, eq=False, repr=False)
class Hierarchy(Result):
    """A tree of nested clusters. `cut(k)` returns a typology.

    Attributes
    ----------
    merges, heights
        The two clusters merged at each step, each identified by its lowest leaf, and the distance
        between them.
    leaf_of_row
        Each person's leaf. People with the same sequence have one leaf, unless ties are broken by
        row.
    """

    distances: Distances
    method: HierarchicalMethod
    ties: TieRule
    merges: IndexArray
    heights: FloatArray
    leaf_of_row: IndexArray

    @property
    def description(self) -> str:
        """A description of the method and of its rule for ties."""
        if self.ties == "content":
            return METHOD_DESCRIPTIONS[self.method]
        return f"{METHOD_DESCRIPTIONS[self.method]}, ties to the {self.ties} row"

    @property
    def coefficient(self) -> float:
        """The agglomerative (or divisive) coefficient: near 1 for compact, separated clusters.

        It is the weighted mean of 1 - the height of a person's first merge / that of the last.
        """
        if not self.heights.any():
            return float("nan")
        people = self.distances.people
        leaf_count = len(self.heights) + 1
        first_heights = np.full(leaf_count, np.inf)
        np.minimum.at(first_heights, self.merges.ravel(), np.repeat(self.heights, 2))
        observation_counts = people.design.get_observation_counts()
        first_heights[np.bincount(self.leaf_of_row, observation_counts, leaf_count) > 1] = 0
        weights = sum_by_code(self.leaf_of_row, people.weights, leaf_count)
        return float(1 - np.average(first_heights, weights=weights) / self.heights[-1])

    def cut(self, k: int) -> Typology:
        """Cut the tree into `k` types.

        Parameters
        ----------
        k
            The number of types.

        Returns
        -------
        Typology
            The types, with their medoids.
        """
        d = self.distances
        groups = self.groups(k)
        medoids = find_medoids(d.pairs, d.unique_weights, groups)
        return build_typology(
            d, groups, medoids, self.description, by_appearance=self.ties != "content"
        )

    def groups(self, k: int) -> IndexArray:
        """Return the cluster of each distinct sequence.

        Parameters
        ----------
        k
            The number of clusters.

        Returns
        -------
        numpy.ndarray
            A cluster index from 0 to `k - 1` for each distinct sequence.
        """
        d = self.distances
        k = validate_cluster_count(k, count_weighted_sequences(d))
        roots = np.empty(d.source.row_count, np.intp)
        roots[d.of_row] = find_cluster_roots(self.merges, k)[self.leaf_of_row]
        return np.unique(roots, return_inverse=True)[1]

    def to_linkage(self) -> FloatArray:
        """Convert the tree to SciPy's format, with one leaf for each row of the input.

        Returns
        -------
        numpy.ndarray
            The linkage matrix. People who have the same leaf are merged first, at height 0.
        """
        row_count = len(self.leaf_of_row)
        nodes: dict[int, tuple[int, int]] = {}  # for each cluster, SciPy's index and its row count
        links: list[tuple[int, int, float, int]] = []

        def link_nodes(a: tuple[int, int], b: tuple[int, int], height: float) -> tuple[int, int]:
            links.append((a[0], b[0], height, a[1] + b[1]))
            return row_count + len(links) - 1, a[1] + b[1]

        for row, leaf in enumerate(self.leaf_of_row.tolist()):
            nodes[leaf] = link_nodes(nodes[leaf], (row, 1), 0.0) if leaf in nodes else (row, 1)
        heights = np.maximum.accumulate(self.heights)  # rounding can put ties out of order
        for (a, b), height in zip(self.merges.tolist(), heights.tolist(), strict=True):
            nodes[a] = link_nodes(nodes[a], nodes[b], height)
        return np.array(links, float).reshape(-1, 4)

    def leaves(self) -> pd.Index:
        """Return the order of people in the dendrogram.

        Returns
        -------
        pandas.Index
            The ids from left to right.
        """
        # Each cluster is a linked list of leaves, and a merge concatenates two lists.
        leaf_count = len(self.heights) + 1
        next_leaves = np.full(leaf_count, -1)
        last_leaves = np.arange(leaf_count)
        for a, b in self.merges.tolist():
            next_leaves[last_leaves[a]] = b
            last_leaves[a] = last_leaves[b]
        ranks = np.empty(leaf_count, np.intp)
        leaf = 0
        for rank in range(leaf_count):
            ranks[leaf] = rank
            leaf = next_leaves[leaf]
        return self.distances.ids[np.argsort(ranks[self.leaf_of_row], kind="stable")]

    def to_document(self) -> Document:
        """Return the heights of the last merges, and the coefficient."""
        top_heights = self.heights[::-1][:_DISPLAYED_HEIGHT_COUNT]
        return Document(
            f"Hierarchy of {self.distances.people.design.format_size()}, by {self.description}",
            facts={
                "Highest merges": ", ".join(f"{height:.4g}" for height in top_heights) or "none",
                "Coefficient": f"{self.coefficient:.4f}",
            },
        )


@public
def hierarchical(
    d: Distances,
    *,
    method: HierarchicalMethod = "ward",
    ties: TieRule = "content",
    threads: int | None = None,
) -> Hierarchy:
    """Cluster hierarchically, with weights: integer weights give the tree of repeated rows.

    People with weight 0 do not affect the tree, and join the leaf of their nearest neighbour.
    It needs the matrix and a copy of it in memory. In R: `hclust`, `agnes` and `diana`.

    Parameters
    ----------
    d
        The distances between all pairs.
    method
        "ward" squares the distances, as SciPy, `agnes` and `hclust`'s ward.D2 do. "ward_unsquared"
        is Stata's, and `hclust`'s ward.D. Also "average", "complete", "single", and "divisive"
        (`diana`).
    ties
        Distances between sequences are often equal, and the pair merged first can change the
        types. "content" decides by the sequences, so the order of rows has no effect. "first"
        (`hclust`, Stata) and "last" (`agnes`) decide by row, to reproduce those programs' results;
        they use one leaf for each row, and number the types by first appearance.
    threads
        The maximum number of threads.

    Returns
    -------
    Hierarchy
        The tree, whose `cut(k)` returns a typology.

    References
    ----------
    Kaufman and Rousseeuw (1990). Finding Groups in Data: An Introduction to Cluster Analysis.
    Wiley.

    Murtagh and Legendre (2014). Ward's hierarchical agglomerative clustering method: which
    algorithms implement Ward's criterion? Journal of Classification 31, 274-295.

    Examples
    --------
    >>> import lifecourse as lc
    >>> seqs = lc.from_strings(["A-A", "B-C", "A-A", "C-C", "A-B"])
    >>> d = lc.distances(seqs, lc.measures.Hamming())
    >>> lc.cluster.hierarchical(d).cut(2).labels.tolist()
    [1, 2, 1, 2, 1]
    """
    validate_clusterable(d)
    validate_choice("method", method, METHOD_DESCRIPTIONS)
    validate_choice("ties", ties, get_args(TieRule.__value__))
    leaf_count = count_weighted_sequences(d)
    hint: MessageLike = HIERARCHY_HINT
    if ties != "content" and (row_count := int(np.count_nonzero(d.people.weights))) > leaf_count:
        leaf_count = row_count
        hint = (
            t"{Argument('ties', ties)} copies the distances between all {row_count:,} rows. Use "
            t"{Argument('ties', 'content')}, or lc.cluster.clara, which needs no matrix."
        )
    check_matrix_memory(
        d,
        copy_row_count=leaf_count,
        job="Hierarchical clustering",
        hint=hint,
        workspace_bytes=estimate_workspace_bytes(d, sequence_vectors=count_hierarchy_vectors(d)),
    )
    return build_hierarchy(d, method, ties)


def count_hierarchy_vectors(d: Distances) -> int:
    """Return the workspace of `build_hierarchy` besides its copy of the matrix, in vectors."""
    zero_weight_count = d.source.row_count - count_weighted_sequences(d)
    return _VECTORS_PER_LEAF + 2 * min(zero_weight_count, _ROWS_PER_BLOCK)


def build_hierarchy(
    d: Distances,
    method: HierarchicalMethod,
    ties: TieRule,
    tie_generator: np.random.Generator | None = None,
) -> Hierarchy:
    """Run `hierarchical` on valid arguments. With `tie_generator`, ties are broken at random."""
    design = d.people.design
    if ties == "content":
        leaf_sequences = np.flatnonzero(d.unique_weights)
        if tie_generator is not None:
            leaf_sequences = tie_generator.permutation(leaf_sequences)
        weights = d.unique_weights[leaf_sequences]
        unique_counts = sum_by_code(d.of_row, design.get_observation_counts(), d.source.row_count)
        person_counts = unique_counts[leaf_sequences]
        leaf_indices = _find_nearest_leaves(d, leaf_sequences)[d.of_row]
    else:
        rows = np.flatnonzero(design.weights)
        leaf_sequences = d.of_row[rows]
        weights = design.weights[rows]
        person_counts = design.get_observation_counts()[rows]
        leaf_indices = _find_nearest_leaves(d, leaf_sequences)[d.of_row]
        leaf_indices[rows] = np.arange(len(rows))
    weights = weights / design.get_weight_scale()  # so that heights do not depend on the scale
    matrix = d.pairs.extract_submatrix(leaf_sequences, job="Clustering")
    prefer_last = ties == "last"
    if method == "divisive":
        person_weights = weights / person_counts
        merges, heights = run_diana(matrix, weights, person_weights, prefer_last=prefer_last)
    else:
        merges, heights = agglomerate(matrix, weights, _LINKAGES[method], prefer_last=prefer_last)
    return Hierarchy(d, method, ties, merges, heights, leaf_indices)


def _find_nearest_leaves(d: Distances, leaf_sequences: IndexArray) -> IndexArray:
    """Return each unique sequence's index in `leaf_sequences`, or else that of the nearest."""
    leaf_indices = np.full(d.source.row_count, -1)
    leaf_indices[leaf_sequences] = np.arange(len(leaf_sequences))
    unassigned = np.flatnonzero(leaf_indices < 0)
    for block in split_range(len(unassigned), _ROWS_PER_BLOCK):
        indices = unassigned[block]
        leaf_indices[indices] = find_first_maximum(-d.pairs.get_rows(indices)[:, leaf_sequences])
    return leaf_indices
