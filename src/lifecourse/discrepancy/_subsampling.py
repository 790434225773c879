"""Monte Carlo estimates of pseudo-variances, and the subsample for the permutation tests."""

import numpy as np

from lifecourse._core.ragged import build_offsets, get_row_indices
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._stats.permutation import PermutationSample
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.reductions.subsampling import WeightedSampler
from lifecourse.pairwise.storage.lazy import LazyMatrix

TEST_SAMPLE_SIZE = 2000
_SAMPLED_PAIR_COUNT = 8_000_000
_TILE_SIDE = 48  # before each group's number of draws is rounded
_MIN_TILE_COUNT = 100
_MIN_STRATUM_COUNT = 100
_CELLS_PER_DRAW = 8_000_000  # determines the order of the random numbers
_STORED_CELLS_PER_READ = 100_000  # so that the temporary arrays stay in the cache
_LAZY_CELLS_PER_READ = 500_000  # enough tiles for many threads
_BYTES_PER_CELL = 48.0  # a distance, and the indices with which it is read
_SAMPLER_BYTES_PER_ROW = 64.0


def check_sampling_memory(d: Distances, *, group_count: int) -> None:
    """Raise `LimitError` unless `estimate_variances` fits in memory."""
    cell_count = max(_get_cells_per_read(d), (_TILE_SIDE + group_count) ** 2)
    check_memory(
        _SAMPLER_BYTES_PER_ROW * len(d) + _BYTES_PER_CELL * cell_count,
        job=f"Sampling pairs from {len(d):,} rows",
        hint="Analyse a random sample.",
    )


def estimate_variances(
    d: Distances, group_codes: IndexArray | None, *, squared: bool, seed: int
) -> FloatArray:
    """Return independent, unbiased estimates (rows) of each group's variance, then of the total.

    Each comes from the tile of pairs between two stratified samples. The same draws are used
    within and between groups, so that most of the sampling error cancels in R².
    """
    sampler = WeightedSampler.from_distances(d, group_codes)
    generator = np.random.default_rng([seed, 0])
    boundaries = sampler.get_group_boundaries()
    proportions = np.diff(boundaries)
    draw_counts = np.maximum(1, np.rint(_TILE_SIDE * proportions - 1e-9)).astype(np.intp)
    draw_groups = get_row_indices(draw_counts)
    offsets = build_offsets(draw_counts)[:-1]
    side = len(draw_groups)
    tile_count = max(_MIN_TILE_COUNT, _SAMPLED_PAIR_COUNT // side**2)
    # A lazy matrix also copies each sampled sequence.
    sequence_length = d.source.max_length if isinstance(d.source, LazyMatrix) else 1
    cells_per_tile = side * max(side, sequence_length)

    estimates = []
    for block in split_range(tile_count, _CELLS_PER_DRAW / cells_per_tile):
        uniform_draws = generator.random((2, block.stop - block.start, side))
        quantiles = boundaries[draw_groups] + proportions[draw_groups] * uniform_draws
        rows, columns = d.of_row[sampler.get_rows_at(quantiles)]
        for chunk in split_range(len(rows), _get_cells_per_read(d) / side**2):
            tiles = d.source.get_tiles(rows[chunk], columns[chunk]) ** (2 if squared else 1)
            sums = np.add.reduceat(np.add.reduceat(tiles, offsets, axis=2), offsets, axis=1)
            half_means = sums / np.outer(draw_counts, draw_counts) / 2
            total_variances = half_means @ proportions @ proportions
            estimates.append(np.column_stack([half_means.diagonal(0, 1, 2), total_variances]))
    return np.vstack(estimates)


def _get_cells_per_read(d: Distances) -> int:
    return _STORED_CELLS_PER_READ if d.is_stored else _LAZY_CELLS_PER_READ


def select_test_sample(cases: PermutationSample, codes: IndexArray, seed: int) -> BoolArray:
    """Return a mask of about `TEST_SAMPLE_SIZE` cases, in whole clusters.

    Small groups are oversampled.
    """
    generator = np.random.default_rng([seed, 1])
    # A permutation within a stratum needs several of its units, so small strata are sampled first.
    strata, stratum_indices = np.unique(cases.strata, return_inverse=True)
    target_stratum_count = max(_MIN_STRATUM_COUNT, TEST_SAMPLE_SIZE * len(strata) / len(cases))
    is_eligible = (generator.permutation(len(strata)) < target_stratum_count)[stratum_indices]
    unit_groups = codes[cases.unit_offsets]
    unit_counts = np.bincount(unit_groups[is_eligible], minlength=unit_groups.max() + 1)
    target_unit_count = TEST_SAMPLE_SIZE * len(cases.unit_offsets) / len(cases)
    allocation = np.maximum(unit_counts / unit_counts.sum(), 0.25 / len(unit_counts))
    quotas = np.minimum(np.maximum(target_unit_count * allocation, 2), unit_counts).astype(np.intp)
    is_selected = np.zeros(len(unit_groups), bool)
    for group, quota in enumerate(quotas):
        candidates = np.flatnonzero(is_eligible & (unit_groups == group))
        is_selected[generator.choice(candidates, quota, replace=False)] = True
    return is_selected[cases.unit_indices]
