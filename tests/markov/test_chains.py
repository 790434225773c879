import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import lifecourse as lc
from lifecourse import markov
from tests.helpers import from_letters, letter_sequences, simulate_careers, weight_lists
from tests.naive import markov as naive
from tests.reference import assert_close


@given(letter_sequences(), st.integers(0, 4), st.integers(0, 4), st.data())
def test_counts_and_likelihood_follow_the_definition(strings, order, skip, data):
    weights = data.draw(weight_lists(len(strings)))
    expected = naive.count_transitions(strings, weights, order, skip)
    assume(expected)
    seqs = from_letters(*strings).with_weights(weights, frequency_weights=True)
    model = markov.chain(seqs, order=order, skip=skip)
    cells = model.counts.stack()
    actual = {("".join(key[:order]), key[-1]): n for key, n in cells[cells > 0].items()}
    assert actual == {key: n for key, n in expected.items() if key[0].isalpha() or not order}
    assert_close(
        model.log_likelihood, naive.compute_chain_log_likelihood(strings, weights, order, skip)
    )
    assert_close(model.score(seqs) @ weights, model.log_likelihood)
    assert model.observations == expected.total()
    assert (
        model.left_out == naive.count_transitions(strings, weights, 0, 0).total() - expected.total()
    )
    assert model.parameters == len(expected) - len({history for history, _ in expected})


def test_first_order_chain_equals_descriptive_transition_rates(mvad):
    seqs = mvad.with_weights("weight")
    assert_close(markov.chain(seqs).transitions, lc.describe.transition_rates(seqs))
    model = markov.chain(seqs, by_position=True)
    assert_close(model.transitions, lc.describe.transition_rates(seqs, by_position=True).dropna())
    assert model.transitions.index[0] == ("Oct.93", "EM")
    scaled = seqs.weights / seqs.weights.mean()
    assert_close(model.score(seqs) @ scaled, model.log_likelihood)


def test_high_orders_store_only_the_histories_that_occur():
    codes = simulate_careers(300, 60, state_count=6)
    model = markov.chain(lc.from_wide(codes), order=30)
    windows = np.lib.stride_tricks.sliding_window_view(codes[:, :-1], 30, axis=1).reshape(-1, 30)
    histories, counts = np.unique(windows, axis=0, return_counts=True)
    assert len(histories) > 4096  # so the hash table was resized
    assert_close(model.counts.index.to_frame(), histories)
    assert_close(model.counts.sum(axis=1), counts)


def test_intervals_match_thompson_and_wilson():
    model = markov.chain(from_letters(*["AA"] * 30, *["AB"] * 10, "BA"))
    for level, constant in {0.9: 1.00635, 0.95: 1.27359, 0.99: 1.96986}.items():  # Thompson's
        assert_close(model.half_intervals(level), [(constant / 40) ** 0.5, 1], 1e-6)
    expected = stats.binomtest(10, 40).proportion_ci(0.9, "wilson")
    assert_close(model.intervals(0.9).loc["A", "B"], [0.25, expected.low, expected.high])
    with pytest.raises(lc.InputError, match=r"level=95 must be below 1.*0\.95"):
        model.intervals(95)


def test_unequal_weights_widen_the_intervals():
    model = markov.chain(from_letters("AA", "AB", "AB").with_weights([4, 1, 1]))
    assert_close(model.sizes["A"], 6**2 / 18)
    assert_close(model.design_effect, 1.5)


def test_state_without_successor_is_absorbing():
    model = markov.chain(from_letters("AAB", "AAAB"))
    assert "Nothing is observed after 'B'" in repr(model)
    assert_close(model.transitions, [[0.6, 0.4], [0, 1]])
    assert_close(model.intervals().loc["B", ["low", "high"]], [[0, 1], [0, 1]])
    assert model.spell_lengths().tolist() == [2.5, np.inf]
    assert_close(model.stationary(), [0, 1])
    assert_close(model.predict(from_letters("AB")), [[0, 1]])
    assert not model.simulate(50, length=9).to_strings().str.contains("B-A").any()


def test_unobserved_history_backs_off_to_a_shorter_one():
    model = markov.chain(from_letters("ABA", "ABA", "CBC", "AC"), order=2)
    actual = model.predict(from_letters("AB", "BB", "A", "A.B"))
    assert_close(actual, [[1, 0, 0], [2 / 3, 0, 1 / 3], [0, 2 / 3, 1 / 3], [2 / 3, 0, 1 / 3]])


