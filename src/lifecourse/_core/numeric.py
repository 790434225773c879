"""Sums, ranks and inverses whose results do not depend on row order or on rounding errors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lifecourse._core.typing import AnyArray, FloatArray, IndexArray

TIE_TOLERANCE = 1e-10
"""Values within this relative difference are tied. Rescaling weights changes only later digits."""


def sum_sorted(values: FloatArray) -> float:
    """Sum in ascending order, so that the order of `values` cannot change the last digit."""
    return float(np.sort(values).sum())


def sum_by_code(codes: NDArray[np.integer], weights: FloatArray, code_count: int) -> FloatArray:
    """Sum `weights` for each code in ascending order, so that row order has no effect."""
    is_constant = not len(weights) or not weights.min() < weights.max()
    order = slice(None) if is_constant else np.argsort(weights)
    return np.bincount(codes[order], weights[order], code_count).astype(np.float64, copy=False)


def build_indicator_matrix(codes: IndexArray, code_count: int | None = None) -> Any:
    """Return the sparse matrix whose product with an array sums its rows by `codes`."""
    from scipy.sparse import csc_array

    components = np.ones(len(codes)), codes, np.arange(len(codes) + 1)
    return csc_array(components, shape=(code_count or codes.max() + 1, len(codes)))


def sum_rows_by_code(values: FloatArray, codes: IndexArray) -> FloatArray:
    """Sum the rows of `values` for each code that occurs."""
    return np.asarray((build_indicator_matrix(codes) @ values)[np.bincount(codes) > 0])


def to_proportions(counts: AnyArray, *, empty: float = 0.0) -> FloatArray:
    """Divide by the totals along the last axis; where a total is 0, return `empty`."""
    totals = counts.sum(axis=-1, keepdims=True)
    return np.divide(counts, totals, out=np.full(counts.shape, empty), where=totals > 0)


def find_first_maximum(values: FloatArray, axis: int = -1) -> Any:
    """Return the index of the first value within `TIE_TOLERANCE` of the maximum."""
    maximum = values.max(axis=axis, keepdims=True)
    return (values >= maximum - TIE_TOLERANCE * np.abs(maximum)).argmax(axis=axis)


def rank_with_ties(values: AnyArray) -> IndexArray:
    """Return dense ranks from 0, in which values within `TIE_TOLERANCE` are tied."""
    order = np.argsort(values)
    is_new = np.diff(values[order], prepend=values.min()) > TIE_TOLERANCE * np.abs(values[order])
    ranks = np.empty(len(values), np.intp)
    ranks[order] = np.cumsum(is_new)
    return ranks


def invert_symmetric(matrix: FloatArray) -> FloatArray:
    """Return the pseudo-inverse of a symmetric matrix, which is 0 along its null space."""
    return np.asarray(np.linalg.pinv(matrix, rcond=1e-15, hermitian=True), float)
