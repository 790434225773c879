"""Hypothesis strategies for small event sequences and time constraints, and test helpers."""

import random

import pandas as pd
from hypothesis import strategies as st

import lifecourse as lc

EVENTS = "ABC"
LAST_TIME = 7


@st.composite
def histories(draw, max_event_count=7, max_person_count=5):
    """The first person has `max_event_count` events, which Hypothesis would seldom generate."""
    candidates = [(time, event) for time in range(LAST_TIME + 1) for event in EVENTS]
    generator = random.Random(draw(st.integers(0, 10**6)))
    event_counts = draw(st.lists(st.integers(0, max_event_count), max_size=max_person_count - 1))
    return [generator.sample(candidates, count) for count in [max_event_count, *event_counts]]


@st.composite
def time_constraints(draw):
    ranges = {
        "min_gap": (0, 2),
        "max_gap": (2, 3),
        "window": (0, 5),
        "min_age": (0, 2),
        "max_age": (2, 5),
        "max_end_age": (4, 7),
    }
    names = draw(st.sets(st.sampled_from(list(ranges)), max_size=4))
    return {name: draw(st.integers(*ranges[name])) for name in sorted(names)}


def build_events(histories, weights=None):
    rows = [
        (person_id, *event)
        for person_id, history in enumerate(histories)
        for event in history or [(None, None)]
    ]
    return lc.events.from_table(
        pd.DataFrame(rows, columns=["id", "time", "event"]),
        events=list(EVENTS),
        until=LAST_TIME,
        weights=weights and dict(enumerate(weights)),
        frequency_weights=bool(weights),
    )


def get_extent(histories):
    return min(time for history in histories for time, _ in history), LAST_TIME


def get_counts(patterns):
    return dict(zip(patterns.table["pattern"], patterns.table["count"], strict=True))


def format_events(events):
    return events.to_strings().tolist()
