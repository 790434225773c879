"""Renaming and merging of states."""

import numpy as np
import pytest

import lifecourse as lc
from tests.helpers import from_letters, to_letters


def test_recode_applies_all_entries_simultaneously():
    seqs = from_letters("WS.T", states=list("WST"))
    assert to_letters(seqs.recode({"W": "S", "S": "W"})) == ["SW.T"]
    merged = seqs.recode({("S", "T"): "E", lc.MISSING: "W"})
    assert (to_letters(merged), merged.alphabet.colors) == (["WEWE"], seqs.alphabet.colors[:2])
    assert seqs.recode({"T": lc.MISSING}).lengths[0] == 4
    with pytest.raises(lc.InputError, match="'X', which is not a state"):
        seqs.recode({"X": "W"})
    with pytest.raises(lc.InputError, match="leaves out 'T'"):
        seqs.with_states(["S", "W"])


def test_recode_keeps_labels_of_renumbered_but_not_merged_states():
    seqs = lc.from_wide(np.array([[0, 1, 2]])).with_states(labels={0: "home", 1: "work", 2: "ill"})
    assert seqs.recode({0: 1, 1: 2, 2: 3}).alphabet.labels == ("home", "work", "ill")
    assert seqs.recode({0: 1}).alphabet.labels == ("1", "ill")


def test_reference_states_match_regardless_of_case():
    seqs, other = lc.from_strings(["Work-Home"]), lc.from_strings(["work-HOME"])
    assert lc.distances(seqs, lc.measures.LCS(), to=other).to_numpy().tolist() == [[0]]


def test_recode_gives_the_missing_state_an_unused_color():
    seqs = from_letters("A.B")
    recoded = seqs.recode({lc.MISSING: "C"})
    assert to_letters(recoded) == ["ACB"]
    assert recoded.alphabet.colors[:2] == seqs.alphabet.colors
    assert len(set(recoded.alphabet.colors)) == 3
