"""Invariance to row order, weights and threads, and behaviour that all functions have."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.events import (
    Episode,
    discriminant,
    episodes,
    frequent,
    from_states,
    rules,
)
from tests.helpers import simulate_careers

ELASTIC_EPISODE = Episode().node("0").wildcard("?").edge("0", "?", max_gap=3, elastic=True)


def mine_patterns(events):
    return frequent(events, min_support=0.2)


def pair_top_patterns(events, **options):
    return lc.events.rules_between(*[frequent(events, top=5)] * 2, **options).table


def rebuild_from_table(events):
    return lc.events.from_table(
        events.to_table(), events=events.names, **get_weight_options(events)
    )


def rebuild_from_strings(events):
    return lc.events.from_strings(events.to_strings(), **get_weight_options(events))


def get_weight_options(events):
    """Return the weights in reverse row order, so that only a join by id is correct."""
    design = events.people.design
    if not design.is_weighted:
        return {}
    weights = pd.Series(design.weights, events.ids)[::-1]
    return {"weights": weights, "frequency_weights": design.has_frequency_weights}


def rebuild_from_matrix(events):
    seqs = events.to_states()
    return from_states(seqs, lc.events.transition_matrix(seqs)[::-1])


# Each key starts with the name of the function. Each call takes the events and `threads`.
METHODS = {
    "frequent": lambda e, **t: frequent(e, min_count=9, **t).table,
    "frequent, top": lambda e, **t: (
        frequent(e, top=30, keep="closed", counting="occurrences", max_gap=3, **t).table
    ),
    "search": lambda e, **t: lc.events.search(e, mine_patterns(e), max_gap=2, **t).table,
    "discriminant": lambda e, **t: discriminant(mine_patterns(e), "g", **t).to_table(),
    "order": lambda e, **t: lc.events.order(e, by="g", **t).reset_index(),
    "episodes": lambda e, **t: episodes(e, ELASTIC_EPISODE, max_events=2, **t).table,
    "rules": lambda e, **t: rules(mine_patterns(e), **t).table,
    "rules_between": lambda e, **t: pair_top_patterns(e, **t),
    "rules_between, unordered": lambda e, **t: pair_top_patterns(e, ordered=False, **t),
    "within_groups": lambda e, **t: lc.events.within_groups(rules(mine_patterns(e)), "g", **t),
}
CONSTRUCTORS = {
    "from_states": lambda e: from_states(e.to_states(), "state"),
    "from_table": rebuild_from_table,
    "from_strings": rebuild_from_strings,
    "transition_matrix": rebuild_from_matrix,
    "parallel": lambda e: lc.events.parallel({"one": e, "other": from_states(e.to_states())[::-1]}),
}
CALLS = METHODS | {
    name: lambda e, construct=construct: mine_patterns(construct(e)).table
    for name, construct in CONSTRUCTORS.items()
}


def build_table(seed):
    generator = np.random.default_rng([5, seed])
    columns = {"g": generator.permutation(40) % 3, "w": generator.integers(4, size=40)}
    return pd.DataFrame(simulate_careers(40, 7, 3, stay_probability=0.5, seed=seed)).assign(
        **columns
    )


def run_call(name, frame, **options):
    return CALLS[name](from_states(lc.from_wide(frame, range(7), **options), "period"))


def test_every_public_function_has_a_call():
    functions = {name for name in lc.events.__all__ if name.islower()}
    assert {name.partition(",")[0] for name in CALLS} == functions


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=3)
@given(seed=st.integers(0, 999))
def test_result_is_invariant_to_row_order_and_weight_representation(name, seed):
    frame = build_table(seed)
    repeated = frame.loc[frame.index.repeat(frame["w"])].reset_index(drop=True)
    weighted = run_call(name, frame, weights="w", frequency_weights=True)
    pd.testing.assert_frame_equal(weighted, run_call(name, repeated), rtol=1e-9)
    frame["w"] /= 7
    expected = run_call(name, frame, weights="w")
    assert len(expected) > 2
    permuted = run_call(name, frame.sample(frac=1, random_state=seed), weights="w")
    pd.testing.assert_frame_equal(permuted, expected, check_exact=True)
    scaled = run_call(name, frame.assign(w=1000 * frame["w"]), weights="w")
    pd.testing.assert_frame_equal(scaled, expected, rtol=1e-9)


@pytest.mark.parametrize("name", METHODS)
def test_result_is_independent_of_thread_count(name, monkeypatch):
    monkeypatch.setattr("lifecourse.events._mining.trie_matcher._EVENTS_PER_BLOCK", 40)
    monkeypatch.setattr("lifecourse.events._episodes.matcher._EVENTS_PER_BLOCK", 200)
    weights = np.random.default_rng(0).random(40)
    events = from_states(lc.from_wide(build_table(0), range(7), weights=weights), "period")
    serial, threaded = (METHODS[name](events, threads=n) for n in (1, 5))
    pd.testing.assert_frame_equal(serial, threaded, check_exact=True)
    with pytest.raises(lc.InputError, match="threads=0"):
        METHODS[name](events, threads=0)


def test_frequency_weights_count_as_people():
    events = lc.events.from_strings(["(A)", "(B)"], weights=[3, 4], frequency_weights=True)
    assert "in 7 people" in repr(frequent(events))
    assert discriminant(frequent(events), ["x", "y"]).people.to_dict() == {"x": 3, "y": 4}


def test_empty_patterns_give_empty_results():
    events = lc.events.from_strings(["(A)", "(B)"])
    empty = frequent(events, min_support=1, keep="closed")
    assert repr(empty).startswith("0 patterns in 2 people")
    assert empty.by_person("count").shape == (2, 0)
    assert len(discriminant(empty, [1, 2])) == len(rules(empty)) == 0
    assert len(lc.events.within_groups(lc.events.rules_between(empty, empty), [1, 2])) == 0
    assert len(episodes(events, Episode().node("A").node("B").wildcard("?"))) == 0


def test_wrong_data_type_and_single_group_raise(mvad):
    with pytest.raises(lc.InputError, match="Make it with lc.events.from_states"):
        frequent(mvad)
    with pytest.raises(lc.InputError, match="two or more groups"):
        discriminant(frequent(from_states(mvad)), ["x"] * 712)


def test_results_escape_event_names_in_html():
    events = lc.events.from_strings(["(<a>)-1-(<b>)", "(<b>)"])
    patterns = frequent(events)
    results = [events, patterns, rules(patterns), discriminant(patterns, [1, 2])]
    for result in [*results, Episode().node("<a>")]:
        assert "<a>" in repr(result)
        assert "&lt;a&gt;" in result._repr_html_()
        assert "<a>" not in result._repr_html_()
