"""Optimal matching, and the base of its variants."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np

from lifecourse._core.runtime.jit import inlined
from lifecourse._core.runtime.simd import maximum, where
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_count
from lifecourse.costs._matrix import Costs, Indel, get_indels_by_code, validate_indel
from lifecourse.costs._triangle_inequality import warn_if_triangle_violated
from lifecourse.costs._user_defined import to_costs
from lifecourse.data.sequences import Sequences
from lifecourse.measures._base import Batch, DistanceBounds, Measure, PreparedMeasure
from lifecourse.measures._kernels.alignment import prepare_alignment
from lifecourse.measures._kernels.edit_recurrence import (
    EditCosts,
    EditPosition,
    NeighborCosts,
    build_edit_kernel,
    prepare_edit_recurrence,
)


@dataclass(frozen=True, eq=False, repr=False)
class CostedMeasure(Measure):
    """A measure that substitutes states at a cost."""

    costs: Costs

    def __post_init__(self) -> None:
        self._set_fields(costs=to_costs(self.costs))

    def fitted(self, seqs: Sequences) -> Self:
        """Warn if the costs violate the triangle inequality."""
        warn_if_triangle_violated(self.costs)
        return self


@dataclass(frozen=True, eq=False, repr=False)
class EditMeasure(CostedMeasure):
    """A measure that also inserts and deletes states at a cost."""

    _: KW_ONLY
    indel: Indel | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        indel = self.costs.default_indel() if self.indel is None else self.indel
        self._set_fields(indel=validate_indel(indel))

    def get_cost_tables(self, batch: Batch) -> tuple[FloatArray, FloatArray]:
        """Return the substitution and indel costs by code."""
        assert self.indel is not None
        return self.costs.for_alphabet(batch.alphabet), get_indels_by_code(
            self.indel, batch.alphabet
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OM(EditMeasure):
    """Optimal matching: the minimum cost of editing one sequence into the other.

    Edits are substitutions, insertions and deletions. In R: `seqdist(method="OM")`; in Stata:
    `sqom` and SADI's `oma`.

    Parameters
    ----------
    costs
        Substitution costs, from `lc.costs`.
    indel
        The cost of an insertion or deletion: one number, or a mapping by state. By default it is
        half the maximum substitution cost, unless `costs` include indel costs.
    band
        SQ's `k`: align positions only if they are at most this far apart, beyond the difference
        in length. The result is an upper bound on the exact distance, which is the default and
        is also faster unless the band is under a tenth of the length.

    References
    ----------
    Studer, M. and Ritschard, G. (2016). What matters in differences between life trajectories: a
    comparative review of sequence dissimilarity measures. Journal of the Royal Statistical
    Society, Series A.
    """

    band: int | None = None

    title = "optimal matching"
    default_normalization = "max_length"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.band is not None:
            self._set_fields(band=validate_count("band", self.band))

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Prepare the shared alignment kernel, or the banded recurrence."""
        substitution, indels = self.get_cost_tables(batch)
        if self.band is None:
            return prepare_alignment(batch.codes, batch.lengths, substitution, indels)
        return prepare_edit_recurrence(
            _BANDED_KERNEL,
            batch.codes,
            batch.lengths,
            substitution,
            DistanceBounds.from_edit_costs(substitution.max(), indels.max()),
            indels=np.append(indels, 0)[batch.codes],
            settings=(float(self.band), 0.0),
            band=self.band,
        )


@inlined
def _compute_banded_costs(
    x: EditPosition, y: EditPosition, neighbors: NeighborCosts, settings: tuple[float, float]
) -> EditCosts:
    max_offset = settings[0] + maximum(x.length - y.length, y.length - x.length)
    return x.indel, y.indel, where(max_offset < abs(x.position - y.position), np.inf, neighbors.x_y)


_BANDED_KERNEL = build_edit_kernel(_compute_banded_costs)
