"""The text notation of event sequences and patterns."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.events import (
    from_strings,
    search,
)
from tests.events.strategies import format_events

NAMES = st.text(' ab,()"-.1\n', min_size=1, max_size=4)


@given(st.lists(st.tuples(st.integers(-30, 30), NAMES), min_size=1, unique=True), st.booleans())
def test_notation_round_trips(history, has_end):
    def quote_name(name):
        return '"' + name.replace('"', '""') + '"'

    times = sorted({time for time, _ in history})
    brackets = (",".join(quote_name(name) for t, name in history if t == time) for time in times)
    gaps = np.diff([0, *times]) / 4
    text = "-".join(f"{gap:.2f} - ({b})" for gap, b in zip(gaps, brackets, strict=True))
    if has_end:
        text += "-2"
    for events in (from_strings([text]), from_strings(from_strings([text]).to_strings())):
        table = events.to_table()
        assert set(zip(4 * table["time"], table["event"], strict=True)) == set(history)
        np.testing.assert_equal(events.ends, [times[-1] / 4 + 2 if has_end else np.nan])


@pytest.mark.parametrize(
    ("text", "character", "problem"),
    [
        ("(A)-(B", 7, "expected ',' or ')'"),
        ("A-B", 1, "expected '('"),
        ("(A)(B)", 4, "expected '-'"),
        ("(A)-", 5, "expected '('"),
        ("(A,)", 4, "the name of an event"),
        ('(A)-("B)', 6, "the name of an event"),
        ("(A, A)", 5, "simultaneous with itself"),
        ("(A) - (Bb)", 8, "Did you mean 'B'"),
        ("(A)-2-(B)", 5, "expected '('"),
        ("", 1, "expected '('"),
    ],
)
def test_pattern_syntax_error_points_at_character(text, character, problem):
    with pytest.raises(lc.InputError, match=f"at character {character}:") as error:
        search(from_strings("(A)-1-(B)"), text)
    message, excerpt, caret_line = str(error.value).split("\n")
    assert problem in message
    assert (excerpt, caret_line.index("^")) == (f"    {text}", 3 + character)


def test_sequence_syntax_error_names_id():
    with pytest.raises(lc.InputError, match=r"of id 'y' at character 5: expected the time"):
        from_strings({"x": "(A)", "y": "(A)-(B)"})


def test_from_strings_accepts_whitespace_and_repeated_steps():
    raw_texts = [' -2 - ( B , "x)" ) - .5 - (A) ', '( B , "x)" )-0-(A)-3', " ", "4"]
    assert format_events(from_strings(raw_texts)) == [
        '-2-(B,"x)")-0.5-(A)',
        '(A,B,"x)")-3',
        "",
        "4",
    ]


@pytest.mark.parametrize(
    ("text", "message"), [(["A"], "contains lists"), (f"(A)-{'9' * 400}-(B)", "character 104")]
)
def test_from_strings_raises_on_invalid_text(text, message):
    with pytest.raises(lc.InputError, match=message):
        from_strings([text])
