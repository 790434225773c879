"""Reading large files."""

import tempfile
from pathlib import Path

import inputs
import numpy as np
import pandas as pd
from harness import measure_time, run_with_peak_memory

import lifecourse as lc

TIMED_SCRIPT = """
import sys, time
if sys.argv[2] == "without":
    sys.modules["pyarrow"] = None
import chardet, clevercsv, pandas, lifecourse as lc
lc.read_table, lc.from_wide
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
READ_SEQUENCES = "lc.from_wide(lc.read_table(sys.argv[1]), 't1:t72', id='id', weights='weight')"


def measure_in_subprocess(code, *arguments, repeats=3):
    """Return the best time and the lowest peak memory of `code`."""
    runs = [run_with_peak_memory(TIMED_SCRIPT.format(code), *arguments) for _ in range(repeats)]
    return np.min([(float(output[-1]), peak) for output, peak in runs], axis=0)


def write_panel(path, person_count, names):
    codes = inputs.simulate_careers(person_count)
    columns = {f"t{t + 1}": pd.Categorical.from_codes(codes[:, t], names) for t in range(72)}
    weights = np.random.default_rng(0).lognormal(0, 0.5, person_count).round(4)
    pd.DataFrame({"id": np.arange(person_count) + 1, "weight": weights, **columns}).to_csv(
        path, index=False
    )


def benchmark_reading(bench):
    bench.print_heading("From files and tables to sequences")
    peaks = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "panel.csv"
        for cell_type, names in (("numbers", range(1, 7)), ("words", inputs.STATE_NAMES)):
            write_panel(path, 1_000_000, names)
            for arrow in ("with", "without"):
                our_time, peak = measure_in_subprocess(READ_SEQUENCES, path, arrow)
                peer_time, _ = measure_in_subprocess("pandas.read_csv(sys.argv[1])", path, arrow)
                bench.report_ratio(
                    f"CSV of 1,000,000 x 72 {cell_type}, {arrow} pyarrow",
                    our_time,
                    "read_csv alone",
                    peer_time,
                    1 / 1.5,
                )
                peaks.append(peak)
        write_panel(path, 100_000, inputs.STATE_NAMES)
        bench.report_ratio(
            "The last",
            our_time,
            "A tenth of it",
            measure_in_subprocess(READ_SEQUENCES, path, "without")[0],
            1 / 12,
        )

    def time_monthly_spells(count):
        table = inputs.simulate_dated_spells(count)
        return measure_time(
            lambda: lc.from_spells(
                table, id="id", start="start", end="end", state="state", unit="month"
            ),
            2,
        )[1]

    bench.report_ratio(
        "5,000,000 dated spells, shuffled, by month",
        time_monthly_spells(5_000_000),
        "A tenth of them",
        time_monthly_spells(500_000),
        1 / 12,
    )
    bench.report_check(
        f"Reading the CSV files peaks at {max(peaks) / 1e9:.2f} GB; the limit is 1.5.",
        max(peaks) < 1.5e9,
    )
