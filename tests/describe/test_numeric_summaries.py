"""Weighted means and quartiles."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse import describe
from tests.reference import assert_close


def test_averages_equal_pandas_on_repeated_rows():
    table = pd.DataFrame({"t": "A", "x": [3, 1, 4, 1, 5, 9, None], "w": [1, 2, 3, 1, 2, 3, 5]})
    seqs = lc.from_wide(table, ["t"], weights="w", frequency_weights=True)
    x = table["x"].repeat(table["w"]).dropna()
    quartiles = np.quantile(x, [0, 0.25, 0.5, 0.75, 1], method="inverted_cdf")
    assert_close(describe.averages(seqs, "x"), [[12, 5, x.mean(), x.std(), x.sem(), *quartiles]])
    by_group = describe.averages(seqs, "x", by=table["x"].isna().to_numpy())
    assert by_group["mean"].isna().tolist() == [False, True]
    with pytest.raises(lc.InputError, match="does not hold numbers"):
        describe.averages(seqs, table["t"].to_numpy())
