"""Exact and estimated quality indices, and the adjusted Rand index."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import lifecourse as lc
from lifecourse import cluster, discrepancy
from lifecourse import measures as m
from lifecourse.cluster._quality import subsampling
from tests.cluster.helpers import (
    build_register_distances,
    compute_coverage,
    compute_lcs,
    load_weighted_biofam,
)
from tests.helpers import from_letters, simulate_careers
from tests.naive import clusters as naive
from tests.reference import assert_close


@pytest.mark.parametrize("person_count", [12, 90])
def test_hubert_indices_match_the_oracle_with_ties_and_many_partitions(person_count, monkeypatch):
    monkeypatch.setattr("lifecourse.cluster._quality.hubert._PAIRS_PER_CHUNK", 7)
    d = compute_lcs(lc.from_wide(simulate_careers(person_count, 6, 2)))
    groups = dict(enumerate(np.random.default_rng(0).integers(3, size=(18, person_count))))
    table = cluster.quality(d, groups).table
    assert_close(
        table[["hubert_gamma", "hubert_c"]],
        [naive.compute_hubert_indices(d.to_numpy(), g) for g in groups.values()],
    )


def test_best_follows_the_direction_of_each_index(mvad_lcs):
    result = cluster.solutions(mvad_lcs, method="ward")
    table = result.quality.table
    assert table.index.tolist() == list(range(2, 11))
    assert result.quality.best("hubert_c") == table["hubert_c"].idxmin()
    assert len(result.best()) == table["silhouette"].idxmax()


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), min_size=1, max_size=30))
def test_adjusted_rand_matches_scikit_learn(pairs):
    first, second = map(pd.Series, zip(*pairs, strict=True))
    assert cluster.adjusted_rand(first, second[::-1]) == pytest.approx(
        adjusted_rand_score(first, second)
    )


def test_intervals_of_estimates_cover_the_exact_indices(monkeypatch):
    register = build_register_distances()
    monkeypatch.setattr(subsampling, "QUALITY_SAMPLE_SIZE", 200)
    monkeypatch.setattr(subsampling, "QUALITY_SAMPLE_COUNT", 20)
    typologies = [cluster.pam(register, k) for k in (2, 5)]
    runs = [cluster.quality(register, typologies, exact=False, seed=seed) for seed in range(12)]
    exact = cluster.quality(register, typologies).table
    coverage, z_deviation = compute_coverage(
        [run.table for run in runs], [run.std_errors for run in runs], exact
    )
    assert coverage >= 0.85
    assert 0.7 < z_deviation < 1.3


def test_repeated_draws_of_a_person_form_no_pair():
    weights = np.random.default_rng(0).lognormal(0, 2, 600)
    d = lc.distances(lc.from_wide(simulate_careers(600, 20), weights=weights), m.LCS())
    typology = cluster.pam(d, 4)
    actual = cluster.quality(d, typology, exact=False)
    exact = cluster.quality(d, typology)
    assert ((actual.table - exact.table).abs() < 4 * actual.std_errors).all(axis=None)


def test_estimates_with_frequencies_equal_repeated_rows():
    codes = simulate_careers(40, 8)
    counts = np.arange(40) % 4 + 1
    grouped = lc.from_wide(codes, weights=counts, frequency_weights=True)
    tables = []
    for seqs in (grouped, lc.from_wide(codes.repeat(counts, axis=0))):
        d = lc.distances(seqs, m.LCS())
        tables.append(cluster.quality(d, cluster.pam(d, 3), exact=False).table)
    assert_close(*tables)


def test_estimated_silhouettes_exclude_the_distance_to_self():
    d = lc.distances(from_letters("AAAA", "AAAB", "BBBB", "BBBC", "CCCC"), m.LCS())
    labels = [1, 1, 2, 2, 3]
    assert_close(
        cluster.silhouettes(d, labels, exact=False).to_numpy(), cluster.silhouettes(d, labels)
    )


def test_large_lazy_distances_give_labelled_estimates(monkeypatch):
    biofam = load_weighted_biofam()
    monkeypatch.setattr("lifecourse.pairwise.reductions.subsampling.MAX_EXACT_CELLS", 0)
    stored, lazy = (lc.distances(biofam, m.LCS(), store=store) for store in (True, False))
    exact = discrepancy.variance(stored)
    estimate = discrepancy.variance(lazy)
    assert (exact.exact, estimate.exact) == (True, False)
    assert 0 < abs(estimate - exact) < 4 * estimate.std_error
    typology = cluster.pam(stored, 4)
    widths = cluster.silhouettes(lazy, typology)
    assert widths.name == "estimated_silhouette"
    assert (widths - cluster.silhouettes(stored, typology)).abs().mean() < 0.02
    assert discrepancy.variance(lazy, exact=True) == pytest.approx(exact, abs=1e-12)


def test_display_marks_the_best_typology_of_each_index():
    d = compute_lcs(from_letters("AAAA", "AAAB", "BBBB", "BBBA"))
    result = cluster.quality(d, {"poor": [1, 2, 1, 2], "good": [1, 1, 2, 2]}, indices=["r2"])
    assert repr(result).splitlines()[-1].split() == ["best", "good"]
