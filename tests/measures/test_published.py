"""Values from the TraMineR course of 2009, Halpin's SADI, and Brzinsky-Fay and Kohler's SQ."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import measures as m
from tests.helpers import build_symmetric_table, from_letters, read_external_table
from tests.reference import assert_close


def compute_distance(x, y, measure, **options):
    seqs = from_letters(x, y)
    return lc.distances(
        seqs, measure(seqs) if callable(measure) else measure, **options
    ).to_numpy()[0, 1]


def test_lcp_and_lcs_of_mvad(mvad, mvad_lcs):
    expected = np.full((6, 6), 140.0) * (1 - np.eye(6))
    expected[[1, 4, 2, 3], [4, 1, 3, 2]] = 90, 90, 92, 92
    assert_close(lc.distances(mvad[:6], m.LCP()), expected)
    assert_close(lc.distances(mvad[:6], m.LCP(), normalize="auto"), expected / 140)
    assert mvad_lcs.to_numpy()[:6, :7].tolist() == [
        [0, 140, 116, 108, 140, 64, 60],
        [140, 0, 72, 140, 22, 140, 80],
        [116, 72, 0, 68, 90, 72, 60],
        [108, 140, 68, 0, 140, 46, 112],
        [140, 22, 90, 140, 0, 140, 90],
        [64, 140, 72, 46, 140, 0, 68],
    ]
    assert compute_distance("1112233", "1114334", m.LCS()) == 4
    assert compute_distance("1112233", "1114334", m.LCS(), normalize=True) == pytest.approx(
        0.2857143, abs=1e-7
    )


def test_om_block_of_mvad(mvad, mvad_custom):
    printed = [
        72, 60, 86, 63, 135, 71, 72, 11, 97, 135, 33, 104, 49, 32, 104, 32, 40, 80, 95, 45, 64,
        24, 48, 84, 87, 48, 56, 8, 19, 91, 41, 44, 91, 14, 51, 43,
        40, 96, 88, 63, 96, 69, 56, 48, 55,
    ]  # fmt: skip
    assert_close(mvad_custom[:10], build_symmetric_table(range(10), printed) / 70)
    today = lc.distances(mvad[:2], mvad_custom.measure, normalize="max_length")
    assert today.to_numpy()[0, 1] == pytest.approx(72 / 280)


def test_om_under_sadi_cost_schemes(sadi_distances):
    sums = [
        11137552.00,
        5900519.40,
        11032758.33,
        8253819.26,
        10268297.13,
        10864482.00,
        7646319.57,
        10819616.65,
        8900545.02,
    ]
    assert_close([d.to_condensed().sum() for d in sadi_distances.values()], sums, 0.01)
    printed = [
        0.7159, 0.9999, 0.7114, 0.9452, 0.6934, 0.9474, 0.9946, 0.6874, 0.9957, 0.9632,
        0.9994, 0.7018, 0.9996, 0.9447, 0.9960, 0.9307, 0.7695, 0.9323, 0.9781, 0.9466, 0.9281,
        0.9993, 0.6999, 0.9997, 0.9503, 0.9968, 0.9997, 0.9322,
        0.9739, 0.7364, 0.9754, 0.9873, 0.9847, 0.9732, 0.9868, 0.9763,
    ]  # fmt: skip
    actual = lc.distance_correlation(sadi_distances, diagonal=True)
    assert_close(actual, build_symmetric_table(range(9), printed) + np.eye(9), 1e-4)
    without = np.corrcoef([d.to_condensed() for d in sadi_distances.values()])
    assert_close(lc.distance_correlation(sadi_distances), without)


@pytest.mark.parametrize(
    ("x", "y", "measure", "expected"),
    [
        ("1112", "1222", lambda s: m.TWED(lc.costs.constant(s), stiffness=0.5), 6),
        (
            "1112",
            "1222",
            lambda s: m.Hollister(lc.costs.constant(s), time_cost=0.1, local_cost=0.8),
            0.8,
        ),
        (
            "1112",
            "1222",
            lambda s: m.OMLocal(lc.costs.constant(s), expansion=0.1, context=0.8),
            2.4,
        ),
        (
            "1111",
            "2323",
            lambda s: m.OMSpellLength(lc.costs.constant(s, 1), indel=1, link="smaller"),
            2,
        ),
        (
            "1111",
            "2323",
            lambda s: m.OMSpellLength(lc.costs.constant(s, 1), indel=1, link="geometric_mean"),
            2.828427,
        ),
        ("1111", "2323", lambda s: m.OMSpellLength(lc.costs.constant(s, 1), indel=1), 3),
        ("11213", "12233", m.Combinadd(), 9.695360),
        ("11213", "12233", m.Combinadd(output="cosine"), 1 - 59 / (144 * 68) ** 0.5),
        ("11213", "12233", m.NMS(), 8.717798),
        ("12345", "34512", lambda s: m.OM(lc.costs.constant(s), band=1), 10),
        ("12345", "34512", lambda s: m.OM(lc.costs.constant(s), band=2), 4),
        ("AAAB", "AABB", lambda s: m.OMSpellLength(lc.costs.constant(s)), 1.284457),
        ("AABB", "ABBB", lambda s: m.OMSpellLength(lc.costs.constant(s)), 1.284457),
    ],
)
def test_worked_pairs(x, y, measure, expected):
    assert compute_distance(x, y, measure) == pytest.approx(expected, abs=1e-6)


def test_combinadd_inner_products():
    seqs, measure = from_letters("11213", "12233"), m.Combinadd(output="inner_product")
    assert lc.distances(seqs, measure, to=seqs).to_numpy().tolist() == [[144, 59], [59, 68]]
    with pytest.raises(lc.InputError, match="similarity"):
        lc.distances(seqs, measure)


def test_dynamic_hamming():
    assert lc.distances(from_letters("AAB", "ABB", "BBA"), m.DynamicHamming()).to_numpy()[
        0
    ].tolist() == [0, 2, 6]
    # A to B has the rates 1/2 and 1, and B to A has 0 and 1/2; smoothing averages each.
    seqs = from_letters("AAB", "ABB", "BBA")
    d = lc.distances(seqs, m.DynamicHamming(lc.costs.smoothed_rates(seqs)), normalize="longer")
    assert_close(d.to_numpy()[0], [0, (2 - 0.75 - 0.25) / 3, 1])


def test_sqom_on_youthemp():
    seqs = lc.from_wide(read_external_table("youthemp.csv"), "st1:st36", id="id")
    measure = m.OM(lc.costs.constant(seqs))
    to_most_frequent = lc.distances(
        seqs, measure, to="most_frequent", normalize="longest"
    ).to_series()
    assert_close(to_most_frequent[:3], np.array([72, 68, 72]) / 36)
    assert to_most_frequent.mean() == pytest.approx(1.481222, abs=1e-6)
    assert lc.distances(seqs, measure, normalize="longest").to_condensed().mean() == pytest.approx(
        1.394391, abs=1e-6
    )
    actual = [
        lc.costs.joint_rates(seqs, cost=measure_class).substitution.loc[3, 4]
        for measure_class in ("mean", "min", "max")
    ]
    assert_close(actual, [1.981143, 1.976800, 1.985486], 1e-6)
    assert lc.costs.transition_rates(seqs).substitution.loc[3, 4] == pytest.approx(
        1.932413, abs=1e-6
    )
