"""`from_wide`: state encoding, column selection, ids and weights."""

import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lifecourse as lc
from lifecourse.data.alphabet import MISSING_COLOR, PALETTE
from tests.helpers import from_letters, to_letters


def get_observed_states(seqs):
    return [
        [cell for cell in row if not pd.isna(cell)] for row in seqs.to_wide().to_numpy().tolist()
    ]


@pytest.mark.parametrize("name", ["None", "*", "%", "Missing", "(missing)"])
def test_traminer_marker_names_are_ordinary_states(name):
    seqs = lc.from_wide([["A", name, "B"], ["A", "A", "B"]])
    assert name in seqs.states
    assert not seqs.has_missing
    assert lc.distances(seqs, lc.measures.LCS()).to_numpy()[0, 1] == 2


def test_na_text_is_missing_and_counted_unless_declared():
    rows = [["A", "NA", "B"], ["NA", "A", "B"]]
    assert "Read 'NA' as missing in 2 cells." in repr(lc.from_wide(rows))
    assert lc.from_wide(rows, missing=[]).states == ("A", "B", "NA")
    assert lc.from_wide(rows, states=["NA", "A", "B"]).states == ("NA", "A", "B")


@pytest.mark.parametrize("states", [None, ["A", "B", "C"]])
def test_undeclared_code_raises_with_its_location(states):
    table = pd.DataFrame({"t1": ["A", "A"], "t2": ["B", "-99"], "t3": ["A", "A"]})
    with pytest.raises(lc.InputError, match=r"-99'? at row 2 \(id 1\), column 't2'"):
        lc.from_wide(table, "t1:t3", states=states)


@pytest.mark.parametrize("missing", [[8, 9], ["8", "9"], (8.0, 9.0)])
def test_missing_codes_match_in_any_type(missing):
    seqs = lc.from_wide([[1, 8, 1], [1, 9, 1]], missing=missing)
    assert seqs.states == (1,)
    assert to_letters(seqs) == ["1.1", "1.1"]


def test_whitespace_case_and_unicode_variants_merge_with_note():
    cafe = unicodedata.normalize("NFD", "café")
    seqs = lc.from_wide([["Employed", "Employed ", " employed "], ["café", cafe, "Employed"]])
    assert seqs.states == ("café", "Employed")
    assert "Merged ' employed ' into 'Employed' in 1 cell." in seqs.notes


def test_single_letter_case_variants_raise_unless_declared():
    with pytest.raises(lc.InputError, match="one state or two"):
        lc.from_wide([["a", "A"]])
    assert to_letters(lc.from_wide([["a", "A"]], states=["a", "A"])) == ['"a""A"']
    assert to_letters(lc.from_wide([["a", "A"]], states=["A"])) == ["AA"]
    assert get_observed_states(lc.from_wide([["Job", "job "]], states=["job", "Job"])) == [
        ["Job", "job"]
    ]


def test_equal_numbers_are_one_state_in_any_dtype():
    assert lc.from_wide(pd.DataFrame({"t1": [10, 2], "t2": [2.0, np.nan]}), "t1:t2").states == (
        2,
        10,
    )
    assert lc.from_wide([["1", "1.0"], ["01", ""]]).states == ("01", "1")
    with pytest.raises(lc.InputError, match="one state or two"):
        lc.from_wide([["1"], ["1.0"]])


def test_unused_states_keep_their_index():
    declared = from_letters("AB", states=list("ACB"))
    assert declared.alphabet.colors == PALETTE[:3]
    dtype = pd.CategoricalDtype(["low", "mid", "high"])
    assert lc.from_wide(
        pd.DataFrame({"t1": ["high"], "t2": ["low"]}, dtype=dtype), "t1:t2"
    ).states == ("low", "mid", "high")


def test_summary_distinguishes_missing_from_ended():
    summary = from_letters(".ABB", "A.BB", "ABB.", "....").summary()
    assert (summary.missing_cells, summary.ended_cells, summary.empty_ids.tolist()) == (2, 5, [3])
    assert "id 3" in repr(summary)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, "heavy"])
