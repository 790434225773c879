"""Build `People` from a table with one row, or several rows, for each person."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value, format_values
from lifecourse._core.labels import factorize_sorted
from lifecourse._core.messages import Argument
from lifecourse._core.typing import IndexArray
from lifecourse._parsing.categories import normalize_categories
from lifecourse._parsing.frames import find_column
from lifecourse._parsing.label_matching import fold_label
from lifecourse._sample.people import People, PerPerson


@dataclass(frozen=True, eq=False)
class PersonRows:
    """The people in a table, sorted by id, and the index of the person in each row."""

    people: People
    person_indices: IndexArray
    notes: tuple[str, ...]

    def format_id(self, row: int) -> str:
        """Format the id in `row` for a message, such as "id 7"."""
        return f"id {format_value(self.people.ids[self.person_indices[row]])}"

    def format_row(self, row: int) -> str:
        """Format the location of `row` for a message, such as "row 3 (id 7)"."""
        return f"row {row + 1} ({self.format_id(row)})"


def drop_empty_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Return `frame` without the rows in which every value is missing, and a note if any are."""
    candidate_rows = np.flatnonzero(frame.iloc[:, 0].isna())
    empty_rows = candidate_rows[frame.iloc[candidate_rows].isna().all(axis=1).to_numpy(bool)]
    if len(empty_rows) == len(frame):
        raise InputError("Every row of the table is empty.")
    if not len(empty_rows):
        return frame, []
    nonempty_rows = np.delete(np.arange(len(frame)), empty_rows)
    return frame.iloc[nonempty_rows], [f"Skipped {format_count(len(empty_rows), 'empty row')}."]


def normalize_ids(column: pd.Series) -> pd.Series:
    """Convert categorical ids to their values and integral floats to integers; strip strings."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(column.to_numpy(), name=column.name)
    if isinstance(column.dtype, pd.StringDtype):  # "7 " and "7" are one person
        column = column.str.strip().replace("", None)
    if column.dtype.kind == "f" and ((column % 1 == 0) & (column.abs() < 2**53)).all():
        return column.astype(np.int64)
    return column


def find_id_column(names: Iterable[Hashable]) -> Hashable:
    """Return the column that is named "id" in any letter case, or None."""
    return next((name for name in names if fold_label(str(name)) == "id"), None)


def build_people(
    frame: pd.DataFrame,
    *,
    id: Hashable,
    used: Collection[Hashable],
    weights: PerPerson,
    frequency_weights: bool,
) -> tuple[pd.DataFrame, People, list[str]]:
    """Return the rows of a table with one row for each person, its people, and notes.

    Every column other than `id` and those in `used` becomes a covariate.
    """
    names = frame.columns.tolist()
    notes: list[str] = []
    if id is None:
        id, notes = _find_default_id(frame, used)
    elif id == frame.index.name and id not in names:
        id = None
    else:
        id = find_column(names, id, "id")
    if weights is not None and not pd.api.types.is_list_like(weights):
        weights = find_column(names, weights, "weights")
    for parameter, name in (("id", id), ("weights", weights)):
        if isinstance(name, Hashable) and name in used:
            raise InputError(
                f"The state columns include {format_value(name)}, the {parameter} column.",
                hint="Leave it out.",
            )
    if id is None:
        is_index_invalid = frame.index.has_duplicates and frame.index.name is None
        ids = pd.RangeIndex(len(frame)) if is_index_invalid else frame.index.to_flat_index()
        people = People.from_ids(ids, frame.drop(columns=list(used)))
    else:
        if not isinstance(weights, list | np.ndarray):  # those must keep one value for each row
            frame, notes = drop_empty_rows(frame)
        ids = pd.Index(normalize_ids(frame[id]))
        people = People.from_ids(ids, frame.drop(columns=[*used, id]))
        people = replace(people, row_labels=frame.index)
    return frame, people.with_weights(weights, frequencies=frequency_weights), notes


def _find_default_id(frame: pd.DataFrame, used: Collection[Hashable]) -> tuple[Hashable, list[str]]:
    """Return a valid column named "id", or None to use the table's index; and any note."""
    name = find_id_column(name for name in frame.columns if name not in used)
    if name is None or frame.index.name is not None:
        return None, []
    ids = normalize_ids(drop_empty_rows(frame)[0][name])
    if ids.hasnans or not ids.is_unique:
        note = f"The column {format_value(name)} has blanks or repeats, so ids are row numbers."
        return None, [note]
    return name, []


