"""Property-based tests of row order, thread count and weights, on the sequence methods."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse import cluster, costs, describe, discrepancy
from lifecourse import measures as m
from tests.comparison import MARKS
from tests.helpers import simulate_careers
from tests.reference import assert_close

pytestmark = MARKS
PERSON_COUNT = 40
ORIGINAL_IDS = list(range(PERSON_COUNT))


def compute_om(seqs, **options):
    return lc.distances(seqs, m.OM(costs.transition_rates(seqs), indel=1), **options)


def build_channels(seqs):
    return lc.Channels({"a": seqs, "b": seqs.recode({0: 1})})


def assess_robustness(seqs):
    result = cluster.robustness(compute_om(seqs), 3, samples=3, tie_orders=2, null_samples=2)
    return [*result.table["mean"], *result.stability[ORIGINAL_IDS], *result.null_silhouettes]


METHODS = {
    "rates": lambda s: costs.transition_rates(s).substitution,
    "profiles": lambda s: costs.profiles(s, "pearson_residuals", by="both").substitution,
    "future": lambda s: costs.future(s).substitution,
    "joint": lambda s: costs.joint_rates(s).substitution,
    "inverse": lambda s: costs.inverse_frequency(s).indel,
    "by_time": lambda s: costs.smoothed_rates(s).substitution,
    "trained": lambda s: costs.trained(s, max_iterations=3).substitution,
    "om": lambda s: compute_om(s)[ORIGINAL_IDS],
    "chi_square": lambda s: lc.distances(s, m.ChiSquare(step=2))[ORIGINAL_IDS],
    "most_frequent": lambda s: compute_om(s, to="most_frequent", within="g")[ORIGINAL_IDS],
    "correlation": lambda s: lc.distance_correlation(
        {"om": compute_om(s), "lcs": lc.distances(s, m.LCS())}
    ),
    "distribution": lambda s: describe.distribution(s, by="g"),
    "modal": lambda s: describe.modal(s)["state"].cat.codes,
    "mean_time": lambda s: describe.mean_time(s, by="g"),
    "averages": lambda s: describe.averages(s, "x", by="g").iloc[:, 2:],
    "sample": lambda s: describe.mean_time(s.sample(20)),
    "frequencies": lambda s: describe.frequencies(s)[["share", "rank"]],
    "transitions": lambda s: describe.transition_rates(s, by_position=True),
    "precarity": lambda s: describe.precarity(s, [0, 1, 2])[ORIGINAL_IDS],
    "association": lambda s: describe.state_association(build_channels(s), lag=1, permutations=20),
    "indicator_association": lambda s: describe.indicator_association(
        build_channels(s), method="spearman"
    )["entropy"],
    "ward": lambda s: cluster.hierarchical(compute_om(s)).cut(5).labels[ORIGINAL_IDS],
    "heights": lambda s: cluster.hierarchical(compute_om(s), method="average").heights,
    "divisive": lambda s: (
        cluster.hierarchical(compute_om(s), method="divisive").cut(5).labels[ORIGINAL_IDS]
    ),
    "clara": lambda s: cluster.clara(s, m.LCS(), 3, sample_size=12).labels[ORIGINAL_IDS],
    "sampled_quality": lambda s: (
        cluster.quality(compute_om(s), "g", exact=False, indices=["r2"]).std_errors
    ),
    "sampled_silhouettes": lambda s: cluster.silhouettes(compute_om(s), "g", exact=False)[
        ORIGINAL_IDS
    ],
    "sampled_anova": lambda s: discrepancy.anova(
        compute_om(s), "g", exact=False, permutations=9
    ).groups[["variance", "std_error"]],
    "landmarks": lambda s: cluster.mds(compute_om(s), exact=False, landmarks=12).coordinates.loc[
        ORIGINAL_IDS
    ],
    "pam": lambda s: cluster.pam(compute_om(s), 4).medoids,
    "quality": lambda s: cluster.solutions(compute_om(s), [2, 4]).quality.table,
    "rand": lambda s: cluster.adjusted_rand(cluster.pam(compute_om(s), 3), s.covariates["g"]),
    "fuzzy": lambda s: cluster.fuzzy(
        compute_om(s), 2, exponent=1.2, tolerance=1e-12
    ).memberships.loc[ORIGINAL_IDS],
    "mds": lambda s: cluster.mds(compute_om(s)).coordinates.loc[ORIGINAL_IDS],
    "representatives": lambda s: cluster.representatives(compute_om(s), by="g", coverage=0.5).iloc[
        :, :3
    ],
    "relative_frequency": lambda s: (
        cluster.relative_frequency(compute_om(s), groups=4).iloc[:, :5].reset_index()
    ),
    "robustness": assess_robustness,
    "anova": lambda s: discrepancy.anova(compute_om(s), "g", permutations=50).tests,
    "multifactor": lambda s: discrepancy.multifactor(compute_om(s), "g + x", permutations=50).table,
    "over_time": lambda s: discrepancy.over_time(s, "g", width=4, permutations=20).table.iloc[
        :, 1:
    ],
    "tree": lambda s: lc.trees.discrepancy(
        compute_om(s), "g + x", alpha=0.6, permutations=30
    ).labels[ORIGINAL_IDS],
    "linear": lambda s: lc.regression.linear(s, "x", "g").table,
    "logit": lambda s: lc.regression.logit(s, "g", "x").effects,
}
# Draws follow the rows, so that repeating them changes the draws but not their distribution.
RANDOMIZED = {"robustness"}


def build_table(seed):
    generator = np.random.default_rng([3, seed])
    codes = simulate_careers(PERSON_COUNT, 6, 3, stay_probability=0.7, seed=seed).astype(
        float
    )  # short, so with many ties
    codes[::7, 2], codes[::9, -1] = np.nan, np.nan
    columns = {
        "g": generator.permutation(PERSON_COUNT) % 2,
        "x": generator.integers(9, size=PERSON_COUNT),
        "w": generator.integers(1, 4, PERSON_COUNT),
    }
    return pd.DataFrame(codes).assign(**columns)


def run_method(name, frame, **options):
    return np.array(METHODS[name](lc.from_wide(frame, range(6), **options)), float)


@pytest.mark.parametrize("name", METHODS)
@settings(max_examples=6)
@given(seed=st.integers(0, 999))
def test_invariant_to_row_order_and_weight_scale(name, seed):
    frame = build_table(seed).assign(w=lambda t: t["w"] / 7)
    expected = run_method(name, frame, weights="w")
    np.testing.assert_array_equal(
        run_method(name, frame.sample(frac=1, random_state=seed), weights="w"), expected
    )
    assert_close(run_method(name, frame.assign(w=1000 * frame["w"]), weights="w"), expected, 1e-8)


@pytest.mark.parametrize("name", sorted(METHODS.keys() - RANDOMIZED))
@settings(max_examples=6)
@given(seed=st.integers(0, 999))
def test_frequencies_equal_repeated_rows(name, seed):
    frame = build_table(seed)
    repeated = pd.concat([frame, frame.loc[frame.index.repeat(frame["w"] - 1)]], ignore_index=True)
    assert_close(
        run_method(name, frame, weights="w", frequency_weights=True),
        run_method(name, repeated),
        1e-8,
    )


def test_invariant_to_thread_count():
    seqs = lc.from_wide(simulate_careers(1300, 20))

    def compute_results(threads):
        result = compute_om(seqs, threads=threads)
        return result.store.values, cluster.solutions(result, [3, 4], threads=threads).quality.table

    for serial, threaded in zip(compute_results(1), compute_results(5), strict=True):
        np.testing.assert_array_equal(serial, threaded)
