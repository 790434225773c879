import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse import measures as m
from lifecourse.measures._kernels import alignment, run_length_alignment
from lifecourse.pairwise.batch import build_batch
from tests.helpers import build_symmetric_table, from_letters, simulate_careers
from tests.naive import distances as naive
from tests.reference import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:The costs break the triangle")
STATES = ["A", "B", "C", "D"]
SPELLS = st.lists(st.tuples(st.sampled_from(STATES), st.integers(1, 9)), min_size=1, max_size=7)
ROWS = st.lists(
    SPELLS.map(lambda spells: "".join(s * n for s, n in spells)), min_size=2, max_size=5
)


def compute_distances(seqs, measure, *, by_spells):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(alignment, "_MIN_RUN_LENGTH_POSITIONS", 0 if by_spells else math.inf)
        patch.setattr(run_length_alignment, "estimate_pair_nanoseconds", lambda *_: 1e-3)
        return lc.distances(seqs, measure, to=seqs).to_numpy()


@settings(max_examples=150)
@given(
    rows=ROWS,
    lower=st.lists(st.floats(0, 5) | st.sampled_from([0, 1, 2, 1.99]), min_size=6, max_size=6),
    indels=st.lists(st.floats(0.1, 3) | st.just(1), min_size=4, max_size=4),
)
def test_equals_the_definition(rows, lower, indels):
    table = build_symmetric_table(STATES, lower)
    indel = dict(zip(STATES, indels, strict=True))
    actual = compute_distances(
        from_letters(*rows, states=STATES), m.OM(table, indel=indel), by_spells=True
    )
    cost = table.to_dict()
    expected = [[naive.om(x, y, lambda a, b: cost[a][b], indel.get) for y in rows] for x in rows]
    assert_close(actual, expected)
    assert not actual.diagonal().any()


@pytest.mark.parametrize("stay", [0.9, 0.98, 0.997])
@pytest.mark.parametrize("case", ["rates", "random", "tiny", "integer", "lcs", "huge_indel"])
def test_equals_the_position_kernel_on_long_sequences(case, stay):
    codes = simulate_careers(24, 600, state_count=5, stay_probability=stay).astype(float)
    codes[::3, 450:] = codes[::4, 100:140] = np.nan
    seqs = lc.from_wide(codes)
    generator = np.random.default_rng(0)
    states = [*seqs.states, lc.MISSING]
    lower = 2 * generator.random(15)
    measure = {
        "rates": m.OM(lc.costs.transition_rates(seqs), indel=1),
        "random": m.OM(build_symmetric_table(states, lower), indel=0.8),
        "tiny": m.OM(build_symmetric_table(states, lower * 1e-7), indel=0.8e-7),
        "integer": m.OM(build_symmetric_table(states, np.ceil(2 * lower)), indel=1.5),
        "lcs": m.LCS(),
        "huge_indel": m.OM(build_symmetric_table(states, np.ceil(lower)), indel=1e7),
    }[case]
    actual, expected = (
        compute_distances(seqs, measure, by_spells=choice) for choice in (True, False)
    )
    if case in ("integer", "lcs", "huge_indel"):
        assert (actual == expected).all()
    assert_close(actual / expected.max(), expected / expected.max(), 1e-12)


def test_corner_overflow_falls_back_to_the_position_kernel(monkeypatch):
    seqs = lc.from_wide(simulate_careers(10, 200, stay_probability=0.95))
    measure = m.OM(lc.costs.transition_rates(seqs), indel=1)
    monkeypatch.setattr(run_length_alignment, "_CORNERS_PER_SPELL", 0)
    actual, expected = (
        compute_distances(seqs, measure, by_spells=choice) for choice in (True, False)
    )
    assert (actual == expected).all()


@pytest.mark.parametrize(("stay", "is_selected"), [(0.998, True), (0.8, False)])
def test_is_selected_only_for_long_spells(stay, is_selected):
    seqs = lc.from_wide(simulate_careers(10, 2000, stay_probability=stay))
    for measure in (m.LCS(), m.OM(lc.costs.transition_rates(seqs))):
        tile = measure.comparison(build_batch(seqs)).compute_tile
        assert (tile.__module__ == run_length_alignment.__name__) == is_selected
