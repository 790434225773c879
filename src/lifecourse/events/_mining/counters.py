"""Counters: lists of sequential patterns or of episodes, bound to the data that they count in.

Totals have two rows, with a column for each pattern: its support weight, which is the total weight
of the people who have it, and its weighted count under the counting method.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.ragged import get_row_indices
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray, Int32Array
from lifecourse.data.unique import rank_rows
from lifecourse.events._constraints import (
    TIME_TOLERANCE,
    Counting,
    TimeConstraints,
    to_lower_bound,
    to_upper_bound,
)
from lifecourse.events._episodes.matcher import (
    GapConstraints,
    count_disjoint_occurrences,
    match_episodes,
)
from lifecourse.events._mining import trie_matcher
from lifecourse.events._mining.trie import ItemArray, PatternTrie, iterate_tries
from lifecourse.events._mining.trie_matcher import (
    MatchBatch,
    MatchSettings,
    iterate_matches,
    plan_blocks,
)
from lifecourse.events._sequences import Events
from lifecourse.events._timeline import DistinctTimelines, Timeline

type PersonValue = Literal["presence", "count", "age"]
type RowMatcher = Callable[[IndexArray], Iterator[tuple[slice, MatchBatch]]]
type AnyCounter = PatternCounter | EpisodeCounter

MODE_BY_COUNTING = {
    "people": trie_matcher.PRESENCE,
    "windows": trie_matcher.WINDOWS,
    "minimal_windows": trie_matcher.MINIMAL_WINDOWS,
    "occurrences": trie_matcher.OCCURRENCES,
    "disjoint": trie_matcher.STARTS,  # exact if there is one start, and otherwise corrected
}
_MODE_BY_VALUE = {"presence": trie_matcher.PRESENCE, "age": trie_matcher.AGE}
_FILL_VALUES = {"presence": False, "count": 0.0, "age": np.nan}


@dataclass(frozen=True, eq=False)
class PatternCounter:
    """Sequential patterns as rows of items, with their time constraints and counting method."""

    events: Events
    items: ItemArray
    constraints: TimeConstraints
    counting: Counting

    def __len__(self) -> int:
        return len(self.items)

    @property
    def distinct(self) -> DistinctTimelines:
        """The sequences that these patterns can distinguish."""
        if self.constraints.to_dict():
            return self.events._distinct_by_time
        return self.events._distinct_by_order

    def take(self, indices: IndexArray) -> PatternCounter:
        """Return the patterns at `indices`."""
        return replace(self, items=self.items[indices])

    def with_events(self, events: Events, code_offset: int = 0) -> PatternCounter:
        """Return the same patterns in `events`, in which their codes are `code_offset` higher."""
        items = np.where(self.items < 0, -1, self.items + 2 * code_offset)
        return replace(self, events=events, items=items)

    def to_episode_counter(self) -> EpisodeCounter:
        """Return the same patterns as episodes."""
        patterns = [row[row >= 0] for row in self.items]
        episodes = [
            (items // 2, GapConstraints.from_pattern(items, self.constraints)) for items in patterns
        ]
        return EpisodeCounter(self.events, episodes)

    def build_settings(self, mode: int) -> MatchSettings:
        """Return the kernel's settings for `mode`."""
        settings = MatchSettings.from_constraints(mode, self.constraints)
        if mode != trie_matcher.WINDOWS:
            return settings
        first_start, last_starts = self.compute_window_starts()
        return settings._replace(first_window_start=first_start, last_window_starts=last_starts)

    def compute_window_starts(self) -> tuple[float, FloatArray]:
        """Return the integer start time of the first window, and of each person's last window."""
        events, constraints = self.events, self.constraints
        first_start = max(np.floor(events.extent[0]), np.ceil(to_lower_bound(constraints.min_age)))
        last_observed_times = np.maximum(
            events.ends - 100 * TIME_TOLERANCE, events.timeline.get_last_times() + TIME_TOLERANCE
        )
        last_observed_times = np.nan_to_num(
            last_observed_times, nan=np.ceil(events.extent[1]) + TIME_TOLERANCE
        )
        last_ends = np.minimum(last_observed_times, to_upper_bound(constraints.max_end_age))
        return float(first_start), np.floor(last_ends - (constraints.window or 0))

    def compute_totals(
        self, weights: FloatArray, rows: IndexArray | slice = slice(None)
    ) -> FloatArray:
        """Return the totals among the people in `rows`, given the `weights` of all people."""
        unique_weights = self.distinct.sum_weights(weights, rows)
        unique_indices = np.flatnonzero(unique_weights)
        unique_rows = self.distinct.representative_rows[unique_indices]
        settings = self.build_settings(MODE_BY_COUNTING[self.counting])
        totals = np.zeros((2, len(self)))
        for chunk, trie in iterate_tries(self.items, len(self.events.names)):
            node_totals = sum_matches(
                self._build_row_matcher(chunk, trie, settings),
                self.events.timeline,
                trie,
                unique_rows,
                unique_weights[unique_indices],
                has_values=settings.mode != trie_matcher.PRESENCE,
            )
            totals[:, chunk] = node_totals[trie.pattern_nodes].T
        return totals

    def tabulate_by_person(self, value: PersonValue) -> AnyArray:
        """Return `value` with one row for each person and one column for each pattern."""
        settings = self.build_settings(_MODE_BY_VALUE.get(value, MODE_BY_COUNTING[self.counting]))
        distinct = self.events._distinct_by_time if value == "age" else self.distinct
        table = np.full((len(distinct), len(self)), _FILL_VALUES[value])
        for chunk, trie in iterate_tries(self.items, len(self.events.names)):
            self._fill_table(table[:, chunk], distinct.representative_rows, chunk, trie, settings)
        return table[distinct.inverse_indices]

    def _fill_table(
        self,
        table: AnyArray,
        rows: IndexArray,
        chunk: slice,
        trie: PatternTrie,
        settings: MatchSettings,
    ) -> None:
        """Write the values of `rows` for the patterns in `chunk`, which `trie` contains."""
        column_by_node = trie.map_nodes_to_patterns()
        match_rows = self._build_row_matcher(chunk, trie, settings)

        def fill_block(block: slice) -> None:
            for batch_rows, batch in match_rows(rows[block]):
                columns = column_by_node[batch.nodes]
                is_pattern = columns >= 0
                block_rows = batch_rows.start + get_row_indices(np.diff(batch.offsets))
                values = 1 if settings.mode == trie_matcher.PRESENCE else batch.values[is_pattern]
                table[block][block_rows[is_pattern], columns[is_pattern]] = values

        blocks = plan_blocks(self.events.timeline, rows, trie)
        run_blocks(fill_block, blocks, description="Finding patterns")
        filled_columns = column_by_node[trie.pattern_nodes]
        duplicate_columns = np.flatnonzero(filled_columns != np.arange(len(filled_columns)))
        table[:, duplicate_columns] = table[:, filled_columns[duplicate_columns]]

    def _build_row_matcher(
        self, chunk: slice, trie: PatternTrie, settings: MatchSettings
    ) -> RowMatcher:
        """Return `iterate_matches` for `trie`, with counts of starts corrected to disjoint ones."""
        pattern_by_node = trie.map_nodes_to_patterns(chunk.start)

        def match_rows(rows: IndexArray) -> Iterator[tuple[slice, MatchBatch]]:
            for batch_rows, batch in iterate_matches(self.events.timeline, rows, trie, settings):
                if settings.mode == trie_matcher.STARTS:
                    self._recount_disjoint(batch, rows[batch_rows], pattern_by_node[batch.nodes])
                yield batch_rows, batch

        return match_rows

    def _recount_disjoint(
        self, batch: MatchBatch, rows: IndexArray, pattern_indices: IndexArray
    ) -> None:
        """Recount the matches with several starts, whose occurrences may have events in common."""
        candidate_indices = np.flatnonzero((batch.values > 1) & (pattern_indices >= 0))
        match_rows = np.repeat(rows, np.diff(batch.offsets))
        shape_codes = self._shape_codes[pattern_indices[candidate_indices]]
        for shape_code in np.unique(shape_codes):
            indices = candidate_indices[shape_codes == shape_code]
            items = self.items[pattern_indices[indices]]
            batch.values[indices] = count_disjoint_occurrences(
                self.events.timeline, match_rows[indices], items, self.constraints
            )

    @cached_property
    def _shape_codes(self) -> IndexArray:
        """A code that is equal for patterns with the same number of events in each step."""
        return rank_rows(np.where(self.items < 0, 2, self.items % 2).astype(np.uint8))


