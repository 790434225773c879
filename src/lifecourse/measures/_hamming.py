"""Distances that compare two sequences position by position."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_type
from lifecourse.costs._matrix import Costs
from lifecourse.costs._time_varying import CostsByTime, rates_by_time, select_times
from lifecourse.costs._user_defined import to_costs
from lifecourse.data.sequences import Sequences
from lifecourse.measures._base import Batch, Measure, PreparedMeasure
from lifecourse.measures._kernels.positionwise import prepare_positionwise_sum


@dataclass(frozen=True, eq=False, repr=False)
class Hamming(Measure):
    """The number of positions at which two sequences differ, or the sum of their `costs`.

    The sequences must have the same length. In R: `seqdist(method="HAM")`; in SADI: `hamming`.

    Parameters
    ----------
    costs
        Substitution costs, from `lc.costs`. By default every substitution costs 1.
    """

    costs: Costs | None = None

    title = "the Hamming distance"
    default_normalization = "max_length"

    def __post_init__(self) -> None:
        if self.costs is not None:
            self._set_fields(costs=to_costs(self.costs))

    def get_cost_tables(self, batch: Batch) -> FloatArray:
        """Return the substitution costs by code: one table for all positions."""
        if self.costs is None:
            return 1 - np.eye(batch.alphabet.missing_code + 1)[None]
        return self.costs.for_alphabet(batch.alphabet)[None]

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Sum over positions."""
        batch.validate_equal_lengths(self)
        return prepare_positionwise_sum(batch.codes, batch.lengths, self.get_cost_tables(batch))


@dataclass(frozen=True, eq=False, repr=False)
class DynamicHamming(Measure):
    """Lesnard's Hamming distance, whose costs follow the transition rates at each position.

    By default the costs are `lc.costs.rates_by_time(seqs)`, which gives TraMineR's
    `seqdist(method="DHD")`. For SADI's `dynhamming`, pass `lc.costs.smoothed_rates(seqs)`, and
    `normalize="longer"` to `distances`. The sequences must have the same length.

    Parameters
    ----------
    costs
        Substitution costs for each position.

    References
    ----------
    Lesnard, L. (2010). Setting cost in optimal matching to uncover contemporaneous socio-temporal
    patterns. Sociological Methods & Research.
    """

    costs: CostsByTime | None = None

    title = "the dynamic Hamming distance"
    default_normalization = "max_length"

    def __post_init__(self) -> None:
        if self.costs is not None:
            validate_type("costs", self.costs, CostsByTime, "lc.costs.rates_by_time(seqs)")

    def fitted(self, seqs: Sequences) -> Self:
        """Estimate the costs from the data, or select the provided ones for the data's times."""
        costs = rates_by_time(seqs) if self.costs is None else select_times(self.costs, seqs.times)
        return replace(self, costs=costs)

    def get_cost_tables(self, batch: Batch) -> FloatArray:
        """Return the substitution costs by position and code."""
        assert self.costs is not None
        return self.costs.for_alphabet(batch.alphabet, batch.max_length)

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Sum over positions."""
        batch.validate_equal_lengths(self)
        return prepare_positionwise_sum(batch.codes, batch.lengths, self.get_cost_tables(batch))
