import io

import pandas as pd
import pytest

import lifecourse as lc
from tests.helpers import simulate_careers
from tests.reference import assert_close, load_reference


@pytest.fixture(scope="module")
def people():
    return pd.DataFrame(load_reference("trees")["people"]).rename(columns={"sex": "$e$x"})


def test_a_survival_tree_shows_each_nodes_curve(people):
    tree = lc.trees.survival(people, ["$e$x"], stop="stop", event="event")
    figure = lc.plot.tree(tree)
    figure.savefig(io.BytesIO(), format="png")
    survival = figure.axes[0].child_axes[2].lines[1].get_ydata()
    assert_close(survival[1:-1], tree.curves[3].table["survival"])
    assert figure.axes[0].texts[-1].get_text().startswith("\\$e\\$x is woman\nn = ")
    sequences = lc.plot.tree(tree, seqs=lc.from_wide(simulate_careers(400, 5)), legend=False)
    assert sequences.axes[0].texts[-1].get_text().endswith(f"n = {tree.table['people'][3]}")


def test_a_mobility_tree_shows_each_nodes_transition_row(mvad):
    tree = lc.trees.mobility(mvad, max_depth=1)
    bars = lc.plot.tree(tree).axes[0].child_axes[2].patches
    assert_close([bar.get_height() for bar in bars], tree.transitions.loc[3])


def test_too_many_leaves_raise_limit_error(people):
    options = {"min_people": 1, "max_depth": 12, "folds": 0}
    with pytest.raises(lc.LimitError, match="prune"):
        lc.plot.tree(lc.trees.survival(people, "score", stop="stop", event="event", **options))


def test_long_condition_ends_with_the_count_of_omitted_categories(people):
    trades = [f"trade {chr(97 + row % 10)} of {sex}" for row, sex in enumerate(people["$e$x"])]
    tree = lc.trees.survival(
        people.assign(trade=trades), "trade", stop="stop", event="event", max_depth=1, folds=0
    )
    *lines, _ = lc.plot.tree(tree).axes[0].texts[-1].get_text().split("\n")
    *listed, remainder = " ".join(lines).split(" or ")
    assert len(lines) == 3
    assert remainder == f"{len(tree.nodes[1].split.right) - len(listed)} more"


def test_index_plot_of_a_survival_tree_requires_sequences(people):
    tree = lc.trees.survival(people, ["$e$x"], stop="stop", event="event", folds=0)
    with pytest.raises(lc.InputError, match="Pass them as seqs="):
        lc.plot.tree(tree, kind="index")
    with pytest.raises(lc.InputError, match="seqs must be Sequences, not DataFrame"):
        lc.plot.tree(tree, seqs=people)
