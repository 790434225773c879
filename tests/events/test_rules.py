"""Association rules, their test within groups, and the order of pairs of events."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import lifecourse as lc
from lifecourse.events import (
    Episode,
    episodes,
    frequent,
    from_strings,
    rules,
    rules_between,
    search,
)
from tests.events.strategies import build_events, get_extent, histories, time_constraints
from tests.helpers import simulate_careers
from tests.naive import events as naive
from tests.reference import assert_close

TEN_SEQUENCES = ["(A)-1-(B)"] * 4 + ["(A)", "(B)-1-(A)"] + ["(C)"] * 4
MEASURES = ["count", "support", "confidence", "lift", "implication", "intensity", "j_measure"]


def index_by_rule(result):
    return result.table.set_index(["premise", "conclusion"]).sort_index()


def test_rule_measures_agree_for_patterns_and_episodes():
    events = from_strings(TEN_SEQUENCES)
    a, b = (episodes(events, Episode().node(name)) for name in "AB")
    for result in (
        rules(frequent(events, min_count=2)),
        rules_between(search(events, "(A)"), search(events, "(B)")),
        rules_between(a, b),
        rules_between(search(events, "(A)"), b),
    ):
        assert result.table[["premise", "conclusion"]].values.tolist() == [["(A)", "(B)"]]
        expected = [4, 0.4, 0.666667, 1.333333, -0.577350, 0.718149, 0.081704]
        assert_close(result.table[MEASURES].iloc[0], expected, 1e-6)
    unordered = rules_between(a, b, ordered=False).table.iloc[0]
    assert_close(unordered[["count", "implication"]], [5, -1.154701], 1e-6)  # as TraMineR's index


@given(people=histories(6), constraints=time_constraints())
def test_rules_match_enumeration(people, constraints):
    def count_people(constraints):
        totals = naive.mine_patterns(
            people, [1] * len(people), "people", constraints, get_extent(people)
        )
        return {pattern: count for pattern, (count, _) in totals.items()}

    counts = count_people(constraints)
    conclusion_counts = count_people({k: v for k, v in constraints.items() if k != "max_age"})
    expected = {
        (naive.format_pattern(p[:split]), naive.format_pattern(p[split:])): (
            n / counts[p[:split]],
            conclusion_counts[p[split:]] / len(people),
        )
        for p, n in counts.items()
        for split in range(1, len(p))
    }
    table = index_by_rule(rules(frequent(build_events(people), min_count=1, **constraints)))
    assert table.index.tolist() == sorted(expected)
    for rule, (confidence, base_rate) in expected.items():
        assert_close(table.loc[rule, ["confidence", "lift"]], [confidence, confidence / base_rate])


def test_rules_counted_by_windows_and_occurrences():
    events = from_strings("20-(U)-1-(U)-1-(U,C)-1-(C)-1-(C)")
    by_window = rules(search(events, "(C)-(C)", counting="windows", window=2)).table.iloc[0]
    assert_close(by_window[["count", "confidence", "lift"]], [2, 2 / 3, 2 / 3])
    by_occurrence = rules(search(events, "(U)-(C)", counting="occurrences")).table.iloc[0]
    assert_close(by_occurrence[["count", "confidence", "lift"]], [8, 8 / 3, np.nan])


def test_rules_across_parallel_courses_equal_rules_between():
    work = lc.events.from_states(lc.from_wide(simulate_careers(60, 14, 3, seed=1)), "state")
    home = lc.events.from_states(lc.from_wide(simulate_careers(60, 14, 2, seed=2)).sort(), "state")
    options = {"min_support": 0.1, "max_gap": 4}
    merged = rules(
        frequent(lc.events.parallel({"w": work, "h": home}), **options), across=True
    ).table
    forwards = merged[merged["premise"].str.contains("w: ")].replace("[wh]: ", "", regex=True)
    separate = rules_between(frequent(work, **options), frequent(home, **options), min_support=0.1)
    assert 5 < len(separate) < len(merged)
    pd.testing.assert_frame_equal(
        forwards.set_index(["premise", "conclusion"]).sort_index(), index_by_rule(separate)
    )
    unordered = index_by_rule(rules_between(frequent(work), frequent(home), ordered=False))
    both = search(work, "(0)-(1)").by_person().iloc[:, 0] & search(home, "(1)").by_person()["(1)"]
    assert unordered.loc[("(0)-(1)", "(1)"), "count"] == both.sum()


def test_within_groups_detects_confounding_by_group():
    def run_test(cells):
        texts = ["(A)-1-(B)", "(A)", "(B)", ""] * 2
        events = from_strings(texts, weights=cells, frequency_weights=True)
        return lc.events.within_groups(rules(search(events, "(A)-(B)")), [*"xxxxyyyy"]).iloc[0]

    spurious = run_test([64, 16, 16, 4, 4, 16, 16, 64])
    assert spurious["holds"] == "between only"
    assert_close(
        spurious[["odds_ratio", "odds_ratio_within", "p_value_within"]], [68**2 / 32**2, 1, 1]
    )
    assert run_test([40, 10, 10, 40] * 2)["holds"] == "within"
    assert run_test([10, 40, 40, 10] * 2)["holds"] == "no"
    with pytest.warns(lc.LifecourseWarning, match="Left out 1 row"):
        lc.events.within_groups(
            rules(search(from_strings(TEN_SEQUENCES), "(A)-(B)")), [None, *[1] * 9]
        )


@given(histories())
def test_order_matches_enumeration(people):
    def compute_proportions(a, b, select_times):
        times = [
            [select_times(sorted(t for t, e in history if e == name)) for name in (a, b)]
            for history in people
        ]
        signs = [{np.sign(s - t) for s in first for t in second} for first, second in times]
        return np.mean([[-1 in row, 0 in row, 1 in row, bool(row)] for row in signs], axis=0)

    for first_only, select_times in ((False, list), (True, lambda times: times[:1])):
        table = lc.events.order(build_events(people), [*"cba"], first_only=first_only)
        assert table.index.tolist() == [("C", "B"), ("C", "A"), ("B", "A")]
        assert_close(table, [compute_proportions(a, b, select_times) for a, b in table.index])
