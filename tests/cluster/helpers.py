"""Data and statistics for the tests of clustering and of estimates from samples."""

from functools import cache

import numpy as np
import pandas as pd

import lifecourse as lc
from tests.helpers import simulate_careers


def compute_lcs(seqs, **options):
    return lc.distances(seqs, lc.measures.LCS(), **options)


@cache
def load_weighted_biofam():
    return lc.from_wide(lc.datasets.biofam(), "a15:a30", weights="wp00tbgs")


@cache
def build_register_distances():
    """Return the distances of many people with few unique sequences, so exact values are fast."""
    generator = np.random.default_rng(1)
    codes = simulate_careers(30_000, 7, state_count=3)
    table = pd.DataFrame(codes).assign(
        g=np.where(generator.random(len(codes)) < 0.4, codes[:, 0], 0),
        w=generator.gamma(3, size=len(codes)),
    )
    return compute_lcs(lc.from_wide(table, range(7), weights="w"))


def compute_coverage(estimates, errors, exact):
    """Return the proportion of 95% intervals that contain `exact`, and the SD of the z scores."""
    z_scores = (np.array(estimates) - np.array(exact)) / np.array(errors)
    return (np.abs(z_scores) < 1.96).mean(), z_scores.std()
