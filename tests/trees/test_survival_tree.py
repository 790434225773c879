import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.trees._survival.frailty import GammaFrailtyFit, compute_group_log_likelihoods
from tests.helpers import read_external_table
from tests.naive import trees as naive
from tests.reference import assert_close, load_reference

PREDICTORS = "sex + region + year + score"
CRITERIA = ["relative_risk", "log_rank", "tarone_ware", "gehan"]
TOY = pd.DataFrame(
    {"stop": [1, 2, 4, 5, 3, 6, 7, 9], "event": [1, 1, 1, 0, 1, 0, 1, 0], "x": [0] * 4 + [1] * 4}
)


def grow_tree(table, predictors, **options):
    start = "start" if "start" in table else None
    return lc.trees.survival(table, predictors, start=start, stop="stop", event="event", **options)


def grow_stump(table, predictors, **options):
    return grow_tree(table, predictors, **{"max_depth": 1, "min_people": 1, "folds": 0} | options)


def split_rows_at(table, times):
    """Split each row at its entry of `times`, if that lies inside its interval."""
    is_inside = (table["start"] < times) & (times < table["stop"])
    first = table[is_inside].assign(stop=times[is_inside], event=0)
    return pd.concat(
        [first, table.assign(start=table["start"].mask(is_inside, times))], ignore_index=True
    )


@pytest.fixture(scope="module")
def people():
    return pd.DataFrame(load_reference("trees")["people"])


@pytest.fixture(scope="module")
def episodes():
    return pd.DataFrame(load_reference("trees")["episodes"]).drop(columns="_row", errors="ignore")


@pytest.fixture(scope="module")
def jobs():
    table = read_external_table("job_episodes.csv").rename(columns={"ID": "person"})
    return table.assign(
        start=0, stop=table["TF"] - table["TS"] + 1, event=table["TF"] != table["TI"]
    )


def test_gains_risks_and_deviances_of_a_small_example():
    gains = [grow_stump(TOY, "x", criterion=criterion).gain for criterion in CRITERIA]
    assert_close(gains, [1.494875, 1.870715, 1.906469, 1.928571], 1e-6)
    tree = grow_stump(TOY, "x")
    assert_close(tree.table["relative_risk"], [1, 1.805158, 0.599144], 1e-6)
    assert_close([tree.prune(leaves=1).deviance, tree.deviance], [9.117830, 7.622955], 1e-6)
    tree = grow_stump(TOY, "x", baseline="piecewise")
    assert_close([tree.gain, tree.prune(leaves=1).deviance], [1.285773, 9.564928], 1e-6)
    events, risks = tree.table.loc[[2, 3], ["events", "relative_risk"]].to_numpy().T
    assert_close(risks, [1.711534, 0.615918], 1e-6)
    assert_close((events + 1) / (events / risks + 1), [1.453059, 0.706350], 1e-6)


def test_job_episodes_match_reference_values(jobs):
    gains = [grow_stump(jobs, "SEX", criterion=criterion).gain for criterion in CRITERIA[1:]]
    assert_close(gains, [20.60321, 14.32670, 9.364723], 1e-5)
    tree = grow_tree(jobs, "SEX + EDU + PRES + NOJ + TB", baseline="piecewise", min_people=7)
    assert tree.prune(leaves=1).deviance == pytest.approx(824.6086, abs=1e-4)
    assert tree.nodes[1].gain == pytest.approx(19.176623, abs=1e-6)
    assert tree.prune(leaves=4).rule(10) == "SEX ≤ 1.5 and TB > 503 and PRES ≤ 45.5"
    assert tree.leaves == [4, 5, 3]
    assert grow_stump(jobs, "SEX", frailty="person").gain == pytest.approx(18.91, abs=0.005)


def test_job_episodes_with_time_varying_marriage_match_reference_values(jobs):
    marriage_time = (jobs["TM"] - jobs["TS"]).where(jobs["TM"] > 0, np.inf)
    rows = split_rows_at(
        jobs.assign(marriage_time=marriage_time, stop=jobs["stop"] * 1.0, start=0.0), marriage_time
    )
    rows["married"] = rows["start"] >= rows["marriage_time"]
    gains = [grow_stump(rows, "married", criterion=criterion).gain for criterion in CRITERIA[:3]]
    assert len(rows) == 761
    assert_close(gains, [5.265813, 6.014966, 7.674544], 1e-6)


