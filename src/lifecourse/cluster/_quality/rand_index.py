"""The adjusted Rand index: the agreement between two partitions of the same people."""

from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import sum_sorted
from lifecourse._core.typing import IndexArray
from lifecourse._sample.design import SampleDesign
from lifecourse._sample.people import People, PerPerson
from lifecourse.cluster._quality.assessment import encode_partition


def adjusted_rand(first: PerPerson, second: PerPerson, *, data: Any = None) -> float:
    """Compute Hubert and Arabie's adjusted Rand index of two partitions, with weights.

    It is (I - E) / (M - E), where I is the weight of the pairs that are in one type in both
    partitions, E its expectation under independence, and M the mean of the weights of the pairs
    that are in one type in each.

    Parameters
    ----------
    first, second
        Typologies or Series, which are joined by id, or the names of covariates of `data`.
    data
        `Sequences` or `Distances` whose weights are used. By default, those of the typology
        `first`.

    Returns
    -------
    float
        1 for identical partitions, and about 0 for independent ones.

    References
    ----------
    Hubert and Arabie (1985).
    """
    people = getattr(first if data is None else data, "people", None)
    if not isinstance(people, People):
        if data is not None or not pd.api.types.is_list_like(first):
            raise InputError(
                t"first must be a typology or labels, or {Argument('data')} must be Sequences or "
                t"Distances."
            )
        people = People.from_ids(pd.Series(first).index)
    first_codes, second_codes = encode_partition(people, first), encode_partition(people, second)
    return compute_adjusted_rand(people.design, first_codes, second_codes)


def compute_adjusted_rand(design: SampleDesign, first: IndexArray, second: IndexArray) -> float:
    """Return the adjusted Rand index of two arrays of group codes."""

    def sum_within_pairs(codes: IndexArray) -> float:
        return sum_sorted(design.sum_pair_weights(codes, 1))

    observed = sum_within_pairs(pd.factorize(first * (second.max() + 1) + second)[0])
    first_weight, second_weight = sum_within_pairs(first), sum_within_pairs(second)
    total_weight = sum_within_pairs(np.zeros(len(first), np.intp))
    expected = first_weight * second_weight / total_weight if total_weight else 0.0
    max_excess = (first_weight + second_weight) / 2 - expected
    return (observed - expected) / max_excess if max_excess > 1e-12 * total_weight else 1.0
