"""Join a Series to people by id, and never mistake the row labels of a table for ids."""

from dataclasses import dataclass

import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_values
from lifecourse._core.labels import get_label_indices
from lifecourse._core.typing import IndexArray

_INDEX_HINT = "Index it by id, as in table.set_index('id')['column'], or name a column."


@dataclass(frozen=True, eq=False)
class IdAligner:
    """The ids to align to, with the covariates and source row labels that resolve ambiguity."""

    ids: pd.Index
    covariates: pd.DataFrame
    row_labels: pd.Index | None

    def align(self, values: pd.Series, parameter: str) -> pd.Series:
        """Return the value of each id, in order. `values` is the argument of `parameter`."""
        if values.index.equals(self.ids):
            return values.set_axis(self.ids)
        if self._is_source_column(values):
            return pd.Series(self.covariates[values.name])
        if values.index.has_duplicates:
            duplicate_ids = values.index[values.index.duplicated()].unique()
            raise InputError(
                f"{parameter} has several values for id {format_values(duplicate_ids)}.",
                hint=_INDEX_HINT,
            )
        indices = get_label_indices(values.index, self.ids)
        if (indices < 0).any():
            raise InputError(
                f"{parameter} has no value for id {format_values(self.ids[indices < 0])}.",
                hint=_INDEX_HINT,
            )
        if self._is_ambiguous(values, indices):
            raise InputError(
                f"{parameter} has an index with no name, which could hold ids or the table's row "
                "numbers.",
                hint=f"{_INDEX_HINT} If it holds ids, say so with .rename_axis('id').",
            )
        return values.iloc[indices].set_axis(self.ids)

    def _is_ambiguous(self, values: pd.Series, id_indices: IndexArray) -> bool:
        """Return whether an index that has every id, at `id_indices`, could hold row labels."""
        if self.row_labels is None or values.index.name is not None:
            return False
        is_covariate = values.name in self.covariates.columns
        if is_covariate and self._equals_covariate(values.iloc[id_indices]):
            return False
        if len(values) == len(self.ids) and not is_covariate:  # the labels are exactly the ids
            return False
        if (row_indices := self._get_row_label_indices(values)) is not None:
            return bool((row_indices != id_indices).any())
        return values.index.equals(pd.RangeIndex(len(values)))

    def _get_row_label_indices(self, values: pd.Series) -> IndexArray | None:
        """Return each person's position in `values` if it could be indexed by row labels."""
        if self.row_labels is None or values.index.name is not None or not values.index.is_unique:
            return None
        indices = values.index.get_indexer(self.row_labels)
        return indices if (indices >= 0).all() else None

    def _is_source_column(self, values: pd.Series) -> bool:
        """Return whether `values` is an unchanged column of the source table."""
        if values.index.name is not None or values.name not in self.covariates.columns:
            return False
        indices = self._get_row_label_indices(values)
        candidates = [values] if indices is None else [values, values.iloc[indices]]
        return any(self._equals_covariate(candidate) for candidate in candidates)

    def _equals_covariate(self, values: pd.Series) -> bool:
        """Return whether `values`, in row order, equal the covariate of the same name."""
        covariate = self.covariates[values.name]
        return len(values) == len(self.ids) and values.set_axis(self.ids).equals(covariate)
