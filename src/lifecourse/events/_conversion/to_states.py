"""State sequences from events."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.labels import format_label, get_natural_key
from lifecourse._core.messages import Argument
from lifecourse._core.typing import AnyArray, IndexArray
from lifecourse._core.validation import validate_choice
from lifecourse.data.alphabet import MISSING, Alphabet
from lifecourse.data.limits import validate_grid_size, validate_state_count
from lifecourse.data.notation import unquote
from lifecourse.data.sequences import Sequences, assemble_sequences
from lifecourse.events._base import EventsBase
from lifecourse.events._timeline import Timeline, check_event_memory

_TRANSITION_REGEX = re.compile(r'(?:"(?:[^"]|"")*"|[^">]+)>("(?:[^"]|"")*"|[^">]+)')


def convert_to_states(
    events: EventsBase, states: Mapping[Any, Any] | str | None, initial: Hashable
) -> Sequences:
    """Implement `Events.to_states`."""
    check_event_memory(len(events.timeline.codes), 96, "Converting")
    events = _convert_times_to_positions(events)
    source = events.state_source
    start_time = int(np.floor(events.extent[0]))
    stop_times = np.ceil(np.nan_to_num(events.ends, nan=np.floor(events.extent[1]) + 1))
    stop_times = np.maximum(stop_times, np.floor(events.timeline.get_last_times()) + 1)
    length = int(stop_times.max()) - start_time
    times = None
    if source is not None and start_time == source.position_times[0]:
        length = max(length, len(source.position_labels))
        if length == len(source.position_labels):
            times = source.position_labels
    validate_grid_size(len(events), length, hint="Count time in a longer unit.")
    if times is None:
        times = pd.RangeIndex(start_time, start_time + length)

    if isinstance(states, Mapping | None):
        alphabet, target_codes = _map_events_to_states(events, states, initial)
    else:
        validate_choice("states", states, ("cumulative",))
        initial = "none" if initial is None else initial
        alphabet, target_codes = _accumulate_events(events, initial)
    initial_code = alphabet.missing_code if initial is None else alphabet.get_code(initial)
    codes = _fill_forward(
        events.timeline,
        target_codes,
        initial_code,
        range(start_time, start_time + length),
        alphabet,
    )
    codes[np.arange(length) >= (stop_times - start_time)[:, None]] = alphabet.missing_code
    return assemble_sequences(codes, alphabet, times, events.people, notes=events.notes)


def _fill_forward(
    timeline: Timeline,
    target_codes: IndexArray,
    initial_code: int,
    times: range,
    alphabet: Alphabet,
) -> AnyArray:
    """Return rows that start in `initial_code`, and keep each event's state until the next."""
    person_count = timeline.person_count
    length = len(times)
    change_indices = np.flatnonzero(target_codes >= 0)
    positions = np.floor(timeline.times[change_indices]).astype(np.intp) - times.start
    cells = timeline.get_person_indices()[change_indices] * length + positions
    is_last_in_cell = np.diff(cells, append=-1) != 0
    run_starts = np.append(np.arange(person_count) * length, cells[is_last_in_cell])
    run_codes = np.append(
        np.full(person_count, initial_code), target_codes[change_indices][is_last_in_cell]
    )
    order = np.argsort(run_starts, kind="stable")
    run_lengths = np.diff(run_starts[order], append=person_count * length)
    return np.repeat(run_codes[order].astype(alphabet.dtype), run_lengths).reshape(-1, length)


def _convert_times_to_positions(events: EventsBase) -> EventsBase:
    """If the source's positions are not 1 time unit apart, count time in positions."""
    source = events.state_source
    if source is None or (np.diff(source.position_times) == 1).all():
        return events
    position_times = source.position_times
    positions = np.maximum(position_times.searchsorted(events.timeline.times, "right") - 1, 0)
    return replace(
        events,
        timeline=events.timeline._replace(times=positions.astype(float)),
        ends=position_times.searchsorted(events.ends).astype(float),
        extent=(0.0, len(position_times) - 1.0),
        state_source=replace(source, position_times=np.arange(len(position_times))),
    )


