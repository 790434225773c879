"""Durations from timestamped events."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._parsing.frames import find_column, to_dataframe
from lifecourse._parsing.label_matching import fold_label
from lifecourse._sample.from_table import build_people, find_id_column
from lifecourse._sample.people import People, PerPerson
from lifecourse.events._sequences import Events
from lifecourse.survival._data.builder import HistoriesBuilder, to_name_list
from lifecourse.survival._data.episode_splitting import split_episodes
from lifecourse.survival._data.histories import Histories

type FirstTimeFinder = Callable[[Any, str, FloatArray], FloatArray]
"""Maps event names, their parameter and each person's earliest time to the first time, or inf."""

_MAX_MISSING_CODE_COUNT = 3  # up to this many distinct negative integers are taken to be codes


@public
def time_to_event(
    events: Any,
    event: Any,
    *,
    since: Any = None,
    inclusive: bool = False,
    entry: float | PerPerson = None,
    until: float | PerPerson = None,
    competing: Any = None,
    varying: Mapping[Hashable, Any] | Iterable[Hashable] | None = None,
    id: Hashable = None,
    weights: PerPerson = None,
    frequency_weights: bool = False,
) -> Histories:
    """Derive the time until each person first has an event.

    People who had it by the time they enter are excluded, with a note. For state sequences with
    blanks, use `time_to_state`, which accounts for when each person was observed.

    Parameters
    ----------
    events
        Event sequences from `lc.events`; or a table with a row for each person and, for each
        event, a column of times such as ages, which is blank if the event has not occurred.
    event
        The name of the event, or a list of events of which the first to occur counts.
    since
        The event that is each person's time origin, as marriage is for divorce. By default the
        origin is time 0 of the data.
    inclusive
        Count the period of the origin as time 1 and not as 0, which keeps the people who have
        the event in that period.
    entry, until
        When observation begins, for late entry, and the last time observed: a number, a column or
        a Series by id, on the time scale of the data. Event sequences record their last times.
    competing
        Events that censor a person.
    varying
        Events that become covariates, False up to their first time and True after it: a list, or
        a mapping from the covariate's name to the event.
    id, weights, frequency_weights
        For a table, as in `lc.from_wide`.

    Returns
    -------
    Histories
        A row for each person, or several where a covariate changes.
    """
    if not isinstance(varying, Mapping):
        varying = {name: name for name in to_name_list(varying)}
    if not to_name_list(event):
        raise InputError("event is empty.", hint="Name at least one event.")
    find_first_times: FirstTimeFinder
    outcome_columns = []
    if isinstance(events, Events):
        if id is not None or weights is not None or frequency_weights:
            raise InputError(
                "Event sequences already have ids and weights.",
                hint=t"Omit {Argument('id')}, {Argument('weights')} and "
                t"{Argument('frequency_weights')}.",
            )
        builder = HistoriesBuilder(events.people, list(events.notes))
        find_first_times = partial(_find_in_events, events, events.timeline.get_person_indices())
        if until is None:
            last_times = _get_last_times(events, to_name_list(event)[0])
        else:
            last_times = builder.parse_times(until, "until")
        if (observation_times := _get_observation_times(events, event)) is not None:
            builder.set_observation_times(observation_times)
            if entry is None:  # the beginning of the first state was not observed
                entry = observation_times[0]
    else:
        builder = _create_table_builder(events, id, weights, frequency_weights)
        find_first_times = partial(_find_in_columns, builder)
        if until is None:
            raise InputError(
                t"{Argument('until')} is needed: the last time observed, such as the age then."
            )
        outcome_columns = [*to_name_list(event), *to_name_list(competing), *varying]
        if isinstance(until, str):
            until = find_column(builder.people.covariates.columns.tolist(), until, "until")
            outcome_columns.append(until)
        last_times = builder.parse_times(until, "until")

    unbounded = np.full(len(last_times), -np.inf)
    builder.exclude(np.isnan(last_times), "with no last time observed")
    entry_times = unbounded if entry is None else builder.parse_times(entry, "entry")
    builder.exclude(np.isnan(entry_times), "with a blank entry")
    origins = np.zeros(len(last_times))
    origin_grid = _get_observation_times(events, since)
    if since is not None:
        origins = find_first_times(since, "since", unbounded)
        builder.exclude(origins > last_times, f"not seen to have {format_value(since)}")
        if origin_grid is not None:
            builder.exclude(origins <= origin_grid[0], f"not seen entering {format_value(since)}")
    earliest_times = unbounded if since is None else origins
    event_times = find_first_times(event, "event", earliest_times)
    exit_times = np.minimum(event_times, find_first_times(competing, "competing", earliest_times))
    origins = np.where(builder.keep_mask, origins, 0)
    if inclusive and origin_grid is not None:
        origins = origin_grid[origin_grid.searchsorted(origins) - 1]
    elif inclusive:
        origins = origins - 1
    is_origin_observed = (entry_times < origins) | (since is not None)
    builder.exclude_simultaneous((event_times == origins) & is_origin_observed)
    start, stop = np.maximum(entry_times, origins), np.minimum(exit_times, last_times)
    builder.exclude(exit_times <= start, "not at risk when they begin")
    builder.exclude(stop <= start, "whose observation ends before they are at risk")
    is_late = builder.keep_mask & (event_times > last_times) & np.isfinite(event_times)
    if late_count := int(is_late.sum()):
        builder.notes.append(
            f"Events after the last time observed count as censored: {late_count:,}."
        )

    change_times = {
        name: find_first_times(names, "varying", unbounded) - origins
        for name, names in varying.items()
    }
    builder.people = _drop_covariates(builder.people, outcome_columns)
    rows = np.flatnonzero(builder.keep_mask)
    outcomes = {"start": start - origins, "stop": stop - origins, "event": event_times == stop}
    data = builder.build(rows, {role: values[rows] for role, values in outcomes.items()}, {})
    return _split_at_changes(data, builder.people, change_times) if change_times else data


