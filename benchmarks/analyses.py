"""Typologies, discrepancy analysis and descriptions."""

import io

import inputs
import kmedoids
import numpy as np
from harness import THREADS, are_close, measure_time
from scipy.cluster import hierarchy

import lifecourse as lc


def benchmark_typologies(bench):
    bench.print_heading("Typologies of 10,000 distinct sequences")
    codes = inputs.simulate_distinct_careers(10_000)
    seqs = lc.from_wide(codes)
    costs = lc.costs.transition_rates(seqs)
    d = lc.distances(seqs, lc.measures.OM(costs, indel=1))
    condensed, square = d.to_condensed(), d.to_numpy()
    jobs = {
        "pam": f"sq.KMedoids(d, 6, threads={THREADS}, verbose=False)",
        "tree": "(ward := sq.Cluster(d, np.arange(len(d)), 'ward_d2')).linkage_matrix",
        "quality": "sq.ClusterQuality(ward, 10).scores['ASW']",
    }
    sequenzo_results = bench.time_sequenzo(codes, jobs, square, timeout=45)

    tree, time = measure_time(lambda: lc.cluster.hierarchical(d, threads=THREADS))
    linkage, peer_time = measure_time(lambda: hierarchy.linkage(condensed, "ward"), 1)
    # Tie-breaking changes the heights, but not the sum of their squares.
    bench.report_ratio(
        "Ward",
        time,
        "SciPy",
        peer_time,
        2,
        equal=are_close((tree.heights**2).sum(), (linkage[:, 2] ** 2).sum()),
    )

    types, time = measure_time(lambda: lc.cluster.pam(d, 6, threads=THREADS))
    loss = types.table["weight"] @ types.table["mean_distance"]
    peer_result, peer_time = measure_time(
        lambda: kmedoids.fasterpam(square, 6, random_state=0, n_cpu=THREADS)
    )
    losses = {"kmedoids": (peer_result.loss, peer_time)}
    if "pam" in sequenzo_results:
        losses["Sequenzo"] = (
            square[np.unique(sequenzo_results["pam"][0]).astype(int) - 1].min(axis=0).sum(),
            sequenzo_results["pam"][1],
        )
    for peer, (their_loss, peer_time) in losses.items():
        bench.report_ratio(
            f"PAM, k = 6 (loss {loss / their_loss - 1:+.2%})",
            time,
            peer,
            peer_time,
            2,
            equal=loss <= 1.005 * their_loss,
        )

    def time_indices(d, peer_result):
        linkage = peer_result["tree"][0].reshape(-1, 4)
        cuts = {k: hierarchy.fcluster(linkage, k, "maxclust") for k in range(2, 11)}
        return measure_time(
            lambda: lc.cluster.quality(d, cuts, threads=THREADS).table["silhouette"]
        )

    # Sequenzo needs minutes at this size, so it is stopped, and results are compared on fewer.
    small_results = bench.time_sequenzo(codes[:1500], jobs, square[:1500, :1500])
    widths, time = time_indices(d[:1500], small_results)
    is_equal = are_close(widths, small_results["quality"][0], 1e-6)
    bench.report_ratio(
        "All indices, k = 2 to 10, of 1,500",
        time,
        "Sequenzo",
        small_results["quality"][1],
        5,
        equal=is_equal,
    )
    peer, peer_time = (
        ("Sequenzo", sequenzo_results["quality"][1])
        if "quality" in sequenzo_results
        else ("Sequenzo, stopped", 30)
    )
    bench.report_ratio(
        "All indices, k = 2 to 10",
        time_indices(d, sequenzo_results)[1],
        peer,
        peer_time,
        5,
        equal=is_equal,
    )


def benchmark_discrepancy(bench):
    bench.print_heading("Discrepancy analysis of 2,000 sequences")
    codes = inputs.simulate_distinct_careers(2000)
    x, terms = inputs.simulate_covariates(codes), "x0 + x1 + x2 + x3 + x4 + x5"
    seqs = lc.from_wide(codes).with_covariates(x)
    d = lc.distances(seqs, lc.measures.LCS())
    jobs = {
        "ANOVA, 1,000 permutations": (
            5,
            lambda: lc.discrepancy.anova(d, "x0").r2,
            "dissassoc(d, x$x0, R=1000)$stat$t0[3]",
        ),
        "Multi-factor, 100 permutations": (
            20,
            lambda: lc.discrepancy.multifactor(d, terms, permutations=100).table["r2"],
            f"dissmfacw(d ~ {terms}, x, R=100)$mfac$PseudoR2",
        ),
        "Over time": (
            20,
            lambda: lc.discrepancy.over_time(seqs, "x0").table["r2"],
            'seqdiff(seqs, x$x0)$stat[, "Pseudo R2"]',
        ),
        "Tree, 1,000 permutations": (
            5,
            lambda: lc.trees.discrepancy(d, terms, max_depth=3, alpha=0.002).r2,
            f"disstree(d ~ {terms}, x, R=1000, max.depth=4, pval=0.002)$info$adjustment$stat$t0[3]",
        ),
        "MDS": (10, lambda: lc.cluster.mds(d).coordinates.abs().T, "abs(cmdscale(d))"),
    }
    peer_results = bench.time_traminer(codes, {name: job[2] for name, job in jobs.items()}, x)
    for name, (target, work, _) in jobs.items():
        result, time = measure_time(work)
        bench.report_ratio(
            name,
            time,
            "R",
            peer_results[name][1],
            target,
            equal=are_close(result, peer_results[name][0], 1e-7),
        )


def benchmark_descriptions(bench):
    bench.print_heading("Descriptions and plots")
    codes = inputs.simulate_careers(20_000)
    indicator_names = "dlgth visited trans entr meand dustd nsubs volat cplx turb"
    job = f'as.matrix(seqindic(seqs, strsplit("{indicator_names}", " ")[[1]]))'
    result, peer_time = bench.time_traminer(codes, {"indicators": job})["indicators"]
    seqs = lc.from_wide(codes)
    table, time = measure_time(lambda: lc.describe.indicators(seqs))
    columns = [
        "spells",
        "states_visited",
        "transitions",
        "entropy",
        "mean_duration",
        "std_duration",
        "subsequences",
        "volatility",
        "complexity",
        "turbulence",
    ]
    bench.report_ratio(
        "Indicators of 20,000",
        time,
        "TraMineR",
        peer_time,
        50,
        equal=are_close(table[columns].T, result),
    )

    def measure_pdf_bytes(seqs):
        lc.plot.index(seqs).savefig(buffer := io.BytesIO(), format="pdf")
        return len(buffer.getvalue())

    small, large = (
        lc.from_wide(inputs.simulate_careers(person_count)) for person_count in (10_000, 1_000_000)
    )
    byte_count, time = measure_time(lambda: measure_pdf_bytes(large))
    bench.report_ratio(
        "Index plot of 1,000,000, as PDF",
        time,
        "The same of 10,000",
        measure_time(lambda: measure_pdf_bytes(small))[1],
        0.1,
    )
    bench.report_check(
        f"That PDF takes {byte_count / 1e6:.2f} MB; the limit is 2.", byte_count < 2e6
    )
