"""Data and instrumentation for the tests of stores, which subprocesses also import."""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd

import lifecourse as lc
from lifecourse.pairwise.storage import lazy
from lifecourse.pairwise.storage.condensed import split_into_bands
from tests.helpers import simulate_careers

PROJECT_DIRECTORY = Path(__file__).parents[2]


def make_sequences(person_count=300, length=14, seed=0):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(simulate_careers(person_count, length, seed=seed)).assign(
        g=generator.integers(3, size=person_count),
        home=np.arange(person_count) // 10,
        w=generator.integers(0, 4, person_count),
    )
    return lc.from_wide(table, range(length), weights="w")


SEQS = make_sequences()
OM = lc.measures.OM(lc.costs.transition_rates(SEQS), indel=1)


def plan_small_bands(matrix):
    """Replaces `LazyMatrix.plan_bands`, so that small data have many bands."""
    return split_into_bands(matrix.row_count, 3000)


def record_computed_bands(monkeypatch, interrupt_at=None):
    """Return a list that receives the rows of each computed band; interrupt once, at an index."""
    computed_bands = []
    compute_band = lazy._compute_band

    def record_band(matrix, rows):
        nonlocal interrupt_at
        if len(computed_bands) == interrupt_at:
            interrupt_at = None
            raise KeyboardInterrupt
        computed_bands.append(rows)
        return compute_band(matrix, rows)

    monkeypatch.setattr(lazy, "_compute_band", record_band)
    return computed_bands


def forbid_computation(monkeypatch):
    def fail(*arguments):
        raise AssertionError("a distance was computed")

    monkeypatch.setattr(lazy, "fill_band", fail)
    monkeypatch.setattr(lazy, "compute_rectangle", fail)
    monkeypatch.setattr(lazy, "run_blocks", fail)


def start_script(body, *arguments):
    """Start Python on `body`, with small bands, and with pipes for the standard streams."""
    prelude = (
        "import os, sys\n"
        "import lifecourse as lc\n"
        "from lifecourse.pairwise.storage import lazy\n"
        "from tests.pairwise.helpers import OM, SEQS, plan_small_bands\n"
        "lazy.LazyMatrix.plan_bands = plan_small_bands\n"
    )
    command = [sys.executable, "-c", prelude + textwrap.dedent(body), *arguments]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, cwd=PROJECT_DIRECTORY, text=True, **pipes)
