import pytest

import lifecourse as lc


@pytest.fixture(scope="session")
def weighted_lcs(mvad):
    return lc.distances(mvad.with_weights("weight"), lc.measures.LCS())
