"""`read_table` returns what `write_table` wrote, for each format and column type.

What the formats cannot represent:

Parquet
    Periods, which become their text. Seconds are stored as milliseconds, or as dates if all are
    midnights.
Stata
    The difference between empty and missing text; trailing spaces, which are written but not read.
    Booleans become 0 and 1, integers from 2^53 text, daily periods dates, weekly periods text,
    annual periods numbers, and
    durations seconds. A time zone is dropped and the local time kept. Categories keep their order,
    but not the flag `ordered`; unused ones are written but not read. test_writer.py covers the
    changes that cause a warning: infinite values, fractions of a millisecond, repeated local times.
CSV and TSV
    Any type but numbers and text: the others become text, which is parsed here. The order of
    categories. The difference between blank and missing text, or between numbers and a column of
    text that looks like numbers, such as years, which needs `text=`.
"""

import datetime
from dataclasses import dataclass

import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import lifecourse as lc

SUFFIXES = ["csv", "tsv", "csv.gz", "tsv.gz", "parquet", "dta"]
ROW_COUNT = 4
LEVELS = ["low", "mid", "high", "=très haut"]
TIME_ZONES = ["UTC", "Europe/Berlin", "America/St_Johns", "Asia/Kolkata"]
NAME_PREFIXES = ["x", "größe", "年齢", "возраст", "आयु"]


@dataclass(frozen=True)
class ColumnType:
    """A dtype, and strategies for its values in general and within Stata's limits."""

    dtype: object
    values: st.SearchStrategy
    stata_values: st.SearchStrategy | None = None
    is_nullable: bool = True


def build_timestamp_type(unit, first_year, last_year):
    datetimes = st.datetimes(
        datetime.datetime(first_year, 1, 1), datetime.datetime(last_year, 12, 31)
    )
    timestamps = datetimes.map(lambda value: pd.Timestamp(value).as_unit(unit))
    values = timestamps
    if unit == "ns":
        values = st.builds(
            lambda time, count: time + pd.Timedelta(count), values, st.integers(0, 999)
        )
    return ColumnType(f"M8[{unit}]", values, timestamps.map(lambda time: time.as_unit("ms")))


def build_zoned_type(zone):
    seconds = st.integers(0, 2**31).map(lambda count: pd.Timestamp(count, unit="s", tz=zone))
    unambiguous = seconds.filter(
        lambda time: time.tz_localize(None).tz_localize(zone, ambiguous="NaT") is not pd.NaT
    )
    return ColumnType(pd.DatetimeTZDtype("us", zone), seconds, unambiguous)


DATES = st.dates(datetime.date(1000, 1, 8), datetime.date(9998, 12, 31))
TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)
LONG_TEXTS = st.builds(str.__mul__, st.sampled_from("xé語"), st.sampled_from([1, 700, 2045, 2046]))
SUSPICIOUS_TEXTS = st.sampled_from(
    [
        "=1+1",
        "'=A1",
        "@x",
        "-",
        "+1",
        "-2.5",
        "007",
        "1e5",
        "1,5",
        "NA",
        "True",
        '"',
        "a\r\nb",
        "\rb",
    ]
)
COLUMN_TYPES = {
    "int8": ColumnType("int8", st.integers(-128, 127), is_nullable=False),
    "int32": ColumnType("int32", st.integers(-(2**31), 2**31 - 1), is_nullable=False),
    "int64": ColumnType("int64", st.integers(-(2**63), 2**63 - 1), is_nullable=False),
    "nullable_int16": ColumnType("Int16", st.integers(-(2**15), 2**15 - 1)),
    "nullable_int64": ColumnType("Int64", st.integers(-(2**63), 2**63 - 1)),
    "nullable_uint64": ColumnType("UInt64", st.integers(0, 2**64 - 1)),
    "boolean": ColumnType("bool", st.booleans(), is_nullable=False),
    "nullable_boolean": ColumnType("boolean", st.booleans()),
    "float": ColumnType("float64", st.floats(allow_nan=False), st.floats(-8e307, 8e307)),
    "float32": ColumnType("float32", st.floats(allow_nan=False, allow_infinity=False, width=32)),
    "nullable_float": ColumnType("Float64", st.floats(-1e300, 1e300)),
    "date": ColumnType("M8[s]", DATES.map(pd.Timestamp)),
    **{f"time_{unit}": build_timestamp_type(unit, 1000, 9999) for unit in ("s", "ms", "us")},
    "time_ns": build_timestamp_type("ns", 1678, 2261),
    **{f"zone_{index}": build_zoned_type(zone) for index, zone in enumerate(TIME_ZONES)},
    **{
        f"period_{unit}": ColumnType(f"period[{unit}]", st.builds(pd.Period, DATES, st.just(unit)))
        for unit in "DWMQY"
    },
    "duration": ColumnType(
        "m8[s]", st.integers(-(10**9), 10**9).map(lambda n: pd.Timedelta(n, "s"))
    ),
    "category": ColumnType(pd.CategoricalDtype(LEVELS, ordered=True), st.sampled_from(LEVELS)),
    "text": ColumnType("str", TEXTS.filter(str.strip)),
    "long_text": ColumnType("str", LONG_TEXTS),
    "suspicious_text": ColumnType("str", SUSPICIOUS_TEXTS),
}


