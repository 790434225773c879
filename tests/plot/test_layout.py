"""Panels, tick labels and output formats."""

import io

import pandas as pd
import pytest
from matplotlib.figure import Figure

import lifecourse as lc
from lifecourse import plot
from lifecourse.plot._figure.data_uri import render_data_uri
from tests.helpers import simulate_careers

GROUPED_PLOTS = [
    "index",
    "distribution",
    "frequent",
    "modal",
    "mean_time",
    "entropy",
    "parallel",
    "transitions",
]


@pytest.mark.parametrize(
    ("times", "expected_labels"),
    [
        ([f"a{age}" for age in range(15, 61)], ["15", "20"]),
        (pd.period_range("2001-03", periods=100, freq="M"), ["2002", "2003"]),
        (pd.period_range("2001-03", periods=5, freq="M"), ["Mar 2001", "Apr 2001"]),
        (pd.period_range("2001-03-05", periods=2000, freq="D"), ["2002", "2003"]),
        (range(1968, 2020), ["1970", "1975"]),
    ],
)
def test_time_ticks_are_at_round_values(times, expected_labels):
    seqs = lc.from_wide(pd.DataFrame(simulate_careers(3, len(times)), columns=times), times)
    (axes,) = plot.index(seqs).axes
    assert [label.get_text() for label in axes.get_xticklabels()[:2]] == expected_labels


@pytest.mark.parametrize(("state_count", "group_count"), [(2, 1), (6, 3), (20, 8)])
@pytest.mark.parametrize("name", GROUPED_PLOTS)
def test_panels_and_legend_fit_the_figure_without_overlap(name, state_count, group_count):
    labels = {
        code: f"_state {code} costs $\\bad$ and has a long label" for code in range(state_count)
    }
    seqs = lc.from_wide(simulate_careers(80, 30, state_count), states=labels)
    groups = [f"$group$ {row % group_count} with a long name" for row in range(80)]
    figure = getattr(plot, name)(seqs, by=groups)
    figure.draw_without_rendering()
    boxes = [artist.get_tightbbox().padded(-1) for artist in (*figure.axes, *figure.legends)]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_truncated_labels_with_a_common_prefix_remain_distinct():
    seqs = lc.from_wide([[f"employment with a contract of kind {letter}" for letter in "ABC"]])
    labels = [label.get_text() for label in plot.transitions(seqs).axes[0].get_yticklabels()]
    assert [label[-6:] for label in labels] == ["kind A", "kind B", "kind C"]


@pytest.mark.parametrize(
    ("file_format", "signature"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_plot_on_user_axes_returns_their_figure_which_can_be_saved(mvad, file_format, signature):
    figure = Figure()
    assert plot.distribution(mvad, by="male", ax=figure.subplots(1, 2)) is figure
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format)
    assert buffer.getvalue().startswith(signature)


def test_plot_raises_when_ax_has_fewer_axes_than_panels(mvad):
    with pytest.raises(lc.InputError, match="2 matplotlib axes"):
        plot.index(mvad, by="male", ax=Figure().subplots())


def test_data_uri_is_independent_of_row_order(mvad):
    assert render_data_uri(plot.index, mvad) == render_data_uri(plot.index, mvad[::-1])
