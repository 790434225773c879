"""Stores on disk: resuming, integrity, locking and the checks that precede computation."""

import errno
import json
import os
import shutil
import sys
from pathlib import Path

import filelock
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lifecourse as lc
from lifecourse import measures as m
from lifecourse.pairwise.storage import disk, lazy
from tests.helpers import from_letters
from tests.pairwise.helpers import OM, SEQS, forbid_computation, record_computed_bands, start_script

pytestmark = pytest.mark.usefixtures("small_bands")
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and signals")
SMALL_SEQS = from_letters("AAB", "ABB", "B.B")
SMALL_OM = m.OM(lc.costs.constant(SMALL_SEQS, 1.5), indel=1)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def finished_store(store, small_bands):
    lc.distances(SEQS, OM, store=store)
    return store


@pytest.fixture
def version_1_store(store):
    """A finished store of `SMALL_SEQS` from release 0.1.0, which has no checksums."""
    return shutil.copytree(Path(__file__).parent / "store_version_1", store)


def open_values(store):
    return lc.distances(SEQS, OM, store=store).store.values


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def flip_bit(path, offset, mask=1):
    with path.open("r+b") as file:
        content = file.read()
        file.seek(offset)
        file.write(bytes([content[offset] ^ mask]))


def make_unwritable(monkeypatch):
    """Fail at the lock, which precedes every write. File modes would not stop the root user."""

    def deny(*arguments, **options):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(filelock.FileLock, "acquire", deny)


def set_free_bytes(monkeypatch, byte_count):
    usage = shutil.disk_usage(".")._replace(free=byte_count)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


# Resuming


def test_interrupted_run_resumes_and_finished_store_opens(in_memory, store, monkeypatch):
    computed_bands = record_computed_bands(monkeypatch, interrupt_at=4)
    with pytest.raises(KeyboardInterrupt):
        open_values(store)
    d = lc.distances(SEQS, OM, store=store)
    assert computed_bands[4].start == computed_bands[3].stop
    assert_array_equal(d.store.values, in_memory.store.values)
    assert "on disk" in repr(d)
    forbid_computation(monkeypatch)
    reversed_rows = lc.distances(SEQS[SEQS.ids[::-1]], OM, store=store)
    assert_array_equal(reversed_rows.to_numpy()[::-1, ::-1], in_memory.to_numpy())


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("distances.npy", lambda content: content[:50000] + bytes(800) + content[50800:]),
        ("distances.npy", lambda content: bytes(128) + content[128:]),
        ("distances.npy", lambda content: content[:-5]),
        ("unfinished.txt", lambda content: content[:-5]),
        ("unfinished.txt", lambda content: content * 50),
    ],
)
def test_damaged_unfinished_store_is_completed(name, damage, in_memory, store, monkeypatch):
    record_computed_bands(monkeypatch, interrupt_at=5)
    with pytest.raises(KeyboardInterrupt):
        open_values(store)
    (store / name).write_bytes(damage((store / name).read_bytes()))
    assert_array_equal(open_values(store), in_memory.store.values)
    forbid_computation(monkeypatch)
    assert_array_equal(open_values(store), in_memory.store.values)


def test_values_are_synced_before_their_checksum_is_written(store, monkeypatch):
    snapshots = []

    def record_sync(descriptor):
        checksum_count = len((store / "unfinished.txt").read_bytes().splitlines())
        snapshots.append((os.fstat(descriptor).st_size, checksum_count))

    monkeypatch.setattr(disk, "sync_descriptor", record_sync)
    row_count = lc.distances(SEQS, OM, store=store).store.row_count
    stops = json.loads((store / "store.json").read_text())["bands"][1:]
    sizes = [128 + 8 * sum(range(row_count - stop, row_count)) for stop in stops]
    assert snapshots[:-1] == [(size, index) for index, size in enumerate(sizes)]


FAILING_WRITER = """
    import resource
    lc.distances(SEQS[:20], OM)  # the kernel cache is written before the limit is set
    if sys.argv[2] == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    else:
        compute_band = lazy._compute_band
        lazy._compute_band = lambda matrix, rows: (
            os.kill(os.getpid(), 9) if rows.start > 60 else compute_band(matrix, rows)
        )
    lc.distances(SEQS, OM, store=sys.argv[1])
"""


@requires_posix
@pytest.mark.parametrize("failure", ["full", "killed"])
def test_store_resumes_after_a_full_disk_or_a_kill(failure, in_memory, store, monkeypatch):
    with start_script(FAILING_WRITER, store, failure) as writer:
        _, stderr = writer.communicate()
    if failure == "full":
        assert "Finished blocks are kept" in stderr
    else:
        assert writer.returncode == -9
    computed_bands = record_computed_bands(monkeypatch)
    assert_array_equal(open_values(store), in_memory.store.values)
    assert computed_bands[0].start > (60 if failure == "killed" else 0)


# Integrity of a finished store


