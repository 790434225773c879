"""Writing tables: what each format converts, and how failures are reported."""

import datetime
import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import lifecourse as lc
from lifecourse.cli import main
from lifecourse.io.writer import validate_output_format
from lifecourse.io.writers import delimited

SUFFIXES = ["csv", "tsv", "csv.gz", "parquet", "dta"]


def write_stata(directory, columns):
    """Write `columns`, and return the stored values and the metadata as ReadStat sees them."""
    lc.write_table(pd.DataFrame(columns), directory / "output.dta")
    return pyreadstat.read_dta(directory / "output.dta", disable_datetime_conversion=True)


def test_stata_names_are_valid_and_unique(tmp_path):
    expected = {
        "a b": "a_b_2",
        "a_b": "a_b",
        "a.b": "a_b_3",
        "end": "end",
        "class": "class",
        "größe": "größe",
        "आयु": "आयु",
        "m²": "m_",
        "_merge": "_merge",
        "_n": "v_n",
        "if": "vif",
        "str8": "vstr8",
        "2001": "v2001",
        "": "v",
        "x" * 33: "x" * 32,
        "x" * 34: "x" * 30 + "_2",
    }
    table, metadata = write_stata(tmp_path, {name: [1] for name in expected})
    assert table.columns.tolist() == list(expected.values())
    assert [label or "" for label in metadata.column_labels] == list(expected)


@pytest.mark.parametrize(
    ("value", "stata_type"),
    [
        (100, "int8"),
        (101, "int16"),
        (-128, "int16"),
        (32_741, "int32"),
        (2**31 - 1, "double"),
        (-(2**31), "double"),
        (2**53 - 1, "double"),
        (2**53, "string"),
        (-(2**63), "string"),
    ],
)
def test_stata_integer_type_excludes_missing_codes(tmp_path, value, stata_type):
    table, metadata = write_stata(tmp_path, {"x": pd.array([value, None], dtype="Int64")})
    assert metadata.readstat_variable_types["x"] == stata_type
    assert int(table["x"][0]) == value


@pytest.mark.parametrize(
    ("values", "display_format", "expected"),
    [
        (np.array(["1960-01-03"], "M8[s]"), "%td", 2),
        (np.array(["1960-01-01T00:00:02"], "M8[ns]"), "%tc", 2000),
        (pd.DatetimeIndex(["1960-01-03"], tz="Asia/Tokyo"), "%td", 2),
        ([datetime.date(1960, 1, 3)], "%td", 2),
        (pd.array([datetime.date(1960, 1, 3)], pd.ArrowDtype(pa.date32())), "%td", 2),
        (pd.Categorical([pd.Period("1960-03")]), "%tm", 2),
        ([pd.Period("1960Q3")], "%tq", 2),
        ([pd.Period("1961Q1", "2Q")], "%th", 2),
        ([pd.Period("1962")], "%ty", 1962),
        ([pd.Timedelta(minutes=2)], "%10.0g", 120),
        ([Decimal("1.10")], "%10.0g", 1.1),
        ([Decimal("0.12345678901234567891")], "%22s", "0.12345678901234567891"),
    ],
)
def test_stata_display_format_matches_type(tmp_path, values, display_format, expected):
    table, metadata = write_stata(tmp_path, {"x": values})
    assert (metadata.original_variable_types["x"], table["x"][0]) == (display_format, expected)


def test_stata_variable_label_records_time_zone_and_unit(tmp_path):
    columns = {"at": pd.DatetimeIndex(["2020-01-01"], tz="Asia/Tokyo"), "wait": pd.Timedelta(0)}
    assert write_stata(tmp_path, columns)[1].column_labels == ["at (Asia/Tokyo)", "wait (seconds)"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([np.inf], "as missing"),
        ([1e308], "as missing"),
        ([pd.Timestamp("2020-01-01 00:00:00.000000001")], "milliseconds"),
        ([pd.Timestamp("2020-10-25 00:30Z").tz_convert("Europe/Berlin")], "clocks go back"),
    ],
)
def test_stata_writer_warns_when_a_value_changes(tmp_path, values, message):
    with pytest.warns(lc.LifecourseWarning, match=f"column 'x'.*{message}"):
        write_stata(tmp_path, {"x": values})


def test_stata_writer_rejects_null_character(tmp_path):
    with pytest.raises(lc.InputError, match="Row 2 of the column 'x'"):
        write_stata(tmp_path, {"x": ["a", "b\0c"]})


def test_parquet_keeps_types_of_object_columns(tmp_path):
    columns = {
        "integer": [1, None],
        "boolean": [True, None],
        "date": [datetime.date(2020, 1, 1), None],
        "decimal": [Decimal("1.10"), None],
        "list": [[1, 2], None],
    }
    table = pd.DataFrame(columns | {"mixed": [1, "a"]}, dtype=object)
    lc.write_table(table, tmp_path / "output.parquet")
    actual = pq.read_table(tmp_path / "output.parquet")
    assert actual.to_pydict() == columns | {"mixed": ["1", "a"]}
    assert pa.types.is_integer(actual["integer"].type)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_unusual_columns_and_empty_tables_are_written(tmp_path, suffix):
    columns = {
        "list": [[1], [2, 3]],
        "none": [None, None],
        "interval": pd.cut([1, 2], 2),
        "sparse": pd.arrays.SparseArray([0, 1]),
        "complex": [1j, 2],
        "time": [datetime.time(8), None],
        "no_categories": pd.Categorical([None, None]),
        "no_dates": pd.to_datetime([None, None]),
    }
    path = tmp_path / f"output.{suffix}"
    lc.write_table(pd.DataFrame(columns).iloc[:0], path)
    lc.write_table(pd.DataFrame(columns), path)
    assert lc.read_table(path).shape == (2, len(columns))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz"])
