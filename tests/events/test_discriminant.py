"""The tests of discriminant patterns."""

import numpy as np
import pandas as pd

import lifecourse as lc
from lifecourse.events import (
    discriminant,
    frequent,
    from_states,
)
from tests.reference import assert_close


def test_groups_are_joined_by_id_and_missing_groups_are_counted(mvad):
    patterns = frequent(from_states(mvad))
    groups = mvad.covariates["male"]
    expected = discriminant(patterns, "male").table
    assert discriminant(patterns, groups[::-1]).table.equals(expected)
    result = discriminant(patterns, groups.mask(groups.index <= 12))
    complete_result = discriminant(lc.events.search(from_states(mvad[12:]), patterns), "male")
    assert result.table.equals(complete_result.table)
    assert "Left out 12 rows with a missing group" in repr(result)


def test_bonferroni_and_fdr_adjustments(mvad):
    table = discriminant(frequent(from_states(mvad)), "catholic").table
    p = table["p_value"].to_numpy()
    assert_close(table["p_bonferroni"], np.minimum(1, p * len(p)))
    assert_close(
        table["p_fdr"], [min(p[i:] * len(p) / np.arange(i + 1, len(p) + 1)) for i in range(len(p))]
    )


def test_unequal_weights_keep_type_1_error_rate():
    generator = np.random.default_rng(0)
    has_event = generator.random((1000, 600)) < 0.2
    groups = np.arange(1000) % 2
    ids, names = np.nonzero(has_event)
    weights = pd.Series(generator.lognormal(0, 0.8, 1000) * (1 + 4 * groups))
    events = lc.events.from_table({"id": ids, "time": names, "event": names}, weights=weights)
    p_values = discriminant(frequent(events, max_length=1), groups, continuity=False).table[
        "p_value"
    ]
    assert 0.025 < (p_values < 0.05).mean() < 0.075
