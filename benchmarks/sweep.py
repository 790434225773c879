"""Time every public function on irregular data of two sizes, and rank by excess growth.

To include compile time, set NUMBA_CACHE_DIR to an empty directory.
"""

import io
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import inputs
import numpy as np
import pandas as pd
from harness import BENCHMARK_DIRECTORY, format_seconds

import lifecourse as lc

sys.path.append(str(BENCHMARK_DIRECTORY.parent))
from tests import catalog
from tests.deferred import Context, Input, iterate_nodes

SHAPES = ("gaps and unequal lengths", "50 states", "many duplicates")
MAX_EXCESS_GROWTH = 2.0  # as a multiple of linear or quadratic growth
MIN_SECONDS = 0.05  # shorter timings are too variable to judge


def render_png(figure):
    figure.savefig(io.BytesIO(), format="png")


def build_context(shape, person_count, directory):
    generator = np.random.default_rng(person_count)
    state_count = 50 if shape == "50 states" else 5
    codes = inputs.simulate_careers(person_count, 36, state_count, mean_spell_length=7, seed=11)
    if shape == "many duplicates":
        codes = codes[generator.integers(person_count // 20, size=person_count)]
    table = pd.DataFrame(codes).add_prefix("t")
    if shape == "gaps and unequal lengths":
        is_ended = np.arange(36) >= generator.integers(12, 50, (person_count, 1))
        table = table.mask(is_ended | (generator.random(codes.shape) < 0.03))
    covariates = {
        "g": np.array(["a", "b", "c"])[(codes[:, 0] + (generator.random(person_count) < 0.5)) % 3],
        "h": generator.choice(["u", "v"], person_count),
        "x": generator.normal(size=person_count).round(3),
        "region": generator.integers(40, size=person_count),
        "w": generator.gamma(5, size=person_count),
    }
    letters = generator.choice(list("aeioubcdfghklmnprst"), (person_count, 10))
    values = {
        catalog.PATH: directory / f"{person_count}.csv",
        catalog.SEQUENCES: lc.from_wide(table.assign(**covariates), "t0:t35", weights="w"),
        catalog.NAMES: pd.DataFrame({"name": np.unique(letters.view("U10"))}),
    }
    return Context(values, render_png)


def time_call(call, context):
    context.evaluate([node for node in iterate_nodes(call) if isinstance(node, Input)])
    # A copy has no cached properties from earlier calls.
    context.values[catalog.SEQUENCES] = replace(context.values[catalog.SEQUENCES])
    start = time.perf_counter()
    context.evaluate(call)
    return time.perf_counter() - start


def measure_call(call, small_context, large_context, expected_growth):
    first_time = time_call(call, small_context)
    small_time = time_call(call, small_context)
    large_time = min(time_call(call, large_context) for _ in range(2))  # the first has page faults
    tracemalloc.start()
    time_call(call, large_context)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    excess_growth = large_time / small_time / expected_growth
    return max(first_time - small_time, 0), small_time, large_time, excess_growth, peak


def benchmark_every_function(bench):
    rows = {}
    with tempfile.TemporaryDirectory() as directory:
        for calls, person_counts, power in (
            (catalog.LINEAR_CALLS, (5000, 50_000), 1),
            (catalog.QUADRATIC_CALLS, (600, 2400), 2),
        ):
            expected_growth = (person_counts[1] / person_counts[0]) ** power
            for shape in SHAPES:
                contexts = [build_context(shape, count, Path(directory)) for count in person_counts]
                for call in calls:
                    rows[repr(call), shape] = measure_call(call, *contexts, expected_growth)
    table = pd.DataFrame(rows, ["first", "small", "large", "growth", "peak"]).T
    excessive = table[(table["growth"] > MAX_EXCESS_GROWTH) & (table["large"] > MIN_SECONDS)]
    extremes = [
        table.loc[table[column].groupby(level=0).idxmax()].nlargest(count, column)
        for column, count in {"large": 12, "first": 6, "peak": 3}.items()
    ]
    print("\n### Every function: the steepest, slowest, longest to compile and largest\n")
    print("| Call | Data | First call adds | Small | Large | Growth | Peak |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for (call, shape), row in pd.concat([excessive, *extremes]).drop_duplicates().iterrows():
        times = " | ".join(format_seconds(row[column]) for column in ("first", "small", "large"))
        print(
            f"| `{call}` | {shape} | {times} | {row['growth']:.2f} | {row['peak'] / 1e6:.0f} MB |"
        )
    bench.report_check(
        f"Of {len(table)} timings, {len(excessive)} grow over twice as fast as they should.",
        excessive.empty,
    )
    untimed = catalog.find_uncalled_functions()
    bench.report_check(f"Functions not timed: {', '.join(untimed) or 'none'}.", not untimed)
