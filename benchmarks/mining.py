"""Frequent and discriminant patterns of events."""

from dataclasses import replace

import inputs
import numpy as np
import pandas as pd
from harness import THREADS, are_close, measure_time

import lifecourse as lc

CASES = {  # each gives about 10,000 patterns
    "state events": ("state", 34, None),
    "state events, gap of at most 24": ("state", 22, 24),
    "transitions": ("transition", 26, None),
}
PREPARE = """
types <- c("state", "transition")
events <- sapply(types, function(k) seqecreate(seqs, tevent = k), simplify = FALSE)
few <- seqefsub(events$state, min.support = 300)
group <- factor(as.integer(seqs[[31]]) %% 3)
"""


def benchmark_mining(bench):
    bench.print_heading("Event patterns in 10,000 sequences")
    codes = inputs.simulate_careers(10_000)
    seqs = lc.from_wide(codes + 1)
    jobs = {"prepare": PREPARE}
    for name, (event_type, min_count, gap) in CASES.items():
        options = f"min.support = {min_count}, constraint = seqeconstraint(max.gap = {gap or -1})"
        jobs[name] = f"(result <- seqefsub(events${event_type}, {options}))$data$Count"
        jobs[f"{name}, as text"] = 'utf8ToInt(paste(as.character(result$subseq), collapse = " "))'
    jobs["groups"] = "seqecmpgroup(few, group)$data$statistic"
    jobs["counts"] = 'sort(colSums(seqeapplysub(few, method = "count")))'
    jobs["events"] = 'length(seqecreate(seqs, tevent = "transition"))'
    peer_results = bench.time_traminer(codes, jobs)

    for name, (event_type, min_count, gap) in CASES.items():
        events = lc.events.from_states(seqs, event_type)
        patterns, time = measure_time(
            lambda e=events, n=min_count, g=gap: mine_patterns(e, min_count=n, max_gap=g)
        )
        texts = "".join(map(chr, peer_results[f"{name}, as text"][0].astype(int))).split()
        counts = pd.Series(peer_results[name][0], texts).to_dict()
        is_equal = patterns.table.set_index("pattern")["count"].to_dict() == counts
        job = f"{len(patterns):,} patterns of {name}"
        bench.report_ratio(job, time, "TraMineR", peer_results[name][1], 20, equal=is_equal)

    frequent_patterns = mine_patterns(lc.events.from_states(seqs, "state"), min_count=300)
    others = {
        "groups": (
            f"{len(frequent_patterns)} patterns by group",
            lambda: lc.events.discriminant(frequent_patterns, (codes[:, 30] + 1) % 3).table[
                "chi_square"
            ],
        ),
        "counts": (
            f"{len(frequent_patterns)} patterns by person",
            lambda: np.sort(frequent_patterns.by_person("count").sum()),
        ),
        "events": ("Events from states", lambda: len(lc.events.from_states(replace(seqs)))),
    }
    for name, (job, work) in others.items():
        result, time = measure_time(work)
        bench.report_ratio(
            job,
            time,
            "TraMineR",
            peer_results[name][1],
            5,
            equal=are_close(result, peer_results[name][0]),
        )

    for gap in (None, 24):
        times = []
        for person_count in (100_000, 1_000_000):
            events = lc.events.from_states(
                lc.from_wide(inputs.simulate_careers(person_count)), "state"
            )
            times.append(
                measure_time(
                    lambda e=events, g=gap: mine_patterns(e, min_support=0.003, max_gap=g), 1
                )[1]
            )
        job = "1,000,000 sequences" + (f", gap of at most {gap}" if gap else "")
        bench.report_ratio(job, times[1], "Ten times 100,000", 10 * times[0], 0.75)


def mine_patterns(events, **options):
    """Mine a copy, so that finding the distinct sequences is timed too."""
    return lc.events.frequent(replace(events), threads=THREADS, **options)
