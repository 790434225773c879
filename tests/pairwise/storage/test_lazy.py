"""Distances that are computed when read, and the memory checks that precede computation."""

import pandas as pd
import pytest

import lifecourse as lc
from lifecourse import measures as m
from lifecourse.cli import main
from lifecourse.pairwise.distance_matrix import check_working_copy_memory
from tests.helpers import from_letters, simulate_careers
from tests.pairwise.helpers import forbid_computation
from tests.pairwise.version_1_cases import make_cases, make_sequences
from tests.reference import assert_close

MEASURES = {
    type(measure).__name__: measure
    for _, measure, _ in reversed(make_cases().values())
    if not measure.is_multichannel
}


@pytest.mark.parametrize("name", sorted(MEASURES))
def test_lazy_subset_has_the_distances_of_the_complete_data(name):
    measure = MEASURES[name]
    if name in ("Hamming", "DynamicHamming", "Euclidean", "ChiSquare"):
        seqs = make_sequences()
    else:
        seqs = from_letters("AABBC", "ABC", "CCCAAB", "BB", "BAB")
    normalize = "longest" if measure.default_normalization else None
    actual, expected = (
        lc.distances(seqs, measure, normalize=normalize, store=store)[3:5]
        for store in (False, True)
    )
    assert_close(actual.to_numpy(), expected.to_numpy())


def test_invalid_data_raise_before_the_first_read():
    with pytest.raises(lc.InputError, match="equal length"):
        lc.distances(from_letters("AB", "ABC"), m.Hamming(), store=False)


@pytest.fixture(scope="module")
def large_seqs():
    """8,000 unique sequences: 256 MB condensed, and 512 MB square."""
    return lc.from_wide(pd.DataFrame(simulate_careers(8000, 30, stay_probability=0)), range(30))


def set_available_bytes(monkeypatch, byte_count):
    monkeypatch.setattr("lifecourse._core.runtime.memory.get_available_bytes", lambda: byte_count)


def test_matrix_that_does_not_fit_raises(large_seqs, monkeypatch):
    set_available_bytes(monkeypatch, 2e8)
    with pytest.raises(
        lc.LimitError, match=r"8,000 distinct sequences needs 256 MB.*clara.*store="
    ):
        lc.distances(large_seqs, m.LCS(), store=True)
    d = lc.distances(large_seqs, m.LCS())
    assert "not stored" in repr(d)
    forbid_computation(monkeypatch)
    with pytest.raises(lc.LimitError, match="clara"):
        lc.cluster.hierarchical(d)
    with pytest.raises(lc.LimitError, match="Select fewer"):
        d.to_condensed()


@pytest.mark.parametrize("method", ["to_numpy", "to_frame"])
def test_export_counts_the_square_and_the_condensed_matrix(method, large_seqs, monkeypatch):
    set_available_bytes(monkeypatch, 6e8)
    forbid_computation(monkeypatch)
    with pytest.raises(lc.LimitError, match=r"768 MB.*Select fewer"):
        getattr(lc.distances(large_seqs, m.LCS(), store=False), method)()


def test_working_copy_and_correlation_count_every_matrix(large_seqs, monkeypatch):
    set_available_bytes(monkeypatch, 4e8)
    forbid_computation(monkeypatch)
    lcs, lcp = (lc.distances(large_seqs, measure, store=False) for measure in (m.LCS(), m.LCP()))
    with pytest.raises(lc.LimitError, match="512 MB") as caught:
        check_working_copy_memory(lcs, 8000, job="Clustering")
    assert "store=" not in caught.value.hint  # the copy is in memory in any case
    with pytest.raises(lc.LimitError, match="512 MB"):
        lc.distance_correlation({"lcs": lcs, "lcp": lcp})


def test_command_checks_the_output_matrix_before_computing(
    large_seqs, monkeypatch, tmp_path, capsys
):
    large_seqs.to_wide().add_prefix("t").to_csv(tmp_path / "people.csv")
    set_available_bytes(monkeypatch, 6e8)
    forbid_computation(monkeypatch)
    options = ["--columns", "t0:t29", "--measure", "lcs", "--out", str(tmp_path / "d.npy")]
    with pytest.raises(SystemExit):
        main(["distances", str(tmp_path / "people.csv"), *options])
    assert "--store" in capsys.readouterr().err
