"""Hierarchical clustering."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from lifecourse import cluster
from tests.cluster.helpers import compute_lcs
from tests.helpers import from_letters, letter_sequences
from tests.naive import clusters as naive
from tests.reference import assert_close


@pytest.mark.parametrize("method", ["ward", "ward_unsquared", "average", "complete", "single"])
@given(
    rows=letter_sequences(min_count=2, max_count=20, max_length=5),
    ties=st.sampled_from(["first", "last"]),
)
def test_merges_follow_the_tie_rule(method, rows, ties):
    d = compute_lcs(from_letters(*rows))
    tree = cluster.hierarchical(d, method=method, ties=ties)
    expected_merges = naive.agglomerate(d.to_numpy(), method, ties == "last")
    assert list(map(tuple, tree.merges)) == [pair for pair, _ in expected_merges]
    assert_close(tree.heights, [height for _, height in expected_merges])


def test_linkage_matrix_is_valid_in_scipy(mvad_lcs):
    tree = cluster.hierarchical(mvad_lcs)
    linkage = tree.to_linkage()
    assert hierarchy.is_valid_linkage(linkage)
    assert adjusted_rand_score(hierarchy.fcluster(linkage, 6, "maxclust"), tree.cut(6).labels) == 1
    assert (mvad_lcs.ids[hierarchy.leaves_list(linkage)] == tree.leaves()).all()


@pytest.mark.parametrize("method", ["ward", "complete", "divisive"])
def test_zero_weights_do_not_affect_the_tree(mvad, method):
    weights = (mvad.ids % 3 > 0) * 1.0
    actual = cluster.hierarchical(compute_lcs(mvad.with_weights(weights)), method=method).cut(5)
    expected = cluster.hierarchical(compute_lcs(mvad[weights > 0]), method=method).cut(5)
    assert actual.labels[expected.labels.index].equals(expected.labels)