@dataclass(frozen=True, eq=False)
class EpisodeCounter:
    """Episodes, each as the event code of each member and the constraints between the members."""

    events: Events
    episodes: list[tuple[Int32Array, GapConstraints]]
    counting: Counting = "people"

    def __len__(self) -> int:
        return len(self.episodes)

    def take(self, indices: IndexArray) -> EpisodeCounter:
        """Return the episodes at `indices`."""
        return replace(self, episodes=[self.episodes[index] for index in indices])

    def with_events(self, events: Events, code_offset: int = 0) -> EpisodeCounter:
        """Return the same episodes in `events`, in which their codes are `code_offset` higher."""
        episodes = [(codes + code_offset, constraints) for codes, constraints in self.episodes]
        return replace(self, events=events, episodes=episodes)

    def to_episode_counter(self) -> EpisodeCounter:
        """Return this counter."""
        return self

    def compute_totals(
        self, weights: FloatArray, rows: IndexArray | slice = slice(None)
    ) -> FloatArray:
        """Return the totals among the people in `rows`. The count equals the support weight."""
        distinct = self.events._distinct_by_time
        unique_weights = distinct.sum_weights(weights, rows)
        unique_indices = np.flatnonzero(unique_weights)
        unique_rows = distinct.representative_rows[unique_indices]
        support_weights = np.zeros(len(self))
        for column, indices, _ in self._iterate_matches(unique_rows):
            support_weights[column] += unique_weights[unique_indices[indices]].sum()
        return np.array([support_weights, support_weights])

    def tabulate_by_person(self, value: PersonValue) -> AnyArray:
        """Return `value` with one row for each person and one column for each episode."""
        if value == "count":
            raise InputError(
                "Episodes are counted once for each person.",
                hint=t"Pass {Argument('value', 'presence')}.",
            )
        distinct = self.events._distinct_by_time
        table = np.full((len(distinct), len(self)), _FILL_VALUES[value])
        for column, indices, ages in self._iterate_matches(distinct.representative_rows):
            table[indices, column] = ages if value == "age" else True
        return table[distinct.inverse_indices]

    def _iterate_matches(self, rows: IndexArray) -> Iterator[tuple[int, IndexArray, FloatArray]]:
        """Yield an episode's index, indices into `rows` that match it, and their start ages."""
        timeline = self.events.timeline
        for column, (codes, constraints) in enumerate(self.episodes):
            for indices, _, ages in match_episodes(timeline, rows, codes[None], constraints):
                yield column, indices, ages


