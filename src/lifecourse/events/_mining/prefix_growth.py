"""The level-wise miner, which extends frequent prefixes by one item at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from lifecourse._core.errors import LimitError
from lifecourse._core.messages import Argument, MessageLike
from lifecourse._core.numeric import TIE_TOLERANCE, rank_with_ties
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import run_interruptibly
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse.events._mining import trie_matcher
from lifecourse.events._mining.closed_maximal import drop_subpatterns
from lifecourse.events._mining.counters import MODE_BY_COUNTING, PatternCounter, sum_matches
from lifecourse.events._mining.support import MIN_POSITIVE_WEIGHT, iterate_pilot_samples
from lifecourse.events._mining.trie import ItemArray, iterate_tries, stack_patterns
from lifecourse.events._mining.trie_matcher import MatchSettings, iterate_matches

# A pattern's text and table row, and each of its items while they are sorted and formatted.
_BYTES_PER_PATTERN = 150
_BYTES_PER_ITEM = 32


@dataclass(frozen=True, eq=False)
class PatternMiner:
    """Extends patterns at their end, since a person who has a pattern also has its prefixes.

    No other monotonicity is assumed: with `max_gap`, a pattern can be more frequent than the
    subpattern without one of its middle steps. Where extending a pattern can raise its count, an
    upper bound on the count prunes the search.

    Attributes
    ----------
    counter
        The data, the time constraints and the counting method. Its patterns are ignored.
    rows, weights
        The rows to mine, and the weight of each.
    min_weight, min_count
        The thresholds on the support weight and on the count.
    """

    counter: PatternCounter
    rows: IndexArray
    weights: FloatArray
    min_weight: float
    min_count: float
    max_length: float
    max_patterns: int

    def mine_patterns(self, top: int | None) -> tuple[ItemArray, FloatArray]:
        """Return the frequent patterns, or the first `top`, in their final order, with totals."""
        if self.counter.counting == "people" and self.min_count:
            min_weight = max(self.min_weight, self.min_count)
            return replace(self, min_weight=min_weight, min_count=0).mine_patterns(top)
        if top is not None:
            return self._mine_top(top)
        for indices, weights, min_weight in iterate_pilot_samples(self.weights, self.min_weight):
            pilot = replace(self, rows=self.rows[indices], weights=weights, min_weight=min_weight)
            list(pilot._iterate_levels())
        return self._mine_all()

    def mine_top_closed(self, top: int) -> tuple[ItemArray, FloatArray]:
        """Lower the threshold until at least `top` of the patterns above it are closed."""
        event_type_count = len(self.counter.events.names)
        candidate_count = 2 * top
        while True:
            items, totals = self.mine_patterns(candidate_count)
            is_exhausted = len(items) < candidate_count
            if not is_exhausted:  # a pattern that is tied at the threshold may subsume another
                min_count = totals[1].min() * (1 - TIE_TOLERANCE)
                items, totals = replace(self, min_count=min_count).mine_patterns(None)
            candidate_count = 4 * max(candidate_count, len(items))
            items, totals = drop_subpatterns(items, totals, event_type_count, closed=True)
            if is_exhausted or len(items) >= top:
                return items, totals

    def _mine_all(self) -> tuple[ItemArray, FloatArray]:
        """Compute exact counts only after the search, which may exceed `max_patterns`."""
        levels = list(self._iterate_levels())
        items = stack_patterns([level_items for level_items, _ in levels])
        support_weights = np.concatenate([[], *(weights for _, weights in levels)])
        totals = self._compute_totals(items, support_weights)
        is_frequent = totals[1] >= self.min_count
        return _sort_patterns(items[is_frequent], totals[:, is_frequent])

    def _iterate_levels(self) -> Iterator[tuple[ItemArray, FloatArray]]:
        """Yield the candidates of each length, with their support weights."""
        frontier = np.empty((1, 0), np.int32)
        remaining_count = self.max_patterns
        while len(frontier) and frontier.shape[1] < self.max_length:
            frontier, bounds = self._extend(frontier, self.min_count, remaining_count, None)
            remaining_count -= len(frontier)
            yield frontier, bounds[0]

    def _mine_top(self, top: int) -> tuple[ItemArray, FloatArray]:
        """After each level, raise the threshold to the lowest count among the `top` so far."""
        items = stack_patterns([])
        totals = np.empty((2, 0))
        frontier = np.empty((1, 0), np.int32)
        min_count = self.min_count
        remaining_count = self.max_patterns
        while len(frontier) and frontier.shape[1] < self.max_length:
            candidates, bounds = self._extend(frontier, min_count, remaining_count, top)
            candidate_totals = self._compute_totals(candidates, bounds[0])
            is_frequent = candidate_totals[1] >= min_count
            items = stack_patterns([items, candidates[is_frequent]])
            totals = np.hstack([totals, candidate_totals[:, is_frequent]])
            items, totals = _sort_patterns(items, totals, top)
            if len(items) == top:  # a longer pattern loses a tie, so it needs a higher count
                min_count = max(totals[1].min() * (1 + TIE_TOLERANCE), MIN_POSITIVE_WEIGHT)
            frontier = candidates[bounds[1] >= min_count]
            remaining_count -= len(frontier)
        return items, totals

    def _extend(
        self, frontier: ItemArray, min_count: float, remaining_count: int, top: int | None
    ) -> tuple[ItemArray, FloatArray]:
        """Return the candidates that extend a pattern of `frontier` by one item.

        The second array has each one's support weight, and an upper bound on the count of any
        pattern that starts with it. More than `remaining_count` candidates raise `LimitError`.
        """
        events = self.counter.events
        extension_items = self._extension_items
        length = frontier.shape[1] + 1
        if top is not None or min_count > 0:
            settings = self._build_bound_settings(is_last_level=length == self.max_length)
        else:
            settings = self.counter.build_settings(trie_matcher.PRESENCE)
        keeps_only_top = top is not None and self.counter.counting == "people"

        def mark_candidates(bounds: FloatArray) -> BoolArray:
            is_candidate = (bounds[:, 0] >= self.min_weight) & (bounds[:, -1] >= min_count)
            if not keeps_only_top and np.count_nonzero(is_candidate) > remaining_count:
                raise _build_pattern_limit_error(self.max_patterns, length)
            return np.asarray(is_candidate)

        candidate_chunks = []
        bound_chunks = [np.empty((0, 2))]
        prefixes = frontier if len(extension_items) else frontier[:0]
        for chunk, trie in iterate_tries(prefixes, len(events.names), extension_items):
            bounds = sum_matches(
                partial(iterate_matches, events.timeline, trie=trie, settings=settings),
                events.timeline,
                trie,
                self.rows,
                self.weights,
                has_values=settings.mode != trie_matcher.PRESENCE,
                on_progress=mark_candidates,
            )[trie.pattern_nodes]
            indices = np.flatnonzero(mark_candidates(bounds))
            if keeps_only_top and len(indices):
                order = np.argsort(-rank_with_ties(bounds[indices, 0]), kind="stable")
                indices = np.sort(indices[order[:top]])
            remaining_count -= len(indices)
            _check_pattern_memory(self.max_patterns - remaining_count, length)
            prefix_indices, item_indices = np.divmod(indices, len(extension_items))
            candidate_chunks.append(
                np.column_stack([frontier[chunk][prefix_indices], extension_items[item_indices]])
            )
            bound_chunks.append(bounds[indices])
        return stack_patterns(candidate_chunks), np.vstack(bound_chunks).T

    def _compute_totals(self, items: ItemArray, support_weights: FloatArray) -> FloatArray:
        if self.counter.counting == "people":
            return np.array([support_weights, support_weights])
        return replace(self.counter, items=items).compute_totals(self.counter.events.weights)

    @cached_property
    def _extension_items(self) -> IndexArray:
        """The items that occur often enough to be in a frequent pattern."""
        events = self.counter.events
        timeline = events.timeline
        if len(self.rows) < len(events):
            timeline = timeline.take(self.rows)
        weights = np.repeat(self.weights, timeline.count_events())
        is_simultaneous = timeline.mark_simultaneous()
        event_weights = np.bincount(timeline.codes, weights, len(events.names))
        simultaneous_weights = np.bincount(
            timeline.codes[is_simultaneous], weights[is_simultaneous], len(events.names)
        )
        item_weights = np.column_stack([event_weights, simultaneous_weights])
        return np.flatnonzero(item_weights >= self.min_weight)

    def _build_bound_settings(self, *, is_last_level: bool) -> MatchSettings:
        """Return settings under which a pattern's value bounds the count of its extensions."""
        counting = self.counter.counting
        if counting == "occurrences" and not is_last_level:
            return self._occurrence_bound_settings
        mode = trie_matcher.STARTS if counting == "minimal_windows" else MODE_BY_COUNTING[counting]
        return self.counter.build_settings(mode)

    @cached_property
    def _occurrence_bound_settings(self) -> MatchSettings:
        """Settings that weight each occurrence by a bound on the number of its continuations."""
        timeline = self.counter.events.timeline
        settings = self.counter.build_settings(trie_matcher.WEIGHTED_OCCURRENCES)
        bounds = np.ones(len(timeline.times))
        sums_by_code = np.zeros(len(self.counter.events.names))
        max_gap = min(settings.max_gap, settings.window)
        run_interruptibly(
            lambda: _bound_continuations(timeline, self.rows, max_gap, sums_by_code, bounds),
            description="Preparing",
        )
        return settings._replace(event_weights=bounds)


