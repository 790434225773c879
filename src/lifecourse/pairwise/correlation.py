"""Correlations between distance matrices."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.numeric import sum_by_code, sum_sorted
from lifecourse._core.public_api import public
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._sample.people import People
from lifecourse.costs._correlation import covariance_to_correlation
from lifecourse.pairwise.distance_matrix import Distances, validate_distances

_CELLS_PER_BLOCK = 500_000


@public
def distance_correlation(
    matrices: Mapping[Any, Distances], *, diagonal: bool = False, threads: int | None = None
) -> pd.DataFrame:
    """Compute Pearson's correlation between each two distance matrices, over all pairs of people.

    People are joined by id, and pairs are weighted by the first matrix's weights.

    Parameters
    ----------
    matrices
        Two or more `Distances` of the same people, by name.
    diagonal
        Whether to include each person's distance of 0 to themselves, as SADI's `corrsqm` does.
    threads
        The number of threads; by default, one for each core.

    Returns
    -------
    pandas.DataFrame
        The correlations, with a row and a column for each name.
    """
    if not isinstance(matrices, Mapping) or len(matrices) < 2:
        raise InputError("matrices must map two or more names to Distances.")
    for d in matrices.values():
        validate_distances(d)
    people = next(iter(matrices.values())).people
    # People who have the same unique sequence in every matrix are processed once.
    combinations, inverse_indices = np.unique(
        np.column_stack([_align_unique_indices(d, name, people) for name, d in matrices.items()]),
        axis=0,
        return_inverse=True,
    )
    weights = sum_by_code(inverse_indices, people.weights, len(combinations))
    check_memory(
        sum(source.pending_bytes for source in {d.source for d in matrices.values()}),
        job=f"Computing {len(matrices)} distance matrices",
        hint="Correlate them on a random sample of people, or store them on disk.",
    )
    stores = [d.pairs for d in matrices.values()]

    def sum_cross_products(rows: slice) -> FloatArray:
        """Return the weighted cross products of 1 and each matrix, over ordered pairs."""
        pair_weights = (weights[rows, None] * weights).ravel()
        blocks = [
            store.get_rows(np.ascontiguousarray(indices[rows]))[:, indices].ravel()
            for store, indices in zip(stores, combinations.T, strict=True)
        ]
        values = np.array([np.ones(len(pair_weights)), *blocks])
        return np.asarray(np.einsum("ap,bp->ab", values * pair_weights, values))

    blocks = split_range(len(combinations), _CELLS_PER_BLOCK / combinations.size)
    block_sums = run_blocks(sum_cross_products, blocks, description="Correlating distances")
    sums = np.sum(block_sums, axis=0)
    diagonal_weight = sum_sorted(people.weights * people.design.get_person_weights())
    total_weight = sums[0, 0] + (diagonal_weight if diagonal else -diagonal_weight)
    cross_products = sums[1:, 1:]
    covariances = cross_products - np.outer(sums[0, 1:], sums[0, 1:]) / (total_weight or 1)
    is_nonzero = np.abs(covariances) > 1e-12 * cross_products
    return covariance_to_correlation(np.where(is_nonzero, covariances, 0), list(matrices))


def _align_unique_indices(d: Distances, name: object, people: People) -> IndexArray:
    """Return the unique sequence in `d` of each of `people`; raise unless the ids are the same."""
    label = format_value(name)
    people.get_row_indices(d.ids, f"Compared with the first matrix, {label}")
    rows = d.people.get_row_indices(people.ids, f"Compared with {label}, the first matrix")
    return np.asarray(d.of_row[rows])