def sum_matches(
    match_rows: RowMatcher,
    timeline: Timeline,
    trie: PatternTrie,
    rows: IndexArray,
    weights: FloatArray,
    *,
    has_values: bool,
    on_progress: Callable[[FloatArray], object] | None = None,
) -> FloatArray:
    """Return a row for each node, with its support weight and the weighted sum of its values.

    Without values, both are the support weight. `on_progress` receives the partial sums after each
    block, and may raise an error to stop the count.
    """
    blocks = plan_blocks(timeline, rows, trie)
    node_totals = np.zeros((trie.node_count, 2 if has_values else 1))
    lock = threading.Lock()
    pending_totals = {}
    next_block_index = 0

    def sum_block(block_index: int) -> None:
        nonlocal next_block_index, node_totals
        block = blocks[block_index]
        block_totals = np.zeros(node_totals.shape)
        for batch_rows, batch in match_rows(rows[block]):
            _accumulate_batch(batch, weights[block][batch_rows], block_totals)
        with lock:  # add in block order, so that the thread count cannot change the last digit
            pending_totals[block_index] = block_totals
            while next_block_index in pending_totals:
                node_totals += pending_totals.pop(next_block_index)
                next_block_index += 1
            if on_progress:
                on_progress(node_totals)

    run_blocks(sum_block, range(len(blocks)), description="Counting patterns")
    return node_totals[:, [0, -1]]


@kernel
def _accumulate_batch(batch: Any, weights: Any, node_totals: Any) -> None:
    for person in range(len(weights)):
        for index in range(batch.offsets[person], batch.offsets[person + 1]):
            node_totals[batch.nodes[index], 0] += weights[person]
            if node_totals.shape[1] > 1:
                node_totals[batch.nodes[index], 1] += weights[person] * batch.values[index]