@pytest.mark.parametrize("text", ["größe", "a,b\t", 'a"b', "a\nb", " =1 ", ""])
def test_large_and_small_delimited_files_have_same_bytes(tmp_path, monkeypatch, suffix, text):
    table = pd.DataFrame(
        {
            "a,b": [text, None],
            "integer": pd.array([None, 2**64 - 1], dtype="UInt64"),
            "float": [1e-7, 1.0],
            "boolean": [True, False],
            "time": pd.to_datetime(["2020-01-01 10:00", None]),
            "none": [None, None],
        }
    )
    contents = []
    for min_cell_count in (0, 1000):
        monkeypatch.setattr(delimited, "_MIN_ARROW_CELLS", min_cell_count)
        lc.write_table(table, tmp_path / f"output.{suffix}")
        content = (tmp_path / f"output.{suffix}").read_bytes()
        contents.append(gzip.decompress(content) if suffix.endswith("gz") else content)
    assert contents[0] == contents[1]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("row_count", [500, 100_000])
def test_write_failure_raises_one_error_and_keeps_old_file(tmp_path, suffix, row_count):
    """A limit on the size of files makes `write` fail as on a full disk."""
    resource = pytest.importorskip("resource")
    path = tmp_path / f"output.{suffix}"
    path.write_text("old")
    table = pd.DataFrame(np.random.default_rng(0).integers(10**6, size=(row_count, 2)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(lc.LifecourseError, match=f"Cannot write .*{path.name}"):
            lc.write_table(table, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_invalid_unicode_raises(tmp_path, suffix):
    with pytest.raises(lc.InputError, match="not valid Unicode"):
        lc.write_table(pd.DataFrame({"x": ["a\udcfc"]}, dtype=object), tmp_path / f"a.{suffix}")


def test_index_named_like_a_column_raises(tmp_path):
    with pytest.raises(lc.InputError, match="Several columns are named 'id'"):
        lc.write_table(pd.DataFrame({"id": [1]}).rename_axis("id"), tmp_path / "output.csv")


def test_output_format_is_validated_without_writing(tmp_path):
    validate_output_format(tmp_path / "output.TSV.gz")
    with pytest.raises(lc.InputError, match="format of .*output.sav"):
        validate_output_format(tmp_path / "output.sav")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shape", ["wide", "long", "spells", "strings"])
def test_convert_keeps_column_types_and_category_order(tmp_path, shape):
    levels = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    covariates = pd.DataFrame(
        {
            "children": pd.array([2**60, None], dtype="Int64"),
            "married": pd.array([True, None]),
            "education": pd.array(["high", "low"], dtype=levels),
            "birth": [datetime.date(1980, 1, 31), None],
            "interview": pd.DatetimeIndex(["2020-01-01", None], tz="Europe/Berlin"),
        }
    )
    input_path = tmp_path / "input.parquet"
    output_path = tmp_path / "output.parquet"
    covariates.assign(id=[1, 2], t1=covariates["education"]).to_parquet(input_path)
    arguments = ["convert", input_path, "--columns", "t1", "--to", shape, "--out", output_path]
    assert not main(list(map(str, arguments)))
    names = list(covariates)
    assert pq.read_table(output_path, columns=names).to_pydict() == (
        pq.read_table(input_path, columns=names).to_pydict()
    )
    actual = lc.read_table(output_path)
    assert actual[names].dtypes.equals(lc.read_table(input_path)[names].dtypes)
    if shape != "strings":
        states = actual["t1" if shape == "wide" else "state"]
        assert states.cat.categories.tolist() == ["low", "mid", "high"]


@pytest.mark.parametrize("dtype", ["float32", "Float32"])
def test_float32_is_written_to_csv_with_its_own_precision(tmp_path, dtype):
    lc.write_table(pd.DataFrame({"weight": [0.1, 2.7]}, dtype=dtype), tmp_path / "output.csv")
    assert (tmp_path / "output.csv").read_text().split() == ["weight", "0.1", "2.7"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".dta"])
def test_half_years_keep_their_six_months(tmp_path, suffix):
    half_years = pd.period_range("2020-01", periods=2, freq="2Q")
    table = pd.DataFrame({"id": 1, "start": half_years, "end": half_years, "state": ["A", "B"]})
    path = tmp_path / f"output{suffix}"
    lc.write_table(table, path)
    sequences = lc.from_spells(
        lc.read_table(path), id="id", start="start", end="end", state="state", unit="month"
    )
    assert sequences.to_strings(form="spells")[1] == "(A,6)-(B,6)"
