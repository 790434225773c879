import errno
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import lifecourse as lc
from lifecourse._core.errors import warn
from lifecourse._core.messages import Argument, Message
from lifecourse.cli.commands.indicators import run_indicators
from lifecourse.cli.commands.report import run_report
from lifecourse.cli.output import MessagePrinter
from tests.cli.helpers import WIDE, run_command, run_failing_command


@pytest.mark.parametrize(
    ("command", "argument", "expected"),
    [
        (run_report, Argument("date_format", "%d/%m/%Y"), "--date-format '%d/%m/%Y'"),
        (run_report, Argument("sheet"), "--sheet"),
        (run_report, Argument("k", 3), "--clusters 3"),
        (run_report, Argument("missing", [-99]), "--missing -99"),
        (run_report, Argument("missing", [-9, -8]), "--missing '-9,-8'"),
        (run_report, Argument("missing", []), "--missing ''"),
        (run_report, Argument("end_included", False), "--no-end-included"),
        (run_report, Argument("frequency_weights", True), "--frequency-weights"),
        (run_report, Argument("by", "seed=1"), "--by 'seed=1'"),
        (run_report, Argument("permutations", 9), "permutations=9"),
        (run_indicators, Argument("k", 3), "k=3"),
        (run_indicators, Argument("missing", True), "--missing-is-state"),
    ],
)
def test_argument_is_rendered_as_an_option_of_the_running_command(command, argument, expected):
    assert MessagePrinter.from_command(command).format_message(Message(argument)) == expected


def test_plain_text_is_printed_unchanged():
    text = "Cannot read seed=1/by=sex.csv."
    assert MessagePrinter.from_command(run_report).format_message(text) == text


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (None, "--columns Sep.93:Jnu.99", "Did you mean 'Jun.99'"),
        (None, "", "It looks like --columns 'Jul.93:Jun.99'"),
        (None, f"{WIDE} --by mael", "Did you mean 'male'"),
        (None, f"{WIDE} --measure lcs --indel 2", "takes no indel. Leave out --indel."),
        (None, "--start id --state male", "--end is missing"),
        (None, f"{WIDE} --unit month", "--unit does not go with --columns"),
        (None, f"{WIDE} --clusters 41", "--clusters 41 is more than the 40 types"),
        ("", WIDE, "is empty"),
        ("id,t1,t2\n1,A,B\n1,B,B\n", "--columns t1:t2", "Duplicate ids: '1'"),
        ("id,w,t1\n1,-2,A\n2,1,B\n", "--columns t1 --weights w", "id '1' has -2"),
        ("id,t1\n1,A\n2,B\n3,B\n", "--columns t1 --clusters 3", "only 2 distinct sequences"),
        ("id,t1\n1,A\n2,-99\n", "--columns t1", "--missing -99"),
    ],
)
def test_invalid_input_gives_one_message_and_no_output(capsys, content, options, expected):
    if content is not None:
        Path("panel.csv").write_text(content)
    with pytest.raises(SystemExit, match="1"):
        run_command(f"report panel.csv {options}")
    (message,) = capsys.readouterr().err.splitlines()
    assert expected in message
    assert os.listdir() == ["panel.csv"]


@pytest.mark.parametrize(
    "line",
    [
        "report long.csv --time t --state s",
        "report long.csv --start t --end t --state s",
        "patterns long.csv --time t --state s",
        "patterns long.csv --time t --event s",
    ],
)
@pytest.mark.parametrize("name", ["sex", "SEX"])
def test_by_column_that_varies_within_a_person_is_named_as_the_cause(line, name, capsys):
    Path("long.csv").write_text("id,t,s,sex\n1,1,A,f\n1,2,B,f\n2,1,B,f\n2,2,B,m\n")
    message = run_failing_command(f"{line} --by {name}", capsys)
    assert f"--by '{name}' varies within a person: the rows of id '2'" in message


@pytest.mark.parametrize(
    "line",
    [
        "report book.xlsx --columns t1:t2 --no-checks",
        "convert book.xlsx --id id --time age --state t1 --out out.csv",
        "distances book.xlsx --strings t1 --measure lcs --out out.csv",
        "indicators book.xlsx --start age --end age --state t1",
        "patterns book.xlsx --time age --event t1",
        "link book.xlsx book.xlsx --on id --out out.csv",
    ],
)
def test_data_on_a_later_sheet_give_a_hint_that_works(line, capsys):
    table = pd.DataFrame({"id": [1, 2, 3], "age": [1, 2, 3], "t1": [*"ABA"], "t2": [*"BBA"]})
    with pd.ExcelWriter("book.xlsx") as workbook:
        codebook = pd.DataFrame({"code": ["A", "B"], "label": ["school", "work"]})
        codebook.to_excel(workbook, sheet_name="Codes", index=False)
        table.to_excel(workbook, sheet_name="Panel", index=False)
    message = run_failing_command(line, capsys)
    assert "not 'Panel'" in message
    assert "--sheet" in message
    run_command(f"{line} --sheet Panel")


@pytest.mark.parametrize("line", ["report --no-checks", "distances --out d.npy"])
def test_warning_is_printed_when_it_occurs(line, capsys, monkeypatch):
    printed = []

    def warn_and_interrupt(*arguments, **options):
        warn(t"Waiting for {Argument('scheduler')}.")
        printed.append(capsys.readouterr().err)
        raise KeyboardInterrupt

    monkeypatch.setattr("lifecourse.report._specification.distances", warn_and_interrupt)
    with pytest.raises(SystemExit, match="130"):
        run_command(f"{line} panel.csv {WIDE}")
    assert printed[0].endswith(": Waiting for --scheduler.\n")


def test_os_error_gives_one_message(capsys, monkeypatch):
    def raise_os_error(*arguments, **options):
        raise OSError(errno.EMFILE, "Too many open files", "cache.bin")

    monkeypatch.setattr(lc.describe, "indicators", raise_os_error)
    message = run_failing_command(f"indicators panel.csv {WIDE}", capsys)
    assert message == "Error: Too many open files: cache.bin."


def run_in_subprocess(line, stdout):
    command = [sys.executable, "-m", "lifecourse", *line.split()]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)


STDOUT_LINES = [f"convert panel.csv {WIDE} --out out.csv", "report --help", "--version"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
@pytest.mark.parametrize("line", STDOUT_LINES)
def test_closed_pipe_ends_the_command_silently(line):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with open(write_descriptor, "wb") as pipe:
        result = run_in_subprocess(line, pipe)
    assert result.stderr == ""
    assert result.returncode in (1, 141)  # rich, which prints the help, exits with 1


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("line", STDOUT_LINES)
def test_full_standard_output_gives_one_message(line):
    with open("/dev/full", "wb") as device:
        result = run_in_subprocess(line, device)
    (message,) = result.stderr.splitlines()
    assert "No space left on device" in message
    assert result.returncode == 1
