"""Confidence intervals for the rows of a probability table."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.validation import validate_number


def compute_thompson_half_widths(sample_sizes: pd.Series, level: float) -> pd.Series:
    """Return the half width that covers all proportions of a row simultaneously, for any values.

    It is min(1, √(c / n)), where c is the largest z²(1 − 1/m)/m over m equal proportions, each
    tested at (1 − level) / m (Thompson 1987). At 95%, c = 1.27359.
    """
    category_counts = np.arange(2, 20)
    z = _compute_critical_value(level, category_counts)
    constant = (z**2 * (1 - 1 / category_counts) / category_counts).max()
    return np.sqrt(constant / sample_sizes.clip(lower=constant)).rename("half_interval")


def compute_wilson_intervals(
    probabilities: pd.DataFrame, sample_sizes: pd.Series, level: float
) -> pd.DataFrame:
    """Return Wilson's score interval for each cell. It is 0 to 1 in a row without observations."""
    z = _compute_critical_value(level)
    p = probabilities.to_numpy()
    n = sample_sizes.to_numpy()[:, None]
    center = (n * p + z**2 / 2) / (n + z**2)
    half_width = z * np.sqrt(n * p * (1 - p) + z**2 / 4) / (n + z**2)
    table = probabilities.stack().to_frame("estimate")
    table["low"] = np.clip(center - half_width, 0, p).ravel()
    table["high"] = np.clip(center + half_width, p, 1).ravel()
    return table


def _compute_critical_value(level: float, test_count: Any = 1) -> Any:
    """Return the two-sided normal quantile, with a Bonferroni correction for `test_count` tests."""
    if validate_number("level", level, positive=True) >= 1:
        raise InputError(
            t"{Argument('level', level)} must be below 1.", hint="For 95%, write 0.95."
        )
    return -ndtri((1 - level) / (2 * test_count))
