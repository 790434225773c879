"""Join a user's values to rows at risk, by column name, row label, id or position."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lifecourse._core.column_errors import ColumnNotFoundError
from lifecourse._core.errors import InputError
from lifecourse._core.typing import IndexArray
from lifecourse._parsing.frames import find_column
from lifecourse._sample.design import SampleDesign
from lifecourse._sample.from_table import normalize_ids
from lifecourse._sample.people import People

type PerRow = Any
"""A column name, a Series indexed by row or by id, a typology, or one value for each row."""

DERIVED_INDEX_NAME = "row_at_risk"
"""The index name of a table that this package derived, which distinguishes it from a user's."""


def is_column_name(values: PerRow) -> bool:
    """Return whether `values` is a scalar, as opposed to a collection or a typology."""
    return not (pd.api.types.is_list_like(values) or hasattr(values, "labels"))


@dataclass(frozen=True, eq=False)
class RowAligner:
    """The join rules for the rows of `table`. The fields are those of `Histories`."""

    table: pd.DataFrame
    roles: Mapping[str, Hashable]
    source_index: pd.Index
    source_rows: IndexArray
    source_people: People | None

    def align(self, values: PerRow, parameter: str) -> pd.Series:
        """Return one value for each row. A typology, a mapping or a Series by id joins by id."""
        if is_column_name(values):
            return self._get_column(values, parameter)
        if not isinstance(values, pd.Series | Mapping) and not hasattr(values, "labels"):
            if len(values) == len(self.source_index) != len(self.table):
                values = pd.Series(values).iloc[self.source_rows].array
            return self._align_by_row_label(values, parameter)
        is_derived = isinstance(values, pd.Series) and values.index.name == DERIVED_INDEX_NAME
        if is_derived and len(values) > max(len(self.source_index), len(self.table)):
            raise InputError(
                f"{parameter} is a column of other rows at risk.", hint="Take it from .table."
            )
        if "id" in self.roles and not self._is_indexed_by_row(values):
            return self._align_by_id(values, parameter)
        if isinstance(values, pd.Series) and values.index.equals(self.source_index):
            return values.iloc[self.source_rows].set_axis(self.table.index)
        return self._align_by_row_label(values, parameter)

    def _get_column(self, name: Hashable, parameter: str) -> pd.Series:
        try:
            return self.table[find_column(self.table.columns.tolist(), name, parameter)]
        except ColumnNotFoundError:
            if self.source_people is not None:
                self.source_people.validate_not_varying(name, parameter)
            raise

    def _is_indexed_by_row(self, values: PerRow) -> bool:
        """Return whether `values` is a Series whose index holds row labels, not ids."""
        if not isinstance(values, pd.Series):
            return False
        index_name = values.index.name
        has_row_labels = any(map(values.index.equals, (self.source_index, self.table.index)))
        if self.source_people is None:
            is_table_column = has_row_labels or values.name in self.table
            return index_name == self.source_index.name and is_table_column
        # The rows are derived, and a column of the user's person table can have the same length.
        return index_name == DERIVED_INDEX_NAME or (
            index_name is None and has_row_labels and len(values) != len(self.source_people)
        )

    def _align_by_row_label(self, values: PerRow, parameter: str) -> pd.Series:
        """Join `values` as if each row were a person whose id is the row label."""
        role_columns = [name for role, name in self.roles.items() if role != "cluster"]
        design = SampleDesign.from_row_count(len(self.table))
        rows = People(self.table.index, design, self.table.drop(columns=role_columns))
        return rows.align(values, parameter)

    def _align_by_id(self, values: PerRow, parameter: str) -> pd.Series:
        if self.source_people and isinstance(values, pd.Series) and values.index.name is None:
            # Row numbers could be mistaken for the ids of the people who were not excluded.
            values = self.source_people.align(values, parameter)
        codes, ids = pd.factorize(normalize_ids(self.table[self.roles["id"]]))
        return People.from_ids(ids).align(values, parameter).iloc[codes].set_axis(self.table.index)
