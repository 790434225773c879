"""Rows at risk on (start, stop], validated once for every curve, test, model and tree."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_people, format_value, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import TIE_TOLERANCE
from lifecourse._core.result import Result
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_type
from lifecourse._parsing.categories import factorize_categories
from lifecourse._sample.design import SampleDesign, WeightKind
from lifecourse._sample.groups import Groups, is_variable_list
from lifecourse._sample.people import People
from lifecourse.survival._data.alignment import PerRow, RowAligner


@dataclass(frozen=True, eq=False, repr=False)
class Histories(Result):
    """Event histories: rows at risk on (start, stop], each ending in the event or censored.

    Every survival function takes them in place of a table and its column names. Create them with
    `read_histories`, `time_to_state`, `time_to_event` or `spell_durations`. Each row has a positive
    length and a positive weight. In R: `Surv`; in Stata: `stset`.

    Attributes
    ----------
    table
        The rows, with all their columns.
    roles
        The column of `table` that holds "start", "stop", "event", "id", "weights" and "cluster",
        for those that were provided.
    event
        Whether each row ends in the event.
    notes, left_out
        What was excluded or recoded during construction, and the number of rows excluded.
    """

    table: pd.DataFrame
    roles: Mapping[str, Hashable]
    # The sorted distinct times, and the index in them of each row's start and stop.
    unique_times: FloatArray
    start_indices: IndexArray
    stop_indices: IndexArray
    event: BoolArray
    design: SampleDesign
    notes: tuple[str, ...]
    left_out: int
    # The index of the table that was read, and each row's position in it.
    source_index: pd.Index
    source_rows: IndexArray
    source_people: People | None = None  # the people from whom the rows were derived, if any
    observation_step: float | None = 1.0  # the time between two observations; None if it varies

    def __len__(self) -> int:
        return len(self.event)

    def to_document(self) -> Document:
        """Return the sample size, the notes and the first rows."""
        table = Table(
            "table", self.table, float_format=".6g", show_index=False, max_rows=10, max_columns=10
        )
        return Document(f"Histories: {self.describe()}", [table], notes=self.notes)

    def describe(self) -> str:
        """Summarise the sample in one line.

        Returns
        -------
        str
            A text such as "201 people in 600 rows, 458 events".
        """
        return format_sample(self)

    @cached_property
    def start(self) -> FloatArray:
        """The time after which each row is at risk."""
        return self.unique_times[self.start_indices]

    @cached_property
    def stop(self) -> FloatArray:
        """The last time at which each row is at risk."""
        return self.unique_times[self.stop_indices]

    @property
    def weights(self) -> FloatArray:
        """The weight of each row."""
        return self.design.weights

    @property
    def weight_kind(self) -> WeightKind:
        """How the weights are interpreted: "none", "sampling" or "frequency"."""
        return self.design.weight_kind

    @property
    def person_codes(self) -> IndexArray:
        """The code of each row's person. Without ids, each row is a person."""
        assert self.design.person_codes is not None
        return self.design.person_codes

    @cached_property
    def scaled_weights(self) -> FloatArray:
        """The weights, with sampling weights scaled to a mean of 1 over the events.

        They are invariant to rescaling the weights and to splitting a row.
        """
        return self.design.scale_weights(self.event)

    @property
    def _period_length(self) -> float:
        """The length of a period in discrete time."""
        return self.observation_step or 1.0

    def count_people(self) -> int:
        """Count the people in the sample.

        Returns
        -------
        int
            The number of distinct people, or with frequency weights the sum of their frequencies.
        """
        return self.design.count_people()

    def count_events(self) -> int:
        """Count the observed events.

        Returns
        -------
        int
            The number of rows that end in the event, counting frequency weights.
        """
        return int(self.design.get_frequencies()[self.event].sum())

    def filter(self, keep: PerRow | Callable[[pd.DataFrame], PerRow]) -> Histories:
        """Select the rows that meet a condition.

        Parameters
        ----------
        keep
            True or False for each row: a column name, a Series by row or by id, or a function that
            takes `table` and returns one.

        Returns
        -------
        Histories
            The rows for which `keep` is true.
        """
        keep_mask = self.align_to_rows(keep(self.table) if callable(keep) else keep, "keep")
        if not pd.api.types.is_bool_dtype(keep_mask) or keep_mask.hasnans:
            raise InputError("keep must be True or False for each row, as table['age'] > 20 is.")
        if not keep_mask.any():
            raise InputError("keep is False for every row.", hint="Select at least 1 row.")
        return self.take(np.flatnonzero(keep_mask))

    def with_covariates(self, covariates: Mapping[Hashable, PerRow] | pd.DataFrame) -> Histories:
        """Add or replace columns.

        Parameters
        ----------
        covariates
            The values by column name: each a Series by id or by row, or a function of `table`.

        Returns
        -------
        Histories
            The same rows with the new columns.
        """
        table = self.table.copy(deep=False)
        for name, values in covariates.items():
            if name in self.roles.values():
                raise InputError(
                    f"{format_value(name)} is not a covariate.", hint="Choose another name."
                )
            column = values(table) if callable(values) else values
            table[name] = self.align_to_rows(column, str(name))
        return replace(self, table=table)

    def format_rows(self, row_mask: BoolArray) -> str:
        """Return the source row numbers and the ids of the rows in `row_mask`, for a message."""
        ids = self.table[self.roles["id"]] if "id" in self.roles else None
        return format_row_numbers(row_mask, self.source_rows, ids)

    def take(self, rows: IndexArray) -> Histories:
        """Return the rows at the positions `rows`. People and clusters keep their codes."""
        times = self.unique_times
        start_indices = self.start_indices[rows]
        stop_indices = self.stop_indices[rows]
        if 8 * len(rows) < len(times):  # a small subset should not pay for all the times
            times, start_indices, stop_indices = factorize_intervals(
                times[start_indices], times[stop_indices]
            )
        return replace(
            self,
            table=self.table.iloc[rows],
            unique_times=times,
            start_indices=start_indices,
            stop_indices=stop_indices,
            event=self.event[rows],
            design=self.design.take(rows),
            source_rows=self.source_rows[rows],
        )

    def exclude_rows(self, row_mask: BoolArray, reason: str) -> Histories:
        """Drop the rows in `row_mask`, and note a `reason` such as "with a blank in 'sex'"."""
        if not row_mask.any():
            return self
        if row_mask.all():
            raise InputError(f"No row is left after leaving out those {reason}.")
        row_count = len(pd.unique(self.source_rows[row_mask]))  # episodes of one row count once
        note = f"Left out {format_count(row_count, 'row')} {reason}: {self.format_rows(row_mask)}."
        remaining = self.take(np.flatnonzero(~row_mask))
        return replace(remaining, notes=(*self.notes, note), left_out=self.left_out + row_count)

    def align_to_rows(self, values: PerRow, parameter: str) -> pd.Series:
        """Return one value for each row, by the rules of `RowAligner`."""
        aligner = RowAligner(
            self.table, self.roles, self.source_index, self.source_rows, self.source_people
        )
        return aligner.align(values, parameter)

    def group_rows(self, by: PerRow, parameter: str = "by") -> tuple[Histories, Groups]:
        """Return these histories with a note of any merged labels, and each row's group.

        For a list of columns, the groups are their combinations.
        """
        if is_variable_list(by, self.table):
            data = self
            groupings = []
            for name in by:
                data, grouping = data.group_rows(name, parameter)
                groupings.append(grouping)
            return data, Groups.from_combinations(groupings)
        codes, values, notes = factorize_categories(self.align_to_rows(by, parameter))
        groups = People.from_ids(values.index).group_by(values, parameter)
        groups = replace(groups, codes=groups.codes[codes])
        return replace(self, notes=(*self.notes, *notes)), groups

    def _with_intervals(self, start: FloatArray, stop: FloatArray) -> Histories:
        """Return the same rows at risk on (`start`, `stop`]. `table` does not change."""
        times, start_indices, stop_indices = factorize_intervals(start, stop)
        return replace(
            self, unique_times=times, start_indices=start_indices, stop_indices=stop_indices
        )


