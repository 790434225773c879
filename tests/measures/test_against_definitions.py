import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse import measures as m
from lifecourse.pairwise.batch import build_batch
from tests.helpers import build_symmetric_table, from_letters, letter_sequences, simulate_careers
from tests.naive import distances as naive
from tests.reference import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:The costs break the triangle")
STATES = ["A", "B", "C", lc.MISSING]


TABLE = build_symmetric_table(STATES, [1, 2, 1.5, 1.7, 1.1, math.e])
COSTS = {(a, b): TABLE.iloc[i, j] for i, a in enumerate("ABC.") for j, b in enumerate("ABC.")}


def s(a, b):
    return COSTS[a, b]


def assert_equals_oracle(rows, measure, oracle):
    matrix = lc.distances(from_letters(*rows, states=STATES[:3]), measure).to_numpy()
    assert_close(matrix, [[oracle(x, y) for y in rows] for x in rows])


LANE_TYPES = {  # costs that need each type of lane, and how many such lanes a vector has
    "uint8": (st.sampled_from([0.5, 1, 1.5]), [1, 1.5, 1, 0.5], 64),
    "uint16": (st.sampled_from([0.01, 0.77, 1.5]), [1, 1.51, 1, 2.5], 32),
    "uint32": (st.sampled_from([0.0001, 1.2345, 7]), [9.0001, 5, 1, 2], 16),
    "float64": (st.floats(0, 5), [math.pi / 3, 1, 0.4, 2], 8),
}


@pytest.mark.parametrize("lane_type", LANE_TYPES)
@given(data=st.data(), rows=letter_sequences())
def test_om_on_every_lane_type(lane_type, data, rows):
    values, indels, lane_count = LANE_TYPES[lane_type]
    table = build_symmetric_table(STATES, data.draw(st.lists(values, min_size=6, max_size=6)))
    measure = m.OM(table, indel=dict(zip(STATES, indels, strict=True)))
    rows = [*rows, "ABCCA.BCAABCCB"]
    lookup = table.to_numpy()
    batch = build_batch(from_letters(*rows, states=STATES[:3]))
    assert measure.comparison(batch).lane_count == lane_count
    get_code = "ABC.".index
    assert_equals_oracle(
        rows,
        measure,
        lambda x, y: naive.om(
            x, y, lambda a, b: lookup[get_code(a), get_code(b)], lambda a: indels[get_code(a)]
        ),
    )


def mean(u, v):
    return (u + v) / 2


CASES = {
    "lcs": (m.LCS(), lambda x, y: naive.om(x, y, lambda a, b: 2 * (a != b), lambda _: 1)),
    "lcp": (m.LCP(), naive.lcp),
    "reverse_lcp": (m.ReverseLCP(), lambda x, y: naive.lcp(x[::-1], y[::-1])),
    "huge_indel": (m.OM(TABLE, indel=1e5), lambda x, y: naive.om(x, y, s, lambda _: 1e5)),
    "band_1": (m.OM(TABLE, indel=0.7, band=1), lambda x, y: naive.om(x, y, s, lambda _: 0.7, 1)),
    "band_3": (m.OM(TABLE, indel=0.7, band=3), lambda x, y: naive.om(x, y, s, lambda _: 0.7, 3)),
    "local": (
        m.OMLocal(TABLE, expansion=0.4, context=0.7),
        lambda x, y: naive.localized(x, y, s, 0.4 * math.e, 0.7, -1),
    ),
    "hollister": (
        m.Hollister(TABLE, time_cost=0.1, local_cost=0.8),
        lambda x, y: naive.localized(x, y, s, 0.1 * math.e, 0.8, 0),
    ),
    "omslen": (m.OMSpellLength(TABLE, indel=1), lambda x, y: naive.spell_length(x, y, s, 1, mean)),
    "omav": (
        m.OMSpellLength(TABLE, indel=1, link="smaller"),
        lambda x, y: naive.spell_length(x, y, s, 1, min),
    ),
    "spell": (m.OMSpell(TABLE, indel=1), lambda x, y: naive.om_spell(x, y, s, 1, 0.5)),
    "twed": (m.TWED(TABLE, stiffness=0.3), lambda x, y: naive.twed(x, y, s, 0.3, 0.5)),
    "nms": (m.NMS(), lambda x, y: naive.vector_distance(x, y, naive.subsequence_counts)),
    "svr": (m.SVRSpell(), lambda x, y: naive.vector_distance(x, y, naive.subsequence_durations)),
    "euclidean": (
        m.Euclidean(),
        lambda x, y: naive.vector_distance(x, y, lambda z: naive.window_proportions(z, 1)),
    ),
    "euclidean_3": (
        m.Euclidean(step=3),
        lambda x, y: naive.vector_distance(x, y, lambda z: naive.window_proportions(z, 3)),
    ),
}


