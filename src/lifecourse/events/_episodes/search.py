"""Count an episode, and mine its wildcards and elastic edges."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import rank_with_ties
from lifecourse._core.public_api import public
from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_count, validate_type
from lifecourse.events._episodes.graph import Episode
from lifecourse.events._episodes.matcher import GapConstraints, match_episodes
from lifecourse.events._episodes.plan import EpisodePlan, Shape
from lifecourse.events._mining.counters import EpisodeCounter
from lifecourse.events._mining.support import (
    DEFAULT_MIN_SUPPORT,
    compute_min_weight,
    iterate_pilot_samples,
)
from lifecourse.events._notation import format_event_names
from lifecourse.events._patterns import Patterns, build_pattern_table
from lifecourse.events._result_table import format_options
from lifecourse.events._sequences import Events, validate_events
from lifecourse.events._timeline import check_event_memory

_DEFAULT_MAX_PATTERNS = 10_000
_MAX_QUEUED_INDEX_COUNT = 20_000_000


@public
def episodes(
    events: Events,
    episode: Episode,
    *,
    min_support: float | None = None,
    max_events: int | None = None,
    max_patterns: int = _DEFAULT_MAX_PATTERNS,
    threads: int | None = None,
) -> Patterns:
    """Count the people who have an episode, for each frequent instance of it.

    An instance assigns events to each wildcard, and inserts any number of nodes on each elastic
    edge. An episode with neither has one instance.

    Parameters
    ----------
    events
        The event sequences.
    episode
        The episode to count.
    min_support
        The minimum weighted proportion of all people who have an instance; by default 0.05. An
        episode with nothing to mine is reported whatever its support, unless this is passed.
    max_events
        The maximum number of events to mine, not counting the fixed ones.
    max_patterns
        Raise `LimitError` after this many instances, including incomplete ones.
    threads
        The maximum number of threads. By default, all available cores.

    Returns
    -------
    Patterns
        The instances by descending count. In the table, `pattern` has `&` between parallel nodes,
        and a further column has the events of each wildcard and elastic edge. `support` is a
        proportion of all people. `share` is a proportion of those who have the fixed nodes at
        times that are compatible with the rest of the episode.

    References
    ----------
    Joshi, Karypis and Kumar (2001). A universal formulation of sequential patterns.
    """
    validate_events(events)
    validate_type("episode", episode, Episode, "lc.events.Episode().node(...)")
    plan = EpisodePlan.from_episode(episode, events)
    if max_events is not None and not plan.sites:
        raise InputError(
            t"{Argument('max_events')} needs a wildcard or an elastic edge to mine.",
            hint="Omit it.",
        )
    if min_support is None and plan.sites:
        min_support = DEFAULT_MIN_SUPPORT
    distinct = events._distinct_by_time
    miner = _EpisodeMiner(
        plan,
        events,
        distinct.sum_weights(events.weights),
        min_weight=0 if min_support is None else compute_min_weight(min_support, events),
        max_events=np.inf if max_events is None else validate_count("max_events", max_events),
        max_patterns=validate_count("max_patterns", max_patterns),
    )
    if plan.sites:  # one extension has at most one match for each event
        event_count = events.timeline.count_events(distinct.representative_rows).sum()
        check_event_memory(int(event_count), 48, "Mining episodes in")
    eligible_indices = miner.match_fixed_nodes()
    with show_progress("Mining episodes"):
        instances = miner.mine_instances(eligible_indices)
    table = _build_table(plan, events, instances, miner.weights[eligible_indices].sum())
    episode_members = [
        (np.array(instance.codes, np.int32), plan.get_constraints(instance.shape, is_final=True))
        for instance in instances
    ]
    settings = format_options({"min_support": min_support, "max_events": max_events})
    return Patterns(table, settings, EpisodeCounter(events, episode_members))


class _EpisodeInstance(NamedTuple):
    shape: Shape
    codes: tuple[int, ...]  # the event of each member
    support_weight: float


@dataclass(frozen=True, eq=False)
class _EpisodeMiner:
    """A search over instances. `weights` and all indices refer to the distinct sequences."""

    plan: EpisodePlan
    events: Events
    weights: FloatArray
    min_weight: float
    max_events: float
    max_patterns: int

    def match_fixed_nodes(self) -> IndexArray:
        """Return the sequences with a positive weight in which some instance could occur."""
        indices = np.flatnonzero(self.weights)
        if not self.plan.fixed_codes:
            return indices
        constraints = self.plan.get_constraints((), is_final=False)
        return self._find_matches(indices, [self.plan.fixed_codes], constraints)[0]

    def mine_instances(self, indices: IndexArray) -> list[_EpisodeInstance]:
        """Return the frequent instances in `indices`, by descending support and then by length."""
        pilot_samples = iterate_pilot_samples(self.weights[indices], self.min_weight)
        for sample_indices, sample_weights, min_weight in pilot_samples:
            weights = np.zeros(len(self.weights))
            weights[indices[sample_indices]] = sample_weights
            pilot = replace(self, weights=weights, min_weight=min_weight)
            list(pilot._iterate_instances(indices[sample_indices]))
        instances = list(self._iterate_instances(indices))
        if not instances:
            return []
        ranks = rank_with_ties(np.array([instance.support_weight for instance in instances]))
        keyed_instances = [
            (-rank, len(instance.codes), instance)
            for rank, instance in zip(ranks.tolist(), instances, strict=True)
        ]
        return [instance for _, _, instance in sorted(keyed_instances)]

    def _iterate_instances(self, indices: IndexArray) -> Iterator[_EpisodeInstance]:
        plan = self.plan
        candidate_count = 0
        pending = deque[tuple[Shape, tuple[int, ...], IndexArray]](
            [((), plan.fixed_codes, indices)]
        )
        # Breadth-first search reaches `max_patterns` on short instances, which are fast to match,
        # but it stores more arrays of indices.
        is_breadth_first = len(indices) * self.max_patterns <= _MAX_QUEUED_INDEX_COUNT
        while pending:
            shape, codes, indices = pending.popleft() if is_breadth_first else pending.pop()
            if plan.is_complete(shape):
                constraints = plan.get_constraints(shape, is_final=True)
                (matches,) = self._find_matches(indices, [codes], constraints)
                if (support_weight := self.weights[matches].sum()) >= self.min_weight:
                    yield _EpisodeInstance(shape, codes, support_weight)
            if len(codes) - len(plan.fixed_codes) >= self.max_events:
                continue
            for next_shape, next_codes in plan.iterate_extensions(
                shape, codes[-1] if shape else -1
            ):
                if not next_codes:
                    continue
                extensions = [(*codes, code) for code in next_codes]
                constraints = plan.get_constraints(next_shape, is_final=False)
                extension_matches = self._find_matches(indices, extensions, constraints)
                for extension, matches in zip(extensions, extension_matches, strict=True):
                    if self.weights[matches].sum() >= self.min_weight:
                        pending.append((next_shape, extension, matches))
                        candidate_count += 1
            if candidate_count > self.max_patterns:
                raise LimitError(
                    t"The search exceeds {Argument('max_patterns', self.max_patterns)} instances "
                    t"of the episode.",
                    hint=t"Raise {Argument('min_support')}, set {Argument('max_events')}, restrict "
                    t"the wildcards with {Argument('among')}, or raise {Argument('max_patterns')}.",
                )

    def _find_matches(
        self, indices: IndexArray, member_codes: list[tuple[int, ...]], constraints: GapConstraints
    ) -> list[IndexArray]:
        """Return, for each tuple of `member_codes`, the subset of `indices` that has it."""
        rows = self.events._distinct_by_time.representative_rows[indices]
        code_matrix = np.array(member_codes, np.int32)
        blocks = match_episodes(self.events.timeline, rows, code_matrix, constraints)
        index_pairs = [np.empty((2, 0), np.intp), *(np.array(block[:2]) for block in blocks)]
        row_indices, episode_indices = np.hstack(index_pairs)
        offsets = build_offsets(np.bincount(episode_indices, minlength=len(member_codes)))
        order = np.argsort(episode_indices, kind="stable")
        return np.split(indices[row_indices[order]], offsets[1:-1])


def _build_table(
    plan: EpisodePlan, events: Events, instances: list[_EpisodeInstance], eligible_weight: float
) -> pd.DataFrame:
    names = format_event_names(events.names)
    formatted = [plan.format_instance(shape, codes, names) for shape, codes, _ in instances]
    texts = pd.Series([text for text, _ in formatted], dtype="str")
    # The same events at different sites give the same text, so duplicates are numbered.
    duplicate_numbers = texts.groupby(texts).cumcount() + 1
    texts = texts.where(duplicate_numbers == 1, texts + " #" + duplicate_numbers.astype("str"))
    support_weights = np.array([instance.support_weight for instance in instances])
    totals = np.array([support_weights, support_weights])
    lengths = [len(instance.codes) for instance in instances]
    table = build_pattern_table(events, texts.tolist(), totals, lengths)
    if plan.sites:
        table["share"] = support_weights / eligible_weight
    for index, site in enumerate(plan.sites):
        column_name = f"{site.name} (mined)" if site.name in table else site.name
        site_column = [site_texts[index] for _, site_texts in formatted]
        table[column_name] = pd.array(site_column, dtype="str")
    return table
