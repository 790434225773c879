import pytest

import lifecourse as lc
from lifecourse.pairwise.storage.lazy import LazyMatrix
from tests.pairwise.helpers import OM, SEQS, plan_small_bands


@pytest.fixture
def small_bands(monkeypatch):
    monkeypatch.setattr(LazyMatrix, "plan_bands", plan_small_bands)


@pytest.fixture(scope="session")
def in_memory():
    return lc.distances(SEQS, OM)
