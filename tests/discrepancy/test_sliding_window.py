import pandas as pd

import lifecourse as lc
from lifecourse import discrepancy
from lifecourse.discrepancy import _sliding_window
from tests.reference import assert_close


def test_over_time_matches_published_values(mvad):
    result = discrepancy.over_time(mvad, "gcse5eq")
    assert len(result.table) == 69
    assert_close(
        result.table.loc["Sep.93", ["f", "r2", "bartlett", "variance"]],
        [29.091961, 0.03936176, 2.313692, 0.3620982],
        1e-6,
    )
    assert_close(result.variances.loc["Dec.93"], [0.3725771, 0.3146893], 1e-7)
    assert result.table["r2"].agg(["idxmin", "idxmax"]).tolist() == ["Aug.95", "May.98"]
    assert "Differences by gcse5eq in 69 windows" in result._repr_html_()


def test_gap_that_fills_a_window_does_not_warn():
    seqs = lc.from_strings(["A-.-.-B", "A-A-B-B", "B-B-A-A", "B-A-A-A", "A-A"])
    assert discrepancy.over_time(seqs, list("xxyyx")).table["people"].tolist() == [5, 5, 4]


def test_largest_window_is_first_if_memory_is_short(monkeypatch):
    seqs = lc.from_strings(["A-A-A-A", "A-A-A-B", "A-A-B-A", "A-A-B-B"])
    expected = discrepancy.over_time(seqs, list("xxyy"), permutations=9)
    monkeypatch.setattr(_sliding_window, "fits_in_memory", lambda _: False)
    assert _sliding_window._order_windows(seqs, 2) == [2, 1, 0]
    actual = discrepancy.over_time(seqs, list("xxyy"), permutations=9)
    pd.testing.assert_frame_equal(actual.table, expected.table)
    pd.testing.assert_frame_equal(actual.variances, expected.variances)
