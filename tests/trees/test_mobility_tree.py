import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from tests.helpers import from_letters, letter_sequences, read_external_table, simulate_careers
from tests.naive import trees as naive
from tests.reference import assert_close, load_reference

ANY_SPLIT = {"alpha": 1, "min_transitions": 1}


@pytest.fixture(scope="module")
def table():
    reference = load_reference("trees")
    return pd.DataFrame(reference["states"]).join(pd.DataFrame(reference["people"]))


@pytest.fixture(scope="module")
def seqs(table):
    return lc.from_wide(table, range(6))


def test_the_job_table_has_its_published_g_squared():
    jobs = read_external_table("job_episodes.csv")
    jobs["length"] = pd.cut(jobs["TF"] - jobs["TS"], [-1, 35, 120, 999], labels=[1, 2, 3])
    seqs = lc.from_long(jobs, id="ID", time="NOJ", state="length")
    tree = lc.trees.mobility(seqs, skip=2, **ANY_SPLIT)
    assert "G2 10.27 on 4 df" in repr(tree)
    assert tree.gain == pytest.approx(10.270, abs=5e-4)
    assert tree.counts.to_numpy().tolist() == [[80, 42, 19], [35, 34, 12], [3, 8, 4]]


def test_tree_matches_rpart_with_the_information_criterion(seqs):
    tree = lc.trees.mobility(seqs, "sex", lags=2, max_depth=3, alpha=1)
    assert_close(tree.model.predict(seqs.window(0, 1)), load_reference("trees")["next_state"])


@given(seed=st.integers(0, 999), ordered=st.booleans())
def test_covariate_split_maximises_g_squared(seed, ordered):
    generator = np.random.default_rng(seed)
    codes = generator.integers(-1, 9 if ordered else 4, 30)
    w = generator.random(30) + 0.1
    values = pd.Series(codes).where(codes >= 0)
    states = simulate_careers(30, 4, 3, seed=seed)
    values = values if ordered else values.map("c{}".format, na_action="ignore")
    seqs = lc.from_wide(states, weights=w).with_covariates({"x": values})
    tree = lc.trees.mobility(seqs, "x", lags=0, max_depth=1, **ANY_SPLIT)
    gains = [
        naive.compute_g_squared(states.ravel(), np.repeat(w / w.mean(), 4), np.repeat(left, 4))
        for left in naive.list_left_masks(codes, ordered)
    ]
    assert tree.gain == pytest.approx(max(gains))


@given(rows=letter_sequences(min_count=4), lags=st.integers(1, 3), skip=st.integers(0, 3))
def test_full_tree_counts_every_transition_and_scores_sum_to_its_likelihood(rows, lags, skip):
    rows = [*rows, "AABBBBBCA"]
    seqs = from_letters(*rows)
    tree = lc.trees.mobility(seqs, lags=lags, skip=skip, max_depth=30, **ANY_SPLIT)
    transitions = [
        {"to": row[t]} | {f"state[t-{k}]": row[t - k] if t >= k else "." for k in (1, 2, 3)}
        for row in rows
        for t in range(skip, len(row))
        if "." not in row[t - skip : t + 1]
    ]
    transitions = pd.DataFrame(transitions).replace(".", None)
    assert tree.predict(seqs).tolist() == tree.predict(transitions).tolist()
    counts = pd.crosstab(tree.predict(transitions), transitions["to"])
    assert_close(tree.counts.loc[counts.index, counts.columns], counts)
    assert tree.model.score(seqs).sum() == pytest.approx(tree.model.log_likelihood)
    assert tree.left_out == sum(len(row.replace(".", "")) for row in rows) - len(transitions)


def test_a_tree_of_the_last_state_is_the_markov_chain(mvad):
    seqs = mvad.with_weights("weight")
    tree = lc.trees.mobility(seqs)
    chain = lc.markov.chain(seqs)
    states = tree.rules().str.removeprefix("state[t-1] is ")
    assert_close(tree.transitions, chain.transitions.loc[states])
    assert_close(tree.model.predict(seqs), chain.predict(seqs))
    table = lc.markov.compare([tree.model, chain]).table
    assert_close(table.iloc[0], table.iloc[1], 1e-7)


def test_second_order_dependence_and_a_covariate_are_recovered_and_simulated():
    generator = np.random.default_rng(0)
    x = pd.DataFrame({"sex": generator.choice(["f", "m"], 2000), "noise": generator.random(2000)})
    codes = generator.integers(2, size=(2000, 12))
    for t in range(2, 12):
        repeat_probabilities = np.where(codes[:, t - 2] == 1, 0.9, 0.6)
        probabilities = np.where(
            codes[:, t - 1] == 1, repeat_probabilities, np.where(x["sex"] == "f", 0.1, 0.3)
        )
        codes[:, t] = generator.random(2000) < probabilities
    tree = lc.trees.mobility(lc.from_wide(codes).with_covariates(x), "sex + noise", lags=3)
    assert tree.rules().tolist() == [
        "state[t-1] is 0 and sex is f",
        "state[t-1] is 0 and sex is m",
        "state[t-1] is 1 and state[t-2] is 0",
        "state[t-1] is 1 and state[t-2] is 1",
    ]
    assert_close(tree.transitions[1], [0.1, 0.3, 0.6, 0.9], 0.02)
    simulated = tree.model.simulate(5000, length=15, seed=1)
    assert_close(lc.markov.chain(simulated, order=2).transitions[1].loc[1, 1], 0.9, 0.02)
    assert_close(simulated.codes[:, :12].mean(axis=0), codes.mean(axis=0), 0.04)


