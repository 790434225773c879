"""The methods that all models have, and the invariance to row order, weights and threads."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse import markov
from tests.helpers import from_letters, letter_sequences, simulate_careers
from tests.reference import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:No person is in:lifecourse.LifecourseWarning")
SHORT_EM = {"starts": 3, "max_iterations": 12, "tolerance": 0}
EM_MODELS = {
    "mtd": lambda s, **options: markov.mtd(s, **SHORT_EM, **options),
    "mtdg": lambda s, **options: markov.mtd(s, by_lag=True, **SHORT_EM, **options),
    "hmm": lambda s, **options: markov.hmm(s, states=2, **SHORT_EM, **options),
    "mixture": lambda s, **options: markov.mixture(s, 2, order=2, **SHORT_EM, **options),
    "hmm_mixture": lambda s, **options: markov.hmm_mixture(s, 2, states=2, **SHORT_EM, **options),
}
MODELS = {"chain": lambda s, **options: markov.chain(s, order=2, **options), **EM_MODELS}
for_each_model = pytest.mark.parametrize("fit", MODELS.values(), ids=MODELS)
for_each_em_model = pytest.mark.parametrize("fit", EM_MODELS.values(), ids=EM_MODELS)


def make_irregular_data(seed):
    """Return data with gaps, unequal lengths, an empty row and duplicates, and weights with 0."""
    generator = np.random.default_rng(seed)
    cells = simulate_careers(40, 9, 3, stay_probability=0.5, seed=seed).astype(float)
    cells[generator.random(cells.shape) < 0.1] = np.nan
    cells[np.arange(9) >= generator.integers(4, 12, (40, 1))] = np.nan
    cells[1:5] = cells[0]
    cells[5] = np.nan
    seqs = lc.from_wide(cells).with_covariates({"g": np.arange(40) % 2})
    return seqs, generator.integers(0, 5, 40)


def get_model_values(model):
    criteria = [model.log_likelihood, model.aic, model.bic]
    return np.append(model.transitions.to_numpy(), criteria)


def get_test_values(test):
    return [test.statistic, test.p_value, *test.table["p_value"]]


def compare_orders(seqs):
    return markov.compare([markov.chain(seqs, order=order, skip=1) for order in (0, 1)])


CONTRACTS = {name: lambda s, fit=fit: get_model_values(fit(s)) for name, fit in MODELS.items()} | {
    "compare": lambda s: compare_orders(s).table.to_numpy(),
    "group_homogeneity": lambda s: get_test_values(markov.group_homogeneity(s, "g")),
    "orders": lambda s: markov.orders(s).table["p_value"][1:].to_numpy(),
    "time_homogeneity": lambda s: get_test_values(markov.time_homogeneity(s, periods=2)),
}


def test_contracts_cover_every_public_function():
    assert {name for name in markov.__all__ if name.islower()} <= set(CONTRACTS)


@pytest.mark.parametrize("method", CONTRACTS.values(), ids=CONTRACTS)
@settings(max_examples=4)
@given(seed=st.integers(0, 999))
def test_result_is_invariant_to_row_order_weight_scale_and_frequencies(method, seed):
    seqs, weights = make_irregular_data(seed)
    weighted = seqs.with_weights(weights / 7)
    expected = method(weighted)
    assert np.array_equal(method(weighted.sort(np.random.default_rng(seed).random(40))), expected)
    assert_close(method(seqs.with_weights(weights * 1000)), expected)
    rows = np.repeat(np.arange(40), weights)
    repeated = lc.from_wide(seqs.to_wide().iloc[rows].to_numpy(), states=seqs.states)
    frequency_weighted = seqs.with_weights(weights, frequency_weights=True)
    assert_close(method(frequency_weighted), method(repeated.with_covariates({"g": rows % 2})))


@for_each_em_model
def test_result_is_invariant_to_thread_count(fit):
    seqs = lc.from_wide(simulate_careers(4200, 40, stay_probability=0.7))
    single_threaded, multithreaded = fit(seqs, threads=1), fit(seqs, threads=3)
    assert np.array_equal(get_model_values(single_threaded), get_model_values(multithreaded))
    simulated = [
        single_threaded.simulate(2200, length=500, threads=threads).codes for threads in (1, 3)
    ]
    assert np.array_equal(*simulated)


@for_each_em_model
@settings(max_examples=12)
@given(strings=letter_sequences(min_count=2), skip=st.integers(0, 2))
def test_em_never_lowers_the_likelihood(fit, strings, skip):
    assume(
        len(set(strings)) > 1 and any(len(segment) > 2 for segment in ".".join(strings).split("."))
    )
    seqs = from_letters(*strings)
    model = fit(seqs, skip=skip)
    assert model.optima.trace.diff().min() > -1e-9
    assert_close(model.log_likelihood, model.optima.table["log_likelihood"].max(), 1e-7)
    assert_close(model.score(seqs).sum(), model.log_likelihood)
    assert_close(model.predict(seqs).sum(axis=1), np.ones(len(seqs)))
    assert "nan" not in repr(model).lower()


@for_each_model
def test_prediction_equals_likelihood_ratio_of_extended_sequence(fit):
    model = fit(
        lc.from_wide(np.array(list("ABC"))[simulate_careers(60, 10, 3, stay_probability=0.2)]),
        skip=0,
    )
    for string in ("A", "ABC", "CC.AB"):
        scores = model.score(from_letters(string, *(string + state for state in "ABC"))).to_numpy()
        assert_close(model.predict(from_letters(string)).iloc[0], np.exp(scores[1:] - scores[0]))


@for_each_model
def test_simulated_frequencies_match_likelihoods(fit):
    model = fit(lc.from_wide(simulate_careers(60, 10, 2, stay_probability=0.4)), skip=0)
    simulated = model.simulate(30_000, length=4, seed=1)
    proportions = simulated.to_strings().map(simulated.to_strings().value_counts(normalize=True))
    assert_close(proportions, np.exp(model.score(simulated)), 0.008)


@for_each_model
def test_new_data_are_matched_by_state(fit):
    seqs = from_letters("AABCA", "BBCAC", "CACBB").with_states(list("ABCD"))
    model = fit(seqs)
    assert model.score(seqs.with_states(list("ECBA"))).equals(model.score(seqs))
    with pytest.raises(lc.InputError, match="does not know the state 'E', which id 1 has"):
        model.predict(from_letters("AB", "AE"))
    with pytest.warns(lc.LifecourseWarning, match="of probability 0"):
        assert model.score(from_letters("AAD")).tolist() == [-np.inf]
    assert_close(model.predict(from_letters("AAD", "DDA")).sum(axis=1), [1, 1])


def test_compare_tabulates_models_of_the_same_observations():
    seqs, weights = make_irregular_data(0)
    seqs = seqs.with_weights(weights)
    models = {name: fit(seqs, skip=2) for name, fit in MODELS.items()}
    comparison = markov.compare(models)
    assert comparison.table["bic"].to_dict() == {name: model.bic for name, model in models.items()}
    assert comparison.best("aic") is models[comparison.table["aic"].idxmin()]
    assert markov.compare([models["hmm"]] * 2).table.index.is_unique
    with pytest.raises(lc.InputError, match=r"different observations.*skip=2"):
        markov.compare([markov.chain(seqs), markov.chain(seqs, order=2)])
    with pytest.raises(lc.InputError, match="same weighted people"):
        markov.compare(
            [markov.chain(seqs), markov.chain(seqs.with_weights(weights + 1 * (weights > 0)))]
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: markov.chain(s, order=-1), "order=-1"),
        (lambda s: markov.chain(s, order=3), "No person with a positive weight has 4 consecutive"),
        (lambda s: markov.chain(s, order=1000, skip=0), "limit of 100"),
        (lambda s: markov.chain(pd.DataFrame()), "must be Sequences"),
        (lambda s: markov.chain(lc.Channels({"a": s, "b": s})), "combine"),
        (lambda s: markov.mtd(s, order=3, skip=0), "No person with a positive weight"),
        (lambda s: markov.hmm(s, states=["A", "B"]), "must be an integer"),
        (lambda s: markov.hmm(s, states=10**6), "limit is 500"),
        (lambda s: markov.hmm(s, states=2, starts=0), "starts=0"),
        (lambda s: markov.hmm(s, states=2, starts=10**11), "GB of memory"),
        (lambda s: markov.mixture(s, 3), "at most 2"),
        (lambda s: markov.group_homogeneity(s, ["x", "x"]), "fewer than two groups"),
        (lambda s: markov.time_homogeneity(s, periods=3), "too few for 3 periods"),
        (lambda s: markov.compare(markov.chain(s)), "a list of fitted models"),
        (lambda s: markov.orders(s, max_order=1)[5], "5"),
        (lambda s: markov.chain(s).simulate(10**10), "the limit"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(lc.LifecourseError, match=message):
        call(from_letters("ABA", "BBA"))


@for_each_model
def test_results_render_as_text_and_html(fit):
    model = fit(from_letters("AABCA", "BBCAC", "CACBB").with_states(labels={"A": "<A>"}))
    assert f"{model.log_likelihood:,.3f}" in repr(model)
    for result in (model, markov.compare({"<name>": model}), getattr(model, "optima", model)):
        html = result._repr_html_()
        assert "<table" in html
        assert "<name>" not in html
        assert "<A>" not in html
