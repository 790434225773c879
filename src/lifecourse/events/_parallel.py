"""Merge parallel life courses, such as two domains or two partners, into one event sequence."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.ragged import build_offsets
from lifecourse.events._sequences import Events, validate_events
from lifecourse.events._timeline import Timeline, check_event_memory


@public
def parallel(courses: Mapping[str, Events]) -> Events:
    """Merge the events of parallel life courses, such as two domains or two partners.

    Parameters
    ----------
    courses
        Two or more `Events` by name. They are joined by id (for partners, the couple's id), and
        must have the same ids and time scale.

    Returns
    -------
    Events
        All the events, with names such as "work: hired", and with the row order and weights of the
        first course. Observation lasts until the last course ends.
    """
    if not isinstance(courses, Mapping) or len(courses) < 2:
        raise InputError("courses must map two or more names to Events.")
    for name, events in courses.items():
        validate_events(events, f"The course {format_value(name)}")
    event_count = sum(len(events.timeline.codes) for events in courses.values())
    check_event_memory(event_count, 96, "Merging")
    first_name, first = next(iter(courses.items()))
    channels = [_align_rows(events, name, first, first_name) for name, events in courses.items()]
    time_scale = _get_common_time_scale(channels)
    _validate_position_times(courses)
    names = [(str(course), name) for course, events in courses.items() for name in events.names]
    covariates = pd.concat([events.covariates.set_axis(first.ids) for events in channels], axis=1)
    start_times, stop_times = zip(*(events.extent for events in channels), strict=True)
    return Events(
        _merge_timelines(channels),
        tuple(f"{course}: {name}" for course, name in names),
        replace(first.people, covariates=covariates.loc[:, ~covariates.columns.duplicated()]),
        ends=np.stack([events.ends for events in channels]).max(axis=0),
        extent=(min(start_times), max(stop_times)),
        clock=time_scale,
        courses=tuple(course for course, _ in names),
        notes=tuple(dict.fromkeys(note for events in channels for note in events.notes)),
        events_by_channel={str(course): events for course, events in courses.items()},
    )


def _align_rows(events: Events, name: str, first: Events, first_name: str) -> Events:
    """Return `events` in the row order of `first`. Each must have all the ids of the other."""
    label, first_label = format_value(name), format_value(first_name)
    first.people.get_row_indices(events.ids, f"Compared with {first_label}, the course {label}")
    rows = events.people.get_row_indices(
        first.ids, f"Compared with {label}, the course {first_label}"
    )
    aligned = events.take(rows)
    has_same_weights = np.array_equal(aligned.people.weights, first.people.weights)
    if aligned.people.design.is_weighted and not has_same_weights:
        raise InputError(
            f"The courses {first_label} and {label} have different weights.",
            hint="Set the weights on the first course only.",
        )
    return aligned


def _get_common_time_scale(channels: list[Events]) -> str:
    """Return the most specific `clock` of `channels`, or raise `InputError` if they conflict."""
    time_scales = {events.clock for events in channels} - {""}
    # A unit without an origin, such as "months", is compatible with "months since 2020-01".
    time_scales -= {time_scale.split()[0] for time_scale in time_scales if " " in time_scale}
    if len(time_scales) > 1:
        raise InputError(
            f"The courses have different time scales: {format_values(sorted(time_scales))}.",
            hint=t"Create them with the same {Argument('unit')} and {Argument('origin')}.",
        )
    return min(time_scales, default="")


def _validate_position_times(courses: Mapping[str, Events]) -> None:
    """Raise `InputError` if a position label, such as Sep.95, has two different times."""
    first_use_by_label: dict[Any, tuple[str, int]] = {}
    for name, events in courses.items():
        source = events.state_source
        if source is None:
            continue
        for label, time in zip(source.position_labels, source.position_times, strict=True):
            first_name, first_time = first_use_by_label.setdefault(label, (name, time))
            if first_time != time:
                raise InputError(
                    f"{format_value(label)} is time {first_time} in the course "
                    f"{format_value(first_name)} and {time} in {format_value(name)}.",
                    hint=t"Pass from_states the {Argument('start')} that makes them agree.",
                )


def _merge_timelines(channels: list[Events]) -> Timeline:
    """Return the events of all `channels`, with each one's codes after those of the previous."""
    code_offsets = build_offsets(np.array([len(events.names) for events in channels]))[:-1]
    timelines = [events.timeline for events in channels]
    codes = [
        timeline.codes + offset for timeline, offset in zip(timelines, code_offsets, strict=True)
    ]
    return Timeline.from_events(
        np.concatenate([timeline.get_person_indices() for timeline in timelines]),
        np.concatenate([timeline.times for timeline in timelines]),
        np.concatenate(codes),
        len(channels[0]),
    )