def test_stationary_distribution_and_spell_lengths_of_low_orders(mvad):
    model = markov.chain(mvad)
    assert_close(model.stationary(), np.linalg.matrix_power(model.transitions, 1 << 14)[0])
    assert_close(model.spell_lengths(), 1 / (1 - np.diag(model.transitions)))
    assert_close(markov.chain(from_letters("ABCABCA")).stationary(), [1 / 3] * 3)
    assert_close(markov.chain(from_letters("ABB", "ACC", "ACC", "BB")).stationary(), [0, 0.5, 0.5])
    independent = markov.chain(from_letters("AAAB"), order=0)
    assert_close(
        [independent.stationary(), independent.spell_lengths()], [[0.75, 0.25], [4, 4 / 3]]
    )


def test_stationary_distribution_of_higher_orders():
    model = markov.chain(from_letters("AAB" * 20), order=2)
    assert_close([model.stationary(), model.spell_lengths()], [[2 / 3, 1 / 3], [2, 1]])
    model = markov.mtd(
        lc.from_wide(simulate_careers(30, 30, state_count=3, stay_probability=0.5)),
        order=3,
        by_lag=True,
    )
    late_codes = model.simulate(2000, length=150).codes[:, 50:]
    assert_close(model.stationary(), np.bincount(late_codes.ravel()) / late_codes.size, 0.01)


def test_simulation_recovers_the_chain():
    model = markov.chain(
        lc.from_wide(simulate_careers(40, 12, state_count=2, stay_probability=0.4)), order=2
    )
    refitted = markov.chain(model.simulate(20_000), order=2)
    assert_close(refitted.transitions, model.transitions, 0.015)
    assert_close(refitted.openings, model.openings, 0.015)


def test_chain_by_position_is_limited_to_its_fitted_times():
    seqs = from_letters("ABA", "ABB", "BAA")
    model = markov.chain(seqs, by_position=True)
    assert_close(model.predict(from_letters("A", "AB")), [[0, 1], [0.5, 0.5]])
    assert set(model.simulate(200).to_strings()) == set(seqs.to_strings())
    other_times = lc.from_wide(pd.DataFrame({"x": ["A"], "y": ["B"]}), "x:y")
    for call, message in [
        (lambda: model.predict(seqs), "none after 3"),
        (lambda: model.score(other_times), "same times"),
        (lambda: model.simulate(1, length=4), "length=4 exceeds"),
        (model.stationary, "no long-run distribution"),
    ]:
        with pytest.raises(lc.InputError, match=message):
            call()


def run_scipy_g_test(tables):
    """Sum SciPy's likelihood-ratio tests over `tables`, without their empty rows and columns."""
    tables = [t[t.any(axis=1)][:, t.any(axis=0)] for t in tables]
    tests = [stats.chi2_contingency(t, False, "log-likelihood") for t in tables if t.size]
    statistic = sum(test.statistic for test in tests)
    df = sum(test.dof for test in tests)
    return statistic, df, stats.chi2.sf(statistic, df)


def test_homogeneity_equals_scipys_contingency_tests(mvad):
    for result, options in [
        (markov.group_homogeneity(mvad, "male"), {"by": "male"}),
        (markov.time_homogeneity(mvad), {"by_position": True}),
    ]:
        counts = lc.describe.transition_counts(mvad, **options).to_numpy().reshape(-1, 6, 6)
        assert_close([result.statistic, result.df], run_scipy_g_test(counts.swapaxes(0, 1))[:2])
    thirds = markov.time_homogeneity(mvad, periods=3)
    assert_close(
        thirds.statistic, run_scipy_g_test(counts.reshape(3, 23, 6, 6).sum(1).swapaxes(0, 1))[0]
    )
    assert thirds.transitions.index.unique("time").tolist() == ["Oct.93", "Sep.95", "Aug.97"]