def group_rows_by_person(
    frame: pd.DataFrame,
    *,
    id: Hashable,
    used: Collection[Hashable],
    weights: PerPerson,
    frequency_weights: bool,
) -> PersonRows:
    """Group the rows of `frame` by `id`.

    A column that is not in `used` becomes a covariate if it is constant within each person, and is
    otherwise recorded in `People.varying_columns`.
    """
    person_indices, ids = factorize_sorted(normalize_ids(frame[id]))
    if (person_indices < 0).any():
        missing_rows = np.flatnonzero(person_indices < 0) + 1
        raise InputError(
            t"{Argument('id', id)} is blank in row {format_values(missing_rows)}.",
            hint="Give every row an id.",
        )
    if weights is not None and not pd.api.types.is_list_like(weights):
        weights = find_column(frame.columns.tolist(), weights, "weights")
    elif isinstance(weights, pd.Series) and weights.equals(frame.get(weights.name)):
        weights = weights.name

    covariates = {}
    varying_columns: dict[Hashable, Hashable] = {}
    notes: list[str] = []
    for name in frame.columns:
        if name == id or name in used:
            continue
        values, varying_indices = _collapse_column(frame[name], person_indices, len(ids))
        if len(varying_indices) and frame[name].dtype.kind == "O":
            # The labels may differ only in letter case or white space.
            normalized, normalization_notes = normalize_categories(frame[name])
            values, varying_indices = _collapse_column(normalized, person_indices, len(ids))
            if not len(varying_indices):
                notes += normalization_notes
        if not len(varying_indices):
            covariates[name] = values
        elif isinstance(weights, Hashable) and name == weights:
            raise InputError(
                t"{Argument('weights', name)} differs between the rows of id "
                t"{format_values(ids[varying_indices])}.",
                hint="Give each person one weight.",
            )
        else:
            varying_columns[name] = ids[varying_indices[0]]
    if varying_columns:
        names = format_values(varying_columns, max_count=10)
        notes.append(f"Left out columns that change within a person: {names}.")

    first_rows = np.empty(len(ids), np.intp)
    first_rows[person_indices[::-1]] = np.arange(len(frame))[::-1]
    people = People.from_ids(ids.rename(id), pd.DataFrame(covariates, index=range(len(ids))))
    people = replace(people, row_labels=frame.index[first_rows], varying_columns=varying_columns)
    people = people.with_weights(weights, frequencies=frequency_weights)
    return PersonRows(people, person_indices, tuple(notes))


def _collapse_column(
    column: pd.Series, person_indices: IndexArray, person_count: int
) -> tuple[pd.Series, IndexArray]:
    """Return each person's non-missing value, and the indices of the people who have several."""
    try:
        codes = pd.factorize(column)[0]
    except TypeError:
        raise InputError(
            f"The column {format_value(column.name)} holds lists.", hint="Leave it out."
        ) from None
    observed_rows = np.flatnonzero(codes >= 0)
    observed_people = person_indices[observed_rows]
    source_rows = np.empty(person_count, np.intp)
    source_rows[person_indices] = np.arange(len(column))
    source_rows[observed_people] = observed_rows
    is_different = codes[observed_rows] != codes[source_rows][observed_people]
    varying_indices = np.unique(observed_people[is_different])
    return column.iloc[source_rows].reset_index(drop=True), varying_indices
