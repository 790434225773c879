"""A Series is aligned to people by id, or raises an error if its index is ambiguous."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc

TABLE = pd.DataFrame(
    {
        "id": [1, 2, 3, 4, 5, 6],
        "t1": list("AABBAB"),
        "t2": list("ABBAAA"),
        "sex": list("fmfmmf"),
        "pay": [1, 2, -9, 4, 5, 6],
    }
)
SEQS = lc.from_wide(TABLE, "t1:t2", id="id")
LONG = TABLE.melt(["id", "sex", "pay"], var_name="time").sort_values("id", ignore_index=True)


def align_values(seqs, values):
    return seqs.with_covariates({"new": values}).covariates["new"].tolist()


def test_source_column_aligns_to_a_subset():
    assert align_values(SEQS[[2, 3, 1]], TABLE["sex"]) == ["m", "f", "f"]
    assert align_values(SEQS[:4], TABLE["sex"].iloc[::-1]) == list("fmfm")


def test_long_table_column_aligns_to_people():
    seqs = lc.from_long(LONG, id="id", time="time", state="value")
    assert align_values(seqs, LONG["sex"]) == list("fmfmmf")
    with pytest.raises(lc.InputError, match="ids or the table's row numbers"):
        align_values(seqs, LONG["sex"].str.upper())


def test_align_raises_when_series_index_is_ambiguous():
    is_woman = TABLE["sex"] == "f"
    for call in (
        lambda seqs: seqs[is_woman],
        lambda seqs: lc.describe.mean_time(seqs, by=is_woman),
    ):
        with pytest.raises(lc.InputError, match="ids or the table's row numbers"):
            call(SEQS[:4])
    by_id = is_woman.set_axis(TABLE["id"])
    assert (
        align_values(SEQS[1:4], by_id)
        == align_values(SEQS[1:4], by_id.to_dict())
        == [False, True, False]
    )
    by_row = lc.from_wide(TABLE.drop(columns="id"), "t1:t2")
    assert align_values(by_row[1:4], is_woman) == [False, True, False]


def test_column_named_id_is_the_default_id():
    assert lc.from_wide(TABLE.rename(columns={"id": "ID"}), "t1:t2").ids.tolist() == [*range(1, 7)]
    assert lc.from_wide(TABLE.set_index("pay"), "t1:t2").ids.name == "pay"
    repeated = lc.from_wide(pd.concat([TABLE, TABLE]), "t1:t2")
    assert repeated.ids.tolist() == [*range(12)]
    assert "ids are row numbers" in repeated.notes[0]


def test_negative_missing_codes_apply_to_covariates():
    table = TABLE.assign(gain=[-9, -1, 0, 1, 2, 3], rooms=9, town=["-9", *"abcde"])
    seqs = lc.from_wide(table, "t1:t2", missing=[-9, 9])
    assert seqs.covariates.isna().sum().to_dict() == {
        **dict.fromkeys(["sex", "gain", "rooms"], 0),
        **dict.fromkeys(["pay", "town"], 1),
    }
    assert "In 'pay', read -9 as blank: 1 row." in seqs.notes
    assert table["pay"].min() == -9


def test_list_of_covariates_groups_by_combination():
    seqs = SEQS.with_covariates({"rich": np.array(TABLE["pay"] > 3)})
    table = lc.describe.averages(seqs, "pay", by=["sex", seqs.covariates["rich"]])
    assert table["people"].tolist() == [2, 1, 1, 2]
    assert table.index.unique("sex, rich")[0] == "f, False"


def test_align_accepts_only_single_column_tables():
    distances = lc.distances(SEQS, lc.measures.LCS())
    scores = lc.cluster.mds(distances, 1)
    assert align_values(SEQS, scores.coordinates) == scores.coordinates[1].tolist()
    for value in (distances, scores, distances.to_frame()):
        with pytest.raises(lc.InputError, match=f"is a whole {type(value).__name__}"):
            lc.plot.index(SEQS, sort=value)


@pytest.mark.parametrize(
    ("columns", "has_note"),
    [("y2000 y2001 y2005", True), ("y2000 y2002 y2004", False), ("m202011 m202012 m202101", False)],
)
def test_skipped_times_in_wide_data_add_a_note(columns, has_note):
    seqs = lc.from_wide(dict.fromkeys(columns.split(), ("A", "B")), columns.split())
    assert any("'y2001' to 'y2005' is one position" in note for note in seqs.notes) == has_note
    assert len(seqs.notes) == has_note


def test_align_raises_for_row_labels_of_another_table():
    seqs = lc.from_long(LONG.drop(columns="sex"), id="id", time="time", state="value")
    with pytest.raises(lc.InputError, match="ids or the table's row numbers"):
        align_values(seqs[:5], TABLE["sex"])
    table = TABLE.assign(id=[3, 0, 5, 1, 2, 4])
    seqs = lc.from_wide(table, "t1:t2")
    with pytest.raises(lc.InputError, match="ids or the table's row numbers"):
        align_values(seqs, table["pay"] > 3)
    by_id = table.sort_values("id", ignore_index=True)["sex"]
    assert align_values(seqs, by_id) == align_values(seqs, table["sex"]) == list("fmfmmf")


def test_survival_data_does_not_align_by_position():
    histories = lc.survival.time_to_state(lc.from_wide(TABLE.assign(t1="A"), "t1:t2").sort(), "B")
    assert len(histories) == len(TABLE)
    with pytest.raises(lc.InputError, match="Index it by id"):
        histories.with_covariates({"woman": TABLE["sex"] == "f"})
    table = histories.with_covariates(
        {"a": TABLE["sex"], "b": histories.table["sex"].str.upper()}
    ).table
    assert table["a"].tolist() == table["b"].str.lower().tolist() == table["sex"].tolist()


def test_error_names_unknown_covariate_in_a_list():
    with pytest.raises(lc.InputError, match="'pai' is not a covariate"):
        lc.describe.mean_time(SEQS, by=["sex", "pai"])


def test_precomputed_matrix_aligns_covariates_by_id():
    matrix = lc.distances(SEQS[:4], lc.measures.LCS()).to_frame()
    distances = lc.Distances.from_matrix(matrix, covariates=TABLE, ids=[4, 3, 2, 1])
    assert distances.people.covariates["sex"].tolist() == list("mfmf")
    assert distances.to_frame().equals(matrix.iloc[::-1, ::-1])
    with pytest.raises(lc.InputError, match="ids or the table's row numbers"):
        lc.Distances.from_matrix(matrix, weights=TABLE["id"])
