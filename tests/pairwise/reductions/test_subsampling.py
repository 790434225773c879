"""The default choice between an exact statistic and an estimate."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import measures as m
from lifecourse.pairwise.reductions import subsampling
from lifecourse.pairwise.reductions.subsampling import should_compute_exactly
from tests.pairwise.helpers import OM, SEQS


@pytest.mark.parametrize(("length", "limit"), [(72, 74_000), (600, 10_700)])
def test_default_depends_on_sizes_and_not_on_the_measure(length, limit):
    codes = np.random.default_rng(0).integers(4, size=(limit + 1000, length), dtype=np.int8)
    seqs = lc.from_wide(codes)
    for measure in (OM, m.LCS(), m.Hamming()):
        d = lc.distances(seqs, measure, store=False)
        assert not should_compute_exactly(d, None)
        assert should_compute_exactly(d, True)
        assert should_compute_exactly(d[:limit], None)


def test_permutations_count_towards_the_limit():
    d = lc.distances(SEQS, OM, store=False)
    assert should_compute_exactly(d, None, case_count=100_000, permutation_count=1000)
    assert not should_compute_exactly(d, None, case_count=120_000, permutation_count=1000)


def test_default_does_not_depend_on_earlier_calls(monkeypatch, in_memory):
    monkeypatch.setattr(subsampling, "MAX_EXACT_CELLS", 0)
    d = lc.distances(SEQS, OM, store=False)
    d.to_numpy()
    assert not should_compute_exactly(d, None)
    assert should_compute_exactly(in_memory, None)
