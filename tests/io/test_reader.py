import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc


@pytest.mark.parametrize("name", ["a.dta", "a.xlsx", "a.parquet"])
def test_content_that_contradicts_the_suffix_raises(read_content, name):
    with pytest.raises(lc.InputError, match="Cannot read"):
        read_content("id,t1\n1,A\n", name)


def test_truncated_workbook_or_parquet_file_raises(read_content, write_workbook):
    content_by_name = {
        "a.xlsx": write_workbook(Data=[["id"], [1]]).read_bytes(),
        "a.parquet": pd.DataFrame({"id": [1]}).to_parquet(),
    }
    for name, content in content_by_name.items():
        with pytest.raises(lc.InputError, match=f"Cannot read .*{name}.*truncated"):
            read_content(content[:-30], name)


@pytest.mark.parametrize("name", ["a.dta", "a.sav", "a.rds", "a.parquet"])
def test_header_row_raises_for_formats_that_store_their_column_names(read_content, name):
    with pytest.raises(lc.InputError, match="header_row=2 is for text files and workbooks"):
        read_content("x", name, header_row=2)


def test_stata_spss_and_sas_files_are_read_with_labels(tmp_path):
    labels = {name: {1: "school", 2: "employed", -8: "refused"} for name in ("t1", "t2")}
    table = pd.DataFrame({"id": [1, 2, 3], "t1": [1, "a", np.nan], "t2": [2, 1, 3]})
    pyreadstat.write_dta(
        table, tmp_path / "a.dta", variable_value_labels=labels, missing_user_values={"t1": ["a"]}
    )
    table["t1"] = [1, 9, np.nan]
    pyreadstat.write_sav(
        table, tmp_path / "a.sav", variable_value_labels=labels, missing_ranges={"t1": [9]}
    )
    for name in ("a.dta", "a.sav"):
        sequences = lc.from_wide(lc.read_table(tmp_path / name), "t1:t2", id="id")
        assert sequences.to_strings().to_dict() == {1: "school-employed", 2: ".-school", 3: ".-3"}
        assert sequences.states == ("school", "employed", "3")
    assert lc.read_table(tmp_path / "a.dta", labels=False)["t2"].tolist() == [2, 1, 3]
    pyreadstat.write_xport(table, tmp_path / "a.xpt")
    assert lc.read_table(tmp_path / "a.xpt").equals(table)


def test_labelled_codes_can_be_declared_missing_by_number(tmp_path):
    labels = {"t": {1: "work", 8: "unsure", -9: "refused"}}
    pyreadstat.write_dta(
        pd.DataFrame({"t": [1, 8, -9]}), tmp_path / "a.dta", variable_value_labels=labels
    )
    table = lc.read_table(tmp_path / "a.dta")
    with pytest.raises(lc.InputError, match="-9 at row 3"):
        lc.from_wide(table, "t")
    for missing in ([8, -9], ["unsure", "refused"]):
        assert lc.from_wide(table, "t", missing=missing).states == ("work",)


def test_a_labelled_code_does_not_turn_numbers_into_text(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"age": [-9, *range(20, 40)]}),
        tmp_path / "a.dta",
        variable_value_labels={"age": {-9: "refused"}},
    )
    table = lc.read_table(tmp_path / "a.dta")
    assert table["age"].dtype == np.int64
    assert "-9 = refused" in table.attrs["lifecourse_notes"][0]


@pytest.mark.parametrize(("name", "sheet"), [("panel.rds", None), ("two_tables.rda", "panel")])
def test_r_files_keep_dates_and_factors(name, sheet):
    table = lc.read_table(Path(__file__).parent / name, sheet=sheet)
    assert table["id"].tolist() == [1, 2, 3]
    assert table["day"].tolist() == [pd.Timestamp("2020-01-31"), pd.Timestamp("1965-06-01"), pd.NaT]
    assert table["moment"][0] == pd.Timestamp("2020-02-01 00:30")
    assert lc.from_wide(table, "t1:t3").to_strings().tolist() == [
        "work-school-é",
        "school",
        ".-work-work",
    ]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "dta"])
def test_written_tables_read_back(mvad, tmp_path, suffix):
    lc.write_table(
        mvad.with_weights("weight").to_wide(covariates=True, categorical=True),
        tmp_path / f"a.{suffix}",
    )
    table = lc.read_table(tmp_path / f"a.{suffix}")
    sequences = lc.from_wide(
        table, "Sep_93:Jun_99" if suffix == "dta" else "Sep.93:Jun.99", id="id", weights="weight"
    )
    assert sequences.to_strings().equals(mvad.to_strings())
    assert sequences.weights.equals(mvad.covariates["weight"])
    assert [path.name for path in tmp_path.iterdir()] == [f"a.{suffix}"]


@given(
    st.lists(
        st.text("=+-@'\tA1(é,\"", min_size=1, max_size=5).filter(str.strip), min_size=1, max_size=5
    )
)
def test_formulas_stay_text_and_read_back(tmp_path, texts):
    table = pd.DataFrame({"=name": ["x", *texts], "n": -5, "m": "-2.5"})
    lc.write_table(table, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[0] == "'=name"
    for text, *numbers in rows:
        assert text.lstrip()[0] not in "=+-@" or text.lstrip("+-").isdigit()
        assert numbers == ["-5", "-2.5"]
    assert lc.read_table(tmp_path / "a.csv")["=name"].tolist() == ["x", *texts]
