"""Exact quality indices and silhouette widths, from all pairs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from lifecourse._core.labels import combine_codes
from lifecourse._core.numeric import sum_by_code, sum_sorted
from lifecourse._core.runtime.memory import fits_in_memory
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._sample.design import SampleDesign
from lifecourse.cluster._quality.hubert import compute_hubert_indices
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.reductions.group_sums import compute_group_sums

HUBERT_INDICES = ("hubert_gamma", "hubert_c")
"""The indices that sort all pairs, and so need the matrix."""

VECTORS_PER_GROUP = 6  # the sums of distances and of their squares, and two copies


@dataclass(frozen=True, eq=False)
class PartitionCases:
    """The cases of several partitions: the unique combinations of a sequence and a cell.

    A cell of the partitions' cross-classification holds people who are together in all of them.

    Attributes
    ----------
    inverse_indices
        Each row's case.
    unique_indices, cell_codes
        Each case's unique sequence and cell.
    labels
        Each case's group, with a row for each partition.
    """

    inverse_indices: IndexArray
    unique_indices: IndexArray
    cell_codes: IndexArray
    labels: IndexArray

    @classmethod
    def from_partitions(cls, d: Distances, partitions: list[IndexArray]) -> Self:
        """Find the cases, given each row's group in each partition. No distance is read."""
        row_cells = combine_codes(partitions)
        cell_count = int(row_cells.max()) + 1
        keys, rows, inverse_indices = np.unique(
            d.of_row * cell_count + row_cells, return_index=True, return_inverse=True
        )
        labels = np.array([codes[rows] for codes in partitions])
        return cls(inverse_indices, keys // cell_count, keys % cell_count, labels)

    def __len__(self) -> int:
        return len(self.unique_indices)


class PartitionSums:
    """The sums of distances from each case to each group of several partitions.

    One pass over the pairs gives the sums by cell, which serve all partitions. If there are too
    many cells for the memory budget, each partition takes its own pass.
    """

    def __init__(self, d: Distances, cases: PartitionCases) -> None:
        self.design = d.people.design
        self.cases = cases
        self.matrix = d.source
        if len(cases) > d.source.row_count:  # people with one sequence are in different groups
            self.matrix = d.source.take(cases.unique_indices, job="Assessing groups")
        self.weights = sum_by_code(cases.inverse_indices, self.design.weights, len(cases))
        self._cell_sums = None
        cell_count = int(cases.cell_codes.max()) + 1
        if fits_in_memory(8.0 * VECTORS_PER_GROUP * cell_count * len(cases)):
            self._cell_sums = compute_group_sums(self.matrix, self.weights, cases.cell_codes)

    def sum_by_group(self, labels: IndexArray) -> FloatArray:
        """Return `compute_group_sums` for the partition `labels`."""
        if self._cell_sums is None:
            return compute_group_sums(self.matrix, self.weights, labels)
        cell_groups = np.empty(self._cell_sums.shape[1], np.intp)
        cell_groups[self.cases.cell_codes] = labels
        groups = range(labels.max() + 1)
        return np.stack(
            [self._cell_sums[:, cell_groups == group].sum(axis=1) for group in groups], axis=1
        )

    def compute_silhouettes(self, labels: IndexArray, distance_sums: FloatArray) -> FloatArray:
        """Return each row's silhouette width, given the sums of distances by group and case."""
        group_weights = np.bincount(labels, self.weights)
        if np.count_nonzero(group_weights) < 2:
            return np.full(len(self.design), np.nan)
        row_cases = self.cases.inverse_indices
        within_cells = labels, np.arange(len(labels))
        mean_distances = np.divide(
            distance_sums,
            group_weights[:, None],
            out=np.full(distance_sums.shape, np.inf),
            where=group_weights[:, None] > 0,
        )
        mean_distances[within_cells] = np.inf
        peer_weights, has_peers = compute_peer_weights(
            self.design, group_weights[labels][row_cases]
        )
        within_means = distance_sums[within_cells][row_cases] / np.where(has_peers, peer_weights, 1)
        return compute_widths(within_means, mean_distances.min(axis=0)[row_cases], has_peers)

    def compute_indices(self, labels: IndexArray) -> dict[str, float]:
        """Return the indices of the partition `labels` that are functions of the sums."""
        design = self.design
        sums = self.sum_by_group(labels)  # index 0 for distances, and 1 for their squares
        group_weights = np.bincount(labels, self.weights)
        is_weighted = group_weights > 0
        group_count = int(np.count_nonzero(is_weighted))
        case_sums = sums[:, labels, np.arange(len(labels))]
        within_sums = np.array([np.bincount(labels, self.weights * row) for row in case_sums]) / 2
        total_sums = (sums.sum(axis=1) * self.weights).sum(axis=1) / 2
        row_labels = labels[self.cases.inverse_indices]
        within_pair_weight = design.sum_pair_weights(row_labels, len(group_weights)).sum()
        total_pair_weight = design.sum_pair_weights(np.zeros(len(design), np.intp), 1)[0]
        widths = self.compute_silhouettes(labels, sums[0])
        with np.errstate(divide="ignore", invalid="ignore"):
            within_squares = (within_sums[:, is_weighted] / group_weights[is_weighted]).sum(axis=1)
            r2 = 1 - within_squares / (total_sums / group_weights.sum())
            f_ratios = compute_calinski_harabasz(r2, design.get_sample_size(), group_count)
            mean, mean_square = total_sums / total_pair_weight
            within_proportion = within_pair_weight / total_pair_weight
            covariance = within_proportion * mean - within_sums[0].sum() / total_pair_weight
            variance_product = (mean_square - mean**2) * within_proportion * (1 - within_proportion)
            correlation = covariance / np.sqrt(variance_product) if group_count > 1 else np.nan
        return {
            "silhouette": sum_sorted(widths * design.weights) / group_weights.sum(),
            "point_biserial": correlation,
            "calinski_harabasz": f_ratios[0],
            "r2": r2[0],
            "calinski_harabasz_squared": f_ratios[1],
            "r2_squared": r2[1],
            "within_pair_weight": within_pair_weight,
            "within_distance_sum": within_sums[0].sum(),
        }


def compute_exact_indices(
    d: Distances, cases: PartitionCases, *, with_hubert: bool
) -> pd.DataFrame:
    """Return a row of indices for each partition; those in `HUBERT_INDICES` if `with_hubert`."""
    if with_hubert:
        d = replace(d, store=d.pairs)  # ranking needs the matrix, and the sums then use it too
    sums = PartitionSums(d, cases)
    table = pd.DataFrame([sums.compute_indices(labels) for labels in cases.labels])
    if with_hubert:
        matrix, weights = sums.matrix.materialize(), sums.weights
        del sums  # releases the sums by cell before the pairs are copied
        duplicate_weights = d.people.design.sum_pair_weights(cases.inverse_indices, len(cases))
        table["hubert_gamma"], table["hubert_c"] = compute_hubert_indices(
            matrix,
            weights,
            cases.labels,
            duplicate_pair_weight=float(duplicate_weights.sum()),
            within_pair_weights=table["within_pair_weight"].to_numpy(),
            within_distance_sums=table["within_distance_sum"].to_numpy(),
        )
    return table


def compute_calinski_harabasz(
    r2: FloatArray, sample_size: float, group_counts: FloatArray | int
) -> FloatArray:
    """Return the F ratio R² / (1 - R²) * (n - k) / (k - 1), which is NaN for one group."""
    between_df = np.where(group_counts > 1, group_counts - 1, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(r2 / (1 - r2) * (sample_size - group_counts) / between_df)


def compute_peer_weights(
    design: SampleDesign, group_weights: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Return the weight of each row's group without one person, and whether it is positive."""
    peer_weights = group_weights - design.get_person_weights()
    return peer_weights, peer_weights > 1e-12 * group_weights


def compute_widths(
    within_means: FloatArray, neighbor_means: FloatArray, has_peers: BoolArray
) -> FloatArray:
    """Return the silhouette widths (b - a) / max(a, b), or 0 for a person alone in a group."""
    max_means = np.maximum(within_means, neighbor_means)
    is_defined = has_peers & (max_means > 0)
    differences = neighbor_means - within_means
    return np.divide(differences, max_means, out=np.zeros(len(max_means)), where=is_defined)
