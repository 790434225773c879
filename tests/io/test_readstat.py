"""Reading Stata, SPSS and SAS files: display formats, encodings and truncation."""

import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import lifecourse as lc
from lifecourse._parsing.table_metadata import get_reader_notes

WRITERS = {
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "por": pyreadstat.write_por,
    "xpt": pyreadstat.write_xport,
}
DATE = pd.Timestamp("1980-07-01")
TIMESTAMP = pd.Timestamp("1980-07-01 13:30:15.250")
DAYS_SINCE_1960 = 7487
SECONDS_SINCE_1960 = DAYS_SINCE_1960 * 86_400 + 48_615.25
SPSS_DATE = (datetime.date(1980, 7, 1) - datetime.date(1582, 10, 14)).days * 86_400
TIME_OF_DAY = datetime.time(13, 30, 15)

# The suffix, the display formats, a stored number and its meaning.
TIME_CASES = [
    ("dta", "%td %-td %tdDD/NN/CCYY %tdMon_YY %d %-d %dD_m_Y", DAYS_SINCE_1960, DATE),
    ("dta", "%td", -0.5, pd.Timestamp("1959-12-31")),
    ("dta", "%tc %-tc %tcDDmonCCYY_HH:MM %tcnn/dd", SECONDS_SINCE_1960 * 1000, TIMESTAMP),
    ("dta", "%tC %tCCCYY-NN-DD", (SECONDS_SINCE_1960 + 9) * 1000, TIMESTAMP),  # 9 leap seconds
    ("dta", "%tw %-twCCYY!www", 20 * 52 + 26, DATE),
    ("dta", "%tm %-tmMonth_CCYY", 246, pd.Period("1980-07")),
    ("dta", "%tq %tqCCYY!qq", 82, pd.Period("1980Q3")),
    ("dta", "%th %-th", 41, pd.Period("1980Q3", "2Q")),
    ("dta", "%ty %tyYY", 1980, 1980),
    ("dta", "%tcHH:MM %tcHh:MM:SS.sss_am %-tCHH:MM:SS", 48_615_000, TIME_OF_DAY),
    ("dta", "%tcHH:MM", 30 * 3_600_000, pd.Timedelta(hours=30)),
    ("dta", "%tcHH:MM", SECONDS_SINCE_1960 * 1000, TIMESTAMP),
    ("dta", "%9.0g %tg %tbsimple %-12.2fc", 7487, 7487),
    ("sav", "DATE11 ADATE10 EDATE8 JDATE7 SDATE10 QYR8 MOYR8 WKYR10", SPSS_DATE, DATE),
    ("sav", "DATETIME23.2 YMDHMS22.2", SPSS_DATE + 48_615.25, TIMESTAMP),
    ("sav", "TIME8", 48_615, TIME_OF_DAY),
    ("sav", "TIME8 DTIME11 MTIME8", 30 * 3600, pd.Timedelta(hours=30)),
    ("sav", "WKDAY9 MONTH9 F8.2", 3, 3),
    ("por", "DATE11 MOYR8", SPSS_DATE, DATE),
    ("xpt", "DATE9. YYMMDD10. DDMMYYP10. MONYY7. YYQ6. YEAR4. WORDDATE18.", DAYS_SINCE_1960, DATE),
    ("xpt", "E8601DA10. JULIAN7. YYMMN6. WEEKV9. NLDATE20. EURDFDD8.", DAYS_SINCE_1960, DATE),
    ("xpt", "DATETIME22.3 DTDATE9. E8601DN10. B8601DZ26. NLDATM30.", SECONDS_SINCE_1960, TIMESTAMP),
    ("xpt", "TIME8. HHMM5. TOD8. E8601TM8.", 48_615, TIME_OF_DAY),
    ("xpt", "TIME8. HOUR4. MMSS8.", 30 * 3600, pd.Timedelta(hours=30)),
    ("xpt", "BEST12. DOLLAR8.2 DATEGRP.", 7487, 7487),
]


def write_file(directory, suffix, columns, **options):
    path = directory / f"input.{suffix}"
    WRITERS[suffix](pd.DataFrame(columns), path, **options)
    return path


def replace_bytes(path, replacements):
    content = path.read_bytes()
    for placeholder, raw in replacements.items():
        content = content.replace(placeholder.encode(), raw)
    path.write_bytes(content)


def get_notes(table):
    return "\n".join(get_reader_notes(table.attrs))


@pytest.mark.parametrize(("suffix", "display_formats", "number", "expected"), TIME_CASES)
def test_display_format_determines_type(tmp_path, suffix, display_formats, number, expected):
    formats = {f"V{index}": text for index, text in enumerate(display_formats.split())}
    columns = {name: [number, np.nan] for name in formats} | {"ID": [1, 2]}
    table = lc.read_table(write_file(tmp_path, suffix, columns, variable_format=formats))
    assert {text: table[name][0] for name, text in formats.items()} == dict.fromkeys(
        formats.values(), expected
    )
    assert table.loc[1, list(formats)].isna().all()


def test_half_year_covers_six_months(tmp_path):
    columns = {"id": [1], "start": [40], "end": [41], "state": ["A"]}
    path = write_file(tmp_path, "dta", columns, variable_format={"start": "%th", "end": "%th"})
    sequences = lc.from_spells(
        lc.read_table(path), id="id", start="start", end="end", state="state", unit="month"
    )
    assert sequences.times.equals(pd.period_range("1980-01", "1980-12", freq="M"))


