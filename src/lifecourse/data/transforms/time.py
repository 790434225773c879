"""Change the time axis of sequences: crop it, shift it, or change its resolution."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value, format_values, suggest_choice
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument, IdentifyingText, Message
from lifecourse._core.public_api import public
from lifecourse._core.typing import IndexArray
from lifecourse._core.validation import validate_choice, validate_count
from lifecourse._parsing.column_ranges import find_range_bounds
from lifecourse._sample.people import PerPerson
from lifecourse.data.limits import validate_grid_size
from lifecourse.data.run_length import RunLengths
from lifecourse.data.sequence_base import SequenceBase, build_position_times

type PeriodRule = Literal["longest", "first", "last"]
PERIOD_RULES = ("longest", "first", "last")


class TimeMixin(SequenceBase):
    """The methods of `Sequences` that change the time axis."""

    @public
    def window(self, first: Hashable = None, last: Hashable = None) -> Self:
        """Keep the positions from one time label to another, inclusive.

        Parameters
        ----------
        first
            The first time label, such as "Sep.93", or a range such as "Sep.93:Jun.95". By
            default, the first position.
        last
            The last time label. By default, the last position.

        Returns
        -------
        Sequences
            The cropped sequences. A gap that the window cuts stays missing, and does not end the
            sequence.
        """
        labels = [format_label(time) for time in self.times]
        if isinstance(first, str) and last is None and ":" in first and first not in labels:
            first_index, last_index = find_range_bounds(labels, first, "window")
        else:
            first_index = 0 if first is None else _get_time_index(labels, first, "first")
            last_index = len(labels) - 1 if last is None else _get_time_index(labels, last, "last")
        if last_index < first_index:
            raise InputError(
                f"The window ends at {labels[last_index]}, before {labels[first_index]}.",
                hint="Swap them.",
            )
        return self._slice_positions(slice(first_index, last_index + 1))

    def trim(self, length: int | Literal["shortest"] | None = None) -> Self:
        """Truncate every sequence, or remove unobserved positions at both ends.

        Parameters
        ----------
        length
            The number of positions to keep, or "shortest" for the length of the shortest sequence.
            By default, remove the leading and trailing positions at which no row is observed.

        Returns
        -------
        Sequences
            The cropped sequences.
        """
        if length is None:
            observed = np.flatnonzero(self.codes.min(axis=0) < self.alphabet.missing_code)
            positions = slice(observed[0], observed[-1] + 1) if len(observed) else slice(None)
        elif length == "shortest":
            positions = slice(self.row_lengths.min())
            if not positions.stop:
                raise InputError(
                    "The shortest sequence is empty.", hint="Use seqs.filter(min_length=1) first."
                )
        else:
            positions = slice(validate_count("length", length))
        return self._slice_positions(positions)

    def _slice_positions(self, positions: slice) -> Self:
        return replace(self, codes=self.codes[:, positions], times=self.times[positions])

    @public
    def realign(self, *, state: Hashable = None, time: PerPerson = None, before: int = 0) -> Self:
        """Shift each sequence so that time 0 is an event in that person's life.

        With neither `state` nor `time`, the origin is the first observed position.

        Parameters
        ----------
        state
            The origin is the first entry into this state.
        time
            The origin is this time label: a covariate's name, a Series or mapping by id, or one
            value for each row.
        before
            The number of positions before the origin to keep, at negative times.

        Returns
        -------
        Sequences
            The shifted sequences. People without an origin are left out, and `notes` lists them.
        """
        before = validate_count("before", before, minimum=0)
        origins, exclusion_reason = self._find_origins(state, time)
        has_origin = origins >= 0
        if not has_origin.any():
            raise InputError(f"No rows remain after leaving out sequences {exclusion_reason}.")
        notes = self.notes
        if not has_origin.all():
            count_text = format_count(self.people.design.count_people(~has_origin), "sequence")
            ids_text = IdentifyingText(f": id {format_values(self.ids[~has_origin])}")
            notes += (Message(t"Left out {count_text} {exclusion_reason}{ids_text}."),)
        subset = self.take(np.flatnonzero(has_origin))
        origins = origins[has_origin]
        if state is not None and (count := subset.people.design.count_people(origins == 0)):
            notes += (
                f"{format_count(count, 'sequence')} began in {format_value(state)}, so time 0 is "
                "their first position and may be after their entry.",
            )
        position_count = len(self.times)
        length = before + position_count - int(origins.min())
        validate_grid_size(
            len(subset), length + position_count, hint=t"Lower {Argument('before')}."
        )
        padding = ((0, 0), (before, position_count))
        padded = np.pad(subset.codes, padding, constant_values=self.alphabet.ended_code)
        padded[:, :before] = self.alphabet.missing_code
        windows = np.lib.stride_tricks.sliding_window_view(padded, length, axis=1)
        codes = windows[np.arange(len(subset)), origins]
        times = build_position_times(length, -before)
        return replace(subset, codes=codes, times=times, notes=notes)

    def _find_origins(self, state: Hashable, time: PerPerson) -> tuple[IndexArray, str]:
        """Return the position of each row's origin or -1, and a description of the rows with -1."""
        if time is not None and state is not None:
            raise InputError(t"Give {Argument('state')} or {Argument('time')}, not both.")
        if time is not None:
            codes, unique_times = pd.factorize(self.people.align(time, "time"))
            labels = pd.Index([format_label(label) for label in self.times])
            positions = labels.get_indexer(pd.Index(unique_times).map(format_label))
            reason = f"whose time is blank or outside {labels[0]} to {labels[-1]}"
            return np.append(positions, -1)[codes], reason
        if state is None:
            is_match = self.codes < self.alphabet.missing_code
            reason = "with no observed state"
        else:
            is_match = self.codes == self.alphabet.get_code(state)
            reason = f"never in {format_value(state)}"
        return np.where(is_match.any(axis=1), is_match.argmax(axis=1), -1), reason

    def coarsen(self, step: int, *, within_period: PeriodRule = "longest") -> Self:
        """Merge consecutive positions into longer periods.

        Parameters
        ----------
        step
            The number of positions in a period.
        within_period
            The state of a period: the "longest" (on a tie, the earlier), the "first" or the "last"
            observed state. A period is missing only if it has no observed state.

        Returns
        -------
        Sequences
            One position for each period, with the time label of the period's first position.
        """
        from lifecourse.data.rasterize import rasterize_spells

        step = validate_count("step", step)
        validate_choice("within_period", within_period, PERIOD_RULES)
        alphabet = self.alphabet
        times = self.times[::step]
        spells = RunLengths.from_codes(self.codes, alphabet.ended_code)
        is_observed = spells.states != alphabet.missing_code
        rows = spells.rows[is_observed]
        starts = spells.starts[is_observed] / step
        stops = (spells.starts + spells.durations)[is_observed] / step
        codes = np.full((len(self), len(times)), alphabet.missing_code, alphabet.dtype)
        rasterize_spells(codes, rows, starts, stops, spells.states[is_observed], within_period)
        codes[self.codes[:, ::step] == alphabet.ended_code] = alphabet.ended_code
        return replace(self, codes=codes, times=times)

    def refine(self, parts: int) -> Self:
        """Split each position into several that have its state.

        Parameters
        ----------
        parts
            The number of new positions for each old one.

        Returns
        -------
        Sequences
            The longer sequences, with times numbered from 1.
        """
        length = len(self.times) * validate_count("parts", parts)
        validate_grid_size(len(self), length, hint=t"Lower {Argument('parts')}.")
        codes = np.repeat(self.codes, parts, axis=1)
        return replace(self, codes=codes, times=build_position_times(length))


def _get_time_index(labels: list[str], time: Hashable, parameter: str) -> int:
    if format_label(time) not in labels:
        raise InputError(
            t"{Argument(parameter, time)} is not a time.", hint=suggest_choice(time, labels)
        )
    return labels.index(format_label(time))
