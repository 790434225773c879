"""`distances`, `Distances` and `alignment` on small data."""

import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.distance import squareform
from sklearn.metrics import silhouette_score
from sklearn.neighbors import NearestNeighbors

import lifecourse as lc
from lifecourse import measures as m
from tests.helpers import build_symmetric_table, from_letters, letter_sequences, simulate_careers
from tests.reference import assert_close


def compute_om(seqs, **options):
    return lc.distances(seqs, m.OM(lc.costs.constant(seqs), indel=1), **options)


def test_only_distinct_sequences_are_stored(mvad_lcs):
    assert mvad_lcs.store.values.shape == (490 * 489 // 2,)
    assert_close(squareform(mvad_lcs.to_condensed()), mvad_lcs.to_numpy())


def test_missing_state_differs_from_end_of_sequence():
    seqs = from_letters(".ABB", "A.BB", "ABB.", "AABB")
    assert compute_om(seqs).to_condensed().tolist() == [2, 1, 2, 1, 2, 1]
    assert compute_om(seqs.treat_missing(trailing="missing")).to_condensed().tolist() == [2] * 6


def test_small_distances_match_hand_calculations():
    assert compute_om(from_letters("AB")).to_numpy().tolist() == [[0]]
    assert compute_om(from_letters("AB", "ABBB")).to_numpy()[0, 1] == 2
    assert (
        compute_om(from_letters("AAAA", "AABB"), normalize="max_distance").to_numpy()[0, 1] == 0.5
    )
    with pytest.raises(lc.InputError, match="id 0 has 2 positions and id 1 has 4"):
        lc.distances(from_letters("AB", "ABBB"), m.Hamming())
    with pytest.raises(TypeError, match="indle"):
        m.OM(build_symmetric_table("AB", [1]), indle=0.1)
    with pytest.raises(lc.InputError, match="not the class LCS"):
        lc.distances(from_letters("AB"), m.LCS)
    assert (
        lc.distances(lc.from_wide(simulate_careers(20, 70, 3)), m.DynamicHamming()).to_numpy().max()
        > 0
    )


def test_to_accepts_every_form_of_reference():
    seqs = lc.from_strings(
        {"p": "A-A-B", "q": "B-B-B", "r": "B-B-B", "s": "A-A-A"}, weights=[3, 1, 1, 0]
    )
    seqs = seqs.with_covariates({"group": ["x", "y", "y", "x"]})
    assert compute_om(seqs, to="most_frequent").to_series().to_dict() == {
        "p": 0,
        "q": 4,
        "r": 4,
        "s": 2,
    }
    assert compute_om(seqs, to="most_frequent", within="group").to_series().tolist() == [0, 0, 0, 2]
    assert compute_om(seqs, to="s").to_series().tolist() == [2, 6, 6, 0]
    assert compute_om(seqs, to=["s", "q"]).to_frame().loc["p"].to_dict() == {"s": 2, "q": 4}
    for ideal in ("A:1 B:2", "A B B", "A-B-B", "(A,1)-(B,2)"):
        assert compute_om(seqs, to=ideal).to_series().tolist() == [2, 2, 2, 4]
    other = from_letters("CB", "BBBBB", states=["C", "B"])
    assert lc.distances(seqs, m.LCS(), to=other).to_numpy()[:2].tolist() == [[3, 6], [3, 2]]
    with pytest.raises(lc.InputError, match="not an id"):
        compute_om(seqs, to="unknown")
    with pytest.raises(lc.InputError, match="all pairs"):
        lc.cluster.hierarchical(compute_om(seqs, to="p"))


def test_subsets_keep_ids_weights_and_sequences(mvad, mvad_lcs):
    subset = mvad_lcs[[30, 2, 11]]
    assert subset.to_frame().equals(lc.distances(mvad[[30, 2, 11]], m.LCS()).to_frame())
    assert subset.sequences.ids.tolist() == [30, 2, 11]
    assert len(mvad_lcs[mvad.covariates["male"] == "yes"]) == 370


def test_scikit_learn_accepts_distances(mvad, mvad_lcs):
    expected = silhouette_score(mvad_lcs, mvad.covariates["male"], metric="precomputed")
    assert lc.cluster.silhouettes(mvad_lcs, "male").mean() == pytest.approx(expected)
    model = NearestNeighbors(n_neighbors=1, metric="precomputed").fit(mvad_lcs)
    assert model.kneighbors(lc.distances(mvad[:2], m.LCS(), to=mvad))[0].max() == 0


def test_from_matrix_aligns_by_id_and_ignores_row_order(mvad_lcs):
    frame = mvad_lcs.to_frame()
    d = lc.Distances.from_matrix(frame.iloc[:, ::-1])
    assert d.store.row_count == 490
    assert d.to_frame().equals(frame)
    assert_close(lc.Distances.from_matrix(mvad_lcs.to_condensed()), frame)
    permuted = frame.sample(frac=1, random_state=0)
    permuted_labels = lc.cluster.pam(lc.Distances.from_matrix(permuted), 5).labels
    assert permuted_labels.sort_index().equals(lc.cluster.pam(d, 5).labels)


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "finite"), (np.inf, "finite"), (-1, "finite"), (7, "symmetric")]
)
def test_invalid_distance_raises_and_names_the_pair(value, message):
    frame = build_symmetric_table("xyz", [1, 2, 3])
    frame.loc["z", "y"] = value
    with pytest.raises(lc.InputError, match=f"pair 'z', 'y'.*{message}"):
        lc.Distances.from_matrix(frame)


@given(rows=letter_sequences(min_count=2, max_count=2))
def test_alignment_reproduces_both_sequences_and_sums_to_the_distance(rows):
    seqs = from_letters(*rows, states=list("ABC"))
    measure = m.OM(build_symmetric_table("ABC", [1, 2, 1.5]), indel={"A": 0.6, "B": 1, "C": 1.3})
    table = lc.alignment(seqs, measure, 0, 1)
    assert table["cost"].sum() == pytest.approx(lc.distances(seqs, measure).to_numpy()[0, 1])
    for side, row in zip(("first", "second"), rows, strict=True):
        assert (
            "".join("." if s is lc.MISSING else s for s in table[f"{side}_state"].dropna()) == row
        )
    assert (table["cost"] == 0).equals(table["operation"] == "match")


def test_distances_render_as_text_and_html(mvad_lcs):
    title = "Distances between 712 people (490 distinct): LCS()"
    assert repr(mvad_lcs).splitlines()[0] == title
    assert len(mvad_lcs.to_document().tables["to_frame()"].frame) == 6
    assert title in mvad_lcs._repr_html_()
    assert "to 1 reference" in repr(compute_om(from_letters("AB", "BB"), to=0))
