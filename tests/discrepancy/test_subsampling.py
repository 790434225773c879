"""The pseudo-ANOVA, estimated from samples."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse import discrepancy
from lifecourse import measures as m
from lifecourse.discrepancy import _subsampling
from tests.cluster.helpers import build_register_distances, compute_coverage


def test_intervals_of_estimates_cover_the_exact_anova(monkeypatch):
    register = build_register_distances()
    monkeypatch.setattr(_subsampling, "_SAMPLED_PAIR_COUNT", 1)
    monkeypatch.setattr(_subsampling, "TEST_SAMPLE_SIZE", 20)
    exact = discrepancy.anova(register, "g", permutations=0)
    runs = [
        discrepancy.anova(register, "g", permutations=0, exact=False, seed=s) for s in range(100)
    ]
    estimates = [[run.r2, run.f, *run.groups["variance"]] for run in runs]
    errors = [[*run.std_errors, *run.groups["std_error"]] for run in runs]
    coverage, z_deviation = compute_coverage(
        estimates, errors, [exact.r2, exact.f, *exact.groups["variance"]]
    )
    assert 0.91 <= coverage <= 0.98
    assert 0.85 < z_deviation < 1.15
    assert "estimated" in repr(runs[0])
    assert "all pairs" in repr(exact)


@pytest.mark.parametrize("option", [{}, {"strata": "home"}, {"cluster": "home"}])
def test_sampled_test_keeps_a_small_group_and_detects_a_difference(option):
    register = build_register_distances()
    seqs = register.sequences
    cluster_codes = np.arange(len(seqs)) // 3
    first_states = pd.Series(seqs.codes[:, 0]).groupby(
        cluster_codes if "cluster" in option else seqs.ids
    )
    group = np.where(cluster_codes < 3, 9, first_states.transform("first"))
    d = lc.distances(seqs.with_covariates(pd.DataFrame({"home": cluster_codes}, seqs.ids)), m.LCS())
    actual = discrepancy.anova(d, group, permutations=19, exact=False, **option)
    assert actual.p_value == 0.05
    assert 1800 < actual.tested < 2300
    assert actual.groups["people"][9] == 9
