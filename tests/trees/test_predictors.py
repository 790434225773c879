"""How every type of tree finds its predictors and matches their labels."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc

GROUPS = np.arange(80) % 2


def grow_discrepancy_tree(seqs, predictors):
    d = lc.distances(seqs, lc.measures.Hamming())
    return lc.trees.discrepancy(d, predictors, alpha=0.05, permutations=99)


def grow_mobility_tree(seqs, predictors):
    return lc.trees.mobility(seqs, predictors, lags=0)


def grow_survival_tree(seqs, predictors):
    return lc.trees.survival(lc.survival.time_to_state(seqs, "b"), predictors, folds=0)


@pytest.fixture(params=[grow_discrepancy_tree, grow_mobility_tree, grow_survival_tree])
def grow_tree(request):
    return request.param


def build_sequences(covariates):
    """Return sequences that `GROUPS` determines."""
    seqs = lc.from_strings(["a-b-b-b" if group else "a-a-a-b" for group in GROUPS])
    return seqs.with_covariates({"constant": np.ones(80), **covariates})


@pytest.mark.parametrize(
    ("name", "predictors"),
    [
        ("class", "constant + class"),
        ("age-group", "age-group + constant"),
        ("N.Eastern", "constant+N.Eastern"),
        (1, "constant + `1`"),
        (1, [1, "constant"]),
        ("65+", "65+"),
        ("65+", "constant + `65+`"),
        ("a + b", "Q('a + b') + constant"),
        ("father's job (main)", "constant + father's job (main)"),
        ("sex", "Sex + sex"),
    ],
)
def test_any_column_name_can_be_a_predictor(grow_tree, name, predictors):
    tree = grow_tree(build_sequences({name: GROUPS}), predictors)
    assert tree.rules().tolist() == [f"{name} ≤ 0.5", f"{name} > 0.5"]


def test_ties_are_broken_by_the_order_of_the_predictors(grow_tree):
    seqs = build_sequences({"a": GROUPS, "z": GROUPS})
    assert grow_tree(seqs, "z + a").nodes[1].split.variable == "z"
    assert grow_tree(seqs, "a + z").nodes[1].split.variable == "a"


@pytest.mark.parametrize("predictors", ["log(x)", "x:constant", "x +", "", [], 7])
def test_predictors_other_than_column_names_raise_input_error(grow_tree, predictors):
    with pytest.raises(lc.InputError, match="predictors"):
        grow_tree(build_sequences({"x": GROUPS + 1}), predictors)


def test_predictor_that_varies_within_a_person_raises_input_error(grow_tree):
    table = pd.DataFrame({"id": [1, 1, 2, 2], "time": [1, 2, 1, 2], "state": list("abab")})
    table = table.assign(sex=list("ffmm"), income=[1, 2, 3, 3])
    seqs = lc.from_long(table, id="id", time="time", state="state")
    with pytest.raises(lc.InputError, match="predictors='income' varies within a person"):
        grow_tree(seqs, "sex + income")


def test_predict_matches_labels_across_case_and_unicode_forms(grow_tree):
    tree = grow_tree(build_sequences({"town": np.where(GROUPS, "Zürich", "Bern")}), "town")
    new_rows = {"town": ["ZU\N{COMBINING DIAERESIS}RICH", "bern"]}
    assert tree.predict(new_rows).tolist() == [3, 2]
