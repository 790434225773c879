"""Resolve overlapping spells by an explicit rule, independently of row order.

Time is split into segments at each start and stop, and each segment gets one state. No step
enumerates the pairs of a spell and a segment, whose number is quadratic: n spells take
O(n log n) time and O(n) memory under every rule.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.ragged import concatenate_ranges
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import AnyArray, BoolArray, FloatArray, IndexArray
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.limits import validate_state_count

type OverlapRule = Sequence[Any] | Literal["latest", "combine"] | None
type SpellFormatter = Callable[[int], str]
"""Formats the spell in a row of the input table for a message."""

_PEAK_BYTES_PER_SPELL = 400
_PERIOD_LENGTHS = (1, 28, 29, 30, 31, 365, 366)  # one unit, or the days in a month or a year


@dataclass(frozen=True, eq=False)
class SpellIntervals:
    """Spells as [start, stop), with their person, state code and row in the input table."""

    person_indices: IndexArray
    starts: FloatArray
    stops: FloatArray
    states: AnyArray
    rows: IndexArray

    def __len__(self) -> int:
        return len(self.person_indices)

    def __getitem__(self, key: Any) -> SpellIntervals:
        return SpellIntervals(*(column[key] for column in vars(self).values()))

    def concatenate(self, other: SpellIntervals) -> SpellIntervals:
        """Return these spells followed by those of `other`."""
        column_pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return SpellIntervals(*map(np.concatenate, column_pairs))

    def sort_by_start(self) -> SpellIntervals:
        """Return the spells sorted by person and then by start."""
        start_ranks = pd.factorize(self.starts, sort=True)[0]
        keys = self.person_indices * (int(start_ranks.max(initial=0)) + 1) + start_ranks
        return self if (keys[1:] >= keys[:-1]).all() else self[np.argsort(keys)]

    def compute_gaps(self) -> FloatArray:
        """Return the time from each spell's stop to the next start, or 0 after a person's last."""
        is_same_person = self.person_indices[1:] == self.person_indices[:-1]
        return np.where(is_same_person, self.starts[1:] - self.stops[:-1], 0)


@dataclass(frozen=True, eq=False)
class ResolvedSpells:
    """Sorted disjoint spells, their alphabet, and the number of input spells that overlapped."""

    spells: SpellIntervals
    alphabet: Alphabet
    overlap_count: int


@dataclass(frozen=True, eq=False)
class _Segmentation:
    """Each person's time, split at the starts and stops of their spells.

    Segment i runs from `times[i]` to `times[i + 1]`. Spell j covers the segments from
    `first_segments[j]` up to, but not including, `stop_segments[j]`. No spell covers a person's
    last segment.
    """

    person_indices: IndexArray
    times: FloatArray
    first_segments: IndexArray
    stop_segments: IndexArray

    @classmethod
    def from_spells(cls, spells: SpellIntervals) -> Self:
        time_ranks, times = pd.factorize(np.concatenate([spells.starts, spells.stops]), sort=True)
        keys = np.tile(spells.person_indices, 2) * len(times) + time_ranks
        unique_keys, segments = np.unique(keys, return_inverse=True)
        person_indices, time_indices = np.divmod(unique_keys, len(times))
        return cls(person_indices, times[time_indices], *np.split(segments, 2))

    def __len__(self) -> int:
        return len(self.times)

    def compute_depths(self) -> IndexArray:
        """Return the number of spells that cover each segment."""
        changes = np.bincount(self.first_segments, minlength=len(self))
        changes -= np.bincount(self.stop_segments, minlength=len(self))
        return np.cumsum(changes)

    def count_covering_spells(self, segment_mask: BoolArray) -> int:
        """Return the number of spells that cover any segment in `segment_mask`."""
        totals = np.cumulative_sum(segment_mask, include_initial=True)
        return int((totals[self.stop_segments] > totals[self.first_segments]).sum())

    def select_spells(self, spell_order: IndexArray) -> IndexArray:
        """Return the first spell in `spell_order` that covers each segment, or -1 if none does."""
        from lifecourse.data.constructors.overlap_kernels import assign_segments

        selected = np.full(len(self), -1, np.intp)
        assign_segments(
            self.first_segments, self.stop_segments, spell_order, np.arange(len(self)), selected
        )
        return selected


def resolve_overlaps(
    spells: SpellIntervals, alphabet: Alphabet, rule: OverlapRule, format_spell: SpellFormatter
) -> ResolvedSpells:
    """Give each instant one state. Overlapping spells of the same state merge under any rule."""
    state_ranks = _rank_states([] if rule is None or isinstance(rule, str) else rule, alphabet)
    spells = spells.sort_by_start()
    person_has_overlap = np.zeros(int(spells.person_indices.max(initial=0)) + 1, bool)
    person_has_overlap[spells.person_indices[1:][spells.compute_gaps() < 0]] = True
    if not person_has_overlap.any():
        return ResolvedSpells(spells, alphabet, 0)
    needs_resolution = person_has_overlap[spells.person_indices]
    disjoint_spells = spells[~needs_resolution]
    spells = spells[needs_resolution]
    check_memory(
        _PEAK_BYTES_PER_SPELL * len(spells),
        job=f"Resolving {format_count(len(spells), 'overlapping spell')}",
        hint="Convert fewer people at a time.",
    )

    segmentation = _Segmentation.from_spells(spells)
    depths = segmentation.compute_depths()
    covered = np.flatnonzero(depths)
    if rule == "combine":
        states, alphabet = _combine_states(segmentation, spells.states, covered, alphabet)
    else:
        if rule == "latest":  # the latest start and then, for equal starts, the earliest stop
            ranks = segmentation.stop_segments - len(segmentation) * segmentation.first_segments
        else:
            ranks = state_ranks[spells.states]
        states = _select_states(segmentation, spells, ranks, rule, format_spell)[covered]
    segments = SpellIntervals(
        segmentation.person_indices[covered],
        segmentation.times[covered],
        segmentation.times[covered + 1],
        states,
        np.full(len(covered), -1),
    )
    return ResolvedSpells(
        disjoint_spells.concatenate(segments).sort_by_start(),
        alphabet,
        segmentation.count_covering_spells(depths > 1),
    )


def _rank_states(priorities: Sequence[Any], alphabet: Alphabet) -> IndexArray:
    """Return each state's index in `priorities`. States that are not listed tie for last."""
    ranks = np.full(len(alphabet), len(priorities), np.intp)
    for rank, state in reversed(list(enumerate(priorities))):
        ranks[alphabet.get_code(state, "overlap")] = rank
    return ranks


