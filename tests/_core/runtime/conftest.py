import functools
import os
import subprocess
import sys
import textwrap

import pytest

from lifecourse._core.runtime import cgroups, parallel


@pytest.fixture
def run_python(tmp_path):
    """Return a function that runs a script in `tmp_path` and returns the words that it prints."""

    def run(code, **variables):
        (tmp_path / "main.py").write_text(textwrap.dedent(code))
        process = subprocess.run(
            [sys.executable, "main.py"],
            cwd=tmp_path,
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables,
            capture_output=True,
            text=True,
        )
        assert process.returncode == 0, process.stderr
        return process.stdout.split()

    return run


@pytest.fixture
def mock_cgroups(tmp_path, monkeypatch):
    """Return a function that installs a mock /proc/self/cgroup and /sys/fs/cgroup."""

    def install(membership, files):
        for name, content in files.items():
            path = tmp_path / "cgroup" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{content}\n")
        (tmp_path / "membership").write_text(f"{membership}\n")
        monkeypatch.setattr(cgroups, "_MEMBERSHIP_PATH", tmp_path / "membership")
        monkeypatch.setattr(cgroups, "_MOUNT_DIRECTORY", tmp_path / "cgroup")
        monkeypatch.setattr(parallel, "_get_cpu_quota", functools.cache(cgroups.read_cpu_quota))
        monkeypatch.delenv("LIFECOURSE_THREADS", raising=False)

    return install
