"""Normalisations that make distances between sequences of different lengths comparable."""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice
from lifecourse.measures._base import Batch, Measure, PreparedMeasure

Normalization = Literal[
    "auto", "max_length", "geometric_mean", "max_distance", "yujian_bo", "longer", "longest"
]


def resolve_normalization(normalize: Normalization | bool | None, measure: Measure) -> str | None:
    """Return the name of the normalisation that `normalize` selects for `measure`, or None."""
    if normalize is None or normalize is False:
        return None
    name = "auto" if normalize is True else normalize
    validate_choice("normalize", name, get_args(Normalization))
    if measure.default_normalization is None:
        raise InputError(
            t"{Argument('normalize')} does not apply to {type(measure).__name__}.",
            hint="Leave it out, and see the measure's help for its scaling parameters.",
        )
    return measure.default_normalization if name == "auto" else name


def normalize_comparison(
    comparison: PreparedMeasure, batch: Batch, normalization: str | None, max_length: int
) -> PreparedMeasure:
    """Return a comparison that normalises each tile of `comparison`."""
    if normalization is None:
        return comparison
    lengths = batch.lengths.astype(float)
    scale = comparison.bounds
    assert scale is not None
    unit = scale.unit_cost

    def compute_bound(
        p: FloatArray,
        q: FloatArray,
        costs: tuple[float, float] = (scale.unpaired_cost, scale.paired_cost),
    ) -> FloatArray:
        """Return the maximum distance between sequences of lengths p and q."""
        return costs[0] * np.abs(p - q) + costs[1] * np.minimum(p, q)

    def apply_geometric_mean(d: FloatArray, p: FloatArray, q: FloatArray) -> FloatArray:
        similarity = (compute_bound(p, q) - d) / (2 * unit * np.sqrt(p * q))
        return np.where(p * q > 0, np.maximum(1 - similarity, 0), 1)

    formulas: dict[str, Callable[[FloatArray, FloatArray, FloatArray], FloatArray]] = {
        "longer": lambda d, p, q: d / np.maximum(p, q),
        "longest": lambda d, p, q: d / max_length,
        "max_length": lambda d, p, q: d / (unit * np.maximum(p, q)),
        "max_distance": lambda d, p, q: d / compute_bound(p, q),
        "yujian_bo": lambda d, p, q: 2 * d / (compute_bound(p, q, scale.deletion_costs) + d),
        "geometric_mean": apply_geometric_mean,
    }
    formula = formulas[normalization]

    def normalize_tile(tile: FloatArray, queries: slice, targets: slice) -> FloatArray:
        with np.errstate(divide="ignore", invalid="ignore"):  # 0 / 0, for two empty sequences
            return np.where(tile > 0, formula(tile, lengths[queries, None], lengths[targets]), 0)

    return comparison.map_tiles(normalize_tile)
