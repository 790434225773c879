"""Sequences from a table with one row for each spell."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument, Message
from lifecourse._core.public_api import public
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_choice
from lifecourse._parsing.dates import UNITS, TimeSpans, Unit, parse_times
from lifecourse._parsing.frames import Table, find_columns, to_dataframe
from lifecourse._parsing.missing import MissingCodes
from lifecourse._parsing.periods import PERIODS_PER_YEAR, TimeScale
from lifecourse._sample.from_table import PersonRows, drop_empty_rows, group_rows_by_person
from lifecourse._sample.people import PerPerson
from lifecourse.data.constructors.overlaps import (
    OverlapRule,
    SpellFormatter,
    SpellIntervals,
    resolve_overlaps,
)
from lifecourse.data.constructors.state_encoding import DeclaredStates, encode_states
from lifecourse.data.limits import validate_grid_size, validate_year_span
from lifecourse.data.sequences import Sequences, assemble_sequences
from lifecourse.data.spell_audit import SpellAudit
from lifecourse.data.transforms.time import PERIOD_RULES, PeriodRule

_TOLERANCE = 1e-9  # a time within this fraction of a period of a boundary is on the boundary


@public
def from_spells(
    table: Table,
    *,
    id: Hashable,
    start: Hashable,
    end: Hashable,
    state: Hashable,
    unit: Unit | None = None,
    overlap: OverlapRule = None,
    end_included: bool = True,
    within_period: PeriodRule = "longest",
    since: Any = None,
    until: Any = None,
    origin: Any = None,
    date_format: str | None = None,
    weights: PerPerson = None,
    frequency_weights: bool = False,
    states: DeclaredStates = None,
    missing: MissingCodes = None,
) -> Sequences:
    """Make sequences from a table with one row for each spell.

    People are sorted by id. A period that no spell intersects is missing, or ended if no spell
    follows. Columns that are constant for each person become covariates. In R:
    `seqformat(from="SPELL")`.

    Parameters
    ----------
    table
        A pandas or polars DataFrame, an Arrow table or a mapping of columns.
    id, start, end, state
        Names of columns. Times are dates, year-months such as 2020-11 or 202011, or numbers.
    unit
        The period of one position: "day", "week" (from Monday), "month", "quarter" or "year".
        Dates require it. Numbers are assumed to count periods already.
    overlap
        How to resolve overlapping spells of different states, which are otherwise an error: a list
        of states in order of priority; "latest", for the spell that started last; or "combine",
        for a state such as "school+work". An interrupted spell resumes afterwards.
    end_included
        Whether the day, month or number in `end` belongs to the spell. Fractional numbers are
        instants, so for them this makes no difference.
    within_period
        Which state a period takes when it has several: the one that lasts "longest" (on a tie,
        the earlier), or its "first" or "last".
    since, until
        The first and last time observed, as one time or as a column with one for each person.
        Spells are truncated to them, and a spell with no end extends to `until`.
    origin
        A column, such as the date of birth or of an event, that is time 0 for each person.
        Positions are then completed periods since it. By default positions are calendar periods.
    date_format
        A `strftime` format such as "%d/%m/%Y", where the dates are ambiguous; "cmc" for
        century-month codes; "excel" or "stata" for those programs' day numbers; or "age" for
        years, to be divided into a shorter `unit`.
    weights, frequency_weights, states, missing
        As in `from_wide`.

    Returns
    -------
    Sequences
        One sequence for each id. Its `audit` counts the spells that were truncated or
        overlapped, and the gaps between them.

    Examples
    --------
    >>> spells = {"who": [1, 1], "from": ["2020-11-01", "2021-01-01"], "what": ["A", "B"],
    ...           "to": ["2020-12-31", "2021-02-28"]}
    >>> seqs = from_spells(spells, id="who", start="from", end="to", state="what", unit="month")
    >>> seqs.to_strings().tolist()
    ['A-A-B-B']
    """
    from lifecourse.data.rasterize import rasterize_spells

    validate_choice("unit", unit, (None, *UNITS))
    validate_choice("within_period", within_period, PERIOD_RULES)
    if isinstance(overlap, Iterable) and not isinstance(overlap, str | set):
        overlap = list(overlap)
    else:
        validate_choice("overlap", overlap, (None, "latest", "combine"))
    frame, notes = drop_empty_rows(to_dataframe(table))
    id, start, end, state = find_columns(frame, id=id, start=start, end=end, state=state)
    person_rows = group_rows_by_person(
        frame, id=id, used=(start, end, state), weights=weights, frequency_weights=frequency_weights
    )
    people = person_rows.people

    def format_spell(row: int) -> str:
        cells = [_format_cell(frame[name].iloc[row]) for name in (state, start, end)]
        location = f"row {row + 1}, {person_rows.format_id(row)}"
        return f"{cells[0]} from {cells[1]} to {cells[2]} ({location})"

    encoded = encode_states(
        [frame[state]],
        states=states,
        missing=missing,
        locate=lambda _, row: f"{person_rows.format_row(row)}, column {format_value(state)}",
    )
    bounds = {"since": since, "until": until, "origin": origin}
    times = _parse_spell_times(
        frame, {"start": start, "end": end}, bounds, person_rows, date_format
    )
    time_scale = _select_time_scale(times["start"], unit, date_format)
    raw_spells = _build_intervals(
        times, person_rows.person_indices, encoded.codes[0], end_included, format_spell
    )
    spells = _clip_to_window(raw_spells, times)
    is_in_window = spells.starts < spells.stops
    if not is_in_window.any():
        raise InputError(
            "No spell lies in the window.",
            hint=t"Check {Argument('since')}, {Argument('until')}, {Argument('origin')} and the "
            t"ends.",
        )
    is_observed = is_in_window & (spells.states != encoded.alphabet.missing_code)
    window_spells = spells[is_in_window]
    _validate_span(window_spells, time_scale, unit, format_spell)
    resolved = resolve_overlaps(spells[is_observed], encoded.alphabet, overlap, format_spell)

    origins = times["origin"].starts if "origin" in times else None
    first_period, length = _compute_extent(
        _convert_to_periods(window_spells, time_scale, origins), len(people), format_spell
    )
    alphabet = resolved.alphabet
    period_spells = _convert_to_periods(resolved.spells, time_scale, origins)
    codes = np.full((len(people), length), alphabet.missing_code, alphabet.dtype)
    conflict_count = rasterize_spells(
        codes,
        period_spells.person_indices,
        period_spells.starts - first_period,
        period_spells.stops - first_period,
        period_spells.states,
        within_period,
    )
    has_duration = raw_spells.starts != raw_spells.stops
    is_clipped = (spells.starts > raw_spells.starts) | (spells.stops < raw_spells.stops)
    audit = SpellAudit(
        spells=len(frame),
        open=int(np.isnan(times["end"].starts).sum()),
        cut=int((is_observed & is_clipped).sum()),
        outside=int((has_duration & ~is_in_window).sum()),
        empty=int((~has_duration | (is_in_window & ~is_observed)).sum()),
        overlapped=resolved.overlap_count,
        gaps=int((resolved.spells.compute_gaps() > 0).sum()),
        shared_periods=conflict_count,
    )
    return assemble_sequences(
        codes,
        alphabet,
        time_scale.make_labels(first_period, length, has_person_origins=origins is not None),
        people,
        notes=(*notes, *times["start"].notes, *person_rows.notes, *encoded.notes),
        source=frame.attrs,
        missing=missing,
        audit=audit,
    )


def _format_cell(value: Any) -> str:
    return "(blank)" if pd.isna(value) else format_label(value).removesuffix(" 00:00:00")


def _parse_spell_times(
    frame: pd.DataFrame,
    column_names: dict[str, Hashable],
    bounds: dict[str, Any],
    person_rows: PersonRows,
    date_format: str | None,
) -> dict[str, TimeSpans]:
    """Parse `column_names` for each row and the provided `bounds` for each person, by parameter."""
    people = person_rows.people
    columns = {parameter: frame[name] for parameter, name in column_names.items()}
    for parameter, value in bounds.items():
        if pd.api.types.is_list_like(value) or value in people.covariates.columns:
            columns[parameter] = people.align(value, parameter)
        elif value in frame.columns:
            people.validate_not_varying(value, parameter)
            raise InputError(
                t"{Argument(parameter, value)} must be a column with one time for each person."
            )
        elif value is not None:
            columns[parameter] = pd.Series([value]).repeat(len(people))
    parameters = list(columns)

    def format_location(column_index: int, row: int) -> str:
        parameter = parameters[column_index]
        if parameter in column_names:
            return f"{person_rows.format_row(row)}, column {format_value(column_names[parameter])}"
        return Message(t"{Argument(parameter)} (id {format_value(people.ids[row])})")

    parsed = parse_times(
        list(columns.values()), date_format=date_format, locate=format_location, roles=parameters
    )
    for column_index, spans in enumerate(parsed):
        is_required = parameters[column_index] in ("start", "origin")
        if is_required and (is_missing := np.isnan(spans.starts)).any():
            location = format_location(column_index, int(is_missing.argmax()))
            raise InputError(t"The time is blank at {location}.", hint="Fill it in.")
    return dict(zip(parameters, parsed, strict=True))


def _select_time_scale(starts: TimeSpans, unit: Unit | None, date_format: str | None) -> TimeScale:
    starts.validate_unit(unit)
    if not starts.is_calendar:
        return TimeScale(None, PERIODS_PER_YEAR[unit or "year"] if date_format == "age" else 1.0)
    if unit is None and starts.get_precision() == "day":
        raise InputError(
            "Dated spells need a unit.",
            hint=t"Set {Argument('unit')} to 'day', 'week', 'month', 'quarter' or 'year'.",
        )
    return TimeScale(unit or starts.get_precision())


def _build_intervals(
    times: dict[str, TimeSpans],
    person_indices: IndexArray,
    states: AnyArray,
    end_included: bool,
    format_spell: SpellFormatter,
) -> SpellIntervals:
    """Return each spell as [start, stop), with open spells extended to the end of observation."""
    starts = times["start"].starts
    ends = times["end"]
    is_reversed = (ends.stops <= starts) & (ends.starts < starts)
    if is_reversed.any():
        raise InputError(
            f"A spell ends before it starts: {format_spell(int(is_reversed.argmax()))}.",
            hint="Correct it.",
        )
    stops = ends.stops if end_included else np.maximum(ends.starts, starts)
    if "until" in times:
        stops = np.where(np.isnan(stops), times["until"].stops[person_indices], stops)
    is_open = np.isnan(stops)
    if is_open.any():
        raise InputError(
            f"A spell has no end: {format_spell(int(is_open.argmax()))}.",
            hint=t"Give the end of observation in {Argument('until')}, as a time or a column, and "
            t"the spell will extend to it.",
        )
    return SpellIntervals(person_indices, starts, stops, states, np.arange(len(starts)))


def _clip_to_window(spells: SpellIntervals, times: dict[str, TimeSpans]) -> SpellIntervals:
    """Truncate spells to `since`, `origin` and `until`. One outside them gets start >= stop."""
    starts, stops = spells.starts, spells.stops
    for parameter in times.keys() & {"since", "origin"}:
        starts = np.fmax(starts, times[parameter].starts[spells.person_indices])
    if "until" in times:
        stops = np.fmin(stops, times["until"].stops[spells.person_indices])
    return replace(spells, starts=starts, stops=stops)


def _validate_span(
    spells: SpellIntervals, time_scale: TimeScale, unit: Unit | None, format_spell: SpellFormatter
) -> None:
    """Raise `LimitError` for a sentinel such as the year 9999, also in numbers that are years."""
    if time_scale.unit:
        units_per_year = 365.25
    elif time_scale.scale != 1 or unit is not None:
        units_per_year = PERIODS_PER_YEAR[unit or "year"] / time_scale.scale
    elif spells.starts.min() >= 1000 and spells.stops.max() in (9999, 10000):
        units_per_year = 1.0
    else:
        return
    validate_year_span(
        np.concatenate([spells.starts, spells.stops]),
        units_per_year,
        lambda index: f"the spell {format_spell(spells.rows[index % len(spells)])}",
    )


def _convert_to_periods(
    spells: SpellIntervals, time_scale: TimeScale, origins: FloatArray | None
) -> SpellIntervals:
    if not len(spells):
        return spells
    spell_origins = None if origins is None else origins[spells.person_indices]
    return replace(
        spells,
        starts=time_scale.to_periods(spells.starts, spell_origins),
        stops=time_scale.to_periods(spells.stops, spell_origins),
    )


def _compute_extent(
    spells: SpellIntervals, person_count: int, format_spell: SpellFormatter
) -> tuple[int, int]:
    """Return the first period that a spell intersects, and the number of periods to the last."""
    earliest_index = int(spells.starts.argmin())
    latest_index = int(spells.stops.argmax())
    first_period = int(np.floor(spells.starts[earliest_index] + _TOLERANCE))
    length = max(1, int(np.ceil(spells.stops[latest_index] - first_period - _TOLERANCE)))
    validate_grid_size(
        person_count,
        length,
        hint=t"The earliest spell is {format_spell(spells.rows[earliest_index])} and the latest is "
        t"{format_spell(spells.rows[latest_index])}. Correct them, use a longer unit, or set "
        t"{Argument('since')} and {Argument('until')}.",
    )
    return first_period, length
