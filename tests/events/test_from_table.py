"""Event sequences from a table."""

import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.events import (
    from_table,
    search,
)
from tests.events.strategies import format_events

DATED_TABLE = {
    "id": [1, 1, 1, 2],
    "time": ["2020-11-15", "2021-01-31", "2021-01-02", "2020-12-01"],
    "event": ["left", "wed", "child", "left"],
    "born": ["2000-11-16"] * 3 + ["2001-01-01"],
    "seen": ["2021-01-20"] * 3 + [None],
}
AGE_TABLE = {"id": [1, 1, 2, 2, 3], "time": [18, 20, 19, 25, 22], "event": [*"ababa"]}
DATES = [f"2020-01-{day}" for day in AGE_TABLE["time"]]


def test_from_table_normalizes_ids_events_and_duplicates():
    table = {
        "ID ": ["b", "a ", "a", "a", "a", "c", "a", "b"],
        "Time": ["3", "5", "2", "5", "5", None, "4", "4"],
        "Event": ["wed", " Wed ", "left", "child", "wed", None, "NA", "wed"],
        "sex": ["m", "f", None, "f", "f", "f", "f", "m"],
    }
    events = from_table(table)
    assert events.to_strings().to_dict() == {
        "a": "2-(left)-3-(child,wed)",
        "b": "3-(wed)-1-(wed)",
        "c": "",
    }
    assert events.covariates["sex"].tolist() == ["f", "m", "f"]
    assert search(events, "( WED )").table["support"][0] == 2 / 3
    for note in ("1 row with a time but no event", "1 row repeating", "Merged ' Wed ' into 'wed'"):
        assert note in repr(events)
    assert format_events(from_table(events.to_table())) == format_events(events)


@pytest.mark.parametrize(
    ("options", "expected", "time_scale"),
    [
        ({}, ["(left)-48-(child)-29-(wed)", "16-(left)"], "days since 2020-11-15"),
        ({"unit": "month"}, ["(left)-2-(child,wed)", "1-(left)"], "months since 2020-11"),
        (
            {"unit": "month", "until": "2021-06", "origin": "2020-01-01"},
            ["10-(left)-2-(child,wed)-6", "11-(left)-7"],
            "months since 2020-01",
        ),
        (
            {"unit": "year", "origin": "Born", "until": "seen"},
            ["19-(left)-1-(child)-1", "19-(left)"],
            "years since each person's origin",
        ),
    ],
)
def test_dates_become_periods_since_origin(options, expected, time_scale):
    as_dates = pd.DataFrame(DATED_TABLE).assign(time=lambda t: pd.to_datetime(t["time"]))
    european = as_dates.assign(time=as_dates["time"].dt.strftime("%d.%m.%Y"))
    for table in (DATED_TABLE, as_dates, european):
        events = from_table(table, **options)
        assert (format_events(events), events.clock) == (expected, time_scale)
        assert ("Left out 1 event after" in repr(events)) == (options.get("until") == "seen")


def test_numeric_times_count_periods_of_unit():
    table = {"id": [1, 1, 1], "time": [17.2, 17.9, 19.0], "event": [*"ABC"]}
    for options in ({"unit": "month"}, {"unit": "year", "date_format": "age"}):
        events = from_table(table, until=20.5, **options)
        assert (format_events(events), events.clock) == (
            ["17-(A,B)-2-(C)-2"],
            f"{options['unit']}s",
        )
    events = from_table(table, unit="month")
    assert "Took the times as months" in repr(events)
    with pytest.raises(lc.InputError, match="different time scales"):
        lc.events.parallel({"a": events, "b": from_table(table, unit="year")})
    dated = from_table(table | {"time": ["2020-01", "2020-03", "2021-01"]})
    assert lc.events.parallel({"a": events, "b": dated}).clock == "months since 2020-01"


def test_negative_times_and_times_of_day_are_accepted():
    table = {"id": [1, 1], "time": [-9, 2], "event": [*"ab"]}
    assert format_events(from_table(table, missing=[])) == ["-9-(a)-11-(b)"]
    for hour in ("00", "14"):
        events = from_table(table | {"time": ["2020-01-13 00:00:00", f"2020-01-13 {hour}:00:00"]})
        assert ("Ignored the time of day" in repr(events)) == (hour == "14")


