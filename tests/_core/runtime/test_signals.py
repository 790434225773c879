import os
import signal
import subprocess
import sys
import threading

import pytest

from lifecourse._core.runtime.signals import handle_termination_signals

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

# `lifecourse convert`, paused after the data are written and before the file is renamed.
PAUSED_CONVERT = """
import select, signal, sys
from lifecourse._core import files
from lifecourse.cli import main

replace_durably = files._replace_durably

def pause_and_replace(source, target):
    print("written", source.stat().st_size > 0, flush=True)
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        pass  # Python defers a signal that arrives just before a blocking call until it returns
    replace_durably(source, target)

files._replace_durably = pause_and_replace
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.{hangup_handler})
main("convert input.csv --id id --columns t1:t2 --to long --out output.csv".split())
"""


def start_paused_convert(directory, hangup_handler="SIG_DFL"):
    (directory / "input.csv").write_text("id,t1,t2\n1,A,B\n2,B,B\n")
    (directory / "output.csv").write_text("old")
    process = subprocess.Popen(
        [sys.executable, "-c", PAUSED_CONVERT.format(hangup_handler=hangup_handler)],
        cwd=directory,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert "written True\n" in process.stdout, process.stderr.read()
    return process


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_signal_during_write_leaves_no_partial_file(name, tmp_path):
    with start_paused_convert(tmp_path) as process:
        process.send_signal(signal.Signals[name])
        assert process.wait(timeout=60) == 128 + signal.Signals[name]
        assert "Traceback" not in process.stderr.read()
    assert sorted(os.listdir(tmp_path)) == ["input.csv", "output.csv"]
    assert (tmp_path / "output.csv").read_text() == "old"


def test_sighup_stays_ignored_under_nohup(tmp_path):
    with start_paused_convert(tmp_path, "SIG_IGN") as process:
        process.send_signal(signal.SIGHUP)
        process.communicate("\n", timeout=60)
    assert process.returncode == 0
    assert (tmp_path / "output.csv").read_text().startswith("id,")


def test_second_signal_does_not_abort_cleanup_and_handlers_are_restored():
    completed_steps = []

    def terminate_twice():
        handler = signal.getsignal(signal.SIGTERM)
        try:
            handler(signal.SIGTERM, None)
        finally:
            handler(signal.SIGHUP, None)
            completed_steps.append("cleanup")

    with pytest.raises(SystemExit, match="143"), handle_termination_signals():
        terminate_twice()
    assert completed_steps == ["cleanup"]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_no_handler_is_installed_outside_the_main_thread():
    handlers = []

    def record_handler():
        with handle_termination_signals():
            handlers.append(signal.getsignal(signal.SIGTERM))

    thread = threading.Thread(target=record_handler)
    thread.start()
    thread.join()
    assert handlers == [signal.SIG_DFL]
