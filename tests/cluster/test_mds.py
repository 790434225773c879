"""Landmark MDS."""

import numpy as np

import lifecourse as lc
from lifecourse import cluster
from lifecourse import measures as m
from tests.cluster.helpers import (
    load_weighted_biofam,
)
from tests.reference import assert_close


def test_landmarks_recover_euclidean_points_exactly():
    points = np.random.default_rng(0).normal(size=(400, 3)) * [5, 2, 1]
    d = lc.Distances.from_matrix(np.linalg.norm(points[:, None] - points, axis=-1))
    actual = cluster.mds(d, exact=False, landmarks=30)
    exact = cluster.mds(d)
    assert (actual.exact, exact.exact) == (False, True)
    assert_close(actual.coordinates, exact.coordinates)
    assert_close(actual.eigenvalues, exact.eigenvalues, 1e-7)


def test_landmarks_approximate_the_exact_scaling_of_sequences():
    biofam = load_weighted_biofam()
    d = lc.distances(biofam, m.LCS())
    actual = cluster.mds(d, exact=False)
    exact = cluster.mds(d)
    assert actual.coordinates.corrwith(exact.coordinates).abs().min() > 0.98
    assert (actual.shares - exact.shares).abs().max() < 0.03
