"""Detect and repair violations of the triangle inequality: c(a, b) <= c(a, x) + c(x, b)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lifecourse._core.errors import warn
from lifecourse._core.formatting import format_value
from lifecourse.costs._matrix import Costs
from lifecourse.costs._user_defined import to_costs

_RELATIVE_TOLERANCE = 1e-12
_MAX_STATES_FOR_WARNING = 300  # the check is cubic, so larger tables are checked only on request


def triangle_violations(costs: Costs | pd.DataFrame) -> pd.DataFrame:
    """Find the pairs of states whose cost exceeds that of a path through a third state.

    With such costs, distances between sequences need not be a metric.

    Parameters
    ----------
    costs
        The substitution costs, or a table labelled by state.

    Returns
    -------
    pandas.DataFrame
        One row for each violation, largest first. The columns are the states `first` and `second`,
        their `cost`, the intermediate state `through` with the lowest total, and that total,
        `detour`.
    """
    table = to_costs(costs).substitution
    direct_costs = table.to_numpy()
    intermediates = np.array([(row[:, None] + direct_costs).argmin(axis=0) for row in direct_costs])
    codes = np.arange(len(direct_costs))
    path_costs = direct_costs[codes[:, None], intermediates] + direct_costs[intermediates, codes]
    excess = direct_costs - path_costs
    rows, columns = np.nonzero(np.triu(excess > _RELATIVE_TOLERANCE * direct_costs))
    order = np.argsort(-excess[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    return pd.DataFrame(
        {
            "first": table.index[rows],
            "second": table.index[columns],
            "cost": direct_costs[rows, columns],
            "through": table.index[intermediates[rows, columns]],
            "detour": path_costs[rows, columns],
        }
    )


def repair_triangle(costs: Costs | pd.DataFrame) -> Costs:
    """Lower each cost to that of the shortest path between its states, by Floyd-Warshall.

    Parameters
    ----------
    costs
        The substitution costs, or a table labelled by state.

    Returns
    -------
    Costs
        Substitution costs that satisfy the triangle inequality. Indel costs are unchanged.
    """
    costs = to_costs(costs)
    shortest = costs.substitution.to_numpy(copy=True)
    for intermediate in range(len(shortest)):
        np.minimum(shortest, shortest[:, [intermediate]] + shortest[intermediate], out=shortest)
    table = pd.DataFrame(shortest, *costs.substitution.axes)
    return replace(costs, substitution=table, description=f"{costs.description}, by shortest paths")


def warn_if_triangle_violated(costs: Costs) -> None:
    """Warn about the largest violation of the triangle inequality, if there is one."""
    if len(costs.substitution) > _MAX_STATES_FOR_WARNING:
        return
    violations = triangle_violations(costs)
    if violations.empty:
        return
    largest = violations.head(1).astype(object).iloc[0]
    warn(
        f"The costs break the triangle inequality: {format_value(largest['first'])} to "
        f"{format_value(largest['second'])} costs {largest['cost']:.4g}, but "
        f"{largest['detour']:.4g} through {format_value(largest['through'])}. Distances may then "
        "not be a metric; lc.costs.repair_triangle(costs) corrects that."
    )
