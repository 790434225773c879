"""CLARA."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import cluster
from lifecourse import measures as m
from lifecourse.cluster import _clara
from tests.cluster.helpers import load_weighted_biofam
from tests.helpers import from_letters, simulate_careers
from tests.reference import assert_close


def compute_loss(typology):
    return typology.table["share"] @ typology.table["mean_distance"]


@pytest.mark.parametrize("evaluation_size", [20_000, 400])
def test_clara_approximates_pam_and_assigns_each_row_to_the_nearest_medoid(
    evaluation_size, monkeypatch
):
    biofam = load_weighted_biofam()
    monkeypatch.setattr(_clara, "_EVALUATION_SAMPLE_SIZE", evaluation_size)
    actual = cluster.clara(biofam, m.LCS(), [3, 6], sample_size=300)
    d = lc.distances(biofam, m.LCS())
    for k, typology in actual.typologies.items():
        to_medoids = d.to_frame()[typology.medoids].to_numpy()
        medoid_distances = to_medoids[np.arange(len(d)), typology.labels - 1]
        assert (medoid_distances == to_medoids.min(axis=1)).all()
        assert_close(compute_loss(typology), np.average(medoid_distances, weights=biofam.weights))
        assert compute_loss(typology) <= 1.02 * compute_loss(cluster.pam(d, k))
        assert typology.assign(biofam).equals(typology.labels)
    assert not actual.quality.exact
    assert (actual.agreement["lowest"] <= actual.agreement["mean"]).all()
    assert (actual.agreement["mean"].between(0.5, 1)).all()


def test_clara_equals_pam_below_the_sample_size(tmp_path):
    biofam = load_weighted_biofam()
    typology = cluster.clara(biofam, m.LCS(), 4)
    assert typology.labels.equals(cluster.pam(lc.distances(biofam, m.LCS()), 4).labels)
    assert typology.quality.exact
    assert typology.agreement.isna().all()  # no samples were drawn
    assert "Agreement" not in repr(typology.named({1: "home"}))
    typology.save(tmp_path / "types.json")
    assert cluster.Typology.load(tmp_path / "types.json").labels.equals(typology.labels)


def test_clara_finds_k_types_when_one_weight_dominates():
    seqs = lc.from_wide(simulate_careers(200, 12), weights=[1e12] + [1] * 199)
    assert len(cluster.clara(seqs, m.LCS(), 4, sample_size=20)) == 4


def test_clara_raises_when_k_exceeds_the_unique_sequence_count():
    with pytest.raises(lc.InputError, match="only 2 distinct"):
        cluster.clara(from_letters("AB", "BA", "AB"), m.LCS(), 3)
