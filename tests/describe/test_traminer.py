"""Descriptive statistics against stored results of TraMineR."""

import numpy as np
import pytest

import lifecourse as lc
from lifecourse import describe
from tests import reference
from tests.reference import assert_close, load_reference

# The name of the reference data, and the value of `missing`.
CASES = {"even": ("even", False), "skipped": ("ragged", False), "counted": ("gaps", True)}
INDICATORS = {
    "Lgth": "length", "NonM": "observed", "Dlgth": "spells", "Visited": "states_visited",
    "Trans": "transitions", "Entr": "entropy", "MeanD": "mean_duration", "Dustd": "std_duration",
    "Nsubs": "subsequences", "Volat": "volatility", "Cplx": "complexity", "Turb": "turbulence",
    "Turbn": "turbulence_normalized",
}  # fmt: skip
ORDER = ["b", "a", "d", "c"]


def bind_order(function, order):
    return lambda seqs, missing: function(
        seqs, [*order, lc.MISSING] if missing else order, missing=missing
    )


STATISTICS = {
    "time_in_states": describe.time_in_states,
    "distribution": describe.distribution,
    "entropy": lambda seqs, **options: describe.entropy(seqs, **options)["entropy"],
    "rates": lambda seqs, **options: describe.transition_rates(seqs, lag=2, **options),
    "counts_by_position": lambda seqs, **options: describe.transition_counts(
        seqs, by_position=True, **options
    ),
    "success": lambda seqs, **options: describe.success(seqs, "b", power=1.5, **options),
    "degradation": bind_order(describe.degradation, ORDER),
    "insecurity": bind_order(describe.insecurity, ORDER),
    "precarity": bind_order(describe.precarity, ORDER),
    "insecurity_level": bind_order(describe.insecurity, ["b", ("a", "d"), "c"]),
}


@pytest.mark.parametrize("name", STATISTICS)
@pytest.mark.parametrize("case", CASES)
def test_statistic_equals_traminer(case, name):
    data_name, missing = CASES[case]
    actual = STATISTICS[name](reference.load_sequences(data_name), missing=missing)
    expected = np.array(load_reference("descriptions")[case][name], float)
    assert_close(actual, expected.reshape(actual.shape))


@pytest.mark.parametrize("case", CASES)
def test_indicators_modes_and_mean_times_equal_traminer(case):
    data_name, missing = CASES[case]
    seqs = reference.load_sequences(data_name)
    expected = load_reference("descriptions")[case]
    table = describe.indicators(seqs, missing=missing)
    for r_name, column in INDICATORS.items():
        assert_close(table[column], expected["indicators"][r_name])
    assert_close(
        describe.modal(seqs, missing=missing)["share"],
        np.reshape(expected["modal_share"], (11, -1)).max(axis=1),
    )
    assert_close(
        describe.mean_time(seqs, missing=missing).iloc[:, :2],
        np.array(expected["mean_time"])[:, [0, 2]],
    )
    unweighted = describe.mean_time(seqs.with_weights(None), missing=missing)
    assert_close(unweighted, np.array(expected["mean_time_unweighted"])[:, [0, 2, 3]])


def test_frequencies_and_association_equal_traminer(mvad):
    assert_close(
        describe.frequencies(mvad.with_weights("weight"), top=10)["weight"],
        load_reference("descriptions")["top"],
    )
    channels = lc.Channels(
        {name: reference.load_sequences(name).with_weights(None) for name in ("even", "ragged")}
    )
    actual = describe.state_association(channels).iloc[0]
    expected = load_reference("descriptions")["association"]
    assert_close(actual, [expected["v"], expected["LRT"]])