@pytest.mark.parametrize("name", ["distances.npy", "checksums.txt"])
def test_change_of_any_byte_is_repaired(name, store):
    lc.distances(SMALL_SEQS, SMALL_OM, store=store)
    expected = read_files(store)
    for offset in range(len(expected[name])):
        flip_bit(store / name, offset)
        assert lc.distances(SMALL_SEQS, SMALL_OM, store=store).to_condensed().tolist() == [
            1.5,
            3,
            2,
        ]
        assert read_files(store) == expected


@pytest.mark.parametrize("mask", [0x01, 0x80])
def test_change_of_any_byte_of_the_manifest_raises(mask, store):
    lc.distances(SMALL_SEQS, SMALL_OM, store=store)
    path = store / "store.json"
    for offset in range(path.stat().st_size):
        flip_bit(path, offset, mask)
        with pytest.raises(lc.InputError, match=r"store\.json is damaged"):
            lc.distances(SMALL_SEQS, SMALL_OM, store=store)
        flip_bit(path, offset, mask)


@pytest.mark.parametrize(
    ("damage", "recomputed_count"),
    [
        (lambda content: content[:50000] + bytes(8) + content[50008:], 1),
        (lambda content: bytes(128) + content[128:], 0),
        (lambda content: content[:-5], 1),
        (lambda content: content + bytes(8), 0),
    ],
    ids=["value", "header", "truncated", "extended"],
)
def test_repair_recomputes_only_damaged_bands(
    damage, recomputed_count, finished_store, monkeypatch
):
    expected = read_files(finished_store)
    (finished_store / "distances.npy").write_bytes(damage(expected["distances.npy"]))
    computed_bands = record_computed_bands(monkeypatch)
    open_values(finished_store)
    assert len(computed_bands) == recomputed_count
    assert read_files(finished_store) == expected


@pytest.mark.parametrize("name", ["distances.npy", "checksums.txt"])
def test_deleted_file_is_not_trusted(name, finished_store):
    expected = read_files(finished_store)
    flip_bit(finished_store / "distances.npy", 1000)
    (finished_store / name).unlink()
    open_values(finished_store)
    assert read_files(finished_store) == expected


def test_interrupted_repair_resumes(finished_store, monkeypatch):
    expected = read_files(finished_store)
    flip_bit(finished_store / "distances.npy", 100_000)
    record_computed_bands(monkeypatch, interrupt_at=0)
    with pytest.raises(KeyboardInterrupt):
        open_values(finished_store)
    open_values(finished_store)
    assert read_files(finished_store) == expected


@requires_posix
def test_mapped_values_survive_a_rewrite_for_another_measure(finished_store, in_memory, tmp_path):
    mapped_values = open_values(finished_store)
    expected = lc.distances(SEQS, m.LCS(), store=tmp_path / "lcs").store.values
    shutil.copy(tmp_path / "lcs" / "store.json", finished_store)
    assert_array_equal(lc.distances(SEQS, m.LCS(), store=finished_store).store.values, expected)
    assert_array_equal(mapped_values, in_memory.store.values)


def test_finished_store_opens_read_only_unless_damaged(finished_store, in_memory, monkeypatch):
    make_unwritable(monkeypatch)
    assert_array_equal(open_values(finished_store), in_memory.store.values)
    flip_bit(finished_store / "distances.npy", 1000)
    with pytest.raises(lc.LifecourseError, match=r"Permission denied.*damaged"):
        open_values(finished_store)


def test_version_1_store_opens_read_only_and_unchanged(version_1_store, monkeypatch):
    expected = read_files(version_1_store)
    make_unwritable(monkeypatch)
    forbid_computation(monkeypatch)
    d = lc.distances(SMALL_SEQS, SMALL_OM, store=version_1_store)
    assert d.to_condensed().tolist() == [1.5, 3, 2]
    assert read_files(version_1_store) == expected


def test_version_1_store_with_a_zeroed_header_is_recomputed(version_1_store):
    (version_1_store / "distances.npy").write_bytes(bytes(128 + 3 * 8))
    d = lc.distances(SMALL_SEQS, SMALL_OM, store=version_1_store)
    assert d.to_condensed().tolist() == [1.5, 3, 2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "Upgrade"),
        ({"version": "1"}, "damaged"),
        *(({"bands": bands}, "damaged") for bands in ([], [0, 2], [0, 4, 3], [0, "3"], None)),
    ],
)
def test_invalid_version_1_manifest_raises(changes, message, version_1_store):
    path = version_1_store / "store.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(lc.InputError, match=message):
        lc.distances(SMALL_SEQS, SMALL_OM, store=version_1_store)


@pytest.mark.parametrize("content", [b"", bytes(300), b"[]", b'{"format": "lifecourse dist'])
def test_unparsable_manifest_raises(content, finished_store):
    (finished_store / "store.json").write_bytes(content)
    with pytest.raises(lc.InputError, match=r"store\.json is damaged.*delete"):
        open_values(finished_store)


