import errno
import os
from pathlib import Path

import pytest

import lifecourse as lc
from lifecourse.io.writer import write_table
from tests.cli.helpers import WIDE, run_command, run_failing_command

# Each writes `{output}`. None can read its input, so any other error shows a late validation.
FILE_COMMANDS = [
    "convert invalid.csv --out {output}",
    "distances invalid.csv --out {output}",
    "indicators invalid.csv --out {output}",
    "assign invalid.csv panel.csv --out {output}",
    "assign types.json invalid.csv --out {output}",
    "patterns invalid.csv --out {output}",
    "patterns invalid.csv --people {output}",
    "patterns invalid.csv --rules {output}",
    "link invalid.csv panel.csv --on id --out {output}",
    "link panel.csv invalid.csv --on id --out out.csv --review {output}",
    "distances panel.csv --costs invalid.csv --out {output}",
]
DIRECTORY_COMMANDS = ["report invalid.csv --out {output}", "demo --clusters 0 --out {output}"]


@pytest.fixture(autouse=True)
def invalid_input(panel):
    Path("invalid.csv").write_text("")


def list_files():
    return sorted(map(str, Path().rglob("*")))


@pytest.mark.parametrize("line", FILE_COMMANDS)
@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("panel.csv/out.csv", "is a file, not a directory"),
        ("directory.csv", "it is a directory"),
        ("read-only.csv", "read-only"),
        ("out.docx", ".parquet"),
        ("invalid.csv", "would replace the input"),
        ("symbolic.csv", "would replace the input"),
        ("hard.csv", "would replace the input"),
    ],
)
def test_output_file_is_validated_before_reading(line, output, expected, capsys):
    Path("directory.csv").mkdir()
    Path("read-only.csv").touch(0o444)
    Path("symbolic.csv").symlink_to("invalid.csv")
    Path("hard.csv").hardlink_to("invalid.csv")
    files_before = list_files()
    assert expected in run_failing_command(line.format(output=output), capsys)
    assert list_files() == files_before


@pytest.mark.parametrize(
    "line",
    [
        *DIRECTORY_COMMANDS,
        "distances invalid.csv --store {output}",
        "distances invalid.csv --out {output}/d.npy",
    ],
)
def test_output_directory_is_validated_before_reading(line, capsys):
    assert "not a directory" in run_failing_command(line.format(output="panel.csv"), capsys)


@pytest.mark.parametrize("line", DIRECTORY_COMMANDS)
@pytest.mark.parametrize("name", ["report.html", "clusters.csv", "typology.json"])
def test_each_file_of_a_report_is_validated_before_reading(line, name, capsys):
    Path("out", name).mkdir(parents=True)
    assert f"{name}: it is a directory" in run_failing_command(line.format(output="out"), capsys)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("patterns invalid.csv --out a.csv --rules alias.csv", "name the same file"),
        ("link invalid.csv panel.csv --on id --out a.csv --review ./a.csv", "name the same file"),
        ("distances invalid.csv --store s --out s/distances.npy", "would replace the distances"),
    ],
)
def test_outputs_must_be_distinct(line, expected, capsys):
    Path("alias.csv").symlink_to("a.csv")
    assert expected in run_failing_command(line, capsys)


@pytest.mark.parametrize(
    "line",
    [
        "report clusters.csv --out .",
        "report panel.csv --costs clusters.csv --out .",
        "convert clusters.csv --out clusters.csv",
        "indicators clusters.csv --out=~/clusters.csv",
    ],
)
def test_input_is_never_replaced(line, tmp_path, monkeypatch, capsys):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    content = Path("panel.csv").read_bytes()
    Path("clusters.csv").write_bytes(content)
    assert "would replace the input" in run_failing_command(f"{line} {WIDE}", capsys)
    assert Path("clusters.csv").read_bytes() == content


def test_full_disk_leaves_no_file_of_a_report(capsys, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(lc.cluster.Typology, "save", raise_disk_full)
    message = run_failing_command(f"report panel.csv {WIDE} --no-checks --out out", capsys)
    assert "typology.json: No space left" in message
    assert os.listdir("out") == []


def test_patterns_replaces_no_file_if_a_later_one_fails(capsys, monkeypatch):
    line = f"patterns panel.csv {WIDE} --people people.csv"
    run_command(f"{line} --top 2")
    expected = Path("patterns.csv").read_bytes()

    def write_until_disk_is_full(table, path):
        if path.name == "people.csv":
            raise OSError(errno.ENOSPC, "No space left on device")
        write_table(table, path)

    monkeypatch.setattr("lifecourse.io.writer.write_table", write_until_disk_is_full)
    assert "people.csv: No space left" in run_failing_command(f"{line} --top 5", capsys)
    assert Path("patterns.csv").read_bytes() == expected
