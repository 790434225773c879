import zipfile
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli import main

PANEL = [["id", "t1", "t2"], [1, "A", "B"], [2, "B", "B"]]


def test_sheet_is_selected_by_name_and_mixed_columns_are_unified(write_workbook):
    rows = [
        ["Wave 3"],
        [],
        ["id", "start", 2001],
        ["007", pd.Timestamp("2020-01-31"), 1],
        [],
        [8, "2020-02-01", "2"],
    ]
    path = write_workbook(Sheet=[["Read me"]], Panel=rows)
    assert lc.read_table(path, sheet="panel").to_dict("list") == {
        "id": ["007", "8"],
        "start": ["2020-01-31", "2020-02-01"],
        "2001": [1, 2],
    }
    with pytest.raises(lc.InputError, match="Did you mean 'Panel'"):
        lc.read_table(path, sheet="Pnael")


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_typed_numbers_are_independent_of_the_decimal_mark(write_workbook, decimal):
    rows = [
        ["typed", "mixed", "extreme", "text"],
        [1.234, 1.234, 1e-7, "1,2"],
        [2.125, "0,5", 1.5e22, "1,2"],
        [None, "NA", 3, "1,2"],
    ]
    table = lc.read_table(write_workbook(Data=rows), decimal=decimal)
    expected = [[1.234, 1.234, 1e-7], [2.125, 0.5, 1.5e22], [np.nan, np.nan, 3]]
    np.testing.assert_array_equal(table.iloc[:, :3], expected)


def test_typed_numbers_do_not_determine_the_decimal_mark_of_text(write_workbook):
    path = write_workbook(Data=[["typed", "text"], [1.5, "1,234"], [2.5, "2,125"]])
    assert lc.read_table(path)["text"].tolist() == ["1,234", "2,125"]
    assert lc.read_table(path, decimal=",")["text"].tolist() == [1.234, 2.125]


def test_codes_that_would_merge_stay_text(write_workbook):
    path = write_workbook(Data=[["code", "id"], [1.1, 7], ["1.10", 8]])
    table = lc.read_table(path, text="id")
    assert table.to_dict("list") == {"code": ["1.1", "1.10"], "id": ["7", "8"]}


def test_typed_dates_and_booleans_keep_their_types(write_workbook):
    rows = [
        ["id", "time", "is_adult", "has_job"],
        [1, date(2020, 2, 1), True, False],
        [2, datetime(2020, 3, 4, 12, 30), False, None],
        [3, None, True, True],
    ]
    table = lc.read_table(write_workbook(Data=rows))
    assert table.dtypes.astype(str).tolist() == ["int64", "datetime64[us]", "bool", "boolean"]
    assert table["time"].tolist() == [datetime(2020, 2, 1), datetime(2020, 3, 4, 12, 30), pd.NaT]
    assert table["has_job"].tolist() == [False, pd.NA, True]


def test_date_format_applies_only_to_text_cells(write_workbook):
    rows = [
        ["id", "start", "end", "state"],
        [1, date(2020, 1, 2), "01/03/2020", "A"],
        [2, date(2020, 2, 1), date(2020, 3, 1), "B"],
    ]
    table = lc.read_table(write_workbook(Data=rows))
    columns = {name: name for name in rows[0]}
    sequences = lc.from_spells(table, **columns, unit="month", date_format="%d/%m/%Y")
    assert sequences.to_strings().tolist() == ["A-A-A", ".-B-B"]


@pytest.mark.parametrize(
    "first_sheet",
    [
        {"Sheet": [["Household panel"]]},
        {"Notes": [["Household panel"], ["Collected in 2020."], ["Do not share."]]},
        {"Sheet": [["x", "x"], ["a", "b"]]},
    ],
)
def test_cover_sheet_raises_with_the_other_sheets(write_workbook, first_sheet):
    with pytest.raises(lc.InputError, match="not 'Panel', 'Codes'.*sheet="):
        lc.read_table(write_workbook(**first_sheet, Panel=PANEL, Codes=[["A"]]))


def test_missing_column_error_names_the_other_sheets(write_workbook, capsys):
    path = write_workbook(Codes=[["code", "label"], ["A", "school"]], Panel=PANEL)
    with pytest.raises(lc.InputError, match="'t1'.*not 'Panel'.*sheet=") as caught:
        lc.from_wide(lc.read_table(path), "t1:t2")
    assert str(caught.value).count("sheet=") == 1
    with pytest.raises(lc.InputError, match="not 'Panel'.*sheet="):
        lc.from_long(lc.read_table(path), id="id", time="t1", state="t2")
    with pytest.raises(lc.InputError) as caught:
        lc.from_wide(lc.read_table(path, sheet="Codes"), "t1:t2")
    assert "sheet=" not in str(caught.value)
    for options in ([], ["--columns", "t1:t2"]):
        with pytest.raises(SystemExit):
            main(["convert", str(path), "--out", str(path.with_suffix(".csv")), *options])
        message = capsys.readouterr().err
        assert "--sheet" in message
        assert "'Panel'" in message


def test_hidden_sheet_is_not_the_default(write_workbook):
    path = write_workbook(Lookup=[["code", "label"], ["A", "school"]], Panel=PANEL)
    workbook = openpyxl.load_workbook(path)
    workbook["Lookup"].sheet_state = "hidden"
    workbook.active = 1
    workbook.save(path)
    assert lc.read_table(path).columns.tolist() == PANEL[0]


def test_ods_needs_no_mimetype_entry(tmp_path):
    namespace = "urn:oasis:names:tc:opendocument:xmlns"
    prefixes = " ".join(f'xmlns:{name}="{namespace}:{name}:1.0"' for name in ("office", "table"))
    cells = [
        'office:value-type="string" office:string-value="weight"',
        'office:value-type="float" office:value="1.234"',
    ]
    rows = "".join(f"<table:table-row><table:table-cell {c}/></table:table-row>" for c in cells)
    with zipfile.ZipFile(tmp_path / "data.ods", "w") as archive:
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {prefixes}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert lc.read_table(tmp_path / "data.ods").to_dict("list") == {"weight": [1.234]}
