"""Longitudinal indicators."""

import numpy as np
import pytest
from hypothesis import given

import lifecourse as lc
from lifecourse import describe
from tests.helpers import from_letters, letter_sequences
from tests.naive.distances import embeddings, spells


@given(rows=letter_sequences(max_length=9))
def test_indicators_and_patterns_equal_their_definitions(rows):
    seqs = from_letters(*rows, states=list("ABC"))
    table = describe.indicators(seqs)
    matches = describe.pattern(seqs, "A-A")
    for index, row in enumerate(rows):
        order = [state for state, _ in spells(row.replace(".", ""))]
        assert table.loc[index, "subsequences"] == len(set(embeddings(order))) + 1
        assert table.loc[index, "transitions"] == len(order) - 1
        assert table.loc[index, "gap_length"] == row.strip(".").count(".")
        assert matches.loc[index].tolist() == [row.count("AA"), row.find("AA") + 1]


def test_turbulence_does_not_overflow_with_thousands_of_spells():
    table = describe.indicators(from_letters("AB" * 1500))
    log2_fibonacci = (3003 * np.log2((1 + 5**0.5) / 2)) - np.log2(5) / 2
    assert table.loc[0, "turbulence"] == pytest.approx(log2_fibonacci)


def test_scores_are_nan_without_an_observed_state():
    table = describe.indicators(from_letters("...", "ABB"))
    assert table.loc[0, ["entropy", "turbulence", "complexity"]].isna().all()


def test_entropy_is_zero_with_a_single_state():
    assert describe.indicators(from_letters("AA", "AA"))["entropy"].tolist() == [0, 0]


def test_gap_splits_a_spell_only_if_missing_is_a_state():
    assert describe.indicators(from_letters("A.A"))["spells"][0] == 1
    assert describe.indicators(from_letters("A.A"), missing=True)["spells"][0] == 3


def test_precarity_raises_when_order_omits_a_state():
    with pytest.raises(lc.InputError, match="order leaves out 'C'"):
        describe.precarity(from_letters("ABC"), ["A", "B"])
