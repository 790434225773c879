"""Only clusters.csv holds ids."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cluster._anonymization import remove_ids
from lifecourse.report._redaction import redact_note
from tests.cli.helpers import run_command
from tests.helpers import simulate_careers
from tests.report.helpers import decode_page, override_spec_defaults

ID_PREFIX = "zq-"  # the hyphen cannot occur in a base64 image


def make_table(row_count):
    table = pd.DataFrame(np.array([*"ABCD"])[simulate_careers(row_count, 8)]).add_prefix("t")
    table.loc[1] = None
    ids = [f"{ID_PREFIX}{row}" for row in range(row_count)]
    score = np.where(table.index == 2, np.inf, table.index % 3)
    return table.assign(id=ids, g=table["t0"] == "A", score=score, w=1 + table.index % 4)


def assert_only_clusters_has_ids(directory):
    names = [
        path.name
        for path in Path(directory).iterdir()
        if ID_PREFIX in decode_page(path.read_text(encoding="utf-8"))
    ]
    assert len(os.listdir(directory)) == 3
    assert names == ["clusters.csv"]


@pytest.mark.parametrize(
    ("row_count", "options"),
    [(9, "--by g"), (60, "--by g --weights w"), (60, "--by score --no-checks")],
)
def test_report_command_writes_ids_only_to_clusters(row_count, options, capsys):
    lc.write_table(make_table(row_count), "panel.parquet")
    run_command(f"report panel.parquet --columns t0:t7 --clusters 2 --out out {options}")
    assert_only_clusters_has_ids("out")
    output = "".join(capsys.readouterr())
    assert "Left out 1 sequence with no observed state." in output
    assert ("'score' is not finite." in output) == ("score" in options)
    assert ID_PREFIX not in output
    run_command("assign out/typology.json panel.parquet --columns t0:t7")
    expected = pd.read_csv("out/clusters.csv")[["id", "cluster"]]
    assert pd.read_csv("assigned.csv").equals(expected)


def test_notes_of_earlier_steps_lose_their_ids_only_in_the_report():
    rows = make_table(60).to_csv(index=False, lineterminator="\n")
    Path("panel.csv").write_text(
        f"Without {ID_PREFIX}99\n{rows}Source: interview of {ID_PREFIX}5\n"
    )
    seqs = lc.from_wide(lc.read_table("panel.csv", header_row=2), "t0:t7", id="id")
    seqs = seqs.filter(min_length=2).realign(state="B")
    assert sum(ID_PREFIX in note for note in seqs.notes) >= 3
    page = lc.report.study(seqs, k=2, checks=False).write("out").read_text(encoding="utf-8")
    assert_only_clusters_has_ids("out")
    assert "Skipped 1 line above the header.</li>" in page
    assert "is not shown" not in page


def test_clara_typology_is_saved_without_ids(monkeypatch):
    override_spec_defaults(monkeypatch, max_matrix_sequences=0, max_default_k=2)
    monkeypatch.setattr("lifecourse.report._pipeline.CLARA_SAMPLE_SIZE", 0)
    seqs = lc.from_wide(make_table(60), "t0:t7", id="id").filter(min_observed=1)
    study = lc.report.study(seqs, k=2, checks=False)
    study.write("out")
    assert study.is_sampled
    assert_only_clusters_has_ids("out")
    assert lc.cluster.Typology.load("out/typology.json").assign(seqs).equals(study.typology.labels)


def test_typology_of_a_report_has_no_labels_but_assigns_people():
    seqs = lc.from_wide(make_table(60), "t0:t7", id="id", weights="w").filter(min_observed=1)
    study = lc.report.study(seqs, k=3, checks=False)
    study.write("out")
    loaded = lc.cluster.Typology.load("out/typology.json")
    assert json.loads(Path("out/typology.json").read_text())["version"] == 1
    assert (len(loaded.labels), len(loaded.people)) == (0, 0)
    assert loaded.medoids.isna().all()
    assert loaded.table.drop(columns="medoid").equals(study.typology.table.drop(columns="medoid"))
    assert loaded.assign(seqs).equals(study.typology.labels)
    assert "59 people in 3 types" in repr(loaded)
    assert set(loaded.named({1: "first"}).assign(seqs)) == {"first", "2", "3"}
    with pytest.raises(lc.InputError, match=r"typology without ids.*typology\.assign"):
        lc.plot.distribution(seqs, by=loaded)

    study.typology.save("labelled.json")
    assert lc.cluster.Typology.load("labelled.json").labels.equals(study.typology.labels)


def test_ids_are_removed_from_every_channel():
    seqs = lc.from_wide(make_table(30), "t0:t7", id="id").filter(min_observed=1)
    channels = lc.Channels({"x": seqs, "y": seqs})
    measure = lc.measures.SummedCosts(dict.fromkeys("xy", lc.measures.LCS()))
    typology = lc.cluster.pam(lc.distances(channels, measure), 2)
    remove_ids(typology).save("types.json")
    assert ID_PREFIX not in Path("types.json").read_text()
    assert lc.cluster.Typology.load("types.json").assign(channels).equals(typology.labels)


@pytest.mark.parametrize("note", ["Id 17 is far.", "Left out id '17'.", "The ids (17, 4) weigh 0."])
def test_note_with_unmarked_ids_is_withheld(note):
    assert "17" not in redact_note(note)


def test_note_about_the_id_column_is_unchanged():
    note = "The column 'id' has blanks or repeats, so ids are row numbers."
    assert redact_note(note) == note
