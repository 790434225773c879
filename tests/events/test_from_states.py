"""Conversion between state sequences and events."""

import pandas as pd
import pytest
from hypothesis import given

import lifecourse as lc
from lifecourse.events import (
    from_states,
    from_strings,
    search,
)
from tests.events.strategies import format_events
from tests.helpers import from_letters, letter_sequences, to_letters


def test_consecutive_transitions_are_not_simultaneous():
    events = from_states(from_letters(*["AABC"] * 10))
    assert search(events, ["(A)-(A>B)-(B>C)", "(A>B,B>C)"]).table["count"].tolist() == [10, 0]


def test_gaps_are_skipped_unless_missing_is_a_state():
    seqs = from_letters("A.A", ".A.B", "B..", "...")
    assert format_events(from_states(seqs)) == ["(A)-3", "1-(A)-2-(A>B)-1", "(B)-1", "0"]
    assert "Skipped 3 missing positions" in repr(from_states(seqs))
    assert format_events(from_states(seqs, missing=True))[0] == "(A)-1-(A>.)-1-(.>A)-1"


@pytest.mark.parametrize("kind", ["transition", "state", "period"])
@given(rows=letter_sequences())
def test_to_states_inverts_from_states(kind, rows):
    seqs = from_letters(*rows)
    events = from_states(seqs, kind, missing=True, start=15)
    restored = events.to_states()
    assert (to_letters(restored), restored.alphabet) == (rows, seqs.alphabet)
    assert restored.times.equals(seqs.times)
    by_matrix = from_states(seqs, lc.events.transition_matrix(seqs, kind), missing=True, start=15)
    assert to_letters(by_matrix.to_states()) == rows
    assert kind == "period" or to_letters(from_strings(events.to_strings()).to_states()) == rows


@pytest.mark.parametrize("kind", ["transition", "state", "period"])
def test_separators_in_state_names_are_quoted(kind):
    rows = [["a>b", "c"], ["a", "b>c"], ["x,y", '(z")'], ["enda", "a"], ["a", "c"]]
    seqs = lc.from_wide(rows)
    events = from_states(seqs, kind)
    assert set(from_states(seqs, lc.events.transition_matrix(seqs, kind)).names) == set(
        events.names
    )
    parsed = from_strings(events.to_strings())
    assert (sorted(parsed.names), parsed.to_strings().nunique()) == (sorted(events.names), 5)
    assert events.to_states().to_wide().values.tolist() == rows
    result = lc.events.frequent(events, min_count=1)
    assert search(events, result).table.equals(result.table)


def test_custom_transition_matrix_is_matched_by_label():
    matrix = pd.DataFrame({"B": {"B": "", "A": "hired, moved"}, "A": {"B": "fired", "A": None}})
    events = from_states(from_letters("AABA", "BB"), matrix)
    assert format_events(events) == ["2-(hired,moved)-1-(fired)-1", "2"]
    with pytest.raises(lc.InputError, match="Specify the state"):
        events.to_states()
    assert to_letters(events.to_states({"hired": "B", "fired": "A"}, initial="A")) == ["AABA", "AA"]
    with pytest.raises(lc.InputError, match="no cell from 'A' to 'C'"):
        from_states(from_letters("AC", "BB"), matrix)


def test_to_states_without_source_sequences():
    events = from_strings(["1-(left)-1-(wed,child)-2", "2-(wed)-1", ""])
    assert events.to_states("cumulative").to_strings().tolist() == [
        "left-child+left+wed-child+left+wed",
        "none-wed",
        "none-none",  # unknown ends run to the last time in the data
    ]
    with pytest.raises(lc.InputError, match="'child', 'wed' of id 0 lead to different states"):
        events.to_states()
