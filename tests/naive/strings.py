"""Brute-force edit distances, nearest neighbours and joins, in exact rational arithmetic."""

import functools
from fractions import Fraction


def to_fraction(number):
    return Fraction(str(number))


@functools.cache
def compute_edit_cost(first, second, indel=1, substitution=2):
    """Evaluate the dynamic programming recurrence, with the costs scaled to integers."""
    indel, substitution = to_fraction(indel), to_fraction(substitution)
    denominator = indel.denominator * substitution.denominator
    indel_cost = int(indel * denominator)
    substitution_cost = int(substitution * denominator)
    row = [j * indel_cost for j in range(len(second) + 1)]
    for first_character in first:
        previous_row = row
        row = [previous_row[0] + indel_cost]
        for j, second_character in enumerate(second):
            diagonal = previous_row[j] + (first_character != second_character) * substitution_cost
            row.append(min(previous_row[j + 1] + indel_cost, row[j] + indel_cost, diagonal))
    return Fraction(row[-1], denominator)


def compute_distance(first, second, measure, max_length):
    if measure.ignore_case:
        first, second = first.lower(), second.lower()
    costs = measure.indel, measure.substitution
    divisor = {
        None: 1,
        "longer": max(len(first), len(second)),
        "longest": max_length,
        "max_distance": compute_edit_cost("x" * len(first), "y" * len(second), *costs),
    }[measure.normalize]
    return compute_edit_cost(first, second, *costs) / divisor


def select_minima(distances):
    """Return the sorted keys of a dict that have its minimum value, and that value."""
    minimum = min(distances.values(), default=None)
    return sorted(name for name, distance in distances.items() if distance == minimum), minimum


def find_nearest(values, max_distance, measure, among=None):
    max_length = max(map(len, [*values, *(among or [])]))
    limit = to_fraction(max_distance)
    for value in values:
        targets = set(values) - {value} if among is None else set(among)
        distances = {name: compute_distance(value, name, measure, max_length) for name in targets}
        yield select_minima({name: d for name, d in distances.items() if d <= limit})


def match_records(queries, targets, max_distances, measures, exclusive):
    """Return the status, matched target and distance of each query, which is a tuple of keys."""
    max_lengths = [max(map(len, column)) for column in zip(*queries, *targets, strict=True)]
    limits = list(map(to_fraction, max_distances))
    available_targets = set(targets) - set(queries) if exclusive else set(targets)

    def iterate_candidates(query):
        for target in available_targets:
            distances = list(
                map(compute_distance, query, target, measures, max_lengths, strict=True)
            )
            if all(distance <= limit for distance, limit in zip(distances, limits, strict=True)):
                yield target, sum(distances)

    nearest_by_query = {
        query: select_minima(dict(iterate_candidates(query)))
        for query in set(queries) - set(targets)
    }

    def find_nearest_queries(target):
        distances = {
            query: distance
            for query, (nearest, distance) in nearest_by_query.items()
            if target in nearest
        }
        return select_minima(distances)[0]

    result = {query: ("exact", query, 0) for query in set(queries) & set(targets)}
    for query, (nearest, distance) in nearest_by_query.items():
        if not nearest:
            result[query] = ("none", None, None)
        elif exclusive and not any(query in find_nearest_queries(target) for target in nearest):
            result[query] = ("taken", None, distance)
        elif len(nearest) > 1 or (exclusive and len(find_nearest_queries(nearest[0])) > 1):
            result[query] = ("ambiguous", None, distance)
        else:
            result[query] = ("close", nearest[0], distance)
    return result
