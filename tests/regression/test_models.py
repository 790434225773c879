import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lifecourse as lc
from lifecourse.regression import logit
from tests.reference import assert_close, load_reference


@pytest.fixture(scope="module")
def seqs(mvad):
    last = mvad.to_wide()["Jun.99"].map({"EM": "a", "HE": "b"}).fillna("c")
    return mvad.with_weights("weight").with_covariates(
        {"last": last, "x": np.sin(mvad.ids), "school": mvad.ids % 40}
    )


def test_binary_equals_glm(seqs):
    expected, terms = load_reference("discrepancy")["binary"], "male * gcse5eq + x"
    table = logit(seqs, "last", terms, event="b").table
    assert_close(
        table[["estimate", "std_error"]].T, [expected["estimates"], expected["errors"]], 1e-7
    )
    assert_close(
        logit(seqs, "last", terms, event="b", cluster="school").table["std_error"],
        expected["clustered"],
        1e-7,
    )


def test_multinomial_equals_r(seqs):
    expected, fit = load_reference("discrepancy")["multinomial"], logit(seqs, "last", "male + x")
    assert_close(
        fit.table[["estimate", "std_error"]].T, [expected["estimates"], expected["errors"]], 1e-7
    )
    assert_close(fit.log_likelihood, expected["log_likelihood"], 1e-7)
    assert_close(
        logit(seqs, "last", ["male", "x"], reference="c").effects.sort_index(),
        fit.effects.sort_index(),
        1e-7,
    )


def test_effect_of_one_factor_is_a_difference_of_proportions(seqs):
    table = seqs.covariates.assign(hit=lambda t: t["last"] == "b")
    proportions, variances = [], []
    for _, group in table.groupby("male"):
        proportions.append(np.average(group["hit"], weights=group["weight"]))
        variances.append(
            ((group["weight"] * (group["hit"] - proportions[-1])) ** 2).sum()
            / group["weight"].sum() ** 2
        )
    actual = logit(seqs, "last", "male").effects.loc[("b", "male[yes]")]
    assert_close(
        actual[["estimate", "std_error"]],
        [proportions[1] - proportions[0], (sum(variances) * 712 / 711) ** 0.5],
    )


def test_effect_of_a_number_is_the_mean_slope(seqs):
    fit = logit(seqs, "last", "x", event="b")
    intercept, slope = fit.table["estimate"]
    probability = 1 / (1 + np.exp(-intercept - slope * seqs.covariates["x"]))
    assert_close(
        fit.effects.loc[("b", "x"), "estimate"],
        np.average(slope * probability * (1 - probability), weights=seqs.weights),
    )


def test_separation_and_missing_values_are_reported(seqs):
    flag = (
        ((seqs.covariates["last"] != "b") & (seqs.ids % 5 == 0)).astype(object).mask(seqs.ids < 4)
    )
    with pytest.warns(lc.LifecourseWarning, match=r"'flag\[True\]' separates"):
        fit = logit(seqs.with_covariates({"flag": flag}), "last", "male + flag")
    assert fit.left_out == 3
    assert fit.table.loc[("b", "flag[True]"), "estimate"] == -np.inf
    assert fit.table["std_error"].isna().sum() == 1
    assert np.isfinite(fit.effects["std_error"]).all()


def test_linear_equals_lm(seqs):
    expected, terms = load_reference("linear"), "male * gcse5eq + x"
    y = np.cos(seqs.ids.to_numpy()) + (seqs.covariates["last"] == "b")
    fit = lc.regression.linear(seqs, y, terms)
    assert_close(
        fit.table[["estimate", "std_error"]].T, [expected["estimates"], expected["errors"]]
    )
    assert_close(fit.r2, expected["r2"])
    clustered = lc.regression.linear(seqs, y, terms, cluster="school")
    assert_close(clustered.table["std_error"], expected["clustered"])
    assert lc.regression.linear(seqs, y.where(seqs.ids > 3), terms).left_out == 3
    for outcome, message in (("last", "does not hold numbers"), (0 * y, "needs to vary")):
        with pytest.raises(lc.InputError, match=message):
            lc.regression.linear(seqs, outcome, terms)


