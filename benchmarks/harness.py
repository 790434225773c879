"""Timing, the peers in their own processes, and the table of results."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

BENCHMARK_DIRECTORY = Path(__file__).parent
THREADS = 2
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": str(THREADS), "OPENBLAS_NUM_THREADS": str(THREADS)}
PRINT_PEAK = """
import atexit, resource, sys
unit = 1 if sys.platform == "darwin" else 1024
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit))
"""


def measure_time(work, repeats=3):
    """Return the result and the best time. A first call, which may compile, is not counted.

    Quick jobs are repeated for a fifth of a second, as the peers' are.
    """
    result = work()
    times = []
    while len(times) < repeats or sum(times) < 0.2:
        del result
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def run_with_peak_memory(code, *arguments, **options):
    """Run Python `code` in a subprocess, and return the words of its output and its peak bytes.

    It is started through a shell, since a direct child inherits this process's peak.
    """
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", PRINT_PEAK + code, *arguments]
    process = subprocess.run(command, check=True, capture_output=True, **options)
    *output, peak_bytes = process.stdout.split()
    return output, float(peak_bytes)


@dataclass
class Bench:
    rscript: str
    sequenzo_python: str
    missed_targets: list = field(default_factory=list)
    job: str = ""

    def time_traminer(self, codes, jobs, covariates=None):
        """Time R expressions on `seqs`, `sm`, `d` and `x`; see peer_r.R."""
        return self._time_peer(
            [self.rscript, BENCHMARK_DIRECTORY / "peer_r.R"], codes, jobs, covariates
        )

    def time_r(self, table, jobs):
        """Time R expressions on the data frame `x`; see peer_r.R."""
        return self._time_peer([self.rscript, BENCHMARK_DIRECTORY / "peer_r.R"], None, jobs, table)

    def time_sequenzo(self, codes, jobs, matrix=None, timeout=None):
        """Time Python expressions on `seqs`, `sm` and `d`; see peer_sequenzo.py."""
        return self._time_peer(
            [self.sequenzo_python, BENCHMARK_DIRECTORY / "peer_sequenzo.py"],
            codes,
            jobs,
            None,
            matrix,
            timeout,
        )

    def _time_peer(self, command, codes, jobs, covariates, matrix=None, timeout=None):
        """Return the flattened result and the seconds of each job that the peer finished."""
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            if codes is not None:
                pd.DataFrame(codes + 1).to_csv(directory / "codes.csv", index=False)
            (directory / "jobs.json").write_text(json.dumps(jobs))
            if covariates is not None:
                covariates.to_csv(directory / "covariates.csv", index=False)
            if matrix is not None:
                np.save(directory / "d.npy", matrix)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process = subprocess.run(
                    [*command, directory],
                    env=ENVIRONMENT,
                    capture_output=True,
                    text=True,
                    timeout=timeout,
                )
                if process.returncode:
                    sys.exit(f"{command[1].name} failed: {process.stderr[-300:]}")
            outputs = {
                job: np.fromfile(directory / f"{job}.bin")
                for job in jobs
                if (directory / f"{job}.bin").exists()
            }
        return {job: (values[1:], values[0]) for job, values in outputs.items()}

    def print_heading(self, title):
        print(f"\n### {title}\n\n| Job | lifecourse | Peer | Its time | Ratio | Target |")
        print("|---|--:|---|--:|--:|--:|")

    def report_ratio(self, job, our_time, peer, peer_time, target, *, equal=True):
        """A target is met only if the results are equal, too."""
        is_on_target = equal and peer_time / our_time >= target
        flag = "" if is_on_target else " **missed**" if equal else " **differs**"
        cells = (
            job,
            format_seconds(our_time),
            peer,
            format_seconds(peer_time),
            f"{peer_time / our_time:.3g}",
            f"{target:.3g}{flag}" if target else flag,
        )
        print("| " + " | ".join(cells) + " |", flush=True)
        self.job = job or self.job
        if not is_on_target:
            self.missed_targets.append(f"{self.job} against {peer}")

    def report_check(self, text, is_on_target=True):
        print(f"\n{text}{'' if is_on_target else ' **missed**'}", flush=True)
        if not is_on_target:
            self.missed_targets.append(text)


def format_seconds(value):
    return f"{1000 * value:.3g} ms" if value < 1 else f"{value:.3g} s"


def are_close(actual, expected, tolerance=1e-9):
    actual, expected = np.ravel(actual), np.ravel(expected)
    return actual.shape == expected.shape and np.allclose(
        actual, expected, rtol=tolerance, atol=tolerance
    )