@st.composite
def generate_tables(draw, suffix):
    columns = {"id": range(ROW_COUNT)}
    for type_name, column_type in COLUMN_TYPES.items():
        values = column_type.values
        if suffix == "dta" and column_type.stata_values is not None:
            values = column_type.stata_values
        if column_type.is_nullable:
            values |= st.none()
        name = f"{draw(st.sampled_from(NAME_PREFIXES))}_{type_name}"
        columns[name] = pd.Series([draw(values) for _ in range(ROW_COUNT)], dtype=column_type.dtype)
    return pd.DataFrame(columns)


def get_values(column, convert=lambda value: value):
    return [None if pd.isna(value) else convert(value) for value in column.tolist()]


def assert_parquet_column_equal(actual, expected):
    if isinstance(expected.dtype, pd.PeriodDtype):
        assert get_values(actual) == get_values(expected, str)
        return
    assert get_values(actual) == get_values(expected)
    if expected.dtype == "M8[s]":
        is_date = expected.count() and expected.dt.normalize().equals(expected)
        assert actual.dtype == ("M8[s]" if is_date else "M8[ms]")
    else:
        assert actual.dtype == expected.dtype


def assert_stata_column_equal(actual, expected):
    expected_values = get_values(expected)
    if expected.dtype.kind in "iu" and any(abs(value or 0) >= 2**53 for value in expected_values):
        expected_values = get_values(expected, str)
    elif expected.dtype.kind == "M":
        expected_values = get_values(expected.dt.tz_localize(None))
    elif expected.dtype.kind == "m":
        expected_values = get_values(expected.dt.total_seconds())
    elif expected.dtype == "period[D]":
        expected_values = get_values(expected.dt.to_timestamp())
    elif expected.dtype == "period[Y-DEC]":
        expected_values = get_values(expected, lambda period: period.year)
    elif expected.dtype == "period[W-SUN]":
        expected_values = get_values(expected, str)
    elif expected.dtype == "str":
        expected_values = get_values(expected.str.rstrip(" "))
    elif expected.dtype == "category":
        assert actual.cat.categories.tolist() == [x for x in LEVELS if x in expected_values]
    assert get_values(actual) == expected_values


def assert_delimited_column_equal(actual, expected):
    parsers = {
        "i": int,
        "u": int,
        "f": float,
        "b": {"True": True, "False": False}.get,
        "M": pd.Timestamp,
        "m": pd.Timedelta,
    }
    if expected.dtype.kind not in parsers:
        assert get_values(actual) == get_values(expected, str)
        return
    values = get_values(actual, parsers[expected.dtype.kind])
    if expected.dtype == "float32":  # written with the fewest digits that identify a float32
        values = get_values(pd.Series(values, dtype="float32"))
    assert values == get_values(expected)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=12, phases=[Phase.generate])  # shrinking 35 columns takes minutes
@given(data=st.data())
def test_every_column_type_round_trips(tmp_path, suffix, data):
    expected = data.draw(generate_tables(suffix))
    path = tmp_path / f"output.{suffix}"
    lc.write_table(expected, path)
    actual = lc.read_table(
        path, text=[name for name in expected if name.endswith(("text", "period_Y"))]
    )
    assert actual.columns.tolist() == expected.columns.tolist()
    assertions = {"parquet": assert_parquet_column_equal, "dta": assert_stata_column_equal}
    assert_column_equal = assertions.get(suffix, assert_delimited_column_equal)
    for name in expected:
        assert_column_equal(actual[name], expected[name])
