"""Methods give the same results on lazy, on-disk and in-memory distances."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse import cluster, discrepancy
from lifecourse import measures as m
from lifecourse.pairwise.storage.lazy import LazyMatrix
from tests.helpers import simulate_careers
from tests.pairwise.helpers import OM, SEQS, forbid_computation, make_sequences
from tests.reference import assert_close

pytestmark = [
    pytest.mark.filterwarnings("ignore::lifecourse.LifecourseWarning"),
    pytest.mark.usefixtures("small_bands"),
]

METHODS = {
    "matrix": lambda d: d.to_numpy(),
    "condensed": lambda d: d.to_condensed(),
    "subset": lambda d: d[[5, 80, 7]].to_numpy(),
    "variance": lambda d: discrepancy.variance(d, squared=True),
    "anova": lambda d: discrepancy.anova(d, "g", permutations=40).tests,
    "permutations": lambda d: discrepancy.anova(d, "g", permutations=40, strata="home").permuted,
    "groups": lambda d: discrepancy.anova(d, "g", permutations=0, squared=True).groups,
    "sampled": lambda d: discrepancy.anova(d, "g", permutations=9, exact=False).std_errors,
    "silhouettes": lambda d: cluster.silhouettes(d, "g"),
    "quality": lambda d: cluster.quality(d, "g").table,
    "pam": lambda d: cluster.pam(d, 3).labels,
    "ward": lambda d: cluster.hierarchical(d).heights,
    "mds": lambda d: cluster.mds(d).coordinates,
    "landmarks": lambda d: cluster.mds(d, exact=False, landmarks=30).eigenvalues,
    "multifactor": lambda d: discrepancy.multifactor(d, "g + home", permutations=9).table,
}


@pytest.mark.parametrize("name", METHODS)
def test_method_accepts_every_store(name, in_memory, tmp_path):
    expected = METHODS[name](in_memory)
    for store in (False, tmp_path):
        assert_close(METHODS[name](lc.distances(SEQS, OM, store=store)), expected)


@pytest.mark.parametrize("name", METHODS)
def test_materialized_lazy_matrix_is_not_recomputed(name, in_memory, monkeypatch):
    d = lc.distances(SEQS, OM, store=False)
    source = d.source
    assert d.pairs is d.pairs
    assert d.source is source
    assert not d.is_stored
    forbid_computation(monkeypatch)
    assert_close(METHODS[name](d), METHODS[name](in_memory))


def test_streaming_methods_do_not_materialize_the_matrix(monkeypatch, in_memory):
    monkeypatch.setattr(LazyMatrix, "materialize", None)
    monkeypatch.setattr("lifecourse.discrepancy._test_statistics.get_available_bytes", lambda: 0)
    d = lc.distances(SEQS, OM, store=False)
    actual = discrepancy.anova(d, "g", permutations=50)
    assert_close(actual.permuted, discrepancy.anova(in_memory, "g", permutations=50).permuted)
    assert actual.exact
    assert discrepancy.variance(d).exact
    assert cluster.silhouettes(d, "g").name == "silhouette"
    assert cluster.quality(d, "g", indices=["r2"]).exact


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), person_count=st.integers(8, 200), frequencies=st.booleans())
def test_streamed_anova_equals_stored_anova(seed, person_count, frequencies):
    seqs = make_sequences(person_count, 5, seed)
    seqs = seqs.with_weights(seqs.weights + 1, frequency_weights=frequencies)
    actual, expected = (
        discrepancy.anova(lc.distances(seqs, m.LCS(), store=store), seqs.ids % 2, permutations=20)
        for store in (False, True)
    )
    assert_close(actual.permuted[["f", "r2", "levene"]], expected.permuted[["f", "r2", "levene"]])


def make_frequency_sequences(frequency):
    table = pd.DataFrame(simulate_careers(60, 14)).assign(g=np.arange(60) % 20)
    return lc.from_wide(table, range(14), weights=[frequency] * 60, frequency_weights=True)


def test_anova_of_many_people_with_few_sequences_does_not_stream_over_people(monkeypatch):
    seqs = make_frequency_sequences(5000)
    expected = discrepancy.anova(lc.distances(seqs, OM), "g", permutations=2)
    monkeypatch.setattr(LazyMatrix, "iterate_bands", None)
    actual = discrepancy.anova(lc.distances(seqs, OM, store=False), "g", permutations=2)
    assert actual.exact
    assert_close(actual.permuted, expected.permuted)


@pytest.mark.parametrize("store", [True, False])
def test_variance_accepts_frequencies_of_any_size(store):
    small, large = (
        discrepancy.variance(lc.distances(make_frequency_sequences(frequency), OM, store=store))
        for frequency in (1, 10**9)
    )
    assert large == pytest.approx(small, rel=1e-12)


def test_allocations_that_grow_with_an_option_check_the_budget():
    seqs = make_sequences(5000, 30)
    lazy_distances = lc.distances(seqs, OM, store=False)
    repeated = make_frequency_sequences(2000)
    covariates = pd.DataFrame({"h": list("abcdefghijkl") * 5}, repeated.ids)
    repeated_distances = lc.distances(repeated.with_covariates(covariates), OM)
    with lc.memory_budget("1MB"):
        with pytest.raises(lc.LimitError, match="sample_size=4000"):
            cluster.clara(seqs, OM, 3, sample_size=4000)
        with pytest.raises(lc.LimitError, match="groups"):
            cluster.silhouettes(lazy_distances, np.arange(5000) % 1000, exact=False)
        with pytest.raises(lc.LimitError, match="11 columns"):
            discrepancy.multifactor(repeated_distances, ["h"])
