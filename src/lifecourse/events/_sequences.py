"""`Events`, the data object of event sequences."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Preformatted
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import (
    format_count,
    format_people,
    format_value,
    format_values,
    truncate_text,
)
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_type
from lifecourse._sample.people import PerPerson
from lifecourse.data.sequences import Sequences
from lifecourse.events._base import EventsBase
from lifecourse.events._conversion.to_states import convert_to_states
from lifecourse.events._notation import format_sequences
from lifecourse.events._timeline import Timeline, check_event_memory

_PREVIEW_ROW_COUNT = 5
_MAX_PREVIEW_LENGTH = 90


@dataclass(frozen=True, eq=False, repr=False)
class Events(EventsBase):
    """Event sequences, one for each person, with ids, weights and covariates.

    Create them with `from_table`, `from_states` or `from_strings`. They are immutable: each method
    returns a new object. Select people by id with `events[[7, 12]]`, by row with `events[:100]`,
    or with a boolean Series indexed by id. In R: the result of `seqecreate`.

    Attributes
    ----------
    names
        The name of each event type.
    people
        The ids, the weights as provided, and the covariates.
    ends
        The time at which each person's observation stops, or NaN if it is unknown.
    extent
        The earliest and latest time in the data, which replace unknown bounds of observation.
    clock
        The unit and origin of the times if they are known, such as "months since 2020-01".
    courses
        For the result of `parallel`, the life course that each of `names` belongs to.
    notes
        What the constructor and later transformations merged or left out.
    """

    events_by_channel: Mapping[str, Events] | None = None  # the argument of `parallel`

    def to_document(self) -> Document:
        """Return the summary, the notes and the first sequences, for display."""
        design = self.people.design
        event_count = format_count(len(self.timeline.codes), "event")
        facts = {
            "Events": format_values(self.names, max_count=12),
            "Time": f"{self.extent[0]:.10g} to {self.extent[1]:.10g} {self.clock}".strip(),
            "Weights": design.format_weights(),
            "Covariates": format_values(self.people.covariates.columns, max_count=8) or "none",
        }
        texts = self._format_rows(np.arange(min(_PREVIEW_ROW_COUNT, len(self))))
        lines = [
            f"  {person_id}  {truncate_text(text, _MAX_PREVIEW_LENGTH)}"
            for person_id, text in texts.items()
        ]
        if len(self) > _PREVIEW_ROW_COUNT:
            lines.append("  ...")
        return Document(
            f"Event sequences: {design.format_size()}, {event_count}",
            [Preformatted(lines)],
            facts=facts,
            notes=self.notes,
        )

    @public
    def with_event(self, name: str, *, at: float | PerPerson) -> Events:
        """Add an event, such as a birthday, to each sequence.

        Parameters
        ----------
        name
            The name of the new event.
        at
            Its time: one number for all people, a covariate's name, or a Series by id.

        Returns
        -------
        Events
            The sequences with the event. People whose time is missing, or is at or after their end
            of observation, do not get it, and a note counts them.
        """
        label = format_label(name)
        if label in self.names:
            raise InputError(
                f"There is already an event {format_value(name)}.", hint="Choose another name."
            )
        times = self._align_times(at)
        rows = np.flatnonzero(np.isfinite(times) & ~(times >= self.ends))
        check_event_memory(len(self.timeline.codes) + len(rows), 80, "Sorting")
        timeline = Timeline.from_events(
            np.append(self.timeline.get_person_indices(), rows),
            np.append(self.timeline.times, times[rows]),
            np.append(self.timeline.codes, np.full(len(rows), len(self.names))),
            len(self),
        )
        notes = self.notes
        if len(rows) < len(self):
            design = self.people.design
            excluded = format_people(design.count_people() - design.count_people(rows))
            notes += (
                f"{excluded} did not get {format_value(name)}: its time is blank or not observed.",
            )
        return replace(
            self,
            timeline=timeline,
            names=(*self.names, label),
            extent=timeline.get_extent(*self.extent),
            courses=(*self.courses, label) if self.courses else (),
            notes=notes,
        )

    def to_table(self) -> pd.DataFrame:
        """Convert to a table with one row for each event.

        Returns
        -------
        DataFrame
            The id, `time` and `event`. A person without events has one row, in which `time` and
            `event` are missing.
        """
        offsets, times, codes = self.timeline
        check_event_memory(len(codes), 56, "Tabulating")
        empty_rows = np.flatnonzero(self.timeline.count_events() == 0)
        insertion_indices = offsets[empty_rows]
        rows = np.insert(self.timeline.get_person_indices(), insertion_indices, empty_rows)
        times = np.insert(times, insertion_indices, np.nan)
        codes = np.insert(codes, insertion_indices, -1)
        columns = {
            self.ids.name: self.ids[rows],
            "time": times.astype(np.int64) if (times % 1 == 0).all() else times,
            "event": pd.Categorical.from_codes(codes, self.names),
        }
        return pd.DataFrame(columns)

    def to_strings(self) -> pd.Series:
        """Format each sequence in the notation that `from_strings` reads.

        Returns
        -------
        Series
            Texts such as `(FE)-36-(FE>HE)-34`, indexed by id.
        """
        distinct = self._distinct_by_time
        texts = self._format_rows(distinct.representative_rows)
        return texts.iloc[distinct.inverse_indices].set_axis(self.ids)

    @public
    def to_states(
        self,
        states: Mapping[Any, Any] | Literal["cumulative"] | None = None,
        *,
        initial: Hashable = None,
    ) -> Sequences:
        """Convert to state sequences, with one position for each integer time.

        Parameters
        ----------
        states
            The state that each event leads to; other events do not change the state. Or
            "cumulative", for states that list the events so far, such as "left+married". By
            default, events from `from_states` lead to the original states, and otherwise `A>B`
            leads to B and `A` to A.
        initial
            The state before the first event: by default missing, or "none" if cumulative.

        Returns
        -------
        Sequences
            The states. People with an unknown end of observation are followed to the last time in
            the data.
        """
        return convert_to_states(self, states, initial)

    def _align_times(self, at: float | PerPerson) -> FloatArray:
        """Return the time that `at` gives for each row, or NaN."""
        is_scalar = isinstance(at, int | float | np.number)
        values = pd.Series(at, self.ids) if is_scalar else self.people.align(at, "at")
        times = pd.to_numeric(values, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        if values.dtype.kind == "M" or (values.notna() & ~np.isfinite(times)).any():
            raise InputError(
                t"{Argument('at')} must hold numbers on the events' time scale, not "
                t"{format_values(values, max_count=2)}."
            )
        return times

    def _format_rows(self, rows: IndexArray) -> pd.Series:
        texts = format_sequences(self.timeline.take(rows), self.ends[rows], self.names)
        return pd.Series(texts, self.ids[rows], dtype="str", name="events")


def validate_events(value: object, parameter: str = "events") -> None:
    """Raise `InputError` unless `value`, the argument of `parameter`, is `Events`."""
    validate_type(parameter, value, Events, "lc.events.from_states, from_table or from_strings")
