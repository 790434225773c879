import shlex

import pytest

from lifecourse.cli import main

WIDE = "--columns Sep.93:Jun.95"


def run_command(line):
    main(shlex.split(line))


def run_failing_command(line, capsys):
    """Return the only error message of a command that must exit with status 1."""
    with pytest.raises(SystemExit) as raised:
        run_command(line)
    assert raised.value.code == 1
    lines = capsys.readouterr().err.splitlines()
    (message,) = [line for line in lines if not line.startswith("Note: ")]
    assert message.startswith("Error: ")
    return message
