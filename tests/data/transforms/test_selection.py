"""Selecting, sampling, sorting and filtering people."""

import pandas as pd
import pytest

import lifecourse as lc
from tests.helpers import from_letters


def test_reordering_keeps_weights_and_covariates_with_their_ids():
    seqs = lc.from_strings({"p": "B-B", "q": "A-A"}, weights=[9, 1]).with_covariates(
        {"g": {"q": "y", "p": "x"}}
    )
    for reordered in (seqs.sort(), seqs.sort("g", descending=True), seqs[["q", "p"]], seqs[::-1]):
        assert reordered.ids.tolist() == ["q", "p"]
        assert reordered.weights.tolist() == [1, 9]
        assert reordered.covariates["g"].tolist() == ["y", "x"]
    assert seqs[pd.Series({"q": False, "p": True})].ids.tolist() == ["p"]
    assert seqs.sample(1, seed=3).ids.equals(seqs[::-1].sample(1, seed=3).ids)


def test_filter_notes_the_excluded_ids():
    filtered = from_letters("AB", "A..B", "ABAB").filter(min_length=3, max_missing=0.25)
    assert filtered.ids.tolist() == [2]
    assert filtered.notes == (
        "Left out 1 sequence shorter than 3: id 0. Left out 1 sequence with more than 25% "
        "missing: id 1.",
    )


def test_sample_counts_frequency_weights_as_people():
    seqs = from_letters("A", "B", "C", weights=[5, 0, 2], frequency_weights=True)
    assert seqs.sample(7).weights.to_dict() == {0: 5, 2: 2}
    assert seqs.sample(4).summary().people == 4
    with pytest.raises(lc.InputError, match="count=8 is more than the 7 people"):
        seqs.sample(8)


def test_sample_keeps_sampling_weights():
    seqs = from_letters("A", "B", "C", weights=[5, 0.5, 2])
    sample = seqs.sample(2)
    assert len(sample) == 2
    assert sample.weights.equals(seqs.weights[sample.ids])
