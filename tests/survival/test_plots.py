"""Plots of survival curves and of the test of proportional hazards."""

import io

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import survival
from tests.naive import survival as naive


@pytest.fixture(scope="module")
def data(rows):
    return survival.read_histories(rows, start="start", stop="stop", event="event")


def test_curves_plot_has_steps_bands_and_numbers_at_risk(data, rows):
    result = survival.kaplan_meier(data, by=rows["region"].map({"north": "$a_$", "south": "b"}))
    figure = lc.plot.curves(result, scale="incidence")
    figure.savefig(io.BytesIO())
    (axes,) = figure.axes
    south = rows[rows["region"] == "south"]
    incidence = 1 - naive.compute_kaplan_meier(south, np.ones(len(south)))
    np.testing.assert_allclose(axes.lines[1].get_ydata(), [0, *incidence, incidence[-1]])
    assert len(axes.collections) == 2
    counts = [text.get_text() for text in axes.texts if text.xy[0] == 5]
    assert counts[1] == str(((south["start"] < 5) & (south["stop"] >= 5)).sum())


def test_mapping_of_results_is_plotted_in_shared_panels(data):
    model = survival.parametric(data, "kind")
    results = {
        "seen": survival.kaplan_meier(data, by="kind"),
        "hazard": survival.nelson_aalen(data, by="kind"),
    }
    assert [len(axes.lines) for axes in lc.plot.curves(results).axes] == [2, 2, 2]
    assert [len(axes.lines) for axes in lc.plot.curves(results, panels="events").axes] == [3, 3]
    (axes,) = lc.plot.curves(model.predict({"kind": ["a", "b"]}), scale="log_log").axes
    difference = axes.lines[1].get_ydata()[100:] - axes.lines[0].get_ydata()[100:]
    np.testing.assert_allclose(difference, model.table.loc["kind[b]", "estimate"])
    assert not axes.texts


def test_too_many_curves_raise_limit_error(data):
    with pytest.raises(lc.LimitError, match="40 curves"):
        lc.plot.curves(survival.nelson_aalen(data, by="house"))


def test_trend_recovers_decreasing_effect():
    generator = np.random.default_rng(0)
    x = generator.integers(2, size=3000)
    unit_times = generator.exponential(size=3000)
    times = np.where(
        unit_times < 0.5 * np.exp(x), unit_times / np.exp(x), unit_times - 0.5 * np.exp(x) + 0.5
    )
    model = survival.cox({"t": times, "e": 1, "x": x}, "x", stop="t", event="e")
    (axes,) = lc.plot.proportional_hazards(model).axes
    trend = axes.lines[2].get_ydata()
    assert trend[40] > 0.8
    assert abs(trend[-20]) < 0.3
    assert survival.proportional_hazards(model).table.loc["x", "p_value"] < 1e-10
