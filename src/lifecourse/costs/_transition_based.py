"""Substitution costs from the transition matrix: from its rates, or from its row profiles."""

from typing import Literal, get_args

import numpy as np

from lifecourse._core.numeric import to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_choice, validate_number
from lifecourse.costs._matrix import Costs, build_costs
from lifecourse.data.counts import count_transitions
from lifecourse.data.sequences import Sequences, validate_sequences

ProfileKind = Literal["percentages", "relative_residuals", "pearson_residuals", "chi_square"]


@public
def transition_rates(
    seqs: Sequences, *, lag: int = 1, stays: bool = True, missing_cost: float = 2
) -> Costs:
    """Give the states a and b the cost 2 - p(b | a) - p(a | b), from the transition rates.

    A state with no outgoing transitions has rates of 0. Transitions into a gap count in the
    totals, as in TraMineR. In R: `seqcost(method="TRATE")`; in SADI: `t2s`.

    Parameters
    ----------
    seqs
        The sequences from which the weighted rates are estimated.
    lag
        The number of positions between the two states.
    stays
        Whether transitions from a state to itself count in its total. `False` is SADI's `dropdiag`.
    missing_cost
        The cost of substituting the missing state.

    Returns
    -------
    Costs
        The substitution costs, from 0 to 2.

    References
    ----------
    Studer and Ritschard (2016), Journal of the Royal Statistical Society A.
    """
    rates = to_proportions(_compute_transition_matrix(seqs, lag=lag, stays=stays))
    return build_costs(
        seqs,
        2 - (rates + rates.T),
        _format_description("transition rates", lag=lag, stays=stays),
        missing_cost=validate_number("missing_cost", missing_cost),
    )


def joint_rates(seqs: Sequences, *, cost: Literal["mean", "min", "max"] = "mean") -> Costs:
    """Derive costs from the joint proportions of transitions.

    With p(a, b) the proportion of all adjacent pairs that go from a to b, each direction costs
    2 (1 - p). In SQ: `meanprobdistance`, `minprobdistance` and `maxprobdistance`.

    Parameters
    ----------
    seqs
        The sequences from which the weighted proportions are estimated.
    cost
        Whether to take the mean, the minimum or the maximum of the two directions.

    Returns
    -------
    Costs
        The substitution costs. The missing state costs 2.
    """
    validate_choice("cost", cost, ("mean", "min", "max"))
    counts = _compute_transition_matrix(seqs)[:-1, :-1]
    directed_costs = 2 - 2 * to_proportions(counts.ravel()).reshape(counts.shape)
    if cost == "mean":
        matrix = (directed_costs + directed_costs.T) / 2
    else:
        matrix = (np.minimum if cost == "min" else np.maximum)(directed_costs, directed_costs.T)
    description = f"the {cost} of the joint shares of transitions"
    return build_costs(seqs, matrix, description, missing_cost=2)


@public
def profiles(
    seqs: Sequences,
    kind: ProfileKind = "percentages",
    *,
    by: Literal["row", "column", "both"] = "row",
    lag: int = 1,
    stays: bool = True,
) -> Costs:
    """Compute the Euclidean distance between the states' profiles in the transition matrix.

    These are the `pct`, `relres`, `pearson` and `chisq` of SADI's `sdmksubs`; call `.scaled()` on
    the result for its range of 0 to 1.

    Parameters
    ----------
    seqs
        The sequences whose weighted transitions are counted.
    kind
        With n the counts and E those expected under independence, a profile holds the proportions
        of its total ("percentages"), (n - E) / E, (n - E) / sqrt(E), or the proportions divided by
        the square root of the other margin ("chi_square").
    by
        Whether to compare destinations ("row"), origins ("column"), or "both", as the square root
        of the sum of the two squared distances.
    lag, stays
        As in `transition_rates`.

    Returns
    -------
    Costs
        The substitution costs. The missing state has the maximum cost of any pair.
    """
    validate_choice("kind", kind, get_args(ProfileKind))
    validate_choice("by", by, ("row", "column", "both"))
    counts = _compute_transition_matrix(seqs, lag=lag, stays=stays)[:-1, :-1]
    counts = counts / seqs.people.design.get_weight_scale()  # two kinds depend on the total count
    tables = {"row": [counts], "column": [counts.T], "both": [counts, counts.T]}[by]
    points = np.hstack([_compute_row_profiles(table, kind) for table in tables])
    method = f"{kind.replace('_', ' ')} of transitions by {by}"
    description = _format_description(method, lag=lag, stays=stays)
    return build_costs(seqs, _compute_euclidean_distances(points), description)


def future(seqs: Sequences, *, lag: int = 1, missing_cost: float = 2) -> Costs:
    """Compute the chi-square distance between the distributions that follow two states.

    In R: `seqcost(method="FUTURE")`.

    Parameters
    ----------
    seqs
        The sequences from which the weighted distributions are estimated.
    lag
        The number of positions after the state at which the distribution is taken.
    missing_cost
        The cost of substituting the missing state.

    Returns
    -------
    Costs
        The substitution costs.

    References
    ----------
    Studer and Ritschard (2016), Journal of the Royal Statistical Society A.
    """
    rates = to_proportions(_compute_transition_matrix(seqs, lag=lag))
    points = _divide_or_zero(rates, np.sqrt(rates.sum(axis=0)))
    return build_costs(
        seqs,
        _compute_euclidean_distances(points),
        _format_description("the similarity of futures", lag=lag),
        missing_cost=validate_number("missing_cost", missing_cost),
    )


def _compute_transition_matrix(seqs: Sequences, *, lag: int = 1, stays: bool = True) -> FloatArray:
    """Return the weighted transition counts, with the missing state last."""
    validate_sequences(seqs)
    counts = count_transitions(seqs, lag=lag)
    if not stays:
        np.fill_diagonal(counts, 0)
    return counts


def _format_description(method: str, *, lag: int, stays: bool = True) -> str:
    description = method
    if lag > 1:
        description += f" at lag {lag}"
    if not stays:
        description += " without stays"
    return description


def _compute_row_profiles(counts: FloatArray, kind: ProfileKind) -> FloatArray:
    column_totals = counts.sum(axis=0)
    if kind == "percentages":
        return to_proportions(counts)
    if kind == "chi_square":
        return _divide_or_zero(to_proportions(counts), np.sqrt(column_totals))
    expected = counts.sum(axis=1, keepdims=True) * to_proportions(column_totals)
    scales = expected if kind == "relative_residuals" else np.sqrt(expected)
    return _divide_or_zero(counts - expected, scales)


def _divide_or_zero(numerators: FloatArray, denominators: FloatArray) -> FloatArray:
    """Return 0 where the denominator is 0, so that a state that never occurs contributes 0."""
    return np.divide(
        numerators, denominators, out=np.zeros_like(numerators), where=denominators > 0
    )


def _compute_euclidean_distances(points: FloatArray) -> FloatArray:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(points, points))
