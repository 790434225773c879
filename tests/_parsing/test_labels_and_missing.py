"""The label matcher, the missing tokens and the sentinel rule."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse._parsing.categories import normalize_categories
from lifecourse._parsing.dates import parse_times
from lifecourse._parsing.durations import parse_durations, parse_event_flags
from lifecourse._parsing.frames import find_column
from lifecourse._parsing.label_matching import LabelMatcher
from lifecourse._parsing.missing import MISSING_TOKENS, find_time_sentinel

COMPOSED = "Sch\u00fcler"
DECOMPOSED = "Schu\u0308ler"


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Work", 0),
        ("work", 1),
        (" work ", 1),
        ("WORK", None),
        (DECOMPOSED.upper(), 2),
        ("at\u00a0 home", 3),
        ("7", 4),
        ("7.0", 4),
        ("retired", None),
    ],
)
def test_matcher_returns_the_only_closest_match(label, expected):
    assert LabelMatcher(["Work", "work", COMPOSED, "at home", 7]).find_index(label) == expected


def test_matcher_error_names_the_parameter_and_suggests_a_label():
    with pytest.raises(lc.InputError, match="state='wrok' is not a state. Did you mean 'work'"):
        LabelMatcher(["school", "work"]).get_index("wrok", "state", "a state")


def test_unicode_forms_match_in_column_names_and_categories():
    assert find_column(["id", COMPOSED], DECOMPOSED, "by") == COMPOSED
    column, _ = normalize_categories(pd.Series([COMPOSED, DECOMPOSED, COMPOSED, "a", "A"]))
    assert column.tolist() == [COMPOSED, COMPOSED, COMPOSED, "a", "A"]


@pytest.mark.parametrize("token", MISSING_TOKENS)
def test_every_parser_reads_the_token_as_missing(token):
    column = pd.Series(["1", token])
    (spans,) = parse_times([column], date_format=None, locate=lambda *_: "")
    for values in (
        spans.starts,
        parse_durations(column, "stop", str),
        parse_event_flags(column, str),
        normalize_categories(column)[0],
    ):
        np.testing.assert_array_equal(values, [1, np.nan])
    assert list(lc.from_wide({"t1": column}, ["t1"]).states) == ["1"]


@pytest.mark.parametrize("code", [-9, -96, -98, -997, -9998, -99999])
def test_sentinel_is_detected_among_states_and_times(code):
    with pytest.raises(lc.InputError, match=rf"pass missing=\[{code}\]"):
        lc.from_wide({"t1": [1, code]}, ["t1"])
    assert find_time_sentinel(np.array([20.0, code, 30.0]), False, None) == 1


def test_event_errors_name_the_events_parameter_and_quote_values_unchanged():
    table = {"id": [1], "time": [1], "event": ["states=x"]}
    with pytest.raises(lc.InputError, match="'states=x' at .* declared events.* to events= or"):
        lc.events.from_table(table, events=["birth"])
