"""Failed writes, corrupt files and races. Each load of a module simulates a new process."""

import contextlib
import errno
import os
import subprocess
import sys
from types import ModuleType

import pytest
from numba.core import config

SOURCE = """
from lifecourse._core.runtime.jit import kernel

@kernel
def shift(x):
    return x + {}
"""
CORRUPTIONS = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "garbage": lambda content: bytes(reversed(content)),
    "zeroed": lambda content: bytes(len(content)),
    "one bit": lambda content: content[:-40] + bytes([content[-40] ^ 1]) + content[-39:],
}


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))

    def load(increment):
        path = tmp_path / "shifting.py"
        # A change of length is detected even within the resolution of the modification time.
        path.write_text(SOURCE.format(increment))
        module = ModuleType("shifting")
        monkeypatch.setitem(sys.modules, "shifting", module)
        exec(compile(path.read_text(), path, "exec"), vars(module))
        return module.shift

    return load


def call(kernel, argument=1):
    """Return the result, and whether it came from cached machine code."""
    return kernel(argument), bool(kernel.stats.cache_hits)


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "disk full"), KeyboardInterrupt()])
def test_failed_write_never_leaves_stale_code(suffix, error, load_kernel, monkeypatch):
    replace = os.replace

    def fail_on_suffix(source, target):
        if target.endswith(suffix):
            raise error
        replace(source, target)

    assert call(load_kernel(1)) == (2, False)
    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setattr(os, "replace", fail_on_suffix)
        assert call(load_kernel(10)) == (11, False)
    assert call(load_kernel(10)) == (11, False)
    assert call(load_kernel(10)) == (11, True)


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_file_is_recompiled_and_repaired(suffix, corruption, load_kernel, tmp_path):
    assert call(load_kernel(1)) == (2, False)
    [path] = tmp_path.rglob(f"*{suffix}")
    path.write_bytes(CORRUPTIONS[corruption](path.read_bytes()))
    assert call(load_kernel(1)) == (2, False)
    assert call(load_kernel(1)) == (2, True)


def test_data_file_overwritten_for_another_signature_is_not_used(load_kernel, tmp_path):
    """Two processes that read an empty index select the same name for their data files."""
    call(load_kernel(1), 0.5)
    [index_path] = tmp_path.rglob("*.nbi")
    float_index = index_path.read_bytes()
    index_path.unlink()
    call(load_kernel(1), 1)
    index_path.write_bytes(float_index)
    assert call(load_kernel(1), 0.5) == (1.5, False)


def test_concurrent_processes_repair_a_corrupt_cache(tmp_path):
    (tmp_path / "shifting.py").write_text(SOURCE.format(1))

    def run_concurrently(*arguments):
        processes = [
            subprocess.Popen(
                [sys.executable, "-c", f"import shifting; print(shifting.shift({argument}))"],
                cwd=tmp_path,
                env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
                stdout=subprocess.PIPE,
                text=True,
            )
            for argument in arguments
        ]
        return [process.communicate(timeout=300)[0].strip() for process in processes]

    assert run_concurrently(1) == ["2"]
    cache_paths = list(tmp_path.rglob("*.nb[ic]"))
    assert len(cache_paths) == 2
    for path in cache_paths:
        path.write_bytes(b"")
    assert run_concurrently(1, 0.5) == ["2", "1.5"]
    assert run_concurrently(1, 0.5) == ["2", "1.5"]
