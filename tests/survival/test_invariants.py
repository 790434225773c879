"""Results equal naive oracles, recover simulated effects, and are invariant to representation."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse import survival
from tests.naive import survival as naive
from tests.reference import assert_close

ROLES = {"start": "start", "stop": "stop", "event": "event"}
PROFILE = {"age": 45, "kind": "b", "moved": 0}


@st.composite
def draw_episodes(draw):
    row = st.tuples(
        st.integers(0, 4), st.integers(1, 5), st.booleans(), st.booleans(), st.integers(1, 9)
    )
    table = pd.DataFrame(
        draw(st.lists(row, min_size=2, max_size=14)),
        columns=["start", "stop", "event", "left", "w"],
    )
    assume(table["event"].any())
    return table.assign(stop=table["start"] + table["stop"], house=table.index % 2)


@pytest.mark.filterwarnings("ignore:The curve falls")
@given(draw_episodes())
def test_kaplan_meier_and_robust_error_equal_oracle(table):
    actual = survival.kaplan_meier(table, weights="w", cluster="house", **ROLES).table
    weights = table["w"].to_numpy(float)
    assert_close(actual["survival"], naive.compute_kaplan_meier(table, weights))
    assert_close(
        actual["at_risk"], [at_risk.sum() for _, at_risk, _ in naive.iterate_risk_sets(table)]
    )
    errors = naive.compute_jackknife_errors(
        lambda w: naive.compute_kaplan_meier(table, w), weights, table["house"].values
    )
    assert_close(actual["std_error"].fillna(0), errors, 1e-7)


@given(draw_episodes(), st.sampled_from([("log_rank", 0), ("tarone_ware", 0.5), ("gehan", 1)]))
def test_log_rank_with_late_entry_equals_oracle(table, method):
    score, variance = naive.compute_log_rank(table, table["left"].to_numpy(), method[1])
    if variance:
        actual = survival.log_rank(table, "left", method=method[0], **ROLES)
        assert_close(actual.statistic, score**2 / variance)
    else:
        with pytest.raises(lc.InputError, match="in every row|cannot be compared"):
            survival.log_rank(table, "left", method=method[0], **ROLES)


def test_cox_is_accurate_when_risks_span_many_magnitudes(rows):
    """A covariate that drifts with time makes late risks 1e20 times the early ones."""
    periods = survival.person_periods(survival.read_histories(rows, **ROLES)).table
    stationary = survival.cox(periods, "age", **ROLES)
    drifting = survival.cox(periods, "I(age + 160 * period)", **ROLES)
    assert_close(drifting.table.iloc[:, :2], stationary.table.iloc[:, :2], 1e-7)
    slope = stationary.table["estimate"].iloc[0]
    assert_close(
        stationary.log_likelihood,
        naive.compute_efron_log_likelihood(rows, slope * rows["age"].to_numpy()),
    )


def test_robust_error_of_cox_curve_equals_jackknife(rows):
    subset = rows[rows["house"] <= 20]

    def predict_curve(weights):
        model = survival.cox(
            subset, ["age", "moved"], strata="region", weights=weights, cluster="house", **ROLES
        )
        return model.predict(
            {"age": 45, "region": "south", "moved": [0, 1], "at": [0, 4]}, since="at"
        ).table

    weights = subset["w"].to_numpy()
    errors = naive.compute_jackknife_errors(
        lambda w: predict_curve(w)["survival"].values, weights, subset["house"].values
    )
    assert_close(predict_curve(weights)["std_error"], errors, 1e-7)


def test_weighted_random_intercept_maximizes_oracle_likelihood(rows, people):
    data = survival.read_histories(rows, weights="w", **ROLES)
    model = survival.discrete_time(data, "moved", baseline="constant", frailty="house")
    periods = survival.person_periods(data).table
    house_weights = people.groupby("house")["w"].mean()

    def compute_log_likelihood(slope, intercept, sd):
        predictor = intercept + slope * periods["moved"].to_numpy()
        return (
            naive.compute_marginal_log_likelihood(periods, predictor, sd, house_weights)
            / rows.query("event == 1")["w"].mean()
        )

    estimates = model.table["estimate"].to_numpy()
    assert_close(model.log_likelihood, compute_log_likelihood(*estimates), 1e-5)
    assert_close(
        [
            compute_log_likelihood(*(estimates + h)) - compute_log_likelihood(*(estimates - h))
            for h in 1e-3 * np.eye(3)
        ],
        [0] * 3,
        1e-5,
    )


def collect_model_values(model):
    curve = model.predict(PROFILE).at([2, 7])[["survival", "std_error"]]
    return [model.table.iloc[:, :4], model.tests, [model.log_likelihood, model.aic], curve]


def collect_proportional_hazards_values(data):
    result = survival.proportional_hazards(survival.cox(data, "age + kind"))
    return [result.table, result.trend, result.means]


def collect_likelihood_ratio_values(data):
    test = survival.likelihood_ratio(survival.cox(data, "age"), survival.cox(data, "age + kind"))
    return [[test.statistic, test.p_value]]


TERMS = "age + kind * moved"
METHODS = {
    "kaplan_meier": lambda d: [survival.kaplan_meier(d, by="moved").at(range(13))],
    "nelson_aalen": lambda d: [survival.nelson_aalen(d, by="kind").at(range(13))],
    "gehan": lambda d: [survival.log_rank(d, "moved", method="gehan", strata="kind").p_value],
    "cox": lambda d: collect_model_values(survival.cox(d, TERMS)),
    "weibull": lambda d: collect_model_values(survival.parametric(d, TERMS)),
    "gompertz": lambda d: collect_model_values(
        survival.parametric(d, TERMS, distribution="gompertz")
    ),
    "cloglog": lambda d: collect_model_values(survival.discrete_time(d, TERMS, link="cloglog")),
    "random": lambda d: collect_model_values(survival.discrete_time(d, TERMS, frailty="house")),
    "proportional_hazards": collect_proportional_hazards_values,
    "likelihood_ratio": collect_likelihood_ratio_values,
}


def assert_equal_results(method, one, other):
    for actual, expected in zip(METHODS[method](one), METHODS[method](other), strict=True):
        assert_close(actual, expected, 1e-7)


@pytest.mark.parametrize("method", METHODS)
class TestInvariance:
    @settings(max_examples=3)
    @given(seed=st.integers(0, 99), factor=st.sampled_from([1000, 1e-6, 7.3]))
    def test_invariant_to_row_order_and_weight_scale(self, rows, method, seed, factor):
        permuted = rows.sample(frac=1, random_state=seed)
        assert_equal_results(
            method,
            survival.read_histories(rows, weights="w", **ROLES),
            survival.read_histories(permuted, weights=factor * rows["w"], **ROLES),
        )

    @settings(max_examples=3)
    @given(cuts=st.lists(st.integers(1, 11), min_size=1), weights=st.sampled_from([None, "w"]))
    def test_invariant_to_episode_splitting(self, rows, method, cuts, weights):
        data = survival.read_histories(rows, weights=weights, **ROLES)
        episodes = survival.split_episodes(data, cuts)
        assert len(episodes) > len(data)
        assert_equal_results(
            method, data, survival.read_histories(episodes.table, weights=weights, **ROLES)
        )

    @pytest.mark.parametrize("cluster", [None, "house"])
    def test_frequency_weights_equal_repeated_rows(self, rows, method, cluster):
        weighted = survival.read_histories(
            rows, weights="f", frequency_weights=True, cluster=cluster, **ROLES
        )
        repeated = rows.loc[rows.index.repeat(rows["f"])]
        assert_equal_results(
            method, weighted, survival.read_histories(repeated, cluster=cluster, **ROLES)
        )


def test_groups_are_joined_by_label(rows, people):
    expected = survival.kaplan_meier(rows, by="kind", **ROLES).summary
    by_id = people.set_index("id")["kind"].iloc[::-1]
    for by in (by_id, by_id.to_dict(), rows["kind"].iloc[::-1], rows["kind"].tolist()):
        assert_close(survival.kaplan_meier(rows, by=by, **ROLES).summary, expected)
    with pytest.raises(lc.InputError, match="by has 3 values"):
        survival.kaplan_meier(rows, by=[1, 2, 3], **ROLES)


@pytest.mark.parametrize("distribution", ["exponential", "weibull", "gompertz"])
def test_parametric_curve_equals_closed_form(rows, distribution):
    model = survival.parametric(rows, "age", distribution=distribution, **ROLES)
    integral = {
        "exponential": lambda t: t,
        "weibull": lambda t, s: t ** np.exp(s),
        "gompertz": lambda t, g: np.exp(g * t) / g,
    }[distribution]

    def compute_hazard(slope, intercept, *shape):
        return np.exp(intercept + 30 * slope) * (integral(20, *shape) - integral(2, *shape))

    estimates = model.table["estimate"].to_numpy()
    curves = model.predict({"age": 30}, after=2, until=20)
    gradient = np.array(
        [
            compute_hazard(*(estimates + h)) - compute_hazard(*(estimates - h))
            for h in 1e-6 * np.eye(len(estimates))
        ]
    )
    error = np.sqrt(gradient @ model.covariance @ gradient) / 2e-6
    assert_close(
        curves.at(20)[["cumulative_hazard", "hazard_std_error"]],
        [[compute_hazard(*estimates), error]],
        1e-7,
    )
    assert_close(curves.at(curves.summary["median"])["survival"], [0.5])


def test_list_of_strata_columns_equals_their_combinations(rows):
    both = rows.assign(both=rows["kind"] + ", " + rows["region"])
    actual, expected = (
        survival.cox(both, "age", strata=by, **ROLES) for by in (["kind", "region"], "both")
    )
    assert_close(actual.table, expected.table)
    assert_close(
        actual.predict({"age": 30, "kind": "b", "region": "south"}).table,
        expected.predict({"age": 30, "both": "b, south"}).table,
    )


def test_cubic_spline_of_period_equals_cubic_polynomial(rows):
    curves = [
        survival.discrete_time(rows, terms, baseline="constant", **ROLES).predict().table
        for terms in ("bs(period, df=3)", "period + I(period**2) + I(period**3)")
    ]
    assert_close(*curves, 1e-7)


def test_large_frailty_sd_is_recovered_from_small_groups():
    generator = np.random.default_rng(2)
    group = np.arange(600) // 3
    x = generator.normal(size=600)
    times = generator.geometric(1 / (1 + np.exp(1 - x - 4 * generator.normal(size=200)[group])))
    table = {"t": np.minimum(times, 6), "e": times <= 6, "x": x, "group": group}
    actual = survival.discrete_time(
        table, "x", stop="t", event="e", baseline="constant", frailty="group"
    ).table
    assert (np.abs(actual["estimate"] - [1, -1, 4]) < 3 * actual["std_error"]).all()


def simulate_clustered_sample(generator, effect=0.0):
    """Return clusters of 5 with a shared frailty, a cluster-level covariate and unequal weights."""
    house = np.arange(400) // 5
    x = generator.normal(size=80)[house]
    times = generator.exponential(np.exp(generator.normal(size=80)[house] - effect * x))
    columns = {"stop": times, "event": 1, "x": x, "house": house, "w": generator.uniform(1, 5, 400)}
    return survival.read_histories(
        columns, stop="stop", event="event", weights="w", cluster="house"
    )


def test_corrected_likelihood_ratio_has_nominal_error_rate():
    generator = np.random.default_rng(0)
    corrected = []
    uncorrected = []
    for _ in range(150):
        data = simulate_clustered_sample(generator)
        test = survival.likelihood_ratio(survival.cox(data), survival.cox(data, ["x"]))
        corrected.append(test.p_value < 0.05)
        uncorrected.append(test.statistic > 3.84)
    assert 0.02 < np.mean(corrected) < 0.11
    assert np.mean(uncorrected) > 0.2


def test_simulated_interaction_with_time_varying_covariate_is_recovered():
    generator = np.random.default_rng(1)
    row_count = 6000
    woman = generator.random(row_count) < 0.5
    change_times = generator.uniform(0, 2, row_count)
    unit_times = generator.exponential(size=row_count)
    times = np.where(
        unit_times < change_times,
        unit_times,
        change_times + (unit_times - change_times) / np.exp(0.8 * woman),
    )
    table = {"t": np.minimum(times, 3), "e": times < 3, "woman": woman, "birth": change_times}
    data = survival.split_episodes(
        survival.read_histories(table, stop="t", event="e"), {"child": "birth"}
    )
    for fit in (survival.cox, survival.parametric):
        actual = fit(data, "woman * child").table.iloc[:3]
        assert (np.abs(actual["estimate"] - [0, 0, 0.8]) < 3 * actual["std_error"]).all()
        assert actual["std_error"].max() < 0.07


def test_random_intercept_test_uses_boundary_mixture(rows):
    fixed = survival.discrete_time(rows, "age", **ROLES)
    test = survival.likelihood_ratio(
        fixed, survival.discrete_time(rows, "age", frailty="house", **ROLES)
    )
    assert_close(test.p_value, math.erfc(np.sqrt(test.statistic / 2)) / 2, 1e-12)
    duplicated = pd.concat([rows.assign(copy=copy) for copy in range(3)])
    mixed = survival.discrete_time(duplicated, "age", frailty="copy", **ROLES)
    assert mixed.table.loc["sd(frailty)", "estimate"] == 0
    assert (
        survival.likelihood_ratio(survival.discrete_time(duplicated, "age", **ROLES), mixed).p_value
        > 0.49
    )
