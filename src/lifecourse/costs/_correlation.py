"""Correlations between cost matrices."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray
from lifecourse.costs._matrix import Costs, get_costs_by_code
from lifecourse.costs._user_defined import to_costs
from lifecourse.data.alphabet import MISSING, Alphabet


@public
def correlation(
    costs: Mapping[Any, Costs | pd.DataFrame], *, diagonal: bool = False
) -> pd.DataFrame:
    """Compute Pearson's correlation between cost matrices, over the pairs of states.

    Parameters
    ----------
    costs
        A mapping from two or more names to substitution costs for the same states.
    diagonal
        Whether to include the zeros of the diagonal, as SADI's `corrsqm` does. That inflates the
        correlations.

    Returns
    -------
    pandas.DataFrame
        The correlations, labelled by name. Without `diagonal`, those of constant costs are NaN.
    """
    if not isinstance(costs, Mapping) or len(costs) < 2:
        raise InputError("costs must map two or more names to costs.")
    tables = [to_costs(table).substitution for table in costs.values()]
    largest_table = max(tables, key=lambda table: len(table) - (MISSING in table.index))
    alphabet = Alphabet([state for state in largest_table.index if state is not MISSING])
    cells = np.tril_indices(len(alphabet), 0 if diagonal else -1)
    values = np.array(
        [get_costs_by_code(table.to_numpy(), table.index, alphabet)[cells] for table in tables]
    )
    centered = values - values[:, :1]  # so that constant costs are exactly 0
    centered -= centered.sum(axis=1, keepdims=True) / max(1, len(cells[0]))
    return covariance_to_correlation(centered @ centered.T, list(costs))


def covariance_to_correlation(covariances: FloatArray, names: list[Any]) -> pd.DataFrame:
    """Return the correlations labelled by `names`, with NaN where a variance is 0."""
    standard_deviations = np.sqrt(np.maximum(np.diag(covariances), 0))
    scales = standard_deviations[:, None] * standard_deviations
    values = np.divide(covariances, scales, out=np.full(scales.shape, np.nan), where=scales > 0)
    return pd.DataFrame(np.clip(values, -1, 1), names, names)
