from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse import discrepancy
from tests.helpers import from_letters
from tests.naive import clusters as naive
from tests.reference import assert_close, load_reference


def test_anova_matches_published_values(mvad_lcs):
    result = discrepancy.anova(mvad_lcs, "gcse5eq")
    assert_close(result.table["sum_of_squares"], [2499.94539, 27934.50967, 30434.45506], 1e-5)
    assert_close(result.tests["statistic"][:3], [63.5400889, 0.08214195, 1.1999123], 1e-7)
    assert_close(
        [*result.groups["variance"], discrepancy.variance(mvad_lcs)],
        [37.4848070, 42.2745266, 42.7450212],
        1e-7,
    )
    assert result.p_value <= 0.002


def test_anova_and_variance_match_traminer(mvad_lcs, weighted_lcs):
    expected = load_reference("discrepancy")
    for name, d, squared in (
        ("anova", mvad_lcs, False),
        ("anova_weighted", weighted_lcs, False),
        ("anova_squared", mvad_lcs, True),
    ):
        actual = discrepancy.anova(d, "Jul.93", permutations=0, squared=squared).tests["statistic"]
        assert_close(actual, np.array(expected[name])[[0, 2, 3, 4]])
    assert_close(discrepancy.variance(weighted_lcs), expected["variance_weighted"])


def test_groups_are_joined_by_id_and_missing_values_are_counted():
    texts = dict(zip("abcdef", ["AAA", "AAB", "ABA", "CCC", "CCB", "CBC"], strict=True))
    d = lc.distances(lc.from_strings(texts, form="letters"), lc.measures.Hamming())
    groups = pd.Series(list("xyxyxy"), list("adbecf"))
    assert discrepancy.anova(d, groups).r2 == pytest.approx(0.515, abs=5e-4)
    result = discrepancy.anova(d, groups.mask(groups.index == "a"))
    assert result.r2 == pytest.approx(0.470, abs=5e-4)
    assert "Left out 1 row with a missing group" in repr(result)
    for incomplete_groups in (["x", "y"], groups[:2]):
        with pytest.raises(lc.InputError, match="by has"):
            discrepancy.anova(d, incomplete_groups)


def test_p_value_converges_to_that_of_complete_enumeration():
    d = lc.distances(
        from_letters("AAB", "ABB", "BBB", "CAB", "CCB", "AAC", "ACC"), lc.measures.LCS()
    )
    groups = (0, 0, 1, 1, 2, 2, 2)

    def compute_r2(codes):
        return naive.compute_r2(d.to_numpy(), np.ones(7), np.array(codes))

    null_values = np.array([compute_r2(codes) for codes in set(permutations(groups))])
    expected = np.mean(null_values >= compute_r2(groups) - 1e-12)
    actual = discrepancy.anova(d, groups, permutations=20_000).p_value
    assert actual == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("values", [np.arange(712) % 50 / 7, np.arange(712).clip(0, 600)])
def test_continuous_variable_is_rejected(mvad_lcs, values):
    with pytest.raises(lc.InputError, match="treat it as a number"):
        discrepancy.anova(mvad_lcs, values)


def test_single_group_is_rejected(mvad_lcs):
    with pytest.raises(lc.InputError, match="two or more groups"):
        discrepancy.anova(mvad_lcs, np.ones(712))


@pytest.mark.parametrize(
    ("exact", "expected_text"), [(True, "from all pairs"), (False, "standard error")]
)
def test_result_renders_as_text_and_html(mvad_lcs, exact, expected_text):
    result = discrepancy.anova(mvad_lcs, "gcse5eq", permutations=9, exact=exact)
    assert list(result.to_document().tables) == ["table", "tests", "groups"]
    for rendering in (repr(result), result._repr_html_()):
        assert expected_text in rendering
        assert "9 permutations" in rendering
        assert f"{result.table.loc['total', 'sum_of_squares']:.4f}" in rendering
