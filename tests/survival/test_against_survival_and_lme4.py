"""Results equal the stored output of the R packages survival, survey and lme4."""

import numpy as np
import pytest
from scipy import stats

from lifecourse import survival
from tests.helpers import read_external_table
from tests.reference import assert_close

ROLES = {"start": "start", "stop": "stop", "event": "event"}
TERMS = "age + kind + moved + age:moved"
FREQUENCY_OPTIONS = {"weights": "f", "frequency_weights": True}
CLUSTER_OPTIONS = {"weights": "w", "cluster": "house"}
CURVE_COLUMNS = ["survival", "std_error", "low", "high", "cumulative_hazard", "hazard_std_error"]


def assert_estimates(table, expected, tolerance=1e-7):
    expected_values = np.array([expected["estimates"], expected["errors"]])
    expected_values[:, expected_values[0] < -20] = [
        [-np.inf],
        [np.nan],
    ]  # glm's last iterate for infinity
    assert_close(table[["estimate", "std_error"]].T, expected_values, tolerance)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain", {}),
        ("log_log", {"interval": "log_log", "level": 0.9}),
        ("linear", {"interval": "plain"}),
        ("nelson_aalen", {}),
        ("frequencies", FREQUENCY_OPTIONS),
        ("weighted", {"weights": "w"}),
        ("clustered", CLUSTER_OPTIONS),
        ("after", {"after": 3.5}),
    ],
)
def test_curves_equal_survfit(r_results, rows, name, options):
    estimator = survival.nelson_aalen if name == "nelson_aalen" else survival.kaplan_meier
    curves = estimator(rows, by="kind", **ROLES, **options)
    expected = r_results["curves"][name]
    count_columns = ["at_risk", "events"]
    if options.get("weights") == "w":
        count_columns = ["weight_at_risk", "weight_of_events"]
    assert_close(curves.table.index.get_level_values("time"), expected["time"])
    if "cluster" in options:  # R's band uses the normal distribution; this one uses t
        cluster_counts = rows.groupby("kind")["house"].nunique()[
            curves.table.index.get_level_values(0)
        ]
        critical_values = (
            stats.t.ppf(0.975, cluster_counts - 1) * np.sqrt(cluster_counts / (cluster_counts - 1))
        ).to_numpy()
        estimates, low = (np.array(expected[key], float) for key in ("survival", "low"))
        factor = (estimates / low) ** (critical_values / stats.norm.ppf(0.975))
        expected = expected | {"low": estimates / factor, "high": np.minimum(estimates * factor, 1)}
    assert_close(
        curves.table[count_columns + CURVE_COLUMNS].T,
        [expected[c] for c in ["at_risk", "events", *CURVE_COLUMNS]],
    )
    if "quantiles" in expected and "cluster" in options:
        assert_close(curves.quantiles()["time"], np.ravel(expected["quantiles"]["quantile"]))
    elif "quantiles" in expected:
        expected_values = [
            np.ravel(expected["quantiles"][key]) for key in ("quantile", "lower", "upper")
        ]
        assert_close(curves.quantiles().T, expected_values)


def test_log_rank_equals_survdiff(r_results, people, rows):
    times = {"stop": "exit", "event": "status"}
    expected = r_results["tests"]
    test = survival.log_rank(people, "kind", **times)
    assert_close(test.statistic, expected["log_rank"]["chisq"])
    assert_close(test.table["observed"], expected["log_rank"]["obs"])
    assert_close(test.table["expected"], expected["log_rank"]["exp"])
    assert_close(test.p_value, np.exp(-test.statistic / 2))
    peto = survival.log_rank(people, "kind", method="peto", strata="region", **times)
    assert_close(peto.statistic, expected["peto"])
    robust = survival.log_rank(rows, "kind", **ROLES, **CLUSTER_OPTIONS)
    assert_close(robust.statistic, np.ravel(expected["robust"])[0])


@pytest.mark.parametrize(
    ("method", "small_statistic", "job_statistic"),
    [
        ("log_rank", 1.870715, 20.60321),
        ("tarone_ware", 1.906469, 14.32670),
        ("gehan", 1.928571, 9.364723),
    ],
)
class TestLogRankReferenceValues:
    def test_statistic_of_eight_rows(self, method, small_statistic, job_statistic):
        table = {"t": [1, 2, 4, 5, 3, 6, 7, 9], "e": [1, 1, 1, 0] * 2, "g": [0] * 4 + [1] * 4}
        actual = survival.log_rank(table, "g", stop="t", event="e", method=method)
        assert_close(actual.statistic, small_statistic, 1e-6)

    def test_statistic_of_job_episodes_by_sex(self, method, small_statistic, job_statistic):
        assert_close(
            survival.log_rank(read_job_histories(), "SEX", method=method).statistic,
            job_statistic,
            1e-5,
        )


def read_job_histories():
    jobs = read_external_table("job_episodes.csv")
    return survival.read_histories(jobs, stop=jobs.TF - jobs.TS + 1, event=jobs.TF != jobs.TI)


