"""Results stored from R by make.R, and the inputs that gave them."""

import functools
import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd

import lifecourse as lc

STATES = ["a", "b", "c", "d"]
SETS = ["even", "gaps", "ragged"]


@functools.cache
def load_reference(name):
    return json.loads(gzip.decompress((Path(__file__).parent / f"{name}.json.gz").read_bytes()))


def load_sequences(name):
    inputs = load_reference("inputs")
    return lc.from_wide(inputs["tables"][name], weights=inputs["weights"], states=STATES)


def load_cost_table():
    return pd.DataFrame(load_reference("inputs")["costs"], STATES, STATES)


def assert_close(actual, expected, tolerance=1e-9):
    """Equal to within an absolute tolerance, or that many digits for numbers above 1,000."""
    expected = np.array(expected, float)
    np.testing.assert_allclose(
        np.array(actual, float), expected, rtol=tolerance / 1e3, atol=tolerance
    )
