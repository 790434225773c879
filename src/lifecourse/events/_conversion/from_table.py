"""Event sequences from a table of timestamped events."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument, Message
from lifecourse._core.public_api import public
from lifecourse._core.validation import validate_choice
from lifecourse._parsing.dates import UNITS, TimeSpans, Unit, has_time_of_day
from lifecourse._parsing.frames import Table, find_columns, to_dataframe
from lifecourse._parsing.label_matching import LabelMatcher
from lifecourse._parsing.missing import MissingCodes
from lifecourse._parsing.table_metadata import get_reader_notes
from lifecourse._sample.from_table import drop_empty_rows, group_rows_by_person
from lifecourse._sample.people import PerPerson
from lifecourse.data.constructors.covariates import mask_missing_covariates
from lifecourse.data.constructors.state_encoding import encode_states
from lifecourse.events._conversion.event_times import EventTimes, format_time_location
from lifecourse.events._sequences import Events
from lifecourse.events._timeline import Timeline, check_event_memory


@public
def from_table(
    table: Table,
    *,
    id: Hashable = "id",
    time: Hashable = "time",
    event: Hashable = "event",
    unit: Unit | None = None,
    origin: Any = None,
    until: Any = None,
    end_event: Any = None,
    date_format: str | None = None,
    events: Sequence[Any] | None = None,
    missing: MissingCodes = None,
    weights: PerPerson = None,
    frequency_weights: bool = False,
) -> Events:
    """Create event sequences from a table with one row for each event. In R: `seqecreate`.

    Events with the same time are simultaneous, and the order of the rows is irrelevant. Give each
    person who had no event a row with an empty event, so that they count.

    Parameters
    ----------
    table
        The table. Columns that are constant for each person become covariates.
    id, time, event
        The names of the columns. Times are numbers or dates.
    unit
        The period that times count: "day", "week", "month", "quarter" or "year". Events in one
        period are simultaneous. For dates, the default is their precision. Numbers are assumed to
        count such periods already, and are rounded down.
    origin
        Time 0: a column, such as the date of birth, or one time for all people. By default numbers
        are unchanged, and dates count from the first period that has an event.
    until
        The last time observed, as a column or as one time for all people. Later events are left
        out.
    end_event
        In place of `until`, the name of an event that marks each person's last time observed.
    date_format
        The format of the dates, as in `lc.from_spells`.
    events
        All event types, in the order to use. Any other event is then an error.
    missing
        Codes that mean no event. A time that equals such a code, or a conventional one such as -9,
        is an error if it is outside the range of the other times, unless `missing=[]`.
    weights
        A column's name, or a Series or mapping by id.
    frequency_weights
        Whether each weight is a number of identical people, and not a sampling weight.

    Returns
    -------
    Events
        The sequences, sorted by id.

    Examples
    --------
    >>> rows = {"id": [1, 1, 1], "time": [19, 24, 24], "event": ["left", "child", "union"]}
    >>> from_table(rows, until=29).to_strings().tolist()
    ['19-(left)-5-(child,union)-6']
    """
    validate_choice("unit", unit, (None, *UNITS))
    if until is not None and end_event is not None:
        raise InputError(
            t"{Argument('until')} and {Argument('end_event')} both give the end of observation.",
            hint="Omit one of them.",
        )
    frame, notes = drop_empty_rows(to_dataframe(table))
    id, time, event = find_columns(frame, id=id, time=time, event=event)
    check_event_memory(len(frame), 120, "Reading")
    person_rows = group_rows_by_person(
        frame, id=id, used=(time, event), weights=weights, frequency_weights=frequency_weights
    )

    def format_row(row: int) -> str:
        return format_time_location(person_rows, "time", row)

    encoded = encode_states(
        [frame[event]],
        states=events,
        missing=missing,
        locate=lambda _, row: f"{format_row(row)}, column {format_value(event)}",
        parameter="events",
    )
    names = [format_label(name) for name in encoded.alphabet]
    codes = encoded.codes[0].astype(np.intp)
    has_event = codes < len(names)
    event_times = EventTimes.from_frame(
        frame, person_rows, time=time, origin=origin, until=until, date_format=date_format
    )
    has_time = ~np.isnan(event_times.times.starts)
    if (is_undated := has_event & ~has_time).any():
        raise InputError(
            t"{Argument('time', time)} is blank at {format_row(int(is_undated.argmax()))}.",
            hint="Fill it in, or clear the event too if it never happened.",
        )
    event_times.validate_no_sentinel(has_event, missing)
    notes += _build_time_notes(event_times.times, frame[time], unit, date_format)
    if skipped_count := int((has_time & ~has_event).sum()):
        notes.append(f"Skipped {format_count(skipped_count, 'row')} with a time but no event.")

    if end_event is not None:
        marker_code = LabelMatcher(names).get_index(end_event, "end_event", "in the table")
        is_marker = codes == marker_code
        event_times = event_times.with_end_markers(is_marker)
        has_event &= ~is_marker
        codes = codes - (codes > marker_code)
        del names[marker_code]
    rows = np.flatnonzero(has_event)
    is_after_end = event_times.mark_after_end(rows)
    if late_count := int(is_after_end.sum()):
        notes.append(f"Left out {format_count(late_count, 'event')} after observation ended.")
        rows = rows[~is_after_end]
    if not len(rows):
        raise InputError(
            "No event lies within the time observed.",
            hint=t"Check {Argument('until')} and {Argument('end_event')}.",
        )

    scaled = event_times.scale_times(rows, unit, date_format)
    timeline = Timeline.from_events(
        person_rows.person_indices[rows], scaled.times, codes[rows], len(person_rows.people)
    )
    if duplicate_count := len(rows) - len(timeline.codes):
        duplicates = format_count(duplicate_count, "row")
        notes.append(f"Ignored {duplicates} repeating an id, time and event.")
    people, covariate_notes = mask_missing_covariates(person_rows.people, missing, frame.attrs)
    reader_notes = get_reader_notes(frame.attrs)
    return Events(
        timeline,
        tuple(names),
        people,
        ends=scaled.ends,
        extent=timeline.get_extent(),
        clock=scaled.label,
        notes=(*reader_notes, *notes, *person_rows.notes, *encoded.notes, *covariate_notes),
    )


def _build_time_notes(
    times: TimeSpans, column: pd.Series, unit: Unit | None, date_format: str | None
) -> list[str]:
    """Return notes on how `column` was interpreted as `times`."""
    notes = list(times.notes)
    if times.is_calendar and has_time_of_day(column):
        notes.append("Ignored the time of day. To keep it, give times as numbers, such as hours.")
    if unit and not times.is_calendar and date_format != "age":
        note = t"Took the times as {unit}s, dropping any fractions."
        if unit != "year":
            note += t" If they are years, pass {Argument('date_format', 'age')}."
        notes.append(Message(note))
    return notes