def _split_at_changes(
    data: Histories, people: People, change_times: Mapping[Hashable, FloatArray]
) -> Histories:
    """Add an indicator for each of `change_times`, which are by person and inf for no change."""
    person_indices = people.ids.get_indexer(data.table[data.roles["id"]])
    row_times = {
        name: np.where(np.isinf(times), np.nan, times)[person_indices]
        for name, times in change_times.items()
    }
    return split_episodes(data, row_times)


def _create_table_builder(
    table: Any, id: Hashable, weights: PerPerson, frequency_weights: bool
) -> HistoriesBuilder:
    if isinstance(getattr(table, "people", None), People):
        raise InputError(
            f"events is {type(table).__name__}.", hint="For states, use time_to_state."
        )
    frame = to_dataframe(table)
    id = find_id_column(frame.columns) if id is None else id
    _, people, notes = build_people(
        frame, id=id, used=(), weights=weights, frequency_weights=frequency_weights
    )
    return HistoriesBuilder(people, notes)


def _find_in_columns(
    builder: HistoriesBuilder, names: Any, parameter: str, earliest_times: FloatArray
) -> FloatArray:
    """A `FirstTimeFinder` for a table. It holds one time for each event, so it has no bound."""
    first_times = np.full(len(earliest_times), np.inf)
    columns = builder.people.covariates.columns.tolist()
    for name in to_name_list(names):
        times = builder.parse_times(find_column(columns, name, parameter), parameter)
        negatives = np.unique(times[times < 0])
        if 0 < len(negatives) <= _MAX_MISSING_CODE_COUNT and not (negatives % 1).any():
            raise InputError(
                f"{format_value(name)} has {format_values(negatives.astype(int))} for "
                f"{builder.format_ids(times < 0)}, which looks like a missing-value code.",
                hint="Make it blank if the event has not occurred, and exclude the people whose "
                "time is unknown.",
            )
        first_times = np.fmin(first_times, times)
    return first_times


def _find_in_events(
    events: Events,
    person_indices: IndexArray,
    names: Any,
    parameter: str,
    earliest_times: FloatArray,
) -> FloatArray:
    """A `FirstTimeFinder` for event sequences; `person_indices` has the person of each event."""
    timeline = events.timeline
    codes = [
        code for name in to_name_list(names) for code in _get_event_codes(events, name, parameter)
    ]
    is_match = np.isin(timeline.codes, codes) & (timeline.times >= earliest_times[person_indices])
    first_times = np.full(len(earliest_times), np.inf)
    np.minimum.at(first_times, person_indices[is_match], timeline.times[is_match])
    return first_times


def _find_channel(events: Events, name: Any) -> tuple[Events, str]:
    """Return the input of `parallel` to which a name such as "work: hired" belongs, and its prefix.

    For any other name, return `events` and an empty prefix.
    """
    folded_name = fold_label(format_label(name))
    for channel_name, channel in (events.events_by_channel or {}).items():
        if folded_name.startswith(f"{fold_label(str(channel_name))}: "):
            return channel, f"{channel_name}: "
    return events, ""


def _get_observation_times(events: Any, names: Any) -> FloatArray | None:
    """If the first of `names` was derived from states, return the times of their positions."""
    if not isinstance(events, Events) or not to_name_list(names):
        return None
    source = _find_channel(events, to_name_list(names)[0])[0].state_source
    return None if source is None else source.position_times.astype(float)


def _get_event_codes(events: Events, name: Any, parameter: str) -> list[int]:
    """Return the code of the event `name`; for a state, of each transition into it, such as A>B."""
    channel, prefix = _find_channel(events, name)
    target_states = (channel.state_source and channel.state_source.target_states) or {}
    state_name = format_label(name)[len(prefix) :]
    entry_events = [
        prefix + event
        for event, state in target_states.items()
        if format_label(state) == state_name
    ]
    if any(">" in event for event in entry_events):
        return [events.names.index(event) for event in entry_events]
    return [events.get_code(name, parameter)]


def _get_last_times(events: Events, name: Any) -> FloatArray:
    """Return each person's last observed time in the channel of the event `name`.

    If all times are integers, an end is the first period that is not observed.
    """
    channel = _find_channel(events, name)[0]
    if np.isnan(channel.ends).all():
        raise InputError(
            "The events do not record when observation ends.", hint=t"Pass {Argument('until')}."
        )
    ends = channel.ends
    is_discrete = not (channel.timeline.times % 1).any() and not (np.nan_to_num(ends) % 1).any()
    if channel is not events:
        ends = ends[channel.people.get_row_indices(events.ids, "events")]
    return np.asarray(ends - 1 if is_discrete else ends, float)


def _drop_covariates(people: People, names: list[Hashable]) -> People:
    """Drop the columns that hold the outcome, which must not be used as covariates."""
    dropped_keys = {fold_label(str(name)) for name in names}
    columns = people.covariates.columns.tolist()
    covariate_names = [name for name in columns if fold_label(str(name)) not in dropped_keys]
    return replace(people, covariates=people.covariates[covariate_names])
