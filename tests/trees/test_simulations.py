"""Simulated effects are recovered, and the rate of false splits is about `alpha`."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc

OUTCOME = {"stop": "stop", "event": "event"}
PREDICTORS = "b + x + c + noise"


def simulate_covariates(seed, group_count, group_size=1, variance=0.0):
    """Return predictors that are constant within groups, one that is not, and the frailties."""
    generator = np.random.default_rng(seed)
    group = np.repeat(np.arange(group_count), group_size)
    columns = {
        "b": generator.integers(2, size=group_count),
        "x": generator.random(group_count),
        "c": generator.choice(list("abcd"), group_count),
        "frailty": generator.gamma(1 / variance, variance, group_count) if variance else 1.0,
    }
    table = pd.DataFrame(columns).loc[group].reset_index(names="group")
    return table.assign(
        noise=generator.random(len(table)),
        unit_time=generator.exponential(size=len(table)),
        censoring_time=generator.exponential(2, len(table)),
        w=generator.lognormal(0, 0.8, len(table)) * (1 + 3 * table["b"]),
    )


def add_outcome(table, risk=1.0):
    time = table["unit_time"] / table["frailty"] / risk
    return table.assign(
        stop=np.minimum(time, table["censoring_time"]), event=time < table["censoring_time"]
    )


def compute_split_rate(tables, predictors, **options):
    trees = (lc.trees.survival(t, predictors, max_depth=1, **OUTCOME, **options) for t in tables)
    return np.mean([len(tree.leaves) > 1 for tree in trees])


def assert_interaction(tree, first, other):
    assert len(tree.leaves) == 3
    splits = {node.split.variable: node.split for node in tree.nodes.values() if node.split}
    assert splits.keys() == {first, other}
    assert splits["x"].threshold == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("criterion", ["relative_risk", "log_rank", "tarone_ware", "gehan"])
def test_a_simulated_interaction_is_recovered(criterion):
    table = simulate_covariates(1, 1500)
    table = add_outcome(table, np.where((table["b"] == 1) & (table["x"] > 0.5), 3, 1))
    assert_interaction(
        lc.trees.survival(table, PREDICTORS, criterion=criterion, **OUTCOME), "b", "x"
    )


def test_cross_validation_finds_an_interaction_without_main_effects():
    table = simulate_covariates(2, 1500)
    table = add_outcome(table, np.where((table["b"] == 1) == (table["c"] < "c"), 3, 1))
    tree = lc.trees.survival(table, "b + c", **OUTCOME)
    assert tree.nodes[1].test["p_value"] > 0.01
    assert (
        np.corrcoef(tree.predict_risk(table), (table["b"] == 1) == (table["c"] < "c"))[0, 1] > 0.95
    )


@pytest.mark.parametrize("criterion", ["relative_risk", "log_rank"])
def test_an_interaction_with_a_time_varying_predictor_is_recovered(criterion):
    table = simulate_covariates(3, 2500).rename(columns={"group": "id"})
    generator = np.random.default_rng(3)
    marriage_time = generator.exponential(0.7, 2500)
    entry = generator.uniform(0, 0.2, 2500)
    time_married = (table["unit_time"] - marriage_time).clip(lower=0) / np.where(
        table["x"] > 0.5, 3, 1
    )
    table = add_outcome(
        table.assign(unit_time=np.minimum(table["unit_time"], marriage_time) + time_married)
    )
    unmarried_rows = table.assign(
        start=entry, stop=np.minimum(table["stop"], marriage_time), married=False
    )
    unmarried_rows["event"] &= table["stop"] <= marriage_time
    married_rows = table.assign(start=np.maximum(entry, marriage_time), married=True)
    rows = pd.concat([unmarried_rows, married_rows], ignore_index=True).query("start < stop")
    tree = lc.trees.survival(
        rows, PREDICTORS + " + married", start="start", criterion=criterion, **OUTCOME
    )
    assert_interaction(tree, "married", "x")
    risks = np.sort(tree.table["relative_risk"][tree.leaves])
    assert risks[2] / risks[:2].mean() == pytest.approx(3, rel=0.15)


@pytest.mark.parametrize("folds", [0, 3])
def test_the_frailty_tree_recovers_an_interaction_and_the_variance(folds):
    table = simulate_covariates(4, 200, 10, variance=0.5)
    table["x"] = np.random.default_rng(4).random(2000)
    table = add_outcome(table, np.where((table["b"] == 1) & (table["x"] > 0.5), 4, 1))
    options = {"alpha": 1, "folds": folds, "max_depth": 3} if folds else {}
    tree = lc.trees.survival(table, PREDICTORS, frailty="group", **OUTCOME, **options)
    assert_interaction(tree, "b", "x")
    assert 0.3 < tree.frailty_variance < 0.6
    assert np.corrcoef(tree.frailties, table["frailty"][::10])[0, 1] > 0.7


def test_with_a_group_effect_and_no_true_split_the_frailty_tree_keeps_its_error_rate():
    tables = [add_outcome(simulate_covariates(seed, 60, 5, variance=1)) for seed in range(200)]
    assert compute_split_rate(tables, "b", alpha=0.05) > 0.14
    assert 0.02 <= compute_split_rate(tables, "b", frailty="group") <= 0.08
    assert 0.02 <= compute_split_rate(tables, PREDICTORS, frailty="group") <= 0.08
    assert 0.02 <= compute_split_rate(tables, "b", cluster="group", alpha=0.05) <= 0.08


def test_with_few_clusters_the_default_tree_tests_its_splits():
    tables = [add_outcome(simulate_covariates(seed, 8, 30, variance=0.75)) for seed in range(150)]
    assert compute_split_rate(tables, "x", cluster="group") <= 0.05
    assert compute_split_rate(tables, "x", cluster="group", folds=10) > 0.05


@pytest.mark.parametrize(("cluster_count", "cluster_size", "power"), [(8, 30, 0.1), (15, 20, 0.3)])
def test_few_clusters_keep_the_error_rate_and_some_power(cluster_count, cluster_size, power):
    tables = [
        simulate_covariates(seed, cluster_count, cluster_size, variance=0.75) for seed in range(150)
    ]
    options = {"cluster": "group", "alpha": 0.05}
    assert compute_split_rate(map(add_outcome, tables), "x", **options) <= 0.05
    between = (add_outcome(table, 3 ** table["b"]) for table in tables[:60])
    assert compute_split_rate(between, "b", **options) >= power
    within = (add_outcome(table, np.where(table["noise"] > 0.5, 2.5, 1)) for table in tables[:60])
    assert compute_split_rate(within, "noise", **options) >= 0.7


@pytest.mark.parametrize(
    ("predictors", "options"),
    [("x", {}), (PREDICTORS, {"criterion": "tarone_ware"}), ("b", {"weights": "w"})],
)
def test_the_search_and_sampling_weights_keep_the_error_rate(predictors, options):
    tables = (add_outcome(simulate_covariates(seed, 300)) for seed in range(200))
    assert 0.05 <= compute_split_rate(tables, predictors, alpha=0.1, **options) <= 0.15


@pytest.mark.parametrize("weights", [None, "w"])
def test_mobility_tree_keeps_its_error_rate_under_person_heterogeneity(weights):
    def has_split(seed):
        table = simulate_covariates(seed, 150)
        generator = np.random.default_rng([1, seed])
        cumulative_probabilities = generator.dirichlet(np.ones(3), 150).cumsum(axis=1)
        codes = (generator.random((150, 12, 1)) > cumulative_probabilities[:, None, :2]).sum(axis=2)
        seqs = lc.from_wide(table.join(pd.DataFrame(codes)), range(12), weights=weights)
        return len(lc.trees.mobility(seqs, "b + x + c", lags=0, alpha=0.1, max_depth=1).leaves) > 1

    assert 0.03 <= np.mean([has_split(seed) for seed in range(150)]) <= 0.16
