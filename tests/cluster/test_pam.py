"""Partitioning around medoids."""

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from lifecourse import cluster
from tests.cluster.helpers import compute_lcs
from tests.helpers import from_letters, letter_sequences, weight_lists


@given(
    data=st.data(),
    rows=letter_sequences(min_count=4, max_count=25, max_length=6),
    k=st.integers(1, 4),
)
def test_no_single_swap_lowers_the_loss(data, rows, k):
    assume(len(set(rows)) >= k)
    weights = np.array(data.draw(weight_lists(len(rows))))
    d = compute_lcs(from_letters(*rows, weights=weights))
    matrix = d.to_numpy()
    typology = cluster.pam(d, k)
    medoids = typology.medoids.tolist()
    loss = weights @ matrix[np.arange(len(rows)), typology.medoids[typology.labels - 1]]
    for removed in range(k):
        for candidate in range(len(rows)):
            assert loss <= weights @ matrix[
                :, [*medoids[:removed], candidate, *medoids[removed + 1 :]]
            ].min(axis=1)
    assert typology.assign(d.sequences).equals(typology.labels)
    assert typology.table["weight"].is_monotonic_decreasing
