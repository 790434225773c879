"""Comparisons with the R results that make_events.R stores."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.events import discriminant, frequent, from_states, from_strings, search
from tests.reference import assert_close, load_reference

R = load_reference("events")
PARAMETER_BY_R_NAME = {
    "max.gap": "max_gap",
    "window.size": "window",
    "age.min": "min_age",
    "age.max": "max_age",
    "age.max.end": "max_end_age",
}


def assert_same_patterns(result, expected, column="count"):
    texts = search(result.events, expected["pattern"]).table[
        "pattern"
    ]  # in our order within brackets
    assert sorted(result.table["pattern"]) == sorted(texts)
    assert_close(result.table.set_index("pattern")[column][texts], expected[column])


def to_event_sets(events):
    rows = events.to_table().groupby("id")[["time", "event"]]
    return [set(map(tuple, person_rows.values)) for _, person_rows in rows], np.nan_to_num(
        events.ends
    ).tolist()


@pytest.mark.parametrize("kind", ["transition", "state", "period"])
def test_events_from_states_and_their_patterns(mvad, kind):
    events = from_states(mvad, kind)
    assert to_event_sets(events[:40]) == to_event_sets(from_strings(R["strings"][kind]))
    assert kind == "period" or events.to_strings()[:40].tolist() == R["strings"][kind]
    assert_same_patterns(frequent(events, min_count=25), R["frequent"][kind])


def test_weighted_support(mvad):
    result = frequent(from_states(mvad.with_weights("weight"), "state"), min_support=0.03)
    assert_same_patterns(result, R["weighted"], "support")
    assert_close(result.table["count"] * 711.57 / 712, sorted(R["weighted"]["count"], reverse=True))


@pytest.mark.parametrize(
    "expected", R["limited"], ids=lambda expected: "+".join(expected["limits"])
)
def test_simultaneous_events_under_time_constraints(expected):
    events = lc.events.from_table(lc.datasets.actcal_events())
    assert to_event_sets(events[:40]) == to_event_sets(from_strings(R["actcal_strings"]))
    constraints = {PARAMETER_BY_R_NAME[name]: value for name, value in expected["limits"].items()}
    assert_same_patterns(frequent(events, min_count=3, **constraints), expected)


def test_by_person_counts_and_ages(mvad):
    events = from_states(mvad, "state")
    for counting, expected in R["counts"].items():
        result = search(events, R["asked"], counting=counting, window=24)
        np.testing.assert_array_equal(result.by_person("count"), expected)
    np.testing.assert_array_equal(search(events, R["asked"]).by_person("age").fillna(-1), R["ages"])


@pytest.mark.parametrize("name", ["two_groups", "four_groups"])
def test_discriminant_patterns(mvad, name):
    columns = mvad.covariates
    by = "gcse5eq" if name == "two_groups" else columns["male"] + " " + columns["gcse5eq"]
    result = discriminant(frequent(from_states(mvad, "state"), min_count=30), by)
    expected = pd.DataFrame(R[name]).set_index("pattern").loc[result.table["pattern"]]
    assert_close(result.table[["chi_square", "p_value"]], expected[["statistic", "p.value"]])
    for group in result.people.index:
        assert_close(result.frequencies[group], expected[f"Freq.{group}"])
        assert_close(result.residuals[group], expected[f"Resid.{group}"])


def test_mantel_haenszel():
    texts = ["(A)-1-(B)", "(B)", "(A)", ""] * 3
    events = from_strings(texts, weights=R["strata"]["cells"], frequency_weights=True)
    rules = lc.events.rules(search(events, "(A)-(B)"))
    result = lc.events.within_groups(rules, np.repeat([1, 2, 3], 4)).iloc[0]
    assert_close(result["odds_ratio_within"], R["strata"]["odds_ratio"])
    assert_close(result["p_value_within"], R["strata"]["p"])
