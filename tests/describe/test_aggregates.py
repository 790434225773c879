"""Mean times, sequence frequencies and transitions."""

import numpy as np

from lifecourse import describe
from tests.helpers import from_letters
from tests.reference import assert_close


def test_ranks_are_computed_within_groups():
    seqs = from_letters("AB", "AB", "BB", "AA", "BB")
    assert describe.ranks(seqs).to_numpy().tolist() == [[2, 1], [2, 1], [2, 1], [1, 3], [2, 1]]
    assert describe.ranks(seqs, by=list("xxxyy"))["rank"].tolist() == [1, 1, 2, 1, 1]


def test_transition_rates_are_nan_for_a_state_with_no_transitions():
    assert_close(
        describe.transition_rates(from_letters("AAB", "AAA")), [[0.75, 0.25], [np.nan, np.nan]]
    )


def test_mean_time_ignores_zero_weights():
    seqs = from_letters("AAB", "ABB", "CCA", "CCC", weights=[0, 1, 1, 1])
    assert_close(describe.mean_time(seqs)["mean"], np.array([2, 2, 5]) / 3)


def test_mean_time_of_one_person_has_no_standard_deviation():
    assert_close(
        describe.mean_time(from_letters("AAB")), [[2, np.nan, np.nan], [1, np.nan, np.nan]]
    )
