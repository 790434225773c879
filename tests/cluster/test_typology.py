"""Typologies: invariance, validation, assignment and saving."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

import lifecourse as lc
from lifecourse import cluster
from lifecourse import measures as m
from tests.cluster.helpers import (
    compute_lcs,
)
from tests.helpers import from_letters, simulate_careers


@pytest.mark.filterwarnings("ignore:The costs break the triangle")
def test_typology_is_invariant_to_row_order_and_weight_scale():
    def build_typologies(table):
        seqs = lc.from_wide(table, "a15:a30", id="id", weights="wp00tbgs")
        d = lc.distances(seqs, m.OM(lc.costs.transition_rates(seqs), indel=1))
        return [cluster.hierarchical(d).cut(6), cluster.pam(d, 6)]

    table = lc.datasets.biofam()
    permuted_table = table.sample(frac=1, random_state=1).assign(
        wp00tbgs=lambda t: 1000 * t["wp00tbgs"]
    )
    for expected, actual in zip(
        build_typologies(table), build_typologies(permuted_table), strict=True
    ):
        assert expected.labels.sort_index().equals(actual.labels.sort_index())
        assert expected.medoids.equals(actual.medoids)


def test_k_above_the_unique_sequence_count_raises():
    with pytest.raises(lc.InputError, match="only 1 distinct sequence"):
        cluster.hierarchical(compute_lcs(from_letters(*["AB"] * 4))).cut(2)
    with pytest.raises(lc.InputError, match="only 6 distinct sequences"):
        cluster.pam(compute_lcs(from_letters("AAA", "AAB", "ABA", "CCC", "CCB", "CBC")), 9)


MEASURE_FACTORIES = {
    "om": lambda s: m.OM(lc.costs.inverse_frequency(s, log=True)),
    "dynamic": lambda s: m.DynamicHamming(),
    "chi_square": lambda s: m.ChiSquare(windows=[(1, 3), (2, 8)]),
    "transitions": lambda s: m.OMTransitions(
        lc.costs.constant(s), origin_weight=0.5, transition_cost="rate"
    ),
    "nms": lambda s: m.NMS(length_weights=[1, 2]),
}


@pytest.mark.parametrize("name", MEASURE_FACTORIES)
def test_saved_typology_round_trips_and_assigns(name, tmp_path):
    table = pd.DataFrame(
        simulate_careers(60, 8),
        [f"p{i}" for i in range(60)],
        pd.period_range("2020-01", periods=8, freq="M"),
    )
    seqs = lc.from_wide(
        table.mask(table.cumsum() % 17 == 16).fillna({table.columns[-1]: 0}), table.columns
    )
    typology = cluster.pam(lc.distances(seqs, MEASURE_FACTORIES[name](seqs)), 3).named(
        {1: "=first", 3: "third"}
    )
    typology.save(tmp_path / "types.json")
    loaded = cluster.Typology.load(tmp_path / "types.json")
    pd.testing.assert_series_equal(loaded.labels, typology.labels)
    pd.testing.assert_frame_equal(loaded.table, typology.table)
    new_seqs = lc.from_wide(seqs.to_wide()[40:], seqs.times, states=[3, 2, 1, 0])
    assert loaded.assign(new_seqs).equals(typology.labels[40:])
    assert loaded.labels.cat.categories.tolist() == ["=first", "2", "third"]


def test_multichannel_typology_round_trips(tmp_path):
    channels = lc.Channels(
        {name: lc.from_wide(simulate_careers(30, 6, seed=seed)) for seed, name in enumerate("xy")}
    )
    typology = cluster.pam(lc.distances(channels, m.SummedCosts({"x": m.LCS(), "y": m.LCS()})), 3)
    typology.save(tmp_path / "types.json")
    assert cluster.Typology.load(tmp_path / "types.json").assign(channels).equals(typology.labels)


def test_format_version_1_loads():
    typology = cluster.Typology.load(Path(__file__).parent / "typology_version_1.json")
    assert typology.labels.to_dict() == {0: "stay", 1: "stay", 2: "move", 3: "move"}
    assert typology.assign(from_letters("BBC", "A.A")).tolist() == ["move", "stay"]


def test_unknown_states_and_invalid_files_raise(tmp_path):
    path = tmp_path / "types.json"
    typology = cluster.pam(compute_lcs(from_letters("AA", "BB")), 2)
    with pytest.raises(lc.InputError, match="does not know the state 'C'"):
        typology.assign(from_letters("AC"))
    typology.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    with pytest.raises(lc.InputError, match="Upgrade"):
        cluster.Typology.load(path)
    path.write_text('{"format": "lifecourse typology"')
    with pytest.raises(lc.InputError, match="not a complete typology"):
        cluster.Typology.load(path)


def test_unobserved_people_have_no_type():
    seqs = lc.from_strings(["A-A-A", "A-A-B", "B-B-B", "B-B-A", ".-.-."])
    with pytest.warns(lc.LifecourseWarning, match="Id 4 has no observed state"):
        d = compute_lcs(seqs)
    for method in (cluster.pam, cluster.fuzzy, cluster.solutions, cluster.robustness):
        with pytest.raises(lc.InputError, match="Id 4 has no observed state"):
            method(d, 2)
    with pytest.raises(lc.InputError, match="Id 4 has no observed state"):
        cluster.hierarchical(d)
    typology = cluster.pam(compute_lcs(seqs.filter(min_observed=1)), 2)
    assert typology.assign(seqs).tolist() == [*typology.labels, pd.NA]


def test_assign_ignores_letter_case_and_warns_if_lengths_differ():
    typology = cluster.pam(compute_lcs(lc.from_strings(["Work-Work", "Work-Home", "Home-Home"])), 2)
    assigned = typology.assign(lc.from_strings(["work-work", "HOME-HOME"]))
    assert assigned.tolist() == typology.labels[[0, 2]].tolist()
    with pytest.warns(lc.LifecourseWarning, match="found in 2 positions"):
        typology.assign(lc.from_strings(["Work"]))


@pytest.mark.parametrize("name", ["directory", "file/typology.json", "x" * 300])
def test_save_to_an_invalid_path_raises_and_writes_nothing(name, tmp_path):
    typology = cluster.pam(compute_lcs(from_letters("AA", "BB")), 2)
    (tmp_path / "directory").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(lc.InputError, match="Cannot write"):
        typology.save(tmp_path / name)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["directory", "file"]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs enforced permissions")
def test_save_to_a_read_only_directory_raises(tmp_path):
    typology = cluster.pam(compute_lcs(from_letters("AA", "BB")), 2)
    directory = tmp_path / "read_only"
    directory.mkdir(0o500)
    with pytest.raises(lc.InputError, match=r"Cannot write .*typology\.json"):
        typology.save(directory / "typology.json")