def test_tree_and_subtrees_match_rpart(people):
    expected = load_reference("trees")["plain"]
    tree = grow_tree(people, PREDICTORS, baseline="piecewise", max_depth=3, folds=0)
    assert_close(tree.predict_risk(people), expected["risks"])
    deviances = [tree.prune(leaves=int(leaves)).deviance for leaves in expected["leaves"]]
    assert_close(deviances, np.multiply(expected["left"], expected["deviance"]), 1e-8)
    assert tree._pruning_path.leaf_counts == expected["leaves"]
    default = grow_tree(people, PREDICTORS).prune(leaves=4)
    assert default.labels.equals(tree.prune(leaves=4).labels)


def test_frequencies_late_entry_and_time_varying_predictors_match_rpart(people, episodes):
    options = {"weights": "w", "max_depth": 3, "folds": 0}
    tree = grow_tree(people, PREDICTORS, baseline="piecewise", frequency_weights=True, **options)
    assert_close(tree.predict_risk(people), load_reference("trees")["repeated"])
    tree = grow_tree(episodes, "sex + region + married", min_people=1, **options)
    assert_close(tree.predict_risk(episodes), load_reference("trees")["late"])


@pytest.mark.parametrize("criterion", ["log_rank", "peto"])
def test_rank_statistics_equal_survdiff(people, criterion):
    assert_close(
        grow_stump(people, "sex", criterion=criterion).gain, load_reference("trees")[criterion]
    )


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=12)
@given(seed=st.integers(0, 999), ordered=st.booleans())
def test_split_is_optimal_with_ties_missing_values_and_late_entry(criterion, seed, ordered):
    generator = np.random.default_rng(seed)
    start = generator.integers(4, size=40)
    codes = generator.integers(-1, 9 if ordered else 4, 40)
    values = pd.Series(codes).where(codes >= 0)
    w = generator.integers(1, 4, 40)
    table = pd.DataFrame({"start": start, "stop": start + generator.integers(1, 6, 40), "w": w})
    table["event"] = generator.integers(2, size=40)
    table["x"] = values if ordered else values.map("c{}".format, na_action="ignore")

    def compute_statistic(left):
        if criterion == "relative_risk":
            return naive.compute_deviance_gain(table, w, left)
        return naive.compute_rank_statistic(table, w, left, criterion)

    tree = grow_stump(table, "x", criterion=criterion, weights="w", frequency_weights=True)
    assert tree.gain == pytest.approx(
        max(map(compute_statistic, naive.list_left_masks(codes, ordered)))
    )
    assert tree.gain == pytest.approx(compute_statistic(tree.labels.to_numpy() == 2))


def test_a_deep_split_uses_the_risk_sets_of_its_node(episodes):
    tree = grow_tree(episodes, PREDICTORS, criterion="tarone_ware", max_depth=2, folds=0)
    leaves = tree.predict(episodes)
    within = episodes.assign(leaf=leaves)[leaves >= 6]
    test = lc.survival.log_rank(
        within, "leaf", start="start", stop="stop", event="event", method="tarone_ware"
    )
    assert tree.nodes[3].gain == pytest.approx(test.statistic)


@pytest.mark.parametrize("criterion", ["relative_risk", "gehan"])
def test_many_categories_are_grouped_by_their_hazard(criterion):
    generator = np.random.default_rng(0)
    region = generator.integers(30, size=3000)
    stop = generator.exponential(np.where(region % 3, 1, 4))
    table = pd.DataFrame({"stop": stop, "event": 1, "region": [f"r{r}" for r in region]})
    assert (grow_stump(table, "region", criterion=criterion).labels == 2 + (region % 3 > 0)).all()