def format_sample(data: Histories, period_count: int | None = None) -> str:
    """Return the numbers of people, of rows or periods, and of events."""
    person_count = data.count_people()
    text = format_people(person_count)
    if period_count is not None:
        text += f" in {format_count(period_count, 'period')}"
    elif person_count != len(data):
        text += f" in {format_count(len(data), 'row')}"
    text += f", {format_count(data.count_events(), 'event')}"
    if data.design.is_weighted:
        text += f", {data.weight_kind} weights"
    return text


def factorize_intervals(
    start: FloatArray, stop: FloatArray
) -> tuple[FloatArray, IndexArray, IndexArray]:
    """Return the sorted distinct times, and the index in them of each start and each stop.

    Times within `TIE_TOLERANCE` are tied, so that 0.1 + 0.2 equals 0.3.
    """
    codes, times = pd.factorize(np.concatenate([start, stop]))
    order = np.argsort(times)
    times = times[order]
    is_distinct = np.diff(times, prepend=-np.inf) > TIE_TOLERANCE * np.abs(times)
    ranks = np.empty(len(times), np.intp)
    ranks[order] = np.cumsum(is_distinct) - 1
    return times[is_distinct], ranks[codes[: len(start)]], ranks[codes[len(start) :]]


def format_row_numbers(row_mask: BoolArray, positions: IndexArray, ids: pd.Series | None) -> str:
    """Return a text such as "row 3, 8 (id 'a', 'c')", in which rows are numbered from 1."""
    id_text = "" if ids is None else f" (id {format_values(ids[row_mask].unique())})"
    return f"row {format_values(pd.unique(positions[row_mask]) + 1)}{id_text}"


def make_unique_name(name: str, columns: pd.Index) -> str:
    """Return `name`, with underscores appended until it is not in `columns`."""
    while name in columns:
        name += "_"
    return name


def validate_has_events(data: Histories) -> None:
    """Raise `InputError` if every row is censored."""
    if not data.event.any():
        raise InputError(
            t"There are no events: {Argument('event', data.roles['event'])} marks all "
            t"{format_count(len(data), 'row')} as censored.",
            hint="Check that 1, yes or True marks the event.",
        )


def validate_histories(value: object) -> None:
    """Raise `InputError` unless `value` is a `Histories`."""
    validate_type("histories", value, Histories, "lc.survival.read_histories(table, stop=, event=)")
