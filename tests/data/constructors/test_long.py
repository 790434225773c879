"""Sequences from one row for each person and time."""

import pandas as pd
import pytest

import lifecourse as lc
from tests.helpers import to_letters


def convert_rows(times, states, **options):
    return lc.from_long(
        {"id": [1] * len(times), "t": times, "s": list(states)},
        id="id",
        time="t",
        state="s",
        **options,
    )


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["t3", "t1", "t2"], "BCA"),
        (["t4", "t1", "t2"], "BC.A"),
        ([2001, 2002, 2005], "AB..C"),
        ([2000, 2002, 2006], "AB.C"),
        (["10", "8", "9"], "BCA"),
        ([15.0, 15.083, 15.25], "AB.C"),
        ([202011, 202012, 202102], "AB.C"),
        (["Jan.00", "Nov.99", "Dec.99"], "BCA"),
        (["2020-01-31", "2020-02-29", "2020-04-30"], "AB.C"),
        (["2020Q4", "2021q1", "Q3 2021"], "AB.C"),
        (pd.to_datetime(["2019-07-01", "2020-07-01", "2022-07-01"]), "AB.C"),
        (pd.to_datetime(["2020-01-06", "2020-01-13", "2020-01-27"]), "AB.C"),
        (pd.Categorical(["late", "early", "mid"], ["early", "mid", "late"], ordered=True), "BCA"),
    ],
)
def test_times_are_sorted_and_skipped_times_are_missing(times, expected):
    assert to_letters(convert_rows(times, "ABC")) == [expected]


def test_invalid_times_raise_with_their_location():
    with pytest.raises(lc.InputError, match="Two states for id 1 at time 2001"):
        convert_rows([2001, 2001], "AB")
    with pytest.raises(lc.InputError, match="unit='month'"):
        convert_rows(["2020-01-14", "2021-03-20", "2022-02-02"], "ABC")
    assert to_letters(
        convert_rows(["2020-01-14", "2021-03-20", "2022-02-02"], "ABC", unit="year")
    ) == ["ABC"]
    with pytest.raises(lc.LimitError, match="9999 at row 4"):
        convert_rows([2001, 2002, 2003, 9999], "ABCD")
    with pytest.raises(lc.InputError, match="'early' at row 1"):
        convert_rows(["early", "late"], "AB")


def test_only_constant_columns_become_covariates():
    table = {
        "id": [2, 1, 2, 1],
        "t": [1, 1, 2, 2],
        "s": list("ABAB"),
        "sex": ["f", None, "f", "m"],
        "pay": [1, 2, 3, 4],
    }
    seqs = lc.from_long(table, id="id", time="t", state="s")
    assert seqs.covariates.to_dict() == {"sex": {1: "m", 2: "f"}}
    assert "'pay'" in seqs.notes[0]
    with pytest.raises(lc.InputError, match="differs between the rows of id 1, 2"):
        lc.from_long(table, id="id", time="t", state="s", weights="pay")