def test_pruning_gives_the_best_subtree_for_every_penalty(people):
    tree = grow_tree(people, PREDICTORS, max_depth=4, min_people=10, folds=0)
    subtrees = naive.list_subtrees(tree.nodes)
    for penalty in np.linspace(0.1, 45, 60):
        pruned = tree.prune(min_gain=penalty)
        best = max(gain - penalty * splits for splits, gain in subtrees)
        assert pruned.gain - penalty * (len(pruned.leaves) - 1) == pytest.approx(best)
    assert tree.prune(leaves=2).prune(leaves=99).leaves == tree.leaves
    assert tree.prune(leaves=2).table["p_value"].notna().tolist() == [True, False, False]


def test_segal_pruning_retains_branches_with_a_large_statistic(people):
    tree = grow_tree(people, PREDICTORS, criterion="log_rank", max_depth=4, min_people=10, folds=0)
    large_splits = [number for number, node in tree.nodes.items() if node.gain > 9]
    expected_splits = {
        number >> shift for number in large_splits for shift in range(number.bit_length())
    }
    pruned = tree.prune(min_gain=9)
    assert pruned.nodes.keys() - pruned.leaves == expected_splits != set(large_splits)


def test_cross_validation_assigns_all_rows_of_a_person_to_one_fold():
    generator = np.random.default_rng(1)
    person_scales = generator.lognormal(0, 1.5, 150)  # only `noise` identifies a person
    table = pd.DataFrame({"person": np.arange(150), "noise": generator.random(150)}).loc[
        [*range(150)] * 12
    ]
    table = table.assign(stop=generator.exponential(np.tile(person_scales, 12)), event=1)
    by_row, by_person = (grow_tree(table, "noise", id=id, min_people=2) for id in (None, "person"))
    assert len(by_row.leaves) > 10
    assert by_person.leaves == [1]


def test_leave_one_out_equals_the_definition():
    table = pd.concat([TOY, TOY.assign(stop=TOY["stop"] * (1 + TOY["x"]))], ignore_index=True)
    table["start"] = 0
    ones = np.ones(16)
    events = table["event"].to_numpy()
    exposure = naive.compute_exposure(table, ones)
    x = table["x"]

    def compute_held_out_likelihood(row, leaf_mask):
        is_training = np.arange(16) != row
        root = events[is_training].sum() / exposure[is_training].sum()
        rate = (events[is_training & leaf_mask].sum() + 1) / (
            exposure[is_training & leaf_mask].sum() + 1 / root
        )
        return 2 * (events[row] * np.log(rate) - rate * exposure[row])

    gains = [
        compute_held_out_likelihood(row, x == x[row]) - compute_held_out_likelihood(row, ones > 0)
        for row in range(16)
    ]
    actual = grow_stump(table, "x", folds=16).validation
    assert_close(actual["gain"], [0, sum(gains)])
    assert_close(actual["std_error"].max(), np.std(gains) * 4)


def test_frailty_fit_is_the_maximum_of_the_integrated_likelihood():
    assert compute_group_log_likelihoods(
        np.array([2, 1, 1]), np.array([0.5, 2, 1.5]), 0.5
    ).sum() == pytest.approx(-4.245398, abs=1e-6)
    generator = np.random.default_rng(2)
    groups = np.arange(96) % 8
    x = generator.integers(2, size=96)
    stop = generator.exponential(1 / (generator.gamma(1, 1, 8)[groups] * (1 + 3 * x)))
    table = pd.DataFrame(
        {"start": 0, "stop": stop.clip(0, 1), "event": stop < 1, "x": x, "g": groups}
    )
    exposure = naive.compute_exposure(table, np.ones(96))

    events = table["event"].to_numpy()

    def compute_likelihood(leaves, factors=(1, 1, 1)):
        fit = GammaFrailtyFit.from_rows(groups, leaves, np.column_stack([events, exposure]))
        rates = fit.rates[leaves] * np.take(factors, x)
        return naive.compute_frailty_log_likelihood(
            groups, events, rates, exposure, fit.variance * factors[2]
        )

    best = compute_likelihood(x)
    assert grow_stump(table, "x", frailty="g").gain == pytest.approx(
        2 * (best - compute_likelihood(0 * x)), abs=1e-5
    )
    assert all(
        compute_likelihood(x, factors) < best
        for factors in [*1 + np.eye(3) / 100, *1 - np.eye(3) / 100]
    )


