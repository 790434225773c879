"""Quality indices and silhouette widths estimated from samples, for data with too many pairs."""

import numpy as np
import pandas as pd

from lifecourse._core.labels import combine_codes
from lifecourse._core.numeric import sum_by_code
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._sample.people import People
from lifecourse.cluster._quality.indices import (
    HUBERT_INDICES,
    PartitionCases,
    compute_calinski_harabasz,
    compute_exact_indices,
    compute_peer_weights,
    compute_widths,
)
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.reductions.subsampling import (
    WeightedSampler,
    build_sample_distances,
    compute_mean_and_error,
)

QUALITY_SAMPLE_COUNT = 30
QUALITY_SAMPLE_SIZE = 600
_DRAWS_PER_GROUP = 64  # the members from whom a person's mean distance to a group is estimated
_ROWS_PER_BLOCK = 32
_AVERAGED_INDICES = ("silhouette", "point_biserial", "r2", "r2_squared")


def estimate_indices(
    d: Distances, partitions: list[IndexArray], *, with_hubert: bool, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the indices' means over independent weighted samples, and their standard errors.

    In a sample of size m an index has a bias of about c / m, and twice that in each half, so the
    difference between the two removes the bias (Quenouille's jackknife).
    """
    sampler = WeightedSampler.from_distances(d, combine_codes(partitions))
    names = [*_AVERAGED_INDICES, *HUBERT_INDICES] if with_hubert else list(_AVERAGED_INDICES)

    def estimate_from_sample(sample_index: int) -> FloatArray:
        quantiles = np.random.default_rng([seed, 2, sample_index]).random(QUALITY_SAMPLE_SIZE)
        row_draws = sampler.get_rows_at(quantiles)
        person_draws = sampler.get_people_at(quantiles)
        sample, sample_rows = build_sample_distances(d, row_draws)

        def compute_subset_indices(subset: slice) -> FloatArray:
            # A person drawn twice has twice the weight, but does not form a pair at distance 0.
            _, first_draws, draw_counts = np.unique(
                person_draws[subset], return_index=True, return_counts=True
            )
            rows = row_draws[subset][first_draws]
            sample_indices, inverse_indices = np.unique(
                np.searchsorted(sample_rows, rows), return_inverse=True
            )
            selected = sample.take(sample_indices)
            people = People.from_ids(pd.RangeIndex(len(rows))).with_weights(draw_counts)
            subsample = Distances(selected.store, selected.of_row[inverse_indices], people)
            cases = PartitionCases.from_partitions(
                subsample, [np.unique(codes[rows], return_inverse=True)[1] for codes in partitions]
            )
            table = compute_exact_indices(subsample, cases, with_hubert=with_hubert)
            return table[names].to_numpy()

        half_sum = compute_subset_indices(np.s_[::2]) + compute_subset_indices(np.s_[1::2])
        return 2 * compute_subset_indices(np.s_[:]) - half_sum / 2

    estimates = run_blocks(
        estimate_from_sample, range(QUALITY_SAMPLE_COUNT), description="Estimating quality"
    )
    means, errors = compute_mean_and_error(np.array(estimates))
    table = pd.DataFrame(means, columns=names)
    std_errors = pd.DataFrame(errors, columns=names)
    group_counts = np.array([len(np.unique(codes[sampler.rows])) for codes in partitions])
    for suffix in ("", "_squared"):
        name = f"calinski_harabasz{suffix}"
        r2 = table[f"r2{suffix}"].to_numpy()
        table[name] = compute_calinski_harabasz(r2, d.people.design.get_sample_size(), group_counts)
        std_errors[name] = std_errors[f"r2{suffix}"] * table[name] / (r2 * (1 - r2))  # delta method
    return table, std_errors


def estimate_silhouettes(d: Distances, codes: IndexArray, *, seed: int) -> FloatArray:
    """Return each row's silhouette width, from a stratified sample of each group's members."""
    sampler = WeightedSampler.from_distances(d, codes)
    weighted_groups = np.unique(sampler.groups)
    if len(weighted_groups) < 2:
        return np.full(len(d), np.nan)
    group_count = int(codes.max()) + 1
    check_memory(
        8.0 * group_count * (d.source.row_count + len(d)),
        job=f"Comparing {len(weighted_groups):,} groups",
        hint="Use fewer groups.",
    )
    uniform_draws = np.random.default_rng(seed).random(_DRAWS_PER_GROUP)
    group_quantiles = (np.arange(_DRAWS_PER_GROUP) + uniform_draws) / _DRAWS_PER_GROUP
    boundaries = sampler.get_group_boundaries()
    quantiles = boundaries[:-1, None] + np.diff(boundaries)[:, None] * group_quantiles
    sampled_members = d.of_row[sampler.get_rows_at(quantiles)]
    blocks = split_range(_DRAWS_PER_GROUP, _ROWS_PER_BLOCK)
    mean_distances = np.full((group_count, d.source.row_count), np.inf)
    for group, members in zip(weighted_groups, sampled_members, strict=True):
        distance_sums = sum(d.source.get_rows(members[block]).sum(axis=0) for block in blocks)
        mean_distances[group] = distance_sums / _DRAWS_PER_GROUP
    mean_distances = mean_distances[:, d.of_row]
    within_cells = codes, np.arange(len(d))
    within_means = mean_distances[within_cells]
    mean_distances[within_cells] = np.inf
    # The sample represents the entire group, but a person is compared only with its other members.
    group_weights = sum_by_code(codes, d.people.weights, group_count)[codes]
    peer_weights, has_peers = compute_peer_weights(d.people.design, group_weights)
    within_means *= np.divide(group_weights, peer_weights, out=np.ones(len(d)), where=has_peers)
    return compute_widths(within_means, mean_distances.min(axis=0), has_peers)
