"""Saved typologies and store digests do not depend on Python names, and version 1 files open."""

import base64
import dataclasses
import gzip
import json
import zlib

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import measures as m
from lifecourse.data.serialization import JsonCodec, RecordSchema
from lifecourse.pairwise.serialization import get_measure_schemas
from tests.pairwise.version_1_cases import ARCHIVE_PATH, make_cases, make_sequences

ARCHIVE = json.loads(gzip.decompress(ARCHIVE_PATH.read_bytes()))
MEASURE_CLASSES = {getattr(m, name) for name in m.__all__ if name[0].isupper()} - {m.Measure}


@pytest.fixture(scope="module")
def cases():
    return make_cases()


def extract_store(name, directory):
    (directory / "store.json").write_text(ARCHIVE[name]["manifest"], "utf-8")
    (directory / "distances.npy").write_bytes(base64.b64decode(ARCHIVE[name]["values"]))
    return np.load(directory / "distances.npy")


def test_every_measure_has_a_schema_with_a_unique_tag():
    schemas = get_measure_schemas()
    assert {schema.cls for schema in schemas} >= MEASURE_CLASSES
    assert len({schema.tag for schema in schemas}) == len(schemas)


@pytest.mark.parametrize("name", ARCHIVE)
def test_version_1_typology_loads_assigns_and_saves_identically(name, cases, tmp_path):
    path = tmp_path / "typology.json"
    path.write_text(ARCHIVE[name]["typology"], "utf-8")
    typology = lc.cluster.Typology.load(path)
    assert typology.assign(cases[name][0]).tolist() == ARCHIVE[name]["assigned_types"]
    typology.save(path)
    expected = json.loads(ARCHIVE[name]["typology"])
    actual = json.loads(path.read_bytes())
    assert actual | {"written_by": expected["written_by"]} == expected


@pytest.mark.parametrize("name", ARCHIVE)
def test_finished_version_1_store_opens(name, cases, tmp_path):
    seqs, measure, normalize = cases[name]
    expected = extract_store(name, tmp_path)
    actual = lc.distances(seqs, measure, normalize=normalize, store=tmp_path)
    np.testing.assert_array_equal(actual.pairs.values, expected)
    np.testing.assert_allclose(actual, lc.distances(seqs, measure, normalize=normalize), rtol=1e-12)


def test_unfinished_version_1_store_resumes_after_its_last_checksum(cases, tmp_path):
    seqs, measure, _ = cases["OM"]
    expected = extract_store("OM", tmp_path)
    manifest = json.loads(ARCHIVE["OM"]["manifest"]) | {"bands": [0, 1, 4, 8]}
    (tmp_path / "store.json").write_text(json.dumps(manifest))
    expected[:7] += 100  # marks the first band, which must not be recomputed
    np.save(tmp_path / "distances.npy", expected)
    with (tmp_path / "distances.npy").open("r+b") as file:
        file.truncate(128 + 8 * 10)
    (tmp_path / "unfinished.txt").write_bytes(b"%08x\n" % zlib.crc32(expected[:7]))
    actual = lc.distances(seqs, measure, store=tmp_path)
    np.testing.assert_array_equal(actual.pairs.values, expected)


@dataclasses.dataclass
class Renamed:
    new_name: int


def test_renaming_a_class_and_a_field_keeps_the_saved_form():
    codec = JsonCodec([RecordSchema("Old", Renamed, {"old_name": "new_name"})])
    saved = {"kind": "Old", "parts": {"old_name": 1}}
    assert codec.encode(Renamed(1)) == saved
    assert codec.decode(saved) == Renamed(1)


def test_missing_or_outdated_schema_raises():
    with pytest.raises(TypeError, match="LCS has no RecordSchema"):
        JsonCodec(allow_user_classes=True).encode(m.LCS())
    with pytest.raises(TypeError, match=r"Renamed has \['new_name'\]"):
        RecordSchema("Old", Renamed, {"old_name": "old_name"})


def test_user_measure_can_have_a_store_but_not_a_saved_typology(tmp_path):
    class UserMeasure(m.LCS):
        pass

    seqs = make_sequences()
    distances = lc.distances(seqs, UserMeasure(), store=tmp_path / "store")
    with pytest.raises(lc.InputError, match="settings"):
        lc.distances(seqs, m.LCS(), store=tmp_path / "store")
    with pytest.raises(lc.InputError, match="holds a UserMeasure"):
        lc.cluster.pam(distances, 2).save(tmp_path / "typology.json")