def test_store_of_other_data_or_settings_raises_and_is_unchanged(finished_store):
    expected = read_files(finished_store)
    costs = OM.costs.substitution.copy()
    costs.iloc[0, 1] = costs.iloc[1, 0] = 1.5
    cases = [
        (SEQS[:200], OM, None, "other sequences"),
        (SEQS.recode({0: 1}), OM, None, "other sequences"),
        (SEQS, m.LCS(), None, "other settings"),
        (SEQS, OM, True, "other settings"),
        (SEQS, m.OM(costs, indel=1), None, "other settings"),
    ]
    for seqs, measure, normalize, message in cases:
        with pytest.raises(lc.InputError, match=message):
            lc.distances(seqs, measure, normalize=normalize, store=finished_store)
    assert read_files(finished_store) == expected
    for occupied_path in (finished_store.parent, finished_store / "store.json"):
        with pytest.raises(lc.InputError, match="holds other files"):
            open_values(occupied_path)


def test_store_of_one_unique_sequence(store):
    for _ in range(2):
        assert not lc.distances(from_letters("AB", "AB"), m.LCS(), store=store).to_numpy().any()


# Locking

PAUSING_WRITER = """
    def pause(function):
        def wrapper(*arguments):
            setattr(owner, name, function)
            print("paused", flush=True)
            sys.stdin.readline()
            return function(*arguments)
        return wrapper

    name = sys.argv[2]
    owner = lazy.LazyMatrix if name == "plan_bands" else lazy
    setattr(owner, name, pause(getattr(owner, name)))
    lc.distances(SEQS, OM, store=sys.argv[1])
"""


@pytest.mark.parametrize(
    ("pause_in", "other_measure_message"),
    [("plan_bands", "in use"), ("_compute_band", "other settings")],
    ids=["before the manifest", "after the manifest"],
)
def test_second_process_is_refused(pause_in, other_measure_message, in_memory, store, monkeypatch):
    forbid_computation(monkeypatch)
    with start_script(PAUSING_WRITER, store, pause_in) as writer:
        assert writer.stdout.readline() == "paused\n"
        with pytest.raises(lc.LifecourseError, match=r"in use.*lock"):
            open_values(store)
        with pytest.raises(lc.LifecourseError, match=other_measure_message):
            lc.distances(SEQS, m.LCS(), store=store)
        writer.communicate("\n")
    assert_array_equal(open_values(store), in_memory.store.values)


def test_lock_of_a_killed_process_does_not_block(in_memory, store):
    with start_script(PAUSING_WRITER, store, "plan_bands") as writer:
        assert writer.stdout.readline() == "paused\n"
        writer.kill()
    assert_array_equal(open_values(store), in_memory.store.values)


@requires_posix
def test_writer_whose_store_was_deleted_does_not_return_its_replacement(store, monkeypatch):
    compute_band = lazy._compute_band

    def replace_store(matrix, rows):
        monkeypatch.setattr(lazy, "_compute_band", compute_band)
        shutil.rmtree(store)
        store.mkdir()
        np.save(store / "distances.npy", np.zeros(3))
        return compute_band(matrix, rows)

    monkeypatch.setattr(lazy, "_compute_band", replace_store)
    with pytest.raises(lc.LifecourseError, match="deleted while it was written"):
        open_values(store)


# Checks before computation


def test_insufficient_disk_space_raises_before_computing(store, monkeypatch):
    set_free_bytes(monkeypatch, 1000)
    forbid_computation(monkeypatch)
    with pytest.raises(lc.LimitError, match="Free disk space"):
        open_values(store)
    assert not (store / "store.json").exists()


def test_repair_without_disk_space_raises_and_changes_nothing(finished_store, monkeypatch):
    flip_bit(finished_store / "distances.npy", 1000)
    expected = read_files(finished_store)
    set_free_bytes(monkeypatch, 1000)
    with pytest.raises(lc.LimitError, match="is damaged"):
        open_values(finished_store)
    assert read_files(finished_store) == expected


def test_unwritable_directory_raises_before_computing(tmp_path, monkeypatch):
    forbid_computation(monkeypatch)
    (tmp_path / "file").touch()
    with pytest.raises(lc.LifecourseError, match=r"Cannot write the store.*store="):
        open_values(tmp_path / "file" / "store")
    make_unwritable(monkeypatch)
    with pytest.raises(lc.LifecourseError, match=r"Permission denied.*writable directory"):
        open_values(tmp_path / "store")


LIMITED_WRITER = """
    import resource
    import numpy as np, psutil
    seqs = lc.from_wide(np.random.default_rng(0).integers(4, size=(20_000, 30)))  # 1.6 GB
    lc.distances(seqs[:20], OM)
    lazy._compute_band = None
    limit = psutil.Process().memory_info().vms + 10**9
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    lc.distances(seqs, OM, store=sys.argv[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced RLIMIT_AS")
def test_store_too_large_to_map_raises_before_computing(store):
    with start_script(LIMITED_WRITER, store) as writer:
        last_line = writer.communicate()[1].splitlines()[-1]
    assert "LimitError" in last_line
    assert "ulimit -v" in last_line
    assert not store.exists()
