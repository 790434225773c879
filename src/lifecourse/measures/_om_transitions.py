"""Optimal matching of transitions."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from lifecourse._core.numeric import to_proportions
from lifecourse._core.public_api import validate_annotated
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice, validate_number, validate_type
from lifecourse.costs._matrix import reindex_by_code
from lifecourse.data.counts import count_transitions
from lifecourse.data.limits import validate_state_count
from lifecourse.data.sequences import Sequences
from lifecourse.measures._base import Batch, PreparedMeasure
from lifecourse.measures._kernels.alignment import prepare_alignment
from lifecourse.measures._optimal_matching import EditMeasure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OMTransitions(EditMeasure):
    """Optimal matching of transitions. In R: `seqdist(method="OMstran")`.

    Each position stands for the transition from its state to the next. With w = `origin_weight`,
    and all costs divided by the maximum substitution cost, inserting a transition costs w times
    its origin's indel plus (1 - w) times the transition cost. Substituting costs w times the
    origins' substitution cost plus (1 - w) times both transition costs.

    Parameters
    ----------
    costs
        Substitution costs, from `lc.costs`.
    indel
        The cost of an insertion or deletion, as in `OM`.
    origin_weight
        From 0 to 1; TraMineR's `otto`.
    transition_cost
        A change of state costs the maximum indel times: 1 ("constant"), its substitution cost
        ("substitution"), or 1 minus its transition rate ("rate").
    previous
        Whether the transition into a position counts as well as the transition out of it.
    repeat_ends
        Whether the last state (and with `previous` the first) is repeated, so that every position
        has a transition; TraMineR's `add.column`.
    rates
        The transition rates for "rate". By default they are estimated from the data.

    References
    ----------
    Studer, M. and Ritschard, G. (2016). What matters in differences between life trajectories: a
    comparative review of sequence dissimilarity measures. Journal of the Royal Statistical
    Society, Series A.
    """

    origin_weight: float
    transition_cost: Literal["constant", "substitution", "rate"] = "constant"
    previous: bool = False
    repeat_ends: bool = True
    rates: pd.DataFrame | None = None

    title = "optimal matching of transitions"

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_annotated(vars(self), OMTransitions)
        if self.rates is not None:
            validate_type("rates", self.rates, pd.DataFrame, "lc.describe.transition_rates(seqs)")
        validate_choice(
            "transition_cost", self.transition_cost, ("constant", "substitution", "rate")
        )
        self._set_fields(
            origin_weight=validate_number("origin_weight", self.origin_weight, maximum=1)
        )

    def fitted(self, seqs: Sequences) -> Self:
        """Take the transition rates from the data, if they are needed."""
        super().fitted(seqs)
        if self.transition_cost != "rate" or self.rates is not None:
            return self
        states = seqs.alphabet.to_index(missing=True)
        return replace(
            self, rates=pd.DataFrame(to_proportions(count_transitions(seqs)), states, states)
        )

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Encode the transitions that occur, and align those codes."""
        substitution, indels = self.get_cost_tables(batch)
        max_cost = substitution.max() or 1.0
        substitution = substitution / max_cost
        indels = indels / max_cost
        state_count = len(indels)
        span = 2 + self.previous
        lengths = batch.lengths if self.repeat_ends else np.maximum(batch.lengths - span + 1, 0)
        start_positions = np.arange(batch.max_length) - (self.previous and self.repeat_ends)
        keys = np.zeros((len(lengths), batch.max_length), np.intp)
        for step in range(span):
            positions = np.clip(
                start_positions + step, 0, np.maximum(batch.lengths - 1, 0)[:, None]
            )
            keys = keys * state_count + np.take_along_axis(batch.codes, positions, axis=1)
        is_within_length = np.arange(batch.max_length) < lengths[:, None]
        transition_codes, unique_keys = pd.factorize(
            np.append(keys[is_within_length], 0), sort=True
        )
        validate_state_count(
            len(unique_keys), hint="Each distinct transition counts as one. Merge states."
        )
        codes = np.full(keys.shape, len(unique_keys), np.min_scalar_type(len(unique_keys)))
        codes[is_within_length] = transition_codes[:-1]

        states = np.unravel_index(unique_keys, (state_count,) * span)
        table = self._get_transition_costs(batch, substitution)
        transition_costs = np.mean(
            [table[states[step : step + 2]] for step in range(span - 1)], axis=0
        )
        transition_costs *= (1 - self.origin_weight) * indels.max()
        origins = states[-2]
        costs = self.origin_weight * substitution[np.ix_(origins, origins)] + (
            transition_costs[:, None] + transition_costs
        )
        np.fill_diagonal(costs, 0)
        return prepare_alignment(
            codes, lengths, costs, self.origin_weight * indels[origins] + transition_costs
        )

    def _get_transition_costs(self, batch: Batch, substitution: FloatArray) -> FloatArray:
        changes = 1 - np.eye(len(substitution))
        if self.transition_cost == "rate":
            assert self.rates is not None
            # As in TraMineR, staying has a cost only when the previous transition counts too.
            return (1 - reindex_by_code(self.rates, batch.alphabet)) * (
                1 if self.previous else changes
            )
        return changes if self.transition_cost == "constant" else substitution
