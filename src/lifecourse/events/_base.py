"""The fields of `Events`, apart from the methods that convert it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse._core.typing import FloatArray, IndexArray, Int64Array
from lifecourse._parsing.label_matching import LabelMatcher
from lifecourse._sample.people import People
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.base import PersonData
from lifecourse.events._timeline import DistinctTimelines, Timeline


@dataclass(frozen=True, eq=False)
class StateSource:
    """What is needed to convert events back to the state sequences that they came from.

    Attributes
    ----------
    position_labels
        The `times` of the state sequences.
    position_times
        The time of each position on the events' time scale.
    target_states
        The state that each event leads to, or None if some transition has no such event.
    """

    alphabet: Alphabet
    position_labels: pd.Index
    position_times: Int64Array
    target_states: dict[str, Any] | None


@dataclass(frozen=True, eq=False, repr=False)
class EventsBase(PersonData):
    """A timeline with names for its codes and people for its rows.

    `Events` documents the fields, and is the only concrete subclass.
    """

    timeline: Timeline
    names: tuple[str, ...]
    people: People
    ends: FloatArray
    extent: tuple[float, float]
    clock: str = ""
    courses: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    state_source: StateSource | None = None

    def take(self, rows: IndexArray) -> Self:
        """Return the events of the people at the row positions `rows`."""
        people = self.people.take(rows)
        return replace(self, timeline=self.timeline.take(rows), people=people, ends=self.ends[rows])

    def get_code(self, name: object, parameter: str) -> int:
        """Return the index in `names` of the event `name`, which was passed as `parameter`."""
        return self._name_matcher.get_index(name, parameter, "an event in the data")

    @cached_property
    def weights(self) -> FloatArray:
        """Each row's weight: its frequency, or its sampling weight scaled to a mean of 1."""
        return self.people.design.scale_weights()

    @cached_property
    def _sample_size(self) -> float:
        """The sum of `weights`."""
        return self.people.design.get_sample_size()

    @cached_property
    def _name_matcher(self) -> LabelMatcher[str]:
        return LabelMatcher(self.names)

    @cached_property
    def _distinct_by_order(self) -> DistinctTimelines:
        """The distinct sequences if only the order of the events is compared."""
        return DistinctTimelines.from_timeline(self.timeline, None)

    @cached_property
    def _distinct_by_time(self) -> DistinctTimelines:
        """The distinct sequences if their times and ends are compared too."""
        return DistinctTimelines.from_timeline(self.timeline, np.nan_to_num(self.ends, nan=np.inf))
