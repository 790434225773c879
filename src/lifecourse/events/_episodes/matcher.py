"""The kernels that match an episode, expressed as difference constraints between its members.

A member is one event of the episode. Each constraint is a minimum time from one member to another;
a maximum is a negative minimum in the opposite direction. If such a system has a solution, it has
a unique earliest one, which is found without backtracking by advancing each member until no
constraint is violated.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import FloatArray, IndexArray, Int32Array
from lifecourse.events._constraints import (
    STRICT_GAP,
    TimeConstraints,
    to_lower_bound,
    to_strict_lower_bound,
    to_upper_bound,
)
from lifecourse.events._mining.trie import ItemArray
from lifecourse.events._timeline import Timeline

_EVENTS_PER_BLOCK = 1_000_000

type NodeConstraint = tuple[list[int], TimeConstraints]
"""The members of a node, with its window and its bounds on age."""

type EdgeConstraint = tuple[list[int], list[int], float | None, float | None]
"""The source members, the target members, the minimum gap and the maximum gap."""


class GapConstraints(NamedTuple):
    """Member `j` is at least `min_gaps[i, j]` after `i`, from `min_times[j]` to `max_times[j]`."""

    min_gaps: FloatArray
    min_times: FloatArray
    max_times: FloatArray

    @classmethod
    def from_member_count(cls, member_count: int) -> Self:
        """Return the constraints that every assignment satisfies."""
        return cls(
            np.full((member_count, member_count), -np.inf),
            np.full(member_count, -np.inf),
            np.full(member_count, np.inf),
        )

    @classmethod
    def from_pattern(cls, items: ItemArray, constraints: TimeConstraints) -> Self:
        """Return the constraints of one sequential pattern, given as `items` without padding."""
        result = cls.from_member_count(len(items))
        members = np.arange(len(items))
        is_simultaneous = items[1:] % 2 == 1
        forward_gaps = np.where(is_simultaneous, 0, to_strict_lower_bound(constraints.min_gap))
        backward_gaps = np.where(is_simultaneous, 0, -to_upper_bound(constraints.max_gap))
        result.min_gaps[-1, 0] = -to_upper_bound(constraints.window)
        result.min_gaps[members[:-1], members[1:]] = forward_gaps
        result.tighten_gaps((members[1:], members[:-1]), backward_gaps)
        result.min_times[:] = to_lower_bound(constraints.min_age)
        result.max_times[:] = to_upper_bound(constraints.max_end_age)
        result.max_times[0] = min(result.max_times[0], to_upper_bound(constraints.max_age))
        return result

    @classmethod
    def from_graph(
        cls, nodes: list[NodeConstraint], edges: list[EdgeConstraint], span: float | None
    ) -> Self:
        """Return the constraints of an episode's graph, with all the gaps that they imply."""
        result = cls.from_member_count(sum(len(members) for members, _ in nodes))
        min_gaps = result.min_gaps
        min_gaps[:] = -to_upper_bound(span)
        for members, constraints in nodes:
            window = to_upper_bound(constraints.window) if constraints.window else 0
            result.tighten_gaps(np.ix_(members, members), -window)
            result.min_times[members] = to_lower_bound(constraints.min_age)
            result.max_times[members] = to_upper_bound(constraints.max_age)
        for sources, targets, min_gap, max_gap in edges:
            forward_gap = STRICT_GAP if min_gap is None else max(to_lower_bound(min_gap), 0)
            result.tighten_gaps(np.ix_(sources, targets), forward_gap)
            result.tighten_gaps(np.ix_(targets, sources), -to_upper_bound(max_gap))
        for member in range(len(min_gaps)):  # Floyd-Warshall, for the longest paths
            min_gaps[:] = np.maximum(min_gaps, min_gaps[:, [member]] + min_gaps[[member]])
        return result

    def tighten_gaps(self, pairs: Any, min_gap: Any) -> None:
        """Raise `min_gaps[pairs]` to at least `min_gap`, in place."""
        self.min_gaps[pairs] = np.maximum(self.min_gaps[pairs], min_gap)

    def concatenate(self, other: GapConstraints) -> GapConstraints:
        """Return the constraints of both sets of members, with those of `other` strictly later."""
        count = len(self.min_times)
        min_gaps = GapConstraints.from_member_count(count + len(other.min_times)).min_gaps
        min_gaps[:count, :count] = self.min_gaps
        min_gaps[count:, count:] = other.min_gaps
        min_gaps[:count, count:] = STRICT_GAP
        return GapConstraints(
            min_gaps,
            np.append(self.min_times, other.min_times),
            np.append(self.max_times, other.max_times),
        )


