"""Parse the times of a table of events, and convert them to one time scale."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.messages import Argument, Message
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._parsing.date_text import is_name_text
from lifecourse._parsing.dates import TimeSpans, Unit, parse_times
from lifecourse._parsing.frames import find_column
from lifecourse._parsing.missing import MissingCodes, find_time_sentinel
from lifecourse._parsing.periods import PERIODS_PER_YEAR, TimeScale
from lifecourse._sample.from_table import PersonRows
from lifecourse.data.limits import validate_year_span
from lifecourse.events._constraints import TIME_TOLERANCE

_SENTINEL_HINTS = {
    "time": "clear the event in such rows",
    "origin": "fill it in or leave such people out",
    "until": "clear it",
}
_AGE_TOLERANCE = 0.05  # in periods: 17.083 years is 205 months, to within its rounding
_DAYS_PER_YEAR = 365.25


@dataclass(frozen=True, eq=False)
class ScaledTimes:
    """The times of the events and each person's end, on the time scale that `label` describes."""

    times: FloatArray
    ends: FloatArray
    label: str


@dataclass(frozen=True, eq=False)
class EventTimes:
    """The parsed time of each row, and each person's origin and last observed time, if provided."""

    person_rows: PersonRows
    times: TimeSpans
    origins: TimeSpans | None
    ends: TimeSpans | None

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        person_rows: PersonRows,
        *,
        time: Hashable,
        origin: Any,
        until: Any,
        date_format: str | None,
    ) -> Self:
        """Parse the arguments of `from_table` together, so that they have one date format."""
        ids = person_rows.people.ids
        columns = {"time": frame[time]}
        for parameter, value in {"origin": origin, "until": until}.items():
            if (column := _align_bound(frame, person_rows, parameter, value)) is not None:
                columns[parameter] = column
        parameters = list(columns)

        def format_location(column_index: int, row: int) -> str:
            location = format_time_location(person_rows, parameters[column_index], row)
            return location if column_index else f"{location}, column {format_value(time)}"

        parsed = parse_times(
            list(columns.values()),
            date_format=date_format,
            locate=format_location,
            roles=parameters,
        )
        spans = dict(zip(parameters, parsed, strict=True))
        if "origin" in spans and (is_missing := np.isnan(spans["origin"].starts)).any():
            raise InputError(
                f"origin is blank for id {format_values(ids[is_missing])}.", hint="Fill it in."
            )
        return cls(person_rows, spans["time"], spans.get("origin"), spans.get("until"))

    def validate_no_sentinel(self, has_event: BoolArray, missing: MissingCodes) -> None:
        """Raise `InputError` if an event's time, an origin or an end is a missing-value code."""
        spans_by_parameter = {"time": self.times, "origin": self.origins, "until": self.ends}
        for parameter, spans in spans_by_parameter.items():
            if spans is None:
                continue
            times = spans.starts
            if parameter == "time":
                times = np.where(has_event, times, np.nan)
            row = find_time_sentinel(times, spans.is_calendar, missing)
            if row is None:
                continue
            hint = t"If it is, {_SENTINEL_HINTS[parameter]}"
            if spans.is_calendar:
                value = str(np.datetime64(int(times[row]), "D"))
            else:
                value = f"{times[row]:.0f}"
                hint += t"; if it is a time, pass {Argument('missing', [])}"
            location = format_time_location(self.person_rows, parameter, row)
            raise InputError(
                t"The time {value} at {location} looks like a code for missing.", hint=t"{hint}."
            )

    def with_end_markers(self, is_marker: BoolArray) -> Self:
        """Return the same times, with each person's end at the last of the rows in `is_marker`."""
        person_indices = self.person_rows.person_indices[is_marker]
        starts, stops = np.full((2, len(self.person_rows.people)), np.nan)
        np.fmax.at(starts, person_indices, self.times.starts[is_marker])
        np.fmax.at(stops, person_indices, self.times.stops[is_marker])
        return replace(self, ends=TimeSpans(starts, stops, self.times.is_calendar))

    def mark_after_end(self, rows: IndexArray) -> BoolArray:
        """Return whether each of `rows` is after its person's end of observation."""
        if self.ends is None:
            return np.zeros(len(rows), bool)
        times = self.times.starts[rows]
        person_indices = self.person_rows.person_indices[rows]
        starts, stops = self.ends.starts[person_indices], self.ends.stops[person_indices]
        return (times > starts) & (times >= stops)

    def scale_times(
        self, rows: IndexArray, unit: Unit | None, date_format: str | None
    ) -> ScaledTimes:
        """Convert the times of `rows`, and each person's end, to periods since the origin."""
        self.times.validate_unit(unit)
        times = self.times.starts[rows]
        origins = row_origins = None
        if self.origins is not None:
            origins = self.origins.starts
            row_origins = origins[self.person_rows.person_indices[rows]]
        person_count = len(self.person_rows.people)
        stops = np.full(person_count, np.nan) if self.ends is None else self.ends.stops

        if not self.times.is_calendar:
            factor = PERIODS_PER_YEAR[unit or "year"] if date_format == "age" else 1.0
            time_scale = TimeScale(None, factor)
            times = time_scale.to_periods(times, row_origins)
            ends = time_scale.to_periods(stops, origins)
            if unit is None:
                return ScaledTimes(times, ends, "")
            tolerance = TIME_TOLERANCE if factor == 1 else _AGE_TOLERANCE
            return ScaledTimes(np.floor(times + tolerance), np.ceil(ends - tolerance), f"{unit}s")

        def format_location(index: int) -> str:
            return f"the time at {format_time_location(self.person_rows, 'time', rows[index])}"

        validate_year_span(times, _DAYS_PER_YEAR, format_location)
        time_scale = TimeScale(unit or self.times.get_precision())
        times = np.floor(time_scale.to_periods(times, row_origins))
        ends = np.full(person_count, np.nan)
        if (has_end := ~np.isnan(stops)).any():
            end_origins = None if origins is None else origins[has_end]
            ends[has_end] = np.ceil(time_scale.to_periods(stops[has_end], end_origins))
        if origins is None:
            first_period = times.min()
            label = f"{time_scale.unit}s since {_format_period(time_scale, first_period)}"
            return ScaledTimes(times - first_period, ends - first_period, label)
        label = f"{time_scale.unit}s since {_format_origin(time_scale, origins)}"
        return ScaledTimes(times, ends, label)


