import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex

import lifecourse as lc
from lifecourse import plot
from tests.helpers import from_letters, simulate_careers
from tests.plot.helpers import decode_image, decode_sequences
from tests.reference import assert_close


@pytest.mark.parametrize(
    ("sort", "expected"),
    [
        ("start", [[0, 1], [0, -1], [1, 0]]),
        ("end", [[1, 0], [0, -1], [0, 1]]),
        (pd.Series({2: 0.1, 1: 5.0, 0: 0.2}), [[0, -1], [1, 0], [0, 1]]),
    ],
)
def test_index_rows_are_sorted_and_scaled_by_weight(sort, expected):
    seqs = from_letters("BA", "AB", "A", weights=[3, 2, 1])
    (axes,) = plot.index(seqs, sort=sort).axes
    assert decode_sequences(axes, seqs) == expected
    assert (decode_image(axes, seqs)[:, 0] == 1).mean() == 0.5


def test_sampled_index_plot_preserves_proportions_and_colors_in_a_small_file():
    seqs = lc.from_wide(simulate_careers(60_000, 40, 6, stay_probability=0.93))
    figure = plot.index(seqs)
    codes = decode_image(figure.axes[0], seqs)
    proportions = (codes[:, :, None] == np.arange(6)).mean(axis=0)
    assert_close(proportions, lc.describe.distribution(seqs), 0.02)

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3]
    left, bottom, right, top = figure.axes[0].bbox.extents.astype(int)
    interior = pixels[bottom + 3 : top - 3, left + 3 : right - 3].reshape(-1, 3)
    rendered_colors = {to_hex(pixel / 255) for pixel in np.unique(interior, axis=0)}
    assert rendered_colors == set(map(to_hex, seqs.alphabet.colors))

    buffer = io.BytesIO()
    figure.savefig(buffer, format="pdf")
    assert len(buffer.getvalue()) < 500_000


def test_gray_palette_gives_a_distinct_gray_to_each_state(mvad):
    image = np.asarray(plot.index(mvad.with_states(colors="gray")).axes[0].images[0].get_array())
    assert np.ptp(image, axis=2).max() == 0
    assert len(np.unique(image)) == 6


def test_frequent_axis_spans_the_cumulative_proportion(mvad):
    (axes,) = plot.frequent(mvad, top=3).axes
    assert axes.get_ylim()[0] == pytest.approx(lc.describe.frequencies(mvad)["share"][:3].sum())
    assert decode_sequences(axes, mvad)[0] == [0] * 70


def test_channels_share_one_row_order():
    work = from_letters("BB", "AA")
    home = from_letters("XX", "YY")
    work_axes, home_axes = plot.channels(lc.Channels({"work": work, "home": home})).axes
    assert decode_sequences(work_axes, work) == [[0, 0], [1, 1]]
    assert decode_sequences(home_axes, home) == [[1, 1], [0, 0]]
