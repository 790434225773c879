"""Substitution costs that are specified in advance, and not estimated from the sequences."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values, suggest_choice
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_number, validate_type
from lifecourse.costs._matrix import Costs, build_costs, validate_cost_table
from lifecourse.data.alphabet import MISSING
from lifecourse.data.sequences import Sequences, validate_sequences


def constant(seqs: Sequences, value: float = 2, *, missing_cost: float | None = None) -> Costs:
    """Give every substitution the same cost.

    In R: `seqcost(method="CONSTANT")`. With `value=1` it is SADI's "flat".

    Parameters
    ----------
    seqs
        The sequences whose states label the costs.
    value
        The cost of substituting any state for another.
    missing_cost
        The cost of substituting the missing state. By default it is `value`.

    Returns
    -------
    Costs
        The substitution costs.
    """
    validate_sequences(seqs)
    value = validate_number("value", value, positive=True)
    missing_cost = value if missing_cost is None else validate_number("missing_cost", missing_cost)
    matrix = np.full((len(seqs.alphabet), len(seqs.alphabet)), value)
    return build_costs(seqs, matrix, f"a constant {value:g}", missing_cost=missing_cost)


def custom(
    frame: pd.DataFrame | Mapping[Any, Mapping[Any, float]], *, missing_cost: float | None = None
) -> Costs:
    """Define substitution costs with a table.

    Parameters
    ----------
    frame
        A symmetric table with a zero diagonal, whose rows and columns are labelled by state.
        Labels are matched to the data by name, so they can be in any order.
    missing_cost
        The cost of substituting the missing state. By default it is the maximum cost of any pair.

    Returns
    -------
    Costs
        The substitution costs.
    """
    if not isinstance(frame, pd.DataFrame | Mapping):
        raise InputError(
            f"Costs must be labelled by state, and a {type(frame).__name__} is not.",
            hint="Use a function of lc.costs, or "
            "pandas.DataFrame(matrix, index=states, columns=states).",
        )
    table = validate_cost_table(pd.DataFrame(frame))
    if missing_cost is not None:
        states = pd.Index([*(state for state in table.index if state is not MISSING), MISSING])
        table = table.reindex(index=states, columns=states)
        table.iloc[-1, :] = table.iloc[:, -1] = validate_number("missing_cost", missing_cost)
        table.iloc[-1, -1] = 0.0
    return Costs(table, "a custom matrix")


def from_table(table: pd.DataFrame, *, missing_cost: float | None = None) -> Costs:
    """Define substitution costs with a table that was read from a file.

    Parameters
    ----------
    table
        As in `custom`, except that the first column, and not the index, labels the rows.
    missing_cost
        As in `custom`.

    Returns
    -------
    Costs
        The substitution costs.
    """
    validate_type("table", table, pd.DataFrame, "lc.read_table(path)")
    return custom(table.set_index(table.columns[0]), missing_cost=missing_cost)


def to_costs(costs: Costs | pd.DataFrame) -> Costs:
    """Return `costs` unchanged, or convert a labelled table with `custom`."""
    return costs if isinstance(costs, Costs) else custom(costs)


def linear(seqs: Sequences) -> Costs:
    """Give the states at indices i and j of the alphabet the cost |i - j|. In SADI: "linear".

    Parameters
    ----------
    seqs
        The sequences whose alphabet orders the states.

    Returns
    -------
    Costs
        The substitution costs.
    """
    validate_sequences(seqs)
    indices = np.arange(len(seqs.alphabet), dtype=float)
    return build_costs(seqs, np.abs(indices[:, None] - indices), "distances in the order of states")


def state_values(seqs: Sequences) -> Costs:
    """Give the numeric states a and b the cost |a - b|. In SQ: `rawdistance`.

    Parameters
    ----------
    seqs
        Sequences whose states are all numbers.

    Returns
    -------
    Costs
        The substitution costs.
    """
    validate_sequences(seqs)
    values = pd.to_numeric(np.array(seqs.states, object), errors="coerce").astype(float)
    if not np.isfinite(values).all():
        state = seqs.states[int(np.isfinite(values).argmin())]
        raise InputError(
            f"The state {format_value(state)} is not a number.",
            hint="Recode it, or use costs.linear.",
        )
    differences = np.abs(values[:, None] - values)
    return build_costs(seqs, differences, "differences between the states' values")


@public
def features(table: pd.DataFrame, *, weights: Mapping[Any, float] | None = None) -> Costs:
    """Compute Gower's distance between the features of the states.

    Numbers and ordered categories contribute their absolute difference divided by their range, and
    other columns 0 if equal and 1 if not. In R: `seqcost(method="FEATURES")`.

    Parameters
    ----------
    table
        One row for each state, labelled by it, and one column for each feature. A missing value
        excludes that feature from the costs of that state.
    weights
        The weight of each feature, by column. The default is 1.

    Returns
    -------
    Costs
        The weighted mean of the contributions, from 0 to 1.

    References
    ----------
    Gower (1971), A general coefficient of similarity and some of its properties, Biometrics.
    """
    validate_type("table", table, pd.DataFrame, "pandas.DataFrame(features, index=states)")
    weights = weights or {}
    if unknown_names := [name for name in weights if name not in table.columns]:
        raise InputError(
            f"weights names {format_value(unknown_names[0])}, which is not a column of table.",
            hint=suggest_choice(unknown_names[0], table.columns),
        )
    difference_sums, weight_sums = np.zeros((2, len(table), len(table)))
    for name, column in table.items():
        weight = validate_number(f"weights[{format_value(name)}]", weights.get(name, 1))
        is_observed = column.notna().to_numpy()
        pair_weights = weight * (is_observed[:, None] & is_observed)
        difference_sums += pair_weights * _compute_feature_differences(column)
        weight_sums += pair_weights
    if (weight_sums == 0).any():
        pair = table.index[np.argwhere(weight_sums == 0)[0]]
        raise InputError(
            f"The pair {format_values(pair)} has no feature in common.",
            hint="Fill in the missing values.",
        )
    distances = pd.DataFrame(difference_sums / weight_sums, table.index, table.index)
    return Costs(distances, "the states' features")


def _compute_feature_differences(column: pd.Series) -> FloatArray:
    """Return the difference, from 0 to 1, between each two values of one feature."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        column = column.cat.codes.where(column.notna())
    if not pd.api.types.is_numeric_dtype(column):
        codes = pd.factorize(column)[0]
        return np.asarray(codes[:, None] != codes, float)
    numbers = column.astype(float)
    scaled = (numbers / ((numbers.max() - numbers.min()) or 1)).fillna(0).to_numpy()
    return np.asarray(np.abs(scaled[:, None] - scaled))
