"""Association between channels."""

import pandas as pd
import pytest

import lifecourse as lc
from lifecourse import describe
from tests.reference import assert_close


def test_association_of_a_channel_with_its_recoding(mvad):
    work = mvad.recode({("FE", "HE", "SC", "TR", "JL"): "other"})
    channels = lc.Channels({"all": mvad, "work": work})
    actual = describe.state_association(channels, permutations=19).iloc[0]
    assert_close(actual[["cramers_v", "p_value"]], [1, 0.05])
    lagged_counts = describe.crosstab(lc.Channels({"a": mvad, "b": mvad}), "a", "b", lag=2)
    assert_close(lagged_counts, describe.transition_counts(mvad, lag=2))
    transitions = pd.DataFrame(
        {name: describe.indicators(seqs)["transitions"] for name, seqs in channels.items()}
    )
    for method in ("pearson", "spearman"):
        actual = describe.indicator_association(channels, method=method)["transitions"].item()
        assert actual == pytest.approx(transitions.corr(method).iloc[0, 1])
