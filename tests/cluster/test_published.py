"""Typologies of mvad from the TraMineR courses of 2009 and 2011, and from Halpin's SADI."""

from itertools import combinations

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import cluster
from tests.helpers import build_symmetric_table
from tests.reference import assert_close


def test_ward_and_mds_match_the_2009_results(mvad_custom):
    tree = cluster.hierarchical(mvad_custom, ties="last")
    typology = tree.cut(3)
    assert typology.labels[:10].tolist() == [1, 2, 1, 1, 2, 1, 1, 1, 1, 3]
    assert typology.table["people"].tolist() == [434, 209, 69]
    assert_close(
        [*tree.heights[-3:], tree.coefficient], [8.273926, 11.631338, 16.564465, 0.9931121], 1e-6
    )
    assert np.arange(1, 713) @ tree.leaves() == 90649083
    assert cluster.hierarchical(mvad_custom, ties="first").cut(3).table["people"].tolist() == [
        431,
        209,
        72,
    ]
    scaling = cluster.mds(mvad_custom)
    assert_close(scaling.eigenvalues, [243.38478, 82.88369], 1e-5)
    assert_close(
        scaling.coordinates.agg(["max", "min"]), [[1.98574, 1.42135], [-0.97134, -0.55553]], 1e-5
    )


@pytest.mark.parametrize("weights", [None, "weight"])
def test_four_ward_types_match_the_2011_results(mvad, weights):
    measure = lc.measures.OM(lc.costs.transition_rates(mvad.with_weights(weights)), indel=1)
    labels = cluster.hierarchical(lc.distances(mvad, measure), ties="last").cut(4).labels
    assert labels[:10].tolist() == [1, 2, 3, 4, 2, 4, 3, 3, 1, 1]
    assert_close(
        mvad.covariates["weight"].groupby(labels).sum(), [226.47, 189.06, 196.82, 99.22], 0.005
    )


def test_agreement_between_cost_schemes_matches_sadi(sadi_distances):
    typologies = [
        cluster.hierarchical(d, method="ward_unsquared", ties="first").cut(8)
        for d in sadi_distances.values()
    ]
    assert typologies[0].table["people"].tolist() == [151, 61, 111, 60, 148, 43, 90, 48]
    published_indices = [
        0.5573, 0.5658, 0.4519, 0.6346, 0.5692, 0.5374, 0.5194, 0.4764, 0.7947, 0.5971,
        0.5658, 0.4519, 1.0000, 0.5374, 0.7947, 0.6229, 0.5910, 0.5494, 0.8074, 0.6495, 0.5494,
        0.5658, 0.4519, 1.0000, 0.5374, 0.7947, 1.0000, 0.5494,
        0.5986, 0.5460, 0.6845, 0.7415, 0.7833, 0.6845, 0.7467, 0.6845,
    ]  # fmt: skip
    actual = [cluster.adjusted_rand(*pair) for pair in combinations(typologies, 2)]
    assert_close(
        actual,
        build_symmetric_table(range(9), published_indices).to_numpy()[np.triu_indices(9, 1)],
        1e-4,
    )