@pytest.mark.parametrize(
    "convert_days",
    [
        lambda days: days,
        lambda days: days.tz_localize("UTC"),
        lambda days: days.date,
        lambda days: days.to_period("M"),
        lambda days: days - days[0],
        *(
            lambda days, template=template: days.strftime(template)
            for template in ("%Y-%m-%d %H:%M", "%Y-%m", "%d.%m.%Y", "%d%b%Y", "%B %d, %Y")
        ),
    ],
)
def test_date_covariate_is_rejected(seqs, convert_days):
    born = pd.Series(convert_days(pd.to_datetime(40 * (seqs.ids % 15), unit="D")), seqs.ids)
    dated = seqs.with_covariates({"born": born})
    for terms in ("male + born", ["born"]):
        with pytest.raises(lc.InputError, match=r"'born' holds (dates|durations).* a number"):
            logit(dated, "male" if terms == ["born"] else "last", terms)
    declared = seqs.with_covariates({"born": born.astype("category")})
    for data, terms in ((dated, "C(born)"), (declared, "born")):
        assert len(lc.regression.linear(data, "x", terms).table) == 15


@pytest.mark.parametrize("template", ["{} bis {}", "19{}-19{}", "{}-{}"])
def test_age_bands_are_not_parsed_as_dates(seqs, template):
    bands = [template.format(low, low + 4) for low in 15 + 5 * (seqs.ids % 15)]
    assert len(lc.regression.linear(seqs.with_covariates({"band": bands}), "x", "band").table) == 15


def test_few_clusters_give_the_t_test_of_the_clusters_means():
    generator, school = np.random.default_rng(0), np.arange(80) // 10
    y = generator.normal(size=8)[school] + generator.normal(size=80)
    columns = pd.DataFrame({"state": 0, "school": school, "treated": school % 2, "y": y})
    seqs = lc.from_wide(columns.assign(high=y > 0), ["state"])
    means = columns.groupby("school")["y"].mean()
    expected = stats.ttest_ind(means[1::2], means[::2])
    actual = lc.regression.linear(seqs, "y", "treated", cluster="school").table.loc["treated"]
    assert_close(actual[["p_value", "cluster_df"]], [expected.pvalue, 6])
    assert_close(actual[["low", "high"]], expected.confidence_interval())

    model = logit(seqs, "high", "treated", cluster="school")
    for table in (model.table, model.effects):
        assert_close(table["p_value"], 2 * stats.t.sf(table["z"].abs() * np.sqrt(6 / 7), 6))


@pytest.mark.parametrize(
    "term", ["C(male, Treatment('yes'))", 'C(male, contr.treatment(base="yes"))']
)
def test_a_reference_category_holds_for_estimates_and_effects(seqs, term):
    default, declared = (logit(seqs, "last", f"{male} + x", event="b") for male in ("male", term))
    for tables in ((declared.table, default.table), (declared.effects, default.effects)):
        assert_close(
            tables[0].loc[("b", "male[no]")]["estimate"],
            -tables[1].loc[("b", "male[yes]")]["estimate"],
            1e-7,
        )
    with pytest.raises(lc.InputError, match="'male' is never 'maybe'"):
        logit(seqs, "last", "C(male, Treatment('maybe'))")


def test_term_that_varies_within_a_person_is_explained():
    table = {"id": [1, 1, 2, 2], "time": [1, 2] * 2, "state": "A", "y": [0, 0, 1, 1]}
    table = pd.DataFrame(table).assign(income=[5, 6, 7, 7])
    sequences = lc.from_long(table, id="id", time="time", state="state")
    with pytest.raises(lc.InputError, match="'income' varies within a person.* id 1 "):
        logit(sequences, "y", "log(income)")
