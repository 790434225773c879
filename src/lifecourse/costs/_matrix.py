"""The substitution cost matrix, labelled by state, and its conversion to state codes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.result import Result
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_number
from lifecourse.data.alphabet import MISSING, Alphabet
from lifecourse.data.sequences import Sequences

type Indel = float | Mapping[Any, float] | pd.Series
"""One cost for inserting or deleting any state, or one for each state."""


@dataclass(frozen=True, eq=False, repr=False)
class Costs(Result):
    """Substitution costs, labelled by state.

    Attributes
    ----------
    substitution
        A symmetric table with a zero diagonal. If the data have gaps, `lc.MISSING` labels the last
        row and column. Without that label, the missing state has the maximum cost of any pair.
    description
        The method that produced the costs.
    indel
        The cost of inserting or deleting each state, for the methods that derive one.
    """

    substitution: pd.DataFrame
    description: str
    indel: pd.Series | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "substitution", validate_cost_table(self.substitution))

    def to_document(self) -> Document:
        """Return the substitution costs, with any indel costs as the last column."""
        table = self.substitution.rename_axis(index=None, columns=None)
        if self.indel is not None:
            table = pd.concat([table, self.indel.rename("(indel)")], axis=1)
        return Document(f"Costs: {self.description}", [Table("substitution", table)])

    def for_alphabet(self, alphabet: Alphabet) -> FloatArray:
        """Return the costs by state code.

        Parameters
        ----------
        alphabet
            The states, each of which must have costs.

        Returns
        -------
        numpy.ndarray
            A square matrix in the order of `alphabet`, with the missing state last.
        """
        table = validate_cost_table(self.substitution)  # again, since the DataFrame is mutable
        return get_costs_by_code(table.to_numpy(), table.index, alphabet)

    def scaled(self) -> Costs:
        """Scale the costs to the range 0 to 1, as SADI does.

        Returns
        -------
        Costs
            The substitution and indel costs, divided by the maximum substitution cost.
        """
        max_cost = float(self.substitution.to_numpy().max()) or 1.0
        indel = None if self.indel is None else self.indel / max_cost
        return Costs(self.substitution / max_cost, f"{self.description}, scaled to 0-1", indel)

    def default_indel(self) -> Indel:
        """Return the indel cost that a measure uses by default.

        Returns
        -------
        float or pandas.Series
            `indel` if it is set, and otherwise half the maximum substitution cost, as in TraMineR.
        """
        if self.indel is not None:
            return self.indel
        return float(self.substitution.to_numpy().max()) / 2 or 1.0


def build_costs(
    seqs: Sequences,
    matrix: FloatArray,
    description: str,
    *,
    missing_cost: float | None = None,
    indel: FloatArray | None = None,
) -> Costs:
    """Label a matrix that is indexed by the state codes of `seqs`.

    The missing state costs `missing_cost`. By default it has the costs in the last row of `matrix`
    or, if `matrix` has no row for it, the maximum cost.
    """
    labels = seqs.alphabet.to_index(missing=seqs.has_missing)
    label_count = len(labels)
    state_count = len(seqs.alphabet)
    if missing_cost is None and len(matrix) == state_count:
        missing_cost = float(np.triu(matrix, 1).max())
    if missing_cost is not None:
        matrix = np.pad(matrix[:state_count, :state_count], (0, 1), constant_values=missing_cost)
    upper = np.triu(matrix[:label_count, :label_count], 1)  # mirrored, so that symmetry is exact
    indels = None if indel is None else pd.Series(indel[:label_count], labels, name="indel")
    return Costs(pd.DataFrame(upper + upper.T, labels, labels), description, indels)


def get_costs_by_code(values: FloatArray, states: pd.Index, alphabet: Alphabet) -> FloatArray:
    """Reorder a cost matrix, or a stack of them, from `states` to the codes of `alphabet`."""
    indices = _get_state_indices(states, alphabet)
    if omitted_states := _find_omitted_states(indices, alphabet):
        raise InputError(
            f"The costs leave out the state {format_values(omitted_states)}, so the pair "
            f"{format_value(omitted_states[0])}, {format_value(states[0])} has no cost. They cover "
            f"{format_values(states, max_count=12)}.",
            hint="Add a row and a column for each state.",
        )
    # The extra row and column, at index -1, give an unlabelled missing state the maximum cost.
    padded = np.zeros((*values.shape[:-2], len(states) + 1, len(states) + 1))
    padded[..., :-1, :-1] = values
    padded[..., -1, :-1] = padded[..., :-1, -1] = values.max(axis=(-2, -1))[..., None]
    return np.ascontiguousarray(padded[..., indices[:, None], indices])


def get_indels_by_code(indel: Indel, alphabet: Alphabet) -> FloatArray:
    """Return the indel cost of each code. By default the missing state has the maximum."""
    if not isinstance(indel, pd.Series):
        return np.full(len(alphabet) + 1, indel)
    indices = _get_state_indices(indel.index, alphabet)
    if omitted_states := _find_omitted_states(indices, alphabet):
        raise InputError(
            f"indel leaves out the state {format_values(omitted_states)}.",
            hint="Give a cost for each state.",
        )
    return np.append(indel.to_numpy(), indel.max())[indices]


def reindex_by_code(table: pd.DataFrame, alphabet: Alphabet, *, rows: bool = True) -> FloatArray:
    """Order the columns of `table`, and if `rows` its rows, by state code; 0 for omitted states."""
    values = np.pad(table.to_numpy(float), (0, 1))[:, _get_state_indices(table.columns, alphabet)]
    return values[_get_state_indices(table.index, alphabet)] if rows else values[:-1]


def _get_state_key(label: object) -> object:
    return label if label is MISSING else format_label(label)


def _get_state_indices(labels: pd.Index, alphabet: Alphabet) -> IndexArray:
    """Return the index in `labels` of each state and then of the missing state, or -1."""
    index_by_key = {_get_state_key(label): index for index, label in enumerate(labels.tolist())}
    states = (*alphabet.states, MISSING)
    return np.array([index_by_key.get(_get_state_key(state), -1) for state in states])


def _find_omitted_states(indices: IndexArray, alphabet: Alphabet) -> list[Any]:
    """Return the states that `_get_state_indices` did not find, other than the missing state."""
    return [alphabet.states[code] for code in np.flatnonzero(indices[:-1] < 0)]


def validate_indel(indel: Indel) -> Indel:
    """Return `indel` as one positive number, or as a Series of them by state."""
    if isinstance(indel, Mapping | pd.Series):
        costs = {
            state: validate_number(f"indel[{format_value(state)}]", cost, positive=True)
            for state, cost in indel.items()
        }
        return pd.Series(list(costs.values()), pd.Index(list(costs), name="state"), name="indel")
    if pd.api.types.is_list_like(indel):
        raise InputError(
            "indel must be one number, or a mapping by state such as {'A': 1, 'B': 2}."
        )
    return validate_number("indel", indel, positive=True)


def validate_cost_table(table: pd.DataFrame) -> pd.DataFrame:
    """Validate the labels and costs of `table`, and return it with its columns in row order."""
    row_keys = [_get_state_key(label) for label in table.index.tolist()]
    column_keys = [_get_state_key(label) for label in table.columns.tolist()]
    if not row_keys or any(len(set(keys)) < len(keys) for keys in (row_keys, column_keys)):
        raise InputError("The costs must name each state once in the rows and once in the columns.")
    if unmatched_keys := sorted(set(row_keys) ^ set(column_keys), key=str):
        raise InputError(
            f"The costs have a row or a column for {format_values(unmatched_keys)}, but not both.",
            hint="Label rows and columns with the same states; for a table from a file, use "
            ".set_index() first.",
        )
    column_by_key = {key: index for index, key in enumerate(column_keys)}
    cells = table.to_numpy()[:, [column_by_key[key] for key in row_keys]]
    states = table.index.rename("state")
    return pd.DataFrame(validate_cost_values(cells, states), states, states)


def validate_cost_values(cells: AnyArray, states: pd.Index) -> FloatArray:
    """Validate a cost matrix, or a stack of them, and return it as exactly symmetric floats."""
    values = np.asarray(pd.to_numeric(cells.ravel(), errors="coerce"), float).reshape(cells.shape)
    is_asymmetric = ~np.isclose(values, values.mT, rtol=1e-12, atol=0)
    violations = {
        "must be a finite number, 0 or more": ~(np.isfinite(values) & (values >= 0)),
        "must be 0, since they are the same state": (values != 0) & np.eye(len(states), dtype=bool),
        "must be the same in both directions": is_asymmetric,
    }
    for requirement, is_violated in violations.items():
        if is_violated.any():
            *time, row, column = np.argwhere(is_violated)[0]
            actual = format_value(cells[*time, row, column])
            if is_violated is is_asymmetric:
                actual += f" and, in reverse, {format_value(cells[*time, column, row])}"
            raise InputError(
                f"The cost of the pair {format_values(states[[row, column]])} {requirement}, but "
                f"is {actual}.",
                hint="Correct it.",
            )
    return np.maximum(values, values.mT)
