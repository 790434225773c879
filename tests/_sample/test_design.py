import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifecourse._sample.design import SampleDesign

SEEDS = st.integers(0, 999)


def draw_rows(seed, row_count=12):
    generator = np.random.default_rng(seed)
    weights = generator.integers(1, 5, row_count).astype(float)
    return weights, generator.integers(3, size=row_count), generator.normal(size=(row_count, 2))


def compute_covariance(design, scores):
    return design.compute_robust_covariance(np.eye(2), scores, np.arange(len(scores)))


@given(SEEDS)
def test_frequencies_equal_repeated_rows(seed):
    weights, codes, scores = draw_rows(seed)
    rows = np.repeat(np.arange(len(weights)), weights.astype(int))
    compact = SampleDesign(weights, "frequency")
    repeated = SampleDesign.from_row_count(len(rows))
    assert compact.count_people() == compact.get_sample_size() == len(rows)
    for method in ("count_people_by_code", "sum_pair_weights", "compute_effective_sizes"):
        actual = getattr(compact, method)(codes, 3)
        np.testing.assert_allclose(actual, getattr(repeated, method)(codes[rows], 3))
    expected = compute_covariance(repeated, scores[rows])
    np.testing.assert_allclose(compute_covariance(compact, scores), expected)


@given(SEEDS)
def test_scale_of_sampling_weights_has_no_effect(seed):
    weights, codes, scores = draw_rows(seed)
    original, rescaled = (SampleDesign(weights * scale, "sampling", codes) for scale in (1, 37.5))
    np.testing.assert_allclose(rescaled.scale_weights(), weights / weights.mean())
    expected = compute_covariance(original, scores)
    np.testing.assert_allclose(compute_covariance(rescaled, scores), expected)


def test_cluster_covariance_by_hand():
    """The cluster totals are (3, 1) and (-3, -1), and the factor G / (G - 1) is 2."""
    design = SampleDesign.from_row_count(3).with_clusters(np.array([5, 5, 9]))
    scores = np.array([[1.0, 0], [2, 1], [-3, -1]])
    assert compute_covariance(design, scores).tolist() == [[36, 12], [12, 4]]


def test_zero_sampling_weight_counts_as_a_person_but_not_as_an_observation():
    design = SampleDesign(np.array([0.0, 1, 3]), "sampling")
    assert (design.count_people(), design.get_sample_size()) == (3, 2)
    assert design.scale_weights().tolist() == [0, 0.5, 1.5]
    assert design.compute_effective_sizes(np.zeros(3, int), 1) == pytest.approx([1.6])


def test_person_with_several_rows_counts_once():
    design = SampleDesign(np.array([2.0, 2, 5]), "frequency", person_codes=np.array([0, 0, 1]))
    assert design.format_size() == "7 people in 3 rows"
    assert design.count_people(np.array([True, True, False])) == 2


def test_bootstrap_draws_the_sample_size_and_no_zero_weight():
    design = SampleDesign(np.array([0.0, 4, 6]), "frequency")
    replicate = design.resample(np.arange(3), np.random.default_rng(0))
    assert (replicate.weights[0], replicate.weights.sum()) == (0, 10)
