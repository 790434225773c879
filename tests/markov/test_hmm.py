import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse import markov
from tests.helpers import from_letters, letter_sequences, simulate_careers, to_letters, weight_lists
from tests.naive import markov as naive
from tests.reference import assert_close

TRUE_PARAMETERS = {
    "initial": [0.7, 0.3],
    "transitions": [[0.9, 0.1], [0.2, 0.8]],
    "emissions": [[0.7, 0.25, 0.05], [0.1, 0.2, 0.7]],
}


def make_sequences(*strings):
    return from_letters(*strings).with_states(list("ABC"))


def fit_from_guess(seqs, guess, iterations=0, **options):
    hidden_count = len(guess["initial"])
    return markov.hmm(
        seqs, states=hidden_count, guess=guess, max_iterations=iterations, tolerance=0, **options
    )


def make_random_tables(seed, hidden_count, channel_count=1):
    sample_dirichlet = np.random.default_rng(seed).dirichlet
    emissions = [
        pd.DataFrame(sample_dirichlet([1] * 3, hidden_count), columns=list("ABC"))
        for _ in range(channel_count)
    ]
    return (
        sample_dirichlet([1] * hidden_count),
        sample_dirichlet([1] * hidden_count, hidden_count),
        emissions,
    )


def normalize_rows(counts):
    return np.array(counts) / np.sum(counts, axis=-1, keepdims=True)


@pytest.mark.filterwarnings("ignore:No person is in")  # a single observation leaves a state empty
@given(letter_sequences(max_length=5, max_count=10), st.integers(1, 3), st.integers(0, 99))
def test_inference_equals_sums_over_all_paths(strings, hidden_count, seed):
    initial, transitions, (emissions,) = make_random_tables(seed, hidden_count)
    seqs = make_sequences(*strings)
    model = fit_from_guess(
        seqs, {"initial": initial, "transitions": transitions, "emissions": emissions}
    )
    scores = model.score(seqs)
    posterior = model.posterior(seqs)
    predictions = model.predict(seqs)
    table = [emissions.to_dict("list")]
    for person, string, path in zip(seqs.ids, strings, to_letters(model.paths(seqs)), strict=True):
        probabilities = naive.compute_path_probabilities([string], initial, transitions, table)
        total = sum(probabilities.values())
        assert_close(scores[person], np.log(total))
        assert_close(
            probabilities[tuple(int(z) - 1 for z in path)] / max(probabilities.values()), 1
        )
        expected = sum(
            np.eye(hidden_count)[list(p)] * probability / total
            for p, probability in probabilities.items()
        )
        assert_close(posterior.loc[person], expected)
        extended = [
            naive.compute_path_probabilities([string + state], initial, transitions, table)
            for state in "ABC"
        ]
        assert_close(predictions.loc[person], [sum(paths.values()) / total for paths in extended])
    assert_close(model.log_likelihood, scores.sum())


@given(letter_sequences(max_length=4, min_count=2, max_count=9), st.integers(0, 99), st.data())
def test_em_step_equals_enumeration_on_weighted_channels_with_gaps(strings, seed, data):
    others = data.draw(
        letter_sequences(max_length=4, min_count=len(strings), max_count=len(strings))
    )
    people = [("ABCA", "BCAB"), *zip(strings, others, strict=True)]
    weights = data.draw(weight_lists(len(people)))
    first, second = (make_sequences(*channel) for channel in zip(*people, strict=True))
    channels = lc.Channels({"x": first.with_weights(weights), "y": second})
    initial, transitions, emissions = make_random_tables(seed, 2, channel_count=2)
    by_channel = dict(zip("xy", emissions, strict=True))
    model = fit_from_guess(
        channels, {"initial": initial, "transitions": transitions, "emissions": by_channel}, 1
    )
    tables = [table.to_dict("list") for table in emissions]
    initial_counts, transition_counts, emission_counts = naive.compute_expected_counts(
        people, weights, initial, transitions, tables
    )
    assert_close(model.initial, normalize_rows([initial_counts[0], initial_counts[1]]))
    assert_close(
        model.transitions,
        normalize_rows([[transition_counts[a, b] for b in (0, 1)] for a in (0, 1)]),
    )
    for channel_index, name in enumerate("xy"):
        expected = normalize_rows(
            [[emission_counts[channel_index, z, x] for x in "ABC"] for z in (0, 1)]
        )
        assert_close(model.emissions[name], expected)


