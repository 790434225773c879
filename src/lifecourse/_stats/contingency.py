"""Statistics of contingency tables."""

from typing import Any

import numpy as np

from lifecourse._core.typing import AnyArray, FloatArray


def compute_expected_counts(table: AnyArray) -> FloatArray:
    """Return the counts that are expected if the rows and columns of `table` are independent."""
    return np.asarray(np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum())


def compute_g_squared(observed: AnyArray, expected: AnyArray, axis: int | None = None) -> Any:
    """Return the likelihood-ratio statistic G² = 2 Σ O log(O / E), summed over `axis`."""
    from scipy.special import rel_entr

    # The lower bound keeps the statistic finite where rounding leaves O > 0 beside E = 0.
    return 2 * rel_entr(observed, np.maximum(expected, 1e-300)).sum(axis=axis)


def compute_chi_square(observed: AnyArray, expected: AnyArray, axis: int | None = None) -> Any:
    """Return Pearson's statistic Σ (O − E)² / E, summed over `axis`. Every E must be positive."""
    return ((observed - expected) ** 2 / expected).sum(axis=axis)
