"""Sequences from a table with one row for each person and time."""

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.formatting import format_count, format_value, format_values
from lifecourse._core.labels import has_declared_order, to_python_scalar
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_choice
from lifecourse._parsing.dates import UNITS, TimeSpans, Unit, factorize_times, parse_times
from lifecourse._parsing.frames import Table, find_columns, to_dataframe
from lifecourse._parsing.missing import MissingCodes
from lifecourse._parsing.periods import TimeScale
from lifecourse._parsing.time_labels import parse_label_numbers
from lifecourse._sample.from_table import PersonRows, drop_empty_rows, group_rows_by_person
from lifecourse._sample.people import PerPerson
from lifecourse.data.constructors.state_encoding import DeclaredStates, encode_states
from lifecourse.data.limits import validate_grid_size, validate_year_span
from lifecourse.data.sequences import Sequences, assemble_sequences

type _TimeGrid = tuple[IndexArray, pd.Index]
"""The position of each time, and the label of each position."""

type _LocationFormatter = Callable[[int], str]
"""Formats the first row that has the unique time with an index, for a message."""


@public
def from_long(
    table: Table,
    *,
    id: Hashable,
    time: Hashable,
    state: Hashable,
    unit: Unit | None = None,
    date_format: str | None = None,
    weights: PerPerson = None,
    frequency_weights: bool = False,
    states: DeclaredStates = None,
    missing: MissingCodes = None,
) -> Sequences:
    """Make sequences from a table with one row for each person and time.

    Times are mapped to an evenly spaced grid, so a time that is in no row (2003 in 2001, 2002,
    2004) is kept as missing. Columns that are constant for each person become covariates.

    Parameters
    ----------
    table
        A pandas or polars DataFrame, an Arrow table or a mapping of columns.
    id, time, state
        Names of columns. Times are numbers, dates, labels such as "wave1" or "Sep.93", or ordered
        categories.
    unit
        For dates, the period that each represents: "day", "week", "month", "quarter" or "year".
        By default it is the longest unit in which the dates are evenly spaced.
    date_format
        As in `from_spells`.
    weights, frequency_weights, states, missing
        As in `from_wide`.

    Returns
    -------
    Sequences
        One sequence for each id, sorted by id.
    """
    validate_choice("unit", unit, (None, *UNITS))
    frame, notes = drop_empty_rows(to_dataframe(table))
    id, time, state = find_columns(frame, id=id, time=time, state=state)
    person_rows = group_rows_by_person(
        frame, id=id, used=(time, state), weights=weights, frequency_weights=frequency_weights
    )
    person_indices = person_rows.person_indices
    positions, times = _build_time_grid(frame[time], unit, date_format, person_rows, notes)
    encoded = encode_states(
        [frame[state]],
        states=states,
        missing=missing,
        locate=lambda _, row: f"{person_rows.format_row(row)}, column {format_value(state)}",
    )
    alphabet = encoded.alphabet
    row_codes = encoded.codes[0]
    # Until the last step, the ended code marks the cells that have no row.
    codes = np.full((len(person_rows.people), len(times)), alphabet.ended_code, alphabet.dtype)
    codes[person_indices, positions] = row_codes
    conflicting_rows = np.flatnonzero(codes[person_indices, positions] != row_codes)
    if len(conflicting_rows):
        row = int(conflicting_rows[0])
        is_same_cell = (person_indices == person_indices[row]) & (positions == positions[row])
        rows = np.flatnonzero(is_same_cell)
        raise InputError(
            f"Two states for {person_rows.format_id(row)} at time {times[positions[row]]}: "
            f"{format_values(frame[state].iloc[rows])} in rows {format_values(rows + 1)}.",
            hint="Keep one of them.",
        )
    duplicate_count = len(frame) - int(np.count_nonzero(codes != alphabet.ended_code))
    if duplicate_count:
        notes.append(
            f"Ignored {format_count(duplicate_count, 'row')} repeating an id, time and state."
        )
    unused_times = times[np.bincount(positions, minlength=len(times)) == 0]
    if len(unused_times):
        notes.append(f"There is no row for time {format_values(unused_times)}; kept as missing.")
    return assemble_sequences(
        np.minimum(codes, alphabet.missing_code, out=codes),
        alphabet,
        times,
        person_rows.people,
        notes=(*notes, *person_rows.notes, *encoded.notes),
        source=frame.attrs,
        missing=missing,
    )


