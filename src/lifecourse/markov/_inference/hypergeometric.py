"""Hypergeometric sampling for kernels, and random tables with fixed margins.

The time of Numba's sampler is linear in the sample size, and NumPy's is limited to 10⁹ elements.
"""

import numpy as np

from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.typing import FloatArray, Int64Array

CDF_BUFFER_LENGTH = 1024
"""Enough for the widest distribution that is sampled by inversion."""

_MAX_SEQUENTIAL_DRAWS = 12
_MIN_NORMAL_VARIANCE = 900.0
_MIN_RELATIVE_MASS = 1e-9


@inlined
def sample_index(stop: int) -> int:
    """Return a uniform random integer from 0 to `stop` − 1."""
    return int(np.random.random() * stop)  # noqa: NPY002


@kernel
def sample_hypergeometric(successes: int, failures: int, sample_size: int, cdf: FloatArray) -> int:
    """Return the successes in a sample without replacement. `cdf` is a workspace."""
    total = successes + failures
    # The distribution is symmetric in `successes` and `sample_size`.
    smaller, larger = min(successes, sample_size), max(successes, sample_size)
    if larger == total:
        return smaller
    if smaller <= _MAX_SEQUENTIAL_DRAWS:
        success_count = 0
        for draw in range(smaller):
            success_count += sample_index(total - draw) < larger - success_count
        return success_count
    proportion = larger / total
    min_value = max(sample_size - failures, 0)
    variance = smaller * proportion * (1 - proportion) * (1 - smaller / total)
    if variance > _MIN_NORMAL_VARIANCE:
        normal = smaller * proportion + np.sqrt(variance) * np.random.randn()  # noqa: NPY002
        return min(max(int(normal + 0.5), min_value), smaller)

    # Inversion: accumulate the mass relative to that at the mean, first upwards, then downwards.
    mean = min(max(int(smaller * proportion + 0.5), min_value), smaller)
    excess = float(failures - sample_size)
    last = 0
    mass = 1.0
    cdf[0] = 1.0
    for value in range(mean, smaller):
        numerator = float(successes - value) * (sample_size - value)
        mass *= numerator / ((value + 1) * (excess + value + 1))
        last += 1
        cdf[last] = cdf[last - 1] + mass
        if mass < _MIN_RELATIVE_MASS:
            break
    upper_count = last
    mass = 1.0
    for value in range(mean, min_value, -1):
        denominator = float(successes - value + 1) * (sample_size - value + 1)
        mass *= value * (excess + value) / denominator
        last += 1
        cdf[last] = cdf[last - 1] + mass
        if mass < _MIN_RELATIVE_MASS:
            break
    threshold = np.random.random() * cdf[last]  # noqa: NPY002
    index = 0
    while cdf[index] < threshold:
        index += 1
    return mean + index if index <= upper_count else mean + upper_count - index


def derive_kernel_seed(entropy: list[int]) -> int:
    """Return a seed for Numba's generator, which accepts only a 32-bit integer."""
    return int(np.random.default_rng(entropy).integers(2**32))


def sample_tables(
    row_totals: Int64Array, column_totals: Int64Array, table_count: int, entropy: list[int]
) -> FloatArray:
    """Return `table_count` random tables with the given margins, under independence."""
    tables = np.empty((table_count, len(row_totals), len(column_totals)))
    remaining = np.tile(column_totals, (table_count, 1))
    seed = derive_kernel_seed(entropy)
    _fill_tables(row_totals, remaining, seed, np.empty(CDF_BUFFER_LENGTH), tables)
    return tables


@kernel
def _fill_tables(
    row_totals: Int64Array, remaining: Int64Array, seed: int, cdf: FloatArray, tables: FloatArray
) -> None:
    np.random.seed(seed)  # noqa: NPY002 (Numba's generator for this thread, not NumPy's)
    for draw in range(len(tables)):
        for row in range(len(row_totals)):
            sample_size = row_totals[row]
            later_total = 0
            for column in range(remaining.shape[1]):
                later_total += remaining[draw, column]
            for column in range(remaining.shape[1]):
                column_total = remaining[draw, column]
                later_total -= column_total
                count = sample_hypergeometric(column_total, later_total, sample_size, cdf)
                tables[draw, row, column] = count
                remaining[draw, column] -= count
                sample_size -= count