def _map_events_to_states(
    events: EventsBase, states: Mapping[Any, Any] | None, initial: Hashable
) -> tuple[Alphabet, IndexArray]:
    """Return the alphabet, and the code of the state that each event leads to, or -1."""
    source = events.state_source if states is None else None
    if states is None:
        states = _infer_target_states(events)
    all_states: list[Any] = list(source.alphabet) if source else []
    if initial is not None:
        all_states.append(initial)
    all_states += states.values()
    state_by_label = {format_label(state): state for state in all_states if state is not MISSING}
    if source:
        alphabet = source.alphabet.reindex(state_by_label.values(), {}, {})
    else:
        alphabet = Alphabet(list(state_by_label.values()))
    state_code_by_event = np.full(len(events.names), -1)
    for name, state in states.items():
        state_code_by_event[events.get_code(name, "states")] = alphabet.get_code(state)
    target_codes = state_code_by_event[events.timeline.codes]
    _validate_simultaneous_targets(events, target_codes)
    return alphabet, target_codes


def _infer_target_states(events: EventsBase) -> dict[str, Any]:
    """Return each event's state in the source sequences, or else the state in its name."""
    source = events.state_source
    if source is None:
        pairs = [(name, _parse_target_state(name)) for name in events.names]
        return dict(sorted(pairs, key=lambda pair: get_natural_key(pair[1])))
    if source.target_states is None:
        raise InputError(
            "The events do not determine the state that each transition leads to.",
            hint=t"Specify the state after each event, as in "
            t"{Argument('states', {'hired': 'work'})}.",
        )
    return source.target_states


def _parse_target_state(name: str) -> Any:
    """Return B for the event `A>B` or `B`, or `MISSING` if B is a full stop."""
    match = _TRANSITION_REGEX.fullmatch(name)
    token = match[1] if match else name
    return MISSING if token == "." else unquote(token) or token


def _validate_simultaneous_targets(events: EventsBase, target_codes: IndexArray) -> None:
    """Raise `InputError` if two simultaneous events lead to different states."""
    timeline = events.timeline
    change_indices = np.flatnonzero(target_codes >= 0)
    step_numbers = np.cumsum(~timeline.mark_simultaneous())[change_indices]
    is_conflict = (np.diff(step_numbers) == 0) & (np.diff(target_codes[change_indices]) != 0)
    if is_conflict.any():
        conflict_indices = change_indices[is_conflict.argmax() :][:2]
        names = [events.names[code] for code in timeline.codes[conflict_indices]]
        person_id = events.ids[timeline.get_person_indices()[conflict_indices[0]]]
        raise InputError(
            f"The simultaneous events {format_values(names)} of id {format_value(person_id)} lead "
            "to different states.",
            hint=t"Omit one from {Argument('states')}, or pass {Argument('states', 'cumulative')}.",
        )


def _accumulate_events(events: EventsBase, initial: Hashable) -> tuple[Alphabet, IndexArray]:
    """Return states that are the sets of events so far, and the state after each event, or -1."""
    event_sets, set_indices = _index_event_sets(events.timeline, len(events.names))
    # The set after an event is a state only if no simultaneous event follows.
    ends_step = ~np.roll(events.timeline.mark_simultaneous(), -1)
    state_set_indices = sorted(
        np.unique(set_indices[ends_step]).tolist(),
        key=lambda index: (len(event_sets[index]), event_sets[index]),
    )
    state_code_by_set = np.full(len(event_sets), -1)
    state_code_by_set[state_set_indices] = np.arange(1, len(state_set_indices) + 1)
    states = [
        "+".join(events.names[code] for code in event_sets[index]) for index in state_set_indices
    ]
    return Alphabet([initial, *states]), np.where(ends_step, state_code_by_set[set_indices], -1)


def _index_event_sets(
    timeline: Timeline, event_type_count: int
) -> tuple[list[list[int]], IndexArray]:
    """Return the cumulative sets of codes that occur, and the index of the set after each event."""
    offsets, _, codes = timeline
    index_by_set: dict[frozenset[int], int] = {frozenset(): 0}
    current_indices = np.zeros(timeline.person_count, np.intp)
    set_indices = np.empty(len(codes), np.intp)
    rows = np.arange(timeline.person_count)
    for rank in range(timeline.count_events().max()):  # every person's first event, then the second
        rows = rows[timeline.count_events(rows) > rank]
        event_indices = offsets[rows] + rank
        inverse_indices, keys = pd.factorize(
            current_indices[rows] * event_type_count + codes[event_indices]
        )
        previous_sets = list(index_by_set)
        next_indices = []
        for key in keys.tolist():
            previous_index, code = divmod(key, event_type_count)
            next_set = previous_sets[previous_index] | {code}
            next_indices.append(index_by_set.setdefault(next_set, len(index_by_set)))
        validate_state_count(len(index_by_set), hint=t"Pass a mapping as {Argument('states')}.")
        current_indices[rows] = set_indices[event_indices] = np.array(next_indices)[inverse_indices]
    return [sorted(event_set) for event_set in index_by_set], set_indices
