"""The complete cases of a hazard model, its standardised columns, and its memory requirement."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.typing import FloatArray
from lifecourse._parsing.categories import normalize_categories
from lifecourse._sample.design import SampleDesign
from lifecourse._sample.groups import Groups
from lifecourse._stats.formula import Terms, get_term_variables
from lifecourse._stats.model_matrix import (
    ModelMatrix,
    ModelSpecification,
    build_model_matrix,
    find_complete_rows,
)
from lifecourse._stats.standardization import Standardization
from lifecourse.survival._data.alignment import PerRow
from lifecourse.survival._data.histories import Histories, validate_has_events

# Besides copies of the model matrix, a computation holds vectors with a value for each row, and
# square matrices with a row for each parameter. The counts were measured with tracemalloc.
_VECTOR_COUNT = 32
_SQUARE_MATRIX_COUNT = 12
_CONSTRUCTION_COPY_COUNT = 4.125  # the rank check: four float copies and a boolean one


@dataclass(frozen=True, eq=False)
class CompleteCases:
    """The rows that have a value for every variable, stratum and frailty group.

    Attributes
    ----------
    groups
        The rows' strata or frailty groups. Without any, all rows are in one unnamed group.
    terms
        The terms, or None if the model has only a baseline.
    """

    data: Histories
    groups: Groups
    terms: Terms | None


@dataclass(frozen=True, eq=False)
class HazardModelData:
    """The complete cases, with their standardised model matrix `x`."""

    data: Histories
    groups: Groups
    specification: ModelSpecification
    standardization: Standardization
    x: FloatArray

    def build_columns(self, variables: pd.DataFrame) -> FloatArray:
        """Return the standardised columns for other values of the variables."""
        return self.standardization.transform(self.specification.build_columns(variables))


def select_complete_cases(
    data: Histories,
    terms: Terms | None,
    grouping: Mapping[str, PerRow] | None = None,
    time_columns: Collection[Hashable] = (),
) -> CompleteCases:
    """Normalise the variables' labels, and exclude the rows with a missing value.

    `grouping` holds the strata or the frailty groups under their parameter's name.
    `time_columns` names the columns of time that the terms may use.
    """
    names = get_model_variables(data, terms)
    _validate_not_outcome(data, [name for name in names if name not in time_columns])
    table = data.table.copy(deep=False)
    notes = list(data.notes)
    for name in names:
        table[name], column_notes = normalize_categories(table[name])
        notes += column_notes
    data = replace(data, table=table, notes=tuple(notes))
    groups = Groups(None, [None], np.zeros(len(data), np.intp))
    for parameter, values in (grouping or {}).items():
        if values is not None:
            data, groups = data.group_rows(values, parameter)

    terms = terms if names else None
    is_complete = groups.codes >= 0
    if terms is not None:
        is_complete &= find_complete_rows(table, terms)
    if not is_complete.all():
        incomplete_names = [name for name in names if table[name].hasnans]
        if (groups.codes < 0).any() and groups.name not in incomplete_names:
            incomplete_names.append(groups.name)
        data = data.exclude_rows(~is_complete, f"with a blank in {format_values(incomplete_names)}")
        groups = groups.select(is_complete)
    validate_has_events(data)
    return CompleteCases(data, groups, terms)


def build_model_data(cases: CompleteCases, peak_row_count: float) -> HazardModelData:
    """Check the memory of the whole fit, then build and standardise the model matrix.

    `peak_row_count` is the largest number of model-matrix rows that the fit holds at one time.
    """
    data = cases.data
    if cases.terms is None:
        matrix = ModelMatrix.from_no_terms(data.table)
    else:
        peak_row_count = max(peak_row_count, _CONSTRUCTION_COPY_COUNT * len(data))
        matrix = build_model_matrix(
            data.table,
            cases.terms,
            np.ones(len(data), bool),
            data.format_rows,
            partial(estimate_bytes, len(data), peak_row_count),
        )
    standardization, x = Standardization.fit_transform(matrix.values)
    return HazardModelData(data, cases.groups, matrix.specification, standardization, x)


def estimate_bytes(row_count: int, peak_row_count: float, column_count: int) -> float:
    """Return the memory of a step on `row_count` rows that holds `peak_row_count` matrix rows."""
    matrix_cells = (peak_row_count + _SQUARE_MATRIX_COUNT * column_count) * column_count
    return 8.0 * (matrix_cells + _VECTOR_COUNT * row_count)


def count_workspace_rows(design: SampleDesign) -> int:
    """Return the temporary matrix rows of the information, or else of the robust covariance."""
    if design.cluster_codes is not None:  # `ClusterDf` decomposes the columns' variance
        return 2 * len(design) + 3 * (int(design.cluster_codes.max()) + 1)
    return 3 * len(design) if design.needs_robust_covariance else len(design)


def get_model_variables(
    data: Histories, terms: Terms | None, extra_columns: Collection[Hashable] = ()
) -> list[Hashable]:
    """Return the columns that `terms` use, among those of the table and `extra_columns`."""
    columns = [*data.table.columns, *extra_columns]
    is_empty = isinstance(terms, str | list) and terms in ("", "1", []) and terms not in columns
    if terms is None or is_empty:
        return []
    people = data.source_people
    if people is None or not people.varying_columns:
        return get_term_variables(_build_header(columns), terms)
    dropped_columns = [name for name in people.varying_columns if name not in columns]
    names = get_term_variables(_build_header([*columns, *dropped_columns]), terms)
    people.validate_not_varying([name for name in names if name in dropped_columns], "terms")
    return names


def _build_header(columns: list[Hashable]) -> pd.DataFrame:
    """Return a table of 0 rows, against which terms can be parsed."""
    return pd.DataFrame(np.empty((0, len(columns))), None, pd.Index(columns, tupleize_cols=False))


def _validate_not_outcome(data: Histories, names: list[Hashable]) -> None:
    for role in ("stop", "event"):
        if data.roles[role] in names:
            raise InputError(
                t"The terms use {format_value(data.roles[role])}, which is {Argument(role)} and "
                t"therefore part of the outcome.",
                hint="For an effect that changes with time, split the rows with split_episodes "
                "and use its 'interval', or use 'period' in discrete_time.",
            )
