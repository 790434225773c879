"""Association between channels, such as two life domains or two partners."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.labels import to_list
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import sum_by_code
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_choice, validate_type
from lifecourse._stats.contingency import (
    compute_chi_square,
    compute_expected_counts,
    compute_g_squared,
)
from lifecourse._stats.permutation import PermutationSample, run_permutation_test
from lifecourse.data.channels import Channels
from lifecourse.data.sequences import Sequences
from lifecourse.describe._by_group import get_reported_states
from lifecourse.describe._indicators import indicators

_PERMUTATION_BLOCK_SIZE = 16
_TIE_DECIMALS = 12
"""Indicators that agree to this many decimals are tied."""


@public
def crosstab(
    channels: Channels, first: Hashable, second: Hashable, *, lag: int = 0, missing: bool = False
) -> pd.DataFrame:
    """Cross-tabulate the states of two channels over all people and positions.

    Parameters
    ----------
    channels
        The multichannel sequences.
    first, second
        The names of the two channels.
    lag
        Pair position t of `first` with position t + `lag` of `second`. It may be negative.
    missing
        Whether to count the missing state as a state.

    Returns
    -------
    DataFrame
        The weighted number of positions by state of `first` (rows) and of `second` (columns).
    """
    _validate_channels(channels)
    pair = channels[first], channels[second]
    index = get_reported_states(pair[0], missing).rename(first)
    columns = get_reported_states(pair[1], missing).rename(second)
    weights = channels.people.weights
    order = np.lexsort((weights, channels.distinct.inverse_indices))
    counts = _count_state_pairs(*pair, order, order, weights[order], lag)
    return pd.DataFrame(counts[: len(index), : len(columns)], index, columns)


@public
def state_association(
    channels: Channels, *, lag: int = 0, missing: bool = False, permutations: int = 0, seed: int = 0
) -> pd.DataFrame:
    """Measure the association between the states of each pair of channels. In R: `seqdomassoc`.

    The positions of one person are not independent, so the likelihood-ratio statistic does not
    have a chi-square distribution. The p-value comes from a permutation test instead.

    Parameters
    ----------
    channels
        The multichannel sequences.
    lag
        Pair position t of the first channel with position t + `lag` of the second.
    missing
        Whether to count the missing state as a state.
    permutations
        The number of permutations, each of which pairs a person's first channel with another
        person's second. With 0, there is no p-value.
    seed
        The seed of the random number generator.

    Returns
    -------
    DataFrame
        For each pair of channels, `cramers_v` and the `likelihood_ratio` statistic (G²) of their
        `crosstab`, and with `permutations` the `p_value` of the latter.
    """
    _validate_channels(channels)
    rows = {
        (first, second): _test_independence(
            channels[first], channels[second], lag, missing, permutations, seed
        )
        for first, second in combinations(channels, 2)
    }
    table = pd.DataFrame(rows, ["cramers_v", "likelihood_ratio", "p_value"]).T
    table = table.rename_axis(["first", "second"])
    return table if permutations else table.drop(columns="p_value")


@public
def indicator_association(
    channels: Channels,
    columns: Sequence[str] = ("entropy", "complexity", "turbulence", "transitions"),
    *,
    method: Literal["pearson", "spearman"] = "pearson",
    missing: bool = False,
) -> pd.DataFrame:
    """Compute the weighted correlation of sequence indicators between each pair of channels.

    Parameters
    ----------
    channels
        The multichannel sequences.
    columns
        The columns of `indicators` to correlate.
    method
        "pearson" correlates the values, and "spearman" their weighted midranks.
    missing
        Whether to count the missing state as a state.

    Returns
    -------
    DataFrame
        For each pair of channels, the correlation in each of `columns`, and the number of `people`
        with an observed state in both channels. Other people are left out.
    """
    _validate_channels(channels)
    validate_choice("method", method, ("pearson", "spearman"))
    tables = {name: indicators(seqs, missing=missing) for name, seqs in channels.items()}
    columns = to_list(columns)
    for column in columns:
        validate_choice("columns", column, next(iter(tables.values())).columns.tolist())
    rows = {}
    for first, second in combinations(channels, 2):
        is_observed = ~(channels[first].is_unobserved | channels[second].is_unobserved)
        correlations = {
            column: _compute_correlation(
                tables[first][column].to_numpy(float)[is_observed],
                tables[second][column].to_numpy(float)[is_observed],
                channels.people.weights[is_observed],
                use_ranks=method == "spearman",
            )
            for column in columns
        }
        person_count = channels.people.design.count_people(is_observed)
        rows[first, second] = {**correlations, "people": person_count}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["first", "second"])


def _validate_channels(value: object) -> None:
    validate_type("channels", value, Channels, "lc.Channels({'work': ..., 'family': ...})")


def _test_independence(
    first: Sequences, second: Sequences, lag: int, missing: bool, permutations: int, seed: int
) -> list[float]:
    """Return Cramér's V and G² of two channels, and the permutation p-value of G²."""
    content_ranks = [first.distinct.inverse_indices, second.distinct.inverse_indices]
    sample = PermutationSample.from_people(first.people, content_ranks)
    row_count = len(get_reported_states(first, missing))
    column_count = len(get_reported_states(second, missing))

    def compute_statistics(block: IndexArray) -> FloatArray:
        tables = (
            _count_state_pairs(first, second, sample.rows, sample.rows[order], sample.weights, lag)
            for order in block
        )
        return np.array(
            [_compute_association(table[:row_count, :column_count]) for table in tables]
        )

    result = run_permutation_test(
        compute_statistics,
        sample,
        permutations=permutations,
        seed=seed,
        block_size=_PERMUTATION_BLOCK_SIZE,
    )
    return [*result.observed, result.p_values[1]]


