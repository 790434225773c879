"""A signature index that finds the candidate pairs of a similarity join without a full scan.

Each name has a 64-bit signature, in which inserting or deleting a character flips one bit. By the
pigeonhole principle, names that are k indels apart agree on at least one of k + 1 segments of the
signature, so sorting by each segment in turn makes them adjacent. Pairs whose signatures also
differ in at most k bits are then filtered by their longest common subsequence. No filter has false
negatives, whatever the alphabet.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.typing import IndexArray
from lifecourse.strings._key_parsing import TextArray
from lifecourse.strings._normalization import to_code_points

type UInt64Array = NDArray[np.uint64]

_MAX_SEGMENT_COUNT = 7  # shorter segments are not selective enough
# Costs are in comparisons of two signatures.
_SORT_COST_PER_NAME = 30
_SETUP_COST_PER_QUERY = 200
_COST_PER_TASK = 4_000_000
_BATCH_PAIR_COUNT = 50_000
_LENGTH_BITS = 10
_HASH_BITS = 24
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class EncodedNames(NamedTuple):
    """Concatenated names with one byte for each character. A pair has equal `block_codes`."""

    characters: NDArray[np.uint8]
    starts: IndexArray
    lengths: IndexArray
    signatures: UInt64Array
    block_codes: IndexArray


def encode_names(texts: TextArray, lengths: IndexArray, block_codes: IndexArray) -> EncodedNames:
    """Encode characters by frequency rank, which distributes frequent ones over the segments."""
    code_points = to_code_points(texts)
    frequency_order = np.argsort(-np.bincount(code_points), kind="stable")
    ranks = np.empty(len(frequency_order), np.uint8)
    ranks[frequency_order] = np.arange(len(ranks)) % 256  # a collision only adds false positives
    names = EncodedNames(
        characters=ranks[code_points],
        starts=build_offsets(lengths)[:-1],
        lengths=lengths,
        signatures=np.zeros(len(texts), np.uint64),
        block_codes=block_codes,
    )
    _fill_signatures(names, np.zeros(256, np.intp))
    return names


class CandidateQueries(NamedTuple):
    """The indices of the query names, and the bounds that the candidates of each must satisfy."""

    indices: IndexArray
    max_indels: IndexArray
    max_length_differences: IndexArray


class _TargetRanges(NamedTuple):
    """For each query, the range of the sorted targets that have its block and segment hash."""

    queries: IndexArray
    max_indels: IndexArray
    starts: IndexArray
    stops: IndexArray
    targets: IndexArray
    target_signatures: UInt64Array


class _ScanWorkspace(NamedTuple):
    match_masks: UInt64Array  # for each character, a bit at each of its positions in the query
    candidate_indices: IndexArray  # the sorted targets that pass the signature filter
    pairs: IndexArray


@dataclass(frozen=True, eq=False)
class CandidateScan:
    """One pass over the targets, sorted by the last of `segment_masks`."""

    names: EncodedNames
    segment_masks: UInt64Array
    ranges: _TargetRanges

    @classmethod
    def from_queries(
        cls,
        names: EncodedNames,
        queries: CandidateQueries,
        targets: IndexArray,
        segment_masks: UInt64Array,
    ) -> Self:
        """Sort `targets` by block, segment hash and length, and find the range of each query."""

        def build_sort_keys(indices: IndexArray, length_change: IndexArray | int) -> UInt64Array:
            segments = names.signatures[indices] & segment_masks[-1]
            hashes = segments * _HASH_MULTIPLIER >> np.uint64(64 - _HASH_BITS)
            buckets = names.block_codes[indices].astype(np.uint64) << np.uint64(_HASH_BITS) | hashes
            lengths = np.clip(names.lengths[indices] + length_change, 0, 2**_LENGTH_BITS - 1)
            return buckets << np.uint64(_LENGTH_BITS) | lengths.astype(np.uint64)

        target_keys = build_sort_keys(targets, 0)
        target_order = np.argsort(target_keys)
        targets = targets[target_order]
        target_keys = target_keys[target_order]
        min_keys = build_sort_keys(queries.indices, -queries.max_length_differences)
        max_keys = build_sort_keys(queries.indices, queries.max_length_differences)
        query_order = np.argsort(min_keys)  # for cache locality
        ranges = _TargetRanges(
            queries=queries.indices[query_order],
            max_indels=queries.max_indels[query_order],
            starts=np.searchsorted(target_keys, min_keys[query_order]),
            stops=np.searchsorted(target_keys, max_keys[query_order], "right"),
            targets=targets,
            target_signatures=names.signatures[targets],
        )
        return cls(names, segment_masks, ranges)

    @property
    def target_counts(self) -> IndexArray:
        """The number of targets that each query is compared with."""
        return self.ranges.stops - self.ranges.starts

    def split_queries(self) -> list[slice]:
        """Split the queries into ranges of about equal cost."""
        task_indices = np.cumsum(self.target_counts + _SETUP_COST_PER_QUERY) // _COST_PER_TASK
        offsets = [0, *(np.flatnonzero(np.diff(task_indices)) + 1).tolist(), len(task_indices)]
        return [slice(start, stop) for start, stop in pairwise(offsets)]

    def iterate_pairs(self, query_range: slice, searched_indels: int) -> Iterator[IndexArray]:
        """Yield batches of (query, target) candidates that are over `searched_indels` apart."""
        ranges = self.ranges
        max_target_count = int((ranges.stops[query_range] - ranges.starts[query_range]).max())
        workspace = _ScanWorkspace(
            match_masks=np.zeros(256, np.uint64),
            candidate_indices=np.empty(max_target_count + 1, np.intp),
            pairs=np.empty((_BATCH_PAIR_COUNT + max_target_count, 2), np.intp),
        )
        start, stop = query_range.start, query_range.stop
        while start < stop:
            pair_count, start = _fill_batch(
                self.names, ranges, self.segment_masks, (start, stop), searched_indels, workspace
            )
            yield workspace.pairs[:pair_count]


def iterate_scans(
    names: EncodedNames, queries: CandidateQueries, targets: IndexArray
) -> Iterator[CandidateScan]:
    """Yield scans that together return each candidate pair exactly once."""
    full_scan = CandidateScan.from_queries(names, queries, targets, np.zeros(1, np.uint64))
    segment_count = int(queries.max_indels.max()) + 1
    sort_cost = segment_count * _SORT_COST_PER_NAME * (len(queries.indices) + len(targets))
    if segment_count > _MAX_SEGMENT_COUNT or full_scan.target_counts.sum() < 2 * sort_cost:
        yield full_scan
        return
    segment_bits = (range(segment, 64, segment_count) for segment in range(segment_count))
    masks = np.array([sum(1 << bit for bit in bits) for bits in segment_bits], np.uint64)
    for segment in range(segment_count):
        is_active = queries.max_indels >= segment  # k indels change at most k segments
        active_queries = CandidateQueries(*(array[is_active] for array in queries))
        yield CandidateScan.from_queries(names, active_queries, targets, masks[: segment + 1])


@kernel
def _fill_signatures(names: EncodedNames, occurrence_counts: IndexArray) -> None:
    """Flip one bit for each character, selected by its code and its number of occurrences."""
    for name in range(len(names.starts)):
        start = names.starts[name]
        signature = np.uint64(0)
        for index in range(start, start + names.lengths[name]):
            character = names.characters[index]
            bit = (character + 37 * occurrence_counts[character]) & 63
            signature ^= np.uint64(1) << np.uint64(bit)
            occurrence_counts[character] += 1
        for index in range(start, start + names.lengths[name]):
            occurrence_counts[names.characters[index]] = 0
        names.signatures[name] = signature


@kernel
def _fill_batch(
    names: EncodedNames,
    ranges: _TargetRanges,
    segment_masks: UInt64Array,
    query_range: tuple[int, int],
    searched_indels: int,
    workspace: _ScanWorkspace,
) -> tuple[int, int]:
    """Fill `workspace.pairs`. Return the number of pairs and the index of the next query."""
    pair_count = 0
    for query_index in range(query_range[0], query_range[1]):
        if pair_count >= _BATCH_PAIR_COUNT:
            return pair_count, query_index
        query = ranges.queries[query_index]
        max_indels = ranges.max_indels[query_index]
        signature = names.signatures[query]
        candidate_count = np.uint64(0)
        start, stop = np.uint64(ranges.starts[query_index]), np.uint64(ranges.stops[query_index])
        # This is the hot loop, so it is branchless and has unsigned indices.
        for target_index in range(start, stop):
            workspace.candidate_indices[candidate_count] = target_index
            hamming_distance = _count_bits(signature ^ ranges.target_signatures[target_index])
            candidate_count += np.uint64(hamming_distance <= max_indels)
        if not candidate_count:
            continue
        _toggle_match_masks(names, query, workspace.match_masks)
        for candidate in range(candidate_count):
            candidate_index = workspace.candidate_indices[candidate]
            target = ranges.targets[candidate_index]
            difference = signature ^ ranges.target_signatures[candidate_index]
            if target == query or not _is_first_equal_segment(difference, segment_masks):
                continue
            min_indels = max(
                _count_bits(difference),
                _compute_min_indels(names, query, target, workspace.match_masks),
            )
            if searched_indels < min_indels <= max_indels:
                workspace.pairs[pair_count, 0] = query
                workspace.pairs[pair_count, 1] = target
                pair_count += 1
        _toggle_match_masks(names, query, workspace.match_masks)
    return pair_count, query_range[1]


@inlined
def _is_first_equal_segment(difference: np.uint64, segment_masks: UInt64Array) -> bool:
    """Return whether two signatures agree on the last of `segment_masks` and on no earlier one."""
    segment = 0
    while segment < len(segment_masks) and difference & segment_masks[segment]:
        segment += 1
    return segment == len(segment_masks) - 1


@inlined
def _toggle_match_masks(names: EncodedNames, query: int, match_masks: UInt64Array) -> None:
    """Set a bit for each position of each character in `query`; a second call clears them."""
    for position in range(min(names.lengths[query], 64)):
        character = names.characters[names.starts[query] + position]
        match_masks[character] ^= np.uint64(1) << np.uint64(position)


@inlined
def _compute_min_indels(
    names: EncodedNames, query: int, target: int, match_masks: UInt64Array
) -> int:
    """Return a lower bound on the indel distance, by bit-parallel LCS (Hyyrö 2004).

    The characters after the 64th of `query` count as matched.
    """
    row = ~np.uint64(0)
    start = np.uint64(names.starts[target])
    for index in range(start, start + np.uint64(names.lengths[target])):
        matches = row & match_masks[names.characters[index]]
        row = (row + matches) | (row - matches)
    lcs_length = _count_bits(~row) + max(names.lengths[query] - 64, 0)
    min_length = min(names.lengths[query], names.lengths[target])
    return names.lengths[query] + names.lengths[target] - 2 * min(lcs_length, min_length)


@inlined
def _count_bits(word: np.uint64) -> int:
    """Return the population count. LLVM compiles this idiom to one instruction."""
    word = word - (word >> np.uint64(1) & np.uint64(0x5555555555555555))
    pair_mask = np.uint64(0x3333333333333333)
    word = (word & pair_mask) + (word >> np.uint64(2) & pair_mask)
    word = word + (word >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.intp(word * np.uint64(0x0101010101010101) >> np.uint64(56))  # type: ignore[return-value]
