"""Dates and timestamps in text, with and without `date_format`."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse._parsing.date_text import is_date_text, is_name_text
from lifecourse._parsing.dates import has_time_of_day, parse_times


def parse_columns(*columns, date_format=None):
    return parse_times(
        [pd.Series(column) for column in columns],
        date_format=date_format,
        locate=lambda column, row: f"column {column}, row {row}",
    )


def parse_period(value, date_format=None):
    """Return the first day that `value` covers, and the number of days."""
    (spans,) = parse_columns([value], date_format=date_format)
    return str(np.datetime64(int(spans.starts[0]), "D")), spans.stops[0] - spans.starts[0]


MIDNIGHT_TIMESTAMPS = [
    "2020-03-14 00:00:00+01",
    "2020-03-14 00:00:00.000000+05:30",
    "2020-03-14 00:00:00+00:53:28",
    "2020-03-14 00:00:00.0000000 +01:00",
    "2020-03-14 00:00:00.000 -0800",
    "2020-03-14 00:00:00 CET",
    "2020-03-14 00:00:00 +0100 CET",
    "2020-03-14 00:00:00 UTC+1",
    "2020-03-14 00:00:00.000 Europe/Berlin",
    "2020-03-14 00:00:00 America/Argentina/Buenos_Aires",
    "2020-03-14T00:00:00+01:00[Europe/Berlin]",
    "2020-03-14T00:00:00,000Z",
    "2020-03-14-00.00.00.000000",
    "2020-03-14+01:00",
    "20200314T000000+0100",
    "14MAR2020:00:00:00",
    "14MAR2020:00:00:00.000",
    "14MAR2020:0:00",
    "14MAR2020:00",
    "14mar2020 00:00:00",
    "14-Mar-2020 00:00:00.00",
    "14-MAR-2020 12.00.00.000000 AM +01:00",
    "14/Mar/2020:00:00:00 +0100",
    "3/14/2020 0:00",
    "3/14/2020 12:00:00 AM",
    "14.03.2020, 00:00",
    "Mar 14 2020 12:00AM",
    "Mar 14 2020 12:00:00:000AM",
    "Saturday, March 14, 2020 12:00 a.m.",
    "Sat, 14 Mar 2020 00:00:00 GMT",
    "Sat Mar 14 00:00:00 CET 2020",
    "Sat Mar 14 00:00:00 2020 CET",
]
DAYTIME_TIMESTAMPS = [
    "2020-03-14 23:59:59.999-11",
    "2020-03-14 00:30:00+14",
    "2020-03-14T00:00:01",
    "14MAR2020:23:59:59",
    "3/14/2020 12:00 PM",
    "3/14/2020 12:30 AM",
    "14-MAR-2020 11.59.00 PM",
]


@pytest.mark.parametrize("text", MIDNIGHT_TIMESTAMPS + DAYTIME_TIMESTAMPS)
def test_timestamp_is_parsed_as_the_date_that_it_shows(text):
    assert parse_period(text) == ("2020-03-14", 1)
    assert has_time_of_day(pd.Series([text])) == (text in DAYTIME_TIMESTAMPS)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("2020m3", ("2020-03-01", 31)),
        ("MAR2020", ("2020-03-01", 31)),
        ("2020Q4", ("2020-10-01", 92)),
        ("2 Q 2020", ("2020-04-01", 91)),
        ("2020-W01", ("2019-12-30", 7)),
        ("2020-W01-3", ("2020-01-01", 1)),
        ("2020:03:14", ("2020-03-14", 1)),
        ("9999-12", ("9999-12-01", 31)),
        (20200314235959, ("2020-03-14", 1)),
    ],
)
def test_period_text_determines_its_precision(value, expected):
    assert parse_period(value) == expected


@pytest.mark.parametrize("text", ["2020w10", "10 WK 2020", "2020q5", "2020-02-30 00:00", "10:30"])
def test_invalid_date_or_non_iso_week_raises(text):
    with pytest.raises(lc.InputError, match="is not a date"):
        parse_period(text)


DAY_FORMATS = [
    "%F", "%F %T", "%FT%T%z", "%F %R %Z", "%Y%j", "%j/%Y", "%e %h %Y", "%d%m%Y", "%G-W%V-%u", "%c",
    "%Y %U %w", "%Y %W %a", "%A, %B %d, %Y", "%H:%M %d.%m.%Y", "%Y%m%d%H%M%S", "%d%b%Y:%X",
]  # fmt: skip


@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)))
def test_format_round_trip_gives_the_period_of_the_date(date):
    timestamp = datetime.datetime.combine(date, datetime.time(23, 30), datetime.UTC)
    frequencies = {"%G-%V": "W", "%Y-%W": "W", "%h %Y": "M", "%Y%m": "M", "%B %Y": "M", "%Y": "Y"}
    for date_format, frequency in (dict.fromkeys(DAY_FORMATS, "D") | frequencies).items():
        period = pd.Period(date, frequency)
        start, end = period.asfreq("D", "start"), period.asfreq("D", "end")
        expected = (str(start), end.ordinal - start.ordinal + 1)
        assert parse_period(timestamp.strftime(date_format), date_format) == expected, date_format


@pytest.mark.parametrize(
    ("value", "date_format"),
    [
        ("03/04/20", "%D"),
        ("03/04/20", "%x"),
        ("4/3/2020", "%-d/%-m/%Y"),
        ("2020-03-04 00:00:00+01", "%F %T%z"),
        ("2020-03-04 00:00:00.123456789 JST", "%F %T.%f %Z"),
        ("04MAR20:00:00:00", "%d%b%y"),
        ("2020-03-04", "%F %T"),
        (4032020, "%d%m%Y"),
        (datetime.date(2020, 3, 4), "%d/%m/%Y"),
    ],
)
def test_format_variants_give_one_day(value, date_format):
    assert parse_period(value, date_format) == ("2020-03-04", 1)


@pytest.mark.parametrize(
    ("date_format", "message"),
    [
        ("%s", "local date is unknown"),
        ("%d/%m", "exactly one year"),
        ("%H:%M", "exactly one year"),
        ("%Y-%M-%d", "a day but no month"),
        ("%Y-%M", "a minute but no hour"),
        ("%Y-%V", "ISO year"),
        ("%G-%m-%d", "ISO year"),
        ("%Y-%U", "Sunday"),
        ("%y-%W", "two-digit year"),
        ("%a %b %Y", "a weekday but no"),
        ("%Y-%m-%m", "%m twice"),
        ("%g-%V", "%g, which is not supported"),
        ("%C%y", "%C, which is not supported"),
        ("%Y%", "not supported"),
        ("dd/mm/yyyy", "is not known"),
    ],
)
def test_format_that_determines_no_period_raises(date_format, message):
    with pytest.raises(lc.InputError, match=message):
        parse_period("2020", date_format)


def test_day_366_of_a_common_year_raises():
    with pytest.raises(lc.InputError, match="does not fit"):
        parse_period("2021-366", "%Y-%j")


@pytest.mark.parametrize(
    ("value", "date_format"),
    [
        ("31/01/65", None),
        ("31JAN65:00:00:00", None),
        ("Jan-65", None),
        (650101, None),
        ("31/01/65", "%d/%m/%y"),
        ("01/31/65", "%D"),
        ("01/31/65", "%x"),
        ("31/01/65", "%d/%m/%Y"),
    ],
)
def test_ambiguous_century_raises_with_the_value_and_a_hint(value, date_format):
    with pytest.raises(lc.InputError, match=f"{value}'? at column 0, row 0.*%1900y"):
        parse_period(value, date_format)


@pytest.mark.parametrize("starts", [["01/01/85"], pd.to_datetime(["1985-01-01"])])
def test_two_digit_year_far_from_the_earlier_dates_raises(starts):
    with pytest.raises(lc.InputError, match="'01/01/24' at column 1.*1924 or 2024"):
        parse_columns(starts, ["01/01/24"], date_format="%d/%m/%y")


def test_inferred_century_is_stated_in_a_note():
    (spans,) = parse_columns(["31/12/98", None, "01/01/01"], date_format="%d/%m/%y")
    assert spans.starts[[0, 2]].tolist() == [10591, 11323]
    assert spans.notes[0].startswith("Read the two-digit years as 1998 to 2001.")


@pytest.mark.parametrize(
    ("text", "date_format", "expected"),
    [
        ("31/01/65", "%d/%m/%1900y", "1965-01-31"),
        ("31/01/05", "%d/%m/%1900y", "1905-01-31"),
        ("31/01/39", "%d/%m/%1940y", "2039-01-31"),
        ("31/01/40", "%d/%m/%1940y", "1940-01-31"),
        ("00-060", "%1900y-%j", "1900-03-01"),
    ],
)
def test_stated_century_is_used(text, date_format, expected):
    assert parse_period(text, date_format) == (expected, 1)


@pytest.mark.parametrize("text", ["01/02/2020", "01.02.2020 10:00", "1-2-2020"])
def test_formats_suggested_for_an_ambiguous_order_parse_the_value(text):
    with pytest.raises(lc.InputError, match="is ambiguous") as error:
        parse_period(text)
    formats = re.findall("date_format='(.*?)'", str(error.value))
    assert [parse_period(text, f)[0] for f in formats] == ["2020-02-01", "2020-01-02"]


def test_date_layouts_are_recognized():
    assert all(map(is_date_text, ["2020-11", "2020m11", "Nov 2020", "30.11.20", "30nov2020 10:00"]))
    assert not any(map(is_date_text, ["20201130", "2020-13", "wave 12", "1.5", "north"]))
    assert all(map(is_name_text, ["born", "wave5"]))
    assert not any(map(is_name_text, ["May 2020", "Sunday, March 1, 2020", "15"]))


def test_merge_matches_timestamp_text_with_dates():
    left = pd.DataFrame({"born": pd.to_datetime(["2020-03-14"])})
    for text in ("14MAR2020:00:00:00", "2020-03-14 00:00:00+01", "3/14/2020 12:00:00 AM"):
        merged = lc.strings.merge(left, pd.DataFrame({"born": [text]}), on={"born": 0})
        assert merged["match"].tolist() == ["exact"], text


def test_constructors_report_the_inferred_century():
    table = {"id": [1, 1], "time": ["01/01/20", "01/01/21"], "state": ["A", "B"]}
    options = {"id": "id", "unit": "year", "date_format": "%d/%m/%y"}
    for result in (
        lc.from_long(table, time="time", state="state", **options),
        lc.from_spells(table, start="time", end="time", state="state", **options),
        lc.events.from_table(table, event="state", **options),
    ):
        assert any("two-digit years as 2020 to 2021" in note for note in result.notes)


def test_order_of_the_columns_determines_the_century():
    table = {"id": [1], "old": ["01/01/85"], "new": ["01/01/24"], "state": ["A"]}
    options = {"id": "id", "state": "state", "unit": "year", "date_format": "%d/%m/%y"}
    assert lc.from_spells(table, start="old", end="new", **options).lengths.tolist() == [40]
    by_age = lc.from_spells(table, start="new", end="new", origin="old", **options)
    assert by_age.to_long().iloc[-1].tolist()[1:3] == [39, "A"]
    with pytest.raises(lc.InputError, match="1924 or 2024"):
        lc.from_spells(table, start="old", end="old", origin="new", **options)
