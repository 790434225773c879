from datetime import date, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import lifecourse as lc


@pytest.fixture
def read_arrow(tmp_path):
    """Return a function that reads columns from a file that has no pandas metadata."""

    def save_and_read(**columns):
        parquet.write_table(pa.table(columns), tmp_path / "data.parquet", row_group_size=2)
        return lc.read_table(tmp_path / "data.parquet")

    return save_and_read


@pytest.mark.parametrize(
    ("values", "arrow_type", "dtype"),
    [
        ([2**62 + 1, None, 3], pa.int64(), "Int64"),
        ([2**64 - 1, None, 3], pa.uint64(), "UInt64"),
        ([1, None, 3], pa.int8(), "Int8"),
        ([1, 2, 3], pa.int32(), "int32"),
        ([True, None, False], pa.bool_(), "boolean"),
        ([True, True, False], pa.bool_(), "bool"),
    ],
)
def test_integers_and_booleans_keep_their_type(read_arrow, values, arrow_type, dtype):
    actual = read_arrow(x=pa.array(values, arrow_type))["x"]
    pd.testing.assert_series_equal(actual, pd.Series(values, dtype=dtype, name="x"))


def test_dates_time_zones_and_category_order_are_preserved(read_arrow):
    timestamp = datetime(2020, 3, 1, tzinfo=ZoneInfo("Europe/Berlin"))
    levels = ["low", "mid", "high"]
    table = read_arrow(
        day=[date(1965, 6, 1), None, date(9999, 12, 31)],
        timestamp=[timestamp, None, timestamp],
        level=pa.DictionaryArray.from_arrays(pa.array([2, None, 0]), levels, ordered=True),
    )
    assert table["day"].tolist() == [datetime(1965, 6, 1), pd.NaT, datetime(9999, 12, 31)]
    assert table["timestamp"][0].isoformat() == "2020-03-01T00:00:00+01:00"
    assert table["level"].dtype == pd.CategoricalDtype(levels, ordered=True)


def test_nullable_columns_serve_as_states_times_and_covariates(read_arrow):
    table = read_arrow(
        id=[1, 2, 3], t1=[1, None, 2], t2=[2, 2, None], children=[0, None, 2], x=[True, None, False]
    )
    sequences = lc.from_wide(table, "t1:t2")
    assert sequences.to_strings().tolist() == ["1-2", ".-2", "2"]
    assert sequences.covariates["children"].isna().tolist() == [False, True, False]
    spells = read_arrow(id=[1, 2], start=[1, 2], end=[2, None], state=[5, 6], x=[True, None])
    sequences = lc.from_spells(spells, id="id", start="start", end="end", state="state", until=3)
    assert sequences.to_strings().tolist() == ["5-5", ".-6-6"]


def test_named_index_becomes_a_column(read_content):
    table = pd.DataFrame({"id": [7, 8], "x": pd.array([1, 2], "Int16")})
    assert read_content(table.set_index("id").to_parquet(), "a.parquet").equals(table)


def test_thread_pool_is_bypassed_under_a_lower_thread_limit(read_arrow, monkeypatch):
    use_threads_values = []
    read = parquet.ParquetFile.read

    def record_use_threads(self, **options):
        use_threads_values.append(options["use_threads"])
        return read(self, **options)

    monkeypatch.setattr(parquet.ParquetFile, "read", record_use_threads)
    monkeypatch.setattr(pa, "cpu_count", lambda: 4)
    for thread_count in (1, 4):
        monkeypatch.setenv("LIFECOURSE_THREADS", str(thread_count))
        read_arrow(x=[1])
    assert use_threads_values == [False, True]
