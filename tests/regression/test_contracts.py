"""Row order, labels and the meaning of weights, for each public function."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse.regression import linear, logit
from tests.helpers import simulate_careers

MODELS = {
    "linear": lambda seqs, table: linear(seqs, table["y"], "g + x"),
    "logit": lambda seqs, table: logit(seqs, table["y"] % 3, "g + x"),
}


def fit_model(name, table, **options):
    """The outcome comes in another order than the rows, so that only ids can join them."""
    return MODELS[name](lc.from_wide(table, range(3), **options), table[::-1])


def assert_models_equal(one, other):
    pd.testing.assert_frame_equal(one.table, other.table, rtol=1e-7)
    assert one.people == other.people


def test_every_public_function_is_covered():
    assert MODELS.keys() == {name for name in lc.regression.__all__ if name.islower()}


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=4)
@given(seed=st.integers(0, 999))
def test_invariant_to_row_order_weight_scale_and_frequencies(name, seed):
    generator = np.random.default_rng(seed)
    columns = {column: generator.integers(9, size=150) for column in "xyw"}
    table = pd.DataFrame(simulate_careers(150, 3)).assign(
        **columns, g=generator.choice([*"ab"], 150)
    )
    repeated = table.loc[table.index.repeat(table["w"])].reset_index(drop=True)
    assert_models_equal(
        fit_model(name, table, weights="w", frequency_weights=True), fit_model(name, repeated)
    )
    expected, permuted = (
        fit_model(name, table, weights="w"),
        table.sample(frac=1, random_state=seed),
    )
    assert fit_model(name, permuted, weights="w").table.equals(expected.table)
    assert_models_equal(fit_model(name, table.assign(w=table["w"] / 7), weights="w"), expected)