@pytest.mark.parametrize("shape", [(2100, 70), (3, 10_000)], ids=["many", "long"])
def test_fit_and_decoding_equal_hmmlearn(shape):
    codes = simulate_careers(*shape, state_count=3)
    initial, transitions, (emissions,) = make_random_tables(0, 4)
    guess = {"initial": initial, "transitions": transitions, "emissions": emissions.to_numpy()}
    seqs = lc.from_wide(codes)
    column = codes.reshape(-1, 1)
    lengths = [shape[1]] * shape[0]
    model = fit_from_guess(seqs, guess, 3)
    reference = CategoricalHMM(4, n_iter=3, tol=-1, init_params="", implementation="scaling")
    reference.startprob_, reference.transmat_, reference.emissionprob_ = guess.values()
    reference.fit(column, lengths)
    score, posterior = reference.score_samples(column, lengths)
    assert_close(model.optima.trace, [*reference.monitor_.history, score], 1e-8)
    assert_close(model.transitions, reference.transmat_)
    assert_close(model.emissions, reference.emissionprob_)
    assert_close(model.posterior(seqs), posterior)
    # Several paths are often equally likely, so it is their probability that must agree.
    paths = model.paths(seqs).codes
    steps = (
        reference.startprob_[paths[:, 0]],
        reference.transmat_[paths[:, :-1], paths[:, 1:]],
        reference.emissionprob_[paths, codes],
    )
    assert_close(
        sum(np.log(step).sum() for step in steps), reference.decode(column, lengths)[0], 1e-8
    )


def test_unreachable_hidden_state_does_not_overflow():
    guess = {"initial": [1, 0], "transitions": np.eye(2), "emissions": [[0.99, 0.01], [0.01, 0.99]]}
    seqs = from_letters("A" + "B" * 9999)
    with pytest.warns(lc.LifecourseWarning, match="No person is in"):
        model = fit_from_guess(seqs, guess)
    assert_close(model.log_likelihood, np.log(0.99) + 9999 * np.log(0.01))
    assert_close(model.posterior(seqs)[1], np.ones(10_000))


def test_parameters_are_recovered_in_a_stable_order():
    seqs = fit_from_guess(make_sequences("ABC"), TRUE_PARAMETERS).simulate(2000, length=25)
    for seed in (0, 1):
        model = markov.hmm(seqs, states=2, starts=2, seed=seed)
        for name, table in TRUE_PARAMETERS.items():
            assert_close(getattr(model, name), table, 0.03)
    assert model.parameters == 7
    assert_close(model.occupancy, model.posterior(seqs).mean())
    assert_close(model.stationary(), [2 / 3, 1 / 3], 0.02)
    assert_close(model.spell_lengths(), 1 / (1 - np.diag(model.transitions)))


def test_clustered_start_attains_the_chain_likelihood_on_long_spells(mvad):
    model = markov.hmm(mvad, states=6, starts=1)
    assert model.log_likelihood > markov.chain(mvad, skip=0).log_likelihood - 0.01


def test_skip_uses_the_observations_of_a_chain():
    seqs = make_sequences("ABC.ABCA", "AB", "CCAB")
    model = fit_from_guess(seqs, TRUE_PARAMETERS, skip=2)
    assert_close(
        model.score(seqs),
        [
            *fit_from_guess(seqs, TRUE_PARAMETERS).score(make_sequences("C...CA")),
            0,
            np.log(0.447 * 0.25 + 0.073 * 0.2),
        ],
        1e-9,
    )
    assert model.observations == markov.chain(seqs, order=2).observations == 5
    assert model.paths(seqs).lengths.tolist() == [8, 0, 4]
    assert model.posterior(seqs).loc[seqs.ids[2]].index.tolist() == [3, 4]