def _select_states(
    segmentation: _Segmentation,
    spells: SpellIntervals,
    ranks: IndexArray,
    rule: OverlapRule,
    format_spell: SpellFormatter,
) -> AnyArray:
    """Return the state of the spell with the lowest rank in each segment that a spell covers.

    Raise `InputError` if spells of different states tie for the lowest rank. That is the case
    exactly where breaking ties by the lowest and by the highest state code gives different states.
    """
    order = np.lexsort((spells.states, ranks))
    states = spells.states[segmentation.select_spells(order)]
    if ((np.diff(ranks[order]) == 0) & (np.diff(spells.states[order]) != 0)).any():
        descending_order = np.lexsort((~spells.states, ranks))
        is_tied = states != spells.states[segmentation.select_spells(descending_order)]
        if is_tied.any():
            pair = _find_tied_pair(segmentation, spells, ranks, int(is_tied.argmax()))
            person_count = len(np.unique(segmentation.person_indices[is_tied]))
            raise _build_overlap_error(pair, person_count, rule, format_spell)
    return states


def _find_tied_pair(
    segmentation: _Segmentation, spells: SpellIntervals, ranks: IndexArray, segment: int
) -> SpellIntervals:
    """Return two spells of different states that tie in `segment`, sorted by start and stop."""
    covers = (segmentation.first_segments <= segment) & (segment < segmentation.stop_segments)
    tied = spells[covers & (ranks == ranks[covers].min())]
    pair = tied[[0, (tied.states != tied.states[0]).argmax()]]
    return pair[np.lexsort((pair.stops, pair.starts))]


def _build_overlap_error(
    pair: SpellIntervals, person_count: int, rule: OverlapRule, format_spell: SpellFormatter
) -> InputError:
    cause = f"Spells overlap: {' and '.join(map(format_spell, pair.rows.tolist()))}."
    if person_count > 1:
        cause += f" {person_count:,} people have such spells."
    overlap = Argument("overlap")
    if rule is None:
        hint = t"Set {overlap} to a list of states in order of priority, 'latest' or 'combine'."
        if pair.stops[0] - pair.starts[1] in _PERIOD_LENGTHS:
            hint += t" If a spell ends just as the next begins, pass "
            hint += t"{Argument('end_included', False)} instead."
    elif rule == "latest":
        hint = t"They start and end together, so set {overlap} to a list of states or 'combine'."
    else:
        hint = t"{overlap} lists neither state; add one of them to [{format_values(rule)}]."
    return InputError(cause, hint=hint)