@pytest.mark.parametrize(
    ("suffix", "display_format"),
    [
        *(("dta", f"%t{unit}") for unit in "cCdwmqh"),  # %ty is read as a plain number
        ("sav", "DATE11"),
        ("sav", "TIME8"),
        ("xpt", "DATETIME20."),
    ],
)
def test_out_of_range_time_is_missing_and_reported(tmp_path, suffix, display_format):
    columns = {"exit": [2000, 1e30, -1e30]}
    path = write_file(tmp_path, suffix, columns, variable_format={"exit": display_format})
    table = lc.read_table(path)
    assert table["exit"].isna().tolist() == [False, True, True]
    assert "In 'exit'" in get_notes(table)


def test_labelled_negative_code_is_not_a_date(tmp_path):
    options = {
        "variable_format": {"birth": "%td", "wave": "%tq"},
        "variable_value_labels": {"birth": {-9: "refused"}, "wave": {2000: "first"}},
    }
    table = lc.read_table(
        write_file(tmp_path, "dta", {"birth": [-9, -10], "wave": 2000}, **options)
    )
    assert table["birth"].tolist() == [pd.NaT, pd.Timestamp("1959-12-22")]
    assert table["wave"].tolist() == ["first", "first"]
    assert "-9 = refused" in get_notes(table)


TEXT_FORMATS = [("dta", {"version": 12}), ("dta", {"version": 13}), ("dta", {"version": 14})]
TEXT_FORMATS += [("sav", {}), ("xpt", {})]


def write_text(directory, suffix, options, raw):
    """Write a file whose text, and value label if it has any, are exactly the bytes `raw`."""
    placeholder = "Q" * len(raw)
    if suffix != "xpt":
        options = options | {"variable_value_labels": {"state": {1: placeholder}}}
    columns = {"text": [placeholder], "state": [placeholder if suffix == "xpt" else 1]}
    path = write_file(directory, suffix, columns, **options)
    replace_bytes(path, {placeholder: raw})
    return path


@pytest.mark.parametrize(("suffix", "options"), TEXT_FORMATS)
@pytest.mark.parametrize("actual_encoding", ["utf-8", "cp1252"])
def test_western_text_is_decoded_by_default(tmp_path, suffix, options, actual_encoding):
    table = lc.read_table(
        write_text(tmp_path, suffix, options, "Schüler €".encode(actual_encoding))
    )
    assert table.iloc[0].tolist() == ["Schüler €"] * 2
    assert ("encoding=" in get_notes(table)) == (actual_encoding == "cp1252")


@pytest.mark.parametrize(("suffix", "options"), TEXT_FORMATS)
@pytest.mark.parametrize(
    ("encoding", "text"),
    [("latin-1", "Schüler"), ("mac_roman", "élève"), ("cp1251", "школа"), ("shift_jis", "学校表")],
)
def test_python_codec_names_are_accepted(tmp_path, suffix, options, encoding, text):
    path = write_text(tmp_path, suffix, options, text.encode(encoding))
    assert lc.read_table(path, encoding=encoding).iloc[0].tolist() == [text] * 2


@pytest.mark.parametrize("encoding", ["utf-8", "no-such-codec"])
def test_wrong_encoding_is_named(tmp_path, encoding):
    with pytest.raises(lc.InputError, match=f"encoding='{encoding}'"):
        lc.read_table(write_text(tmp_path, "sav", {}, b"Sch\xfcler"), encoding=encoding)


@pytest.mark.parametrize("version", [117, 118])
def test_invalid_long_string_affects_only_its_column(tmp_path, version):
    path = tmp_path / "input.dta"
    source = pd.DataFrame({"valid": ["QQQQ"], "id": [1], "invalid": ["ZZZZ"]})
    source.to_stata(path, version=version, write_index=False, convert_strl=["valid", "invalid"])
    replace_bytes(path, {"QQQQ": "éé".encode(), "ZZZZ": b"f\xfcnf"})
    table = lc.read_table(path)
    if version == 117:
        assert table.iloc[0].tolist() == ["éé", 1, "fünf"]
    else:
        assert table.iloc[0].tolist() == ["éé", 1]
        assert "Skipped the column 'invalid'" in get_notes(table)


def test_unreadable_text_in_portable_file_is_reported(tmp_path):
    path = write_file(tmp_path, "por", {"TEXT": ["QQQQ"]})
    replace_bytes(path, {"QQQQ": b"f\xfcnf"})
    assert "'TEXT' are unreadable" in get_notes(lc.read_table(path))


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        *(("dta", {"version": version}) for version in (8, 10, 12, 13, 14)),
        ("sav", {}),
        ("sav", {"row_compress": True}),
        ("sav", {"compress": True}),
        ("xpt", {"file_format_version": 5}),
        ("xpt", {"file_format_version": 8}),
    ],
)
def test_truncated_file_raises(tmp_path, suffix, options):
    columns = {"id": np.arange(300) + 0.5, "state": 1, "text": "abcdefg"}
    if suffix != "xpt":
        options = options | {"variable_value_labels": {"state": {1: "work"}}}
    path = write_file(tmp_path, suffix, columns, **options)
    assert len(lc.read_table(path)) == 300
    content = path.read_bytes()
    for removed_count in (9, 30, 80, 160, len(content) // 2):
        path.write_bytes(content[:-removed_count])
        with pytest.raises(lc.InputError, match=path.name):
            lc.read_table(path)


def test_transport_file_with_several_data_sets_raises(tmp_path):
    path = write_file(tmp_path, "xpt", {"id": [1, 2]}, file_format_version=5)
    content = path.read_bytes()
    path.write_bytes(content + content[240:])  # the library header has three records
    with pytest.raises(lc.InputError, match="several SAS data sets"):
        lc.read_table(path)
