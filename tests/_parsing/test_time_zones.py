"""Every source of zoned times keeps its local date."""

import datetime
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lifecourse as lc
from lifecourse._parsing.dates import to_local_timestamps
from lifecourse._parsing.frames import to_dataframe

MONTHS = ["2020-03", "2020-04", "2020-05"]
# The clocks change in March, so the UTC offsets differ. In UTC each time is in another month.
TIMES_BY_ZONE = {
    "Europe/Berlin": [datetime.datetime(2020, month, 1) for month in (3, 4, 5)],
    "America/New_York": [datetime.datetime(2020, m, d, 23) for m, d in ((3, 31), (4, 30), (5, 31))],
}
CONVERTERS = {
    "list": list,
    "fixed offsets": lambda times: [t.astimezone(datetime.timezone(t.utcoffset())) for t in times],
    "text": lambda times: [time.isoformat() for time in times],
    "object": lambda times: pd.Series(times, dtype=object),
    "pandas": pd.Series,
    "categorical": lambda times: pd.Series(times).astype("category"),
    "arrow-backed pandas": lambda times: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(times))),
    "polars": lambda times: pl.from_arrow(pa.array(times)),
    "arrow": pa.array,
    "arrow dictionary": lambda times: pa.array(times).dictionary_encode(),
}


@pytest.fixture(params=TIMES_BY_ZONE)
def times(request):
    return [time.replace(tzinfo=ZoneInfo(request.param)) for time in TIMES_BY_ZONE[request.param]]


def assert_local_months(table):
    columns = {"id": "id", "state": "state", "unit": "month"}
    for sequences in (
        lc.from_long(table, time="time", **columns),
        lc.from_spells(table, start="time", end="time", **columns),
    ):
        assert list(map(str, sequences.times)) == MONTHS
    assert "months since 2020-03" in repr(lc.events.from_table(table, event="state", unit="month"))


def make_table(times):
    return {"id": [1, 1, 1], "time": times, "state": ["A", "B", "C"]}


@pytest.mark.parametrize("source", CONVERTERS)
def test_column_keeps_local_date(times, source):
    assert_local_months(make_table(CONVERTERS[source](times)))


def test_arrow_polars_and_parquet_tables_keep_local_date(times, tmp_path):
    table = pa.table(make_table(times))
    pl.from_arrow(table).write_parquet(tmp_path / "input.parquet")
    for source in (table, pl.from_arrow(table), lc.read_table(tmp_path / "input.parquet")):
        assert_local_months(source)


def test_equal_instants_in_different_zones_keep_their_local_dates():
    berlin = datetime.datetime(2020, 4, 1, tzinfo=ZoneInfo("Europe/Berlin"))
    tokyo = datetime.datetime(2020, 5, 1, tzinfo=ZoneInfo("Asia/Tokyo"))
    assert_local_months(make_table([berlin.astimezone(datetime.UTC), berlin, tokyo]))


@pytest.mark.parametrize("source", ["list", "polars", "arrow"])
def test_per_person_bound_keeps_local_date(times, source):
    spells = {"id": [1], "start": ["2020-01"], "end": ["2020-12"], "state": ["A"]}
    until = CONVERTERS[source](times[1:2])
    sequences = lc.from_spells(
        spells, id="id", start="start", end="end", state="state", until=until
    )
    assert str(sequences.times[-1]) == "2020-04"


@pytest.mark.parametrize("source", CONVERTERS)
def test_local_timestamps_drop_the_zone_without_converting(times, source):
    column = to_dataframe({"time": CONVERTERS[source](times)})["time"]
    assert to_local_timestamps(column).tolist() == [time.replace(tzinfo=None) for time in times]
