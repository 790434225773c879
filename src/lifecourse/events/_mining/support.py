"""The support threshold, in the full data and in the pilot samples that are mined first."""

from collections.abc import Iterator

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.labels import to_python_scalar
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import TIE_TOLERANCE
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_number
from lifecourse.events._sequences import Events

DEFAULT_MIN_SUPPORT = 0.05
MIN_POSITIVE_WEIGHT = 1e-300  # a pattern that does not occur is never frequent
_PILOT_STRIDES = (4096, 256, 16)
_MIN_PILOT_COUNT = 30


def compute_min_weight(min_support: float | None, events: Events) -> float:
    """Return the support weight that corresponds to `min_support`, less a rounding tolerance."""
    if min_support is None:
        return MIN_POSITIVE_WEIGHT
    if isinstance(min_support, int | float) and min_support > 1:
        raise InputError(
            t"{Argument('min_support', to_python_scalar(min_support))} must be a proportion from "
            t"0 to 1, such as 0.05 for 5%."
        )
    proportion = validate_number("min_support", min_support, maximum=1)
    return max(proportion * events._sample_size * (1 - TIE_TOLERANCE), MIN_POSITIVE_WEIGHT)


def iterate_pilot_samples(
    weights: FloatArray, min_weight: float
) -> Iterator[tuple[IndexArray, FloatArray, float]]:
    """Yield samples of the distinct sequences, smallest first: indices, weights and threshold.

    A search that exceeds `max_patterns` does so far sooner in a sample. So that it fails there only
    if it would in the full data, weights are capped at their median, and the threshold is either
    the full one or else at least twice as high a proportion and 30 people.
    """
    median_weight = np.median(weights) if len(weights) else 0
    for stride in _PILOT_STRIDES:
        indices = np.arange(0, len(weights), stride)
        capped_weights = np.minimum(weights[indices], median_weight)
        threshold = min(min_weight, max(2 * min_weight / stride, _MIN_PILOT_COUNT * median_weight))
        if len(indices) > 1 and capped_weights.sum() >= threshold:
            yield indices, capped_weights, threshold
