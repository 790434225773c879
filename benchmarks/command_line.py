"""Every command from start to finish, on a small and a large file."""

import compileall
import os
import tempfile
import time
from pathlib import Path

import inputs
import pandas as pd
from files import write_panel
from harness import format_seconds, run_with_peak_memory
from linkage import simulate_name_lists

import lifecourse as lc

RUN_COMMAND = "from lifecourse.cli import main; main()"
SMALL, LARGE = 2000, 200_000
PANEL = "panel.csv --columns t1:t72 --weights weight"
COMMANDS = {
    "report": f"report {PANEL}",
    "report --no-checks": f"report {PANEL} --no-checks",
    "assign": f"assign lifecourse-report/typology.json {PANEL}",
    "distances --to": f"distances {PANEL} --to most_frequent --out d.csv",
    "indicators": f"indicators {PANEL}",
    "patterns": f"patterns {PANEL} --min-support 0.02",
    "convert --to wide": f"convert {PANEL} --to wide --out wide.csv",
    "convert --to long": f"convert {PANEL} --to long --out long.csv",
    "convert --to spells, as Stata": f"convert {PANEL} --to spells --out spells.dta",
    "link": "link left.csv right.csv --on name:2 --out linked.csv",
}


def measure_command(command, directory, cache):
    """Return the time and the peak memory of `command`."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    start = time.perf_counter()
    _, peak = run_with_peak_memory(RUN_COMMAND, *command.split(), cwd=directory, env=environment)
    return time.perf_counter() - start, peak


def write_files(directory, person_count):
    directory.mkdir()
    write_panel(directory / "panel.csv", person_count, inputs.STATE_NAMES)
    for name, values in zip(("left", "right"), simulate_name_lists(person_count), strict=True):
        pd.DataFrame({"name": values}).to_csv(directory / f"{name}.csv", index=False)


def benchmark_commands(bench):
    compileall.compile_dir(Path(lc.__file__).parent, quiet=1)
    print(f"\n### The command line\n\n| Command | First run | {SMALL:,} | {LARGE:,} | Peak |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        small, large, cache = (Path(name) / child for child in ("small", "large", "cache"))
        write_files(small, SMALL)
        write_files(large, LARGE)

        def get_cache_times():
            return {path: path.stat().st_mtime_ns for path in cache.rglob("*.nb?")}

        first, _ = measure_command("demo", small, cache)
        before = get_cache_times()
        second, _ = measure_command("demo", small, cache)
        unchanged = get_cache_times() == before
        print(f"| `demo` | {format_seconds(first)} | {format_seconds(second)} | | |")
        print(f"| `--help` | | {format_seconds(measure_command('--help', small, cache)[0])} | | |")
        for label, command in COMMANDS.items():
            runs = [
                measure_command(command, directory, cache) for directory in (small, small, large)
            ]
            times = " | ".join(format_seconds(elapsed) for elapsed, _ in runs)
            print(f"| `{label}` | {times} | {runs[-1][1] / 1e6:,.0f} MB |", flush=True)
    bench.report_check("The second demo compiles nothing.", unchanged)
