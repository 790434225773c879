"""Validation, label matching and display of cost matrices."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import costs
from tests.helpers import build_symmetric_table, from_letters
from tests.reference import assert_close


@pytest.mark.parametrize(
    ("cell", "value", "pattern"),
    [
        (("A", "B"), 5, "same in both directions"),
        (("A", "B"), np.nan, "finite"),
        (("B", "C"), -1, "finite"),
        (("C", "C"), 1, "must be 0"),
    ],
)
def test_invalid_cost_error_names_the_pair(cell, value, pattern):
    table = build_symmetric_table("ABC", [1, 2, 1.5])
    table.loc[cell] = value
    with pytest.raises(lc.InputError, match=f"pair '{cell[0]}', '{cell[1]}'.*{pattern}"):
        costs.custom(table)


def test_costs_join_by_label_and_require_every_state():
    table = build_symmetric_table("ABC", [1, 2, 1.5]).loc[["C", "A", "B"], ["B", "C", "A"]]
    assert lc.distances(from_letters("AA", "CC"), lc.measures.Hamming(table)).to_numpy()[0, 1] == 4
    gap = lc.distances(
        from_letters(".A", "AA"), lc.measures.Hamming(costs.custom(table, missing_cost=1.25))
    )
    assert gap.to_numpy()[0, 1] == 1.25
    with pytest.raises(lc.InputError, match="leave out the state 'D'"):
        lc.distances(from_letters("AD", "CC"), lc.measures.OM(table))
    with pytest.raises(lc.InputError, match="labelled by state"):
        costs.custom(table.to_numpy())


def test_triangle_violation_is_reported_and_repaired():
    table = build_symmetric_table("ABC", [1, 3, 1])
    assert costs.triangle_violations(table).iloc[0].tolist() == ["A", "C", 3, "B", 2]
    with pytest.warns(lc.LifecourseWarning, match="'A' to 'C' costs 3, but 2 through 'B'"):
        lc.distances(from_letters("A", "C"), lc.measures.OM(table))
    repaired = costs.repair_triangle(table)
    assert_close(repaired.substitution, build_symmetric_table("ABC", [1, 2, 1]))
    assert costs.triangle_violations(repaired).empty


def test_custom_costs_apply_by_time():
    by_time = costs.custom_by_time(
        {1: build_symmetric_table("AB", [1]), 2: build_symmetric_table("BA", [5])}
    )
    assert lc.distances(
        from_letters("AA", "BA", "AB"), lc.measures.DynamicHamming(by_time)
    ).to_numpy()[0].tolist() == [0, 1, 5]
    with pytest.raises(lc.InputError, match="cover 1 to 2, but not 3"):
        lc.distances(from_letters("AAA"), lc.measures.DynamicHamming(by_time))


def test_costs_render_as_text_and_escaped_html():
    result = costs.inverse_frequency(lc.from_strings(["<b>-x-x"]))
    lines = [line.split() for line in repr(result).splitlines()]
    assert lines == [
        ["Costs:", "inverse", "state", "frequencies"],
        ["<b>", "x", "(indel)"],
        ["<b>", "0.0000", "4.5000", "3.0000"],
        ["x", "4.5000", "0.0000", "1.5000"],
    ]
    assert "<th>&lt;b&gt;</th>" in result._repr_html_()


def test_costs_by_time_display_is_truncated():
    text = repr(costs.rates_by_time(from_letters("AB" * 20)))
    assert text.startswith("Costs by time: transition rates at each position\n")
    assert text.endswith("... and 20 more rows in .substitution")