def test_until_and_end_event_set_end_of_observation():
    table = {"id": [1, 1, 1, 1, 2, 3], "time": [3, 4, 5, 9, 2, 6], "event": [*"a$b$a$"]}
    assert format_events(from_table(table, end_event="$")) == ["3-(a)-2-(b)-5", "2-(a)", "7"]
    assert format_events(from_table(table, until=4, origin=1)) == ["2-(a)-1-($)-1", "1-(a)-3", "4"]


def test_fractional_times_satisfy_inclusive_constraints():
    events = from_table({"id": [1] * 3, "time": [0.1, 0.1 + 0.2, 0.3], "event": [*"ABC"]})
    assert format_events(events) == ["0.1-(A)-0.2-(B,C)"]
    assert search(events, "(A)-(B,C)", min_gap=0.2, max_gap=0.2, window=0.2).table["count"][0] == 1
    ages = {"id": [1, 1], "time": [17.083, 17.25], "event": [*"AB"]}
    assert format_events(from_table(ages, date_format="age", unit="month")) == ["205-(A)-2-(B)"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"time": ["2020-01-13", None, None, None]}, {}, r"blank at row 2 \(id 1\)"),
        ({"time": ["01/02/2020"] * 4}, {}, "ambiguous"),
        ({"time": ["2020-01-13"] * 3 + ["9999-12-31"]}, {}, "row 4"),
        ({"time": [20, -9, 25, 30]}, {}, r"-9 at row 2 \(id 1\) looks like a code"),
        ({"time": [1990, 1995, 9999, 1991]}, {}, "9999 at row 3"),
        ({}, {"event": "evnt"}, "Did you mean 'event'"),
        ({}, {"origin": "birth"}, "origin names 'birth'"),
        ({}, {"origin": "seen"}, "origin is blank for id 2"),
        ({}, {"events": ["left", "wed"]}, "'child' at row 3.*add it to events="),
        ({}, {"end_event": "end"}, "end_event='end' is not in the table"),
        ({}, {"until": "2019-01-01"}, "No event lies within"),
        ({"w": [1, 1, 1, -1]}, {"weights": "w"}, "id 2 has -1"),
    ],
)
def test_invalid_table_raises(change, options, message):
    with pytest.raises(lc.LifecourseError, match=message):
        from_table(DATED_TABLE | change, **options)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"time": [18, 20, 19, -1, 22]}, {}, r"-1 at row 4 \(id 2\)"),
        ({"time": [0, 2, -8, -9, 1]}, {}, "-8 at row 3"),
        ({"time": [18, 60, 19, 99, 22]}, {"missing": ["99"]}, "99 at row 4"),
        ({"x": [30, 30, -9, -9, 30]}, {"until": "x"}, r"-9 at until= \(id 2\)"),
        ({"x": [1, 1, 2, 2, 9999]}, {"origin": "x"}, r"9999 at origin= \(id 3\)"),
        ({"time": DATES, "x": ["2021-01-01"] * 4 + ["9999-12-31"]}, {"until": "x"}, "9999-12-31"),
    ],
)
def test_sentinel_time_raises(columns, options, message):
    with pytest.raises(lc.InputError, match=f"{message}.* looks like a code"):
        from_table(AGE_TABLE | columns, **options)


def test_sentinel_values_within_time_range_are_accepted():
    for times in ([-9, -5, -1, 0, 3], [7, 8, 9, 8, 7], [990, 999, 997, 998, 995]):
        assert from_table(AGE_TABLE | {"time": times}, missing=9).extent == (min(times), max(times))
    assert format_events(from_table(AGE_TABLE, until=999))[2] == "22-(a)-978"


def test_until_accepts_column_name_with_digit():
    table = AGE_TABLE | {"wave5": [30] * 5}
    assert format_events(from_table(table, until="WAVE5"))[2] == "22-(a)-9"
    with pytest.raises(lc.InputError, match=r"until names 'wave6'.*'wave5'"):
        from_table(table, until="wave6")
    assert format_events(from_table(AGE_TABLE | {"time": DATES}, until="Jan 2020"))[2] == "4-(a)-10"


def test_utc_offset_is_not_reported_as_time_of_day():
    assert not from_table(AGE_TABLE | {"time": [f"{day} 00:00:00+01:00" for day in DATES]}).notes


def test_end_event_prefers_exact_match_to_case_insensitive_match():
    table = {"id": [1, 1, 1], "time": [1, 2, 3], "event": ["X", "x", "b"]}
    names = ["X", "x", "b"]
    assert format_events(from_table(table, events=names, end_event="x")) == ["1-(X)-2"]
    assert format_events(from_table(table, events=names, end_event=" B")) == ["1-(X)-1-(x)-2"]
