"""The matrix of edit distances between two lists of names.

If a substitution costs one or two indels, a row of the dynamic programming table fits in two bit
vectors, which mark its positive and negative differences (Myers 1999; Hyyrö 2004). Each SIMD lane
holds one target, and a query reuses the rows of its common prefix with the previous query. Other
costs, and targets longer than a lane, are passed to rapidfuzz.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process

from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.runtime.simd import Vector, allocate_workspace, count_bits, load, splat, store
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse.strings._nearest_search import PROGRESS_DESCRIPTION, SearchField
from lifecourse.strings._normalization import to_code_points

_LANE_BITS = 32
_VECTORS_PER_TILE = 8  # the rows of one tile of targets then fit in the L1 cache


def compute_distance_matrix(field: SearchField, queries: slice, targets: slice) -> FloatArray:
    """Return the distance from each text of `field` in `queries` to each one in `targets`."""
    measure = field.measure
    target_texts = field.texts[targets]
    target_lengths = field.lengths[targets]
    target_count = len(target_texts)
    matrix = np.empty((len(field.texts[queries]), target_count))
    if not matrix.size:
        return matrix
    fits_in_lane = (target_lengths <= _LANE_BITS) & (measure._substitution_ratio in (1, 2))
    fallback_indices = np.flatnonzero(~fits_in_lane)
    uses_kernel = len(fallback_indices) < target_count
    comparator = _BitParallelComparator(field)

    def fill_rows(rows: slice) -> None:
        block = matrix[rows]
        block_queries = slice(queries.start + rows.start, queries.start + rows.stop)
        if uses_kernel:
            comparator.fill_costs(block_queries.start, targets.start, block)
        if len(fallback_indices):
            columns = fallback_indices if uses_kernel else slice(None)
            block[:, columns] = measure._compute_integer_costs(
                process.cdist, field.texts[block_queries], target_texts[fallback_indices]
            )
        query_lengths = field.lengths[block_queries, None]
        measure._rescale_costs(block, query_lengths, target_lengths, field.max_length)

    row_cost = (target_count / 16 + len(fallback_indices) * field.max_length) * field.max_length
    block_row_count = np.clip(4e8 / row_cost, 1, max(512, 1e6 / target_count))
    blocks = split_range(len(matrix), block_row_count)
    run_blocks(fill_rows, blocks, description=PROGRESS_DESCRIPTION)
    return matrix


class _TileWorkspace(NamedTuple):
    """Arrays in which each row has one bit vector for each target of a tile."""

    match_masks: NDArray[np.uint32]  # for each character, its positions in the target
    positive_deltas: NDArray[np.uint32]  # for each prefix of the query, where its row increases
    negative_deltas: NDArray[np.uint32]
    length_masks: NDArray[np.uint32]  # one row: the bits below the length of the target
    costs: NDArray[np.uint32]  # one row


class _BitParallelComparator:
    """The concatenated texts of a field, with each character encoded as its rank."""

    def __init__(self, field: SearchField) -> None:
        code_points = to_code_points(field.texts)
        ranks = np.cumsum(np.bincount(code_points) > 0) - 1
        self.characters = ranks[code_points]
        self.offsets = build_offsets(field.lengths)
        prefix_count = field.max_length + 1
        self.workspace_row_counts = (ranks[-1] + 1, prefix_count, prefix_count, 1, 1)
        self.has_unit_substitution = field.measure._substitution_ratio == 1

    def fill_costs(self, first_query: int, first_target: int, out: FloatArray) -> None:
        """Fill `out` with the integer costs between consecutive queries and targets."""
        arrays = (
            allocate_workspace(row_count, _VECTORS_PER_TILE, dtype=np.uint32).reshape(row_count, -1)
            for row_count in self.workspace_row_counts
        )
        workspace = _TileWorkspace(*arrays)
        workspace.positive_deltas[0] = 2**_LANE_BITS - 1
        _fill_costs(
            self.characters,
            self.offsets[first_query:],
            self.offsets[first_target:],
            self.has_unit_substitution,
            workspace,
            out,
        )


@kernel
def _fill_costs(
    characters: IndexArray,
    query_offsets: IndexArray,
    target_offsets: IndexArray,
    has_unit_substitution: bool,
    workspace: _TileWorkspace,
    out: FloatArray,
) -> None:
    """Compute Levenshtein distances if `has_unit_substitution`, and otherwise indel distances."""
    match_masks, positive_deltas, negative_deltas, length_masks, costs = workspace
    tile_lane_count = match_masks.shape[1]
    ones = splat(positive_deltas, -1)
    for tile_start in range(0, out.shape[1], tile_lane_count):
        target_count = min(tile_lane_count, out.shape[1] - tile_start)
        _toggle_match_masks(characters, target_offsets[tile_start:], target_count, workspace)
        for query in range(len(out)):
            start = query_offsets[query]
            length = query_offsets[query + 1] - start
            for position in range(_count_common_prefix(characters, query_offsets, query), length):
                mask_offset = characters[start + position] * _VECTORS_PER_TILE
                for vector in range(_VECTORS_PER_TILE):
                    previous = position * _VECTORS_PER_TILE + vector
                    positive = load(positive_deltas, previous)
                    match = load(match_masks, mask_offset + vector)
                    if has_unit_substitution:
                        negative = load(negative_deltas, previous)
                        positive, negative = _compute_next_row(positive, negative, match, ones)
                        store(negative_deltas, previous + _VECTORS_PER_TILE, negative)
                    else:
                        positive = (positive + (positive & match)) | (positive ^ (positive & match))
                    store(positive_deltas, previous + _VECTORS_PER_TILE, positive)
            for vector in range(_VECTORS_PER_TILE):
                last = length * _VECTORS_PER_TILE + vector
                mask = load(length_masks, vector)
                positive = load(positive_deltas, last)
                negative = load(negative_deltas, last) if has_unit_substitution else positive ^ ones
                cost = count_bits(positive & mask) - count_bits(negative & mask) + length
                store(costs, vector, cost)
            cells = out[query, tile_start:]
            for lane in range(target_count):
                cells[lane] = costs[0, lane]
        _toggle_match_masks(characters, target_offsets[tile_start:], target_count, workspace)


@inlined
def _compute_next_row(
    positive: Vector, negative: Vector, match: Vector, ones: Vector
) -> tuple[Vector, Vector]:
    """Return the positive and negative deltas of the next row, for unit costs (Myers 1999)."""
    diagonal_zero = (((match & positive) + positive) ^ positive) | match | negative
    vertical_positive = negative | ((diagonal_zero | positive) ^ ones)
    vertical_negative = diagonal_zero & positive
    # Adding a vector to itself shifts each lane left by one bit.
    vertical_positive = (vertical_positive + vertical_positive) | 1
    vertical_negative = vertical_negative + vertical_negative
    next_positive = vertical_negative | ((diagonal_zero | vertical_positive) ^ ones)
    return next_positive, vertical_positive & diagonal_zero


@inlined
def _toggle_match_masks(
    characters: IndexArray, target_offsets: IndexArray, target_count: int, workspace: _TileWorkspace
) -> None:
    """Set a bit for each position of each character in each target; a second call clears them."""
    for lane in range(target_count):
        start = target_offsets[lane]
        position = 0
        while position < _LANE_BITS and start + position < target_offsets[lane + 1]:
            workspace.match_masks[characters[start + position], lane] ^= 1 << position
            position += 1
        workspace.length_masks[0, lane] = (1 << position) - 1


@inlined
def _count_common_prefix(characters: IndexArray, offsets: IndexArray, name: int) -> int:
    """Return the length of the common prefix of the names at `name` and `name - 1`."""
    if not name:
        return 0
    previous_start = offsets[name - 1]
    start = offsets[name]
    max_length = min(start - previous_start, offsets[name + 1] - start)
    length = 0
    while length < max_length and characters[previous_start + length] == characters[start + length]:
        length += 1
    return length
