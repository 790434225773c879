import errno
import os

import pytest

import lifecourse as lc
from lifecourse._core import files
from lifecourse._core.file_sets import write_file_set

NAMES = ["a.txt", "b.txt", "c.txt"]


def write_new_files(directory):
    write_file_set({directory / name: lambda path: path.write_text("new") for name in NAMES})


def read_files(directory):
    return {name: (directory / name).read_text() for name in os.listdir(directory)}


def test_all_files_are_replaced_and_no_backup_remains(tmp_path):
    (tmp_path / "b.txt").write_text("old")
    write_new_files(tmp_path)
    assert read_files(tmp_path) == dict.fromkeys(NAMES, "new")


@pytest.mark.parametrize("existing_names", [[], NAMES[1:2], NAMES])
@pytest.mark.parametrize("failing_name", NAMES)
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_failed_replacement_restores_every_file(
    existing_names, failing_name, error, tmp_path, monkeypatch
):
    for name in existing_names:
        (tmp_path / name).write_text("old")
    replace_durably = files._replace_durably

    def replace_or_raise(source, target):
        if target.name == failing_name:
            raise error
        replace_durably(source, target)

    monkeypatch.setattr(files, "_replace_durably", replace_or_raise)
    with pytest.raises(lc.LifecourseError if isinstance(error, OSError) else KeyboardInterrupt):
        write_new_files(tmp_path)
    assert read_files(tmp_path) == dict.fromkeys(existing_names, "old")
