"""The time-warp edit distance."""

from dataclasses import dataclass

import numpy as np

from lifecourse._core.runtime.jit import inlined
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_number
from lifecourse.measures._base import Batch, DistanceBounds, PreparedMeasure
from lifecourse.measures._kernels.edit_recurrence import (
    EditCosts,
    EditPosition,
    NeighborCosts,
    build_edit_kernel,
    prepare_edit_recurrence,
)
from lifecourse.measures._optimal_matching import CostedMeasure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TWED(CostedMeasure):
    """Marteau's time-warp edit distance, which stretches time instead of inserting states.

    Deleting a position costs `stiffness + penalty` plus the cost between it and the state before.
    Matching positions i and j costs their substitution, that of the two before them, and
    `2 * stiffness * |i - j|`. In R: `seqdist(method="TWED")` with `nu` and `h`; in SADI: `twed`
    with `nu` and `lambda`. The two agree.

    Parameters
    ----------
    costs
        Substitution costs, from `lc.costs`.
    stiffness
        The cost of each position of offset between matched states; above 0.
    penalty
        The constant cost of a deletion.

    References
    ----------
    Marteau, P.-F. (2009). Time warp edit distance with stiffness adjustment for time series
    matching. IEEE Transactions on Pattern Analysis and Machine Intelligence.
    """

    stiffness: float
    penalty: float = 0.5

    title = "the time-warp edit distance"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_fields(
            stiffness=validate_number("stiffness", self.stiffness, positive=True),
            penalty=validate_number("penalty", self.penalty),
        )

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Base each deletion cost on the preceding state."""
        substitution = self.costs.for_alphabet(batch.alphabet)
        codes = np.minimum(batch.codes, batch.alphabet.missing_code)
        step = self.stiffness + self.penalty
        max_cost = float(substitution.max())
        deletions = substitution[codes, np.roll(codes, 1, axis=1)] + step
        unit_cost = 2 * max_cost + step  # also what a position costs against an empty sequence

        def compute_bounds(substitution_cost: float) -> tuple[float, float]:
            return step + substitution_cost, 2 * (substitution_cost + self.stiffness)

        def fill_empty_pairs(tile: FloatArray, queries: slice, targets: slice) -> FloatArray:
            lengths = batch.lengths[queries, None] + batch.lengths[targets]
            return np.where(np.isinf(tile), unit_cost * lengths, tile)

        comparison = prepare_edit_recurrence(
            _WARP_KERNEL,
            codes,
            batch.lengths,
            substitution,
            DistanceBounds(unit_cost, *compute_bounds(max_cost), compute_bounds(2 * unit_cost)),
            indels=deletions,
            settings=(2 * self.stiffness, 0.0),
        )
        return comparison if batch.lengths.all() else comparison.map_tiles(fill_empty_pairs)


@inlined
def _compute_warp_costs(
    x: EditPosition, y: EditPosition, neighbors: NeighborCosts, settings: tuple[float, float]
) -> EditCosts:
    # The first states are always matched, and nothing comes before them.
    if x.position < 2 and y.position < 2:
        return np.inf, y.indel + np.inf, neighbors.x_y
    offset_cost = settings[0] * abs(x.position - y.position)
    return x.indel, y.indel, neighbors.x_y + neighbors.before_x_before_y + offset_cost


_WARP_KERNEL = build_edit_kernel(_compute_warp_costs)
