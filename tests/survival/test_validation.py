"""Irregular tables are normalised, and invalid input raises an error that names its location."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse import survival
from tests.reference import assert_close

ROLES = {"start": "start", "stop": "stop", "event": "event"}
MODELS = [survival.cox, survival.parametric, survival.discrete_time]


def replace_cell(table, column, value):
    return table.assign(**{column: table[column].astype(object).mask(table.index == 2, value)})


def test_irregular_table_equals_clean_table(rows):
    irregular = rows.assign(
        event=rows["event"].map({1: " Yes", 0: "NO"}),
        stop=rows["stop"].astype(str),
        start=pd.to_timedelta(rows["start"], unit="D"),
        region=rows["region"].mask(rows.index % 9 == 0, rows["region"].str.upper() + " "),
    ).rename(columns={"stop": "Stop "})
    actual, clean = (survival.cox(table, "region", **ROLES) for table in (irregular, rows))
    pd.testing.assert_frame_equal(actual.table, clean.table)
    assert "'NORTH ' as 'north'" in actual.notes[0]
    assert list(survival.kaplan_meier(irregular, by="region", **ROLES).parts) == ["north", "south"]


@pytest.mark.parametrize("fit", MODELS)
@pytest.mark.parametrize(
    ("column", "missing_value"), [("stop", None), ("event", ""), ("age", "."), ("kind", " ")]
)
def test_incomplete_rows_are_excluded_with_a_note(rows, fit, column, missing_value):
    actual = fit(replace_cell(rows, column, missing_value), "age + kind", **ROLES)
    assert_close(actual.table, fit(rows.drop(2), "age + kind", **ROLES).table)
    assert actual.left_out == 1
    assert f"row 3 (id {rows['id'][2]})" in repr(actual)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("stop", -1, r"stop='stop' is before start='start' in row 3 \(id"),
        ("stop", "soon", "'soon' in row 3"),
        ("start", np.inf, "finite numbers, but has inf in row 3"),
        ("event", 2, r"has 2 in row 3.*event=table\['event'\] == 2"),
        ("id", None, "id='id' is blank in row 3"),
        ("w", -1, "weights='w' must be finite numbers, 0 or more, but id"),
    ],
)
def test_invalid_cell_is_located_in_error(rows, column, value, message):
    with pytest.raises(lc.InputError, match=message):
        survival.kaplan_meier(replace_cell(rows, column, value), weights="w", **ROLES)


@pytest.mark.parametrize(
    ("times", "flags", "message"),
    [
        ([3, -2], [1, 0], "stop='t' is negative in row 2"),
        ([3, 0], [1, 1], "no time at risk in row 2"),
        ([3, 2], [0, 0], "no events: event='e'"),
        (pd.to_datetime(["2020", "2021"]), [1, 0], "holds dates"),
    ],
)
def test_invalid_durations_raise(times, flags, message):
    for method in (survival.kaplan_meier, *MODELS):
        with pytest.raises(lc.InputError, match=message):
            method({"t": times, "e": flags}, stop="t", event="e")


def test_person_period_table_requires_start(rows):
    periods = survival.person_periods(survival.read_histories(rows, **ROLES)).table
    with pytest.raises(lc.InputError, match=r"start=table\['period'\] - 1"):
        survival.discrete_time(periods, "age", stop="period", event="event")
    options = {"start": periods["period"] - 1, "stop": "period", "event": "event"}
    actual = survival.discrete_time(periods, "age + age:period", **options)
    assert_close(actual.table, survival.discrete_time(rows, "age + age:period", **ROLES).table)


@pytest.mark.parametrize("fit", MODELS)
class TestTerms:
    def test_collinear_term_raises(self, rows, fit):
        with pytest.raises(lc.InputError, match="'months' is constant, or follows from"):
            fit(rows.assign(months=12 * rows["age"]), "age + months", **ROLES)

    def test_separating_term_has_infinite_estimate(self, rows, fit):
        table = rows.assign(safe=(rows["event"] == 0) & (rows.index % 3 == 0))
        with pytest.warns(lc.LifecourseWarning, match=r"'safe\[True\]' separates"):
            actual = fit(table, "safe + age", **ROLES)
        assert actual.table["estimate"].iloc[0] == -np.inf
        subset_model = fit(table[~table["safe"]], "age", **ROLES)
        assert_close(actual.table.loc["age"], subset_model.table.loc["age"], 1e-7)
        assert actual.tests["p_value"].isna().tolist() == [True, False, True]

    def test_outcome_as_term_raises(self, rows, fit):
        with pytest.raises(lc.InputError, match="'stop', which is stop= and therefore part"):
            fit(rows, "age:np.log(stop)", **ROLES)

    def test_non_finite_column_raises(self, rows, fit):
        with pytest.raises(lc.InputError, match="not finite for row 3 "):
            fit(rows.assign(age=rows["age"].mask(rows.index == 2, 0)), "np.log(age)", **ROLES)


def test_term_determined_by_time_or_strata_raises(rows):
    with pytest.raises(lc.InputError, match=r"'region\[south\]' does not differ"):
        survival.cox(rows, "age + region", strata="region", **ROLES)
    with pytest.raises(lc.InputError, match="'period' does not differ"):
        survival.discrete_time(rows, "age + period", **ROLES)


def test_convergence_error_names_the_term():
    table = {"t": np.arange(1, 201), "e": 1, "noise": np.sin(np.arange(200)), "x": -np.arange(200)}
    with pytest.raises(lc.InputError, match="did not converge: the estimate of 'x'"):
        survival.cox(table, "noise + x", stop="t", event="e")
    with pytest.raises(lc.InputError, match="did not converge"):
        survival.parametric({"t": [5, 5, 5], "e": 1}, stop="t", event="e")


def test_likelihood_ratio_raises_for_incomparable_models(rows):
    def fit_cox(terms, table=rows, **options):
        return survival.cox(table, terms, **ROLES, **options)

    models_by_message = {
        "not nested: the larger one lacks 'age'": fit_cox("kind"),
        "different rows": fit_cox("age + kind", replace_cell(rows, "kind", None)),
        "different weights": fit_cox("age + kind", weights="w"),
        "different strata": fit_cox("age + kind", strata="region"),
        "is not nested in the Weibull": survival.parametric(rows, "age", **ROLES),
        "are the same": fit_cox("I(2 * age)"),
    }
    for message, other in models_by_message.items():
        with pytest.raises(lc.InputError, match=message):
            survival.likelihood_ratio(fit_cox("age"), other)
    exponential = survival.parametric(rows, "age", distribution="exponential", **ROLES)
    assert (
        survival.likelihood_ratio(exponential, models_by_message["is not nested in the Weibull"]).df
        == 1
    )


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"kind": "a"}, "profiles has no 'f'"),
        ({"kind": "z", "f": 1}, "'kind' is 'z', which is not a category in the model"),
        ({"kind": "a", "f": 9}, "cannot use"),
        ({"kind": "a", "f": None}, "finite numbers"),
    ],
)
def test_invalid_profile_raises(rows, profile, message):
    with pytest.raises(lc.InputError, match=message):
        survival.cox(rows, "kind + C(f)", **ROLES).predict(profile)


def test_curve_reaching_zero_before_late_entry_warns():
    table = {"start": [0, 2, 2], "stop": [1, 5, 6], "event": [1, 1, 0]}
    with pytest.warns(lc.LifecourseWarning, match="falls to 0 before all rows have entered"):
        survival.kaplan_meier(table, **ROLES)
    assert survival.kaplan_meier(table, after=2, **ROLES).table["survival"].tolist() == [0.5]


def test_intercept_of_period_without_events_is_minus_infinity(rows):
    model = survival.discrete_time(rows, "I(age - 10000)", **ROLES)
    assert model.table.loc["period[12]", "estimate"] == -np.inf
    assert "In period 12 either no row" in repr(model)


def test_missing_value_code_in_event_times_raises():
    with pytest.raises(lc.InputError, match="'wed' has -9 for id 1"):
        survival.time_to_event({"wed": [20, -9], "age": [30, 30]}, "wed", until="age")


def test_separating_term_with_random_intercept_equals_subset_fit(rows):
    table = rows.assign(safe=(rows["event"] == 0) & (rows.index % 3 == 0))
    with pytest.warns(lc.LifecourseWarning, match=r"'safe\[True\]' separates"):
        actual = survival.discrete_time(table, "safe + age", frailty="house", **ROLES)
    subset_model = survival.discrete_time(table[~table["safe"]], "age", frailty="house", **ROLES)
    assert_close(actual.table.loc["age"], subset_model.table.loc["age"], 1e-4)


def test_frailty_groups_must_be_nested_in_clusters(rows):
    with pytest.raises(lc.InputError, match="must lie within one cluster"):
        survival.discrete_time(rows, "age", frailty="house", cluster="id", **ROLES)


@pytest.mark.parametrize(
    ("terms", "hint"),
    [
        ("x + x^2", r"write I\(x\*\*2\)"),
        ("x + x ** 3", r"write I\(x\*\*3\)"),
        ("x + x*x", r"write I\(x\*\*2\)"),
        ("x + (1 | region)", "frailty="),
        ("x + strata(region)", "strata="),
        ("factor(region)", r"Write C\(\)"),
        (".", "Name each covariate"),
    ],
)
def test_unsupported_formula_syntax_raises_with_hint(rows, terms, hint):
    with pytest.raises(lc.InputError, match=hint):
        survival.cox(rows.assign(x=rows.index % 7), terms, **ROLES)


def test_powers_of_sums_and_inside_calls_are_accepted(rows):
    model = survival.cox(rows.assign(x=rows.index % 7), "(x + region)**2 + I(x**2)", **ROLES)
    assert len(model.table) == 4


@pytest.mark.parametrize("fit", [survival.cox, lc.trees.survival])
def test_numeric_text_raises_instead_of_becoming_categorical(rows, fit):
    rows = rows.assign(years=20 + rows.index % 12)
    with pytest.raises(lc.InputError, match=r"'years' holds numbers as text.*and also '2O'"):
        fit(replace_cell(rows, "years", "2O"), "years", **ROLES)
    with pytest.raises(lc.InputError, match="'years' holds numbers as text"):
        fit(rows.astype({"years": str}), "years", **ROLES)


def test_text_codes_can_be_categorical(rows):
    codes = (rows.index % 12).astype(str)
    variants = [
        (codes, "C(code)"),
        (codes.astype("category"), "code"),
        (codes.str.zfill(2), "code"),
    ]
    for code, terms in variants:
        assert len(survival.cox(rows.assign(code=code), terms, **ROLES).table) == 11


def test_exclusion_note_is_singular_for_one_person():
    ages = pd.DataFrame({"wed": [20, 25, 30], "asked": 40})
    notes = survival.time_to_event(ages, "wed", until="asked", entry=22).notes
    assert notes == ("Left out 1 person not at risk when they begin: id 0.",)
