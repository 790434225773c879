"""Costs trained on alignments."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import costs
from tests.helpers import build_symmetric_table, from_letters
from tests.reference import assert_close


def test_trained_costs_equal_saltt():
    actual = costs.trained(from_letters("AAABBC", "AABBBC", "AAACCC", "ABBBCC"), order="rows")
    assert_close(actual.substitution, build_symmetric_table("ABC", [1.675, 6.302, 1.515]))
    assert_close(actual.indel, [3.164] * 3)


@pytest.mark.filterwarnings("ignore::lifecourse.LifecourseWarning")
def test_training_gives_a_low_cost_to_two_labels_of_one_state(mvad):
    wide = mvad[:80].to_wide()
    wide = wide.mask((wide == "FE") & (np.random.default_rng(0).random(wide.shape) < 0.5), "FE2")
    table = costs.trained(lc.from_wide(wide, wide.columns), min_identity=0.6).substitution
    assert 0 <= table.loc["FE", "FE2"] < table.loc["FE"].drop(["FE", "FE2"]).min() / 2


def test_negative_trained_costs_are_clipped_with_a_warning():
    with pytest.warns(lc.LifecourseWarning, match="negative cost"):
        actual = costs.trained(from_letters("CCACC", "CCBCC", "DDADD", "DDBDD"), min_identity=0.5)
    assert actual.substitution.loc["A", "B"] == 0


def test_warning_names_max_iterations_if_training_does_not_converge():
    with pytest.warns(lc.LifecourseWarning, match="not converged after max_iterations=1"):
        costs.trained(from_letters("AAABBC", "AABBBC", "AAACCC", "ABBBCC"), max_iterations=1)
