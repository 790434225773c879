"""The level and power of the tests under unequal weights and heterogeneous people."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import markov
from lifecourse.markov._inference import g_test, person_permutation
from tests.helpers import simulate_careers


@pytest.fixture
def reduced_sample_counts(monkeypatch):
    monkeypatch.setattr(g_test, "_MAX_DRAWS", 100)
    monkeypatch.setattr(person_permutation, "_MAX_DRAWS", 100)


def simulate_panel(seed, *, sigma=0.0, heterogeneity=0.0, correlation=0.0, rate_ratio=1.0):
    """Return groups of 30 and 90, in which each person has a log-normal transition rate.

    `sigma` and `heterogeneity` are the standard deviations of the log weights and the log rates,
    and `correlation` is theirs. `rate_ratio` multiplies the rates of the first group.
    """
    generator = np.random.default_rng(seed)
    groups = np.repeat([0, 1], [30, 90])
    rate_effects, weight_effects, covariate = generator.normal(size=(3, 120))
    rates = 0.06 * np.exp(heterogeneity * rate_effects) * np.where(groups, 1, rate_ratio)
    codes = generator.integers(4, size=(120, 48))
    for t in range(1, 48):
        codes[:, t] = np.where(generator.random(120) < rates, codes[:, t], codes[:, t - 1])
    sigmas = np.broadcast_to(sigma, 2)[groups]
    weights = np.exp(
        sigmas * (correlation * rate_effects + np.sqrt(1 - correlation**2) * weight_effects)
    ) * (1 + 4 * groups)
    return lc.from_wide(codes, weights=weights).with_covariates({"g": groups, "x": covariate})


def compute_rejection_rate(test, replicate_count=100, **design):
    return np.mean([test(simulate_panel(seed, **design)) < 0.05 for seed in range(replicate_count)])


def get_group_p_value(seqs):
    return markov.group_homogeneity(seqs, "g", threads=1).p_value


@pytest.mark.parametrize(
    "design",
    [
        {"sigma": 1.5},
        {"sigma": (1.5, 0.2)},
        {"heterogeneity": 1},
        {"sigma": 1, "heterogeneity": 1, "correlation": 0.7},
    ],
    ids=["weights", "weights by group", "heterogeneous people", "informative weights"],
)
def test_the_group_test_keeps_its_level(reduced_sample_counts, design):
    assert compute_rejection_rate(get_group_p_value, **design) <= 0.1


def test_the_group_test_keeps_its_power(reduced_sample_counts):
    assert compute_rejection_rate(get_group_p_value, 30, sigma=1, rate_ratio=3) > 0.8


def test_long_periods_keep_their_level_and_power(reduced_sample_counts):
    def get_period_p_value(seqs):
        return markov.time_homogeneity(seqs, periods=3, threads=1).p_value

    assert compute_rejection_rate(get_period_p_value, sigma=1.5) <= 0.1
    codes = np.hstack(
        [
            simulate_careers(200, 24, stay_probability=0.95),
            simulate_careers(200, 24, stay_probability=0.8, seed=1),
        ]
    )
    weights = np.random.default_rng(0).lognormal(size=200)
    assert get_period_p_value(lc.from_wide(codes, weights=weights)) < 0.001


def test_mobility_tree_keeps_its_level_for_independent_covariates():
    def get_split_p_value(seqs):
        tree = lc.trees.mobility(seqs, "g + x", lags=0, max_depth=1, alpha=0.05)
        return tree.nodes[1].test.get("p_value", 1)

    assert (
        compute_rejection_rate(get_split_p_value, sigma=1.5, heterogeneity=1, correlation=0.7)
        <= 0.08
    )


def test_sampling_tables_agrees_with_permuting_people(monkeypatch):
    seqs = lc.from_wide(simulate_careers(900, 4, state_count=2, stay_probability=0.6))
    groups = np.arange(900) % 3
    contexts = np.array([[0, 0], [0, 1]], np.int32)
    from_tables = person_permutation.compute_permutation_p_values(seqs, groups, contexts, seed=0)
    monkeypatch.setattr(person_permutation, "_CELL_COST", 100)
    from_permutations = person_permutation.compute_permutation_p_values(
        seqs, groups, contexts, seed=0
    )
    assert 0 < np.abs(np.hstack(from_tables) - np.hstack(from_permutations)).max() < 0.04


def test_p_values_are_invariant_to_thread_count():
    seqs = simulate_panel(0, sigma=1)
    single_threaded, multithreaded = (
        markov.group_homogeneity(seqs, "g", threads=threads) for threads in (1, 3)
    )
    assert single_threaded.p_value == multithreaded.p_value
    assert single_threaded.table.equals(multithreaded.table)
