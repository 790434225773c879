"""Bootstrap stability and null models."""

import numpy as np

import lifecourse as lc
from lifecourse import cluster
from tests.cluster.helpers import compute_lcs
from tests.helpers import simulate_careers


def test_robustness_distinguishes_planted_clusters_from_random_sequences():
    generator = np.random.default_rng(0)
    planted = np.repeat([[0] * 6 + [1] * 6, [2] * 6 + [3] * 6, [1] * 6 + [2] * 6], 30, axis=0)
    planted = np.where(
        generator.random(planted.shape) < 0.1, generator.integers(4, size=planted.shape), planted
    )
    planted_result = cluster.robustness(
        compute_lcs(lc.from_wide(planted)), 3, samples=10, tie_orders=3
    )
    assert planted_result.p_value == 0.05
    assert planted_result.table["lowest"].min() > 0.9
    assert planted_result.stability.mean() > 0.95
    assert (planted_result.types["recovered"] == 1).all()
    unstructured = compute_lcs(lc.from_wide(simulate_careers(90, 12, stay_probability=0.3)))
    for null in ("spells", "markov"):
        null_result = cluster.robustness(
            unstructured, 3, samples=10, null=null, chosen_from=range(2, 5)
        )
        assert null_result.p_value > 0.05
        assert null_result.table.loc["bootstrap", "mean"] < 0.5
