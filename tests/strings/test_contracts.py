"""Invariance to row order and thread count, and type validation, for each public function."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lifecourse as lc
from lifecourse import strings

TOWNS = st.lists(st.text("ab<é", min_size=1, max_size=5), min_size=2, max_size=15, unique=True)
TARGETS = pd.DataFrame({"town": ["a", "ab", "ba", "bébé", "<ab"]})


def merge_towns(names, threads):
    return strings.merge(names.to_frame("town"), TARGETS, on={"town": 2}, threads=threads)


CALLS = {
    "distance": lambda names, _: pd.DataFrame([strings.distance(*names[names.index < 2])]),
    "distances": lambda names, threads: strings.distances(names, threads=threads),
    "nearest": lambda names, threads: strings.nearest(names, threads=threads).sort_index(),
    "merge": lambda *arguments: merge_towns(*arguments).sort_values(
        ["left_row", "right_row"], ignore_index=True
    ),
    "summary": lambda *arguments: strings.summary(merge_towns(*arguments)),
    "doubtful": lambda *arguments: strings.doubtful(merge_towns(*arguments)),
}


def test_calls_cover_every_public_function():
    assert CALLS.keys() == {name for name in strings.__all__ if name.islower()}


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=8)
@given(TOWNS, st.integers(0, 999))
def test_result_is_invariant_to_row_order_and_thread_count(name, towns, seed):
    names = pd.Series(towns)
    permuted_result = CALLS[name](names.sample(frac=1, random_state=seed), 3)
    pd.testing.assert_frame_equal(permuted_result, CALLS[name](names, 1), check_exact=True)


@pytest.mark.parametrize("name", CALLS)
def test_data_of_the_wrong_type_raises_input_error(name):
    arguments = [3] * (2 if name in ("distance", "merge") else 1)
    with pytest.raises(lc.InputError, match="must be"):
        getattr(strings, name)(*arguments, **{"on": "town"} if name == "merge" else {})