def _count_state_pairs(
    first: Sequences,
    second: Sequences,
    first_rows: IndexArray,
    second_rows: IndexArray,
    weights: FloatArray,
    lag: int,
) -> FloatArray:
    """Cross-tabulate all codes, pairing `first_rows` with `second_rows`, `lag` positions later."""
    max_lag = len(first.times) - 1
    if not isinstance(lag, int | np.integer) or abs(lag) > max_lag:
        raise InputError(t"{Argument('lag', lag)} must be an integer within ±{max_lag}.")
    length = len(first.times) - abs(lag)
    shape = first.alphabet.ended_code + 1, second.alphabet.ended_code + 1
    first_codes = first.codes[first_rows, max(0, -lag) :][:, :length]
    second_codes = second.codes[second_rows, max(0, lag) :][:, :length]
    pair_codes = (first_codes.astype(np.intp) * shape[1] + second_codes).ravel()
    counts = np.bincount(pair_codes, np.repeat(weights, length), shape[0] * shape[1])
    return np.asarray(counts, float).reshape(shape)


def _compute_association(counts: FloatArray) -> tuple[float, float]:
    """Return Cramér's V and G² of a contingency table, without its empty rows and columns."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return np.nan, np.nan
    expected = compute_expected_counts(counts)
    phi_squared = compute_chi_square(counts, expected) / counts.sum()
    return np.sqrt(phi_squared / (min(counts.shape) - 1)), compute_g_squared(counts, expected)


def _compute_correlation(
    x: FloatArray, y: FloatArray, weights: FloatArray, *, use_ranks: bool
) -> float:
    """Return the weighted correlation of `x` and `y`, or NaN if either is constant."""
    order = np.lexsort((weights, y, x))  # so that row order cannot change the last digit
    order = order[weights[order] > 0]
    x, y = x[order], y[order]
    weights = weights[order]
    if not len(x) or not (np.ptp(x.round(_TIE_DECIMALS)) and np.ptp(y.round(_TIE_DECIMALS))):
        return np.nan
    if use_ranks:
        x, y = _compute_midranks(x, weights), _compute_midranks(y, weights)
    covariance = np.cov(x, y, aweights=weights, ddof=0)
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))


def _compute_midranks(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the weight below each value, plus half the weight that is tied with it."""
    unique_values, codes = np.unique(values.round(_TIE_DECIMALS), return_inverse=True)
    totals = sum_by_code(codes, weights, len(unique_values))
    return np.asarray((np.cumsum(totals) - totals / 2)[codes])
