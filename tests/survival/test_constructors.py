"""Histories from state sequences, from events, and by splitting episodes."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given

import lifecourse as lc
from lifecourse import survival
from tests.helpers import from_letters, letter_sequences
from tests.naive import survival as naive

BASE_COLUMNS = ["id", "start", "stop", "event"]


def list_rows(histories, *extra_columns):
    table = histories.table[[*BASE_COLUMNS, *extra_columns]].astype(object)
    return [tuple(row) for row in table.where(table.notna(), None).to_numpy()]


@given(letter_sequences())
def test_time_to_state_equals_oracle(sequences):
    expected = [
        (i, *row) for i, t in enumerate(sequences) if (row := naive.compute_time_to_letter(t, "B"))
    ]
    assume(expected)
    actual = survival.time_to_state(from_letters(*sequences, states=list("ABC")), "B")
    assert list_rows(actual) == expected
    assert actual.left_out == len(sequences) - len(expected)


@given(letter_sequences(states="ABC"))
def test_spell_durations_reproduce_transition_counts(sequences):
    pairs = [pair for text in sequences for pair in pairwise(text) if pair[0] == "A"]
    assume(pairs)
    spells = survival.spell_durations(
        from_letters(*sequences, states=list("ABC")), "A", to="B", elapsed=0
    )
    assert (spells.stop - spells.start).sum() == len(pairs)
    assert spells.count_events() == pairs.count(("A", "B"))


def test_position_labels_define_time(mvad):
    seqs = lc.from_wide(lc.datasets.biofam(), "a15:a30", id="id")
    assert list_rows(survival.time_to_state(seqs, [2, 3, 6]))[0] == (1167, 15, 24, 1)
    jobs = survival.time_to_state(mvad, "EM")
    assert (jobs.start.min(), jobs.stop.max()) == (0, 69)
    assert "since Sep.93" in jobs.notes[0]


def test_gaps_and_competing_states_censor():
    seqs = from_letters("AA.AB", "AACB", "..AAB", "A.B")
    actual = survival.time_to_state(seqs, "B", competing="C")
    assert list_rows(actual) == [(0, 1, 2, 0), (1, 1, 3, 0), (2, 3, 5, 1)]
    assert "Censored 2 people at a missing position." in actual.notes
    assert list_rows(survival.time_to_state(seqs, "B", gaps="resume"))[:2] == [
        (0, 1, 2, 0),
        (0, 4, 5, 1),
    ]


def test_since_sets_time_origin():
    seqs = from_letters("SMMMD", "SSMM", "MMD", "SSS", "SDD")
    with pytest.warns(lc.LifecourseWarning, match="same time as their origin: id 4.*inclusive"):
        actual = survival.time_to_state(seqs, "D", since=["M", "D"])
    assert list_rows(actual) == [(0, 0, 3, 1), (1, 0, 1, 0)]
    assert actual.left_out == 3
    actual = survival.time_to_state(seqs, "D", since=["M", "D"], inclusive=True)
    assert list_rows(actual) == [(0, 0, 4, 1), (1, 0, 2, 0), (4, 0, 1, 1)]


def test_varying_channels_are_lagged_and_joined_by_id():
    home = from_letters("AAAAB", "AAAAA")
    work = from_letters("xxyyx", "y.y")[[1, 0]]
    actual = survival.time_to_state(home, "B", varying={"work": work})
    assert list_rows(actual, "work") == [
        (0, 1, 3, 0, "x"), (0, 3, 5, 1, "y"),
        (1, 1, 2, 0, "y"), (1, 2, 3, 0, None), (1, 3, 4, 0, "y"), (1, 4, 5, 0, None),
    ]  # fmt: skip
    actual = survival.time_to_state(home, "B", varying={"work": work}, lag=0)
    assert list_rows(actual, "work")[:3] == [
        (0, 1, 2, 0, "x"),
        (0, 2, 4, 0, "y"),
        (0, 4, 5, 1, "x"),
    ]


def test_spells_are_right_censored_or_excluded_when_left_censored():
    seqs = from_letters("AABBBCC", "AB.CCA").with_covariates({"before": [10, None]})
    actual = survival.spell_durations(seqs)
    assert list_rows(actual, "state", "spell", "next_state") == [
        (0, 0, 3, 1, "B", 2, "C"),
        (0, 0, 1, 0, "C", 3, None),
    ]
    assert actual.left_out == 5
    assert list_rows(survival.spell_durations(seqs, "A", elapsed="before")) == [(0, 10, 12, 1)]


def test_weights_and_typologies_are_joined_by_id(mvad, mvad_lcs):
    jobs = survival.time_to_state(mvad.with_weights("weight"), "EM")
    assert jobs.weight_kind == "sampling"
    assert jobs.weights.tolist() == mvad.covariates["weight"][jobs.table["id"]].tolist()
    types = lc.cluster.pam(mvad_lcs, 3)
    type_counts = types.labels[jobs.table["id"]].value_counts().sort_index()
    assert survival.kaplan_meier(jobs, by=types).summary["people"].tolist() == type_counts.tolist()
    men = jobs.filter(lambda table: table["male"] == "yes").with_covariates({"type": types})
    assert men.table["type"].tolist() == types.labels[men.table["id"]].tolist()


EVENT_AGES = pd.DataFrame(
    {
        "id": list("abcde"),
        "wed": [20, 25, None, 30, 22],
        "child": [23, None, 19, 28, 40],
        "split": [26, None, None, 38, 24],
        "asked": [40, 33, 50, 35, 45],
    }
)
EXPECTED_DIVORCE_ROWS = [
    ("a", 0, 3, 0, False),
    ("a", 3, 6, 1, True),
    ("b", 0, 8, 0, False),
    ("d", 0, 5, 0, True),
    ("e", 0, 2, 1, False),
]


def test_time_to_event_from_age_columns():
    actual = survival.time_to_event(
        EVENT_AGES, "split", since="wed", until="asked", varying=["child"]
    )
    assert list_rows(actual, "child") == EXPECTED_DIVORCE_ROWS
    assert list(actual.table.columns) == [*BASE_COLUMNS, "wed", "child"]
    assert "Events after the last time observed count as censored: 1." in actual.notes
    late_entry = survival.time_to_event(
        EVENT_AGES, "child", entry=20, until="asked", competing="split"
    )
    assert list_rows(late_entry) == [
        ("a", 20, 23, 1),
        ("b", 20, 33, 0),
        ("d", 20, 28, 1),
        ("e", 20, 24, 0),
    ]


def test_time_to_event_from_event_sequences():
    long = EVENT_AGES.melt(["id", "asked"], var_name="event", value_name="time").dropna()
    events = lc.events.from_table(long, until="asked")
    actual = survival.time_to_event(events, "split", since="wed", varying=["child"])
    assert list_rows(actual, "child") == EXPECTED_DIVORCE_ROWS
    seqs = from_letters("AAB", "AAAA", "BB")
    entered = survival.time_to_event(lc.events.from_states(seqs, "state", start=1), "B")
    assert list_rows(entered) == list_rows(survival.time_to_state(seqs, "B"))


def test_left_censored_origin_is_excluded():
    seqs = from_letters("AMMD", "MMDD", "AAMM")
    events = lc.events.from_states(seqs, "state")
    actual = survival.time_to_event(events, "D", since="M")
    assert list_rows(actual) == list_rows(survival.time_to_state(seqs, "D", since="M"))
    assert (len(actual), actual.left_out) == (2, 1)


@pytest.mark.parametrize("id", [None, "person"])
def test_source_column_is_aligned_by_person_not_by_derived_row(id):
    table = pd.DataFrame({"t1": list("BAAAB"), "t2": list("BBAAB"), "t3": list("BBBAB")})
    table = table.assign(person=[1, 2, 3, 4, 5], sex=list("fmfmm"))
    histories = survival.time_to_state(lc.from_wide(table, "t1:t3", id=id), "B")
    for data in (histories, survival.person_periods(histories)):
        for values in (table["sex"], data.table["sex"].iloc[::-1]):
            joined = data.with_covariates({"copy": values}).table
            assert joined["copy"].tolist() == joined["sex"].tolist()
    with pytest.raises(lc.InputError, match="other rows at risk"):
        histories.with_covariates({"copy": survival.person_periods(histories).table["sex"]})
    if id:  # the row labels 1 to 3 overlap the ids 2 to 4, but denote other people
        with pytest.raises(lc.InputError, match="no value for id 5"):
            histories.with_covariates({"upper": table["sex"].str.upper()})


def test_split_episodes_and_person_periods_keep_event_in_last_row():
    data = survival.read_histories({"t": [3, 0.1 + 0.2], "e": ["yes", "yes"]}, stop="t", event="e")
    episodes = survival.split_episodes(data, [0.3, 2, 9]).table
    assert episodes[["id", "e"]].to_numpy().tolist() == [[1, 0], [1, 0], [1, 1], [2, 1]]
    assert episodes["interval"].tolist() == ["up to 0.3", "0.3 to 2", "2 to 9", "up to 0.3"]
    np.testing.assert_allclose(episodes["t"], [0.3, 2, 3, 0.3])
    with pytest.raises(lc.InputError, match="row 2 has a fraction"):
        survival.person_periods(data)
    periods = survival.person_periods(data.filter([True, False])).table
    assert periods[["start", "period", "e"]].to_numpy().tolist() == [
        [0, 1, 0],
        [1, 2, 0],
        [2, 3, 1],
    ]


def test_events_and_states_use_times_of_position_labels():
    seqs = lc.from_wide(lc.datasets.biofam(), "a15:a30")
    by_events = survival.time_to_event(lc.events.from_states(seqs, "state"), "2")
    assert list_rows(by_events) == list_rows(survival.time_to_state(seqs, 2))
    assert by_events.start.min() == 15
