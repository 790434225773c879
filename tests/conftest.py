import pytest
from hypothesis import HealthCheck, settings

import lifecourse as lc
from tests.helpers import build_symmetric_table

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

CODES = {"employment": "EM", "joblessness": "JL", "school": "SC", "training": "TR"}


@pytest.fixture(scope="session")
def mvad():
    """The 70 months of TraMineR's publications, without weights."""
    return lc.from_wide(lc.datasets.mvad(), "Sep.93:Jun.99", id="id").recode(CODES)


@pytest.fixture(scope="session")
def mvad_72():
    """All 72 months, in the state order of Halpin's comparison of cost schemes."""
    seqs = lc.from_wide(lc.datasets.mvad(), "Jul.93:Jun.99", id="id").recode(CODES)
    return seqs.with_states(["EM", "FE", "HE", "SC", "TR", "JL"])


@pytest.fixture(scope="session")
def mvad_lcs(mvad):
    return lc.distances(mvad, lc.measures.LCS())


@pytest.fixture(scope="session")
def mvad_custom(mvad):
    """Optimal matching as in Gabadinho, Ritschard, Studer and Müller's course of 2009."""
    costs = build_symmetric_table(mvad.states, [1, 1, 1, 2, 2, 3, 1, 1, 1, 3, 1, 2, 2, 1, 2])
    return lc.distances(mvad, lc.measures.OM(costs, indel=4), normalize="longer")


@pytest.fixture(scope="session")
def sadi_costs(mvad_72):
    """The nine schemes of SADI's sdmksubs, scaled to 0-1."""
    costs = lc.costs
    seqs = mvad_72
    schemes = {
        "flat": costs.constant(seqs),
        "linear": costs.linear(seqs),
        "t2s": costs.transition_rates(seqs),
        "t2sn": costs.transition_rates(seqs, stays=False),
        "t2s12": costs.transition_rates(seqs, lag=12),
        "pct": costs.profiles(seqs),
        "relres": costs.profiles(seqs, "relative_residuals"),
        "pearson": costs.profiles(seqs, "pearson_residuals"),
        "chisq": costs.profiles(seqs, "chi_square"),
    }
    return {name: scheme.scaled() for name, scheme in schemes.items()}


@pytest.fixture(scope="session")
def sadi_distances(mvad_72, sadi_costs):
    return {n: lc.distances(mvad_72, lc.measures.OM(c, indel=0.5)) for n, c in sadi_costs.items()}


@pytest.fixture
def reduced_sample_counts(monkeypatch):
    monkeypatch.setattr("lifecourse.cluster._quality.subsampling.QUALITY_SAMPLE_COUNT", 2)
    monkeypatch.setattr("lifecourse.discrepancy._subsampling._SAMPLED_PAIR_COUNT", 1)
