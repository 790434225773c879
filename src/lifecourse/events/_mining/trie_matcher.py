"""The kernel that matches many patterns at once, by traversing their trie with each sequence.

From each of a person's events, the kernel scans forward and appends the nodes that it visits to
the active list. The list is in order of time, so the nodes within the allowed gap are one segment
of it. The work is proportional to the patterns that a person has, not to all patterns in the trie.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from lifecourse._core.messages import Argument
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import get_thread_count
from lifecourse._core.typing import FloatArray, IndexArray, Int32Array
from lifecourse.events._constraints import (
    TIME_TOLERANCE,
    TimeConstraints,
    to_lower_bound,
    to_strict_lower_bound,
    to_upper_bound,
)
from lifecourse.events._mining.trie import PatternTrie
from lifecourse.events._timeline import Timeline

# The modes: what is recorded for each pattern that a person has. The kernel relies on their order.
# STARTS counts the events at which the pattern can start. WEIGHTED_OCCURRENCES weights each
# occurrence by the `event_weights` of its last event.
PRESENCE, AGE, STARTS, MINIMAL_WINDOWS, WINDOWS, OCCURRENCES, WEIGHTED_OCCURRENCES = range(7)

_BATCH_SIZE = 1 << 16
_EVENTS_PER_BLOCK = 8192
_WORKSPACE_BYTES_PER_NODE = 64
_UNUSED_ARRAY = np.empty(0)


class MatchSettings(NamedTuple):
    """The mode and the time constraints, in the form that the kernel reads."""

    mode: int
    min_gap: float
    max_gap: float
    window: float
    min_age: float
    max_age: float
    max_end_age: float
    first_window_start: float = 0.0  # for WINDOWS
    last_window_starts: FloatArray = _UNUSED_ARRAY  # for WINDOWS, by row
    event_weights: FloatArray = _UNUSED_ARRAY  # for WEIGHTED_OCCURRENCES

    @classmethod
    def from_constraints(cls, mode: int, constraints: TimeConstraints) -> Self:
        """Return the settings without the fields of WINDOWS and WEIGHTED_OCCURRENCES."""
        return cls(
            mode,
            to_strict_lower_bound(constraints.min_gap),
            to_upper_bound(constraints.max_gap),
            to_upper_bound(constraints.window),
            to_lower_bound(constraints.min_age),
            to_upper_bound(constraints.max_age),
            to_upper_bound(constraints.max_end_age),
        )


class MatchBatch(NamedTuple):
    """Person `i` of a batch matches `nodes[offsets[i]:offsets[i + 1]]`, with those `values`."""

    offsets: IndexArray
    nodes: Int32Array
    values: FloatArray


class _TrieScanWorkspace(NamedTuple):
    tick: IndexArray  # one counter, incremented for each event scanned, so nothing needs clearing
    visit_ticks: IndexArray  # for each node, the tick of its last visit
    item_progress: IndexArray  # for each item, a tick, and how much of the list it had extended
    active_counts: IndexArray  # for each event, the length of the active list before it
    active_nodes: Int32Array  # the active list


class _TrieCountWorkspace(NamedTuple):
    """What every mode but PRESENCE needs as well. Where it is None, its code is not compiled."""

    values: FloatArray  # those of the output
    output_indices: IndexArray  # for each node, its index in the output
    last_windows: FloatArray  # for each node, the time of the last window that was counted
    active_indices: IndexArray  # for each inner node, its last index in the active list
    merged_indices: IndexArray  # for each inner node, the index into which its visits are merged
    path_counts: FloatArray  # for each entry of the active list, the occurrences that lead to it


def plan_blocks(timeline: Timeline, rows: IndexArray, trie: PatternTrie) -> list[slice]:
    """Split `rows` into blocks, and check the memory of matching them in parallel.

    A block has enough events to amortize the initialization of a workspace for each node.
    """
    events_per_block = max(_EVENTS_PER_BLOCK, trie.node_count // 8)
    block_indices = np.cumsum(timeline.count_events(rows) + 1) // events_per_block
    starts = np.flatnonzero(np.diff(block_indices, prepend=-1)).tolist()
    worker_count = min(get_thread_count(), len(starts))
    check_memory(
        _WORKSPACE_BYTES_PER_NODE * trie.node_count * worker_count,
        job=f"Matching {len(trie.pattern_nodes):,} patterns at once",
        hint=t"Use fewer patterns, or lower {Argument('threads')}.",
    )
    return [slice(start, stop) for start, stop in pairwise([*starts, len(rows)])]


def iterate_matches(
    timeline: Timeline, rows: IndexArray, trie: PatternTrie, settings: MatchSettings
) -> Iterator[tuple[slice, MatchBatch]]:
    """Yield consecutive slices of `rows` with their matches. Each batch overwrites the last."""
    used_item_count, inner_count = trie.children.shape
    max_length = int(timeline.count_events(rows).max(initial=0))
    output_capacity = trie.node_count + _BATCH_SIZE
    active_capacity = 2 * inner_count + _BATCH_SIZE
    output = MatchBatch(
        offsets=np.zeros(len(rows) + 1, np.intp),
        nodes=np.empty(output_capacity, np.int32),
        values=np.empty(output_capacity),
    )
    scan = _TrieScanWorkspace(
        tick=np.zeros(1, np.intp),
        visit_ticks=np.zeros(trie.node_count, np.intp),
        item_progress=np.zeros((used_item_count, 2), np.intp),
        active_counts=np.empty(max_length + 1, np.intp),
        active_nodes=np.empty(active_capacity, np.int32),
    )
    counts = _TrieCountWorkspace(
        values=output.values,
        output_indices=np.empty(trie.node_count, np.intp),
        last_windows=np.empty(trie.node_count),
        active_indices=np.empty(inner_count, np.intp),
        merged_indices=np.zeros(inner_count, np.intp),
        path_counts=np.empty(active_capacity),
    )
    trie_arrays = (trie.item_indices, trie.children, trie.first_recorded_node)
    start = 0
    while start < len(rows):
        optional_counts = None if settings.mode == PRESENCE else counts
        row_count = _match_rows(
            timeline, rows[start:], trie_arrays, settings, scan, optional_counts, output
        )
        if row_count:
            offsets = output.offsets[: row_count + 1]
            batch = MatchBatch(offsets, output.nodes[: offsets[-1]], output.values[: offsets[-1]])
            yield slice(start, start + row_count), batch
            start += row_count
        else:
            active_capacity *= 2
            check_memory(
                12.0 * active_capacity,
                job="Matching the patterns in one long sequence",
                hint=t"Use fewer patterns, or set {Argument('window')}.",
            )
            scan = scan._replace(active_nodes=np.empty(active_capacity, np.int32))
            counts = counts._replace(path_counts=np.empty(active_capacity))


@kernel
def _match_rows(
    timeline: Any, rows: Any, trie: Any, settings: Any, scan: Any, counts: Any, output: Any
) -> int:
    """Return how many rows were completed before the output or the active list was full."""
    offsets, times, codes = timeline
    item_indices, children, _ = trie
    # Without these constraints, a later start matches nothing that an earlier one has not matched.
    is_unbounded = settings.max_gap == np.inf and settings.window == np.inf
    first_start_suffices = is_unbounded and settings.mode <= AGE
    match_count: Any = np.intp(0)  # with a literal 0, the helper would be compiled twice
    for person in range(len(rows)):
        if match_count + len(scan.visit_ticks) > len(output.nodes):
            return person
        row = rows[person]
        row_tick = scan.tick[0]
        stop = offsets[row + 1]
        for start in range(offsets[row], stop):
            item_index = item_indices[2 * codes[start]]
            if item_index < 0 or not settings.min_age <= times[start] <= settings.max_age:
                continue
            node = children[item_index, 0]
            ends_step = start + 1 == stop or times[start + 1] > times[start]
            if node < 0 or (
                first_start_suffices and ends_step and scan.visit_ticks[node] > row_tick
            ):
                continue
            cursor = (row, start, row_tick, match_count)
            match_count = _scan_events(timeline, cursor, trie, settings, scan, counts, output.nodes)
            if match_count < 0:
                return person
            if is_unbounded and settings.mode >= OCCURRENCES:  # one scan counts from every start
                break
        output.offsets[person + 1] = match_count
    return len(rows)


@inlined
def _scan_events(
    timeline: Any, cursor: Any, trie: Any, settings: Any, scan: Any, counts: Any, output_nodes: Any
) -> Any:
    """Record the patterns that start at one event. Return the output's new length, or -1."""
    offsets, times, codes = timeline
    row, start, row_tick, match_count = cursor
    item_indices, children, first_recorded_node = trie
    ticks, visit_ticks, item_progress, active_counts, active_nodes = scan
    inner_count = children.shape[1]
    stop = offsets[row + 1]
    scan_tick = ticks[0]
    counts_paths = settings.mode >= OCCURRENCES
    has_no_max_gap = settings.max_gap == np.inf
    keeps_root_active = counts_paths and has_no_max_gap and settings.window == np.inf
    active_nodes[0] = 0
    if counts is not None:
        counts.path_counts[0] = 1.0
    active_count = merged_count = merged_stop = np.intp(1)
    # The events `gap_start:gap_stop` precede the current one by an allowed gap, and the events
    # from `step_start` are simultaneous with it.
    gap_start = gap_stop = step_start = start
    for index in range(start, stop):
        time = times[index]
        if time - times[start] > settings.window or time > settings.max_end_age:
            break
        active_counts[index - start] = active_count
        while time - times[gap_start] > settings.max_gap:
            gap_start += 1
        while time - times[gap_stop] >= settings.min_gap:
            gap_stop += 1
        if time > times[step_start]:
            step_start = index
        if (
            index > start
            and active_counts[gap_start - start] == active_count
            and not keeps_root_active
        ):
            break
        if active_count + inner_count > len(active_nodes):
            return -1
        tick = ticks[0] = ticks[0] + 1
        # Another visit to a node matters only if an item can follow now that could not before.
        keeps_revisits = (
            counts_paths or not has_no_max_gap or (index + 1 < stop and times[index + 1] == time)
        )
        for is_simultaneous in range(1 + (step_start < index)):
            item_index = item_indices[2 * codes[index] + is_simultaneous]
            if item_index < 0:
                continue
            if index == start:
                low, high = 0, 1
            elif is_simultaneous:
                low, high = active_counts[step_start - start], active_counts[index - start]
            elif counts is not None and counts_paths and has_no_max_gap:
                merged_count = _merge_entries(
                    active_nodes, counts, merged_count, merged_stop, active_counts[gap_stop - start]
                )
                merged_stop = active_counts[gap_stop - start]
                low, high = 0 if keeps_root_active and time <= settings.max_age else 1, merged_count
            else:
                low, high = active_counts[gap_start - start], active_counts[gap_stop - start]
                if not keeps_revisits and item_progress[item_index, 0] > scan_tick:
                    low = item_progress[item_index, 1]
                item_progress[item_index, 0], item_progress[item_index, 1] = tick, high
            for entry in range(low, high):
                node = children[item_index, active_nodes[entry]]
                if node < 0:
                    continue
                previous_tick = visit_ticks[node]
                visit_ticks[node] = tick
                if node >= first_recorded_node and previous_tick <= row_tick:
                    output_nodes[match_count] = node
                    if counts is not None:
                        counts.output_indices[node] = match_count
                        counts.last_windows[node] = -np.inf
                        counts.values[match_count] = times[start] if settings.mode == AGE else 0.0
                    match_count += 1
                if counts is not None and node >= first_recorded_node:
                    if counts_paths:
                        is_weighted = settings.mode == WEIGHTED_OCCURRENCES
                        weight = settings.event_weights[index] if is_weighted else 1.0
                        increment = weight * counts.path_counts[entry]
                        counts.values[counts.output_indices[node]] += increment
                    elif settings.mode > AGE and previous_tick <= scan_tick:
                        increment = _count_new_windows(
                            settings, counts.last_windows, node, row, times[start], time
                        )
                        counts.values[counts.output_indices[node]] += increment
                if node >= inner_count:
                    continue
                if previous_tick <= scan_tick or (keeps_revisits and previous_tick < tick):
                    active_nodes[active_count] = node
                    if counts is not None and counts_paths:
                        counts.active_indices[node] = active_count
                        counts.path_counts[active_count] = counts.path_counts[entry]
                    active_count += 1
                elif counts is not None and counts_paths:
                    counts.path_counts[counts.active_indices[node]] += counts.path_counts[entry]
    return match_count