def test_a_guess_is_matched_by_label_and_keeps_its_zeros():
    emissions = pd.DataFrame({"C": [0.8, 0.1], "A": [0.1, 0.8], "B": [0.1, 0.1]}, ["late", "early"])
    guess = {
        "initial": pd.Series({"early": 1, "late": 0}),
        "transitions": pd.DataFrame({"late": [1, 0.3], "early": [0, 0.7]}, ["late", "early"]),
        "emissions": emissions,
    }
    seqs = make_sequences("AABCC", "ABCAC", "ACC")
    model = fit_from_guess(seqs, guess)
    assert_close(model.transitions, [[0.7, 0.3], [0, 1]])
    assert_close(model.emissions, [[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]])
    fitted = markov.hmm(seqs, states=2, guess=model, starts=4)
    assert (fitted.initial[2], fitted.transitions.loc[2, 1], fitted.parameters) == (0, 0, 5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"initial": [0.7, 0.7]}, "Row 1 of the guess's initial"),
        ({"initial": [np.nan, 1]}, "Row 1 of the guess's initial"),
        ({"transitions": [[1]]}, r"shape \(2, 2\)"),
        ({"emissions": "ABC"}, "table of numbers"),
        ({"emissions": pd.DataFrame({"D": [1, 1]})}, "names 'D', which is not a state"),
        ({"emissions": [[1, 0, 0], [0, 1, 0]]}, "cannot produce the sequence of id 1"),
        ({"emission": []}, "a mapping of 'initial'"),
    ],
)
def test_invalid_guess_raises(change, message):
    with pytest.raises(lc.InputError, match=message):
        fit_from_guess(make_sequences("AB", "AC"), TRUE_PARAMETERS | change)


def test_empty_hidden_state_warns():
    with pytest.warns(lc.LifecourseWarning, match="No person is in hidden state 2"):
        model = fit_from_guess(
            make_sequences("ABC"),
            TRUE_PARAMETERS | {"initial": [1, 0], "transitions": np.eye(2)},
            5,
        )
    assert_close(model.emissions, [[1 / 3] * 3, TRUE_PARAMETERS["emissions"][1]])
    assert "No person is in" in repr(model)


def test_negligible_transitions_do_not_affect_the_stationary_distribution():
    transitions = np.kron(np.eye(2), np.full((2, 2), 0.5)) + 1e-40
    guess = {
        "initial": [0.8, 0, 0.2, 0],
        "transitions": transitions,
        "emissions": [[1 / 3] * 3] * 4,
    }
    assert_close(fit_from_guess(make_sequences("ABC"), guess).stationary(), [0.4, 0.4, 0.1, 0.1])
    absorbing = fit_from_guess(
        make_sequences("ABC"), TRUE_PARAMETERS | {"transitions": [[0.5, 0.5], [1e-40, 1]]}
    )
    assert absorbing.spell_lengths().tolist() == [2, np.inf]


def test_nonconvergence_warns(mvad):
    with pytest.warns(lc.LifecourseWarning, match="did not converge within max_iterations=2"):
        model = markov.hmm(mvad, states=3, max_iterations=2, starts=2)
    assert not model.optima.table["converged"].any()


def test_channels_simulate_and_predict():
    codes = simulate_careers(30, 8)
    channels = lc.Channels({"x": lc.from_wide(codes), "y": lc.from_wide(codes // 2)})
    model = markov.hmm(channels, states=2, starts=1)
    assert_close(model.predict(channels)["y"].sum(axis=1), np.ones(30))
    swapped = lc.Channels({"y": channels["y"], "x": channels["x"]})
    assert_close(model.score(swapped).sum(), model.log_likelihood)
    simulated = model.simulate(50)
    assert (simulated["x"].codes // 2 == simulated["y"].codes).all()
    with pytest.raises(lc.InputError, match="fitted to the channels 'x', 'y'"):
        model.score(channels["x"])
