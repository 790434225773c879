"""Simulations of the type I error rate under true null hypotheses."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import discrepancy
from tests.helpers import simulate_careers


def simulate_null_distances(seed, weighting):
    """Return distances that are independent of the covariates, with unequal weights."""
    generator = np.random.default_rng([1, seed])
    codes = simulate_careers(80, 8, seed=seed)
    groups = generator.random(80) < 0.4
    weights = generator.lognormal(0, 0.7, 80)
    if weighting == "by group":
        weights = np.where(groups, generator.lognormal(1, 1, 80), 1)
    elif weighting == "by sequence":
        weights *= np.where(codes[:, 0] == 0, 4, 1)
    covariates = {"g": groups, "x": generator.random(80)}
    seqs = lc.from_wide(codes, weights=weights).with_covariates(covariates)
    return lc.distances(seqs, lc.measures.LCS())


REJECTION_RULES = {
    "anova": lambda d: discrepancy.anova(d, "g", permutations=99).p_value <= 0.1,
    "multifactor": lambda d: (
        discrepancy.multifactor(d, ["g", "x"], permutations=99).table["p_value"]["g"] <= 0.1
    ),
    "tree": lambda d: (
        len(lc.trees.discrepancy(d, "g + x", permutations=99, alpha=0.1, max_depth=1).nodes) > 1
    ),
}


@pytest.mark.parametrize("method", REJECTION_RULES)
@pytest.mark.parametrize("weighting", ["independent", "by group", "by sequence"])
def test_error_rate_is_nominal_with_unequal_weights(weighting, method):
    is_rejected = REJECTION_RULES[method]
    rate = np.mean([is_rejected(simulate_null_distances(seed, weighting)) for seed in range(300)])
    assert rate == pytest.approx(0.1, abs=3 * (0.09 / 300) ** 0.5)


@pytest.mark.parametrize("scale", [4, 1 / 7])
def test_error_rate_is_bounded_with_skewed_weights_in_a_small_group(scale):
    in_small_group = np.arange(60) < 10
    p_values = []
    for seed in range(300):
        weights = np.random.default_rng([2, seed]).lognormal(0, np.where(in_small_group, 1.3, 0.1))
        weights *= np.where(in_small_group, scale, 1)
        seqs = lc.from_wide(simulate_careers(60, 12, seed=seed), weights=weights)
        d = lc.distances(seqs, lc.measures.LCS())
        p_values.append(discrepancy.anova(d, in_small_group, permutations=99).tests["p_value"])
    assert (np.array(p_values) <= 0.05).mean(axis=0).max() < 0.05 + 3 * (0.0475 / 300) ** 0.5


def test_clusters_and_strata_control_the_error_rate():
    cluster_codes = np.repeat(np.arange(20), 4)
    rejections = []
    for seed in range(100):
        generator = np.random.default_rng([2, seed])
        d = lc.distances(
            lc.from_wide(simulate_careers(20, 8, seed=seed)[cluster_codes]), lc.measures.LCS()
        )
        cluster_groups = generator.permutation(20)[cluster_codes] < 10
        person_groups = generator.random(80) < np.where(cluster_codes < 10, 0.1, 0.9)
        results = [
            discrepancy.anova(d, cluster_groups, permutations=99),
            discrepancy.anova(d, cluster_groups, permutations=99, cluster=cluster_codes),
            discrepancy.anova(d, person_groups, permutations=99, strata=cluster_codes),
        ]
        rejections.append([result.p_value <= 0.1 for result in results])
    unclustered_rate, clustered_rate, stratified_rate = np.mean(rejections, axis=0)
    assert unclustered_rate > 0.5
    assert 0.02 < clustered_rate < 0.2
    assert stratified_rate == 0  # a stratum's sequences are identical, so permuting has no effect
    with pytest.raises(lc.InputError, match="in one cluster but differ"):
        discrepancy.anova(d, person_groups, cluster=cluster_codes)
