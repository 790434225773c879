"""A column name is a column in every survival function, also where it resembles a formula."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse import survival
from tests.reference import assert_close

ROLES = {"start": "start", "stop": "stop", "event": "event"}
NAMES = ["age-group", "age + moved", "class", "1", "scale(x)", "pay (EUR)", "a:b", "N.Eastern"]
parametrize_models = pytest.mark.parametrize(
    "fit", [survival.cox, survival.parametric, survival.discrete_time]
)


def assert_equal_fits(actual, actual_profile, expected, expected_profile):
    assert_close(actual.table, expected.table)
    assert_close(actual.tests, expected.tests)
    assert_close(actual.predict(actual_profile).table, expected.predict(expected_profile).table)


@parametrize_models
@pytest.mark.parametrize("name", NAMES)
def test_exact_column_name_is_not_parsed(rows, fit, name):
    table = rows.assign(**{name: rows["kind"], "group": rows["f"]})
    actual = fit(table, name, **ROLES)
    assert actual.table.index[:2].tolist() == [f"{name}[b]", f"{name}[c]"]
    assert_equal_fits(actual, {name: "b"}, fit(rows, "kind", **ROLES), {"kind": "b"})


@parametrize_models
@pytest.mark.parametrize("terms", ["age-group + moved", "`age-group` + moved"])
def test_hyphenated_column_is_one_term_in_a_formula(rows, fit, terms):
    actual = fit(rows.assign(**{"age-group": rows["kind"]}), terms, **ROLES)
    expected = fit(rows, "kind + moved", **ROLES)
    assert_equal_fits(actual, {"age-group": "b", "moved": 1}, expected, {"kind": "b", "moved": 1})


@parametrize_models
def test_keyword_column_and_r_function_equal_precomputed_columns(rows, fit):
    table = rows.assign(**{"class": rows["f"]})
    actual = fit(table, "C(class) + sqrt(age)", **ROLES)
    precomputed = rows.assign(level=rows["f"].astype("category"), root=np.sqrt(rows["age"]))
    expected = fit(precomputed, "level + root", **ROLES)
    assert_equal_fits(actual, {"class": 2, "age": 49}, expected, {"level": 2, "root": 7})


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "compute",
    [
        lambda data, name: survival.kaplan_meier(data, by=name).table,
        lambda data, name: survival.nelson_aalen(data, by=name).table,
        lambda data, name: survival.log_rank(data, name).table,
        lambda data, name: survival.log_rank(data, "moved", strata=name).table,
        lambda data, name: (
            survival.cox(data, "age", strata=name).predict({"age": 40, name: "b"}).table
        ),
        lambda data, name: survival.discrete_time(data, "age", frailty=name).table,
        lambda data, name: survival.proportional_hazards(survival.cox(data, name)).table,
        lambda data, name: (
            survival.likelihood_ratio(survival.cox(data), survival.cox(data, name)).p_value
        ),
    ],
    ids=["km", "na", "log_rank", "log_rank_strata", "cox_strata", "frailty", "zph", "lr"],
)
def test_grouping_and_tests_accept_any_column_name(rows, compute, name):
    data = survival.read_histories(rows.assign(**{name: rows["kind"]}), **ROLES)
    assert_close(compute(data, name), compute(data, "kind"))


@pytest.mark.parametrize(
    ("call", "parameter"),
    [
        (lambda data: survival.kaplan_meier(data, by="pay"), "by"),
        (lambda data: survival.cox(data, strata="pay"), "strata"),
        (lambda data: survival.cox(data, "pay"), "terms"),
        (lambda data: survival.discrete_time(data, "period + sqrt(pay)"), "terms"),
    ],
)
def test_column_that_varies_within_a_person_is_named_in_error(call, parameter):
    table = pd.DataFrame(
        {"id": [1, 1, 2, 2], "time": [1, 2, 1, 2], "state": list("ABAA"), "pay": [1, 2, 3, 3]}
    )
    seqs = lc.from_long(table, id="id", time="time", state="state")
    with pytest.raises(lc.InputError, match=f"{parameter}='pay' varies within a person"):
        call(survival.time_to_state(seqs, "B"))


def test_profile_labels_match_in_any_case_and_booleans_match_integers(rows):
    model = survival.cox(rows.assign(moved=rows["moved"] == 1), ["region", "moved"], **ROLES)
    expected = model.predict({"region": "south", "moved": True}).table
    assert_close(model.predict({"region": " SOUTH", "moved": 1}).table, expected)
