"""Optimal matching that takes the lengths of spells into account."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lifecourse._core.runtime.jit import inlined
from lifecourse._core.runtime.simd import maximum, minimum, where
from lifecourse._core.validation import validate_choice, validate_number
from lifecourse.data.run_length import RunLengths
from lifecourse.measures._base import Batch, DistanceBounds, PreparedMeasure
from lifecourse.measures._kernels.edit_recurrence import (
    EditCosts,
    EditPosition,
    NeighborCosts,
    build_edit_kernel,
    prepare_edit_recurrence,
)
from lifecourse.measures._optimal_matching import EditMeasure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OMSpell(EditMeasure):
    """Optimal matching of spells (Studer and Ritschard 2016). In R: `seqdist(method="OMspell")`.

    With e = `expansion` and t = duration ** `power` - 1, inserting a spell costs its indel + e t.
    Matching spells of one state costs e |t - t'|, and of two states s + e (t + t').

    Parameters
    ----------
    costs
        Substitution costs, from `lc.costs`.
    indel
        The cost of an insertion or deletion, as in `OM`.
    expansion
        The cost of one unit of duration; TraMineR's `expcost`.
    power
        The exponent of durations; TraMineR's `tpow`.

    References
    ----------
    Studer, M. and Ritschard, G. (2016). What matters in differences between life trajectories: a
    comparative review of sequence dissimilarity measures. Journal of the Royal Statistical
    Society, Series A.
    """

    expansion: float = 0.5
    power: float = 1.0

    title = "optimal matching of spells"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_fields(
            expansion=validate_number("expansion", self.expansion),
            power=validate_number("power", self.power),
        )

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Align the rows of spells."""
        substitution, indels = self.get_cost_tables(batch)
        runs = RunLengths.from_codes(batch.codes, batch.alphabet.ended_code)
        duration_costs = self.expansion * (runs.durations**self.power - 1)
        return prepare_edit_recurrence(
            _SPELL_KERNEL,
            runs.to_padded(runs.states, 0),
            runs.spell_counts,
            substitution,
            DistanceBounds.from_edit_costs(substitution.max(), indels.max()),
            indels=runs.to_padded(indels[runs.states] + duration_costs, 0),
            weights=runs.to_padded(duration_costs, 0),
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OMSpellLength(EditMeasure):
    """Optimal matching in which edits cost less inside long spells (Halpin 2010).

    A position in a spell of length d has the weight d ** -`power`. An indel costs its usual cost
    times that weight, and a substitution its cost times a `link` of the two weights. "mean" and
    "geometric_mean" are TraMineR's `seqdist(method="OMslen")`, where `power` is `h`; "smaller" is
    SADI's `omav`. The result need not be a metric.

    Parameters
    ----------
    costs
        Substitution costs, from `lc.costs`.
    indel
        The cost of an insertion or deletion, as in `OM`.
    link
        How the weights of two substituted positions are combined.
    power
        How fast a position's weight falls with the length of its spell.

    References
    ----------
    Halpin, B. (2010). Optimal matching analysis and life-course data: the importance of duration.
    Sociological Methods & Research.
    """

    link: Literal["mean", "geometric_mean", "smaller"] = "mean"
    power: float = 0.5

    title = "spell-length-sensitive optimal matching"

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_choice("link", self.link, _LINK_KERNELS)
        self._set_fields(power=validate_number("power", self.power))

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Weight each position by its spell."""
        substitution, indels = self.get_cost_tables(batch)
        runs = RunLengths.from_codes(batch.codes, batch.alphabet.ended_code)
        weights = np.zeros(batch.codes.shape)
        weights[batch.codes != batch.alphabet.ended_code] = np.repeat(
            runs.durations**-self.power, runs.durations
        )
        bounds = DistanceBounds.from_edit_costs(substitution.max(), indels.max())
        if self.link == "mean":  # TraMineR's bounds allow twice as much for this link
            doubled = DistanceBounds.from_edit_costs(substitution.max(), 2 * bounds.unit_cost)
            bounds = replace(
                bounds,
                paired_cost=doubled.paired_cost,
                deletion_costs=(bounds.unit_cost, 4 * bounds.unit_cost),
            )
        linked_weights = {
            "mean": weights / 2,
            "geometric_mean": np.sqrt(weights),
            "smaller": weights,
        }
        return prepare_edit_recurrence(
            _LINK_KERNELS[self.link],
            batch.codes,
            batch.lengths,
            substitution,
            bounds,
            indels=np.append(indels, 0)[batch.codes] * weights,
            weights=linked_weights[self.link],
        )


@inlined
def _compute_spell_costs(
    x: EditPosition, y: EditPosition, neighbors: NeighborCosts, settings: tuple[float, float]
) -> EditCosts:
    duration_difference = maximum(x.weight - y.weight, y.weight - x.weight)
    return (
        x.indel,
        y.indel,
        where(y.state == x.state, duration_difference, neighbors.x_y + (x.weight + y.weight)),
    )


@inlined
def _compute_sum_costs(
    x: EditPosition, y: EditPosition, neighbors: NeighborCosts, settings: tuple[float, float]
) -> EditCosts:
    return x.indel, y.indel, neighbors.x_y * (x.weight + y.weight)


@inlined
def _compute_product_costs(
    x: EditPosition, y: EditPosition, neighbors: NeighborCosts, settings: tuple[float, float]
) -> EditCosts:
    return x.indel, y.indel, neighbors.x_y * (x.weight * y.weight)


@inlined
def _compute_minimum_costs(
    x: EditPosition, y: EditPosition, neighbors: NeighborCosts, settings: tuple[float, float]
) -> EditCosts:
    return x.indel, y.indel, neighbors.x_y * minimum(x.weight, y.weight)


_SPELL_KERNEL = build_edit_kernel(_compute_spell_costs)
_LINK_KERNELS = {
    "mean": build_edit_kernel(_compute_sum_costs),
    "geometric_mean": build_edit_kernel(_compute_product_costs),
    "smaller": build_edit_kernel(_compute_minimum_costs),
}
