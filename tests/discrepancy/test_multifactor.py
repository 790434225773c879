import numpy as np
import pytest

import lifecourse as lc
from lifecourse import discrepancy
from tests.reference import assert_close, load_reference

PUBLISHED_FORMULA = "male + Grammar + funemp + gcse5eq + fmpr + livboth"


def test_multifactor_matches_published_values(mvad_lcs):
    table = discrepancy.multifactor(mvad_lcs, PUBLISHED_FORMULA, squared=True).table
    assert_close(
        table["r2"],
        [0.003840223, 0.024771330, 0.005257046, 0.088800698, 0.003184926, 0.002714201, 0.174448528],
    )
    assert_close(
        table["f"], [3.279453, 21.154087, 4.489384, 75.833542, 2.719846, 2.317859, 24.829102], 1e-6
    )
    p = np.array([0.024, 0, 0.007, 0, 0.046, 0.076, 0])
    assert (abs(table["p_value"] - p) <= 4 * np.sqrt(p * (1 - p) / 1000) + 1 / 1000).all()
    unsquared = discrepancy.multifactor(mvad_lcs, PUBLISHED_FORMULA.split(" + "), permutations=0)
    assert_close(
        unsquared.table["f"],
        [2.977642, 13.243434, 3.005529, 43.351931, 2.149120, 1.759701, 14.801147],
        1e-6,
    )


def test_weighted_multifactor_matches_traminer(weighted_lcs):
    table = discrepancy.multifactor(weighted_lcs, "male + Jul.93 + weight", permutations=0).table
    assert_close(table[["f", "r2"]].T, list(load_reference("discrepancy")["multifactor"].values()))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("mael", "Did you mean 'male'"),
        ("y ~ male", "right side"),
        ("male +", "Cannot read"),
        ("male - 1", "intercept"),
        ("weight + I(2 * weight)", "follows from"),
        ("np.log(weight - 1)", "not finite for id 1"),
    ],
)
def test_invalid_formula_raises(mvad_lcs, formula, message):
    with pytest.raises(lc.InputError, match=message):
        discrepancy.multifactor(mvad_lcs, formula)


def test_listed_names_are_never_evaluated(mvad):
    seqs = mvad.with_covariates({"{1 / 0}": mvad.covariates["male"]})
    d = lc.distances(seqs, lc.measures.LCS())
    table = discrepancy.multifactor(d, ["{1 / 0}"], permutations=0).table
    assert table.index.tolist() == ["{1 / 0}", "Total"]


def test_rows_with_a_missing_covariate_are_reported(mvad):
    seqs = mvad[:40].with_covariates({"x": [np.nan, np.nan, *range(38)]})
    result = discrepancy.multifactor(lc.distances(seqs, lc.measures.LCS()), "x", permutations=0)
    for rendering in (repr(result), result._repr_html_()):
        assert "Left out 2 rows with a missing covariate" in rendering
