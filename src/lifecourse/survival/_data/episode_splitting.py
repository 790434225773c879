"""Split rows at risk into shorter episodes."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument, MessageLike
from lifecourse._core.ragged import concatenate_ranges, get_row_indices
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._parsing.durations import parse_durations
from lifecourse._sample.from_table import normalize_ids
from lifecourse._sample.people import People
from lifecourse.survival._curves import parse_finite_numbers
from lifecourse.survival._data.alignment import DERIVED_INDEX_NAME, PerRow
from lifecourse.survival._data.histories import (
    Histories,
    factorize_intervals,
    make_unique_name,
    validate_histories,
)

# The arrays of `Histories`, the added columns and the temporaries; measured with tracemalloc.
_OVERHEAD_BYTES_PER_EPISODE = 170


def split_episodes(
    histories: Histories, at: float | Iterable[float] | Mapping[Hashable, PerRow]
) -> Histories:
    """Split rows at fixed times, or at a time for each row. The last episode keeps the event.

    In R: `survSplit` and `tmerge`; in Stata: `stsplit`.

    Parameters
    ----------
    histories
        The rows to split.
    at
        Times, which add the column "interval"; or a mapping from a new column's name to each
        row's time of change, such as `{"married": "age_at_marriage"}`. That column is False up to
        the time and True after it, and a blank time means no change.

    Returns
    -------
    Histories
        A row for each episode. If there was no id, the column "id" holds the source row's number.
    """
    validate_histories(histories)
    if not isinstance(at, Mapping):
        cut_times = np.unique(parse_finite_numbers(at, "at"))
        return _finalize_table(_split_at_cuts(histories, cut_times))
    change_times = {
        name: parse_durations(histories.align_to_rows(times, "at"), "at", histories.format_rows)
        for name, times in at.items()
    }
    episode_counts = np.ones(len(histories))
    for times in change_times.values():
        episode_counts += (histories.start < times) & (times < histories.stop)
    # Each split after the first also holds the result of the previous one.
    hint = t"Name fewer changes in {Argument('at')}"
    _check_episode_memory(histories, episode_counts, hint, min(len(change_times), 2))
    data = histories
    source_rows = np.arange(len(histories))
    for name, times in change_times.items():
        data, rows = _split_at_changes(data, times[source_rows], name)
        source_rows = source_rows[rows]
    return _finalize_table(data)


def person_periods(histories: Histories) -> Histories:
    """Expand to one row for each person and period at risk.

    Times must be integers. For states recorded every two years, for example, a period is two years.

    Parameters
    ----------
    histories
        The rows to expand.

    Returns
    -------
    Histories
        The periods, in which the column "period" is t for (t − 1, t]. Its `table` is the input of
        a discrete-time logit in any other program.
    """
    validate_histories(histories)
    validate_regular_observation(histories)
    data = split_into_periods(histories)[0]
    return _finalize_table(_add_column(data, "period", data.stop.astype(np.int64)))


def validate_integer_times(data: Histories) -> None:
    """Raise `InputError` unless every time is an integer on the boundary of a period."""
    times = data.unique_times
    is_fractional = np.abs(times - np.round(times)) > 1e-9
    if (row_mask := is_fractional[data.start_indices] | is_fractional[data.stop_indices]).any():
        raise InputError(
            f"Periods need integer times, but {data.format_rows(row_mask)} has a fraction.",
            hint="Change the unit, or round start down and stop up.",
        )
    is_off_grid = np.round(times - times[0]) % data._period_length > 0
    if (row_mask := is_off_grid[data.start_indices] | is_off_grid[data.stop_indices]).any():
        raise InputError(
            f"The states were recorded at steps of {data._period_length:g}, but "
            f"{data.format_rows(row_mask)} starts or stops between two of them.",
            hint="Split rows only at recorded times.",
        )


def validate_regular_observation(data: Histories) -> None:
    """Raise `InputError` if states were recorded at uneven times, which define no period length."""
    if data.observation_step is None:
        raise InputError(
            "The states were recorded at uneven times, so periods have no common length.",
            hint=t"Use discrete_time with {Argument('baseline', 'period')}, or cox.",
        )


def split_into_periods(data: Histories) -> tuple[Histories, IndexArray]:
    """Return a row for each period, with unchanged table values, and the source row of each."""
    validate_integer_times(data)
    start = np.round(data.start)
    length = data._period_length
    period_counts = (np.round(data.stop) - start) / length
    _check_episode_memory(data, period_counts, "Use longer periods")
    rows, ranks = _repeat_rows(period_counts)
    period_starts = start[rows] + ranks * length
    return _build_episodes(data, rows, period_starts, period_starts + length), rows


def _split_at_cuts(data: Histories, cut_times: FloatArray) -> Histories:
    # Ranking the cuts together with the rows' times ties 0.1 + 0.2 with 0.3 here too.
    _, time_ranks, cut_ranks = factorize_intervals(data.unique_times, cut_times)
    cut_ranks, first_indices = np.unique(cut_ranks, return_index=True)
    cut_times = cut_times[first_indices]
    first_intervals = np.searchsorted(cut_ranks, time_ranks, "right")[data.start_indices]
    last_intervals = np.searchsorted(cut_ranks, time_ranks, "left")[data.stop_indices]
    episode_counts = last_intervals - first_intervals + 1
    _check_episode_memory(data, episode_counts, t"Pass fewer times in {Argument('at')}")
    rows, ranks = _repeat_rows(episode_counts)
    intervals = first_intervals[rows] + ranks
    edges = np.concatenate([[-np.inf], cut_times, [np.inf]])
    start = np.maximum(data.start[rows], edges[intervals])
    stop = np.minimum(data.stop[rows], edges[intervals + 1])
    texts = [format_label(time) for time in cut_times]
    inner_labels = [f"{low} to {high}" for low, high in pairwise(texts)]
    labels = [f"up to {texts[0]}", *inner_labels, f"after {texts[-1]}"]
    column = pd.Categorical.from_codes(intervals, labels, ordered=True)
    return _add_column(_build_episodes(data, rows, start, stop), "interval", column)


def _split_at_changes(
    data: Histories, change_times: FloatArray, name: Hashable
) -> tuple[Histories, IndexArray]:
    """Return the episodes, with the indicator `name`, and the source row of each."""
    change_times = np.where(np.isnan(change_times), data.stop, change_times)
    _, time_ranks, change_ranks = factorize_intervals(data.unique_times, change_times)
    is_before_start = change_ranks <= time_ranks[data.start_indices]
    is_interior = ~is_before_start & (change_ranks < time_ranks[data.stop_indices])
    rows, ranks = _repeat_rows(1 + is_interior)
    is_second = ranks == 1
    start = np.where(is_second, change_times[rows], data.start[rows])
    stop = np.where(is_interior[rows] & ~is_second, change_times[rows], data.stop[rows])
    episodes = _build_episodes(data, rows, start, stop)
    return _add_column(episodes, name, is_before_start[rows] | is_second), rows


def _check_episode_memory(
    data: Histories, episode_counts: AnyArray, hint: MessageLike, copy_count: int = 1
) -> None:
    """Check the memory of `copy_count` tables with `episode_counts[i]` copies of row i."""
    episode_count = float(episode_counts.sum())
    # This includes the characters of Arrow strings, which are copied, and not Python objects.
    row_bytes = data.table.memory_usage(index=False).sum() / len(data)
    check_memory(
        copy_count * episode_count * (row_bytes + _OVERHEAD_BYTES_PER_EPISODE),
        job=f"A table of {episode_count:,.0f} rows",
        hint=t"{hint}, or drop the columns that are not needed.",
    )


def _repeat_rows(episode_counts: AnyArray) -> tuple[IndexArray, IndexArray]:
    """Return the source row of each episode, and its rank from 0 within that row."""
    counts = episode_counts.astype(np.intp)
    return get_row_indices(counts), concatenate_ranges(0, counts)


def _build_episodes(
    data: Histories, rows: IndexArray, start: FloatArray, stop: FloatArray
) -> Histories:
    """Return `rows` at risk on (`start`, `stop`]. Only a row's last episode keeps its event."""
    episodes = data.take(rows)._with_intervals(start, stop)
    is_last = np.diff(rows, append=len(data)) > 0
    table = episodes.table.reset_index(drop=True).rename_axis(DERIVED_INDEX_NAME)
    return replace(episodes, table=table, event=episodes.event & is_last)