def _combine_states(
    segmentation: _Segmentation, states: AnyArray, covered: IndexArray, alphabet: Alphabet
) -> tuple[IndexArray, Alphabet]:
    """Return the state of each segment in `covered`, and an alphabet with the combined states.

    A set of states is identified by Zobrist hashing: the XOR of a 64-bit key for each member, which
    takes constant time to update. For the 5,000 sets that an alphabet can have, the probability of
    a collision is below 1e-12.
    """
    first_segments, stop_segments, states = _trim_repeated_states(segmentation, states)
    state_keys = np.random.default_rng(0).integers(2**64, size=len(alphabet), dtype=np.uint64)
    changes = np.zeros(len(segmentation), np.uint64)
    np.bitwise_xor.at(changes, first_segments, state_keys[states])
    np.bitwise_xor.at(changes, stop_segments, state_keys[states])
    hashes = np.bitwise_xor.accumulate(changes)[covered]

    # Single states keep their codes, and combinations are numbered in order of first occurrence.
    set_codes, unique_hashes = pd.factorize(np.concatenate([state_keys, hashes]))
    set_codes = set_codes[len(alphabet) :]
    validate_state_count(len(unique_hashes), hint=t"Set {Argument('overlap')} to a list of states.")
    code_maxima = np.maximum.accumulate(set_codes)
    first_occurrences = np.searchsorted(code_maxima, np.arange(len(alphabet), len(unique_hashes)))
    combinations = _list_states(first_segments, stop_segments, states, covered[first_occurrences])

    order = np.array(sorted(range(len(combinations)), key=combinations.__getitem__), np.intp)
    state_codes = np.append(np.arange(len(alphabet)), len(alphabet) + np.argsort(order))
    return state_codes[set_codes], _extend_alphabet(alphabet, sorted(combinations))


def _trim_repeated_states(
    segmentation: _Segmentation, states: AnyArray
) -> tuple[IndexArray, IndexArray, AnyArray]:
    """Return the spells' first segments, stop segments and states, with no state twice at once.

    Each spell loses the segments that an earlier spell of its state covers. The spells must be
    sorted by first segment, and the result is sorted by state.
    """
    order = np.argsort(states, kind="stable")
    states = states[order]
    offsets = states.astype(np.intp) * len(segmentation)  # so that each state has its own range
    first_segments = segmentation.first_segments[order]
    stop_segments = segmentation.stop_segments[order]
    covered_until = np.maximum.accumulate(stop_segments + offsets)
    first_segments[1:] = np.maximum(first_segments[1:], covered_until[:-1] - offsets[1:])
    keep_mask = first_segments < stop_segments
    return first_segments[keep_mask], stop_segments[keep_mask], states[keep_mask]


def _list_states(
    first_segments: IndexArray, stop_segments: IndexArray, states: AnyArray, segments: IndexArray
) -> list[list[int]]:
    """Return the states of the spells that cover each of the sorted `segments`, in spell order."""
    if not len(segments):
        return []
    first_indices = np.searchsorted(segments, first_segments)
    match_counts = np.searchsorted(segments, stop_segments) - first_indices
    segment_indices = concatenate_ranges(first_indices, match_counts)
    members = np.repeat(states, match_counts)[np.argsort(segment_indices, kind="stable")]
    offsets = np.cumsum(np.bincount(segment_indices))[:-1]
    return [codes.tolist() for codes in np.split(members, offsets)]


def _extend_alphabet(alphabet: Alphabet, combinations: list[list[int]]) -> Alphabet:
    """Append a state such as "school+work" for each list of codes in `combinations`."""
    state_names = [format_label(state) for state in alphabet.states]
    names = ["+".join(state_names[code] for code in codes) for codes in combinations]
    duplicates = [name for name, count in Counter(names).items() if count > 1 or name in alphabet]
    if duplicates:
        raise InputError(
            f"The combined state {format_values(duplicates)} is a state already.",
            hint="Rename that one.",
        )
    labels = {
        name: " + ".join(alphabet.labels[code] for code in codes)
        for name, codes in zip(names, combinations, strict=True)
    }
    return alphabet.reindex([*alphabet.states, *names], labels, {})
