"""The behaviour that all types of tree inherit from `Tree`."""

import numpy as np
import pytest

import lifecourse as lc


@pytest.fixture(scope="module", params=["survival", "mobility", "discrepancy"])
def tree(request, mvad):
    if request.param == "mobility":
        return lc.trees.mobility(mvad, "gcse5eq", lags=0, max_depth=1)
    if request.param == "survival":
        work = lc.survival.time_to_state(mvad, "EM")
        return lc.trees.survival(work, "gcse5eq", folds=0)
    return lc.trees.discrepancy(lc.distances(mvad, lc.measures.Hamming()), "gcse5eq", seed=0)


@pytest.mark.parametrize("method", ["rule", "condition", "describe", "leaves_under"])
def test_unknown_node_raises_input_error(tree, method):
    assert getattr(tree, method)(np.int64(3)) == getattr(tree, method)(3)
    for number in (0, 4, 99, [1]):
        with pytest.raises(lc.InputError, match=r"There is no node .* has 1, 2, 3"):
            getattr(tree, method)(number)


def test_predict_accepts_one_row_as_a_mapping(tree):
    (leaf,) = tree.predict({"gcse5eq": "yes"})
    assert tree.rule(leaf) == "gcse5eq is yes"


def test_text_and_html_have_an_indented_line_for_each_node(tree):
    assert repr(tree).startswith(f"{tree.kind.capitalize()} tree: 2 leaves")
    assert "\n    3) gcse5eq is yes, n = " in repr(tree)
    assert "<pre>  1) everyone, n = " in tree._repr_html_()