@kernel
def _bound_continuations(
    timeline: Any, rows: Any, max_gap: float, sums_by_code: Any, bounds: Any
) -> None:
    """For each event, bound the number of ways in which any one pattern can continue from it."""
    offsets, times, codes = timeline
    for row in rows:
        for index in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            later = index + 1
            while later < offsets[row + 1] and times[later] - times[index] <= max_gap:
                if times[later] > times[index]:
                    sums_by_code[codes[later]] += bounds[later]
                bound = max(bounds[index], bounds[later], sums_by_code[codes[later]])
                bounds[index] = min(bound, 1e100)
                later += 1
            for visited in range(index + 1, later):
                sums_by_code[codes[visited]] = 0


def _sort_patterns(
    items: ItemArray, totals: FloatArray, top: int | None = None
) -> tuple[ItemArray, FloatArray]:
    """Sort by descending count, then by length, then by event codes, and keep the first `top`."""
    if not len(items):
        return items, totals
    lengths = (items >= 0).sum(axis=1)
    order = np.lexsort((*items.T[::-1], lengths, -rank_with_ties(totals[1])))[:top]
    return items[order], totals[:, order]


def _check_pattern_memory(pattern_count: int, length: int) -> None:
    check_memory(
        pattern_count * (_BYTES_PER_PATTERN + _BYTES_PER_ITEM * length),
        job=f"A table of {pattern_count:,} patterns",
        hint=t"Raise {Argument('min_support')}, or lower {Argument('max_length')}.",
    )


def _build_pattern_limit_error(max_patterns: int, length: int) -> LimitError:
    length_hint: MessageLike = ""
    if length > 1:
        length_hint = t"set {Argument('max_length', length - 1)} or lower, "
    return LimitError(
        t"The search exceeds {Argument('max_patterns', max_patterns)} at patterns of {length} "
        t"events, and their number grows exponentially with the length.",
        hint=t"Raise {Argument('min_support')}, {length_hint}tighten the time constraints, or "
        t"raise {Argument('max_patterns')}.",
    )
