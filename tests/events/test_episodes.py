"""Episodes, against enumeration and on worked examples."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.events import (
    Episode,
    episodes,
    from_strings,
)
from tests.events.strategies import EVENTS, build_events, get_counts, histories
from tests.naive import events as naive

GAPS = st.tuples(st.sampled_from([None, 0, 1]), st.sampled_from([1, 2, 4, None]))
EVENT_SETS = st.lists(st.sampled_from(EVENTS), min_size=1, max_size=2, unique=True)
TEN_SEQUENCES = ["(A)-1-(B)"] * 4 + ["(A)", "(B)-1-(A)"] + ["(C)"] * 4


def to_upper_bound(maximum):
    return math.inf if maximum is None else maximum


def test_node_window_must_be_a_number():
    with pytest.raises(lc.InputError, match="window=None must be a number"):
        lc.events.Episode().node("both", ["a", "b"], window=None)


@settings(max_examples=150)
@given(
    people=histories(10),
    nodes=st.lists(st.tuples(EVENT_SETS, st.integers(0, 3)), min_size=1, max_size=3),
    edges=st.dictionaries(st.sampled_from([(0, 1), (0, 2), (1, 2)]), GAPS),
    span=st.sampled_from([None, 4]),
)
def test_fixed_episode_matches_enumeration(people, nodes, edges, span):
    edges = {pair: gaps for pair, gaps in edges.items() if pair[1] < len(nodes)}
    episode = Episode(span=span)
    for name, (events, window) in enumerate(nodes):
        episode = episode.node(name, events, window=window)
    for pair, (min_gap, max_gap) in edges.items():
        episode = episode.edge(*pair, min_gap=min_gap, max_gap=max_gap)
    naive_edges = [
        (*pair, min_gap, to_upper_bound(max_gap)) for pair, (min_gap, max_gap) in edges.items()
    ]
    ages = [
        naive.find_episode_age(h, dict(enumerate(nodes)), naive_edges, to_upper_bound(span))
        for h in people
    ]
    try:
        result = episodes(build_events(people), episode)
    except lc.InputError as error:
        assert "cannot occur" in str(error)  # noqa: PT017
        assert set(ages) == {None}
    else:
        np.testing.assert_array_equal(result.by_person("age").iloc[:, 0], np.array(ages, float))
        assert result.table["count"].tolist() == [sum(age is not None for age in ages)]


@settings(max_examples=12)
@given(people=histories(8, 3), gaps=GAPS, window=st.integers(0, 1), min_count=st.integers(1, 2))
def test_elastic_edge_before_parallel_nodes_matches_enumeration(people, gaps, window, min_count):
    people = [list({*history, (0, "A"), (6, "B"), (5, "C")}) for history in [*people, []]]
    episode = Episode().node("A").wildcard("?", window=window).node("B").node("C")
    episode = episode.edge("A", "?", min_gap=gaps[0], max_gap=gaps[1], elastic=True, span=5)
    episode = episode.edge("?", "B", min_gap=0, max_gap=3).edge("?", "C", min_gap=0, max_gap=4)
    expected = {}
    for steps in filter(None, naive.iterate_patterns(EVENTS, 3)):
        nodes = {name: (name, 0) for name in EVENTS} | {n: (e, window) for n, e in enumerate(steps)}
        last = len(steps) - 1
        edges = [
            (a, b, gaps[0], to_upper_bound(gaps[1])) for a, b in pairwise(["A", *range(len(steps))])
        ]
        edges += [("A", last, 0, 5), (last, "B", 0, 3), (last, "C", 0, 4)]
        count = sum(naive.find_episode_age(history, nodes, edges) is not None for history in people)
        if count >= min_count:
            expected[f"(A)-{naive.format_pattern(steps)}-(B)&(C)"] = count
    min_support = min_count / len(people)
    result = episodes(build_events(people), episode, min_support=min_support, max_events=3)
    assert get_counts(result) == expected
    assert result.by_person().sum().to_dict() == get_counts(result)


@given(people=histories(9, 4), gaps=GAPS)
def test_elastic_edges_around_wildcard_match_enumeration(people, gaps):
    episode = Episode().node("A").wildcard("?", max_events=1).node("B")
    options = {"min_gap": gaps[0], "max_gap": gaps[1], "elastic": True}
    episode = episode.edge("A", "?", **options).edge("?", "B", **options)
    expected = {}
    for steps in (
        c for c in naive.iterate_patterns(EVENTS, 3) if c and all(len(step) == 1 for step in c)
    ):
        nodes = dict(enumerate((step, 0) for step in ["A", *steps, "B"]))
        edges = [(a, b, gaps[0], to_upper_bound(gaps[1])) for a, b in pairwise(nodes)]
        count = sum(naive.find_episode_age(history, nodes, edges) is not None for history in people)
        for wildcard_index in range(len(steps) if count else 0):
            sites = (
                steps[:wildcard_index],
                steps[wildcard_index : wildcard_index + 1],
                steps[wildcard_index + 1 :],
            )
            expected[tuple(map(naive.format_pattern, sites))] = count
    table = episodes(build_events(people), episode, min_support=0, max_events=3).table
    assert table.set_index(["A → ?", "?", "? → B"])["count"].to_dict() == expected
    assert table["pattern"].is_unique


def test_episode_with_elastic_edge_wildcard_and_parallel_nodes():
    events = from_strings(
        [
            "18-(left)-1-(job)-2-(wed)-1-(child)",
            "16-(left)-2-(job)-1-(child)-1-(wed)",
            "18-(left)-1-(degree)-1-(job)-3-(wed,child)",  # the degree satisfies max_gap
            "20-(left)-1-(job)-1-(wed)-1-(child)",  # left too late
            "18-(left)-1-(job)-1-(wed)",  # no child
            "17-(left)-5-(wed)-1-(child)",  # nothing in between
        ]
    )
    episode = (
        Episode()
        .node("start", ["left", "17"], window=2)
        .wildcard("between", window=1)
        .node("wed")
        .node("child")
        .edge("start", "between", max_gap=2, elastic=True, span=10)
        .edge("between", ["wed", "child"], min_gap=0, max_gap=4)
    )
    result = episodes(events.with_event("17", at=17), episode, min_support=0.1)
    assert result.table[["pattern", "count", "share"]].values.tolist() == [
        ["(left,17)-(job)-(wed)&(child)", 2, 0.5],
        ["(left,17)-(degree)-(wed)&(child)", 1, 0.25],
        ["(left,17)-(degree)-(job)-(wed)&(child)", 1, 0.25],
    ]
    assert result.by_person("age").iloc[:3, 0].fillna(-1).tolist() == [17, 16, -1]
    assert lc.events.discriminant(result, [*"aabbbb"]).frequencies.iloc[0].tolist() == [1, 0]
    assert "start → between, elastic (max_gap=2, span=10)" in repr(episode)


def test_nodes_apply_age_bounds_and_candidate_events():
    events = from_strings(["15-(A)-1-(B)-1-(C)", "20-(A)-1-(B)"])
    episode = Episode().node("A", max_age=19).wildcard("?", among=["B"], min_age=16).edge("A", "?")
    assert episodes(events, episode).table[["?", "count"]].values.tolist() == [["(B)", 1]]
    assert episodes(events, Episode().wildcard("?", min_age=17)).table["?"].tolist() == [
        "(A)",
        "(B)",
        "(C)",
    ]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda e: e.edge("A", "b"), "no node 'b'.*Did you mean 'B'"),
        (lambda e: e.edge("A", "B").edge("B", "A"), "form a cycle"),
        (lambda e: e.edge("A", "B").edge("A", "B"), "already an edge"),
        (lambda e: e.node("A"), "already a node"),
        (lambda e: e.node("x", "D"), "The node 'x' names 'D'"),
        (lambda e: e.edge("A", "B", min_gap=3, max_gap=2), "min_gap=3 exceeds max_gap=2"),
        (lambda e: e.edge("A", "B", min_gap=3, span=2), "cannot occur"),
        (lambda e: Episode(), "empty"),
    ],
)
def test_invalid_episode_raises(build, message):
    with pytest.raises(lc.InputError, match=message):
        episodes(from_strings(TEN_SEQUENCES), build(Episode().node("A").node("B")))
