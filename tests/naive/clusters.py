"""Reference implementations of clustering and of sums of squares, on a full matrix."""

from itertools import combinations

import numpy as np


def agglomerate(matrix, method, prefer_last=False):
    """Return the pair of clusters and the height of each merge, without weights."""
    power = 2 if method == "ward" else 1
    distances = {(i, j): matrix[i, j] ** power for i, j in combinations(range(len(matrix)), 2)}
    member_counts = dict.fromkeys(range(len(matrix)), 1)
    merges = []
    while distances:
        threshold = min(distances.values()) * (1 + 1e-10)
        tied_pairs = [pair for pair, distance in distances.items() if distance <= threshold]
        i, j = max(tied_pairs) if prefer_last else min(tied_pairs)
        d_ij = distances.pop((i, j))
        n_i = member_counts[i]
        n_j = member_counts.pop(j)
        member_counts[i] += n_j
        for k in member_counts.keys() - {i}:
            n_k = member_counts[k]
            d_ik = distances[min(i, k), max(i, k)]
            d_jk = distances.pop((min(j, k), max(j, k)))
            ward = ((n_i + n_k) * d_ik + (n_j + n_k) * d_jk - n_k * d_ij) / (n_i + n_j + n_k)
            updates = {
                "average": (n_i * d_ik + n_j * d_jk) / (n_i + n_j),
                "complete": max(d_ik, d_jk),
                "single": min(d_ik, d_jk),
            }
            distances[min(i, k), max(i, k)] = updates.get(method, ward)
        merges.append(((i, j), d_ij ** (1 / power)))
    return merges


def compute_sum_of_squares(matrix, weights, rows):
    return weights[rows] @ matrix[np.ix_(rows, rows)] @ weights[rows] / 2 / weights[rows].sum()


def compute_r2(matrix, weights, groups):
    within = sum(
        compute_sum_of_squares(matrix, weights, np.flatnonzero(groups == group))
        for group in set(groups)
    )
    return 1 - within / compute_sum_of_squares(matrix, weights, np.arange(len(matrix)))


def compute_hubert_indices(matrix, groups):
    """Return gamma and C, without weights."""
    i, j = np.triu_indices(len(matrix), 1)
    distances = matrix[i, j]
    is_within = groups[i] == groups[j]
    signs = np.sign(distances[~is_within][:, None] - distances[is_within])
    sorted_distances = np.sort(distances)
    min_sum = sorted_distances[: is_within.sum()].sum()
    max_sum = sorted_distances[-is_within.sum() :].sum()
    gamma = signs.sum() / np.abs(signs).sum()
    return gamma, (distances[is_within].sum() - min_sum) / (max_sum - min_sum)
