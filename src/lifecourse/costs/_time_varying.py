"""Substitution costs that depend on the position, for the dynamic Hamming distance."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_values
from lifecourse._core.labels import format_label
from lifecourse._core.numeric import to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice, validate_count
from lifecourse.costs._matrix import Costs, get_costs_by_code, validate_cost_values
from lifecourse.costs._user_defined import to_costs
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.counts import count_transitions
from lifecourse.data.sequences import Sequences, validate_sequences

_TIMES_HINT = "Restrict the sequences to the same times, or derive the costs from them."


@dataclass(frozen=True, eq=False, repr=False)
class CostsByTime(Result):
    """A table of substitution costs for each position.

    Attributes
    ----------
    substitution
        A table with the rows (time, state) and a column for each state, so that
        `substitution.loc[time]` is the cost matrix of one position.
    description
        The method that produced the costs.
    """

    substitution: pd.DataFrame
    description: str

    def to_document(self) -> Document:
        """Return the substitution costs of each position."""
        table = Table("substitution", self.substitution)
        return Document(f"Costs by time: {self.description}", [table])

    def for_alphabet(self, alphabet: Alphabet, length: int) -> FloatArray:
        """Return the costs by position and state code.

        Parameters
        ----------
        alphabet
            The states, each of which must have costs.
        length
            The number of positions, from the first.

        Returns
        -------
        numpy.ndarray
            `length` square matrices in the order of `alphabet`, with the missing state last.
        """
        states = self.substitution.columns
        matrices = self.substitution.to_numpy().reshape(-1, len(states), len(states))
        if len(matrices) < length:
            raise InputError(
                f"The costs cover {len(matrices)} positions, but the sequences have {length}.",
                hint=_TIMES_HINT,
            )
        return get_costs_by_code(validate_cost_values(matrices[:length], states), states, alphabet)


def select_times(costs: CostsByTime, times: pd.Index) -> CostsByTime:
    """Return the costs of `times`. Costs that have none of those labels apply by position."""
    cost_times = costs.substitution.index.unique(0)
    indices = cost_times.map(format_label).get_indexer(times.map(format_label))
    if (indices < 0).all() or cost_times.equals(pd.RangeIndex(len(times))):
        return costs
    if (indices < 0).any():
        raise InputError(
            f"The costs cover {cost_times[0]} to {cost_times[-1]}, but not "
            f"{format_values(times[indices < 0])}.",
            hint=_TIMES_HINT,
        )
    state_count = len(costs.substitution.columns)
    rows = (indices[:, None] * state_count + np.arange(state_count)).ravel()
    return replace(costs, substitution=costs.substitution.iloc[rows])


@public
def custom_by_time(tables: Mapping[Any, Costs | pd.DataFrame]) -> CostsByTime:
    """Define the substitution costs of each position.

    Parameters
    ----------
    tables
        A mapping from each time, in the order of the positions, to its costs. All must have the
        same states.

    Returns
    -------
    CostsByTime
        The costs, for `lc.measures.DynamicHamming`.
    """
    if not isinstance(tables, Mapping) or not tables:
        raise InputError("tables must map each time, in order, to its table of costs.")
    frames = {time: to_costs(costs).substitution for time, costs in tables.items()}
    states = next(iter(frames.values())).index
    for time, frame in frames.items():
        if set(frame.index) != set(states):
            raise InputError(
                f"The costs for time {time} have different states from those for the first time."
            )
    matrices = np.array([frame.loc[states, states] for frame in frames.values()])
    return _label_matrices(matrices, list(frames), states, "custom matrices")


def rates_by_time(
    seqs: Sequences, *, around: Literal["both", "previous", "next"] = "both"
) -> CostsByTime:
    """Derive Lesnard's costs from the transition rates into and out of each position.

    The cost of a and b at position t is 4 minus the rates from a to b and from b to a, between
    t - 1 and t and between t and t + 1. In R: `seqcost(method="TRATE", time.varying=TRUE)`.

    Parameters
    ----------
    seqs
        The sequences from which the weighted rates are estimated.
    around
        With "both", the first and last positions count their one neighbour twice. With "previous"
        or "next", the cost is 2 minus the rates between t and that neighbour.

    Returns
    -------
    CostsByTime
        The costs, for `lc.measures.DynamicHamming`.

    References
    ----------
    Lesnard (2010), Sociological Methods and Research.
    """
    validate_sequences(seqs)
    validate_choice("around", around, ("both", "previous", "next"))
    rates = to_proportions(count_transitions(seqs, by_position=True))
    symmetric_rates = np.pad(
        rates + rates.mT,
        ((1, 1), (0, 0), (0, 0)),
        "edge" if around == "both" and len(rates) else "constant",
    )
    incoming, outgoing = symmetric_rates[:-1], symmetric_rates[1:]
    description = "transition rates at each position"
    if around == "both":
        return _build_costs_by_time(seqs, incoming + outgoing, 4, description)
    return _build_costs_by_time(
        seqs, incoming if around == "previous" else outgoing, 2, description
    )


def smoothed_rates(seqs: Sequences, *, span: int = 3) -> CostsByTime:
    """Derive the costs of SADI's `dynhamming` from smoothed transition rates.

    The cost of a and b is 2 minus the smoothed rates from a to b and from b to a. The last
    position repeats the costs of the one before it.

    Parameters
    ----------
    seqs
        The sequences from which the weighted rates are estimated.
    span
        The rates from each position to the next are averaged over this many positions on either
        side, excluding positions at which the origin state does not occur.

    Returns
    -------
    CostsByTime
        The costs, for `lc.measures.DynamicHamming`.
    """
    validate_sequences(seqs)
    span = validate_count("span", span, minimum=0)
    counts = count_transitions(seqs, by_position=True)
    if not len(counts):
        raise InputError("Sequences of one position have no transitions.", hint="Use Hamming().")
    rates = to_proportions(counts)
    window_sums = np.array(
        [
            rates[max(0, position - span) : position + span + 1].sum(axis=0)
            for position in range(len(rates))
        ]
    )
    smoothed = to_proportions(np.concatenate([window_sums, window_sums[-1:]]))
    description = f"transition rates smoothed over ±{span} positions"
    return _build_costs_by_time(seqs, smoothed + smoothed.mT, 2, description)


def _build_costs_by_time(
    seqs: Sequences, rate_sums: FloatArray, max_cost: float, description: str
) -> CostsByTime:
    """Subtract `rate_sums` from `max_cost`, which is also the cost of the missing state."""
    states = seqs.alphabet.to_index(missing=seqs.has_missing)
    matrices = max_cost - rate_sums
    matrices[:, -1, :] = matrices[:, :, -1] = max_cost
    matrices = np.maximum(matrices, 0) * (1 - np.eye(matrices.shape[1]))
    matrices = matrices[:, : len(states), : len(states)]
    return _label_matrices(matrices, list(seqs.times), states, description)


def _label_matrices(
    matrices: FloatArray, times: list[Hashable], states: pd.Index, description: str
) -> CostsByTime:
    codes = np.indices((len(times), len(states))).reshape(2, -1)
    index = pd.MultiIndex([pd.Index(times), states], list(codes), names=["time", "state"])
    return CostsByTime(pd.DataFrame(matrices.reshape(-1, len(states)), index, states), description)
