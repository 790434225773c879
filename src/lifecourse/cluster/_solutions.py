"""Typologies for a range of k, with their quality indices."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_values
from lifecourse._core.messages import Argument, Message
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import fits_in_memory
from lifecourse._core.validation import validate_choice
from lifecourse.cluster._hierarchical import (
    HIERARCHY_HINT,
    METHOD_DESCRIPTIONS,
    HierarchicalMethod,
    build_hierarchy,
    count_hierarchy_vectors,
)
from lifecourse.cluster._memory import (
    add_store_hint,
    check_matrix_memory,
    estimate_matrix_bytes,
    estimate_workspace_bytes,
)
from lifecourse.cluster._pam import PAM_HINT, count_ward_sample, run_pam_from_ward
from lifecourse.cluster._quality.assessment import (
    INDEX_DIRECTIONS,
    Quality,
    build_quality_tables,
    has_hubert_index,
    quality,
    validate_indices,
)
from lifecourse.cluster._quality.indices import VECTORS_PER_GROUP
from lifecourse.cluster._typology import (
    Typology,
    count_weighted_sequences,
    validate_cluster_count,
    validate_clusterable,
)
from lifecourse.pairwise.distance_matrix import Distances

type ClusteringMethod = HierarchicalMethod | Literal["pam"]

CLUSTERING_METHODS = ("pam", *METHOD_DESCRIPTIONS)
_DEFAULT_MAX_K = 10
_HUBERT_HINT = Message(
    t"{PAM_HINT} Or omit hubert_gamma and hubert_c, which need a copy of it, from "
    t"{Argument('indices')}."
)


@dataclass(frozen=True, eq=False, repr=False)
class Solutions(Result):
    """A typology for each k, and their quality. `solutions[4]` is the one with four types.

    Attributes
    ----------
    typologies
        The typologies by k.
    quality
        Their quality indices.
    agreement
        From `clara`: for each k, the `mean` and `lowest` adjusted Rand index between the
        typologies of two samples. Otherwise None.
    """

    typologies: dict[int, Typology]
    quality: Quality
    agreement: pd.DataFrame | None = None

    def get(self, k: int) -> Typology:
        """Select a typology by its number of types.

        Parameters
        ----------
        k
            One of the numbers of types that were fitted.

        Returns
        -------
        Typology
            The typology with `k` types.
        """
        if k not in self.typologies:
            raise InputError(
                t"There is no typology for {Argument('k', k)}, only for "
                t"{format_values(self.typologies, max_count=20)}."
            )
        return self.typologies[k]

    __getitem__ = get
    __iter__ = None

    @public
    def best(self, index: str = "silhouette") -> Typology:
        """Select a typology by a quality index.

        Parameters
        ----------
        index
            A column of `quality.table`.

        Returns
        -------
        Typology
            The typology with the best value of the index; the first on a tie.
        """
        return self[self.quality.best(index)]

    def to_document(self) -> Document:
        """Return the quality indices, and any agreement between samples."""
        tables = build_quality_tables(self.quality)
        if self.agreement is not None:
            caption = "Agreement between samples"
            tables.append(Table("agreement", self.agreement, caption=caption, float_format=".3f"))
        return Document(f"Typologies by {next(iter(self.typologies.values())).method}", tables)


@public
def solutions(
    d: Distances,
    k: Iterable[int] | None = None,
    *,
    method: ClusteringMethod = "pam",
    indices: Iterable[str] = tuple(INDEX_DIRECTIONS),
    threads: int | None = None,
) -> Solutions:
    """Cluster for each `k`, and assess every typology. In R: `as.clustrange` and `wcKMedRange`.

    Parameters
    ----------
    d
        The distances between all pairs.
    k
        The numbers of types. By default, 2 to 10.
    method
        "pam", started from Ward's method, or a method of `hierarchical`.
    indices
        The quality indices to compute, as in `quality`. They are estimated only if the distances
        are not stored and the copy that Hubert's indices need exceeds the memory budget.
    threads
        The maximum number of threads.

    Returns
    -------
    Solutions
        The typologies and their quality.
    """
    validate_clusterable(d)
    validate_choice("method", method, CLUSTERING_METHODS)
    cluster_counts = resolve_cluster_counts(d, k)
    indices = validate_indices(indices)
    with_hubert = has_hubert_index(indices)
    exact = True
    if with_hubert and not d.is_stored:
        workspace_bytes = _estimate_solutions_workspace(d, cluster_counts, method)
        exact = fits_in_memory(estimate_matrix_bytes(d, d.source.row_count) + workspace_bytes)
    _check_solutions_memory(d, cluster_counts, method, sorts_pairs=with_hubert and exact)
    d = replace(d, store=d.pairs)  # clustering needs the matrix, and the indices then use it too
    typologies = build_typologies(d, cluster_counts, method)
    assessment = quality(d, list(typologies.values()), indices=indices, exact=exact)
    return Solutions(typologies, assessment)


def resolve_cluster_counts(d: Distances, k: int | Iterable[int] | None) -> list[int]:
    """Return the valid numbers of clusters in `k`, ascending; by default 2 to 10."""
    sequence_count = count_weighted_sequences(d)
    if k is None:
        k = range(2, max(2, min(_DEFAULT_MAX_K, sequence_count)) + 1)
    requested_counts = k if isinstance(k, Iterable) else [k]
    counts = sorted({validate_cluster_count(count, sequence_count) for count in requested_counts})
    if not counts:
        raise InputError("k is empty.", hint="Pass numbers of clusters, such as range(2, 11).")
    return counts


def build_typologies(
    d: Distances,
    cluster_counts: Sequence[int],
    method: ClusteringMethod,
    tie_generator: np.random.Generator | None = None,
) -> dict[int, Typology]:
    """Return the typology for each number of clusters, all from one hierarchy."""
    if method == "pam":
        return run_pam_from_ward(d, cluster_counts, tie_generator)
    hierarchy = build_hierarchy(d, method, "content", tie_generator)
    return {k: hierarchy.cut(k) for k in cluster_counts}


def count_typology_vectors(
    d: Distances, cluster_counts: Sequence[int], method: ClusteringMethod
) -> int:
    """Return the workspace of building and assessing typologies, in vectors."""
    vector_count = VECTORS_PER_GROUP * max(cluster_counts)
    return vector_count if method == "pam" else vector_count + count_hierarchy_vectors(d)


def _estimate_solutions_workspace(
    d: Distances, cluster_counts: list[int], method: ClusteringMethod
) -> float:
    return estimate_workspace_bytes(
        d,
        sequence_vectors=count_typology_vectors(d, cluster_counts, method),
        person_vectors=3 * len(cluster_counts),  # the labels, and their codes by row and by case
    )


def _check_solutions_memory(
    d: Distances, cluster_counts: list[int], method: ClusteringMethod, *, sorts_pairs: bool
) -> None:
    hint: str
    if method != "pam":
        copy_row_count = d.source.row_count if sorts_pairs else count_weighted_sequences(d)
        hint = HIERARCHY_HINT
    elif sorts_pairs:
        copy_row_count = d.source.row_count
        hint = _HUBERT_HINT
    else:
        copy_row_count = count_ward_sample(d, max(cluster_counts))
        hint = add_store_hint(d, PAM_HINT)
    check_matrix_memory(
        d,
        copy_row_count=copy_row_count,
        job="Comparing the typologies",
        hint=hint,
        workspace_bytes=_estimate_solutions_workspace(d, cluster_counts, method),
    )