def test_p_values_of_dense_tables_equal_scipy(monkeypatch):
    seqs = lc.from_wide(simulate_careers(600, 15, state_count=3, stay_probability=0.3))
    result = markov.orders(seqs, max_order=2)
    counts = result[2].counts.to_numpy().reshape(3, 3, 3).swapaxes(0, 1)
    assert_close(result.table.loc[2, ["statistic", "df", "p_value"]], run_scipy_g_test(counts))
    groups = np.arange(600) % 2
    result = markov.group_homogeneity(seqs, groups)
    counts = lc.describe.transition_counts(seqs, by=groups).to_numpy().reshape(2, 3, 3)
    context_tests = [run_scipy_g_test([table]) for table in counts.swapaxes(0, 1)]
    expected = np.array([*context_tests, run_scipy_g_test(counts.swapaxes(0, 1))])
    actual = np.vstack([result.table, [result.statistic, result.df, result.p_value]])
    assert_close(actual[:, :2], expected[:, :2])
    # People are permuted as well, which here differs from χ² only by Monte Carlo error.
    assert (actual[:, 2] >= expected[:, 2] - 1e-9).all()
    assert_close(actual[:, 2], expected[:, 2], 0.04)
    monkeypatch.setattr(
        "lifecourse.markov._inference.homogeneity._combine_with_permutation_test",
        lambda test, *_: test,
    )
    result = markov.group_homogeneity(seqs, groups)
    assert_close([*result.table["p_value"], result.p_value], expected[:, 2])


def test_orders_are_tested_on_the_same_observations():
    seqs = lc.from_wide(simulate_careers(200, 15, state_count=3))
    result = markov.orders(seqs, max_order=2)
    counts = result[2].counts.to_numpy().reshape(3, 3, 3).swapaxes(0, 1)
    assert_close(result.table.loc[2, ["statistic", "df"]], run_scipy_g_test(counts)[:2])
    assert_close(result.table["statistic"][1:], 2 * np.diff(result.table["log_likelihood"]))
    expected = [stats.contingency.expected_freq(table) for table in counts]
    assert_close(result.table.loc[2, "sparse"], np.mean(np.array(expected) < 5))
    assert result.best().order == 1
    assert_close(result[1].bic, -2 * result[1].log_likelihood + 6 * np.log(200 * 13))


def test_the_group_test_keeps_its_level_under_sampling_weights():
    groups = np.arange(200) % 2
    weights = np.random.default_rng(0).lognormal(size=200) * (1 + 9 * groups)
    ratios = []
    for seed in range(60):
        seqs = lc.from_wide(
            simulate_careers(200, 20, 3, stay_probability=0.3, seed=seed), weights=weights
        )
        result = markov.group_homogeneity(seqs, groups)
        ratios.append(result.statistic / result.df)
    assert 0.8 < np.mean(ratios) < 1.2


def test_rows_with_a_missing_group_are_reported():
    result = markov.group_homogeneity(from_letters("AB", "AA", "BA"), ["x", "y", None])
    assert "Left out 1 row with a missing group" in repr(result)
    assert_close([result.statistic, result.sparse], [4 * np.log(2), 1])


@pytest.mark.parametrize("by_lag", [False, True])
def test_mtd_likelihood_equals_direct_maximization(by_lag):
    generator = np.random.default_rng(1)
    codes = generator.integers(2, size=(60, 12))
    for t in range(2, 12):
        copied = codes[np.arange(60), t - generator.integers(1, 3, 60)]
        codes[:, t] = np.where(generator.random(60) < 0.7, copied, codes[:, t])

    def compute_loss(logits):
        weight, first, second = np.split(special.expit(logits), [1, 3])
        probabilities = weight * first[codes[:, 1:-1]]
        probabilities += (1 - weight) * (second if by_lag else first)[codes[:, :-2]]
        return -np.log(np.where(codes[:, 2:], probabilities, 1 - probabilities)).sum()

    seqs = lc.from_wide(codes)
    model = markov.mtd(seqs, by_lag=by_lag)
    assert_close(
        model.log_likelihood, -optimize.minimize(compute_loss, [0, -1, 1, -1, 1]).fun, 1e-5
    )
    assert_close(model.score(seqs).sum(), model.log_likelihood)


def test_mtd_recovers_its_weights(mvad):
    model = markov.mtd(
        lc.from_wide(simulate_careers(20, 12, state_count=3, stay_probability=0.3, seed=3)), order=3
    )
    refitted = markov.mtd(model.simulate(20_000), order=3)
    assert_close(refitted.weights, model.weights, 0.02)
    assert_close(refitted.transitions, model.transitions, 0.02)
    assert_close(markov.mtd(mvad, order=1).transitions, markov.chain(mvad).transitions)