def _build_time_grid(
    column: pd.Series,
    unit: Unit | None,
    date_format: str | None,
    person_rows: PersonRows,
    notes: list[str],
) -> _TimeGrid:
    """Return the position of each row and the label of each position, and append to `notes`."""
    time_codes, unique_times = factorize_times(column)
    person_count = len(person_rows.people)

    def format_location(time_code: int) -> str:
        return person_rows.format_row(int(np.argmax(time_codes == time_code)))

    def build_missing_time_error(time_code: int) -> InputError:
        return InputError(
            t"{Argument('time', column.name)} is blank at {format_location(time_code)}.",
            hint="Fill it in.",
        )

    if (time_codes < 0).any():
        raise build_missing_time_error(-1)
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return column.cat.codes.to_numpy(np.intp), dtype.categories
    try:
        (spans,) = parse_times(
            [pd.Series(unique_times, name=column.name)],
            date_format=date_format,
            locate=lambda _, time_code: format_location(time_code),
        )
    except InputError:
        labels = unique_times.tolist()
        has_letters = all(isinstance(text, str) and any(map(str.isalpha, text)) for text in labels)
        numbers = parse_label_numbers(labels) if has_letters and not date_format else None
        if numbers is not None and len(set(numbers)) == len(numbers):
            positions, grid = _build_even_grid(
                np.array(numbers, float), person_count, format_location
            )
            label_by_position = dict(zip(positions.tolist(), labels, strict=True))
            return positions[time_codes], pd.Index(_fill_labels(label_by_position, len(grid)))
        if isinstance(dtype, pd.CategoricalDtype) and has_declared_order(dtype):
            return column.cat.codes.to_numpy(np.intp), dtype.categories
        raise
    is_missing = np.isnan(spans.starts)
    if is_missing.any():
        raise build_missing_time_error(int(is_missing.argmax()))
    spans.validate_unit(unit)
    notes.extend(spans.notes)
    if spans.is_calendar:
        positions, times = _build_calendar_grid(spans, unit, person_count, format_location)
    else:
        positions, times = _build_even_grid(spans.starts, person_count, format_location)
    return positions[time_codes], times


def _fill_labels(label_by_position: dict[int, str], length: int) -> list[str]:
    """Label each skipped position by its offset from the previous label: t2, t2+1, t4."""
    labels = []
    labelled_position = 0
    for position in range(length):
        if position in label_by_position:
            labelled_position = position
            labels.append(label_by_position[position])
        else:
            labels.append(f"{label_by_position[labelled_position]}+{position - labelled_position}")
    return labels


def _build_even_grid(
    times: FloatArray, person_count: int, format_location: _LocationFormatter
) -> _TimeGrid:
    """Return the coarsest evenly spaced grid that contains all `times`."""
    offsets = times - times.min()
    gaps = np.diff(np.unique(offsets))
    if (offsets % 1 == 0).all():
        step = float(np.gcd.reduce(gaps.astype(np.int64))) or 1.0
    else:  # months written as 15.083, 15.167 are evenly spaced to within their rounding
        step = offsets.max() / np.rint(gaps / gaps.min()).sum()
    positions = np.rint(offsets / step).astype(np.intp)
    is_off_grid = np.abs(offsets / step - positions) > 0.1
    if is_off_grid.any():
        raise InputError(
            f"The times are not evenly spaced: {times[is_off_grid][0]} at "
            f"{format_location(int(is_off_grid.argmax()))} falls between steps.",
            hint="Round them, or use from_spells.",
        )
    length = int(positions.max()) + 1
    outlier = int(np.abs(times - np.median(times)).argmax())
    hint = f"Check the time {to_python_scalar(times[outlier])} at {format_location(outlier)}."
    validate_grid_size(person_count, length, hint=hint)
    if len(gaps) > 1 and gaps.max() / step > max(1000, 10 * len(gaps)):
        raise LimitError(f"{gaps.max() / step:,.0f} consecutive times would be empty.", hint=hint)
    grid = times.min() + step * np.arange(length)
    grid[positions] = times
    return positions, pd.Index(grid if (grid % 1).any() else grid.astype(np.int64))


def _build_calendar_grid(
    spans: TimeSpans, unit: Unit | None, person_count: int, format_location: _LocationFormatter
) -> _TimeGrid:
    validate_year_span(spans.starts, 365.25, lambda index: f"the time at {format_location(index)}")
    time_scale = TimeScale(unit or _infer_unit(spans))
    periods = np.floor(time_scale.to_periods(spans.starts))
    if unit is None:
        positions, grid = _build_even_grid(periods, person_count, format_location)
    else:
        positions = (periods - periods.min()).astype(np.intp)
        validate_grid_size(person_count, int(positions.max()) + 1, hint="Use a longer unit.")
        grid = pd.RangeIndex(int(periods.min()), int(periods.max()) + 1)
    period_count = int(grid[-1] - grid[0]) + 1
    labels = time_scale.make_labels(int(grid[0]), period_count, has_person_origins=False)
    return positions, labels[(grid - grid[0]).to_numpy()]


def _infer_unit(spans: TimeSpans) -> Unit:
    """Return the longest calendar unit in which the dates are evenly spaced."""
    precision = spans.get_precision()
    if precision != "day":
        return precision
    dates = pd.DatetimeIndex(spans.starts.astype(np.int64).astype("M8[D]"))
    if dates.day.nunique() == 1 or dates.is_month_end.all():
        month_step = np.gcd.reduce(np.asarray(dates.month - dates.month[0]) % 12, initial=12)
        if month_step == 12:
            return "year"
        return "quarter" if month_step % 3 == 0 else "month"
    if dates.day_of_week.nunique() == 1:
        return "week"
    if np.ptp(spans.starts) + 1 > 3 * len(dates) and len(dates) > 1:
        raise InputError(
            f"The dates from {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d} are not evenly "
            "spaced.",
            hint=t"Give the period that each represents, as in {Argument('unit', 'month')} or "
            t"{Argument('unit', 'year')}.",
        )
    return "day"
