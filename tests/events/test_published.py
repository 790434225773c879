"""Figures from Gabadinho, Ritschard, Studer and Müller's course of 2009, and Ritschard (2007)."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse.events import discriminant, frequent, from_states, from_strings, search
from tests.reference import assert_close


def list_counts(patterns):
    return list(zip(patterns.table["pattern"], patterns.table["count"], strict=True))


def parse_counts(text):
    tokens = text.split()
    return list(zip(tokens[::2], map(int, tokens[1::2]), strict=True))


@pytest.fixture(scope="module")
def spells(mvad):
    return from_states(mvad, "state")


def test_events_and_frequent_transitions(mvad, spells):
    example = from_strings("(LHome,Union)-1-(Marriage)-1-(Childbirth)")
    patterns = ["(LHome)-(Childbirth)", "(LHome,Marriage)-(Childbirth)"]
    assert search(example, patterns).table["count"].tolist() == [1, 0]
    assert lc.events.from_table(lc.datasets.actcal_events()).to_table()[:6].values.tolist() == [
        [1, 0, "PartTime"], [2, 0, "NoActivity"], [2, 4, "FullTime"], [2, 4, "Start"],
        [2, 11, "Stop"], [3, 0, "PartTime"],
    ]  # fmt: skip
    assert lc.events.transition_matrix(mvad).loc["FE", ["FE", "HE"]].tolist() == ["FE", "FE>HE"]
    events = from_states(mvad)
    assert events.to_strings()[2] == "(FE)-36-(FE>HE)-34"
    result = frequent(events, min_support=0.01)
    assert list_counts(result[:15]) == parse_counts(
        """(FE) 275 (FE>EM) 205 (TR>EM) 180 (SC) 179 (FE)-(FE>EM) 163 (TR) 158 (JL>EM) 133
        (EM>JL) 122 (TR)-(TR>EM) 113 (EM) 83 (SC>HE) 74 (EM>JL)-(JL>EM) 73 (SC)-(SC>HE) 70
        (FE>JL) 68 (HE>EM) 60"""
    )
    assert_close(result.table["support"], result.table["count"] / 712)
    options = ({"min_support": 0.01}, {"min_count": 7})
    assert [len(frequent(e, **o)) for e in (events, spells) for o in options] == [
        193,
        213,
        164,
        190,
    ]


def test_discriminant_transitions(mvad):
    patterns = frequent(from_states(mvad), min_support=0.01)
    result = discriminant(patterns, "gcse5eq")
    top = result[:5]
    texts = result.table["pattern"].tolist()
    assert texts[:5] == ["(SC>HE)", "(SC)-(SC>HE)", "(HE>EM)", "(EM>HE)", "(SC)"]
    assert top.table["rank"].tolist() == [11, 13, 15, 21, 4]
    assert_close(top.frequencies * [452, 260], [[11, 63], [11, 59], [12, 48], [9, 42], [75, 104]])
    statistics = [81.880881, 74.147227, 51.412191, 47.679544, 46.815711]
    assert_close(top.table["chi_square"], statistics, 1e-6)
    p_values = [1.445408e-19, 7.250286e-18, 7.487216e-13, 5.019013e-12, 7.798571e-12]
    np.testing.assert_allclose(top.table["p_value"], p_values, rtol=1e-6)
    assert_close(top.residuals["no"], [-5.249117, -5.016083, -4.227342, -4.108312, -3.624293], 1e-6)
    assert_close(top.residuals["yes"], [6.920999, 6.613742, 5.573781, 5.416839, 4.778657], 1e-6)
    assert texts[5:9] == ["(TR>EM)", "(TR)", "(SC)-(HE>EM)", "(FE>HE)"]
    assert set(texts[9:12]) == {"(SC)-(EM>HE)", "(SC)-(SC>HE)-(HE>EM)", "(SC>HE)-(HE>EM)"}
    assert texts[12:15] == ["(FE)-(FE>HE)", "(TR)-(TR>EM)", "(EM)"]
    uncorrected = discriminant(patterns, "gcse5eq", continuity=False)
    assert_close(uncorrected.table["chi_square"][0], 84.205, 1e-3)


def test_state_patterns_by_cluster(spells, mvad_custom):
    types = lc.cluster.hierarchical(mvad_custom, ties="last").cut(3)
    result = discriminant(frequent(spells, min_support=0.01), types)
    ranking = """(HE) (SC)-(HE) (EM) (FE)-(HE) (JL) (TR)-(EM) (SC) (TR) (HE)-(EM) (EM)-(HE)
        (EM)-(JL) (SC)-(HE)-(EM) (SC)-(EM)-(HE) (TR)-(JL) (FE)-(JL) (SC)-(JL) (SC)-(FE)-(JL)
        (FE)-(EM)-(HE) (JL)-(EM) (JL)-(JL) (FE)-(EM)-(JL) (FE)-(HE)-(EM) (EM)-(EM)-(JL)
        (JL)-(EM)-(JL) (SC)-(FE)-(HE)"""
    assert result.table["pattern"][:25].tolist() == ranking.split()
    statistics = [475.5126, 285.0452, 185.9592, 176.3711, 165.1935]
    assert_close(result.table["chi_square"][:5], statistics, 1e-4)
    assert_close(result.frequencies.loc["(HE)"] * result.people, [12, 169, 1])
    assert_close(result.residuals.loc["(HE)"], [-9.393414, 15.812416, -3.961608], 1e-6)


def test_search_counts_and_ages(spells):
    result = search(spells, ["(JL)-(EM)", "(EM)-(JL)"])
    assert result.table["count"].tolist() == [164, 136]
    assert_close(result.table["support"], [0.2303371, 0.1910112], 1e-7)
    assert spells.to_strings()[[655, 701]].tolist() == [
        "(SC)-24-(JL)-3-(EM)-43",
        "(FE)-4-(EM)-39-(JL)-13-(EM)-14",
    ]
    person_counts = result.by_person("count")
    ages = result.by_person("age").fillna(-1)
    assert person_counts.loc[[655, 701]].values.tolist() == [[1, 0], [1, 1]]
    assert ages.loc[[655, 701]].values.tolist() == [[24, -1], [43, 4]]
    assert (person_counts.sum().tolist(), ages.sum().tolist()) == ([275, 207], [2860, 1877])
    assert spells.covariates.join(result.by_person())["(JL)-(EM)"].sum() == 164


def test_time_constraints(spells):
    assert list_counts(frequent(spells, min_support=0.01, window=6)[:10]) == parse_counts(
        """(EM) 594 (FE) 349 (TR) 249 (JL) 244 (SC) 195 (HE) 182 (JL)-(EM) 85 (EM)-(JL) 39
        (EM)-(HE) 35 (TR)-(EM) 29"""
    )
    late = parse_counts(
        """(EM) 483 (JL) 208 (HE) 182 (FE) 104 (TR) 86 (JL)-(EM) 38 (SC) 18 (EM)-(HE) 13
        (EM)-(JL) 8 (EM)-(FE) 7 (JL)-(FE) 7"""
    )
    assert list_counts(frequent(spells, min_count=7, max_gap=2, min_age=12)) == late
    assert list_counts(frequent(spells, min_support=0.01, max_gap=2, min_age=12)) == late[:9]


def test_five_counting_methods():
    events = from_strings("20-(U)-1-(U)-1-(U,C)-1-(C)-1-(C)")
    constraints = {"min_gap": 1, "max_gap": 2, "window": 2}
    for counting, count in {"COBJ": 1, "CWIN": 3, "CminWIN": 2, "CDIST_O": 5, "CDIST": 3}.items():
        assert list_counts(search(events, "(U)-(C)", counting=counting, **constraints)) == [
            ("(U)-(C)", count)
        ]
        assert ("(U)-(C)", count) in list_counts(frequent(events, counting=counting, **constraints))


def test_window_counts_follow_definitions_where_traminer_differs():
    uneven = from_strings("20-(U)-1-(C)-4-(U)-2-(C)")
    assert search(uneven, "(U)-(C)", counting="minimal_windows").table["count"][0] == 2
    observed_to_24 = from_strings("20-(U)-1-(U,C)-1-(U,C)-1-(C)-2")
    assert search(observed_to_24, "(U)-(C)", counting="windows", window=2).table["count"][0] == 3
