"""State distributions and modal states."""

import pytest

import lifecourse as lc
from lifecourse import describe
from tests.helpers import from_letters


@pytest.mark.parametrize(
    ("ties", "expected"),
    [
        ("lowest", "CAB"),
        ("highest", "CBB"),
        ("gap", "C.B"),
        ("lag", "CCB"),
        ("lead", "CBB"),
        ("mode", "CBB"),
    ],
)
def test_modal_applies_the_tie_rule(ties, expected):
    states = describe.modal(from_letters("CAB", "CBB"), ties=ties)["state"]
    assert "".join(states.astype(object).fillna(".")) == expected


def test_groups_are_in_natural_order_with_missing_last():
    table = describe.distribution(from_letters("AB", "BB", "AA", "BA"), by=["10", "2", None, "1"])
    assert table.index.unique(0).tolist() == ["1", "2", "10", lc.MISSING]
    assert table.loc["10"].to_numpy().tolist() == [[1, 0], [0, 1]]
