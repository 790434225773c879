"""Ritschard's lecture of 2011 on job lengths, and Berchtold and Raftery's wood pewee."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import markov
from tests.helpers import read_external_table
from tests.reference import assert_close

# By the two jobs before: the counts of short, medium and long jobs, and the half interval.
SECOND_ORDER = {
    (1, 1): (59, 33, 16, 0.109),
    (2, 1): (18, 9, 3, 0.206),
    (3, 1): (3, 0, 0, 0.652),
    (1, 2): (15, 18, 7, 0.178),
    (2, 2): (16, 13, 3, 0.199),
    (3, 2): (4, 3, 2, 0.376),
    (1, 3): (2, 1, 3, 0.461),
    (2, 3): (0, 7, 1, 0.399),
    (3, 3): (1, 0, 0, 1),
}
LECTURE_HMM = {
    "initial": [0.56, 0.44],
    "transitions": [[0.78, 0.22], [0.53, 0.47]],
    "emissions": [[0.75, 0.23, 0.02], [0.05, 0.58, 0.37]],
}


@pytest.fixture(scope="module")
def jobs():
    table = read_external_table("job_episodes.csv")
    table["length"] = np.digitize(table["TF"] - table["TS"], [36, 121]) + 1
    return lc.from_long(table[["ID", "NOJ", "length"]], id="ID", time="NOJ", state="length")


@pytest.fixture(scope="module")
def pewee():
    return lc.from_wide(read_external_table("pewee.csv").to_numpy().T)


def test_job_chains_match_the_published_tables(jobs):
    comparison = markov.orders(jobs, max_order=2)
    assert (comparison[0].observations, comparison[0].people) == (237, 107)
    assert_close(comparison.table["log_likelihood"], [-236.3637, -231.2288, -222.1063], 1e-4)
    assert_close(comparison[0].transitions, [[0.50, 0.35, 0.15]], 0.01)
    assert_close(comparison[0].half_intervals(), [0.073], 5e-4)
    assert_close(comparison[1].counts, [[80, 42, 19], [35, 34, 12], [3, 8, 4]])
    published = [[0.57, 0.30, 0.13], [0.43, 0.42, 0.15], [0.20, 0.53, 0.27]]
    assert_close(comparison[1].transitions, published, 0.01)
    assert_close(comparison[1].half_intervals(), [0.095, 0.125, 0.291], 5e-4)
    table = comparison[2].counts.join(comparison[2].half_intervals())
    assert_close(table.loc[list(SECOND_ORDER)], list(SECOND_ORDER.values()), 6e-4)


def test_job_mtd_gives_the_second_lag_no_weight(jobs):
    model = markov.mtd(jobs)
    assert_close([*model.weights, model.log_likelihood], [1, 0, -231.2288], 1e-4)
    assert_close(markov.mtd(jobs, by_lag=True).log_likelihood, -229.0077, 1e-4)


def test_job_hmm_at_the_lectures_values(jobs):
    model = markov.hmm(jobs, states=2, skip=2, guess=LECTURE_HMM, max_iterations=0)
    assert_close(model.log_likelihood, -233.8872, 1e-4)
    assert_close(model.half_intervals()[["initial", "transitions"]], [0.11, 0.12, 0.19], 0.005)


def test_job_hmm_at_the_maximum(jobs):
    model = markov.hmm(jobs, states=2, skip=2, starts=2)
    assert_close(model.log_likelihood, -233.7971, 1e-4)
    model = markov.hmm(jobs, states=2, skip=2, guess=model, tolerance=1e-12)  # a flat maximum
    assert_close(model.initial, [0.563, 0.437], 1e-3)
    assert_close(model.transitions, [[0.758, 0.242], [0.542, 0.458]], 1e-3)
    assert_close(model.emissions, [[0.777, 0.223, 0], [0, 0.589, 0.411]], 1e-3)


def test_pewee_models_match_the_published_likelihoods(pewee):
    table = markov.orders(pewee, max_order=4).table.loc[:2]
    assert_close(table["log_likelihood"], [-1349.444, -694.127, -368.623], 1e-3)
    assert table["parameters"].tolist() == [2, 5, 9]
    assert_close(table["bic"].loc[1:], [1424.2, 801.9], 0.05)
    model = markov.mtd(pewee, skip=4)
    assert_close([*model.weights, model.log_likelihood], [0, 1, -567.996], 1e-3)
    assert model.optima.spread > 100  # the first lag has a separate local optimum
    assert_close(markov.mtd(pewee, skip=4, by_lag=True).log_likelihood, -486.155, 1e-3)
