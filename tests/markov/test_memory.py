"""Each fit raises `LimitError` before the step whose memory need exceeds the budget."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import markov
from lifecourse.markov import _model_selection
from lifecourse.markov._chain import mixture_em, mtd, sequence_counts
from lifecourse.markov._em import EMDriver
from lifecourse.markov._inference import homogeneity
from tests.helpers import simulate_careers

MINIMAL_BUDGET = "1 MB"  # below the size of the process, so that any large step exceeds it


def forbid_call(monkeypatch, target, name):
    monkeypatch.setattr(target, name, lambda *_, **__: pytest.fail(f"{name} was called"))


def make_random_sequences(row_count, length, state_count):
    return lc.from_wide(np.random.default_rng(0).integers(state_count, size=(row_count, length)))


def test_mtd_checks_its_matrices_before_counting(monkeypatch):
    seqs = make_random_sequences(40, 30, 200)
    forbid_call(monkeypatch, mtd, "count_contexts")
    with lc.memory_budget(MINIMAL_BUDGET), pytest.raises(lc.LimitError, match="from 10 starts"):
        markov.mtd(seqs, order=10, by_lag=True)


def test_mixture_checks_its_parameters_before_counting_by_sequence(monkeypatch):
    forbid_call(monkeypatch, mixture_em, "count_transitions_by_sequence")
    with pytest.raises(lc.LimitError, match="Lower starts="):
        markov.mixture(lc.from_wide(simulate_careers(20, 5)), 2, starts=10**11)


def test_mixture_checks_the_matrix_of_counts_by_sequence(monkeypatch):
    seqs = make_random_sequences(15_000, 100, 10)
    forbid_call(monkeypatch, sequence_counts, "run_blocks")
    with lc.memory_budget(MINIMAL_BUDGET), pytest.raises(lc.LimitError, match="15,000 distinct"):
        markov.mixture(seqs, 2)


def test_memory_estimate_of_long_spells_depends_on_the_spell_count():
    seqs = lc.from_wide(simulate_careers(15_000, 100, 10, stay_probability=0.95))
    with lc.memory_budget(MINIMAL_BUDGET):
        assert markov.mixture(seqs, 2, starts=1, max_iterations=0).people == 15_000


@pytest.mark.parametrize("options", [{}, {"states": 1}], ids=["chains", "hmms"])
def test_mixtures_check_their_memberships_before_em(monkeypatch, options):
    seqs = make_random_sequences(5000, 8, 4)
    fit = markov.hmm_mixture if options else markov.mixture
    forbid_call(monkeypatch, EMDriver, "run")
    with lc.memory_budget(MINIMAL_BUDGET), pytest.raises(lc.LimitError, match="memberships"):
        fit(seqs, 400, **options)


def test_hmm_checks_its_expected_counts_before_em(monkeypatch):
    forbid_call(monkeypatch, EMDriver, "run")
    with lc.memory_budget(MINIMAL_BUDGET), pytest.raises(lc.LimitError, match="states="):
        markov.hmm(make_random_sequences(20, 5, 3), states=400)


def test_orders_checks_the_highest_order_first(monkeypatch):
    seqs = make_random_sequences(1000, 40, 20)
    forbid_call(monkeypatch, _model_selection, "build_chain")
    with lc.memory_budget(MINIMAL_BUDGET), pytest.raises(lc.LimitError, match="histories"):
        markov.orders(seqs, max_order=5)


def test_time_homogeneity_checks_its_segments_before_counting(monkeypatch):
    seqs = make_random_sequences(10_000, 41, 2).with_weights(np.arange(10_000) + 1)
    forbid_call(monkeypatch, homogeneity, "count_contexts")
    with lc.memory_budget(MINIMAL_BUDGET), pytest.raises(lc.LimitError, match="Lower periods="):
        markov.time_homogeneity(seqs, periods=20)
