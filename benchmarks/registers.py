"""A million people, daily data, and several processes."""

import logging
import tempfile
from pathlib import Path

import inputs
import numpy as np
import pandas as pd
from files import measure_in_subprocess
from harness import are_close, format_seconds, measure_time

import lifecourse as lc
from lifecourse.measures._kernels import alignment

REPORT = """
import contextlib, io
from lifecourse.cli import main
with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
    main(["report", sys.argv[1], "--columns", "t1:t72", "--weights", "weight", "--by", "x0",
          "--by", "x1", "--out", sys.argv[3]])
"""
ANOVA = """
import numpy
seqs = lc.from_wide(numpy.load(sys.argv[1]))
d = lc.distances(seqs, lc.measures.OM(lc.costs.transition_rates(seqs), indel=1), store=False)
assert lc.discrepancy.anova(d, seqs.ids % 3).exact
"""


def build_om(seqs):
    return lc.measures.OM(lc.costs.transition_rates(seqs), indel=1)


def compute_loss(types):
    return types.table["share"] @ types.table["mean_distance"]


def benchmark_registers(bench):
    bench.print_heading("Registers")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        report_peak = benchmark_report(bench, directory)
        benchmark_daily_data(bench)
        benchmark_workers(bench)
        np.save(directory / "codes.npy", inputs.simulate_distinct_careers(50_000))
        time, peak = measure_in_subprocess(ANOVA, directory / "codes.npy", "with", repeats=1)
    bench.report_check(
        f"The report peaks at {report_peak / 1e9:.2f} GB; the limit is 3.", report_peak < 3e9
    )
    bench.report_check(
        f"An exact ANOVA of 50,000 distinct sequences, with 1,000 permutations, takes "
        f"{format_seconds(time)} and {peak / 1e9:.2f} GB; the limit is 1.",
        peak < 1e9,
    )
    benchmark_sampling(bench)


def benchmark_report(bench, directory):
    def measure_report(person_count):
        codes = inputs.simulate_careers(person_count, seed=7)
        states = {
            f"t{t + 1}": pd.Categorical.from_codes(codes[:, t], inputs.STATE_NAMES)
            for t in range(72)
        }
        weights = np.random.default_rng(0).lognormal(0, 0.5, person_count).round(4)
        table = inputs.simulate_covariates(codes).assign(
            id=np.arange(person_count), weight=weights, **states
        )
        table.to_csv(directory / "panel.csv", index=False)
        return measure_in_subprocess(REPORT, directory / "panel.csv", "with", directory, repeats=2)

    (small_time, _), (time, peak) = measure_report(100_000), measure_report(1_000_000)
    codes = inputs.simulate_careers(5000)
    peers = {
        "TraMineR": bench.time_traminer(codes, {"om": 'seqdist(seqs, "OM", sm=sm, indel=1)[1]'}),
        "Sequenzo": bench.time_sequenzo(
            codes, {"om": "len(dist(seqs, 'OM', sm='TRATE', indel=1))"}
        ),
    }
    peer = min(peers, key=lambda name: peers[name]["om"][1])
    job = "`report` on a CSV of 1,000,000 x 72, two `--by`"
    bench.report_ratio(job, time, f"{peer}'s OM of 5,000", peers[peer]["om"][1], 1)
    bench.report_ratio("The same", time, "A tenth of it", small_time, 1 / 12)
    return peak


def benchmark_daily_data(bench):
    """The careers at 365 positions are the daily ones, seen every tenth day."""
    for spells in (7, 20):
        days = inputs.simulate_careers(
            1000, 3650, mean_spell_length=3650 / (spells - 1), seed=spells
        )
        fine, coarse = lc.from_wide(days), lc.from_wide(days[:, ::10])
        for name, measure in (("OM", build_om(coarse)), ("LCS", lc.measures.LCS())):
            d, time = measure_time(lambda s=fine, m=measure: lc.distances(s, m), 1)
            _, peer_time = measure_time(lambda s=coarse, m=measure: lc.distances(s, m), 1)
            threshold, alignment._MIN_RUN_LENGTH_POSITIONS = (
                alignment._MIN_RUN_LENGTH_POSITIONS,
                np.inf,
            )
            expected = lc.distances(fine[:60], measure)
            alignment._MIN_RUN_LENGTH_POSITIONS = threshold
            job = f"{name} of 1,000 careers of 3,650 days and {spells} spells"
            equal = are_close(d[:60].to_numpy(), expected.to_numpy())
            bench.report_ratio(
                job, time, "At 365 positions", peer_time, 1 / 15 * (name == "OM"), equal=equal
            )


def benchmark_workers(bench):
    from distributed import Client, LocalCluster

    seqs = lc.from_wide(inputs.simulate_distinct_careers(10_000))
    measure = build_om(seqs)
    expected, peer_time = measure_time(lambda: lc.distances(seqs, measure, threads=1), 1)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        d, time = measure_time(lambda: lc.distances(seqs, measure, client=client), 2)
    equal = np.array_equal(d.store.values, expected.store.values)
    bench.report_ratio(
        "OM of 10,000 on two workers", time, "One thread", peer_time, 1.6, equal=equal
    )


def benchmark_sampling(bench):
    codes = inputs.simulate_distinct_careers(10_000)
    seqs = lc.from_wide(codes).with_covariates(inputs.simulate_covariates(codes))
    d, counts = lc.distances(seqs, build_om(seqs)), range(2, 11)
    full, sampled = lc.cluster.solutions(d), lc.cluster.clara(seqs, d.measure)
    gap = max(compute_loss(sampled[k]) / compute_loss(full[k]) - 1 for k in counts)
    bench.report_check(
        "On 10,000 sequences and k = 2 to 10, CLARA's distance to the medoids is at most "
        f"{gap:.2%} above PAM's; the limit is 2%.",
        gap <= 0.02,
    )
    exact = lc.discrepancy.anova(d, "x0", permutations=0).r2
    runs = [lc.discrepancy.anova(d, "x0", permutations=0, exact=False, seed=s) for s in range(200)]
    coverage = np.mean([abs(run.r2 - exact) < 1.96 * run.std_errors["r2"] for run in runs])
    bench.report_check(
        f"Of 200 sampled 95% intervals for R², {coverage:.1%} cover it.", 0.91 <= coverage <= 0.99
    )
    types = [full[k] for k in (2, 4, 7, 10)]
    exact = lc.cluster.quality(d, types).table
    runs = [lc.cluster.quality(d, types, exact=False, seed=seed) for seed in range(25)]
    coverage = np.mean([(run.table - exact).abs() < 1.96 * run.std_errors for run in runs])
    bench.report_check(
        f"For the quality indices, {coverage:.1%} of 800 do.", 0.9 <= coverage <= 0.99
    )
