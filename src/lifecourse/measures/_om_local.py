"""Optimal matching in which an insertion is cheaper beside similar states."""

from dataclasses import dataclass

from lifecourse._core.runtime.jit import inlined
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
class OMLocal(CostedMeasure):
    """Localised optimal matching, as TraMineR's `seqdist(method="OMloc")` computes it.

    Inserting z costs `expansion * S + context * (s(a, z) + s(b, z)) / 2`, where a and b are the
    last two states passed in the other sequence and S is the maximum substitution cost, capped at
    `2 * (expansion * S + context)`. SADI takes other neighbours: see `Hollister`.

    Parameters
    ----------
    costs
        Substitution costs, from `lc.costs`.
    expansion
        TraMineR's `expcost`.
    context
        By default `1 - 2 * expansion`.

    References
    ----------
    Studer, M. and Ritschard, G. (2016). What matters in differences between life trajectories: a
    comparative review of sequence dissimilarity measures. Journal of the Royal Statistical
    Society, Series A.
    """

    expansion: float = 0.5
    context: float | None = None

    title = "localised optimal matching"

    def __post_init__(self) -> None:
        super().__post_init__()
        is_context_derived = self.context is None
        expansion = validate_number(
            "expansion", self.expansion, maximum=0.5 if is_context_derived else float("inf")
        )
        context = (
            1 - 2 * expansion if is_context_derived else validate_number("context", self.context)
        )
        self._set_fields(expansion=expansion, context=context)

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Base insertion costs on the two preceding states."""
        assert self.context is not None
        substitution = self.costs.for_alphabet(batch.alphabet)
        bounds = DistanceBounds.from_edit_costs(
            substitution.max(), self.expansion * substitution.max() + self.context
        )
        settings = (self.expansion * bounds.paired_cost, self.context / 2)
        return prepare_edit_recurrence(
            _PRECEDING_KERNEL, batch.codes, batch.lengths, substitution, bounds, settings=settings
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hollister(CostedMeasure):
    """Hollister's localised optimal matching, as SADI's `hollister` computes it.

    Inserting z between the states a and b of the other sequence costs
    `time_cost * S + local_cost * (s(a, z) + s(b, z)) / 2`, where S is the maximum substitution
    cost. TraMineR takes other neighbours: see `OMLocal`. For SADI's division by length, pass
    `normalize="longer"` to `distances`.

    Parameters
    ----------
    costs
        Substitution costs, from `lc.costs`.
    time_cost, local_cost
        The weights of the constant and of the context-dependent insertion cost.

    References
    ----------
    Hollister, M. (2009). Is optimal matching suboptimal? Sociological Methods & Research.
    """

    time_cost: float
    local_cost: float

    title = "Hollister's localised optimal matching"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_fields(
            time_cost=validate_number("time_cost", self.time_cost),
            local_cost=validate_number("local_cost", self.local_cost),
        )

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Base insertion costs on the states on either side."""
        substitution = self.costs.for_alphabet(batch.alphabet)
        max_cost = float(substitution.max())
        bounds = DistanceBounds.from_edit_costs(
            max_cost, (self.time_cost + self.local_cost) * max_cost
        )
        settings = (self.time_cost * max_cost, self.local_cost / 2)
        return prepare_edit_recurrence(
            _SURROUNDING_KERNEL, batch.codes, batch.lengths, substitution, bounds, settings=settings
        )


@inlined
def _compute_preceding_costs(
    x: EditPosition, y: EditPosition, neighbors: NeighborCosts, settings: tuple[float, float]
) -> EditCosts:
    fixed, local = settings
    return (
        fixed + local * (neighbors.x_before_y + neighbors.x_y),
        fixed + local * (neighbors.before_x_y + neighbors.x_y),
        neighbors.x_y,
    )


@inlined
def _compute_surrounding_costs(
    x: EditPosition, y: EditPosition, neighbors: NeighborCosts, settings: tuple[float, float]
) -> EditCosts:
    fixed, local = settings
    return (
        fixed + local * (neighbors.x_y + neighbors.x_after_y),
        fixed + local * (neighbors.x_y + neighbors.after_x_y),
        neighbors.x_y,
    )


_PRECEDING_KERNEL = build_edit_kernel(_compute_preceding_costs)
_SURROUNDING_KERNEL = build_edit_kernel(_compute_surrounding_costs)
