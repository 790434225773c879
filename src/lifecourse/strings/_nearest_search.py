"""Nearest-neighbour search over records, with a radius that grows until the result is exact."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from rapidfuzz import process

from lifecourse._core.errors import LimitError
from lifecourse._core.formatting import format_value
from lifecourse._core.numeric import TIE_TOLERANCE
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.runtime.progress import show_progress
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse.strings._candidate_index import (
    CandidateQueries,
    CandidateScan,
    encode_names,
    iterate_scans,
)
from lifecourse.strings._key_parsing import TextArray
from lifecourse.strings._levenshtein import Levenshtein

PROGRESS_DESCRIPTION = "Comparing names"
_MAX_NAME_LENGTH = 1000
_BYTES_PER_PAIR = 150  # in the search, and in the tables that are built from the pairs
_INDEX_BYTES_PER_RECORD = 250
_INDEX_BYTES_PER_CHARACTER = 12


@dataclass(frozen=True, eq=False)
class SearchField:
    """One folded text for each record, and the maximum distance between the texts of a pair."""

    texts: TextArray
    lengths: IndexArray
    max_length: int
    measure: Levenshtein
    max_distance: float

    @classmethod
    def from_texts(cls, folded_texts: TextArray, measure: Levenshtein, max_distance: float) -> Self:
        """Build the field, or raise `LimitError` if a text exceeds the maximum length."""
        lengths = np.fromiter(map(len, folded_texts), np.intp)
        max_length = int(lengths.max(initial=0))
        if max_length > _MAX_NAME_LENGTH:
            raise LimitError(
                f"{format_value(folded_texts[lengths.argmax()])} has {max_length:,} characters, "
                f"and the maximum for a name is {_MAX_NAME_LENGTH:,}.",
                hint="Shorten it, or check that this is the correct column.",
            )
        return cls(folded_texts, lengths, max_length, measure, max_distance)

    def take(self, indices: IndexArray) -> Self:
        """Return the field of the texts at `indices`, with the same `max_length`."""
        return replace(self, texts=self.texts[indices], lengths=self.lengths[indices])

    def compute_distances(self, queries: IndexArray, targets: IndexArray) -> FloatArray:
        """Return the distance from each of `queries` to the corresponding one of `targets`."""
        measure = self.measure
        costs = measure._compute_integer_costs(
            process.cpdist, self.texts[queries], self.texts[targets]
        )
        measure._rescale_costs(costs, self.lengths[queries], self.lengths[targets], self.max_length)
        return costs


class RecordPairs(NamedTuple):
    """Pairs of record indices, and the sum of their distances over the fields."""

    queries: IndexArray
    targets: IndexArray
    distances: FloatArray

    @classmethod
    def concatenate(cls, batches: Sequence[RecordPairs]) -> Self:
        """Concatenate `batches`, of which there may be none."""
        empty = (np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))
        return cls(*(np.concatenate(arrays) for arrays in zip(empty, *batches, strict=True)))

    def take(self, selection: BoolArray | IndexArray) -> RecordPairs:
        """Return the pairs that a mask or an index array selects."""
        return RecordPairs(
            self.queries[selection], self.targets[selection], self.distances[selection]
        )


def is_within_limit(distances: FloatArray, limit: FloatArray | float) -> BoolArray:
    """Return `distances <= limit` with a tolerance for rounding: 0.1 + 0.2 is within 0.3."""
    return distances * (1 - TIE_TOLERANCE) <= limit


def find_nearest_pairs(
    fields: Sequence[SearchField], block_codes: IndexArray, queries: IndexArray, targets: IndexArray
) -> RecordPairs:
    """Return each query's nearest targets other than itself, including all ties.

    A target is eligible if it has the query's block code and is within each field's `max_distance`.
    """
    if not len(queries) or not len(targets):
        return RecordPairs.concatenate([])
    record_count = len(block_codes)
    # An edit to any field is an edit to the concatenation of the fields, so one index suffices.
    texts = [field.texts for field in fields] or [np.full(record_count, "", object)]
    lengths = sum((field.lengths for field in fields), np.zeros(record_count, np.intp))
    check_memory(
        _INDEX_BYTES_PER_RECORD * record_count + _INDEX_BYTES_PER_CHARACTER * int(lengths.sum()),
        job=f"Indexing {record_count:,} distinct names",
        hint="Split the data, for example by region, and process each subset separately.",
    )
    names = encode_names(functools.reduce(np.add, texts), lengths, block_codes)
    collector = _NearestPairCollector(fields, record_count)
    searched_indels = -1
    indel_radius = 2
    with show_progress(PROGRESS_DESCRIPTION):
        while True:
            max_indels, max_length_differences = _compute_edit_bounds(
                fields, queries, collector.max_distances[queries]
            )
            is_active = max_indels > searched_indels
            if not is_active.any():
                return collector.get_nearest_pairs()
            queries = queries[is_active]
            bounded_queries = CandidateQueries(
                indices=queries,
                max_indels=np.minimum(max_indels[is_active], indel_radius),
                max_length_differences=np.minimum(max_length_differences[is_active], indel_radius),
            )
            for scan in iterate_scans(names, bounded_queries, targets):
                add_candidates = functools.partial(collector.add_candidates, scan, searched_indels)
                run_blocks(add_candidates, scan.split_queries(), description=PROGRESS_DESCRIPTION)
            searched_indels = indel_radius
            indel_radius += max(2, indel_radius // 3)


def _compute_edit_bounds(
    fields: Sequence[SearchField], queries: IndexArray, max_distances: FloatArray
) -> tuple[IndexArray, IndexArray]:
    """Return the maximum indel count and length difference of a target within `max_distances`.

    Each is the smaller of two bounds: every field is at its maximum distance, or the total distance
    is in one field.
    """
    max_distances = np.minimum(max_distances, 1e100)
    all_fields_bounds, single_field_bounds = np.zeros((2, 2, len(queries)))
    for field in fields:
        measure = field.measure
        lengths = field.lengths[queries]
        # A substitution replaces two indels, possibly at a lower cost, and preserves the length.
        factors = np.array([[2 * measure.indel / measure._effective_substitution], [1]])
        field_distances = np.minimum(max_distances, field.max_distance)
        field_indels = measure._compute_max_indels(field_distances, lengths, field.max_length)
        all_fields_bounds += np.minimum(factors * field_indels, lengths + field.max_length)
        total_indels = measure._compute_max_indels(max_distances, lengths, field.max_length)
        single_field_bounds = np.maximum(single_field_bounds, factors * total_indels)
    bounds = (np.minimum(all_fields_bounds, single_field_bounds) + 1e-6).astype(np.intp)
    return bounds[0], bounds[1]


class _NearestPairCollector:
    """The nearest pairs so far. Concurrent tasks have disjoint queries, so it needs no lock."""

    def __init__(self, fields: Sequence[SearchField], record_count: int) -> None:
        self.fields = fields
        # For each query, the distance to its nearest target so far.
        total_distance = sum(field.max_distance for field in fields)
        self.max_distances = np.full(record_count, total_distance, float)
        self.batches: list[RecordPairs] = []
        self.pair_count = 0

    def add_candidates(self, scan: CandidateScan, searched_indels: int, query_range: slice) -> None:
        """Compute the distances of the candidates of `query_range`, and keep the nearest."""
        for batch in scan.iterate_pairs(query_range, searched_indels):
            pairs = RecordPairs(batch[:, 0], batch[:, 1], np.zeros(len(batch)))
            for field in self.fields:
                distances = field.compute_distances(pairs.queries, pairs.targets)
                pairs = pairs._replace(distances=pairs.distances + distances)
                pairs = pairs.take(is_within_limit(distances, field.max_distance))
            np.minimum.at(self.max_distances, pairs.queries, pairs.distances)
            pairs = self._select_nearest(pairs)
            self.batches.append(pairs)
            self.pair_count += len(pairs.queries)
            # The number of ties is unknown before the search.
            check_memory(
                self.pair_count * _BYTES_PER_PAIR,
                job=f"Listing over {self.pair_count:,} pairs of equally near names",
                hint="Lower the maximum distance, ignore fewer differences, or add an exact key.",
            )

    def get_nearest_pairs(self) -> RecordPairs:
        """Return the pairs that are at the minimum distance of their query."""
        return self._select_nearest(RecordPairs.concatenate(self.batches))

    def _select_nearest(self, pairs: RecordPairs) -> RecordPairs:
        return pairs.take(is_within_limit(pairs.distances, self.max_distances[pairs.queries]))
