"""Distances from the workers of a dask cluster on the loopback interface."""

import logging
import os
import re
import signal
import threading
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

import lifecourse as lc
from lifecourse.cli import main
from lifecourse.pairwise.execution import dask
from lifecourse.pairwise.storage import lazy
from tests.pairwise.helpers import OM, PROJECT_DIRECTORY, SEQS, start_script
from tests.reference import assert_close

pytestmark = pytest.mark.usefixtures("small_bands")
SETTINGS = {
    "host": "127.0.0.1",
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "dashboard_address": None,
    "silence_logs": logging.CRITICAL,
}


@contextmanager
def start_client(worker_count, **options):
    with (
        LocalCluster(
            n_workers=worker_count, threads_per_worker=1, **SETTINGS, **options
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with start_client(2) as client:
        yield client


@pytest.fixture
def client_without_workers():
    with start_client(0) as client:
        yield client


def test_workers_give_the_same_results(client, in_memory, tmp_path):
    for store in (True, tmp_path):
        d = lc.distances(SEQS, OM, store=store, client=client)
        assert_array_equal(d.store.values, in_memory.store.values)
    streamed = lc.distances(SEQS, OM, store=False, client=client)
    assert_close(
        *(lc.discrepancy.anova(d, "g", permutations=9).tests for d in (streamed, in_memory))
    )
    remote = lc.cluster.clara(SEQS, OM, 3, sample_size=50, client=client)
    assert remote.labels.equals(lc.cluster.clara(SEQS, OM, 3, sample_size=50).labels)


def test_each_worker_receives_the_sequences_once_and_no_ids(client):
    client.amm.stop()  # the memory manager would drop the copy of a worker that is briefly idle
    seqs = lc.from_wide(SEQS.to_wide().rename(index="private {}".format), range(14))

    def describe_payload(matrix, block):
        return os.getpid(), id(matrix), list(matrix.batch.ids[:2])

    matrix = lc.distances(seqs, OM, store=False, client=client).store
    reports = list(matrix._map_blocks(describe_payload, range(60)))
    assert len({report[:2] for report in reports}) == len({report[0] for report in reports})
    assert all(report[2] == [0, 1] for report in reports)


def test_killed_worker_does_not_change_the_result(client, in_memory, tmp_path, monkeypatch):
    compute_band = lazy._compute_band
    marker_path = tmp_path / "killed"

    def exit_once(matrix, rows):
        if rows.start > 60 and not marker_path.exists():
            marker_path.touch()
            os._exit(1)
        return compute_band(matrix, rows)

    monkeypatch.setattr(lazy, "_compute_band", exit_once)
    monkeypatch.setattr(dask, "_WARNING_DELAY_SECONDS", 600)  # both workers may be restarting
    d = lc.distances(SEQS, OM, store=tmp_path / "store", client=client)
    assert marker_path.exists()
    assert_array_equal(d.store.values, in_memory.store.values)


def test_command_line_accepts_a_scheduler(client, tmp_path):
    SEQS.to_wide().add_prefix("t").to_csv(tmp_path / "people.csv")
    options = ["--columns", "t0:t13", "--measure", "lcs", "--scheduler", client.scheduler.address]
    main(["distances", str(tmp_path / "people.csv"), *options, "--store", str(tmp_path / "store")])
    actual = np.load(tmp_path / "store" / "distances.npy")
    assert_array_equal(actual, lc.distances(SEQS, lc.measures.LCS()).store.values)


def test_address_passed_as_client_raises():
    with pytest.raises(lc.InputError, match=r"Client\(address\)"):
        lc.distances(SEQS, OM, client="tcp://127.0.0.1:8786")


def test_documented_local_cluster_example_runs(in_memory, monkeypatch, tmp_path):
    page = (PROJECT_DIRECTORY / "docs" / "large-data.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dask.distributed.LocalCluster", partial(LocalCluster, **SETTINGS))
    namespace = {"__name__": "__main__", "lc": lc, "seqs": SEQS, "measure": OM}
    exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], namespace)
    assert_array_equal(namespace["d"].to_numpy(), in_memory.to_numpy())


def test_missing_workers_are_reported_until_one_starts(in_memory, monkeypatch):
    tasks, reports = [], []
    show_progress = lazy.show_progress

    @contextmanager
    def record_task(*arguments, **options):
        with show_progress(*arguments, **options) as task:
            tasks.append(task)
            yield task

    def start_worker(message):
        reports.append((tasks[0].description, message))
        client.cluster.scale(1)

    monkeypatch.setattr(lazy, "show_progress", record_task)
    monkeypatch.setattr(dask, "warn", start_worker)
    monkeypatch.setattr(dask, "_WARNING_DELAY_SECONDS", 0)
    with start_client(0, processes=False, protocol="tcp") as client:
        d = lc.distances(SEQS, OM, client=client)
    [(description, warning)] = reports
    assert "no workers" in description
    assert "no workers" in warning
    assert tasks[0].description == "Computing distances"
    assert_array_equal(d.store.values, in_memory.store.values)


WAITING_CALLER = """
    import signal
    from distributed import Client
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Client(sys.argv[1]) as client:
        try:
            lc.distances(SEQS, OM, client=client)
        except KeyboardInterrupt:
            print("interrupted", flush=True)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_waiting_for_workers_warns_and_stops_on_ctrl_c(client_without_workers):
    with start_script(WAITING_CALLER, client_without_workers.scheduler.address) as caller:
        assert any("LifecourseWarning" in line and "no workers" in line for line in caller.stderr)
        caller.send_signal(signal.SIGINT)
        start_time = time.monotonic()
        assert caller.stdout.readline() == "interrupted\n"
        assert time.monotonic() - start_time < 5
        caller.communicate()


def test_closed_client_raises(client_without_workers):
    d = lc.distances(SEQS, OM, store=False, client=client_without_workers)
    client_without_workers.close()
    with pytest.raises(lc.InputError, match="client= is closed"):
        lc.distances(SEQS, OM, client=client_without_workers)
    with pytest.raises(lc.LifecourseError, match="client was closed"):
        d.to_numpy()


@pytest.mark.parametrize("closed", ["client", "cluster"])
def test_closing_during_the_call_raises(closed, client_without_workers, monkeypatch, tmp_path):
    client = client_without_workers
    closer = threading.Thread(target=client.close if closed == "client" else client.cluster.close)
    monkeypatch.setattr(dask, "_WARNING_DELAY_SECONDS", 0.5)
    monkeypatch.setattr(dask, "warn", lambda message: closer.start())
    with pytest.raises(lc.LifecourseError, match=r"The dask (client was closed|cluster stopped)"):
        lc.distances(SEQS, OM, client=client, store=tmp_path)
    closer.join()
