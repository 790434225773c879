"""Markov chains, hidden Markov models and their mixtures."""

import inputs
import numpy as np
from harness import THREADS, are_close, format_seconds, measure_time
from hmmlearn.hmm import CategoricalHMM

import lifecourse as lc

ITERATIONS = 10


def benchmark_markov(bench):
    bench.print_heading("Markov models of 10,000 distinct sequences of length 72")
    codes = inputs.simulate_distinct_careers(10_000)
    for states in (4, 8):
        benchmark_hmm(bench, codes, states)
    benchmark_hmm_mixture(bench, codes)
    benchmark_mixtures(bench, codes[:40])  # Sequenzo takes seconds for these
    benchmark_chains(bench, codes)


def build_em_options(count):
    return {"starts": 1, "max_iterations": count, "tolerance": 0, "threads": THREADS}


def fit_hmmlearn(codes, initial, transitions, emissions):
    peer = CategoricalHMM(
        len(initial), n_iter=ITERATIONS, tol=-1, init_params="", implementation="scaling"
    )
    peer.startprob_, peer.transmat_, peer.emissionprob_ = initial, transitions, emissions
    return peer.fit(codes.reshape(-1, 1), [72] * len(codes))


def benchmark_hmm(bench, codes, states):
    draw = np.random.default_rng(0).dirichlet
    guess = {
        "initial": draw(np.ones(states)),
        "transitions": draw(np.ones(states), states),
        "emissions": draw(np.ones(6), states),
    }
    seqs = lc.from_wide(codes)
    column = codes.reshape(-1, 1)
    lengths = [72] * len(codes)
    model, time = measure_time(
        lambda: lc.markov.hmm(seqs, states=states, guess=guess, **build_em_options(ITERATIONS))
    )
    peer, peer_time = measure_time(lambda: fit_hmmlearn(codes, *guess.values()), 1)
    is_equal = are_close(model.transitions, peer.transmat_) and are_close(
        model.emissions, peer.emissionprob_
    )
    job = f"An EM iteration, {states} hidden states"
    bench.report_ratio(
        job, time / ITERATIONS, "hmmlearn", peer_time / ITERATIONS, 10, equal=is_equal
    )

    posterior, time = measure_time(lambda: model.posterior(seqs, threads=THREADS))
    expected, peer_time = measure_time(lambda: peer.predict_proba(column, lengths), 1)
    bench.report_ratio(
        "Posterior", time, "hmmlearn", peer_time, 2, equal=are_close(posterior, expected, 1e-8)
    )

    paths, time = measure_time(lambda: model.paths(seqs, threads=THREADS).codes)
    (best, _), peer_time = measure_time(lambda: peer.decode(column, lengths), 1)
    # Paths can tie, so it is their probability that must agree.
    terms = (
        peer.startprob_[paths[:, 0]],
        peer.transmat_[paths[:, :-1], paths[:, 1:]],
        peer.emissionprob_[paths, codes],
    )
    is_equal = are_close(sum(np.log(term).sum() for term in terms), best)
    bench.report_ratio("Viterbi paths", time, "hmmlearn", peer_time, 2, equal=is_equal)


def benchmark_hmm_mixture(bench, codes):
    """For hmmlearn, a mixture is one model whose hidden states form blocks."""
    seqs = lc.from_wide(codes)
    start = lc.markov.hmm_mixture(seqs, 3, states=4, **build_em_options(0))
    tables = (*start._process.flattened(), start.emissions.to_numpy())
    model, time = measure_time(
        lambda: lc.markov.hmm_mixture(seqs, 3, states=4, **build_em_options(ITERATIONS))
    )
    peer, peer_time = measure_time(lambda: fit_hmmlearn(codes, *tables), 1)
    is_equal = are_close(model.optima.trace[:ITERATIONS], list(peer.monitor_.history))
    job = "An EM iteration, 3 HMMs of 4 states"
    bench.report_ratio(
        job, time / ITERATIONS, "hmmlearn", peer_time / ITERATIONS, 2, equal=is_equal
    )


def format_sequenzo_model(model):
    """The expression that builds this mixture. A chain is a model that emits its own state."""
    component_count, state_count = model.initial.shape
    emissions = getattr(model, "emissions", np.tile(np.eye(6), (component_count, 1)))
    tables = {
        "initial_probs": model.initial.to_numpy(),
        "transition_probs": model.transitions.to_numpy().reshape(
            component_count, state_count, state_count
        ),
        "emission_probs": np.reshape(emissions, (component_count, state_count, 6)),
    }
    arguments = ", ".join(f"{key}=list(np.array({t.tolist()}))" for key, t in tables.items())
    priors = f"np.array({model.table['share'].tolist()})"
    arguments += f", cluster_probs={priors}"
    return f"sq.build_mhmm(seqs, {component_count}, {state_count}, {arguments})"


def benchmark_mixtures(bench, codes):
    """Sequenzo's first step can lower the likelihood of its start, so the fits diverge.

    What must agree is the likelihood that each program gives to our fitted model.
    """
    seqs = lc.from_wide(codes)
    fits = {
        "3 HMMs of 4 states": lambda count: lc.markov.hmm_mixture(
            seqs, 3, states=4, **build_em_options(count)
        ),
        "3 chains": lambda count: lc.markov.mixture(seqs, 3, **build_em_options(count)),
    }
    for name, fit in fits.items():
        model, time = measure_time(lambda fit=fit: fit(3))
        jobs = {
            "score": f"{format_sequenzo_model(model)}.score()",
            "fit": f"sq.fit_mhmm({format_sequenzo_model(fit(0))}, n_iter=3, tol=0).n_iter",
        }
        peer_results = bench.time_sequenzo(codes, jobs, timeout=60)
        is_equal = (
            are_close(model.log_likelihood, peer_results["score"][0], 1e-6)
            and peer_results["fit"][0] == 3
        )
        job = f"A mixture of {name}, 3 iterations on {len(codes)} sequences"
        bench.report_ratio(job, time, "Sequenzo", peer_results["fit"][1], 20, equal=is_equal)


def benchmark_chains(bench, codes):
    seqs = lc.from_wide(codes)
    rates, peer_time = bench.time_traminer(codes, {"rates": "t(seqtrate(seqs))"})["rates"]
    model, time = measure_time(lambda: lc.markov.chain(seqs))
    is_equal = are_close(model.transitions, rates)
    bench.report_ratio("A first-order chain", time, "TraMineR", peer_time, 2, equal=is_equal)
    large_codes = inputs.simulate_careers(1_000_000)
    sets = [lc.from_wide(large_codes[:count]) for count in (100_000, 1_000_000)]
    for order in (1, 3):
        small_time, large_time = (
            measure_time(lambda s=s, k=order: lc.markov.chain(s, order=k), 2)[1] for s in sets
        )
        bench.report_check(
            f"A chain of order {order} takes {format_seconds(small_time)} for 100,000 "
            f"sequences and {format_seconds(large_time)} for 1,000,000 (at most 12 times as long).",
            large_time <= 12 * small_time,
        )
