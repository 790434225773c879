"""Each method checks its arguments and its whole memory need before it computes a distance."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import cluster
from lifecourse._core.runtime import memory
from lifecourse.cluster._hierarchical import METHOD_DESCRIPTIONS
from lifecourse.pairwise.storage.condensed import CondensedMatrix
from tests.cluster.helpers import compute_lcs
from tests.helpers import simulate_careers
from tests.pairwise.helpers import forbid_computation
from tests.reference import assert_close

ROW_COUNT = 3000
MATRIX_BYTES = 4 * ROW_COUNT * (ROW_COUNT - 1)
GROUPS = np.arange(ROW_COUNT) % 3
FEW_RUNS = {"samples": 1, "tie_orders": 1, "null_samples": 1, "measures": {}}

# For each call, a pattern that its hint must match.
CALLS = {
    **{
        method: (partial(cluster.hierarchical, method=method), "cluster.pam.*cluster.clara")
        for method in METHOD_DESCRIPTIONS
    },
    "pam": (partial(cluster.pam, k=3), "cluster.clara.*store="),
    "pam_from_medoids": (partial(cluster.pam, k=3, start=[0, 1, 2]), "cluster.clara"),
    "solutions": (partial(cluster.solutions, k=[2, 3], indices=["r2"]), "cluster.clara"),
    "ward_solutions": (partial(cluster.solutions, method="ward", indices=["r2"]), "cluster.clara"),
    "fuzzy": (partial(cluster.fuzzy, k=3, exponent=1.05, tolerance=0.5), "random sample"),
    "quality": (partial(cluster.quality, typologies=GROUPS, exact=True), "exact=False.*indices="),
    "mds": (cluster.mds, "exact=False"),
    "representatives": (partial(cluster.representatives, coverage=1), "random sample"),
    "relative_frequency": (partial(cluster.relative_frequency, groups=200), "groups="),
    "robustness": (partial(cluster.robustness, k=3, **FEW_RUNS), "null_samples=0"),
    "ward_robustness": (partial(cluster.robustness, k=3, method="ward", **FEW_RUNS), "sample"),
}


@pytest.fixture(autouse=True)
def single_thread():
    """The workspace grows with the number of threads."""
    with lc.thread_limit(1):
        yield


@pytest.fixture(scope="module")
def seqs():
    result = lc.from_wide(simulate_careers(ROW_COUNT, 24, stay_probability=0.3))
    assert len(result.distinct) == ROW_COUNT
    return result


@pytest.fixture(scope="module")
def repeated_seqs():
    """6,000 rows with 500 unique sequences: 1 MB for those, and 144 MB for all rows."""
    return lc.from_wide(simulate_careers(500, 24, stay_probability=0.3).repeat(12, axis=0))


def set_available_bytes(monkeypatch, byte_count):
    monkeypatch.setattr(memory, "get_available_bytes", lambda: byte_count)


def forbid_matrix_reads(monkeypatch):
    def fail(*arguments, **options):
        raise AssertionError("the matrix was read")

    for name in ("extract_submatrix", "get_rows", "map_strips"):
        monkeypatch.setattr(CondensedMatrix, name, fail)


@pytest.mark.parametrize("name", CALLS)
def test_limit_error_precedes_computation_when_only_the_matrix_fits(name, seqs, monkeypatch):
    call, hint_pattern = CALLS[name]
    d = compute_lcs(seqs, store=False)
    set_available_bytes(monkeypatch, MATRIX_BYTES + 1)
    forbid_computation(monkeypatch)
    with pytest.raises(lc.LimitError, match=f"3,000 distinct sequences needs .*{hint_pattern}"):
        call(d)


@pytest.mark.parametrize("name", CALLS)
def test_first_check_is_close_to_the_peak_allocation(name, seqs, monkeypatch):
    call, _ = CALLS[name]
    call(compute_lcs(seqs))  # loads the kernels, whose allocations do not count
    d = compute_lcs(seqs, store=False)
    requests = []
    monkeypatch.setattr(memory, "fits_in_memory", lambda request: requests.append(request) or True)
    tracemalloc.start()
    try:
        call(d)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.9 * peak_bytes < requests[0] < 1.3 * peak_bytes


def test_solutions_check_the_copy_for_hubert_indices_before_clustering(seqs, monkeypatch):
    d = compute_lcs(seqs, store=True)
    set_available_bytes(monkeypatch, MATRIX_BYTES - 1)
    assert cluster.solutions(d, [2], indices=["silhouette"]).quality.exact
    forbid_matrix_reads(monkeypatch)
    with pytest.raises(lc.LimitError, match="omit hubert_gamma and hubert_c"):
        cluster.solutions(d, [2])


@pytest.mark.usefixtures("reduced_sample_counts")
def test_lazy_distances_give_estimates_if_the_copy_does_not_fit(seqs, monkeypatch):
    set_available_bytes(monkeypatch, 1.9 * MATRIX_BYTES)
    assert not cluster.quality(compute_lcs(seqs, store=False), GROUPS).exact
    assert not cluster.solutions(compute_lcs(seqs, store=False), [2]).quality.exact


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (partial(cluster.hierarchical, ties="first"), "all 6,000 rows.*ties='content'"),
        (partial(cluster.quality, typologies=np.arange(6000) % 12, exact=True), "exact=False"),
        (partial(cluster.robustness, k=3), "second matrix of 6,000"),
    ],
    ids=["ties_by_row", "groups_within_sequences", "null_model"],
)
def test_check_counts_rows_where_duplicates_are_separated(
    call, pattern, repeated_seqs, monkeypatch
):
    d = compute_lcs(repeated_seqs, store=False)
    set_available_bytes(monkeypatch, 1e8)
    forbid_computation(monkeypatch)
    with pytest.raises(lc.LimitError, match=pattern):
        call(d)


def test_partitions_with_too_many_cells_are_summed_separately(seqs, monkeypatch):
    d = compute_lcs(seqs, store=True)
    partitions = dict(enumerate(np.random.default_rng(0).integers(8, size=(3, ROW_COUNT))))
    expected = cluster.quality(d, partitions).table
    set_available_bytes(monkeypatch, 1.2 * MATRIX_BYTES)  # the 512 cells need 49 MB
    assert_close(cluster.quality(d, partitions).table, expected)


def test_too_many_landmarks_raise_before_a_read(seqs, monkeypatch):
    d = compute_lcs(seqs, store=True)
    set_available_bytes(monkeypatch, MATRIX_BYTES)
    forbid_matrix_reads(monkeypatch)
    with pytest.raises(lc.LimitError, match="Lower landmarks="):
        cluster.mds(d, exact=False, landmarks=1000)


def test_clara_counts_the_copy_of_data_below_the_sample_size(seqs, monkeypatch):
    set_available_bytes(monkeypatch, 1.5 * MATRIX_BYTES)
    forbid_computation(monkeypatch)
    with pytest.raises(lc.LimitError, match="Lower sample_size="):
        cluster.clara(seqs, lc.measures.LCS(), 3, sample_size=ROW_COUNT)


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        (partial(cluster.solutions, indices=["silhuette"]), "indices="),
        (partial(cluster.fuzzy, k=2, max_iterations=0), "max_iterations="),
        (partial(cluster.representatives, radius=2), "radius="),
        (partial(cluster.representatives, by="unknown"), "by="),
        (partial(cluster.robustness, k=2, tie_orders=-1), "tie_orders="),
        (partial(cluster.robustness, k=2, measures={"lcs": "LCS"}), "must be Measure"),
    ],
)
def test_invalid_argument_raises_before_computation(call, pattern, seqs, monkeypatch):
    d = compute_lcs(seqs, store=False)
    forbid_computation(monkeypatch)
    with pytest.raises(lc.InputError, match=pattern):
        call(d)
