"""Match query records to target records. The result depends on distances only, not on row order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse.strings._nearest_search import (
    RecordPairs,
    SearchField,
    find_nearest_pairs,
    is_within_limit,
)

MATCH_STATUSES = ("exact", "close", "ambiguous", "taken", "none", "missing key")
EXACT, CLOSE, AMBIGUOUS, TAKEN, NONE, MISSING_KEY = range(len(MATCH_STATUSES))


@dataclass(frozen=True, eq=False)
class MatchOutcomes:
    """The status and distance of each record on one side. Index -1 stands for a missing key."""

    statuses: IndexArray
    distances: FloatArray
    unresolved_pairs: RecordPairs  # each query is on this side, and each target is its candidate

    @classmethod
    def from_unresolved_pairs(cls, record_count: int, pairs: RecordPairs) -> Self:
        """Mark the queries of `pairs` as ambiguous, and all other records as unmatched."""
        statuses = np.append(np.full(record_count, NONE), MISSING_KEY)
        statuses[pairs.queries] = AMBIGUOUS
        distances = np.full(record_count + 1, np.nan)
        np.fmin.at(distances, pairs.queries, pairs.distances)
        return cls(statuses, distances, pairs)


@dataclass(frozen=True, eq=False)
class RecordMatching:
    """The matched target of each query record, or -1, and the outcomes on both sides."""

    matched_targets: IndexArray
    query_outcomes: MatchOutcomes
    target_outcomes: MatchOutcomes


def match_records(
    fields: Sequence[SearchField],
    block_codes: IndexArray,
    *,
    is_query: BoolArray,
    is_target: BoolArray,
    exclusive: bool,
) -> RecordMatching:
    """Match equal records, and then each remaining query to its nearest target if that is unique.

    If `exclusive`, a target that has an exact match is unavailable, and each other target retains
    only its nearest queries. It is matched only if it retains exactly one.
    """
    record_count = len(block_codes)
    is_exact = is_query & is_target
    is_available = is_target & ~is_exact if exclusive else is_target
    pairs = find_nearest_pairs(
        fields, block_codes, np.flatnonzero(is_query & ~is_exact), np.flatnonzero(is_available)
    )
    is_match = np.bincount(pairs.queries, minlength=record_count)[pairs.queries] == 1
    is_retained = np.ones(len(is_match), bool)
    if exclusive:
        min_distances = np.full(record_count, np.inf)
        np.minimum.at(min_distances, pairs.targets, pairs.distances)
        is_retained = is_within_limit(pairs.distances, min_distances[pairs.targets])
        retained_counts = np.bincount(pairs.targets[is_retained], minlength=record_count)
        is_match &= is_retained & (retained_counts[pairs.targets] == 1)
    tied_pairs = pairs.take(is_retained & ~is_match)

    query_outcomes = MatchOutcomes.from_unresolved_pairs(record_count, pairs.take(~is_match))
    query_outcomes.statuses[pairs.queries] = TAKEN
    query_outcomes.statuses[tied_pairs.queries] = AMBIGUOUS
    exact_records = np.flatnonzero(is_exact)
    exact_pairs = RecordPairs(exact_records, exact_records, np.zeros(len(exact_records)))
    matched_targets = np.full(record_count + 1, -1)
    for matches, status in ((pairs.take(is_match), CLOSE), (exact_pairs, EXACT)):
        matched_targets[matches.queries] = matches.targets
        query_outcomes.statuses[matches.queries] = status
        query_outcomes.distances[matches.queries] = matches.distances

    reversed_ties = RecordPairs(tied_pairs.targets, tied_pairs.queries, tied_pairs.distances)
    target_outcomes = MatchOutcomes.from_unresolved_pairs(record_count, reversed_ties)
    return RecordMatching(matched_targets, query_outcomes, target_outcomes)
