"""Reading R files. make_files.R writes the inputs."""

import datetime
import gzip
import time
from pathlib import Path

import pandas as pd
import pytest

import lifecourse as lc
from lifecourse._parsing.table_metadata import get_reader_notes
from lifecourse.io.statistical.r_colors import convert_r_color

DIRECTORY = Path(__file__).parent


def read_object(name, **options):
    return lc.read_table(DIRECTORY / "column_classes.rda", sheet=name, **options)


def get_values(column):
    return [None if pd.isna(value) else value for value in column.tolist()]


def get_texts(column):
    return [None if value is None else str(value) for value in get_values(column)]


def get_notes(table):
    return "\n".join(get_reader_notes(table.attrs))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("berlin", ["2020-01-01 00:00:00", "2020-07-01 00:00:00", None]),
        ("unknown_zone", ["2020-01-01 00:00:00", "2020-07-01 00:00:00", None]),
        ("components", ["1965-06-01 23:30:15", "2020-07-01 00:00:00", None]),
        ("integer_date", ["1970-01-01 00:00:00", "1971-01-01 00:00:00", None]),
        ("infinite_date", ["1970-01-01 00:00:00", None, None]),
        ("distant_date", ["9999-12-31 00:00:00", None, None]),
        ("infinite_time", ["1970-01-01 09:00:00", None, None]),
        ("month", ["2020-01", "2020-12", None]),
    ],
)
def test_dates_are_read_in_the_column_time_zone(name, expected):
    assert get_texts(read_object("times")[name]) == expected


def test_durations_and_times_of_day_are_not_dates():
    table = read_object("times")
    assert get_values(table["duration"]) == [1.5, 2, None]
    assert "'duration' as numbers of weeks" in get_notes(table)
    assert get_values(table["clock"]) == [datetime.time(0), datetime.time(1, 1, 1), None]


def test_notes_name_columns_with_invalid_times():
    notes = get_notes(read_object("times"))
    for name in ("infinite_date", "distant_date", "infinite_time", "unknown_zone"):
        assert f"'{name}'" in notes
    assert "berlin" not in notes


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="TZ sets the time zone only on POSIX")
@pytest.mark.parametrize("name", ["empty_zone", "no_zone"])
def test_times_without_zone_are_read_in_local_zone(name):
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
            time.tzset()
            column = read_object("times")[name]
    finally:
        time.tzset()
    assert get_texts(column) == ["2019-12-31 19:00:00", "2020-06-30 20:00:00", None]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("large", [2**53 + 1, -1, 2**32 + 1]),
        ("large_with_na", [2**63 - 1, None, -2]),
        ("logical", [True, None, False]),
        ("level", ["high", None, "low"]),
        ("na_level", ["a", None, "b"]),
        ("deferred", ["1", None, "3"]),
        ("deferred_double", ["1.5", None, "1e+05"]),
        ("latin1", ["Schüler", "a", None]),
        ("unmarked", ["Schüler", "a", None]),
        ("labelled_text", ["Male", "Female", None]),
        ("labelled_integer", ["yes", None, "no"]),
        ("labelled_tagged", ["yes", None, "yes"]),
        ("labelled_range", ["yes", None, "yes"]),
        ("labelled_text_missing", ["yes", None, "yes"]),
        ("without_labels", [1, 2, 3]),
    ],
)
def test_vector_classes_keep_their_values(name, expected):
    assert get_values(read_object("vectors")[name]) == expected


def test_ordered_factor_keeps_level_order():
    expected = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    assert read_object("vectors")["level"].dtype == expected


def test_encoding_applies_to_unmarked_strings():
    assert "encoding=" in get_notes(read_object("vectors"))
    table = read_object("vectors", encoding="cp1251")
    assert (table["unmarked"][0], table["latin1"][0]) == ("Schьler", "Schüler")


def test_matrices_and_nested_frames_are_flattened():
    table = read_object("containers")
    assert {name: get_values(column) for name, column in table.items()} == {
        "id": [1, 2, 3],
        "scaled": [-1, 0, 1],
        "matrix.a": [1, 2, 3],
        "matrix.b": [4, 5, 6],
        "text_matrix.1": ["a", "b", "c"],
        "text_matrix.2": ["d", "e", "f"],
        "nested.x": [7, 8, 9],
        "nested.day": [pd.Timestamp("2020-01-01")] * 3,
        "scalars": [1, None, 3],
    }
    for name in ("ragged", "functions", "complex", "bytes"):
        assert f"Skipped the column '{name}'" in get_notes(table)


def test_duplicate_column_names_and_row_names_are_preserved():
    expected = {"row.names": ["p", "q"], "x": [1, 2], "x.1": [3, 4]}
    assert read_object("duplicates").to_dict("list") == expected


def test_stslist_defines_defaults_of_from_wide():
    sequences = lc.from_wide(read_object("weighted"))
    assert sequences.to_strings().to_dict() == {
        "p1": "W-.-S",
        "p2": ".-S-W",
        "p3": "S-S",
        "p4": "S",
    }
    assert sequences.weights.tolist() == [0.5, 1, 2.5, 4]
    assert sequences.states == ("W", "S", "U")
    assert sequences.alphabet.labels == ("Work", "School", "Unemployed")
    assert sequences.alphabet.colors[:2] == ("#112233", "#7F7F7F")


def test_stslist_defaults_follow_row_selection_and_yield_to_arguments():
    table = read_object("weighted")
    assert lc.from_wide(table.iloc[[3, 0]], "t1:t2").weights.to_dict() == {"p4": 4, "p1": 0.5}
    assert lc.from_wide(table, weights=[1, 2, 3, 4]).weights.tolist() == [1, 2, 3, 4]
    assert lc.from_wide(table.drop(columns="weight")).weights.tolist() == [1, 1, 1, 1]
    assert lc.from_wide(table, missing=["W"]).states == ("S", "U")
    assert lc.from_wide(table, states=["S", "W"]).states == ("S", "W")
    assert "X" in lc.from_wide(table.assign(t3="X")).states


def test_stslist_distinguishes_trailing_missing_from_ended():
    table = read_object("trailing_missing")
    assert lc.from_wide(table).lengths.tolist() == [3, 3, 3, 2]
    assert lc.from_wide(table.iloc[::-1], "t2:t3").lengths.tolist() == [1, 2, 2, 2]
    assert lc.from_wide(table).states == ("S", "W")


@pytest.mark.parametrize(
    ("color", "expected"),  # from R's col2rgb
    [("green", "#00FF00"), ("Dark Red", "#8B0000"), ("gray90", "#E5E5E5"), ("brown1", "#FF4040")],
)
def test_r_color_names_are_converted(color, expected):
    assert convert_r_color(color) == expected


@pytest.mark.parametrize("is_compressed", [True, False])
def test_truncated_file_raises(tmp_path, is_compressed):
    content = (DIRECTORY / "panel.rds").read_bytes()
    if not is_compressed:
        content = gzip.decompress(content)
    for byte_count in (*range(10, len(content), 37), len(content) - 1):
        (tmp_path / "cut.rds").write_bytes(content[:byte_count])
        with pytest.raises(lc.InputError, match="cut.rds"):
            lc.read_table(tmp_path / "cut.rds")