def format_time_location(person_rows: PersonRows, parameter: str, row: int) -> str:
    """Return the location of a row of the table for "time", or else of a person's value."""
    if parameter == "time":
        return f"row {row + 1} ({person_rows.format_id(row)})"
    return Message(t"{Argument(parameter)} (id {format_value(person_rows.people.ids[row])})")


def _align_bound(
    frame: pd.DataFrame, person_rows: PersonRows, parameter: str, value: Any
) -> pd.Series | None:
    """Return one value of `origin` or `until` for each person, or None if it is not provided."""
    people = person_rows.people
    if isinstance(value, str) and is_name_text(value):
        value = find_column(frame.columns.tolist(), value, parameter)
    if pd.api.types.is_list_like(value) or value in people.covariates.columns:
        return people.align(value, parameter)
    if value in frame.columns:
        people.validate_not_varying(value, parameter)
        raise InputError(
            t"{Argument(parameter, value)} varies within a person.",
            hint="Give each person one time.",
        )
    return None if value is None else pd.Series([value]).repeat(len(people))


def _format_origin(time_scale: TimeScale, origins: FloatArray) -> str:
    """Return the common origin's period if it starts one, or else its date."""
    if np.ptp(origins) != 0:
        return "each person's origin"
    period = time_scale.to_periods(origins[:1])[0]
    if period % 1:
        return str(np.datetime64(int(origins[0]), "D"))
    return _format_period(time_scale, period)


def _format_period(time_scale: TimeScale, period: float) -> str:
    return str(time_scale.make_labels(int(period), 1, has_person_origins=False)[0])
