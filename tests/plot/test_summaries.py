"""Descriptive plots draw the statistics that `describe` computes."""

import lifecourse as lc
from lifecourse import describe, plot
from tests.helpers import from_letters
from tests.plot.helpers import decode_sequences
from tests.reference import assert_close


def test_distribution_draws_stacked_areas_and_entropy_for_each_group():
    seqs = from_letters("AB", "BB", "AA", "A.B", states=list("ABC"))
    figure = plot.distribution(seqs, by=[10, 2, 1, 2], entropy=True)
    assert [axes.get_title("left").split()[0] for axes in figure.axes] == ["1", "2", "10"]
    legend_labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert legend_labels == ["A", "B", "C", "(missing)", "Entropy"]
    upper_edges = [path.vertices[1:7:2, 1] for path in figure.axes[1].collections[0].get_paths()]
    assert_close(upper_edges[::-1], [[0.5, 0, 0], [1, 0.5, 1], [1, 0.5, 1], [1, 1, 1]])
    assert_close(figure.axes[1].lines[1].get_ydata(), [0.5, 0.5, 0])


def test_mean_time_bar_heights_are_the_means(mvad):
    bars = plot.mean_time(mvad).axes[0].patches
    assert_close([bar.get_height() for bar in bars], describe.mean_time(mvad)["mean"])


def test_modal_heights_are_the_modal_proportions(mvad):
    boxes = plot.modal(mvad).axes[0].collections[0].get_paths()
    assert_close([box.vertices[1, 1] for box in boxes], describe.modal(mvad)["share"])


def test_modal_bars_show_the_modal_states_of_each_group(mvad):
    expected = describe.modal(mvad, by="male")["state"].cat.codes.to_numpy().reshape(2, -1)
    (axes,) = plot.modal(mvad, by="male", bars=True).axes
    assert decode_sequences(axes, mvad) == expected.tolist()


def test_entropy_has_a_line_for_each_group(mvad):
    line = plot.entropy(mvad, by="male").axes[0].lines[1]
    assert_close(line.get_ydata(), describe.entropy(mvad, by="male").loc["yes", "entropy"])


def test_transition_heatmap_shows_percentages(mvad):
    image = plot.transitions(mvad).axes[0].images[0]
    assert_close(image.get_array(), 100 * describe.transition_rates(mvad))


def test_cost_heatmap_annotates_cells(mvad):
    assert plot.costs(lc.costs.transition_rates(mvad)).axes[0].texts[0].get_text() == "1.970"


def test_parallel_line_widths_are_proportional_to_frequency():
    figure = plot.parallel(from_letters("AAB", "AAB", "BBB"), offset=0, line_width=4)
    lines = figure.axes[0].collections[0]
    assert [segment[:, 1].tolist() for segment in lines.get_segments()] == [[0, 0, 1], [1, 1, 1]]
    assert_close(lines.get_linewidths(), [4, 2])


def test_boxes_span_the_quartiles_of_each_group(mvad):
    values = describe.indicators(mvad)[["entropy", "spells"]]
    figure = plot.averages(mvad, values, by="male")
    table = describe.averages(mvad, values, by="male")
    for axes, name in zip(figure.axes, values, strict=True):
        actual = [segment[:, 0].tolist() for segment in axes.collections[1].get_segments()]
        expected = table.xs(name, level="variable")[["lower_quartile", "upper_quartile"]]
        assert actual == expected.to_numpy().tolist()
