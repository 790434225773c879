import errno
import os
import stat
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from lifecourse import InputError, LifecourseError
from lifecourse._core.files import (
    validate_output_directory,
    validate_output_path,
    write_atomically,
)

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file semantics")
requires_root = pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="only root can assign any owner"
)


@pytest.fixture(autouse=True)
def _default_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


@pytest.fixture
def existing_path(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    return path


def write_text(path, text="new"):
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def make_failing_function(error_number):
    def fail(*arguments, **options):
        raise OSError(error_number, os.strerror(error_number))

    return fail


def test_new_file_has_the_default_mode_and_its_directories_are_created(tmp_path):
    path = tmp_path / "a" / "b" / "table.csv"
    write_text(path)
    assert (path.read_text(), get_mode(path)) == ("new", 0o644)
    assert os.listdir(path.parent) == ["table.csv"]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755])
def test_mode_is_preserved_and_data_are_private_while_written(mode, existing_path):
    existing_path.chmod(mode)
    with write_atomically(existing_path) as temporary_path:
        assert get_mode(temporary_path) == 0o600
        assert get_mode(temporary_path.parent) == 0o700
        temporary_path.unlink()  # as a writer that creates its own file does
        temporary_path.write_text("new")
    assert (existing_path.read_text(), get_mode(existing_path)) == ("new", mode)


@requires_root
def test_owner_and_group_are_preserved(existing_path):
    os.chown(existing_path, 1234, 5678)
    write_text(existing_path)
    assert (existing_path.stat().st_uid, existing_path.stat().st_gid) == (1234, 5678)


@requires_root
def test_group_permissions_are_not_transferred_to_another_group(existing_path, monkeypatch):
    os.chown(existing_path, -1, 5678)
    existing_path.chmod(0o660)
    monkeypatch.setattr(os, "chown", make_failing_function(errno.EPERM))
    write_text(existing_path)
    assert get_mode(existing_path) == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX ACLs")
def test_access_control_list_is_preserved(existing_path):
    # user::rw-, user:1234:r--, group::---, mask::r--, other::---
    entries = [(0x01, 6, -1), (0x02, 4, 1234), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(existing_path, "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("the file system has no ACLs")
    write_text(existing_path)
    assert os.getxattr(existing_path, "system.posix_acl_access") == acl


@pytest.mark.parametrize("target_exists", [True, False])
def test_chain_of_symbolic_links_is_followed(target_exists, tmp_path, existing_path):
    if not target_exists:
        existing_path.unlink()
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "inner").symlink_to("../table.csv")
    link_path = tmp_path / "outer.tsv"
    link_path.symlink_to("links/inner")
    with write_atomically(link_path) as temporary_path:
        assert temporary_path.name == "outer.tsv"
        temporary_path.write_text("new")
    assert link_path.is_symlink()
    assert (tmp_path / "links" / "inner").is_symlink()
    assert existing_path.read_text() == "new"


def test_file_is_synced_before_the_rename_and_directory_after(existing_path, monkeypatch):
    syncs = []
    monkeypatch.setattr(
        os, "fsync", lambda fd: syncs.append((os.fstat(fd).st_ino, existing_path.read_text()))
    )
    write_text(existing_path)
    file_inode, directory_inode = existing_path.stat().st_ino, existing_path.parent.stat().st_ino
    assert syncs == [(file_inode, "old"), (directory_inode, "new")]


def test_full_disk_keeps_the_old_file_and_names_the_output(existing_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", make_failing_function(errno.ENOSPC))
    with pytest.raises(LifecourseError) as raised, write_atomically(existing_path) as outer_path:
        write_text(outer_path)
    assert str(raised.value).startswith(f"Cannot write {existing_path}: No space left")
    assert existing_path.read_text() == "old"
    assert os.listdir(existing_path.parent) == ["table.csv"]


@pytest.mark.parametrize("character", ["a", "é"])
def test_name_of_maximum_length_is_written(character, tmp_path):
    length = (os.pathconf(tmp_path, "PC_NAME_MAX") - 4) // len(character.encode())
    path = tmp_path / f"{character * length}.csv"
    validate_output_path(path)
    write_text(path)
    assert path.read_text() == "new"


def test_fifo_receives_the_data_and_is_not_replaced(tmp_path):
    path = tmp_path / "pipe.csv"
    os.mkfifo(path)
    validate_output_path(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_text(path)
        assert reader.read() == b"new"
    assert path.is_fifo()


def test_standard_output_is_written_in_order_to_a_pipe_or_a_file(tmp_path):
    code = (
        "from lifecourse._core.files import write_atomically\n"
        "print('before')\n"
        "with write_atomically('stdout.csv') as path: path.write_text('table\\n')\n"
        "print('after')"
    )
    (tmp_path / "stdout.csv").symlink_to("/dev/stdout")
    command = [sys.executable, "-c", code]
    assert subprocess.check_output(command, cwd=tmp_path) == b"before\ntable\nafter\n"
    with (tmp_path / "log.txt").open("w") as stream:
        subprocess.run(command, cwd=tmp_path, stdout=stream, check=True)
    assert (tmp_path / "log.txt").read_text() == "before\ntable\nafter\n"


@pytest.mark.parametrize("function", [write_text, validate_output_path])
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("table.csv", "the file is read-only"),
        (".", "it is a directory"),
        ("table.csv/inner/new.csv", "table.csv is a file, not a directory"),
        ("loop.csv", "symbolic links"),
        ("a" * 300, "too long"),
    ],
    ids=["read-only", "directory", "below a file", "link loop", "long name"],
)
def test_unwritable_path_raises(function, name, reason, tmp_path, existing_path):
    existing_path.chmod(0o444)
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    with pytest.raises(InputError, match=f"Cannot write .*{reason}"):
        function(tmp_path / name)
    assert existing_path.read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["loop.csv", "table.csv"]


@pytest.mark.parametrize("validate", [validate_output_path, validate_output_directory])
def test_validation_leaves_nothing_behind(validate, tmp_path, monkeypatch):
    validate(tmp_path / "a" / "b" / "c")
    with pytest.raises(InputError, match="too long"):
        validate(tmp_path / "a" / ("b" * 300))
    monkeypatch.setattr(Path, "mkdir", make_failing_function(errno.EROFS))
    with pytest.raises(InputError, match="Cannot write .*output: Read-only file system"):
        validate(tmp_path / "output")
    assert os.listdir(tmp_path) == []


def test_output_directory_must_not_be_a_file(existing_path):
    validate_output_directory(existing_path.parent)
    validate_output_path(existing_path)
    with pytest.raises(InputError, match="table.csv is a file, not a directory"):
        validate_output_directory(existing_path)
    assert existing_path.read_text() == "old"
