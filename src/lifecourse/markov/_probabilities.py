"""Operations on arrays whose last axis holds a categorical distribution or its counts."""

import numpy as np
from scipy.special import xlogy

from lifecourse._core.numeric import to_proportions
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray


def sample_categorical(probabilities: FloatArray, generator: np.random.Generator) -> IndexArray:
    """Sample a column index for each row. A column with probability 0 is never sampled."""
    cumulative = probabilities.cumsum(axis=1)
    thresholds = generator.random((len(cumulative), 1)) * cumulative[:, -1:]
    return np.count_nonzero(cumulative <= thresholds, axis=1)


def count_free_parameters(table: AnyArray) -> int:
    """Return the number of positive entries, minus 1 for each row that has any."""
    return int(np.count_nonzero(table) - np.count_nonzero(table.any(axis=-1)))


def compute_log_probabilities(probabilities: FloatArray) -> FloatArray:
    """Return natural logarithms, with -inf and no warning for a probability of 0."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def compute_multinomial_log_likelihood(counts: FloatArray) -> float:
    """Return the log-likelihood of `counts` under the observed proportions of each row."""
    return float(xlogy(counts, to_proportions(counts)).sum())
