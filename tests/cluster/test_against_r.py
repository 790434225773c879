"""Results with frequency weights equal those of R on repeated rows."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import lifecourse as lc
from lifecourse import cluster
from tests.reference import assert_close, load_reference

R = load_reference("clusters")
CONDENSED = pdist(R["points"], "cityblock")


@pytest.fixture(scope="module")
def weighted():
    return lc.Distances.from_matrix(CONDENSED, weights=R["counts"], frequency_weights=True)


@pytest.fixture(scope="module")
def unweighted():
    return lc.Distances.from_matrix(CONDENSED)


@pytest.mark.parametrize("method", R["trees"])
def test_weighted_hierarchy_matches_hclust(weighted, method):
    tree = cluster.hierarchical(weighted, method=method)
    assert_close(tree.heights, R["trees"][method]["heights"])
    assert cluster.adjusted_rand(tree.cut(4), R["trees"][method]["cut"]) == 1


def test_diana_and_coefficients_match_r(unweighted, weighted):
    tree = cluster.hierarchical(unweighted, method="divisive")
    assert_close(tree.heights, R["divisive"]["heights"])
    assert cluster.adjusted_rand(tree.cut(4), R["divisive"]["cut"]) == 1
    assert_close(
        [tree.coefficient, cluster.hierarchical(weighted).coefficient],
        [R["divisive"]["coefficient"], R["coefficient"]],
    )


def test_pam_matches_r(unweighted):
    typology = cluster.pam(unweighted, 4, start=range(4))
    assert sorted(typology.medoids + 1) == sorted(R["pam"]["medoids"])
    assert_close(
        typology.table["share"] @ typology.table["mean_distance"], R["pam"]["mean_distance"]
    )


def test_quality_indices_and_silhouettes_match_r(weighted):
    assert_close(
        cluster.quality(weighted, R["labels"]).table.iloc[0][list(R["quality"])],
        list(R["quality"].values()),
    )
    assert_close(cluster.silhouettes(weighted, R["labels"]), R["silhouettes"])


def test_fuzzy_matches_fanny(unweighted):
    actual = cluster.fuzzy(unweighted, 3, tolerance=1e-12)
    expected = np.array(R["fuzzy"]["memberships"])
    # fanny stops on its objective, which determines the memberships to half as many digits.
    assert_close(np.sort(actual.memberships, axis=1), np.sort(expected, axis=1), 1e-6)
    assert_close(actual.crispness, R["fuzzy"]["crispness"], 1e-6)


def test_mds_matches_cmdscale(weighted):
    actual = cluster.mds(weighted, 3)
    assert_close(actual.eigenvalues, R["eigenvalues"])
    assert_close(actual.coordinates * np.sign(actual.coordinates.iloc[0] * R["mds"][0]), R["mds"])


@pytest.mark.parametrize("criterion", R["representatives"])
def test_representatives_match_dissrep(criterion):
    d = lc.Distances.from_matrix(CONDENSED, weights=2 + np.sin(np.arange(1, 41)))
    actual = cluster.representatives(d, criterion=criterion, coverage=0.6, radius=0.25)
    expected = R["representatives"][criterion]
    assert (actual.index + 1).tolist() == expected["rows"]
    assert_close(100 * actual["share"], expected["nearest"])
    assert_close(100 * actual["covers"], expected["covered"])
