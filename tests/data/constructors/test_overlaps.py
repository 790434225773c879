"""Overlap resolution equals a day-by-day oracle, and its cost is not quadratic."""

import re
import tracemalloc
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.data.constructors.overlap_kernels import assign_segments
from tests.naive.spells import Spell, count_overlapping_spells, resolve_day, resolve_days

STATES = list("ABCD")


def convert(table, **options):
    return lc.from_spells(table, id="id", start="start", end="end", state="state", **options)


@st.composite
def draw_spells(draw):
    """Draw spells on few enough days that equal starts and ends are frequent."""
    start = draw(st.integers(0, 12))
    end = start + draw(st.integers(0, 8))
    return Spell(draw(st.integers(1, 3)), draw(st.sampled_from(STATES)), start, end)


def assert_error_names_a_tie(message, spells, rule, expected):
    first, second = (spells[int(row) - 1] for row in re.findall(r"\(row (\d+),", message))
    assert first.id == second.id
    assert resolve_day([first, second], rule) is None
    common_days = range(max(first.start, second.start), min(first.end, second.end) + 1)
    assert any(expected[first.id, day] is None for day in common_days)
    tied_ids = {id for (id, _), state in expected.items() if state is None}
    assert first.id == min(tied_ids)
    assert (f"{len(tied_ids)} people have such spells" in message) == (len(tied_ids) > 1)


@pytest.mark.parametrize("rule", [None, "latest", "combine", ["C", "A", "D", "B"], ["D", "B"]])
@settings(max_examples=100)
@given(spells=st.lists(draw_spells(), min_size=1, max_size=14))
def test_overlap_rule_equals_daily_oracle(spells, rule):
    expected = resolve_days(spells, rule)
    if None in expected.values():
        with pytest.raises(lc.InputError, match="Spells overlap") as error:
            convert(pd.DataFrame(spells), overlap=rule, states=STATES)
        assert_error_names_a_tie(str(error.value), spells, rule, expected)
        return
    seqs = convert(pd.DataFrame(spells), overlap=rule, states=STATES)
    assert seqs.to_wide().stack().dropna().to_dict() == expected
    assert list(seqs.states) == [*STATES, *sorted(set(expected.values()) - set(STATES))]
    assert seqs.audit.overlapped == count_overlapping_spells(spells)


def test_combined_state_that_already_exists_raises():
    spells = [Spell(1, "A", 1, 3), Spell(1, "B", 2, 4), Spell(2, "A+B", 1, 1)]
    with pytest.raises(lc.InputError, match=r"'A\+B' is a state already"):
        convert(pd.DataFrame(spells), overlap="combine")


def build_staggered_spells(person_count, spell_count, state_count):
    """Return a table in which each spell of a person overlaps all the others."""
    starts = np.tile(np.arange(spell_count), person_count)
    return pd.DataFrame(
        {
            "id": np.repeat(np.arange(person_count), spell_count),
            "state": starts % state_count,
            "start": starts,
            "end": starts + spell_count,
        }
    )


@pytest.mark.parametrize("spell_count", [300, 1000])
@pytest.mark.parametrize(
    ("rule", "state_count", "error"),
    [
        (None, 1, None),
        (None, 5, "Spells overlap"),
        (None, 300, "Spells overlap"),
        ([4], 5, "lists neither"),
        ([4, 3, 2, 1, 0], 5, None),
        (list(range(300)), 300, None),
        ("latest", 1, None),
        ("latest", 300, None),
        ("combine", 1, None),
        ("combine", 5, None),
        ("combine", 300, None),
    ],
)
def test_peak_memory_is_linear_in_spell_count(rule, state_count, error, spell_count):
    """One 8-byte index for each pair of a spell and a segment would take 2,400 bytes a spell."""

    def run(table):
        with pytest.raises(lc.InputError, match=error) if error else nullcontext():
            convert(table, overlap=rule)

    run(build_staggered_spells(1, spell_count, state_count))  # imports and compiles the kernels
    table = build_staggered_spells(30_000 // spell_count, spell_count, state_count)
    tracemalloc.start()
    try:
        run(table)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 800 * len(table)


def test_too_many_combinations_raise_before_they_are_listed():
    with pytest.raises(lc.LimitError, match="more than 5,000 states.*overlap="):
        convert(build_staggered_spells(1, 3000, 3000), overlap="combine")


class ReadCountingList(list):
    read_count = 0

    def __getitem__(self, index):
        self.read_count += 1
        return super().__getitem__(index)


@pytest.mark.parametrize("layout", ["nested", "staggered", "identical", "random"])
@pytest.mark.parametrize("direction", [1, -1])
def test_segment_assignment_takes_n_log_n_steps(layout, direction):
    spell_count = 2000
    indices = np.arange(spell_count)
    random_starts, random_lengths = np.random.default_rng(0).integers(spell_count, size=(2, 2000))
    first_segments, stop_segments = {
        "nested": (indices, 2 * spell_count - 1 - indices),
        "staggered": (indices, indices + spell_count),
        "identical": (np.zeros_like(indices), np.full(spell_count, spell_count)),
        "random": (random_starts, random_starts + random_lengths + 1),
    }[layout]
    forest = ReadCountingList(range(2 * spell_count))
    actual = np.full(len(forest), -1)
    assign_segments.py_func(first_segments, stop_segments, indices[::direction], forest, actual)
    expected = np.full(len(forest), -1)
    for spell in indices[::-direction]:
        expected[first_segments[spell] : stop_segments[spell]] = spell
    assert actual.tolist() == expected.tolist()
    assert forest.read_count < 2 * spell_count * np.log2(spell_count)
