"""Events as ragged arrays, and the distinct sequences among them."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from lifecourse._core.formatting import format_count
from lifecourse._core.numeric import sum_by_code
from lifecourse._core.ragged import build_offsets, concatenate_ranges, get_row_indices
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import AnyArray, BoolArray, FloatArray, IndexArray, Int32Array

TIME_DECIMALS = 9  # times are rounded, so that 0.1 + 0.2 and 0.3 are simultaneous
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15


class Timeline(NamedTuple):
    """Person `i` has the events `offsets[i]:offsets[i + 1]`, sorted by time and then by code."""

    offsets: IndexArray
    times: FloatArray
    codes: Int32Array

    @classmethod
    def from_events(
        cls, person_indices: IndexArray, times: AnyArray, codes: AnyArray, person_count: int
    ) -> Self:
        """Sort the events, and drop those that duplicate a person, time and code."""
        if times.dtype.kind == "f":
            times = np.round(times, TIME_DECIMALS) + 0.0  # the sum turns -0.0 into 0.0
        else:
            times = times.astype(float)
        if not _is_strictly_sorted(person_indices, times, codes):
            # One combined key sorts far faster than three.
            time_ranks, unique_times = pd.factorize(times, sort=True)
            shape = (person_count, len(unique_times), codes.max() + 1)
            keys = np.sort(np.ravel_multi_index((person_indices, time_ranks, codes), shape))
            keys = keys[np.diff(keys, prepend=-1) > 0]
            person_indices, time_ranks, codes = np.unravel_index(keys, shape)
            times = unique_times[time_ranks]
        offsets = build_offsets(np.bincount(person_indices, minlength=person_count))
        return cls(offsets, times, codes.astype(np.int32, order="C"))

    @property
    def person_count(self) -> int:
        """The number of rows."""
        return len(self.offsets) - 1

    def count_events(self, rows: IndexArray | slice = slice(None)) -> IndexArray:
        """Return the number of events of each person in `rows`."""
        return self.offsets[1:][rows] - self.offsets[:-1][rows]

    def get_person_indices(self) -> IndexArray:
        """Return the row of each event's person."""
        return get_row_indices(self.count_events())

    def take(self, rows: IndexArray) -> Timeline:
        """Return the events of the people at the row positions `rows`."""
        event_counts = self.count_events(rows)
        indices = concatenate_ranges(self.offsets[:-1][rows], event_counts)
        return Timeline(build_offsets(event_counts), self.times[indices], self.codes[indices])

    def mark_simultaneous(self) -> BoolArray:
        """Return whether each event is simultaneous with the person's previous event."""
        is_simultaneous = np.zeros(len(self.times) + 1, bool)
        np.equal(self.times[1:], self.times[:-1], out=is_simultaneous[1:-1])
        is_simultaneous[self.offsets] = False
        return is_simultaneous[:-1]

    def get_extent(self, earliest: float = np.inf, latest: float = -np.inf) -> tuple[float, float]:
        """Return the range of the times, widened to include `earliest` and `latest`."""
        return float(self.times.min(initial=earliest)), float(self.times.max(initial=latest))

    def get_last_times(self) -> FloatArray:
        """Return the time of each person's last event, or -inf for a person without events."""
        last_times = np.append(self.times, 0)[self.offsets[1:] - 1]
        return np.where(self.count_events() > 0, last_times, -np.inf)


def check_event_memory(event_count: int, bytes_per_event: float, action: str) -> None:
    """Raise `LimitError` unless `action`, such as "Formatting", fits in memory."""
    check_memory(
        bytes_per_event * event_count,
        job=f"{action} {format_count(event_count, 'event')}",
        hint="Select fewer people, or use fewer events.",
    )


def _is_strictly_sorted(person_indices: IndexArray, times: FloatArray, codes: AnyArray) -> bool:
    """Return whether the events are in order of person, time and code, without duplicates."""
    is_later = (times[1:] > times[:-1]) | ((times[1:] == times[:-1]) & (codes[1:] > codes[:-1]))
    is_next_person = person_indices[1:] > person_indices[:-1]
    is_same_person = person_indices[1:] == person_indices[:-1]
    return bool((is_next_person | (is_same_person & is_later)).all())


@dataclass(frozen=True, eq=False)
class DistinctTimelines:
    """The distinct event sequences of a timeline.

    They are sorted by a hash of their content, so sums over them do not depend on row order, and
    a systematic sample of them is unbiased.

    Attributes
    ----------
    representative_rows
        For each distinct sequence, one row that has it.
    inverse_indices
        For each row, the index of its distinct sequence.
    """

    representative_rows: IndexArray
    inverse_indices: IndexArray

    @classmethod
    def from_timeline(cls, timeline: Timeline, ends: FloatArray | None) -> Self:
        """Compare sequences by their times and `ends`, or if that is None by event order only."""
        person_count = timeline.person_count
        check_event_memory(len(timeline.codes), 16, "Deduplicating sequences of")
        if ends is None:
            time_keys = timeline.mark_simultaneous().astype(np.uint64)
            end_keys = np.zeros(person_count, np.uint64)
        else:
            time_keys = timeline.times.view(np.uint64)
            end_keys = ends.view(np.uint64)
        content = (timeline.offsets, timeline.codes, time_keys, end_keys)
        hashes = np.empty(person_count, np.uint64)
        _hash_rows(*content, hashes)
        order = np.argsort(hashes)
        is_new = np.ones(person_count, bool)
        _mark_new_rows(*content, hashes, order, is_new)
        inverse_indices = np.empty(person_count, np.intp)
        inverse_indices[order] = np.cumsum(is_new) - 1
        return cls(order[is_new], inverse_indices)

    def __len__(self) -> int:
        return len(self.representative_rows)

    def sum_weights(
        self, weights: FloatArray, rows: IndexArray | slice = slice(None)
    ) -> FloatArray:
        """Return the total weight of each distinct sequence among the people in `rows`."""
        return sum_by_code(self.inverse_indices[rows], weights[rows], len(self))


@inlined
def _update_hash(digest: Any, value: Any) -> Any:
    digest = (digest ^ np.uint64(value)) * np.uint64(_HASH_MULTIPLIER)
    return digest ^ (digest >> np.uint64(32))


@kernel
def _hash_rows(offsets: Any, codes: Any, time_keys: Any, end_keys: Any, hashes: Any) -> None:
    for row in range(len(hashes)):
        digest = _update_hash(np.uint64(1), end_keys[row])
        for index in range(offsets[row], offsets[row + 1]):
            digest = _update_hash(_update_hash(digest, codes[index]), time_keys[index])
        hashes[row] = digest


@kernel
def _mark_new_rows(
    offsets: Any, codes: Any, time_keys: Any, end_keys: Any, hashes: Any, order: Any, is_new: Any
) -> None:
    """Compare the rows that are adjacent in `order` by content, since hashes can collide."""
    for rank in range(1, len(order)):
        previous_row, row = order[rank - 1], order[rank]
        if hashes[previous_row] != hashes[row]:
            continue
        i, j = offsets[previous_row], offsets[row]
        stop = offsets[previous_row + 1]
        if end_keys[previous_row] != end_keys[row] or offsets[row + 1] - j != stop - i:
            continue
        while i < stop and codes[i] == codes[j] and time_keys[i] == time_keys[j]:
            i, j = i + 1, j + 1
        is_new[rank] = i < stop
