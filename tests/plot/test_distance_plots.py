"""Plots of clusterings, discrepancy analyses and trees draw the statistics of their results."""

import pytest

import lifecourse as lc
from lifecourse import cluster, plot
from tests.plot.helpers import decode_image, decode_sequences
from tests.reference import assert_close


def test_dendrogram_draws_the_top_merges_and_the_cut(mvad_lcs):
    hierarchy = cluster.hierarchical(mvad_lcs)
    (axes,) = plot.dendrogram(hierarchy, k=3, leaves=10).axes
    link_heights = [link[1, 1] for link in axes.collections[0].get_segments()]
    assert_close(link_heights, hierarchy.heights[-9:])
    assert hierarchy.heights[-3] < axes.lines[0].get_ydata()[0] < hierarchy.heights[-2]


def test_quality_draws_the_indices_of_solutions(mvad_lcs):
    solutions = cluster.solutions(mvad_lcs, [2, 3])
    line = plot.quality(solutions).axes[0].lines[0]
    assert_close(line.get_ydata(), solutions.quality.table["silhouette"])


def test_mds_draws_the_coordinates_of_each_unique_sequence(mvad_lcs):
    points = plot.mds(mvad_lcs).axes[0].collections[0].get_offsets()
    assert_close(points[mvad_lcs.of_row], cluster.mds(mvad_lcs).coordinates)


def test_representatives_are_drawn_in_selection_order(mvad, mvad_lcs):
    expected = mvad[cluster.representatives(mvad_lcs).index].codes.tolist()
    assert decode_sequences(plot.representatives(mvad_lcs).axes[0], mvad) == expected


def test_relative_frequency_marks_the_median_distances(mvad_lcs):
    markers = plot.relative_frequency(mvad_lcs).axes[1].lines[0]
    assert_close(markers.get_xdata(), cluster.relative_frequency(mvad_lcs)["median"])


def test_permutations_draws_every_permutation_and_the_observed_statistic(mvad_lcs):
    anova = lc.discrepancy.anova(mvad_lcs, "male", permutations=50)
    (axes,) = plot.permutations(anova).axes
    assert_close(sum(bar.get_height() for bar in axes.patches), 50)
    assert_close(axes.lines[0].get_xdata()[0], anova.f)


def test_over_time_draws_r2_by_default(mvad):
    windows = lc.discrepancy.over_time(mvad, "male")
    assert_close(plot.over_time(windows).axes[0].lines[0].get_ydata(), windows.table["r2"])


def test_tree_nodes_show_their_condition_and_sequences(mvad, mvad_lcs):
    (axes,) = plot.tree(lc.trees.discrepancy(mvad_lcs, "gcse5eq"), kind="index").axes
    assert axes.texts[-1].get_text() == "gcse5eq is yes\nn = 260"
    actual = (decode_image(axes.child_axes[2], mvad)[:, -1] == 2).mean()
    expected = lc.describe.distribution(mvad, by="gcse5eq").loc[("yes", "Jun.99"), "HE"]
    assert actual == pytest.approx(expected, abs=0.01)
