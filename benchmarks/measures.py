"""Distances, from `Sequences` to the full matrix, in float64, which is what the peers return."""

import dataclasses

import inputs
import numpy as np
from harness import THREADS, are_close, format_seconds, measure_time
from rapidfuzz import distance, process

import lifecourse as lc
from lifecourse import measures as m
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.runtime.simd import allocate_workspace, load, maximum, store

# Ours from the costs; the arguments of TraMineR and Sequenzo; rapidfuzz's scorer, if it has one.
MEASURES = {
    "OM": (lambda c: m.OM(c, indel=1), '"OM", sm=sm, indel=1', None),
    "OM, constant": (
        lambda c: m.OM(1 * (c.substitution > 0), indel=1),
        '"OM", sm=1*(sm>0), indel=1',
        distance.Levenshtein,
    ),
    "LCS": (lambda c: m.LCS(), '"LCS"', distance.Indel),
    "LCP": (lambda c: m.LCP(), '"LCP"', None),
    "ReverseLCP": (lambda c: m.ReverseLCP(), '"RLCP"', None),
    "Hamming": (lambda c: m.Hamming(), '"HAM"', distance.Hamming),
    "Hamming, costs": (m.Hamming, '"HAM", sm=sm', None),
    "OMLocal": (lambda c: m.OMLocal(c, expansion=0.25), '"OMloc", sm=sm, expcost=0.25', None),
    "OMSpellLength": (lambda c: m.OMSpellLength(c, indel=1), '"OMslen", sm=sm, indel=1', None),
    "OMSpell": (lambda c: m.OMSpell(c, indel=1), '"OMspell", sm=sm, indel=1', None),
    "OMTransitions": (
        lambda c: m.OMTransitions(c, indel=1, origin_weight=0.5),
        '"OMstran", sm=sm, indel=1, otto=0.5',
        None,
    ),
    "TWED": (lambda c: m.TWED(c, stiffness=0.5), '"TWED", sm=sm, nu=0.5', None),
    "NMS": (lambda c: m.NMS(), '"NMS"', None),
    "NMSMST": (lambda c: m.NMSMST(), '"NMSMST"', None),
    "SVRSpell": (lambda c: m.SVRSpell(), '"SVRspell"', None),
    "ChiSquare": (lambda c: m.ChiSquare(), '"CHI2"', None),
    "Euclidean": (lambda c: m.Euclidean(step=4), '"EUCLID", step=4', None),
    "DynamicHamming": (lambda c: m.DynamicHamming(), '"DHD"', None),
}


def compare_with_peers(bench, label, codes, names, targets):
    """Sequenzo counts as a peer only where it gives TraMineR's matrix."""
    seqs = lc.from_wide(codes)
    costs = lc.costs.transition_rates(seqs)
    traminer_results = bench.time_traminer(
        codes, {name: f"seqdist(seqs, {MEASURES[name][1]})" for name in names}
    )
    setup = {"sm": f"np.array({costs.substitution.to_numpy().tolist()})"}
    jobs = {name: f"dist(seqs, {MEASURES[name][1]})" for name in names if name != "DynamicHamming"}
    sequenzo_results = bench.time_sequenzo(codes, setup | jobs)
    for name in names:
        build_measure, _, scorer = MEASURES[name]

        def compute_distances(measure=build_measure(costs)):  # noqa: B008
            fresh = dataclasses.replace(seqs)  # so that finding the distinct sequences is timed
            return lc.distances(fresh, measure, threads=THREADS)

        # Peers return the square matrix. No method here needs it, so its time is shown apart.
        _, time = measure_time(compute_distances)
        matrix, square_time = measure_time(lambda: compute_distances().to_numpy())
        job = f"{name}{label} ({format_seconds(square_time)} as a square)"
        equal = are_close(matrix, traminer_results[name][0])
        bench.report_ratio(
            job, time, "TraMineR", traminer_results[name][1], targets[0], equal=equal
        )
        peers = (
            {"Sequenzo": sequenzo_results[name]}
            if name in sequenzo_results
            and are_close(sequenzo_results[name][0], traminer_results[name][0], 1e-6)
            else {}
        )
        if scorer:
            texts = [bytes(row + 65).decode() for row in codes]
            peers["rapidfuzz"] = measure_time(
                lambda t=texts, s=scorer: process.cdist(
                    t, t, scorer=s.distance, workers=THREADS, dtype=float
                )
            )
        if peers:
            peer = min(peers, key=lambda key: peers[key][1])
            bench.report_ratio(
                "",
                time,
                peer,
                peers[peer][1],
                targets[1],
                equal=are_close(matrix, peers[peer][0], 1e-6),
            )
    return square_time, len(seqs.distinct)


@kernel
def _run_recurrence_in_registers(buffer, rounds):
    """The recurrence's addition and two maxima, in six independent chains with no memory."""
    a = load(buffer, 0)
    b = load(buffer, 1)
    c = load(buffer, 2)
    d = load(buffer, 3)
    e = load(buffer, 4)
    f = load(buffer, 5)
    gain = load(buffer, 6)
    up = load(buffer, 7)
    left = load(buffer, 8)
    for _ in range(rounds):
        a = maximum(maximum(a + gain, up), left)
        b = maximum(maximum(b + gain, up), left)
        c = maximum(maximum(c + gain, up), left)
        d = maximum(maximum(d + gain, up), left)
        e = maximum(maximum(e + gain, up), left)
        f = maximum(maximum(f + gain, up), left)
    store(buffer, 0, a + b + c + d + e + f)


def benchmark_optimal_matching(bench):
    bench.print_heading("Optimal matching with transition-rate costs")
    compare_with_peers(
        bench, ", mvad", inputs.load_example_codes("mvad", "Sep.93:Jun.99"), ["OM"], (15, 15)
    )
    for person_count in (2000, 5000):
        time, distinct = compare_with_peers(
            bench,
            f", {person_count:,} x 72",
            inputs.simulate_careers(person_count),
            ["OM"],
            (25, 25),
        )
    rounds = 20_000_000

    def run_recurrence(_):
        _run_recurrence_in_registers(allocate_workspace(9), rounds)

    with lc.thread_limit(THREADS):
        _, elapsed = measure_time(
            lambda: run_blocks(run_recurrence, range(THREADS), description="")
        )
    codes = lc.from_wide(inputs.simulate_careers(5000)).distinct.codes
    computed = 1 - np.mean((codes[1:] != codes[:-1]).argmax(axis=1) // 4 * 4) / 72
    rate = distinct * (distinct - 1) / 2 * 72**2 / time / 1e9
    bench.report_check(
        f"The last run covers {rate:.0f} billion cells a second, from call to square matrix. It "
        f"computes {rate * computed:.0f} billion; shared prefixes give the rest. The processor's "
        "limit, the same three operations on registers alone, is "
        f"{THREADS * rounds * 6 * 8 / elapsed / 1e9:.0f} billion."
    )


def benchmark_measures(bench):
    bench.print_heading(
        "Every measure, short with many duplicates: biofam, 2,000 x 16, 537 distinct"
    )
    compare_with_peers(
        bench, "", inputs.load_example_codes("biofam", "a15:a30"), list(MEASURES), (10, 2)
    )
    bench.print_heading("Every measure, long and distinct: 1,000 x 120 (NMS: 100 x 120)")
    codes = inputs.simulate_careers(1000, 120, mean_spell_length=15)
    compare_with_peers(bench, "", codes, [name for name in MEASURES if name != "NMS"], (10, 2))
    compare_with_peers(bench, "", codes[:100], ["NMS"], (10, 2))