@pytest.mark.parametrize("name", CASES)
@given(rows=letter_sequences(max_length=8, max_count=10))
def test_measure_equals_its_definition(name, rows):
    assert_equals_oracle(rows, *CASES[name])


@given(rows=letter_sequences(max_length=5, max_count=4))
def test_svr_with_proximities(rows):
    def inner(x, y):
        return sum(
            math.prod(1 - s(a, b) / 3 for (a, _), (b, _) in zip(u, v, strict=True))
            * sum(t for _, t in u)
            * sum(t for _, t in v)
            for u in naive.embeddings(naive.spells(x))
            for v in naive.embeddings(naive.spells(y))
            if len(u) == len(v)
        )

    assert_equals_oracle(
        rows,
        m.SVRSpell(proximity=1 - TABLE / 3),
        lambda x, y: (inner(x, x) + inner(y, y) - 2 * inner(x, y)) ** 0.5,
    )


@given(rows=letter_sequences(equal_lengths=True))
def test_hamming(rows):
    assert_equals_oracle(rows, m.Hamming(TABLE), lambda x, y: sum(map(s, x, y, strict=False)))
    assert_equals_oracle(rows, m.Hamming(), lambda x, y: sum(map(str.__ne__, x, y, strict=False)))


@pytest.mark.parametrize("length", [15, 16, 130, 300, 1100])
def test_long_sequences_across_words_and_checkpoints(length):
    """The band kernel shares no code with the bit-parallel and the prefix-sharing ones."""
    codes = simulate_careers(20, length, 3, stay_probability=1 - 4 / length).astype(float)
    codes[10:, : length // 2] = codes[0, : length // 2]
    codes[::3, -length // 3 :] = np.nan
    seqs = lc.from_wide(codes)
    for costs in (lc.costs.constant(seqs), lc.costs.constant(seqs, 1), lc.costs.future(seqs)):
        expected = lc.distances(seqs, m.OM(costs, indel=1, band=length))
        assert_close(lc.distances(seqs, m.OM(costs, indel=1)), expected)


def test_many_states_and_many_tiles():
    codes = simulate_careers(300, 9, 400, stay_probability=0.5)
    seqs = lc.from_wide(codes)
    assert seqs.codes.dtype == np.uint16
    matrix = lc.distances(seqs, m.OM(lc.costs.state_values(seqs), indel=90)).to_numpy()
    for i, j in np.random.default_rng(0).integers(300, size=(60, 2)):
        assert matrix[i, j] == naive.om(codes[i], codes[j], lambda a, b: abs(a - b), lambda _: 90)
    assert_close(lc.distances(seqs, m.Hamming()), (codes[:, None] != codes).sum(axis=2))


def test_subsequence_counts_cover_the_float_range():
    seqs = lc.from_strings(["(A,900)", "(B,1)"])
    expected = math.isqrt(math.comb(1800, 900))  # the count itself is about 1e540
    assert lc.distances(seqs, m.NMS()).to_numpy()[0, 1] == pytest.approx(expected, rel=1e-12)
    with pytest.raises(lc.LimitError, match="id 0 has too many subsequences"):
        lc.distances(lc.from_strings(["(A,1200)", "(B,1)"]), m.NMS())


@pytest.mark.parametrize("name", CASES)
def test_empty_sequences_have_finite_distances(name):
    seqs = from_letters("", "ABB", "", "C")
    with pytest.warns(lc.LifecourseWarning, match="Id 0, 2 has no observed state"):
        matrix = lc.distances(seqs, CASES[name][0]).to_numpy()
    assert matrix[0, 2] == 0
    assert 0 < matrix[0, 1] < np.inf
    assert_close(lc.distances(seqs, CASES[name][0], to=seqs), matrix)


def test_summed_distances_weight_each_channel():
    work = from_letters("AAB", "ABB", "BB")
    home = from_letters("XYZ", "XXX", "Z.Z")
    measure = m.SummedDistances({"work": m.LCS(), "home": m.Hamming()}, weights={"home": 3})
    expected = (
        lc.distances(work, m.LCS()).to_numpy() + 3 * lc.distances(home, m.Hamming()).to_numpy()
    )
    assert_close(lc.distances(lc.Channels({"work": work, "home": home[::-1]}), measure), expected)
