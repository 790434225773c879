"""Sequences from one row for each spell."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from tests.helpers import to_letters


def convert_spells(*rows, **options):
    table = pd.DataFrame(rows, columns=["state", "start", "end"]).assign(id=1, born="2000-01-31")
    return lc.from_spells(table, id="id", start="start", end="end", state="state", **options)


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (["2020-11-01", "2020-12-31", "2021-01-01", "2021-02-28"], {}),
        ([202011, 202012, 202101, 202102], {}),
        ([20201101, 20201231, 20210101, 20210228], {}),
        (["01/11/2020", "31/12/2020", "01/01/2021", "28/02/2021"], {}),
        (["11/1/2020", "12/31/2020", "1/1/2021", "2/28/2021"], {}),
        (["1.11.2020", "31.12.2020", "1.1.2021", "28.2.2021"], {}),
        (["01nov2020", "Dec 31, 2020", "1st January 2021", "2021-02-28T23:59:00"], {}),
        (["2020m11", "12/2020", "Jan 2021", "2021-02"], {}),
        (["01/11/20", "01/12/20", "01/01/21", "01/02/21"], {"date_format": "%d/%m/%y"}),
        ([44136, 44196, 44197, 44255], {"date_format": "excel"}),
        ([22220, 22280, 22281, 22339], {"date_format": "stata"}),
        ([1451, 1452, 1453, 1454], {"date_format": "cmc"}),
        (pd.to_datetime(["2020-11-01", "2020-12-31", "2021-01-01", "2021-02-28"]), {}),
        (
            [datetime.date(2020, 11, 1), datetime.date(2021, 1, 1), "2021-01-01", "2021-03-01"],
            {"end_included": False},
        ),
    ],
)
def test_each_date_format_gives_the_same_months(times, options):
    seqs = convert_spells(("A", *times[:2]), ("B", *times[2:]), unit="month", **options)
    assert to_letters(seqs) == ["AABB"]
    assert seqs.times[0] == pd.Period("2020-11")


@pytest.mark.parametrize(
    ("rows", "options", "pattern"),
    [
        (
            [("A", 1, 4), ("B", 3, 6)],
            {},
            r"A from 1 to 4 \(row 1, id 1\) and B from 3 to 6 \(row 2",
        ),
        ([("A", 1, 3), ("B", 3, 5)], {}, "end_included=False"),
        ([("A", 1, 3), ("B", 1, 3)], {"overlap": "latest"}, "start and end together"),
        ([("A", 1, 3), ("B", 2, 4), ("C", 5, 5)], {"overlap": ["C"]}, "lists neither"),
        ([("B", 5, 3)], {}, "ends before it starts: B from 5 to 3"),
        ([("A", 1, 2), ("B", 3, None)], {}, "no end: B from 3.*until="),
        ([("A", "01/02/2020", "03/04/2020")], {"unit": "month"}, "ambiguous.*date_format"),
        ([("A", "13/02/2020", "03/14/2020")], {"unit": "month"}, "another order"),
        ([("A", "2020-02-30", "2020-03-01")], {"unit": "month"}, "'2020-02-30' at row 1"),
        ([("A", "2020-01-15", "2020-03-01")], {}, "need a unit"),
        (
            [("A", "2019-01-01", "2019-12-31"), ("B", "2020-01-01", "9999-12-31")],
            {"unit": "month"},
            "B from 2020-01-01 to 9999-12-31",
        ),
        ([("A", 2001, 2004), ("B", 2005, 9999)], {}, "B from 2005 to 9999"),
        ([("A", 202001, 999912)], {}, "A from 202001 to 999912"),
        ([("A", 44136, 44196)], {"unit": "month"}, "look like day numbers"),
        ([("A", 1, 9e12)], {}, "latest is A from 1"),
    ],
)
def test_invalid_spells_raise_with_cause_and_hint(rows, options, pattern):
    with pytest.raises(lc.LifecourseError, match=pattern):
        convert_spells(*rows, **options)


def test_overlap_end_and_unit_options():
    nested = ("E", "2020-01", "2020-08"), ("J", "2020-03", "2020-04")
    assert (
        to_letters(convert_spells(*nested, overlap=["J", "E"]))
        == to_letters(convert_spells(*nested, overlap="latest"))
        == ["EEJJEEEE"]
    )
    assert (
        convert_spells(*nested, overlap="combine").to_strings(form="spells")[1]
        == "(E,2)-(E+J,2)-(E,4)"
    )
    assert to_letters(convert_spells(("A", 1, 3), ("B", 3, 5), end_included=False)) == ["AABB"]
    assert to_letters(convert_spells(("A", 0, 0), ("B", 3, None), until=4)) == ["A..BB"]
    assert convert_spells(("A", 2001, 2004), unit="year").times.tolist() == [2001, 2002, 2003, 2004]
    assert convert_spells(("A", 1, 120), unit="month").lengths[1] == 120
    assert to_letters(convert_spells(("A", "2020-01", "9999-12"), until="2020-03")) == ["AAA"]
    assert to_letters(
        convert_spells(("A", 16, 16.5), ("B", 16.5, 17.25), date_format="age", unit="quarter")
    ) == ["AABBB"]
    assert convert_spells(("A", "2021-01-03", "2021-01-04"), unit="week").times.tolist() == list(
        pd.period_range("2021-01-03", periods=2, freq="W")
    )


@pytest.mark.parametrize(("rule", "expected"), [("longest", "B"), ("first", "A"), ("last", "C")])
def test_within_period_selects_one_of_several_states(rule, expected):
    rows = (
        ("A", "2020-01-01", "2020-01-12"),
        ("B", "2020-01-13", "2020-01-20"),
        ("B", "2020-01-22", "2020-01-27"),
        ("C", "2020-01-28", "2020-01-31"),
    )
    seqs = convert_spells(*rows, unit="month", within_period=rule)
    assert to_letters(seqs) == [expected]
    assert (seqs.audit.shared_periods, seqs.audit.gaps) == (1, 1)


def test_origin_column_sets_time_zero_and_audit_counts_spells():
    rows = (
        ("X", "1999-01-01", "1999-02-01"),
        ("A", "1999-12-01", "2000-02-28"),
        ("B", "2000-02-29", None),
        ("B", "2000-03-05", "2000-03-09"),
    )
    seqs = convert_spells(*rows, unit="month", origin="born", until="2000-04-29")
    assert (to_letters(seqs), seqs.times.tolist()) == (["ABB"], [0, 1, 2])
    assert vars(seqs.audit) == {
        "spells": 4,
        "open": 1,
        "cut": 1,
        "outside": 1,
        "empty": 0,
        "overlapped": 2,
        "gaps": 0,
        "shared_periods": 0,
    }


@given(
    rows=st.lists(
        st.tuples(
            st.integers(0, 2), st.sampled_from("ABC"), st.integers(0, 400), st.integers(0, 150)
        ),
        min_size=1,
        max_size=12,
    ),
    unit=st.sampled_from(["day", "week", "month", "quarter", "year"]),
    rule=st.sampled_from(["longest", "first", "last"]),
)
def test_rasterized_spells_equal_daily_oracle(rows, unit, rule):
    days = pd.date_range("2019-11-20", periods=560)
    table = pd.DataFrame(
        [(id, state, days[start], days[start + length]) for id, state, start, length in rows],
        columns=["id", "state", "start", "end"],
    )
    options = {"unit": unit, "overlap": list("ABC"), "within_period": rule, "states": list("ABC")}
    seqs = lc.from_spells(table, id="id", start="start", end="end", state="state", **options)
    actual = seqs.to_wide()
    select_state = {
        "longest": lambda states: max(states, key=states.count),
        "first": lambda states: states[0],
        "last": lambda states: states[-1],
    }[rule]
    for person, person_spells in table.groupby("id"):
        daily_states = pd.Series(np.nan, days, object)
        for spell in person_spells.sort_values("state", ascending=False).itertuples():
            daily_states[spell.start : spell.end] = spell.state
        daily_states = daily_states.dropna()
        periods = daily_states.index.to_period(unit[0].upper())
        expected = daily_states.groupby(periods).agg(lambda states: select_state(states.tolist()))
        assert actual.loc[person].dropna().to_dict() == expected.to_dict()
