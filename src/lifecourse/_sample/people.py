"""The people of a sample: their ids, sampling design and covariates."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value, format_values, suggest_choice
from lifecourse._core.labels import factorize_sorted, format_label, get_label_indices
from lifecourse._core.messages import Argument
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._parsing.frames import convert_column
from lifecourse._parsing.label_matching import fold_label
from lifecourse._sample.alignment import IdAligner
from lifecourse._sample.design import SampleDesign
from lifecourse._sample.groups import Groups, is_variable_list

PerPerson = Any
"""A covariate's name, a Series or mapping by id, a typology, or one value for each row."""


@dataclass(frozen=True, eq=False)
class People:
    """Unique ids, with their sampling design and covariates.

    If the ids came from a column, `row_labels` holds each person's label in the table's index.
    `varying_columns` maps each column that was dropped because it varies within a person to an id
    for which it does.
    """

    ids: pd.Index
    design: SampleDesign
    covariates: pd.DataFrame
    row_labels: pd.Index | None = None
    varying_columns: Mapping[Hashable, Hashable] = field(default_factory=dict)

    @classmethod
    def from_ids(cls, ids: pd.Index, covariates: pd.DataFrame | None = None) -> Self:
        """Return unweighted people. Raise `InputError` if an id is missing or duplicated."""
        if ids.name is None:
            ids = ids.rename("id")
        _validate_ids(ids)
        table = pd.DataFrame(index=ids) if covariates is None else covariates.set_axis(ids)
        return cls(ids, SampleDesign.from_row_count(len(ids)), table)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def weights(self) -> FloatArray:
        """Each row's weight, as provided."""
        return self.design.weights

    def with_weights(self, weights: PerPerson, *, frequencies: bool = False) -> Self:
        """Return the same people with `weights`, or unweighted if it is None."""
        values = None if weights is None else self.align(weights, "weights")
        return replace(self, design=self.design.with_weights(values, frequencies=frequencies))

    def with_covariates(self, columns: pd.DataFrame | Mapping[Any, PerPerson]) -> Self:
        """Return the same people with the covariates in `columns` added or replaced."""
        if not isinstance(columns, pd.DataFrame | Mapping):
            raise InputError("columns must be a DataFrame indexed by id, or a mapping by name.")
        covariates = self.covariates.copy(deep=False)
        for name, values in columns.items():
            covariates[name] = self.align(values, f"The covariate {name!r}")
        return replace(self, covariates=covariates)

    def drop_covariates(self) -> Self:
        """Return the same people with only their ids and design."""
        return replace(self, covariates=pd.DataFrame(index=self.ids), varying_columns={})

    def take(self, rows: IndexArray) -> People:
        """Return the people at the row positions `rows`."""
        if not len(rows):
            raise InputError(
                f"The selection has 0 of {format_count(len(self), 'row')}.",
                hint="Pass ids, a slice or a boolean mask that selects at least 1 row.",
            )
        ids = self.ids[rows]
        _validate_ids(ids)
        design = self.design.take(rows)
        if not design.weights.any():
            raise InputError(
                f"The selected ids ({format_values(ids)}) all have weight 0.",
                hint="Select at least 1 row with a positive weight.",
            )
        row_labels = None if self.row_labels is None else self.row_labels[rows]
        return People(ids, design, self.covariates.iloc[rows], row_labels, self.varying_columns)

    def get_row_indices(self, ids: Any, subject: str) -> IndexArray:
        """Return the row position of each of `ids`. An error refers to them as `subject`."""
        requested_ids = pd.Index(ids)
        rows = get_label_indices(self.ids, requested_ids)
        if (rows < 0).any():
            raise InputError(
                f"{subject} holds ids that are not in the data: "
                f"{format_values(requested_ids[rows < 0])}.",
                hint=f"The data's ids begin {format_values(self.ids[:3])}.",
            )
        return rows

    def find_representative_rows(self, codes: IndexArray, target_codes: Any) -> IndexArray:
        """Return the row of the lowest id with each target code, preferring positive weights."""
        rows = np.flatnonzero(np.isin(codes, target_codes))
        id_ranks = factorize_sorted(self.ids[rows].to_series())[0]
        rows = rows[np.lexsort((id_ranks, self.weights[rows] == 0, codes[rows]))]
        return rows[np.searchsorted(codes[rows], target_codes)]

    def align(self, values: PerPerson, parameter: str) -> pd.Series:
        """Return one value for each person in row order, joined by id if `values` has ids."""
        if isinstance(getattr(values, "labels", None), pd.Series):
            values = values.labels
            if values.empty:
                raise InputError(
                    t"{Argument(parameter)} is a typology without ids, as a report saves it.",
                    hint="Pass typology.assign(seqs), or the cluster column of clusters.csv.",
                )
        if isinstance(values, Mapping):
            values = pd.Series(values).rename_axis("id")
        if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
            values = values.iloc[:, 0]
        if isinstance(values, pd.Series):
            return IdAligner(self.ids, self.covariates, self.row_labels).align(values, parameter)
        if np.ndim(values) > 1 if hasattr(values, "ndim") else is_dataclass(values):
            raise InputError(
                f"{parameter} must hold one value for each person, but is a whole "
                f"{type(values).__name__}.",
                hint="Give one column of its table, or a covariate's name.",
            )
        if not pd.api.types.is_list_like(values):
            if values not in self.covariates.columns:
                self.validate_not_varying(values, parameter)
                raise InputError(
                    t"{Argument(parameter, values)} is not a covariate.",
                    hint=suggest_choice(values, self.covariates.columns),
                )
            return pd.Series(self.covariates[values])
        values = convert_column(values)
        if np.ndim(values) != 1 or len(values) != len(self):
            self.validate_not_varying(values, parameter)
            raise InputError(
                f"{parameter} has {format_count(len(values), 'value')} for {len(self):,} people.",
                hint="Give one value for each, or a Series indexed by id.",
            )
        return pd.Series(values if hasattr(values, "dtype") else list(values)).set_axis(self.ids)

    def validate_not_varying(self, names: Any, parameter: str) -> None:
        """Raise `InputError` if `names`, a name or a list, refers to one of `varying_columns`.

        A covariate takes precedence, and an exact match over one that ignores letter case.
        """
        if not self.varying_columns:
            return
        columns = [*self.covariates.columns, *self.varying_columns]
        column_by_key = {fold_label(format_label(column)): column for column in reversed(columns)}
        for name in names if isinstance(names, list) else [names]:
            if not pd.api.types.is_scalar(name) or pd.isna(name):
                continue
            column = name if name in columns else column_by_key.get(fold_label(format_label(name)))
            if column in self.varying_columns and column not in self.covariates.columns:
                raise InputError(
                    t"{Argument(parameter, name)} varies within a person: the rows of id "
                    t"{format_value(self.varying_columns[column])} have different values.",
                    hint="Give all rows of a person one value, such as the first, or choose a "
                    "column that is constant for each person.",
                )

    def group_by(self, by: PerPerson, parameter: str = "by") -> Groups:
        """Partition people by the values of `by`, or by the combinations of a list of variables."""
        if is_variable_list(by, self.covariates):
            return Groups.from_combinations([self.group_by(factor, parameter) for factor in by])
        return Groups.from_values(self.align(by, parameter), parameter)


def _validate_ids(ids: pd.Index) -> None:
    missing_rows = np.flatnonzero(ids.isna()) + 1
    if len(missing_rows):
        raise InputError(
            f"The id is blank in row {format_values(missing_rows)}.", hint="Give every row an id."
        )
    if ids.has_duplicates:
        duplicate_ids = ids[ids.duplicated()].unique()
        rows = np.flatnonzero(ids == duplicate_ids[0]) + 1
        raise InputError(
            f"Duplicate ids: {format_values(duplicate_ids)}. Id {format_value(duplicate_ids[0])} "
            f"is in rows {format_values(rows)}.",
            hint="Give each person one row.",
        )