def test_invalid_weights_name_the_ids_in_every_constructor(weight):
    table = pd.DataFrame({"id": ["p", "q"], "w": [1, weight], "t": [1, 1], "s": ["A", "B"]})
    constructors = [
        lambda: lc.from_wide(table, "s", id="id", weights="w"),
        lambda: lc.from_long(table, id="id", time="t", state="s", weights="w"),
        lambda: lc.from_spells(table, id="id", start="t", end="t", state="s", weights="w"),
        lambda: lc.from_strings(table, column="s", id="id", weights="w"),
        lambda: lc.from_wide(table, "s", id="id").with_weights("w"),
        lambda: lc.Distances.from_matrix([1.0], ids=table["id"], weights=list(table["w"])),
    ]
    for construct in constructors:
        with pytest.raises(lc.InputError, match="id 'q'"):
            construct()


def test_invalid_weights_and_ids_raise():
    with pytest.raises(lc.InputError, match="0 for every id"):
        from_letters("A", "B", weights=[0, 0])
    with pytest.raises(lc.InputError, match="integers"):
        from_letters("A", "B", weights=[1, 0.5], frequency_weights=True)
    with pytest.raises(lc.InputError, match="Duplicate ids: 1. Id 1 is in rows 1, 2"):
        lc.from_wide({"id": [1, 1, 2], "t": list("ABA")}, "t", id="id")
    with pytest.raises(lc.InputError, match="blank in row 2"):
        lc.from_wide({"id": [1, None], "t": list("AB")}, "t", id="id")


def test_weight_series_aligns_by_id_unless_it_is_a_table_column():
    table = pd.DataFrame({"id": [1, 0], "w": [5, 7], "t": ["A", "B"]})
    assert lc.from_wide(table, "t", id="id", weights=table["w"]).weights.to_dict() == {1: 5, 0: 7}
    assert lc.from_wide(table, "t", id="id", weights=pd.Series({0: 2, 1: 3})).weights.to_dict() == {
        1: 3,
        0: 2,
    }


@pytest.mark.parametrize(
    ("names", "columns", "expected"),
    [
        ("t1 t10 t2", "t1:t10", "t1 t2 t10"),
        ("t1 t10 t2", "t1:t2", "t1 t2 t10"),
        ("t1 t10 t2", ["t1", "t10", "t2"], "t1 t2 t10"),
        ("t1 t10 t2 t3", "t1:t2", "t1 t2"),
        ("t3 t2 t1", "t3:t1", "t3 t2 t1"),
        ("y98 y99 y00 y01", "y99:y01", "y99 y00 y01"),
        ("2001m1 2001m10 2001m2 2002m1", "2001m1:2002m1", "2001m1 2001m2 2001m10 2002m1"),
        ("Dec.99 Jan.00 Dec.00", "Dec.99:Dec.00", "Dec.99 Jan.00 Dec.00"),
        ("mar15 mar16 sep15 sep16", "mar15:mar16", "mar15 mar16"),
        ("st1 pay1 st2 pay2", "st*", "st1 st2"),
        ("08:00 09:00 10:00", "08:00:09:00", "08:00 09:00"),
        ("First Second Third", "first : SECOND", "First Second"),
    ],
)
def test_columns_are_sorted_by_time(names, columns, expected):
    table = pd.DataFrame([names.split()], columns=names.split())
    assert get_observed_states(lc.from_wide(table, columns)) == [expected.split()]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("st1:st2", "includes 'pay1'"),
        ("st1:ts2", "Did you mean 'st2'"),
        ("pay2:id", "backwards"),
        ("id:st1", "the id column"),
    ],
)
def test_ambiguous_or_invalid_column_range_raises(columns, message):
    table = pd.DataFrame([list("xABCD")], columns=["id", "st1", "pay1", "st2", "pay2"])
    with pytest.raises(lc.InputError, match=message):
        lc.from_wide(table, columns, id="id")


