"""The split statistics, computed by their definitions for a mask of the rows on the left."""

from itertools import combinations

import numpy as np
from scipy import integrate, stats

TIME_WEIGHT_EXPONENTS = {"log_rank": 0, "tarone_ware": 0.5, "gehan": 1}


def list_left_masks(codes, ordered):
    """Return every split of `codes`, in which -1 is a missing value."""
    levels = np.unique(codes)
    if ordered:
        return [mask for cut in levels for mask in (codes <= cut, (codes <= cut) & (codes >= 0))]
    subsets = (subset for count in range(1, len(levels)) for subset in combinations(levels, count))
    return [np.isin(codes, subset) for subset in subsets]


def _iterate_risk_sets(table):
    """Yield, for each event time, masks of the rows at risk and of those with the event."""
    start, stop, event = (table[name].to_numpy() for name in ("start", "stop", "event"))
    for time in np.unique(stop[event == 1]):
        yield (start < time) & (time <= stop), (stop == time) & (event == 1)


def compute_exposure(table, weights):
    return sum(
        is_at_risk * weights[has_event].sum() / weights[is_at_risk].sum()
        for is_at_risk, has_event in _iterate_risk_sets(table)
    )


def compute_deviance_gain(table, weights, left):
    events = weights * table["event"].to_numpy()
    exposure = weights * compute_exposure(table, weights)

    def compute_log_likelihood(rows):
        event_count = events[rows].sum()
        return event_count * np.log(event_count / exposure[rows].sum()) if event_count else 0

    split_likelihood = compute_log_likelihood(left) + compute_log_likelihood(~left)
    return 2 * (split_likelihood - compute_log_likelihood(left | ~left))


def compute_rank_statistic(table, weights, left, method):
    score = variance = 0
    for is_at_risk, has_event in _iterate_risk_sets(table):
        n, d = weights[is_at_risk].sum(), weights[has_event].sum()
        proportion = weights[is_at_risk & left].sum() / n
        time_weight = n ** TIME_WEIGHT_EXPONENTS[method]
        score += time_weight * (weights[has_event & left].sum() - d * proportion)
        if n > 1:
            variance += time_weight**2 * d * proportion * (1 - proportion) * (n - d) / (n - 1)
    return score**2 / variance if variance > 1e-9 else 0


def compute_frailty_log_likelihood(groups, events, row_rates, exposure, variance):
    """Integrate numerically over each group's frailty."""
    distribution = stats.gamma(1 / variance, scale=variance)

    def evaluate_integrand(frailty, event_count, expected):
        return frailty**event_count * np.exp(-frailty * expected) * distribution.pdf(frailty)

    total = np.log(row_rates[events == 1]).sum()
    for group in np.unique(groups):
        totals = (events[groups == group].sum(), (row_rates * exposure)[groups == group].sum())
        integral, _ = integrate.quad(evaluate_integrand, 0, np.inf, totals, epsabs=0, epsrel=1e-9)
        total += np.log(integral)
    return total


def compute_g_squared(states, weights, left):
    table = np.array(
        [
            [weights[(states == state) & side].sum() for state in set(states)]
            for side in (left, ~left)
        ]
    )
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return 2 * (table[table > 0] * np.log(table[table > 0] / expected[table > 0])).sum()


def list_subtrees(nodes, number=1):
    """Return the number of splits and the total gain of every subtree."""
    if nodes[number].split is None:
        return [(0, 0.0)]
    return [(0, 0.0)] + [
        (1 + left_count + right_count, nodes[number].gain + left_gain + right_gain)
        for left_count, left_gain in list_subtrees(nodes, 2 * number)
        for right_count, right_gain in list_subtrees(nodes, 2 * number + 1)
    ]
