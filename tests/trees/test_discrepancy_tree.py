import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse._core.runtime import memory
from tests.helpers import simulate_careers
from tests.naive import clusters as naive
from tests.naive.trees import list_left_masks
from tests.reference import assert_close, load_reference

MVAD_PREDICTORS = "male + Grammar + funemp + gcse5eq + fmpr + livboth"
ANY_SPLIT = {"alpha": 1, "permutations": 1, "min_share": 0}


@pytest.mark.parametrize("allow", [False, True])
def test_mvad_tree_matches_published_values(mvad_lcs, allow):
    tree = lc.trees.discrepancy(
        mvad_lcs, MVAD_PREDICTORS, permutations=5000, allow_for_selection=allow
    )
    table = tree.table
    assert table["people"].tolist() == [712, 452, 362, 146, 216, 90, 260, 183, 77]
    assert table["split"].dropna().tolist() == ["gcse5eq", "funemp", "male", "Grammar"]
    assert_close(table["r2"].dropna(), [0.08214195, 0.01070982, 0.01230120, 0.05344669], 1e-8)
    assert_close(
        table["variance"][[8, 9, 5, 6, 7]],
        [38.673485, 33.306799, 41.790617, 42.179701, 34.870636],
        1e-6,
    )
    assert tree.r2 == pytest.approx(0.1126611, abs=1e-7)
    assert tree.rules()[7] == "gcse5eq is yes and Grammar is yes"
    assert tree.predict(lc.datasets.mvad().set_index("id")).equals(tree.labels)


def test_weighted_tree_equals_traminer(mvad):
    d = lc.distances(mvad.with_weights("weight"), lc.measures.LCS())
    tree = lc.trees.discrepancy(d, "Jul.93 + male", max_depth=2, alpha=0.05, permutations=200)
    assert lc.cluster.adjusted_rand(tree, load_reference("discrepancy")["leaves"]) == 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("predictor_type", "level_count"), [("number", 3), ("number", 25), ("category", 5)]
)
def test_split_maximises_r2_with_missing_values(predictor_type, level_count, seed):
    generator = np.random.default_rng(seed)
    codes = generator.integers(-1, level_count, 50)
    weights = generator.random(50) + 0.1
    values = pd.Series(codes).where(codes >= 0)
    seqs = lc.from_wide(simulate_careers(50, 5, 2, seed=seed), weights=weights)
    seqs = seqs.with_covariates(
        {
            "x": values
            if predictor_type == "number"
            else values.map("c{}".format, na_action="ignore")
        }
    )
    d = lc.distances(seqs, lc.measures.LCS())
    left_masks = list_left_masks(codes, ordered=predictor_type == "number")
    tree = lc.trees.discrepancy(d, "x", max_depth=1, **ANY_SPLIT)
    assert tree.r2 == pytest.approx(
        max(naive.compute_r2(d.to_numpy(), weights, mask) for mask in left_masks)
    )
    assert tree.r2 == pytest.approx(naive.compute_r2(d.to_numpy(), weights, tree.labels.to_numpy()))


def test_many_categories_ordered_levels_and_new_values():
    region = np.arange(240) % 24
    grade = np.arange(240) // 24 % 5
    last_states = np.where(grade > 2, 3, 2)
    codes = np.column_stack([region % 3 == 0] * 4 + [last_states]).astype(int)
    grades = pd.Categorical.from_codes(grade, ["low", "fair", "mid", "good", "top"], ordered=True)
    seqs = lc.from_wide(codes).with_covariates(
        {"region": [f'r"{r}' for r in region], "grade": grades}
    )
    tree = lc.trees.discrepancy(lc.distances(seqs, lc.measures.Hamming()), "region + grade")
    assert tree.r2 == pytest.approx(1)
    assert tree.condition(5) == "grade is good or top"
    new = pd.DataFrame({"region": ['r"3', "unseen", None], "grade": ["top", "low", None]})
    assert tree.predict(new).tolist() == [5, 6, 6]
    assert r'label="region is r\"0 or r\"3' in tree.to_dot()
    assert "  2 -> 5;" in tree.to_dot()


@pytest.fixture
def limit_memory_to_7_mb(monkeypatch):
    monkeypatch.setattr(memory, "_MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 7e6)


def build_lazy_distances(covariates):
    """Return distances between 1,024 distinct sequences, whose matrix needs 4.2 MB."""
    codes = np.arange(1024)[:, None] >> np.arange(10) & 1
    seqs = lc.from_wide(codes).with_covariates(covariates)
    return lc.distances(seqs, lc.measures.Hamming(), store=False)


@pytest.mark.usefixtures("limit_memory_to_7_mb")
def test_memory_of_the_matrix_and_a_copy_is_checked_before_computing_distances():
    d = build_lazy_distances({"x": np.arange(1024)})
    with pytest.raises(lc.LimitError, match="1,023 distinct sequences"):
        lc.trees.discrepancy(d, "x", **ANY_SPLIT)
    assert d.source.pending_bytes > 0


@pytest.mark.usefixtures("limit_memory_to_7_mb")
def test_memory_check_counts_only_the_largest_possible_node():
    d = build_lazy_distances({"x": np.arange(1024) % 2})
    assert lc.trees.discrepancy(d, "x", **ANY_SPLIT).leaves == [2, 3]
