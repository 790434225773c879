"""The pseudo-variance of a set of sequences."""

from typing import Self

import numpy as np

from lifecourse._core.document import Document
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_count
from lifecourse.discrepancy._streaming import STREAMING_BYTES_PER_CASE, WithinGroupSums
from lifecourse.discrepancy._subsampling import check_sampling_memory, estimate_variances
from lifecourse.pairwise.distance_matrix import Distances, validate_distances
from lifecourse.pairwise.reductions.matvec import BAND_BYTES_PER_ROW, multiply_matrix
from lifecourse.pairwise.reductions.subsampling import (
    compute_mean_and_error,
    should_compute_exactly,
)
from lifecourse.pairwise.storage.base import PairStore


class Estimate(Result, float):
    """A float that is either exact or estimated from sampled pairs.

    Attributes
    ----------
    std_error
        The Monte Carlo standard error, which is 0 if the value is exact.
    exact
        Whether all pairs were used.
    """

    std_error: float
    exact: bool

    def __new__(cls, value: float, std_error: float | None = None) -> Self:
        """Return `value`, which is exact if `std_error` is None."""
        estimate = float.__new__(cls, value)
        estimate.std_error = float(std_error or 0)
        estimate.exact = std_error is None
        return estimate

    def __str__(self) -> str:
        return str(float(self))

    def to_document(self) -> Document:
        """Return the value and its precision as a title."""
        precision = "exact" if self.exact else f"estimated; standard error {self.std_error:.2g}"
        return Document(f"{float(self)!r} ({precision})")


@public
def variance(
    d: Distances,
    *,
    squared: bool = False,
    exact: bool | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Estimate:
    """Return the pseudo-variance: half the weighted mean distance between two people.

    It is Σᵢ Σⱼ wᵢ wⱼ dᵢⱼ / (2 W²), where W is the sum of the weights. For the variance of each
    group, see `anova(...).groups`. In R: `dissvar`.

    Parameters
    ----------
    d
        The distances between all pairs.
    squared
        Whether to square the distances first, as Euclidean distances should be.
    exact
        True uses all pairs, and False a sample of eight million. The default is as in `anova`.
    seed
        The seed of the sample of pairs.
    threads
        The maximum number of threads.

    Returns
    -------
    Estimate
        A float that also has `.exact` and `.std_error`.

    References
    ----------
    Studer, Ritschard, Gabadinho and Müller (2011). Discrepancy analysis of state sequences.
    Sociological Methods & Research.
    """
    validate_distances(d)
    seed = validate_count("seed", seed, minimum=0)
    if should_compute_exactly(d, exact):
        return Estimate(_compute_exact_variance(d.source, d.unique_weights, squared=squared))
    check_sampling_memory(d, group_count=1)
    means, errors = compute_mean_and_error(estimate_variances(d, None, squared=squared, seed=seed))
    return Estimate(means[0], errors[0])


def _compute_exact_variance(store: PairStore, weights: FloatArray, *, squared: bool) -> float:
    """Return half the mean distance between two rows of `store` that are drawn by `weights`."""
    row_count = store.row_count
    check_memory(
        float(row_count) * (BAND_BYTES_PER_ROW if store.is_stored else STREAMING_BYTES_PER_CASE),
        job=f"The variance of {row_count:,} distinct sequences",
        hint=t"Pass {Argument('exact', False)}.",
    )
    proportions = weights / weights.sum()
    if store.is_stored:
        sums = multiply_matrix(store.materialize(), proportions[None], squared=squared)[0]
    else:
        one_group = np.zeros((1, row_count), np.uint8)
        group_sums = WithinGroupSums(
            store, np.arange(row_count), proportions, one_group, squared=squared
        )
        sums = group_sums[0:1][0]
    return float((proportions * sums).sum()) / 2
