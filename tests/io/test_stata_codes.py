"""The codes of value labels, and Stata's periods, through reading and writing."""

import pandas as pd
import pyreadstat
import pytest

import lifecourse as lc

STATES = {10: "school", 20: "work", 50: "home"}
TABLE = pd.DataFrame(
    {"id": [1, 2, 3], "female": [0, 1, -9], "s1": [10, 20, 50], "s2": [20, 20, 10]}
)
LABELS = {"female": {-9: "refused", 0: "no", 1: "yes"}, "s1": STATES, "s2": STATES}


@pytest.fixture
def save_and_read(tmp_path):
    def save_and_read_table(table=TABLE, labels=LABELS, **options):
        pyreadstat.write_dta(table, tmp_path / "in.dta", variable_value_labels=labels, **options)
        return lc.read_table(tmp_path / "in.dta")

    return save_and_read_table


def get_written_codes(table, tmp_path):
    lc.write_table(table, tmp_path / "out.dta")
    return pyreadstat.read_dta(tmp_path / "out.dta")[0].to_dict("list")


def test_written_stata_file_keeps_original_codes(save_and_read, tmp_path):
    table = save_and_read()
    options = {"covariates": True, "categorical": True}
    seqs = lc.from_wide(table, "s1:s2")
    assert (
        get_written_codes(table, tmp_path)
        == get_written_codes(seqs.to_wide(**options), tmp_path)
        == TABLE.to_dict("list")
    )
    long = get_written_codes(seqs[[1, 2]].to_long(**options), tmp_path)
    assert (long["state"], long["female"]) == ([10, 20, 20, 20], [0, 0, 1, 1])
    linked = lc.strings.merge(table, table[["id"]], on={"id": 0})
    assert get_written_codes(linked, tmp_path)["female"] == [0, 1, -9]


def test_labelled_missing_code_is_masked_in_covariates(save_and_read):
    table = save_and_read()
    long = table.melt(["id", "female"], var_name="time", value_name="event").assign(
        time=[1] * 3 + [2] * 3
    )
    long.attrs = table.attrs
    for data in (
        lc.from_wide(table, "s1:s2", missing=[-9]),
        lc.events.from_table(long, missing=[-9]),
    ):
        assert data.covariates["female"].isna().tolist() == [False, False, True]
        assert data.covariates["female"].cat.categories.tolist() == ["no", "yes"]


def test_value_labels_that_differ_between_waves_are_reported(save_and_read):
    seqs = lc.from_wide(save_and_read(labels={"s1": STATES}), "s1:s2")
    assert seqs.to_strings().tolist() == ["school-work", "work-work", "home-school"]
    assert "In 's2', took value labels from the other columns." in seqs.notes
    seqs = lc.from_wide(save_and_read(labels={"s1": STATES, "s2": STATES | {20: "job"}}), "s1:s2")
    assert seqs.notes[0].startswith("The code 20 has the labels 'job', 'work'")


def test_stata_months_and_quarters_round_trip_as_periods(save_and_read, tmp_path):
    spells = pd.DataFrame({"id": 1, "state": ["a", "b"], "begin": [600, 612], "end": [611, 635]})
    formats = {"begin": "%tm", "end": "%tmCCYY", "quarter": "%tq"}
    table = save_and_read(spells.assign(quarter=[201, None]), {}, variable_format=formats)
    assert table["quarter"].tolist() == [pd.Period("2010Q2"), pd.NaT]
    seqs = lc.from_spells(table, id="id", start="begin", end="end", state="state", unit="year")
    assert (seqs.to_strings()[1], str(seqs.times[0])) == ("a-b-b", "2010")

    assert get_written_codes(table, tmp_path)["begin"] == [600, 612]
    assert lc.read_table(tmp_path / "out.dta").equals(table)


def test_unlabelled_wave_inherits_value_labels(save_and_read):
    waves = pd.DataFrame({"s1": [1, 2, 9], "s2": [3, 9, 2]})
    table = save_and_read(waves, {"s1": {1: "work", 2: "school", 3: "home", 9: "refused"}})
    for options in (
        {"missing": ["refused"]},
        {"missing": [9], "states": ["work", "school", "home"]},
    ):
        seqs = lc.from_wide(table, "s1:s2", **options)
        assert seqs.to_strings().tolist() == ["work-home", "school", ".-school"]