@inlined
def _merge_entries(active_nodes: Any, counts: Any, merged_count: Any, start: Any, stop: int) -> Any:
    """Merge the entries `start:stop` into the first `merged_count`, which have distinct nodes."""
    for entry in range(start, stop):
        node = active_nodes[entry]
        merged_index = counts.merged_indices[node]
        if merged_index < merged_count and active_nodes[merged_index] == node:
            counts.path_counts[merged_index] += counts.path_counts[entry]
        else:
            counts.merged_indices[node] = merged_count
            active_nodes[merged_count] = node
            counts.path_counts[merged_count] = counts.path_counts[entry]
            merged_count += 1
    return merged_count


@inlined
def _count_new_windows(
    settings: Any, last_windows: Any, node: int, row: int, start_time: float, end_time: float
) -> float:
    """Return what the shortest occurrence from one start adds. A later start never ends earlier."""
    if settings.mode == STARTS:
        return 1.0
    if settings.mode == MINIMAL_WINDOWS:
        is_new = end_time > last_windows[node]
        last_windows[node] = end_time
        return 1.0 if is_new else 0.0
    first_window = max(
        np.ceil(end_time - settings.window), settings.first_window_start, last_windows[node] + 1
    )
    last_windows[node] = min(
        np.floor(start_time + TIME_TOLERANCE), settings.last_window_starts[row]
    )
    return float(max(last_windows[node] - first_window + 1, 0.0))
