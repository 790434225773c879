import numpy as np
import pytest

import lifecourse as lc
from lifecourse import measures as m
from tests import reference
from tests.reference import assert_close, load_reference

COSTS = reference.load_cost_table()
BY_STATE = dict(zip(reference.STATES, [1, 1.3, 0.9, 1.6], strict=True))
PROXIMITY = 1 - COSTS / 2.5
MEASURES = {
    "om": m.OM(COSTS, indel=1.3),
    "om_cheap_indel": m.OM(COSTS, indel=0.8),
    "om_default": m.OM(COSTS),
    "om_by_state": m.OM(COSTS, indel=BY_STATE),
    "om_rates": lambda seqs: m.OM(lc.costs.transition_rates(seqs), indel=1),
    "lcs": m.LCS(),
    "lcp": m.LCP(),
    "reverse_lcp": m.ReverseLCP(),
    "hamming": m.Hamming(),
    "hamming_costs": m.Hamming(COSTS),
    "dynamic_hamming": m.DynamicHamming(),
    "local": m.OMLocal(COSTS, expansion=0.3, context=0.4),
    "local_default": m.OMLocal(COSTS),
    "spell_length": m.OMSpellLength(COSTS, indel=1.3),
    "spell_length_cheap": m.OMSpellLength(COSTS, indel=0.7),
    "spell_length_geometric": m.OMSpellLength(
        COSTS, indel=BY_STATE, link="geometric_mean", power=0.3
    ),
    "spell": m.OMSpell(COSTS, indel=1.3),
    "spell_power": m.OMSpell(COSTS, indel=BY_STATE, power=0.6, expansion=0.2),
    "twed": m.TWED(COSTS, stiffness=0.2, penalty=0.4),
    "transitions": m.OMTransitions(COSTS, indel=1.3, origin_weight=0.4),
    "transitions_previous": m.OMTransitions(
        COSTS, indel=BY_STATE, origin_weight=0.4, previous=True, transition_cost="substitution"
    ),
    "transitions_rate": m.OMTransitions(
        COSTS, indel=1, origin_weight=0.7, transition_cost="rate", repeat_ends=False
    ),
    "transitions_rate_previous": m.OMTransitions(
        COSTS, indel=1, origin_weight=0.7, transition_cost="rate", previous=True
    ),
    "nms": m.NMS(),
    "nms_weights": m.NMS(length_weights=[1, 2, 0.5]),
    "nms_proximity": m.NMS(proximity=PROXIMITY),
    "nmsmst": m.NMSMST(),
    "nmsmst_power": m.NMSMST(power=0.5, length_weights=[1, 2, 0.5]),
    "svr": m.SVRSpell(),
    "svr_power": m.SVRSpell(power=0.5, length_weights=[1, 2, 0.5]),
    "euclidean": m.Euclidean(),
    "euclidean_scaled": m.Euclidean(step=3, scaled=True),
    "euclidean_windows": m.Euclidean(windows=[(1, 4), (3, 11)]),
    "chi_square": m.ChiSquare(),
    "chi_square_scaled": m.ChiSquare(step=3, scaled=True),
    "chi_square_overlap": m.ChiSquare(step=4, overlap=True),
    "chi_square_overall": m.ChiSquare(step=4, reference="overall"),
}
RULES = {
    "none": None,
    "auto": "auto",
    "maxlength": "max_length",
    "gmean": "geometric_mean",
    "maxdist": "max_distance",
    "YujianBo": "yujian_bo",
}


def test_every_stored_measure_is_compared():
    assert load_reference("measures")["even"].keys() == MEASURES.keys()


@pytest.mark.filterwarnings("ignore:The costs break the triangle")
@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("data", reference.SETS)
def test_measure_equals_traminer(data, name):
    seqs, measure = reference.load_sequences(data), MEASURES[name]
    measure = measure(seqs) if callable(measure) else measure
    if "hamming" in name and data == "ragged":
        with pytest.raises(lc.InputError, match="equal length"):
            lc.distances(seqs, measure)
        return
    for rule, expected in load_reference("measures")[data][name].items():
        d = lc.distances(seqs, measure, normalize=RULES[rule])
        # TraMineR's geometric mean can fall below 0; ours stops there.
        assert_close(d.to_condensed(), np.maximum(expected, 0))
        assert_close(lc.distances(seqs, measure, normalize=RULES[rule], to=seqs), d)


@pytest.mark.filterwarnings("ignore:The costs break the triangle")
@pytest.mark.parametrize(
    ("name", "columns", "weights"),
    [("mvad", "Sep.93:Jun.99", "weight"), ("biofam", "a15:a30", "wp00tbgs")],
)
def test_optimal_matching_of_real_data(name, columns, weights):
    seqs = lc.from_wide(getattr(lc.datasets, name)(), columns, id="id", weights=weights)
    matrix = lc.distances(seqs, m.OM(lc.costs.transition_rates(seqs), indel=1)).to_numpy()
    assert_close(matrix[:10], load_reference("matching")[name]["first_rows"])
    assert_close(matrix.mean(axis=1), load_reference("matching")[name]["row_means"])


def test_summed_costs():
    first = reference.load_sequences("even")
    second = lc.from_wide(load_reference("inputs")["tables"]["even"][::-1])
    channels, flat = lc.Channels({"x": first, "y": second}), lc.costs.constant(second, 1)
    for name, measures in {
        "summed_om": {"x": m.OM(COSTS, indel=1.3), "y": m.OM(flat, indel=0.5)},
        "summed_hamming": {"x": m.Hamming(COSTS), "y": m.Hamming()},
    }.items():
        d = lc.distances(channels, m.SummedCosts(measures, weights={"y": 2.5}))
        assert_close(d.to_condensed(), load_reference("matching")[name])
