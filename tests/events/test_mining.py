"""Mining and searching, against enumeration, and their limits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.events import (
    Episode,
    episodes,
    frequent,
    from_states,
    from_table,
    search,
)
from tests.events.strategies import (
    EVENTS,
    build_events,
    get_counts,
    get_extent,
    histories,
    time_constraints,
)
from tests.helpers import simulate_careers, weight_lists
from tests.naive import events as naive

AGE_TABLE = {"id": [1, 1, 2, 2, 3], "time": [18, 20, 19, 25, 22], "event": [*"ababa"]}
COUNTINGS = ["people", "windows", "minimal_windows", "occurrences", "disjoint"]
ELASTIC_EPISODE = Episode().node("0").wildcard("?").edge("0", "?", max_gap=3, elastic=True)


def add_required_window(constraints, counting):
    return {"window": 3, **constraints} if counting == "windows" else constraints


def count_events(pattern):
    return sum(map(len, pattern))


@pytest.mark.parametrize("key", [[True] * 9, slice("a", "b"), pd.Series(True, [7, 8, 9])])
def test_invalid_pattern_selection_raises(key):
    with pytest.raises(lc.InputError, match=r"each row|takes integers"):
        lc.events.frequent(from_table(AGE_TABLE))[key]


@pytest.mark.parametrize("counting", COUNTINGS)
@given(people=histories(), constraints=time_constraints(), data=st.data())
def test_frequent_matches_enumeration(counting, people, constraints, data):
    constraints = add_required_window(constraints, counting)
    weights = data.draw(weight_lists(len(people)))
    min_support = data.draw(st.sampled_from([None, 0.3, 0.5]))
    max_length = data.draw(st.sampled_from([None, 2, 3]))
    totals = naive.mine_patterns(people, weights, counting, constraints, get_extent(people))
    distinct_counts = sorted({0, *(count for count, _ in totals.values())}, reverse=True)
    min_count = data.draw(st.sampled_from(distinct_counts))
    expected = {
        naive.format_pattern(pattern): (count, support_weight / sum(weights))
        for pattern, (count, support_weight) in totals.items()
        if count >= min_count
        and support_weight >= (min_support or 0) * sum(weights)
        and count_events(pattern) <= (max_length or 9)
    }
    options = {"min_count": min_count, "min_support": min_support, "max_length": max_length}
    table = frequent(
        build_events(people, weights), counting=counting, **options, **constraints
    ).table
    assert {row[1]: (row[2], row[3]) for row in table.itertuples()} == expected
    assert len(table) == len(expected)
    assert table["count"].is_monotonic_decreasing


@pytest.mark.parametrize("counting", COUNTINGS)
@settings(max_examples=20)
@given(people=histories(6), constraints=time_constraints(), top=st.integers(1, 12))
def test_top_closed_and_maximal_patterns_match_enumeration(counting, people, constraints, top):
    constraints = add_required_window(constraints, counting)
    events = build_events(people)
    all_counts = naive.mine_patterns(
        people, [1] * len(people), counting, constraints, get_extent(people)
    )
    all_counts = {pattern: count for pattern, (count, _) in all_counts.items() if count}

    def mine_counts(**options):
        return get_counts(
            frequent(events, counting=counting, min_count=1, **constraints, **options)
        )

    def drop_subsumed(is_subsumed):
        return {
            naive.format_pattern(short): count
            for short, count in all_counts.items()
            if not any(
                naive.is_proper_subpattern(short, long) and is_subsumed(count, all_counts[long])
                for long in all_counts
            )
        }

    assert mine_counts(keep="closed") == drop_subsumed(lambda short, long: long >= short)
    assert mine_counts(keep="maximal") == drop_subsumed(lambda short, long: True)
    for keep in ("all", "closed"):
        assert (
            list(mine_counts(top=top, keep=keep).items())
            == list(mine_counts(keep=keep).items())[:top]
        )


@pytest.mark.parametrize("counting", COUNTINGS)
@settings(max_examples=20)
@given(people=histories(), constraints=time_constraints())
def test_by_person_matches_enumeration(counting, people, constraints):
    constraints = add_required_window(constraints, counting)
    patterns = [pattern for pattern in naive.iterate_patterns(EVENTS, 3) if pattern]
    patterns += patterns[5:7]
    result = search(
        build_events(people), map(naive.format_pattern, patterns), counting=counting, **constraints
    )
    occurrence_table = [
        [occurrences[p] for p in patterns]
        for occurrences in (naive.find_occurrences(h, constraints) for h in people)
    ]
    method = "occurrences" if counting == "people" else counting
    for value, compute_value in {
        "presence": bool,
        "count": lambda occurrences: naive.count_occurrences(
            occurrences, method, constraints, get_extent(people)
        ),
        "age": lambda occurrences: min(occurrences)[0][0] if occurrences else np.nan,
    }.items():
        np.testing.assert_array_equal(
            result.by_person(value), [list(map(compute_value, r)) for r in occurrence_table]
        )


def test_pattern_can_be_frequent_when_subpatterns_are_not():
    events = lc.events.from_strings(["(A)-2-(B)-2-(C)"] * 2)
    result = get_counts(frequent(events, min_count=2, max_gap=2))
    assert "(A)-(B)-(C)" in result
    assert "(A)-(C)" not in result
    events = lc.events.from_strings(["(A)-1-(A)-1-(B)-1-(B)-1-(C)-1-(C)"])
    assert get_counts(frequent(events, min_count=5, counting="occurrences")) == {"(A)-(B)-(C)": 8}


def test_result_is_independent_of_trie_and_buffer_sizes(monkeypatch):
    codes = np.random.default_rng(0).integers(3, size=(30, 14))
    events = lc.events.from_states(lc.from_wide(codes), "period")
    options = {"min_support": 0.6, "max_gap": 3, "max_length": 4, "keep": "closed"}
    expected = frequent(events, **options)
    ages = expected.by_person("age")
    monkeypatch.setattr("lifecourse.events._mining.trie._MAX_CELL_COUNT", 300)
    monkeypatch.setattr("lifecourse.events._mining.trie_matcher._BATCH_SIZE", 1)
    result = frequent(events, **options)
    assert len(result) > 100
    assert result.table.equals(expected.table)
    assert result.by_person("age").equals(ages)


def test_search_reuses_constraints_and_counting_of_patterns():
    events = lc.events.from_strings(["(A)-1-(B)-1-(B)", "(A)-5-(B)"])
    result = frequent(events, max_gap=2, counting="occurrences")[["(A)-(B)"]]
    counts = [
        lc.events.search(events, result, **options).table["count"].item()
        for options in ({}, {"max_gap": 5}, {"counting": "people"})
    ]
    assert counts == [2, 3, 1]
    with pytest.raises(lc.InputError, match="lc.events.episodes"):
        lc.events.search(events, episodes(events, Episode().node("A")))
    with pytest.raises(lc.InputError, match="max_events= needs a wildcard"):
        episodes(events, Episode().node("A"), max_events=2)


@pytest.mark.parametrize("person_count", [5, 20_000])
def test_exceeding_max_patterns_raises_with_hint(person_count):
    events = from_states(
        lc.from_wide(simulate_careers(person_count, 60, 6, stay_probability=0.2)), "state"
    )
    with pytest.raises(
        lc.LimitError, match=r"max_patterns=200000 .*Raise min_support=, set max_length=6"
    ):
        frequent(events, min_support=0.05)
    with pytest.raises(lc.LimitError):
        frequent(events, min_count=10, counting="occurrences")
    assert len(frequent(events[:50], top=500)) == 500
    with pytest.raises(lc.LimitError, match="max_patterns=100 instances"):
        episodes(events[:50], ELASTIC_EPISODE, max_patterns=100)


def test_occurrence_count_is_exact_in_long_sequence():
    events = from_states(lc.from_wide([[0, 1] * 5000]), "state")
    result = lc.events.search(events, "(0)-(1)-(0)", counting="occurrences")
    assert result.table["count"][0] == sum(n * (5000 - n) for n in range(5000))


def test_max_patterns_equal_to_result_size_is_accepted():
    events = from_states(lc.from_wide(simulate_careers(9000, 25, seed=4)), "state")
    count = len(frequent(events, min_support=0.002))
    assert len(frequent(events, min_support=0.002, max_patterns=count)) == count
    with pytest.raises(lc.LimitError):
        frequent(events, min_support=0.002, max_patterns=count - 1)


def test_patterns_are_selected_by_mask_and_text(mvad):
    patterns = frequent(from_states(mvad, "state"))
    long = patterns[patterns.table["length"] == 3]
    assert long.by_person().sum().tolist() == long.table["count"].tolist()
    assert patterns[["(JL)-(EM)"]].by_person().sum().tolist() == [164]
    with pytest.raises(lc.InputError, match=r"no '\(X\)'"):
        patterns["(X)"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_support": 5}, "a proportion from 0 to 1"),
        ({"min_support": -0.1}, "min_support=-0.1"),
        ({"min_count": "7"}, "min_count='7'"),
        ({"top": 0}, "top=0"),
        ({"top": 3, "keep": "maximal"}, "needs a threshold"),
        ({"keep": "close"}, "Did you mean 'closed'"),
        ({"counting": "window"}, "Did you mean 'windows'"),
        ({"counting": "windows"}, "Pass it as window="),
        ({"max_gap": -1}, "max_gap=-1"),
        ({"min_age": 5, "max_age": 4}, "min_age=5 exceeds max_age=4"),
        ({"min_age": "2020-01"}, "number on the events' time scale"),
    ],
)
def test_invalid_frequent_option_raises(options, message):
    with pytest.raises(lc.InputError, match=message):
        frequent(lc.events.from_strings("(A)"), **options)
