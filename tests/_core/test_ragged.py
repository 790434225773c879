import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lifecourse._core.ragged import build_offsets, concatenate_ranges, get_row_indices


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 4))))
def test_ragged_helpers_equal_nested_lists(spans):
    starts, lengths = np.array(spans, int).reshape(-1, 2).T
    rows = [list(range(start, start + length)) for start, length in spans]
    values = concatenate_ranges(starts, lengths)
    offsets = build_offsets(lengths)
    assert [values[offsets[i] : offsets[i + 1]].tolist() for i in range(len(rows))] == rows
    assert get_row_indices(lengths).tolist() == [i for i, row in enumerate(rows) for _ in row]
