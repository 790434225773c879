"""The base class of data objects that have one row for each person."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.typing import IndexArray
from lifecourse._sample.people import People, PerPerson


class PersonData(Result):
    """Immutable data with one row for each person, and with ids, weights and covariates.

    A subclass is a frozen dataclass with a `people` field. It implements `take` and `to_document`,
    and overrides `with_people` if it stores the people anywhere else.
    """

    people: People

    @abstractmethod
    def take(self, rows: IndexArray) -> Self:
        """Return the data of the people at the row positions `rows`."""

    def with_people(self, people: People) -> Self:
        """Return the same rows with the ids, design and covariates of `people`."""
        return replace(self, people=people)  # type: ignore[type-var]

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, key: Any) -> Self:
        """Select people: `data[[7, 12]]` by id, `data[:100]` by row, or `data[mask]`.

        A mask is a boolean Series indexed by id, such as `data.covariates["sex"] == "woman"`.
        """
        return self.take(get_selected_rows(self.people, key))

    # Without this, Python would iterate by calling `__getitem__` with 0, 1, 2, which are ids here.
    __iter__ = None

    @property
    def ids(self) -> pd.Index:
        """The people's ids, in row order."""
        return self.people.ids

    @property
    def covariates(self) -> pd.DataFrame:
        """The other columns of the source table, indexed by id."""
        return self.people.covariates.copy(deep=False)

    @public
    def with_weights(self, weights: PerPerson, *, frequency_weights: bool = False) -> Self:
        """Replace or remove the weights.

        Parameters
        ----------
        weights
            A covariate's name, a Series or mapping by id, or one value for each row. None removes
            the weights.
        frequency_weights
            Whether each weight is a number of identical people, and not a sampling weight.

        Returns
        -------
        Self
            The same data with these weights.
        """
        return self.with_people(self.people.with_weights(weights, frequencies=frequency_weights))

    def with_covariates(self, columns: pd.DataFrame | Mapping[Any, PerPerson]) -> Self:
        """Add or replace covariates.

        Parameters
        ----------
        columns
            A DataFrame indexed by id, or a mapping from each covariate's name to its values: a
            Series or mapping by id, a typology, or one value for each row.

        Returns
        -------
        Self
            The same data with these covariates.
        """
        return self.with_people(self.people.with_covariates(columns))


def get_selected_rows(people: People, key: Any) -> IndexArray:
    """Return the row positions that `key` selects: a slice, a boolean mask, an id or ids."""
    if isinstance(key, slice):
        return np.arange(len(people))[key]
    if not pd.api.types.is_list_like(key):
        key = [key]
    if pd.api.types.infer_dtype(key) == "boolean":
        return np.flatnonzero(people.align(key, "The selection").to_numpy(bool, na_value=False))
    return people.get_row_indices(key, "The selection")
