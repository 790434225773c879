"""P-values from a limited number of Monte Carlo draws of an approximately χ² statistic."""

import numpy as np
from scipy.special import chdtrc

from lifecourse._core.typing import FloatArray


def compute_tie_tolerance(statistics: FloatArray, observation_counts: FloatArray) -> FloatArray:
    """Return a bound on the rounding error of G², within which two values count as tied."""
    return 1e-7 * (1 + statistics) + 1e-14 * observation_counts


def estimate_cumulants(draws: FloatArray) -> FloatArray:
    """Return each row's first 3 cumulants. The variance includes the error of the mean."""
    draw_count = draws.shape[1]
    mean = draws.mean(axis=1)
    deviations = draws - mean[:, None]
    squares = deviations**2
    variance = squares.mean(axis=1) * (draw_count + 1) / (draw_count - 1)
    return np.array([mean, variance, (squares * deviations).mean(axis=1)])


def compute_tail_probabilities(
    statistics: FloatArray, tolerance: FloatArray, draws: FloatArray, cumulants: FloatArray
) -> FloatArray:
    """Return the larger of the empirical and a fitted upper tail probability of each statistic.

    The empirical probability is accurate where G² takes few values. The χ² that is shifted and
    scaled to the 3 `cumulants` (Pearson 1959) extrapolates beyond the largest of the `draws`.
    """
    empirical = (draws >= (statistics - tolerance)[:, None]).mean(axis=1)
    mean, variance, third_cumulant = cumulants
    has_variance = variance > tolerance**2
    mean = np.maximum(mean, tolerance)
    variance = np.where(has_variance, variance, 1)
    scale = np.maximum(third_cumulant / (4 * variance), variance / (2 * mean))
    df = variance / (2 * scale**2)
    fitted = chdtrc(df, np.maximum(df + (statistics - mean) / scale, 0))
    lower_bound = np.where(has_variance, fitted, 1 / (draws.shape[1] + 1))
    return np.asarray(np.maximum(empirical, lower_bound))