def test_log_rank_of_job_episodes_split_at_marriage():
    jobs = read_job_histories()
    table = jobs.table
    episodes = survival.split_episodes(jobs, {"married": (table.TM - table.TS).where(table.TM > 0)})
    assert (len(episodes), episodes.count_events()) == (761, 458)
    assert_close(survival.log_rank(episodes, "married").statistic, 6.014966, 1e-6)
    assert_close(
        survival.log_rank(episodes, "married", method="tarone_ware").statistic, 7.674544, 1e-6
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("efron", {}),
        ("breslow", {"ties": "breslow"}),
        ("strata", {"strata": "region"}),
        ("frequencies", FREQUENCY_OPTIONS),
        ("weighted", {"weights": "w"}),
        ("clustered", {"strata": "region", **CLUSTER_OPTIONS}),
    ],
)
def test_cox_equals_coxph(r_results, rows, name, options):
    model = survival.cox(rows, TERMS, **ROLES, **options)
    assert_estimates(model.table, r_results["cox"][name])
    assert_close(model.table["hazard_ratio"], np.exp(r_results["cox"][name]["estimates"]), 1e-7)
    if options.get("weights") != "w":
        assert_close(model.log_likelihood, r_results["cox"][name]["log_likelihood"])


def test_nested_cox_models_equal_anova(r_results, rows):
    reduced, full = (survival.cox(rows, terms, **ROLES) for terms in ("kind", TERMS))
    test = survival.likelihood_ratio(full, reduced)
    assert_close([[test.statistic, test.df, test.p_value]], r_results["cox"]["ratio"], 1e-7)
    assert_close(survival.cox(rows, **ROLES).log_likelihood, r_results["cox"]["null"])


@pytest.mark.parametrize("transform", ["km", "identity", "log"])
def test_proportional_hazards_equals_cox_zph(r_results, rows, transform):
    model = survival.cox(rows, TERMS, strata="region", **ROLES)
    result = survival.proportional_hazards(model, transform=transform)
    assert_close(result.table, r_results["cox"]["zph"][transform], 1e-7)


def test_scaled_residuals_equal_cox_zph(r_results, rows):
    result = survival.proportional_hazards(survival.cox(rows, TERMS, **ROLES))
    assert_close(np.sort(result.residuals, axis=0), r_results["cox"]["residuals"], 1e-7)


def test_predicted_curves_equal_survfit(r_results, rows):
    profile = {"age": 45, "kind": "b", "region": "south", "moved": 1}
    fixed = survival.cox(rows, TERMS, strata="region", **ROLES).predict(profile)
    assert_close(
        fixed.table[CURVE_COLUMNS].T, [r_results["cox"]["curve"][c] for c in CURVE_COLUMNS], 1e-7
    )
    varying_profile = profile | {"moved": [0, 1], "from": [0, 4]}
    path = survival.cox(rows, TERMS, **ROLES).predict(varying_profile, since="from")
    assert_close(
        path.table[CURVE_COLUMNS].T, [r_results["cox"]["path"][c] for c in CURVE_COLUMNS], 1e-7
    )


@pytest.mark.parametrize("distribution", ["exponential", "weibull"])
def test_parametric_equals_survreg(r_results, people, distribution):
    options = {"stop": "exit", "event": "status", "distribution": distribution}
    expected = r_results["accelerated"][distribution]
    model = survival.parametric(people, "age + kind", **options)
    assert_estimates(model.table, expected["plain"])
    assert_close(model.log_likelihood, expected["plain"]["log_likelihood"])
    robust = survival.parametric(people, "age + kind", **options, **CLUSTER_OPTIONS)
    assert_estimates(robust.table, expected["clustered"])


@pytest.mark.parametrize("distribution", ["exponential", "weibull", "gompertz"])
def test_parametric_with_late_entry_equals_symbolic_derivatives(r_results, rows, distribution):
    model = survival.parametric(
        rows, "age + moved", distribution=distribution, **ROLES, **CLUSTER_OPTIONS
    )
    assert_estimates(model.table, r_results["late"][distribution])


@pytest.mark.parametrize("link", ["logit", "cloglog"])
class TestDiscreteTime:
    def test_equals_glm(self, r_results, rows, link):
        expected = r_results["discrete"][link]
        terms = "age + kind + moved"
        model = survival.discrete_time(rows, terms, link=link, **ROLES)
        assert_estimates(model.table, expected["plain"])
        assert_close(model.log_likelihood, expected["plain"]["log_likelihood"])
        robust = survival.discrete_time(rows, terms, link=link, **ROLES, **CLUSTER_OPTIONS)
        assert_estimates(robust.table, expected["clustered"])
        curve = model.predict({"age": 45, "kind": "b", "moved": 1})
        assert_close(curve.table["survival"], expected["survival"], 1e-7)

        linear_model = survival.discrete_time(
            rows, f"period + {terms}", link=link, baseline="constant", **ROLES
        )
        test = survival.likelihood_ratio(linear_model, model)
        assert_close([[test.df, test.statistic, test.p_value]], expected["ratio"], 1e-7)

    @pytest.mark.parametrize(
        ("name", "options"), [("mixed", {}), ("mixed_frequencies", FREQUENCY_OPTIONS)]
    )
    def test_random_intercept_equals_glmer(self, r_results, rows, link, name, options):
        expected = r_results["discrete"][link][name]
        terms = "I(age / 10 - 4) + kind + moved"
        model = survival.discrete_time(
            rows, terms, link=link, baseline="constant", frailty="house", **ROLES, **options
        )
        assert_estimates(model.table.iloc[:-1], expected, 1e-4)
        assert_close(model.table.loc["sd(frailty)", "estimate"], expected["sd"], 1e-4)
        assert_close(model.group_effects, expected["effects"], 1e-4)
        assert_close(model.log_likelihood, expected["log_likelihood"], 1e-4)