@pytest.mark.parametrize("table_type", [pl.DataFrame, pa.table, dict])
def test_polars_arrow_and_dict_tables_are_accepted(table_type):
    seqs = lc.from_wide(
        table_type({"id": [7, 8], "t1": ["A", "B"], "t2": ["B", None], "age": [30, None]}),
        "t1:t2",
        id="id",
    )
    assert seqs.to_strings().to_dict() == {7: "A-B", 8: "B"}
    assert seqs.covariates["age"].isna().tolist() == [False, True]


def test_size_limits_raise_before_allocation():
    with pytest.raises(lc.LimitError, match="more than 5,000 states"):
        lc.from_wide(np.arange(6000)[:, None])
    with pytest.raises(lc.LimitError, match="limit is 100,000"):
        lc.from_strings(["(A,999999999)"])


def test_bundled_datasets_have_published_shapes():
    shapes = {name: getattr(lc.datasets, name)().shape for name in lc.datasets.__all__}
    assert shapes == {
        "actcal": (2000, 25),
        "actcal_events": (2954, 3),
        "biofam": (2000, 28),
        "mvad": (712, 86),
    }
    assert lc.datasets.mvad()["weight"].sum() == pytest.approx(711.57)
    assert lc.datasets.actcal_events().iloc[2].tolist() == [2, 4, "Start"]


VISION_MATRICES = {  # Machado, Oliveira and Fernandes (2009), on linear RGB
    "normal": np.eye(3),
    "protanopia": [
        [0.152286, 1.052583, -0.204868],
        [0.114503, 0.786281, 0.099216],
        [-0.003882, -0.048116, 1.051998],
    ],
    "deuteranopia": [
        [0.367322, 0.860646, -0.227968],
        [0.280085, 0.672501, 0.047413],
        [-0.011820, 0.042940, 0.968881],
    ],
    "tritanopia": [
        [1.255528, -0.076749, -0.178779],
        [-0.078411, 0.930809, 0.147602],
        [0.004733, 0.691367, 0.303900],
    ],
}


@pytest.mark.parametrize("vision", VISION_MATRICES)
def test_palette_is_distinguishable_with_color_vision_deficiency(vision):
    rgb = (
        np.array([list(bytes.fromhex(color[1:])) for color in (*PALETTE, MISSING_COLOR, "#FFFFFF")])
        / 255
    )
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    to_xyz = np.array(
        [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
    )
    x, y, z = np.cbrt(
        np.clip(linear @ np.transpose(VISION_MATRICES[vision]), 0, 1)
        @ to_xyz.T
        / to_xyz.sum(axis=1)
    ).T
    lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
    assert np.linalg.norm(lab[:, None] - lab, axis=2)[np.triu_indices(22, 1)].min() > 8


def test_covariate_case_and_whitespace_variants_do_not_change_results():
    clean = lc.datasets.mvad()[:60].astype({"male": object})
    raw = clean.copy()
    raw.loc[::7, "male"] = raw.loc[::7, "male"].str.upper() + " "
    clean.loc[5, "male"] = None
    raw.loc[5, "male"] = "NA"

    def compute_results(table):
        seqs = lc.from_wide(table, "Sep.93:Jun.99", id="id")
        model = lc.regression.linear(seqs, "weight", "male")
        return lc.describe.mean_time(seqs, by="male"), model.table

    with pytest.warns(lc.LifecourseWarning, match="In 'male', read .*'NO ' as 'no'"):
        actual = compute_results(raw)
    for actual_table, expected_table in zip(actual, compute_results(clean), strict=True):
        pd.testing.assert_frame_equal(actual_table, expected_table)


def test_covariate_with_case_variants_within_a_person_is_preserved():
    table = {"id": [1, 1, 1], "t": [1, 2, 3], "s": list("ABB"), "sex": ["man", "man", "Man "]}
    seqs = lc.from_long(table, id="id", time="t", state="s")
    assert seqs.covariates["sex"].tolist() == ["man"]
    assert seqs.notes == ("In 'sex', read 'Man ' as 'man'.",)
