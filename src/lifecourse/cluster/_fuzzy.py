"""Fuzzy analysis (FANNY), in which each person has a degree of membership in every type."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_count
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import find_first_maximum, to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_count, validate_number
from lifecourse.cluster._memory import (
    MATVEC_VECTOR_COUNT,
    add_store_hint,
    check_matrix_memory,
    estimate_workspace_bytes,
)
from lifecourse.cluster._pam import count_ward_sample, run_pam_from_ward
from lifecourse.cluster._typology import (
    count_weighted_sequences,
    validate_cluster_count,
    validate_clusterable,
)
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.reductions.matvec import multiply_matrix

_MIN_MEMBERSHIP_DIFFERENCE = 1e-4  # below this for every person, two types are identical
_VECTORS_PER_TYPE = 7


@dataclass(frozen=True, eq=False, repr=False)
class Fuzzy(Result):
    """A fuzzy partition.

    Attributes
    ----------
    memberships
        By id, the membership in each type; each row sums to 1. Types are numbered as by `pam`.
    labels
        The type of each person's maximum membership.
    crispness
        Dunn's normalised partition coefficient: 0 if all memberships are equal, and 1 if each is
        0 or 1.
    """

    memberships: pd.DataFrame
    labels: pd.Series
    crispness: float

    def to_document(self) -> Document:
        """Return the crispness and the first memberships."""
        types = format_count(self.memberships.shape[1], "fuzzy type")
        return Document(
            f"{types}, crispness {self.crispness:.3f}",
            [Table("memberships", self.memberships, float_format=".3f", max_rows=10)],
        )


@public
def fuzzy(
    d: Distances,
    k: int,
    *,
    exponent: float = 1.5,
    max_iterations: int = 1000,
    tolerance: float = 1e-9,
    threads: int | None = None,
) -> Fuzzy:
    """Fit a fuzzy partition, with weights, starting from `pam`. In R: `fanny`.

    For memberships u, weights w and the exponent r, it minimises the sum over types of
    Σᵢⱼ mᵢ mⱼ dᵢⱼ / (2 Σᵢ mᵢ), where mᵢ = wᵢ uᵢʳ.

    Parameters
    ----------
    d
        The distances between all pairs.
    k
        The number of types, 2 or more.
    exponent
        The membership exponent, above 1; the nearer to 1, the crisper the types. R's default of 2
        usually gives every sequence equal memberships.
    max_iterations
        The maximum number of updates. There is a warning if it is reached.
    tolerance
        The iteration stops when no membership changes by this much.
    threads
        The maximum number of threads.

    Returns
    -------
    Fuzzy
        The memberships, the most likely types and the crispness.

    References
    ----------
    Kaufman and Rousseeuw (1990). Finding Groups in Data: An Introduction to Cluster Analysis.
    Wiley.
    """
    validate_clusterable(d)
    k = validate_cluster_count(k, count_weighted_sequences(d), minimum=2)
    if validate_number("exponent", exponent) <= 1:
        raise InputError(
            t"{Argument('exponent', exponent)} must be above 1.",
            hint=t"Try {Argument('exponent', 1.5)}.",
        )
    max_iterations = validate_count("max_iterations", max_iterations)
    tolerance = validate_number("tolerance", tolerance, positive=True)
    check_matrix_memory(
        d,
        copy_row_count=count_ward_sample(d, k),
        job="Fuzzy clustering",
        hint=add_store_hint(d, "Use a random sample, or lc.cluster.clara for crisp types."),
        workspace_bytes=estimate_workspace_bytes(
            d, sequence_vectors=MATVEC_VECTOR_COUNT + _VECTORS_PER_TYPE * k, person_vectors=2 * k
        ),
    )
    initial_typology = run_pam_from_ward(d, [k])[k]
    memberships = np.zeros((k, d.source.row_count))
    memberships[initial_typology.labels.to_numpy() - 1, d.of_row] = 1
    with show_progress("Fuzzy clustering"):
        for _ in range(max_iterations):
            previous = memberships
            memberships = _update_memberships(d, previous, exponent)
            if np.abs(memberships - previous).max() < tolerance:
                break
        else:
            warn(
                t"The memberships did not converge in {Argument('max_iterations', max_iterations)}."
                t" Raise it."
            )
    if _has_identical_types(memberships):
        warn(
            t"Some types have merged at {Argument('exponent', exponent)}. Lower it, or lower "
            t"{Argument('k')}."
        )
    partition_coefficient = np.average((memberships**2).sum(axis=0), weights=d.unique_weights)
    labels = find_first_maximum(memberships, axis=0)[d.of_row] + 1
    return Fuzzy(
        memberships=pd.DataFrame(memberships.T[d.of_row], d.ids, initial_typology.table.index),
        labels=pd.Series(labels, d.ids, name="cluster"),
        crispness=float((k * partition_coefficient - 1) / (k - 1)),
    )


def _update_memberships(d: Distances, memberships: FloatArray, exponent: float) -> FloatArray:
    """Return the next memberships, with a row for each type and a column for each sequence."""
    centroid_weights = to_proportions(d.unique_weights * memberships**exponent)
    mean_distances = multiply_matrix(d.pairs, centroid_weights)
    discrepancies = (centroid_weights * mean_distances).sum(axis=1, keepdims=True) / 2
    # If the distances are not Euclidean, a distance to a centroid can be negative.
    centroid_distances = np.maximum(mean_distances - discrepancies, 1e-300)
    affinities = (centroid_distances.min(axis=0) / centroid_distances) ** (1 / (exponent - 1))
    return to_proportions(affinities.T).T


def _has_identical_types(memberships: FloatArray) -> bool:
    return any(
        np.abs(memberships[:index] - memberships[index]).max(axis=1).min()
        < _MIN_MEMBERSHIP_DIFFERENCE
        for index in range(1, len(memberships))
    )
