"""Selecting, extending and merging `Events`."""

import pytest

import lifecourse as lc
from lifecourse.events import (
    from_strings,
)
from tests.events.strategies import format_events


def test_selection_by_id_and_with_event():
    events = from_strings({7: "(A)-9", 8: "(B)-3", 9: "1-(B)"}, weights={9: 1, 8: 2, 7: 3})
    assert format_events(events[[9, 7]]) == ["1-(B)", "(A)-9"]
    assert events[[9, 7]].people.weights.tolist() == [1, 3]
    assert format_events(events.with_event("five", at=5)) == [
        "(A)-5-(five)-4",
        "(B)-3",
        "1-(B)-4-(five)",
    ]
    extended = events.with_covariates({"t": {9: None, 8: 0, 7: -1}}).with_event("x", at="t")
    assert format_events(extended) == ["-1-(x)-1-(A)-9", "(B,x)-3", "1-(B)"]
    assert "1 person did not get 'x'" in repr(extended)


def test_parallel_requires_same_ids_and_time_scale():
    one, other = (
        lc.events.from_table({"id": [1], "time": [t], "event": ["x"]})
        for t in ("2020-01", "2021-01")
    )
    with pytest.raises(lc.InputError, match="different time scales"):
        lc.events.parallel({"a": one, "b": other})
    with pytest.raises(lc.InputError, match="'b' holds ids that are not in the data: 2"):
        lc.events.parallel({"a": one, "b": from_strings({1: "(A)", 2: "(A)"})})
