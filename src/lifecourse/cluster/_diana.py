"""Divisive analysis (DIANA; Kaufman and Rousseeuw 1990): split the cluster of maximum diameter."""

import numpy as np

from lifecourse._core.numeric import TIE_TOLERANCE, find_first_maximum
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse.pairwise.storage.condensed import CondensedMatrix, get_row_offset


def run_diana(
    matrix: CondensedMatrix, weights: FloatArray, person_weights: FloatArray, *, prefer_last: bool
) -> tuple[IndexArray, FloatArray]:
    """Return the splits from last to first, as merges, and the diameter of each split cluster.

    `person_weights` is the weight of one person in each leaf, which is excluded from that leaf's
    mean distance to its cluster. A tie goes to the first leaf, or if `prefer_last` to the last.
    """
    leaf_count = matrix.row_count
    tie_order = np.arange(leaf_count)[:: -1 if prefer_last else 1]
    merges = np.empty((leaf_count - 1, 2), np.intp)
    heights = np.empty(leaf_count - 1)
    # A cluster is identified by its lowest leaf. The diameter -1 marks one that cannot be split.
    members_by_cluster: dict[int, IndexArray] = {}
    diameters = np.full(leaf_count, -1.0)
    distance_sums = np.zeros(leaf_count)

    def add_cluster(members: IndexArray) -> None:
        members_by_cluster[members[0]] = members
        if len(members) == 1:
            diameters[members[0]] = -1
        else:
            diameters[members[0]] = _sum_within_cluster(
                matrix.values, leaf_count, members, weights, distance_sums
            )

    def split_cluster(step: int) -> None:
        if step == leaf_count - 2:  # the first step; inside a block, so that it is interruptible
            add_cluster(np.arange(leaf_count))
        cluster = tie_order[find_first_maximum(diameters[:: -1 if prefer_last else 1])]
        members = members_by_cluster[cluster]
        heights[step] = diameters[cluster]
        in_splinter = np.zeros(len(members), bool)
        _build_splinter_group(
            matrix.values,
            leaf_count,
            members,
            weights,
            person_weights,
            distance_sums,
            prefer_last,
            np.zeros(len(members)),
            in_splinter,
        )
        splinter, remainder = members[in_splinter], members[~in_splinter]
        add_cluster(splinter)
        add_cluster(remainder)
        merges[step] = sorted((splinter[0], remainder[0]))

    run_blocks(split_cluster, range(leaf_count - 2, -1, -1), description="Clustering", serial=True)
    return merges, heights


@inlined
def _get_distance(values: FloatArray, leaf_count: int, a: int, b: int) -> float:
    return values[np.uintp(get_row_offset(leaf_count, min(a, b)) + max(a, b))] if a != b else 0.0


@kernel
def _sum_within_cluster(
    values: FloatArray,
    leaf_count: int,
    members: IndexArray,
    weights: FloatArray,
    distance_sums: FloatArray,
) -> float:
    """Set each member's weighted sum of distances to the others, and return the diameter."""
    diameter = 0.0
    for leaf in members:
        distance_sums[leaf] = 0.0
    for index, a in enumerate(members):
        offset = get_row_offset(leaf_count, a)
        total = 0.0
        for b in members[index + 1 :]:
            distance = values[np.uintp(offset + b)]
            total += weights[np.uintp(b)] * distance
            distance_sums[np.uintp(b)] += weights[a] * distance
            diameter = max(diameter, distance)
        distance_sums[a] += total
    return diameter


@kernel
def _build_splinter_group(
    values: FloatArray,
    leaf_count: int,
    members: IndexArray,
    weights: FloatArray,
    person_weights: FloatArray,
    distance_sums: FloatArray,
    prefer_last: bool,
    splinter_sums: FloatArray,
    in_splinter: BoolArray,
) -> None:
    """Mark the splinter group in `in_splinter`.

    It starts with the member of maximum mean distance to the others, and grows while a member's
    mean distance to the remainder exceeds that to the splinter group.
    """
    remaining_weight = splinter_weight = tolerance = 0.0
    for leaf in members:
        remaining_weight += weights[leaf]
    for _ in range(len(members) - 1):
        best_index = -1
        best_gain = -np.inf
        for index, leaf in enumerate(members):
            if not in_splinter[index]:
                remainder_sum = distance_sums[leaf] - splinter_sums[index]
                gain = remainder_sum / (remaining_weight - person_weights[leaf])
                tolerance = max(tolerance, TIE_TOLERANCE * gain)
                gain -= splinter_sums[index] / splinter_weight if splinter_weight else 0.0
                if gain >= best_gain - tolerance if prefer_last else gain > best_gain + tolerance:
                    best_index, best_gain = index, gain
        if splinter_weight and best_gain <= tolerance:
            return
        best_leaf = members[best_index]
        in_splinter[best_index] = True
        remaining_weight -= weights[best_leaf]
        splinter_weight += weights[best_leaf]
        for index, leaf in enumerate(members):
            distance = _get_distance(values, leaf_count, leaf, best_leaf)
            splinter_sums[index] += weights[best_leaf] * distance
