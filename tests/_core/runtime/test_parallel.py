"""The block runner, the thread limit, and the limits on native thread pools."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import time

import pyarrow
import pytest
import scipy.linalg  # noqa: F401 (loads SciPy's copy of BLAS)
import threadpoolctl

from lifecourse import InputError
from lifecourse._core.runtime.parallel import get_thread_count, run_blocks, thread_limit


def get_pool_sizes():
    """Return the distinct sizes of the BLAS and OpenMP pools, and of pyarrow's pools."""
    blas_sizes = {library["num_threads"] for library in threadpoolctl.threadpool_info()}
    return blas_sizes, {pyarrow.cpu_count(), pyarrow.io_thread_count()}


@pytest.fixture
def four_thread_pools(mock_cgroups):
    mock_cgroups("0::/", {})
    cpu_count, io_count = pyarrow.cpu_count(), pyarrow.io_thread_count()
    pyarrow.set_cpu_count(4)
    pyarrow.set_io_thread_count(4)
    with threadpoolctl.threadpool_limits(4):
        threadpoolctl.OpenBLASController.clear_controlling_thread()
        yield
    pyarrow.set_cpu_count(cpu_count)
    pyarrow.set_io_thread_count(io_count)


@pytest.mark.skipif(os.name == "nt", reason="needs signals and fork")
def test_fork_is_safe_after_threads_and_sigint_interrupts():
    code = """
        import multiprocessing, numpy as np, lifecourse as lc
        seqs = lc.from_wide(np.random.default_rng(0).integers(5, size=(3000, 2000)))
        measure = lc.measures.OM(lc.costs.transition_rates(seqs))
        lc.distances(seqs[:2], measure)
        multiprocessing.set_start_method("fork")
        child = multiprocessing.Process(target=lc.distances, args=(seqs[:20], measure))
        child.start()
        child.join()
        print(child.exitcode, flush=True)
        try:
            lc.distances(seqs, measure)  # several minutes of work
        except KeyboardInterrupt:
            print("stopped")
    """
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code)], stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "0\n"
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[0] == "stopped\n"


def test_run_blocks_preserves_order_and_propagates_errors():
    with thread_limit(4):
        assert run_blocks(lambda n: n * n, range(50), description="") == [n * n for n in range(50)]
    with pytest.raises(ZeroDivisionError):
        run_blocks(lambda n: 1 / n, range(5), description="")


def test_nested_blocks_divide_the_thread_limit():
    def get_nested_limits(**options):
        return run_blocks(lambda _: get_thread_count(), range(3), description="", **options)

    initial_count = get_thread_count()
    with thread_limit(6):
        assert get_nested_limits() == [2] * 3
        assert get_nested_limits(serial=True) == [6] * 3
    assert get_thread_count() == initial_count


def test_environment_variable_limits_threads(monkeypatch):
    monkeypatch.setenv("LIFECOURSE_THREADS", "7")
    with thread_limit(3):
        assert get_thread_count() == 3
    assert get_thread_count() == 7
    monkeypatch.setenv("LIFECOURSE_THREADS", "all")
    with pytest.raises(InputError, match="LIFECOURSE_THREADS='all' must be an integer"):
        get_thread_count()


def make_v1_quota_files(directory, quota):
    return {f"{directory}/cpu.cfs_quota_us": quota, f"{directory}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/job", {"job/cpu.max": "200000 100000"}, 2),
        ("0::/job", {"job/cpu.max": "125000 50000"}, 3),
        ("0::/job", {"job/cpu.max": "10000 100000"}, 1),
        ("0::/job", {"job/cpu.max": "max 100000"}, 16),
        ("0::/job", {"job/cpu.max": "6400000 100000"}, 16),
        ("0::/job/step", {"job/cpu.max": "300000 100000", "job/step/cpu.max": "500000 100000"}, 3),
        ("0::/not/mounted", {"cpu.max": "400000 100000"}, 4),
        ("2:cpu,cpuacct:/job", make_v1_quota_files("cpu,cpuacct/job", 150_000), 2),
        ("2:cpuacct,cpu:/docker/a", make_v1_quota_files("cpu", 300_000), 3),
        ("1:cpu:/job", make_v1_quota_files("cpu/job", -1), 16),
        ("3:cpuset:/job\n1:cpu:/", make_v1_quota_files("cpu/job", 100_000), 16),
        ("malformed", {"cpu.max": "malformed"}, 16),
    ],
)
def test_default_thread_count_obeys_cpu_quota(
    membership, files, expected, mock_cgroups, monkeypatch
):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
    mock_cgroups(membership, files)
    assert get_thread_count() == expected
    with thread_limit(5):
        assert get_thread_count() == 5


@pytest.mark.usefixtures("four_thread_pools")
class TestNativePools:
    def test_limit_applies_and_is_restored_after_an_error(self):
        with pytest.raises(ZeroDivisionError), thread_limit(2):
            run_blocks(lambda n: 1 / n, [0], description="")
        assert get_pool_sizes() == ({4}, {4})
        with thread_limit(2):
            assert get_pool_sizes() == ({1}, {2})
            assert run_blocks(lambda _: get_pool_sizes(), [0], description="") == [({1}, {2})]
            with thread_limit(1):
                assert get_pool_sizes() == ({1}, {1})
            assert get_pool_sizes() == ({1}, {2})
        assert get_pool_sizes() == ({4}, {4})

    def test_limit_never_enlarges_a_pool(self):
        with thread_limit(9):
            assert get_pool_sizes()[1] == {4}

    def test_environment_variable_applies(self, monkeypatch):
        monkeypatch.setenv("LIFECOURSE_THREADS", "3")
        with thread_limit(None):
            assert get_pool_sizes() == ({1}, {3})

    def test_cpu_quota_applies(self, mock_cgroups, monkeypatch):
        monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
        mock_cgroups("0::/", {"cpu.max": "200000 100000"})
        with thread_limit(None):
            assert get_pool_sizes() == ({2}, {2})

    def test_overlapping_limits_on_two_threads_are_restored(self):
        entered, released = threading.Event(), threading.Event()

        def hold_limit():
            with thread_limit(1):
                entered.set()
                released.wait(60)

        thread = threading.Thread(target=hold_limit)
        with thread_limit(2):
            thread.start()
            assert entered.wait(60)
        arrow_sizes = get_pool_sizes()[1]
        released.set()
        thread.join()
        assert arrow_sizes == {1}
        assert get_pool_sizes() == ({4}, {4})


def test_limit_covers_blas_that_is_loaded_later(run_python):
    code = """
        import lifecourse as lc, threadpoolctl
        with lc.thread_limit(1):
            import scipy.linalg
            print(*{library["num_threads"] for library in threadpoolctl.threadpool_info()})
    """
    assert run_python(code, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2") == ["1"]


def test_unlimited_call_does_not_scan_libraries(mock_cgroups, monkeypatch):
    mock_cgroups("0::/", {})
    monkeypatch.delattr(threadpoolctl, "get_cached_controller")
    with thread_limit(None):
        assert run_blocks(abs, [-1, -2], description="") == [1, 2]


def test_library_opens_no_socket_and_prints_nothing(run_python):
    code = """
        import sys
        sys.addaudithook(lambda event, _: event.startswith("socket.") and print(event))
        import lifecourse as lc
        seqs = lc.from_wide(lc.datasets.mvad()[:40], "Sep.93:Jun.99")
        lc.report.study(seqs, checks=False).to_html()
        print("matplotlib.pyplot" in sys.modules)
    """
    assert run_python(code) == ["False"]
