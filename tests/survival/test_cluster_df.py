"""Tests and intervals allow for the number of clusters."""

import numpy as np
import pytest
from scipy import stats

import lifecourse as lc
from lifecourse import survival
from lifecourse._sample.cluster_df import ClusterDf, compute_score_p_value
from tests.reference import assert_close

CLUSTER_CODES = np.arange(200) // 25
TREATED = (CLUSTER_CODES % 2).astype(float)


def simulate_clusters(seed):
    generator = np.random.default_rng(seed)
    times = generator.exponential(np.exp(generator.normal(0, 0.7, 8))[CLUSTER_CODES])
    columns = {"stop": np.ceil(4 * times), "event": 1, "treated": TREATED, "house": CLUSTER_CODES}
    return survival.read_histories(columns, stop="stop", event="event", cluster="house")


def test_balanced_regression_equals_t_test_of_cluster_means():
    y = np.random.default_rng(0).normal(size=200)
    means = y.reshape(8, 25).mean(axis=1)
    x = TREATED - 0.5
    expected = stats.ttest_ind(means[::2], means[1::2]).pvalue
    cluster_df = ClusterDf.from_columns(CLUSTER_CODES, x[:, None], np.ones(200))
    slope = x @ y / (x @ x)
    scores = np.bincount(CLUSTER_CODES, x * (y - y.mean() - slope * x))
    wald = (slope * (x @ x)) ** 2 / (scores @ scores)
    assert_close(
        cluster_df.compute_wald_p_value(wald, 1, cluster_df.get_df(cluster_df.between_proportions)),
        [expected],
    )
    scores = np.bincount(CLUSTER_CODES, x * (y - y.mean()))
    assert_close(compute_score_p_value(scores.sum() ** 2 / (scores @ scores), 1, 8, 1), expected)


@pytest.mark.parametrize("fit", [survival.cox, survival.parametric, survival.discrete_time])
def test_interval_and_wald_tests_use_same_t_distribution(fit):
    model = fit(simulate_clusters(0), ["treated"])
    row = model.table.loc["treated"]
    t = stats.t.ppf(0.975, 6) * row["estimate"] / (row["high"] - row["estimate"])
    assert_close([row["p_value"], *model.tests["p_value"]], [2 * stats.t.sf(abs(t), 6)] * 3)
    assert row["cluster_df"] == 6


def test_type_1_error_rate_is_near_nominal_with_eight_clusters():
    rows = [survival.cox(simulate_clusters(seed), ["treated"]).table.iloc[0] for seed in range(200)]
    assert np.mean([abs(row["z"]) > 1.96 for row in rows]) > 0.11
    assert 0.02 <= np.mean([row["p_value"] < 0.05 for row in rows]) <= 0.09


def test_cluster_indicators_have_no_p_value():
    with pytest.warns(lc.LifecourseWarning, match="no degrees of freedom between the 8 clusters"):
        model = survival.cox(simulate_clusters(0), "C(house)")
    assert model.table["p_value"].isna().all()