def test_reported_frailty_matches_coxph(people):
    tree = grow_stump(people, "sex", frailty="year")
    expected = load_reference("trees")["frailty"]
    risks = tree.table["relative_risk"]
    assert_close(risks[3] / risks[2], expected["ratio"], 1e-4)
    assert_close(tree.frailty_variance, expected["variance"], 1e-4)
    assert_close(tree.frailties.loc[1940:1979], expected["frailties"], 1e-3)


def test_the_splits_are_interaction_terms_for_a_hazard_model(episodes):
    data = lc.survival.read_histories(episodes, start="start", stop="stop", event="event")
    tree = lc.trees.survival(data, "year + sex", folds=0).prune(leaves=3)
    terms = tree.terms(data)
    cut = tree.nodes[3].split.threshold
    assert list(terms) == ["sex is woman", f"sex is woman and year > {cut}"]
    from_terms = lc.survival.cox(data.with_covariates(terms), [*terms, "score"])
    indicators = episodes.assign(
        woman=1 * (episodes["sex"] == "woman"), late=1 * (episodes["year"] > cut)
    )
    from_formula = lc.survival.cox(
        indicators, "woman + woman:late + score", start="start", stop="stop", event="event"
    )
    assert_close(from_terms.table, from_formula.table.loc[["woman", "woman:late", "score"]], 1e-7)


def test_leaf_curves_and_predictions_equal_kaplan_meier(people):
    tree = grow_tree(people, PREDICTORS)
    expected = lc.survival.kaplan_meier(people, stop="stop", event="event", by=tree)
    assert list(tree.curves.parts) == tree.leaves
    assert_close(tree.curves.at(12).sort_index(), expected.at(12))
    predicted = tree.predict_survival(people, [0, 12, 500])
    assert_close(predicted[12], expected.at(12)["survival"].droplevel("time")[tree.labels])
    assert (predicted[0] == 1).all()
    assert not (predicted[500] > 0).any()
    assert_close(tree.table["median"][tree.leaves], expected.summary["median"][tree.leaves])


def test_time_varying_prediction_multiplies_conditional_survival(people):
    tree = grow_stump(people, "sex")
    man, woman = (tree.curves[leaf].at([10, 20, 30])["survival"].to_numpy() for leaf in (2, 3))
    paths = pd.DataFrame(
        {"person": list("aab"), "from": [20, 0, 10], "sex": ["Woman", "man", "man "]}
    )
    actual = tree.predict_survival(paths, [10, 30], id="person", start="from")
    assert_close(actual.loc["a"], [man[0], man[1] * woman[2] / woman[1]])
    assert_close(actual.loc["b"], [1, man[2] / man[0]])
    with pytest.raises(lc.InputError, match="Id 'a' has two rows with the same start"):
        tree.predict_survival(paths.assign(**{"from": 0}), 5, id="person", start="from")