def match_episodes(
    timeline: Timeline, rows: IndexArray, member_codes: Int32Array, constraints: GapConstraints
) -> Iterator[tuple[IndexArray, IndexArray, FloatArray]]:
    """Match each row of `member_codes`, which has an event code for each member, in `rows`.

    For each block, yield the matches' indices into `rows`, their indices into `member_codes`, and
    the times at which their earliest occurrences start.
    """
    episode_count, member_count = member_codes.shape

    def match_block(block: slice) -> tuple[IndexArray, IndexArray, FloatArray]:
        block_rows = rows[block]
        max_length = int(timeline.count_events(block_rows).max())
        ages = np.empty((len(block_rows), episode_count))
        stack = np.empty((member_count * max_length + 2, member_count), np.intp)
        is_used = np.zeros(max_length, bool)
        _find_start_ages(timeline, block_rows, member_codes, constraints, stack, is_used, ages)
        indices, episode_indices = np.nonzero(ages < np.inf)
        return indices + block.start, episode_indices, ages[indices, episode_indices]

    mean_length = 1 + len(timeline.times) / len(timeline.offsets)
    blocks = split_range(len(rows), _EVENTS_PER_BLOCK / mean_length / episode_count)
    if len(blocks) == 1:  # mining makes thousands of small calls, so start no thread
        return iter([match_block(blocks[0])])
    return iter(run_blocks(match_block, blocks, description="Matching episodes"))


def count_disjoint_occurrences(
    timeline: Timeline, rows: IndexArray, items: ItemArray, constraints: TimeConstraints
) -> FloatArray:
    """Count the occurrences of `items[i]` in `rows[i]` with no event in common, earliest first.

    The patterns must have the same number of events in each step.
    """
    items = items[:, items[0] >= 0]
    member_codes = np.ascontiguousarray(items // 2)
    gap_constraints = GapConstraints.from_pattern(items[0], constraints)
    is_used = np.empty(timeline.count_events(rows).max(), bool)
    assignment = np.empty(member_codes.shape[1], np.intp)
    counts = np.zeros(len(rows))
    _count_disjoint(timeline, rows, member_codes, gap_constraints, assignment, is_used, counts)
    return counts


@inlined
def _advance_members(
    timeline: Any, row: int, target_codes: Any, constraints: Any, assignment: Any, is_used: Any
) -> bool:
    """Advance `assignment`, each member's event, to the earliest solution; False if none exists."""
    offsets, times, codes = timeline
    start, stop = offsets[row], offsets[row + 1]
    has_changed = True
    for member in range(len(assignment)):
        if assignment[member] >= stop:
            return False
    while has_changed:
        has_changed = False
        for member in range(len(assignment) - 1, -1, -1):  # the last is the likeliest to fail
            index = assignment[member]
            other = 0
            while other < len(assignment):
                time = times[index]
                is_valid = (
                    codes[index] == target_codes[member] and time >= constraints.min_times[member]
                )
                is_valid = is_valid and not is_used[index - start]
                if is_valid and (
                    other == member
                    or time - times[assignment[other]] >= constraints.min_gaps[other, member]
                ):
                    other += 1
                elif index + 1 < stop:
                    index += 1
                else:
                    return False
            if times[index] > constraints.max_times[member]:
                return False
            has_changed |= index != assignment[member]
            assignment[member] = index
    return True


@kernel
def _find_start_ages(
    timeline: Any,
    rows: Any,
    member_codes: Any,
    constraints: Any,
    stack: Any,
    is_used: Any,
    ages: Any,
) -> None:
    """Write the start time of each episode's earliest occurrence in each row, or inf."""
    member_count = member_codes.shape[1]
    for person in range(len(rows)):
        for episode in range(len(member_codes)):
            min_age = np.inf
            depth = 0
            for member in range(member_count):
                stack[0, member] = timeline.offsets[rows[person]]
            while depth >= 0:
                assignment = stack[depth]
                if not _advance_members(
                    timeline, rows[person], member_codes[episode], constraints, assignment, is_used
                ):
                    depth -= 1
                    continue
                age = np.inf
                first, second = -1, -1  # two members that are assigned to the same event
                for member in range(member_count):
                    age = min(age, timeline.times[assignment[member]])
                    for other in range(member):
                        if assignment[other] == assignment[member]:
                            first, second = other, member
                # The later of the two must advance. If they are parallel, try each in turn.
                if first < 0 or age >= min_age:
                    min_age = min(min_age, age)
                    depth -= 1
                elif constraints.min_gaps[first, second] >= 0:
                    assignment[second] += 1
                elif constraints.min_gaps[second, first] >= 0:
                    assignment[first] += 1
                else:
                    depth += 1
                    for member in range(member_count):
                        stack[depth, member] = assignment[member]
                    assignment[first] += 1
                    stack[depth, second] += 1
            ages[person, episode] = min_age


@kernel
def _count_disjoint(
    timeline: Any,
    rows: Any,
    member_codes: Any,
    constraints: Any,
    assignment: Any,
    is_used: Any,
    counts: Any,
) -> None:
    for person in range(len(rows)):
        start = timeline.offsets[rows[person]]
        for index in range(timeline.offsets[rows[person] + 1] - start):
            is_used[index] = False
        for member in range(len(assignment)):
            assignment[member] = start
        while _advance_members(
            timeline, rows[person], member_codes[person], constraints, assignment, is_used
        ):
            counts[person] += 1
            for member in range(len(assignment)):
                is_used[assignment[member] - start] = True
