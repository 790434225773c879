"""Representative sequences and relative frequency groups."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import cluster
from tests.cluster.helpers import compute_lcs
from tests.helpers import from_letters, simulate_careers
from tests.reference import assert_close


def test_relative_frequency_groups_have_equal_weight():
    d = compute_lcs(from_letters("AAAA", "AAAB", "BBBB", weights=[3, 1, 2]))
    table = cluster.relative_frequency(d, groups=2, sort=[1, 2, 3])
    assert table.index.tolist() == [0, 2]
    assert table["highest"].tolist() == [0, 6]


@pytest.mark.parametrize("criterion", ["density", "frequency", "centrality"])
def test_ties_go_to_the_first_of_many_representatives(criterion):
    d = compute_lcs(lc.from_wide(simulate_careers(400, 10, stay_probability=0.5)))
    table = cluster.representatives(d, criterion=criterion, coverage=1, radius=0.25)
    distances = d.to_frame()[table.index].to_numpy()
    assert 64 < len(table) < 300  # several blocks of rows, and sequences that are not selected
    assert_close(table["share"], np.bincount(distances.argmin(axis=1)) / len(d))
    assert_close(table["share"] @ table["mean_distance"], distances.min(axis=1).mean())
