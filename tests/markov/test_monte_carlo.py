"""The Monte Carlo p-values of tables with small expected counts."""

from itertools import permutations

import numpy as np
import pytest
from scipy import stats

import lifecourse as lc
from lifecourse import markov
from lifecourse.markov._chain.context_counts import count_contexts
from lifecourse.markov._inference import g_test
from lifecourse.markov._inference.hypergeometric import sample_tables
from tests.helpers import from_letters, simulate_careers
from tests.naive import markov as naive
from tests.reference import assert_close


@pytest.mark.parametrize("sigma", [0, 1], ids=["unweighted", "weighted"])
def test_the_level_holds_where_chi_square_never_rejects(mvad, sigma, monkeypatch):
    monkeypatch.setattr(g_test, "_SAMPLED_CELL_BUDGET", 0)  # the minimum number of draws
    model = markov.chain(mvad)
    generator = np.random.default_rng(0)
    rows = []
    for seed in range(100):
        seqs = model.simulate(400, length=25, seed=seed)
        if sigma:
            seqs = seqs.with_weights(generator.lognormal(sigma=sigma, size=400))
        test = markov.time_homogeneity(seqs, seed=seed)
        second_order = markov.orders(seqs, max_order=2, seed=seed).table.loc[2, "p_value"]
        rows.append([test.p_value, second_order, stats.chi2.sf(test.statistic, test.df)])
    time, order, by_chi_square = np.transpose(rows)
    assert by_chi_square.min() > 0.5
    for p_values in (time, order):
        assert 0.01 <= np.mean(p_values < 0.05) <= 0.11
        assert 0.4 < p_values.mean() < 0.6


def test_second_order_is_detected_where_chi_square_has_no_power(mvad):
    seqs = markov.chain(mvad, order=2).simulate(712, seed=1)
    second_order = markov.orders(seqs, max_order=2).table.loc[2]
    assert (
        second_order["p_value"]
        < 0.01
        < 0.1
        < stats.chi2.sf(second_order["statistic"], second_order["df"])
    )


@pytest.mark.parametrize("weights", [None, [1, 5, 2, 9, 1, 3, 4]])
def test_a_small_table_agrees_with_all_its_permutations(weights):
    groups = np.array([0, 0, 0, 1, 1, 1, 1])
    states = "BBAAAAC"

    def run_test(states):
        seqs = from_letters(*states)
        seqs = seqs if weights is None else seqs.with_weights(weights)
        return markov.group_homogeneity(seqs, groups, order=0)

    result = run_test(states)
    statistics = np.array([run_test(other).statistic for other in set(permutations(states))])
    by_observation = np.mean(statistics >= result.statistic - 1e-9)
    person_weights = np.ones(7) if weights is None else np.array(weights)
    by_person = naive.compute_exact_permutation_p_value(states, groups, person_weights)
    assert_close(result.p_value, max(by_observation, by_person), 0.03)
    assert result.table["p_value"].tolist() == [result.p_value]


@pytest.mark.parametrize("stayer_count", [10**4, 10**10])
def test_p_value_of_a_single_transition_equals_its_group_proportion(stayer_count):
    seqs = from_letters("AA", "AB", "AA").with_weights(
        [stayer_count, 1, 4 * stayer_count], frequency_weights=True
    )
    assert_close(markov.group_homogeneity(seqs, [0, 0, 1]).p_value, 0.2, 0.02)


@pytest.mark.parametrize(
    ("successes", "failures", "sample_size"),
    [(5, 90, 40), (20, 14, 25), (300, 700, 150), (7000, 7000, 7000), (9000, 21000, 15000)],
)
def test_cells_are_hypergeometric(successes, failures, sample_size):
    rows = np.array([sample_size, successes + failures - sample_size])
    columns = np.array([successes, failures])
    tables = sample_tables(rows, columns, 20_000, [0])
    assert (tables.sum(axis=1) == columns).all()
    values, counts = np.unique(tables[:, 0, 0], return_counts=True)
    expected = stats.hypergeom.cdf(values, successes + failures, successes, sample_size)
    assert_close(counts.cumsum() / len(tables), expected, 0.012)


def test_table_with_constant_statistic_has_p_value_one():
    assert markov.group_homogeneity(from_letters("AA", "AB"), [0, 1]).p_value == 1
    assert markov.time_homogeneity(from_letters("AAA")).p_value == 1


def test_p_value_depends_on_seed_but_not_on_thread_count():
    seqs = lc.from_wide(simulate_careers(300, 30, stay_probability=0.9), weights=np.arange(300) + 1)
    single_threaded, multithreaded = (
        markov.time_homogeneity(seqs, threads=threads) for threads in (1, 3)
    )
    assert single_threaded.p_value == multithreaded.p_value
    assert single_threaded.table.equals(multithreaded.table)
    other = markov.time_homogeneity(seqs, seed=1)
    assert 0 < abs(other.p_value - single_threaded.p_value) < 0.06
    with pytest.raises(lc.InputError, match="seed"):
        markov.orders(seqs, seed=-1)


def test_weights_of_a_frequent_context_are_binned_by_quantile():
    weights = np.random.default_rng(0).lognormal(size=200)
    result = count_contexts(
        from_letters(*["A"] * 200).with_weights(weights), 0, 0, unweighted=True
    ).unweighted
    bin_means = np.sort(weights / weights.mean()).repeat(128).reshape(128, 200).mean(axis=1)
    assert_close(result.weights, bin_means)
