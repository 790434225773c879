import itertools

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import markov
from tests.helpers import from_letters, simulate_careers
from tests.naive import markov as naive
from tests.reference import assert_close

STRINGS = ["AABB", "ABAB", "BBA", "AAAAB", "BABAA", "B", "AABB", "CAB", "ACCA"]


@pytest.fixture(scope="module")
def two_types():
    codes = np.vstack(
        [
            simulate_careers(700, 40, 3, stay_probability=0.85),
            simulate_careers(300, 40, 3, stay_probability=0.1, seed=1),
        ]
    )
    true_type = np.repeat([1, 2], [700, 300])
    x = np.random.default_rng(0).normal(size=1000) + true_type
    return lc.from_wide(codes).with_covariates({"true_type": true_type, "x": x})


def test_a_mixture_of_chains_follows_its_formula():
    seqs = from_letters(*STRINGS)
    model, next_model = (
        markov.mixture(seqs, 2, starts=1, max_iterations=iterations, tolerance=0)
        for iterations in (2, 3)
    )

    def compute_joint_probability(string, component):
        transitions = (
            model.transitions.loc[(component, a), b] for a, b in itertools.pairwise(string)
        )
        return (
            model.table["share"][component]
            * model.initial.loc[component, string[0]]
            * np.prod([*transitions])
        )

    joint = np.array(
        [
            [compute_joint_probability(string, component) for component in (1, 2)]
            for string in STRINGS
        ]
    )
    memberships = joint / joint.sum(axis=1, keepdims=True)
    assert_close(model.score(seqs), np.log(joint.sum(axis=1)))
    assert_close(model.memberships, memberships)
    rows = [model.transitions.xs(string[-1], level="from") for string in STRINGS]
    assert_close(model.predict(seqs), np.einsum("np,nps->ns", memberships, rows))
    assert_close(next_model.table["share"], memberships.mean(axis=0))
    for component, weights in enumerate(memberships.T, 1):
        counts = naive.count_transitions(STRINGS, weights, 1, 1)
        table = np.array([[counts[a, b] for b in "ABC"] for a in "ABC"])
        assert_close(
            next_model.transitions.loc[component], table / table.sum(axis=1, keepdims=True)
        )


def test_hmm_mixture_equals_block_diagonal_hmm():
    seqs = from_letters(*STRINGS, "A.CB")
    model, next_model = (
        markov.hmm_mixture(seqs, 2, states=2, starts=1, max_iterations=iterations, tolerance=0)
        for iterations in (1, 2)
    )
    transitions = np.tile(model.transitions, 2) * np.kron(np.eye(2), np.ones((2, 2)))
    initial = model.initial.mul(model.table["share"], axis=0).to_numpy().ravel()
    guess = {
        "initial": initial,
        "transitions": transitions,
        "emissions": model.emissions.to_numpy(),
    }
    block_model, next_block_model = (
        markov.hmm(seqs, states=4, guess=guess, max_iterations=n, tolerance=0) for n in (0, 1)
    )
    assert_close(model.score(seqs), block_model.score(seqs))
    assert_close(model.predict(seqs), block_model.predict(seqs))
    assert_close(model.posterior(seqs), block_model.posterior(seqs))
    assert_close(model.paths(seqs).codes, block_model.paths(seqs).codes)
    assert model.paths(seqs).states == ("1.1", "1.2", "2.1", "2.2")
    first_posterior = block_model.posterior(seqs).xs(1, level="time").to_numpy()
    assert_close(model.memberships, first_posterior.reshape(-1, 2, 2).sum(axis=2))
    assert_close(next_model.log_likelihood, next_block_model.log_likelihood)


def test_mixture_of_one_type_equals_chain(mvad):
    mixture = markov.mixture(mvad, 1, order=2)
    chain = markov.chain(mvad, order=2, skip=0)
    assert_close(mixture.transitions.loc[1], chain.transitions)
    assert_close([mixture.log_likelihood, mixture.bic], [chain.log_likelihood, chain.bic])


def test_types_are_recovered(two_types):
    model = markov.mixture(two_types, 2)
    assert (model.labels == two_types.covariates["true_type"]).mean() > 0.99
    assert_close(np.diag(model.transitions.loc[1]), [0.9] * 3, 0.02)
    assert_close(np.diag(model.transitions.loc[2]), [0.4] * 3, 0.02)
    assert_close(markov.mixture(model.simulate(3000), 2).table["share"], [0.7, 0.3], 0.03)
    hidden = markov.hmm_mixture(two_types, 2, states=3, starts=2, tolerance=1e-6)
    assert (hidden.labels == two_types.covariates["true_type"]).mean() > 0.99
    others = [markov.mixture(two_types, k, tolerance=1e-6) for k in (1, 3)]
    assert markov.compare([*others, model]).best() is model


def test_a_mixture_serves_as_a_typology(two_types):
    model = markov.mixture(two_types, 2).named({1: "Stable", 2: "Mobile"})
    assert model.assign(two_types).equals(model.labels)
    assert model.memberships.columns.tolist() == ["Stable", "Mobile"]
    assert lc.describe.mean_time(two_types, by=model).index.unique(0)[1] == "Mobile"
    title = lc.plot.distribution(two_types, by=model).axes[0].get_title("left")
    assert title.startswith("Stable")
    fit = lc.regression.logit(two_types, model, "x")
    assert_close(fit.table["estimate"]["Mobile", "x"], 1, 0.2)


def test_assignment_ignores_transitions_of_probability_zero():
    seqs = from_letters(*["AAAAAA"] * 6, *["BCBCBC"] * 4, "AAAABC").with_weights([1] * 10 + [0])
    model = markov.mixture(seqs, 2)
    assert model.labels.tolist() == [1] * 6 + [2] * 4 + [1]
    assert model.assign(from_letters("BCBCBA")).tolist() == [2]
    with pytest.warns(lc.LifecourseWarning, match="Id 10 has a state or a transition"):
        assert model.score(seqs)[10] == -np.inf
