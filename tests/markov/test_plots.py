import io

import pytest
from matplotlib.patches import FancyArrowPatch, Wedge

import lifecourse as lc
from lifecourse import markov
from tests.helpers import from_letters, simulate_careers
from tests.reference import assert_close

SHORT_EM = {"starts": 1, "max_iterations": 5, "tolerance": 0}


def get_patches(axes, cls):
    return [patch for patch in axes.patches if isinstance(patch, cls)]


def test_transition_graph_draws_transitions_and_states_its_threshold():
    seqs = from_letters(*["AAB"] * 9, "AAC", "BA").with_states(labels={"A": r"$\broken$"})
    model = markov.chain(seqs)
    figure = lc.plot.transition_graph(model, min_probability=0.1)
    figure.savefig(io.BytesIO())
    (axes,) = figure.axes
    thin, thick = (arrow.get_linewidth() for arrow in get_patches(axes, FancyArrowPatch))
    assert thin < thick
    labels = [text.get_text() for text in axes.texts]
    assert labels[0].endswith("stay .50")
    assert labels[3:] == [".45", "1.000"]
    assert "under 0.1 not shown" in axes.get_title("left")
    (axes,) = lc.plot.transition_graph(model, min_probability=0).axes
    assert len(get_patches(axes, FancyArrowPatch)) == 3
    assert axes.get_title("left") == model.name


def test_hidden_states_are_pies_and_bars_of_their_emissions(mvad):
    model = markov.hmm(mvad, states=3, **SHORT_EM)
    emitted = model.emissions.to_numpy()
    wedges = get_patches(lc.plot.transition_graph(model).axes[0], Wedge)
    assert_close([(w.theta2 - w.theta1) / 360 for w in wedges], emitted[emitted > 1e-4])
    bars = lc.plot.emissions(model).axes[0].patches
    assert_close([bar.get_width() for bar in bars], emitted.T.ravel())


def test_types_lags_and_channels_get_panels(mvad):
    channels = lc.Channels({"x": mvad, "y": mvad.recode({"FE": "HE"})})
    model = markov.hmm_mixture(channels, 3, states=2, **SHORT_EM)
    panels = lc.plot.emissions(model).axes
    assert len(panels) == 6
    last = model.emissions.loc[3, "y"].to_numpy()
    assert_close([bar.get_width() for bar in panels[-1].patches], last.T.ravel())
    assert len(lc.plot.transition_graph(model, channel="y").axes) == 3
    lags = lc.plot.transition_graph(markov.mtd(mvad, by_lag=True, **SHORT_EM)).axes
    assert [axes.get_title("left")[:5] for axes in lags] == ["Lag 1", "Lag 2"]


def test_unsupported_models_raise(mvad):
    for model in (markov.chain(mvad, order=2), markov.chain(mvad, by_position=True)):
        with pytest.raises(lc.InputError, match="order=1"):
            lc.plot.transition_graph(model)
    with pytest.raises(lc.InputError, match="hmm or hmm_mixture"):
        lc.plot.emissions(model)
    with pytest.raises(lc.LimitError, match="limit is 20"):
        lc.plot.transition_graph(markov.chain(lc.from_wide(simulate_careers(50, 20, 25))))
