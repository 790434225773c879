"""Every method derives the same times from the same time labels."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse import events, survival
from tests.helpers import simulate_careers
from tests.reference import assert_close

CODES = simulate_careers(150, 8, 3, stay_probability=0.7)


def build_sequences(labels):
    labels = list(labels)
    table = pd.DataFrame(CODES, columns=labels).assign(x=np.arange(len(CODES)) % 2)
    return lc.from_wide(table, labels)


def list_intervals(histories):
    return np.column_stack([histories.start, histories.stop, histories.event]).tolist()


UNIT_STEPS = build_sequences(f"t{n}" for n in range(8))
BIENNIAL = build_sequences(f"a{n}" for n in range(16, 32, 2))


@pytest.mark.parametrize(
    "labels",
    [
        "s9309 s9310 s9311 s9312 s9401 s9402 s9403 s9404",
        "s9910 s9911 s9912 s0001 s0002 s0003 s0004 s0005",
        "q20013 q20014 q20021 q20022 q20023 q20024 q20031 q20032",
        "9309 9310 9311 9312 9401 9402 9403 9404",
    ],
)
def test_year_boundary_is_one_step(labels):
    seqs = build_sequences(int(label) if label.isdigit() else label for label in labels.split())
    assert not seqs.notes
    assert list_intervals(survival.spell_durations(seqs)) == list_intervals(
        survival.spell_durations(UNIT_STEPS)
    )
    assert events.from_states(seqs).extent == (0, 7)


def test_years_are_not_parsed_as_quarters():
    seqs = build_sequences(f"y{2001 + n + 6 * (n > 3)}" for n in range(8))
    assert events.from_states(seqs).extent == (2001, 2014)


@pytest.mark.parametrize("kind", ["state", "transition", "period"])
def test_events_keep_biennial_ages(kind):
    converted = events.from_states(BIENNIAL, kind)
    assert set(converted.to_table()["time"]) == set(range(16, 32, 2))
    assert converted.to_states().to_wide().equals(BIENNIAL.to_wide())
    expected = survival.time_to_state(BIENNIAL, 1)
    assert list_intervals(survival.time_to_event(converted, "1")) == list_intervals(expected)


@pytest.mark.parametrize(
    ("terms", "baseline"), [("x", "constant"), ("x", "period"), ("x + period", "constant")]
)
def test_discrete_time_period_is_the_observation_interval(terms, baseline):
    biennial, unit_step = (
        survival.discrete_time(survival.time_to_state(seqs, 1), terms, baseline=baseline)
        for seqs in (BIENNIAL, UNIT_STEPS)
    )
    assert biennial.title == unit_step.title
    assert_close(biennial.log_likelihood, unit_step.log_likelihood, 1e-8)
    assert_close(biennial.table.loc["x"], unit_step.table.loc["x"], 1e-6)
    curves = biennial.predict({"x": 1}).table, unit_step.predict({"x": 1}).table
    assert curves[0].index.tolist() == [*range(18, 32, 2)]
    assert_close(curves[0], curves[1], 1e-6)


def test_person_periods_raise_for_uneven_times():
    histories = survival.time_to_state(
        build_sequences(f"y{2000 + n + 3 * (n > 4)}" for n in range(8)), 1
    )
    for method in (survival.person_periods, partial(survival.discrete_time, baseline="constant")):
        with pytest.raises(lc.InputError, match="uneven times"):
            method(histories)


def test_channels_and_parallel_events_require_aligned_times():
    work, home = (build_sequences(f"{name}{n}" for n in range(15, 23)) for name in ("work", "home"))
    lc.Channels({"a": work, "b": home, "c": build_sequences(f"v{n}" for n in range(40, 48))})
    with pytest.raises(lc.InputError, match="cover different times"):
        lc.Channels({"a": work.window("work15", "work20"), "b": home.window("home17", "home22")})
    months = build_sequences(pd.period_range("1993-01", periods=8, freq="M").strftime("%b.%y"))
    full_events = events.from_states(months)
    late = months.window("Mar.93")
    with pytest.raises(lc.InputError, match="is time 2 in the course 'a' and 0 in 'b'"):
        events.parallel({"a": full_events, "b": events.from_states(late)})
    assert events.parallel({"a": full_events, "b": events.from_states(late, start=2)}).extent == (
        0,
        7,
    )


def test_realign_notes_unobserved_entries():
    seqs = lc.from_strings(["A-B", "B-B", "B-A"]).realign(state="B")
    assert seqs.notes[-1].startswith("2 sequences began in 'B'")


@pytest.mark.parametrize(
    "labels",
    [
        "m9309 m9312 m9403 m9406 m9409 m9412 m9503 m9506",
        "m1903 m1909 m2003 m2009 m2103 m2109 m2203 m2209",
        "ER30001 ER30020 ER30043 ER30067 ER30091 ER30117 ER30138 ER30160",
        "V100 V200 V300 V400 V500 V600 V700 V800",
    ],
)
def test_labels_that_are_not_times_count_positions(labels):
    seqs = build_sequences(labels.split())
    assert list_intervals(survival.spell_durations(seqs)) == list_intervals(
        survival.spell_durations(UNIT_STEPS)
    )
    assert events.from_states(seqs).extent == (0, 7)


@pytest.mark.parametrize("options", [{}, {"since": 0}, {"since": 0, "inclusive": True}])
def test_parallel_events_keep_the_times_of_each_channel(options):
    seqs = build_sequences(f"a{age}" for age in (15, 16, 17, 18, 20, 22, 25, 30))
    short = seqs.window("a16", "a25")
    both = events.parallel({"long": events.from_states(seqs), "short": events.from_states(short)})
    prefixed_options = options | ({"since": "short: 0"} if options else {})
    expected = survival.time_to_event(events.from_states(short), "1", **options)
    assert list_intervals(
        survival.time_to_event(both, "short: 1", **prefixed_options)
    ) == list_intervals(expected)


def test_inclusive_origin_adds_the_preceding_interval():
    seqs = lc.from_wide({"a15": ["S"], "a16": ["S"], "a20": ["M"], "a25": ["D"]}, "a15:a25")
    by_events = survival.time_to_event(events.from_states(seqs), "D", since="M", inclusive=True)
    by_states = survival.time_to_state(seqs, "D", since="M", inclusive=True)
    assert list_intervals(by_events) == list_intervals(by_states) == [[0, 9, 1]]


def test_person_periods_are_not_split_twice():
    histories = survival.time_to_state(BIENNIAL, 1)
    times = {role: role for role in ("start", "stop", "event")}
    table = survival.person_periods(histories).table
    refitted = survival.discrete_time(table, "x", baseline="constant", **times)
    assert_close(
        refitted.table, survival.discrete_time(histories, "x", baseline="constant").table, 1e-7
    )
    with pytest.raises(lc.InputError, match="recorded at steps of 2"):
        survival.discrete_time(survival.split_episodes(histories, [21]))


def test_costs_by_time_are_joined_by_time_label():
    costs = lc.costs.rates_by_time(BIENNIAL)
    late = BIENNIAL.window("a24")
    late_costs = lc.costs.custom_by_time(
        {time: costs.substitution.loc[time] for time in late.times}
    )
    actual, expected = (
        lc.distances(late, lc.measures.DynamicHamming(c)) for c in (costs, late_costs)
    )
    assert_close(actual.to_numpy(), expected.to_numpy())
    with pytest.raises(lc.InputError, match="cover a24 to a30, but not 'a22'"):
        lc.distances(BIENNIAL.window("a22", "a28"), lc.measures.DynamicHamming(late_costs))
    with pytest.warns(lc.LifecourseWarning, match="have 4, a22 to a28"):
        lc.cluster.pam(actual, 2).assign(BIENNIAL.window("a22", "a28"))
