"""Equivalents of the commands of Stata's SQ."""

import pytest

import lifecourse as lc
from lifecourse import describe
from tests.helpers import from_letters, read_external_table, to_letters


def test_sq_equivalents_match_hand_worked_examples():
    seqs = from_letters("111211", ".1..2.1.")
    table = describe.indicators(seqs)
    assert table.loc[0, ["length", "states_visited", "spells"]].tolist() == [6, 2, 3]
    assert table.loc[1, ["gaps", "gap_length"]].tolist() == [2, 3]
    assert describe.time_in_states(seqs).loc[0, "1"] == 5
    assert describe.spells_in_states(seqs).loc[0, "1"] == 2
    assert describe.pattern(seqs, "1 1").loc[0].tolist() == [2, 1]
    assert describe.pattern(seqs, "2 1")["first"].tolist() == [4, 0]
    assert describe.pattern(seqs.order_of_states(), "2 1").loc[0, "first"] == 2
    assert describe.pattern(seqs.window(3, 6), "2 1").loc[0, "first"] == 2
    assert describe.pattern(seqs, "1 .:2").loc[1].tolist() == [1, 2]
    assert seqs.to_strings(form="pattern")[0] == "1:3 2 1:2"
    assert to_letters(from_letters("2112").set_of_states()) == ["12"]
    assert seqs.filter(max_gaps=0).ids.tolist() == [0]
    assert describe.success(from_letters("10011"), "1")[0] == pytest.approx(10 / 15)


def test_frequencies_match_sq_on_youthemp():
    seqs = lc.from_wide(read_external_table("youthemp.csv"), "st1:st36", id="id")
    assert (len(seqs.distinct), len(seqs.order_of_states().distinct)) == (347, 174)
    table = describe.frequencies(seqs, top=10, form="pattern")
    assert table.index[0] == "4:36"
    assert table["people"].tolist() == [38, 28, 18, 10, 9, 7, 5, 5, 4, 4, 4]
    assert table["rank"].tolist() == [1, 2, 3, 4, 5, 6, 7, 7, 9, 9, 9]