def test_rules_use_the_states_labels():
    seqs = from_letters(*["AABB"] * 40).with_states({"A": "at home", "B": "away"})
    assert lc.trees.mobility(seqs).rules()[3] == "state[t-1] is away"


def test_other_channels_and_the_position_are_predictors():
    work = simulate_careers(800, 10, 2, stay_probability=0.5, seed=1)
    home = np.where(np.arange(10) >= 6, np.roll(work, 1, axis=1), 0)
    channels = lc.Channels({"work": lc.from_wide(work), "home": lc.from_wide(home)})
    tree = lc.trees.mobility(channels, channel="home", by_position=True)
    assert tree.rules().iloc[-1] == "position > 6.5 and work[t-1] is 1"
    assert tree.model.log_likelihood == 0
    assert (tree.model.predict(channels)[1] == work[:, -1]).all()
    assert not tree.model.simulate(50).codes[:, :6].any()


def test_tree_of_one_time_assigns_each_person_one_leaf(table, seqs):
    tree = lc.trees.mobility(seqs, "sex", lags=2, at=4)
    assert tree.table["transitions"][1] == 400
    assert_close(tree.counts.sort_index(), pd.crosstab(tree.labels.to_numpy(), table[4]))
    assert lc.describe.mean_time(seqs, by=tree) is not None
    with pytest.raises(lc.InputError, match="depends on the times"):
        tree.predict(seqs.window(1, 5))
    with pytest.raises(lc.InputError, match="Grow it with at="):
        lc.describe.mean_time(seqs, by=lc.trees.mobility(seqs))


def test_many_states_are_grouped_along_the_first_correspondence_axis():
    generator = np.random.default_rng(0)
    first = generator.integers(24, size=3000)
    codes = np.column_stack([first, np.where(first % 3, 0, 2) + generator.integers(2, size=3000)])
    tree = lc.trees.mobility(lc.from_wide(codes))
    assert tree.nodes[1].split.left == tuple(range(0, 24, 3))
    assert tree.leaves == [2, 3]


def test_result_is_invariant_to_row_order_weight_scale_and_frequency_expansion(table):
    def compute_results(frame, **options):
        tree = lc.trees.mobility(lc.from_wide(frame, range(6), **options), "sex + year", lags=2)
        return np.append(tree.table.select_dtypes("number"), tree.transitions)

    expected = compute_results(table, weights="w")
    permuted = table.sample(frac=1, random_state=0)
    np.testing.assert_array_equal(compute_results(permuted, weights="w"), expected)
    assert_close(compute_results(table.assign(w=1000 * table["w"]), weights="w"), expected, 1e-8)
    repeated = table.loc[table.index.repeat(table["w"] - 1)].reset_index(drop=True)
    with_zero_weights = table.assign(w=table["w"] - 1)
    assert_close(
        compute_results(with_zero_weights, weights="w", frequency_weights=True),
        compute_results(repeated),
        1e-8,
    )


def test_absorbing_and_unknown_states():
    tree = lc.trees.mobility(from_letters(*["AABB", "AAAC"] * 30))
    assert tree.transitions.to_numpy().tolist() == [[0.6, 0.2, 0.2], [0, 1, 0]]
    assert tree.model.predict(from_letters("AC")).to_numpy().tolist() == [[0.6, 0.2, 0.2]]
    with pytest.warns(lc.LifecourseWarning, match="-inf"):
        assert tree.model.score(from_letters("BA")).tolist() == [-np.inf]
    with pytest.raises(lc.InputError, match="does not know the state 'Z'"):
        tree.predict(from_letters("AZ"))
    assert lc.trees.mobility(from_letters("AAAA", "AA")).leaves == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 6}, "lags=6 must be below"),
        ({"lags": 0}, "nothing to split by"),
        ({"at": 9}, "at='9' is not known"),
        ({"at": 1, "lags": 2}, "only 1 position before"),
        ({"channel": "work"}, "needs Channels"),
        ({"predictors": "sx"}, "Did you mean 'sex'"),
        ({"skip": 6}, "nothing to model"),
    ],
)
def test_invalid_argument_raises_an_error_that_names_it(seqs, options, message):
    with pytest.raises(lc.InputError, match=message):
        lc.trees.mobility(seqs, **options)
