"""Conversion of sequences to tables and strings, and back."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from tests.helpers import from_letters, to_letters

SPECIAL_STATES = [
    "a-b", "b-c", "a", "x>y", "p,q", "(1,2)", "1:2", "1 2", "12", "-3", "*", "%", "None",
    'say "hi"', "é", "=1+1", "NEET", "full time",
]  # fmt: skip
# A table would read the additional ones as missing or merge them, unless they are declared.
DECLARED_STATES = [*SPECIAL_STATES, ".", "NA", "A", " a", "-99"]


@st.composite
def draw_sequences(draw, names):
    states = draw(st.lists(st.sampled_from(names), min_size=1, max_size=4, unique=True))
    length = draw(st.integers(1, 5))
    row = st.lists(st.sampled_from([*states, None]), min_size=length, max_size=length)
    return lc.from_wide([[states[0]] * length, *draw(st.lists(row, max_size=4))], states=states)


def get_contents(seqs):
    return seqs.to_wide().astype(object).fillna("").to_numpy().tolist(), seqs.lengths.tolist()


@given(draw_sequences(SPECIAL_STATES))
def test_tables_round_trip(seqs):
    wide = seqs.to_wide()
    assert get_contents(lc.from_wide(wide, wide.columns)) == get_contents(seqs)
    long = seqs.to_long().sample(frac=1, random_state=0)
    assert get_contents(lc.from_long(long, id="id", time="time", state="state")) == get_contents(
        seqs
    )
    spells = seqs.to_spells().sample(frac=1, random_state=0)
    restored = lc.from_spells(spells, id="id", start="start", end="end", state="state")
    assert get_contents(restored) == get_contents(seqs)


@pytest.mark.parametrize("form", ["states", "spells", "pattern", "distinct"])
@given(seqs=draw_sequences(DECLARED_STATES))
def test_strings_round_trip_with_or_without_the_form(form, seqs):
    expected = get_contents(seqs.order_of_states() if form == "distinct" else seqs)
    assert get_contents(lc.from_strings(seqs.to_strings(form=form))) == expected
    assert get_contents(lc.from_strings(seqs.to_strings(form=form), form=form)) == expected


def test_spell_notation_matches_published_mvad_rows(mvad):
    assert mvad[:4].to_strings(form="spells").tolist() == [
        "(EM,4)-(TR,2)-(EM,64)",
        "(FE,36)-(HE,34)",
        "(TR,24)-(FE,34)-(EM,10)-(JL,2)",
        "(TR,47)-(EM,14)-(JL,9)",
    ]
    assert (
        lc.from_long(mvad.to_long(), id="id", time="time", state="state")
        .to_wide()
        .equals(mvad.to_wide())
    )


def test_from_strings_detects_each_notation():
    for text in ("1-5-5-1", "(1,1)-(5,2)-(1,1)", "1 5:2 1", "1 5 5 1", " 1 - 5-5-1 "):
        assert to_letters(lc.from_strings([text])) == ["1551"]
    with pytest.raises(lc.InputError, match="form='letters'"):
        lc.from_strings(["AAB"])
    with pytest.raises(lc.InputError, match="id 1 at character 7"):
        lc.from_strings(["(A,2)", "(A,2)-(B,x)"])
    separators = lc.from_wide([["a-b", "c"], ["a", "b-c"]])
    assert lc.distances(separators, lc.measures.LCS()).to_numpy()[0, 1] == 4


def test_to_spells_gives_durations():
    assert from_letters("AAB", "AABBB").to_spells()["duration"].tolist() == [2, 1, 2, 3]
