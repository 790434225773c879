"""Costs equal those of TraMineR, SADI and SQ."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse import costs
from tests import reference
from tests.helpers import build_symmetric_table, from_letters
from tests.reference import assert_close, load_reference

SCHEMES = {
    "constant": lambda seqs: costs.constant(seqs, 3),
    "rates": costs.transition_rates,
    "rates_lag": lambda seqs: costs.transition_rates(seqs, lag=3),
    "future": costs.future,
    "future_lag": lambda seqs: costs.future(seqs, lag=2),
    "inverse": costs.inverse_frequency,
    "log_inverse": lambda seqs: costs.inverse_frequency(seqs, log=True),
    "both": costs.rates_by_time,
    "previous": lambda seqs: costs.rates_by_time(seqs, around="previous"),
    "next": lambda seqs: costs.rates_by_time(seqs, around="next"),
}


@pytest.mark.parametrize("name", SCHEMES)
@pytest.mark.parametrize("data", reference.SETS)
def test_scheme_equals_traminer(data, name):
    actual, expected = SCHEMES[name](reference.load_sequences(data)), load_reference("costs")[data]
    assert_close(actual.substitution, np.reshape(expected[name], actual.substitution.shape))
    if "inverse" in name:
        assert_close(actual.indel, expected[f"{name}_indel"])


def test_features_equal_traminer():
    level = pd.Categorical(["high", "low", "mid", "low"], ["low", "mid", "high"], ordered=True)
    table = pd.DataFrame(
        {"hours": [40, 20, 0, None], "paid": ["yes", "yes", "no", "no"], "level": level},
        reference.STATES,
    )
    assert_close(
        costs.features(table, weights={"hours": 2}).substitution,
        load_reference("costs")["features"],
    )


def test_transition_rates_equal_published_values(mvad):
    published = [
        1.9700776, 1.9872309, 1.9931849, 1.9517261, 1.9826568, 1.9958433, 1.9853597, 1.9909175,
        1.9818405, 1.9938491, 1.9594979, 1.9923502, 1.9994882, 1.9780799, 1.9966564,
    ]  # fmt: skip
    table = costs.transition_rates(mvad).substitution
    assert table.index.tolist() == ["EM", "FE", "HE", "JL", "SC", "TR"]
    assert_close(table, build_symmetric_table(mvad.states, published), 1e-7)
    assert table.equals(table.T)
    assert_close(costs.constant(mvad).substitution, 2 - 2 * np.eye(6))


SADI_MATRICES = {  # the lower triangles of Halpin's sdmksubs, in millionths
    "t2s": (
        "984052 993890 996925 992596 994020 991738 980247 996278 1000000 997689 975865 981931 "
        "998272 993079 986267"
    ),
    "t2sn": (
        "585479 543232 943856 838559 896696 852608 603534 940965 1000000 970311 616189 778232 "
        "934487 920191 820560"
    ),
    "t2s12": (
        "860559 934091 950576 942987 944887 893054 798654 959377 1000000 984922 847346 945748 "
        "987608 981814 917131"
    ),
    "pct": (
        "972196 1000000 988426 978839 965415 980826 964312 965897 987852 965351 939374 930533 "
        "966216 940102 931128"
    ),
    "relres": (
        "396806 551196 650284 741416 817732 899425 607826 699777 799455 939101 702943 778572 "
        "875322 1000000 900830"
    ),
    "pearson": (
        "968650 976583 996410 959897 985809 996352 954173 983844 1000000 990293 920712 948272 "
        "976836 964371 952687"
    ),
    "chisq": (
        "609427 712352 821860 795620 894038 961565 726071 837062 915305 979582 757036 856018 "
        "941340 1000000 942290"
    ),
}


def test_mvad_counts_equal_sadi(mvad_72):
    assert len(mvad_72.distinct) == 557
    assert lc.describe.transition_counts(mvad_72).loc["EM"].tolist() == [
        22039,
        115,
        56,
        39,
        58,
        146,
    ]
    assert lc.describe.transition_counts(mvad_72, lag=12).loc["JL"].tolist() == [
        900,
        233,
        45,
        66,
        229,
        1900,
    ]


@pytest.mark.parametrize("name", SADI_MATRICES)
def test_matrix_equals_sadi(sadi_costs, name):
    assert_close(
        sadi_costs[name].substitution,
        build_symmetric_table(range(6), np.array(SADI_MATRICES[name].split(), float) / 1e6),
        1e-6,
    )


def test_correlations_equal_sadi(mvad_72, sadi_costs):
    with_diagonal = costs.correlation(sadi_costs, diagonal=True)
    assert_close(
        with_diagonal["flat"],
        [1, 0.7071, 0.9999, 0.9458, 0.9938, 0.9992, 0.9331, 0.9992, 0.9722],
        1e-4,
    )
    assert_close(
        with_diagonal["chisq"],
        [0.9722, 0.6425, 0.9737, 0.9806, 0.9829, 0.9689, 0.9889, 0.9746, 1],
        1e-4,
    )
    without_diagonal = costs.correlation(sadi_costs)
    assert_close(
        without_diagonal["relres"],
        [np.nan, -0.1285, 0.3442, 0.7004, 0.5434, -0.3987, 1, 0.1378, 0.9709],
        1e-4,
    )
    by_margin = costs.correlation(
        {by: costs.profiles(mvad_72, by=by) for by in ("row", "column", "both")}, diagonal=True
    )
    assert_close(by_margin.to_numpy()[np.triu_indices(3, 1)], [0.999732, 0.999932, 0.999934], 1e-6)
    assert costs.profiles(mvad_72, "chi_square").substitution.max().max() == pytest.approx(
        0.020030872, abs=1e-9
    )


def test_sq_costs_equal_hand_calculation():
    seqs = from_letters(
        "1155", "5112"
    )  # of six transitions, 1 to 5, 5 to 1 and 1 to 2 occur once each
    assert costs.state_values(seqs).substitution.loc["1", "5"] == 4
    assert costs.linear(seqs).substitution.loc["1", "5"] == 2
    actual = [
        costs.joint_rates(seqs, cost=kind).substitution.loc["1", "2"]
        for kind in ("mean", "min", "max")
    ]
    assert_close(actual, [2 - 1 / 6, 2 - 2 / 6, 2])


def test_inverse_frequency_uses_weights():
    assert_close(
        costs.inverse_frequency(from_letters("AA", "BB", weights=[3, 1])).indel, [4 / 3, 4]
    )
