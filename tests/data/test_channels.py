"""Multichannel sequences."""

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.data.channels import from_channel_dict, to_channel_dict
from tests.helpers import to_letters


@pytest.fixture
def channels():
    work = lc.from_strings({1: "a-b", 2: "b-b", 3: "a-a"}).with_covariates({"age": [20, 30, 40]})
    home = lc.from_strings({3: "y", 2: "x-y", 1: "x-x"}).with_covariates({"sex": list("fmm")})
    return lc.Channels({"work": work, "home": home})


def test_channels_are_joined_by_id():
    work, home = lc.from_strings({1: "a-b", 2: "b"}), lc.from_strings({2: "x-y", 1: ".-x"})
    assert lc.Channels({"w": work, "h": home}).combine().to_wide().to_numpy().tolist() == [
        ["a+(missing)", "b+x"],
        ["b+x", "(missing)+y"],
    ]
    with pytest.raises(lc.InputError, match="holds ids that are not in the data: 1"):
        lc.Channels({"w": work, "h": home[[2]]})
    with pytest.raises(lc.InputError, match="different weights"):
        lc.Channels({"w": work, "h": home.with_weights([1, 2])})


def test_channels_are_a_mapping_by_name(channels):
    assert list(channels) == ["work", "home"]
    assert len(channels) == 2
    assert "work" in channels
    assert 1 not in channels
    assert to_letters(dict(channels)["home"]) == ["xx", "xy", "y"]
    with pytest.raises(lc.InputError, match=r"no channel 'wrok'\. Did you mean 'work'"):
        channels["wrok"]
    with pytest.raises(lc.InputError, match="no channel 1"):
        channels[1]


def test_ids_and_covariates_cover_all_channels(channels):
    assert channels.ids.tolist() == [1, 2, 3]
    assert channels.covariates.to_dict("list") == {"age": [20, 30, 40], "sex": ["m", "m", "f"]}


@pytest.mark.parametrize(
    "key",
    [
        [2, 3],
        slice(1, None),
        np.array([False, True, True]),
        pd.Series({3: True, 1: False, 2: True}),
    ],
    ids=["ids", "slice", "array", "series"],
)
def test_selection_applies_to_every_channel(channels, key):
    subset = channels[key]
    assert isinstance(subset, lc.Channels)
    assert subset.ids.tolist() == subset["home"].ids.tolist() == [2, 3]
    assert to_letters(subset["work"]) == ["bb", "aa"]
    assert to_letters(subset["home"]) == ["xy", "y"]
    assert subset.covariates["age"].tolist() == [30, 40]


def test_with_weights_applies_to_every_channel(channels):
    assert channels.distinct.weights.sum() == 3
    weighted = channels.with_weights("age", frequency_weights=True)
    assert weighted.distinct.weights.sum() == 90
    for seqs in (*weighted.values(), weighted.combine()):
        assert seqs.weights.tolist() == [20, 30, 40]
        assert seqs.summary().people == 90
    assert weighted.with_weights(None)["home"].weights.tolist() == [1, 1, 1]
    assert channels["home"].weights.tolist() == [1, 1, 1]


def test_with_covariates_applies_to_every_channel(channels):
    extended = channels.with_covariates({"region": {3: "c", 1: "a", 2: "b"}})
    for data in (extended, *extended.values()):
        assert data.covariates["region"].tolist() == ["a", "b", "c"]
    assert "region" not in channels.covariates


def test_channel_dict_round_trips(channels):
    seqs = channels["work"]
    assert to_channel_dict(seqs) == {None: seqs}
    assert from_channel_dict(to_channel_dict(seqs)) is seqs
    restored = from_channel_dict(to_channel_dict(channels))
    assert list(restored) == ["work", "home"]
    assert restored.combine().to_strings().equals(channels.combine().to_strings())
    with pytest.raises(lc.InputError, match="must be Sequences, not dict"):
        to_channel_dict(dict(channels))


def test_channels_display_the_states_of_each_channel(channels):
    assert repr(channels).splitlines() == [
        "Channels of 3 people",
        "  work        'a', 'b'",
        "  home        'x', 'y'",
    ]
