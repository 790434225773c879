"""Patterns and episodes by enumeration, directly from their definitions.

A history is a list of (time, event), and a pattern is a tuple of sorted tuples of events.
"""

import math
from collections import defaultdict
from itertools import combinations, pairwise, product


def find_occurrences(history, constraints):
    """Return every subset of `history` that satisfies `constraints`, by its pattern."""
    occurrences = defaultdict(list)
    maximum = defaultdict(lambda: math.inf, constraints)
    for event_count in range(1, len(history) + 1):
        for subset in combinations(sorted(history), event_count):
            times = sorted({time for time, _ in subset})
            gaps = [later - earlier for earlier, later in pairwise(times)]
            if (
                all(constraints.get("min_gap", 0) <= gap <= maximum["max_gap"] for gap in gaps)
                and times[-1] - times[0] <= maximum["window"]
                and constraints.get("min_age", -math.inf) <= times[0] <= maximum["max_age"]
                and times[-1] <= maximum["max_end_age"]
            ):
                pattern = tuple(tuple(e for t, e in subset if t == time) for time in times)
                occurrences[pattern].append(subset)
    return occurrences


def count_occurrences(occurrences, counting, constraints, extent):
    """Return one person's count. `extent` is the first and last time observed."""
    intervals = {(occurrence[0][0], occurrence[-1][0]) for occurrence in occurrences}
    if counting == "people":
        return 1
    if counting == "occurrences":
        return len(occurrences)
    if counting == "minimal_windows":
        return sum(
            not any(a <= c and d <= b and (c, d) != (a, b) for c, d in intervals)
            for a, b in intervals
        )
    if counting == "windows":
        window = constraints["window"]
        first = max(extent[0], constraints.get("min_age", -math.inf))
        last = min(extent[1], constraints.get("max_end_age", math.inf))
        starts = (s for s in range(-20, 100) if first <= s and s + window <= last)
        return sum(any(s <= a and b <= s + window for a, b in intervals) for s in starts)
    used_events = set()
    count = 0
    for occurrence in sorted(occurrences):
        if used_events.isdisjoint(occurrence):
            used_events.update(occurrence)
            count += 1
    return count


def mine_patterns(histories, weights, counting, constraints, extent):
    """Return the weighted count and the support weight of every pattern that occurs."""
    totals = defaultdict(lambda: [0, 0])
    for history, weight in zip(histories, weights, strict=True):
        if not weight:
            continue
        for pattern, occurrences in find_occurrences(history, constraints).items():
            count = count_occurrences(occurrences, counting, constraints, extent)
            totals[pattern][0] += weight * count
            totals[pattern][1] += weight
    return dict(totals)


def is_proper_subpattern(short, long):
    steps = iter(long)
    return short != long and all(any(set(step) <= set(other) for other in steps) for step in short)


def format_pattern(pattern):
    return "-".join(f"({','.join(step)})" for step in pattern)


def find_episode_age(history, nodes, edges, span=math.inf):
    """Return the start time of the earliest occurrence, or None.

    `nodes` maps a name to (events, window). An edge is (source, target, min_gap, max_gap), in which
    a `min_gap` of None means strictly later.
    """
    members = [(name, event) for name, (events, _) in nodes.items() for event in events]
    ages = []
    for assignment in product(*([x for x in history if x[1] == event] for _, event in members)):
        times = defaultdict(list)
        for (name, _), (time, _) in zip(members, assignment, strict=True):
            times[name].append(time)
        if (
            len(set(assignment)) == len(assignment)
            and max(assignment)[0] - min(assignment)[0] <= span
            and all(max(times[n]) - min(times[n]) <= window for n, (_, window) in nodes.items())
            and all(_satisfies_edge(times[a], times[b], *gaps) for a, b, *gaps in edges)
        ):
            ages.append(min(assignment)[0])
    return min(ages, default=None)


def _satisfies_edge(source_times, target_times, min_gap, max_gap):
    gap = min(target_times) - max(source_times)
    has_min_gap = gap > 0 if min_gap is None else gap >= min_gap
    return has_min_gap and max(target_times) - min(source_times) <= max_gap


def iterate_patterns(alphabet, max_length):
    """Yield every pattern of at most `max_length` events, starting with the empty one."""
    yield ()
    for event_count in range(1, max_length + 1):
        for step in combinations(alphabet, event_count):
            for suffix in iterate_patterns(alphabet, max_length - event_count):
                yield (step, *suffix)
