"""Small builders and hypothesis strategies that many tests share."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

import lifecourse as lc


def from_letters(*texts, **options):
    return lc.from_strings(list(texts), form="letters", **options)


def to_letters(seqs):
    return [text.replace("-", "") for text in seqs.to_strings()]


def build_symmetric_table(states, lower):
    """Return a symmetric table from its lower triangle, row by row."""
    matrix = np.zeros((len(states), len(states)))
    matrix[np.tril_indices(len(states), -1)] = lower
    return pd.DataFrame(matrix + matrix.T, list(states), list(states))


def simulate_careers(person_count, length, state_count=4, stay_probability=0.8, seed=0):
    """Return random state codes from a Markov chain."""
    generator = np.random.default_rng(seed)
    codes = generator.integers(state_count, size=(person_count, length))
    for t in range(1, length):
        codes[:, t] = np.where(
            generator.random(person_count) < stay_probability, codes[:, t - 1], codes[:, t]
        )
    return codes


def read_external_table(name):
    """Read a data set that may not be redistributed from a directory beside the clone."""
    path = Path(__file__).parents[2] / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not part of the repository")
    return pd.read_csv(path)


@st.composite
def letter_sequences(
    draw, *, states="ABC.", min_count=1, max_count=12, max_length=14, equal_lengths=False
):
    """Draw sequences as strings of letters. Each ends in an observed state."""
    length = draw(st.integers(1, max_length))
    ends = st.sampled_from(states.replace(".", ""))
    body = st.text(states, min_size=length - 1 if equal_lengths else 0, max_size=length - 1)
    return draw(
        st.lists(st.builds(str.__add__, body, ends), min_size=min_count, max_size=max_count)
    )


def weight_lists(count, **options):
    return st.lists(st.integers(1, 4, **options), min_size=count, max_size=count)