def _add_column(data: Histories, name: Hashable, values: object) -> Histories:
    if name in data.table.columns:
        raise InputError(
            f"The table already has a column {format_value(name)}.", hint="Rename one of the two."
        )
    table = data.table.copy(deep=False)
    table[name] = values
    return replace(data, table=table)


def _finalize_table(data: Histories) -> Histories:
    """Write the episodes' times and events to the table, and add an id if there is none."""
    table = data.table.copy(deep=False)
    roles = dict(data.roles)
    source_people = data.source_people
    if "id" not in roles:
        roles["id"] = make_unique_name("id", table.columns)
        table.insert(0, roles["id"], data.source_rows + 1)
        source_people = People.from_ids(pd.RangeIndex(1, len(data.source_index) + 1))
    elif source_people is None:
        source_people = People.from_ids(pd.Index(normalize_ids(table[roles["id"]])).unique())
    if "start" not in roles:
        roles["start"] = make_unique_name("start", table.columns)
        table.insert(table.columns.get_loc(roles["stop"]), roles["start"], 0)
    is_integer = not (data.unique_times % 1).any()
    for role, times in (("start", data.start), ("stop", data.stop)):
        table[roles[role]] = times.astype(np.int64) if is_integer else times
    table[roles["event"]] = data.event.astype(np.int64)
    return replace(
        data,
        table=table,
        roles=roles,
        source_index=table.index,
        source_rows=np.arange(len(table)),
        source_people=source_people,
    )
