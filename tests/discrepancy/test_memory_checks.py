"""Each long call raises `LimitError` before it reads a distance or draws a permutation."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import discrepancy
from lifecourse._core.runtime import memory
from lifecourse._stats.permutation import PermutationSample
from lifecourse.pairwise.storage.lazy import LazyMatrix
from tests.helpers import simulate_careers

CALLS = {
    "exact variance": lambda d: discrepancy.variance(d),
    "estimated variance": lambda d: discrepancy.variance(d, exact=False),
    "exact anova": lambda d: discrepancy.anova(d, "g"),
    "estimated anova": lambda d: discrepancy.anova(d, "g", exact=False),
    "multifactor": lambda d: discrepancy.multifactor(d, "g"),
}


@pytest.fixture
def seqs():
    return lc.from_wide(simulate_careers(300, 12, stay_probability=0)).with_covariates(
        {"g": np.arange(300) % 3}
    )


@pytest.mark.parametrize("store", [True, False])
@pytest.mark.parametrize("call", CALLS)
def test_memory_is_checked_before_the_work(call, store, seqs, monkeypatch):
    d = lc.distances(seqs, lc.measures.LCS(), store=store)
    # The cases fit, at 140 bytes each, but no workspace does.
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 150 * 300)
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.delattr(PermutationSample, "draw_permutations")
    for method in ("materialize", "iterate_bands", "get_tiles", "extract_submatrix"):
        monkeypatch.delattr(LazyMatrix, method)
    with pytest.raises(lc.LimitError, match="(variance of|Sampling pairs|times|1 column).* needs"):
        CALLS[call](d)


def test_too_many_permutations_raise(seqs):
    with pytest.raises(lc.LimitError, match="Lower permutations="):
        discrepancy.anova(lc.distances(seqs, lc.measures.LCS()), "g", permutations=10**13)