@pytest.mark.parametrize("frailty", [None, "region"])
def test_result_is_invariant_to_row_order_weight_scale_and_episode_splitting(episodes, frailty):
    def compute_results(table, **options):
        options |= {"frailty": frailty, "alpha": 1, "folds": 3, "max_depth": 2}
        tree = grow_tree(table, PREDICTORS + " + married", **options)
        statistics = tree.prune(min_gain=0).table.select_dtypes("number")
        return np.append(statistics, tree.validation)

    expected = compute_results(episodes, weights="w", threads=1)
    tolerance = 1e-4 if frailty else 1e-8
    permuted = episodes.sample(frac=1, random_state=0)
    np.testing.assert_array_equal(compute_results(permuted, weights="w", threads=3), expected)
    assert_close(
        compute_results(episodes.assign(w=episodes["w"] * 1000), weights="w"), expected, tolerance
    )
    split_episodes = split_rows_at(episodes, (episodes["start"] + episodes["stop"]) // 2)
    assert_close(compute_results(split_episodes, weights="w"), expected, tolerance)
    rows = episodes.drop(columns="id")
    repeated = compute_results(rows.loc[rows.index.repeat(rows["w"])])
    assert_close(compute_results(rows, weights="w", frequency_weights=True), repeated, tolerance)


@pytest.mark.parametrize("criterion", CRITERIA[1:])
def test_rank_tree_is_invariant_to_episode_splitting(episodes, criterion):
    split_episodes = split_rows_at(episodes, (episodes["start"] + episodes["stop"]) // 2)
    original, cut = (
        grow_tree(t, PREDICTORS, criterion=criterion, max_depth=2)
        for t in (episodes, split_episodes)
    )
    assert original.rules().equals(cut.rules())
    assert_close(original.validation, cut.validation, 1e-8)


def test_labels_are_normalized_before_growing_and_predicting(people):
    raw_table = people.assign(
        event=people["event"].map({0: "No", 1: " yes"}),
        sex=people["sex"].mask(people.index % 5 == 0, people["sex"].str.upper() + " "),
        year=people["year"].astype(str).mask(people.index == 3, "."),
    )
    clean = grow_tree(people.assign(year=people["year"].mask(people.index == 3)), PREDICTORS)
    tree = grow_tree(raw_table, "Sex + region + year + score")
    assert tree.table.equals(clean.table)
    assert tree.predict(raw_table).equals(clean.labels)
    assert "read 'MAN ' as 'man'" in repr(tree)


def test_dates_and_long_ordered_scales_are_cut_in_order(people):
    born = pd.to_datetime(people["year"].astype(str))
    table = people.assign(born=born, cohort=pd.Categorical(people["year"], ordered=True))
    year = int(grow_stump(table, "year").nodes[1].split.threshold)
    by_date = grow_stump(table, "born")
    assert by_date.condition(2) == f"born ≤ {year}-01-01"
    assert by_date.predict({"born": ["1900-05-05", "2020-05-05"]}).tolist() == [2, 3]
    assert grow_stump(table, "cohort").condition(2) == f"cohort is 1940 to {year}"


def test_labels_raise_if_a_person_changes_leaf(episodes):
    assert grow_stump(episodes, "sex").labels.index.tolist() == episodes["id"].unique().tolist()
    tree = grow_stump(episodes, "married")
    with pytest.raises(lc.InputError, match="several leaves"):
        lc.survival.kaplan_meier(episodes, start="start", stop="stop", event="event", by=tree)
    with pytest.raises(lc.InputError, match="'sex' holds 1, 0, but the tree knows only 'man'"):
        grow_stump(episodes, "sex").predict({"sex": [1, 0]})


@pytest.mark.parametrize(
    ("predictors", "options", "message"),
    [
        ("sx", {}, "Did you mean 'sex'"),
        ("sex + stop", {}, "'stop' is the outcome"),
        ("sex", {"criterion": "logrank"}, "Did you mean 'log_rank'"),
        ("sex", {"criterion": "gehan", "frailty": "region"}, "needs a likelihood"),
        ("sex", {"frailty": "region", "cluster": "year"}, "different groups"),
        ("sex", {"frailty": [1] * 400}, "fewer than two groups"),
        ("sex", {"folds": 1}, "folds=1"),
        ("sex", {"alpha": 5}, "alpha=5"),
        ("sex", {"max_depth": 61}, "max_depth=61"),
    ],
)
def test_invalid_argument_raises_an_error_that_names_it(people, predictors, options, message):
    with pytest.raises(lc.LifecourseError, match=message):
        grow_tree(people, predictors, **options)


@pytest.mark.parametrize("options", [{}, {"criterion": "gehan"}, {"frailty": "w", "folds": 3}])
def test_degenerate_data_give_a_root_or_an_input_error(people, options):
    with pytest.raises(lc.InputError, match="no events"):
        grow_tree(people.assign(event=0), PREDICTORS, **options)
    with pytest.raises(lc.InputError, match="negative in row 2"):
        grow_tree(
            people.assign(stop=people["stop"].mask(people.index == 1, -9)), PREDICTORS, **options
        )
    for table in (
        people.assign(event=people.index == 0),
        people.assign(stop=5, event=1),
        people[:9],
    ):
        assert grow_tree(table, PREDICTORS, **options).leaves == [1]
    tree = grow_tree(
        people.assign(event=people["event"] * (people["sex"] == "man")), PREDICTORS, **options
    )
    assert tree.table["relative_risk"][3] == 0
