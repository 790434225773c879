"""`Distances`, the result of `lc.distances`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from lifecourse._core.document import Document, Section, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count
from lifecourse._core.messages import Argument, MessageLike
from lifecourse._core.numeric import sum_by_code
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_type
from lifecourse._sample.from_table import find_id_column
from lifecourse._sample.people import People, PerPerson
from lifecourse.data.base import get_selected_rows
from lifecourse.data.channels import SequenceData
from lifecourse.measures._base import Measure
from lifecourse.pairwise.precomputed import condense_matrix
from lifecourse.pairwise.storage.base import PairStore
from lifecourse.pairwise.storage.condensed import LARGE_DATA_HINT, CondensedMatrix, count_pairs

_PREVIEW_SIZE = 6  # rows and columns
_EXPORT_HINT = "Select fewer people, as in d[ids]. The methods of lifecourse do not need it."


@dataclass(frozen=True, eq=False)
class ReferenceDistances:
    """The distances from unique sequences (rows of `values`) to unique references (columns).

    Reference `ids[j]` is the column `column_indices[j]`.
    """

    values: FloatArray
    column_indices: IndexArray
    ids: pd.Index


@dataclass(frozen=True, eq=False, repr=False)
class Distances(Result):
    """Distances between people, with their ids, weights and covariates.

    Only distinct sequences are stored, each pair once. `to_numpy()` gives the full matrix in the
    input's row order, and the object itself serves as scikit-learn's precomputed metric.

    Attributes
    ----------
    store
        The distances between distinct sequences: in memory, on disk, or computed when read.
    of_row
        For each person, the index of their distinct sequence.
    sequences, measure, normalize
        The arguments of `lc.distances`; None for a matrix that was supplied.
    """

    store: PairStore | ReferenceDistances
    of_row: IndexArray
    people: People
    sequences: SequenceData | None = None
    measure: Measure | None = None
    normalize: str | None = None

    @classmethod
    @public
    def from_matrix(
        cls,
        matrix: Any,
        *,
        ids: Any = None,
        weights: PerPerson = None,
        frequency_weights: bool = False,
        covariates: pd.DataFrame | None = None,
    ) -> Distances:
        """Wrap a distance matrix that was computed elsewhere.

        Parameters
        ----------
        matrix
            A square array, a DataFrame labelled by id, or a condensed vector. It must be symmetric,
            finite and non-negative, with 0 on the diagonal.
        ids
            The id of each row. By default, the DataFrame's index or the row numbers.
        weights
            A weight for each person, as in `from_wide`.
        frequency_weights
            Whether the weights count identical people, as opposed to being sampling weights.
        covariates
            A DataFrame indexed by id, or with a column named id.

        Returns
        -------
        Distances
            The matrix in memory, without sequences or a measure.
        """
        store, inverse_indices, people = condense_matrix(matrix, ids)
        if covariates is not None:
            people = _attach_covariates(people, covariates)
        people = people.with_weights(weights, frequencies=frequency_weights)
        return cls(store, inverse_indices, people)

    def __len__(self) -> int:
        return len(self.people)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> AnyArray:
        return np.asarray(self.to_numpy(), dtype)

    def __getitem__(self, key: Any) -> Distances:
        """Select people as `Sequences` do: by ids, by a slice of rows, or by a condition."""
        return self.take(get_selected_rows(self.people, key))

    __iter__ = None  # indexing is by id, so Python's fallback of 0, 1, 2 would mislead

    @property
    def ids(self) -> pd.Index:
        """The people's ids, in row order."""
        return self.people.ids

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of `to_numpy()`."""
        return len(self), len(self._column_ids)

    @property
    def is_stored(self) -> bool:
        """Whether the distances are stored, in memory or on disk, and not computed when read."""
        return isinstance(self.store, ReferenceDistances) or self.store.is_stored

    @property
    def is_held(self) -> bool:
        """Whether the distances are stored in memory."""
        return isinstance(self.store, ReferenceDistances) or self.store.is_in_memory

    @property
    def source(self) -> PairStore:
        """The distances between all unique sequences, for methods that read them in blocks."""
        if isinstance(self.store, ReferenceDistances):
            raise InputError(
                "This needs the distances between all pairs.",
                hint=t"Compute them without {Argument('to')}.",
            )
        return self.store

    @property
    def pairs(self) -> CondensedMatrix:
        """The matrix of all unique sequences. If it is not stored, the first read computes it."""
        return self.source.materialize()

    @cached_property
    def unique_weights(self) -> FloatArray:
        """The total weight of each unique sequence."""
        return sum_by_code(self.of_row, self.people.weights, self.source.row_count)

    @property
    def _column_ids(self) -> pd.Index:
        return self.store.ids if isinstance(self.store, ReferenceDistances) else self.ids

    def take(self, rows: IndexArray, *, materialize: bool = False) -> Distances:
        """Return the people at the row positions `rows`; if `materialize`, stored in memory."""
        unique_indices, inverse_indices = np.unique(self.of_row[rows], return_inverse=True)
        store: PairStore | ReferenceDistances
        if isinstance(self.store, ReferenceDistances):
            store = replace(self.store, values=self.store.values[unique_indices])
        elif materialize:
            store = self.store.extract_submatrix(unique_indices, job="The subset")
        else:
            store = self.store.take(unique_indices, job="The subset")
        return replace(
            self,
            store=store,
            of_row=inverse_indices,
            people=self.people.take(rows),
            sequences=None if self.sequences is None else self.sequences.take(rows),
        )

    def to_numpy(self) -> FloatArray:
        """Return the full matrix.

        Returns
        -------
        numpy.ndarray
            A row for each person and a column for each person or reference, in the input's order.
        """
        if isinstance(self.store, ReferenceDistances):
            _check_full_matrix_memory(self.shape)
            return self.store.values[np.ix_(self.of_row, self.store.column_indices)]
        _check_full_matrix_memory(self.shape, extra_bytes=self.store.pending_bytes)
        out = np.empty(self.shape)
        self.pairs.fill_square(self.of_row, out)
        return out

    def to_frame(self) -> pd.DataFrame:
        """Return the full matrix, labelled by id.

        Returns
        -------
        pandas.DataFrame
            The values of `to_numpy()`.
        """
        return pd.DataFrame(self.to_numpy(), self.ids, self._column_ids, copy=False)

    def to_series(self) -> pd.Series:
        """Return the distances to a single reference.

        Returns
        -------
        pandas.Series
            Each person's `distance`, by id.
        """
        if not isinstance(self.store, ReferenceDistances) or self.shape[1] != 1:
            raise InputError(
                t"to_series() needs one reference, as in {Argument('to', 'most_frequent')}.",
                hint="Use to_frame().",
            )
        return pd.Series(self.to_numpy()[:, 0], self.ids, name="distance")

    def to_condensed(self) -> FloatArray:
        """Return each pair of people once.

        Returns
        -------
        numpy.ndarray
            The upper triangle, row by row, as `scipy.cluster.hierarchy.linkage` takes it.
        """
        source = self.source
        job = f"The condensed matrix of {len(self):,} people"
        check_memory(8.0 * count_pairs(len(self)), job=job, hint=_EXPORT_HINT)
        return source.extract_submatrix(self.of_row, job="The condensed matrix").values

    def to_document(self) -> Document:
        """Return a summary, and the first rows and columns of the matrix."""
        # Without weights, since the first rows may all have weight 0.
        unweighted = replace(self, people=self.people.with_weights(None), sequences=None)
        preview = unweighted[:_PREVIEW_SIZE].to_frame().iloc[:, :_PREVIEW_SIZE]
        sections: list[Section] = [
            Table("to_frame()", preview.rename_axis(columns=None), float_format=".3f")
        ]
        if max(self.shape) > _PREVIEW_SIZE:
            sections.append("... and more in .to_frame()")
        return Document(self._format_title(), sections)

    def _format_title(self) -> str:
        method = "a supplied matrix" if self.measure is None else repr(self.measure)
        if self.normalize:
            method += f", normalised by {self.normalize}"
        people = self.people.design.format_size()
        if isinstance(self.store, ReferenceDistances):
            references = format_count(self.shape[1], "reference")
            return f"Distances from {people} to {references}: {method}"
        details = f"{self.store.row_count:,} distinct"
        if not self.is_held:
            details += "; on disk" if self.is_stored else "; not stored"
        return f"Distances between {people} ({details}): {method}"


def validate_distances(value: object) -> None:
    """Raise `InputError` unless the argument `d` is a `Distances`."""
    validate_type(
        "d", value, Distances, "lc.distances(seqs, measure) or lc.Distances.from_matrix(matrix)"
    )


def check_export_memory(seqs: SequenceData, *, is_on_disk: bool) -> None:
    """Raise `LimitError` unless the command line can compute all pairs and write them to a file."""
    _check_full_matrix_memory(
        (len(seqs.people), len(seqs.people)),
        extra_bytes=0 if is_on_disk else 8.0 * count_pairs(len(seqs.distinct)),
        hint=t"Leave out {Argument('out')}, and keep each distinct pair once with "
        t"{Argument('store')}. Or compare with one reference by {Argument('to')}.",
    )


def check_working_copy_memory(
    d: Distances, row_count: int, *, job: str, hint: MessageLike = LARGE_DATA_HINT
) -> None:
    """Raise `LimitError` unless `d.pairs` and a copy of `row_count` rows fit in memory together.

    Call it before reading `d.pairs`, which computes the matrix if it is not stored.
    """
    check_memory(
        d.source.pending_bytes + 8.0 * count_pairs(row_count),
        job=f"{job} of {row_count:,} distinct sequences",
        hint=hint,
    )


def _attach_covariates(people: People, covariates: pd.DataFrame) -> People:
    validate_type("covariates", covariates, pd.DataFrame, "table.set_index('id')")
    id_column = find_id_column(covariates.columns)
    if id_column is not None and people.row_labels is not None:
        covariates = covariates.set_index(id_column)
    columns = {name: people.align(column, "covariates") for name, column in covariates.items()}
    return replace(people, covariates=pd.DataFrame(columns, people.ids))


def _check_full_matrix_memory(
    shape: tuple[int, int], *, extra_bytes: float = 0, hint: MessageLike = _EXPORT_HINT
) -> None:
    job = f"The full matrix of {shape[0]:,} people"
    check_memory(8.0 * shape[0] * shape[1] + extra_bytes, job=job, hint=hint)
