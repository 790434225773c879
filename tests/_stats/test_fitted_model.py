import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lifecourse as lc
from lifecourse._stats.contingency import (
    compute_chi_square,
    compute_expected_counts,
    compute_g_squared,
)

TIMES = {"stop": "time", "event": "event"}
MODELS = {
    "linear": lambda table, **options: lc.regression.linear(
        lc.from_wide(table, ["state"]), "time", "g + x", **options
    ),
    "logit": lambda table, **options: lc.regression.logit(
        lc.from_wide(table, ["state"]), "outcome", "g + x", **options
    ),
    "cox": lambda table, **options: lc.survival.cox(table, "g + x", **TIMES, **options),
    "weibull": lambda table, **options: lc.survival.parametric(table, "g + x", **TIMES, **options),
    "discrete_time": lambda table, **options: lc.survival.discrete_time(
        table, "g + x", **TIMES, **options
    ),
}


@pytest.fixture(scope="module")
def table():
    generator = np.random.default_rng(3)
    row_count = 300
    return pd.DataFrame(
        {
            "state": "A",
            "g": generator.choice(["a", "b", "c"], row_count),
            "x": generator.normal(5e6, 1e6, row_count),
            "school": generator.integers(12, size=row_count),
            "outcome": generator.integers(3, size=row_count),
            "time": generator.integers(1, 6, row_count),
            "event": generator.random(row_count) < 0.7,
        }
    )


@pytest.mark.parametrize("cluster", [None, "school"])
@pytest.mark.parametrize("name", MODELS)
def test_covariance_gives_standard_errors_and_wald_tests(table, name, cluster):
    model = MODELS[name](table, cluster=cluster)
    assert model.covariance.index.equals(model.table.index)
    assert model.covariance.columns.equals(model.table.index)
    np.testing.assert_allclose(np.diag(model.covariance), model.table["std_error"] ** 2)

    is_tested = model.table.index.get_level_values("term").str.startswith("g[")
    estimates = model.table["estimate"][is_tested]
    statistic = estimates @ np.linalg.solve(model.covariance.loc[is_tested, is_tested], estimates)
    assert model.tests.index.tolist() == ["g", "x", "All terms"]
    assert model.tests.loc["g", "statistic"] == pytest.approx(statistic)
    assert model.tests.loc["g", "df"] == is_tested.sum()
    if name != "logit":  # one coefficient: the joint test is the table's
        assert model.tests.loc["x", "p_value"] == pytest.approx(model.table.loc["x", "p_value"])


@pytest.mark.parametrize("name", ["linear", "logit"])
def test_regression_survives_pickling(table, name):
    model = MODELS[name](table)
    assert repr(pickle.loads(pickle.dumps(model))) == repr(model)


def test_contingency_statistics_equal_scipy():
    counts = np.array([[10, 0, 7], [3, 12, 9]])
    expected = compute_expected_counts(counts)
    for statistic, power in ((compute_chi_square, 1), (compute_g_squared, 0)):
        reference = stats.chi2_contingency(counts, lambda_=power)
        assert statistic(counts, expected) == pytest.approx(reference.statistic)
