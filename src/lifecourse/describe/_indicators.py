"""Longitudinal indicators, which summarise each person's sequence."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.labels import to_list
from lifecourse._core.numeric import to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.ragged import build_offsets
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_number
from lifecourse.data.run_length import RunLengths
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.describe._by_group import get_reported_states
from lifecourse.describe._cross_sectional import compute_entropy

# A spell at most doubles the number of subsequences, and a float overflows at 2 ** 1024.
_RESCALE_INTERVAL = 512


@public
def indicators(seqs: Sequences, *, missing: bool = False) -> pd.DataFrame:
    """Compute longitudinal indicators of each sequence.

    In R: `seqindic`; in Stata's SQ: `sqlength`, `sqepicount` and others.

    Parameters
    ----------
    seqs
        The sequences.
    missing
        Whether to count the missing state as a state. By default missing positions are skipped,
        so A, missing, A is one spell with no transition.

    Returns
    -------
    DataFrame
        By id: `length`, `observed` positions, `gaps` (missing spells between observed states) and
        their `gap_length`; `states_visited`, `spells` and `transitions`; `entropy` of the time in
        each state, from 0 to 1; `mean_duration` and `std_duration` of spells; the number of
        distinct `subsequences` of the order of states; Brzinsky-Fay's `volatility`; Gabadinho's
        `complexity`; Elzinga's `turbulence`, and `turbulence_normalized` to 0-1. A sequence with
        no observed state has NaN from `entropy` on.

    References
    ----------
    Ritschard (2021). Measuring the nature of individual sequences. Sociological Methods & Research.

    Examples
    --------
    >>> from lifecourse import from_strings
    >>> indicators(from_strings(["A-A-B-B", "A-A-A-A"]))[["spells", "entropy", "turbulence"]]
        spells  entropy  turbulence
    id
    0        2      1.0         3.0
    1        1      0.0         1.0
    """
    state_count = len(get_reported_states(seqs, missing))
    lengths = seqs.row_lengths
    all_spells = RunLengths.from_codes(seqs.codes, seqs.alphabet.ended_code)
    is_gap = all_spells.is_gap(seqs.alphabet.missing_code)
    is_observed = all_spells.states != seqs.alphabet.missing_code
    observed_counts = all_spells.sum_by_row(all_spells.durations * is_observed).astype(np.intp)

    spells = select_spells(seqs, missing, all_spells)
    state_durations = spells.sum_by_state(spells.durations, state_count)
    visited_counts = np.count_nonzero(state_durations, axis=1)
    transition_counts = np.maximum(spells.spell_counts - 1, 0)
    transition_proportions = transition_counts / np.maximum(lengths - 1, 1)
    entropies = compute_entropy(to_proportions(state_durations))
    spell_divisors = np.maximum(spells.spell_counts, 1)
    mean_durations = state_durations.sum(axis=1) / spell_divisors
    squared_deviations = (spells.durations - mean_durations[spells.rows]) ** 2
    variances = spells.sum_by_row(squared_deviations) / spell_divisors

    mantissas, exponents = _count_subsequences(spells, state_count)
    with np.errstate(over="ignore"):
        subsequence_counts = np.ldexp(mantissas, exponents)
    max_variances = transition_counts * (1 - mean_durations) ** 2
    turbulence = np.log2(mantissas * (max_variances + 1) / (variances + 1)) + exponents
    max_turbulence = _compute_max_turbulence(int(lengths.max()), state_count)

    counts = {
        "length": lengths,
        "observed": observed_counts,
        "gaps": all_spells.sum_by_row(is_gap).astype(np.intp),
        "gap_length": all_spells.sum_by_row(all_spells.durations * is_gap).astype(np.intp),
        "states_visited": visited_counts,
        "spells": spells.spell_counts,
        "transitions": transition_counts,
    }
    scores = {
        "entropy": entropies,
        "mean_duration": mean_durations,
        "std_duration": np.sqrt(variances),
        "subsequences": subsequence_counts,
        "volatility": ((visited_counts - 1) / max(state_count - 1, 1) + transition_proportions) / 2,
        "complexity": np.sqrt(transition_proportions * entropies),
        "turbulence": turbulence,
        "turbulence_normalized": (turbulence - 1) / (max_turbulence - 1 or 1),
    }
    masked_scores = {
        name: np.where(observed_counts > 0, values, np.nan) for name, values in scores.items()
    }
    return pd.DataFrame(counts | masked_scores, seqs.ids)


@public
def time_in_states(seqs: Sequences, *, missing: bool = False) -> pd.DataFrame:
    """Count each person's positions in each state. In R: `seqistatd`.

    Parameters
    ----------
    seqs
        The sequences.
    missing
        Whether to count the missing state as a state.

    Returns
    -------
    DataFrame
        The number of positions by id (rows) and state (columns).
    """
    states = get_reported_states(seqs, missing)
    spells = select_spells(seqs, missing)
    counts = spells.sum_by_state(spells.durations, len(states))
    return pd.DataFrame(counts.astype(np.intp), seqs.ids, states)


@public
def spells_in_states(seqs: Sequences, *, missing: bool = False) -> pd.DataFrame:
    """Count each person's spells in each state.

    Parameters
    ----------
    seqs
        The sequences.
    missing
        Whether to count the missing state as a state. By default missing positions are skipped,
        so A, missing, A is one spell.

    Returns
    -------
    DataFrame
        The number of spells by id (rows) and state (columns).
    """
    states = get_reported_states(seqs, missing)
    spells = select_spells(seqs, missing)
    counts = spells.sum_by_state(np.ones(len(spells.rows)), len(states))
    return pd.DataFrame(counts.astype(np.intp), seqs.ids, states)


@public
def success(
    seqs: Sequences,
    states: Hashable | Iterable[Hashable],
    *,
    power: float = 1,
    missing: bool = False,
) -> pd.Series:
    """Compute the time-weighted proportion of each sequence that is in successful states.

    This is Brzinsky-Fay's integrative capability and Manzoni and Mooi-Reci's quality index. In R:
    `seqintegr`; in Stata's SQ: `sqsuccess`.

    Parameters
    ----------
    seqs
        The sequences.
    states
        The state or states that count as success.
    power
        Position t has the weight t ** `power`.
    missing
        Whether missing positions count as failures. Unlike in TraMineR, positions after a
        sequence's end never do.

    Returns
    -------
    Series
        The index by id, from 0 to 1, or NaN if no position counts.

    References
    ----------
    Brzinsky-Fay (2007). Lost in transition? Labour market entry sequences of school leavers in
    Europe. European Sociological Review.

    Manzoni and Mooi-Reci (2018). Measuring sequence quality.
    """
    validate_sequences(seqs)
    success_states = to_list(states)
    if not success_states:
        raise InputError("states is empty.", hint="Name the states that count as success.")
    spells = RunLengths.from_codes(seqs.codes, seqs.alphabet.ended_code)
    time_weights = compute_time_weights(spells, validate_number("power", power))
    if not missing:
        time_weights[spells.states == seqs.alphabet.missing_code] = 0
    success_codes = [seqs.alphabet.get_code(state, "states") for state in success_states]
    is_success = np.isin(spells.states, success_codes)
    return pd.Series(average_by_row(spells, is_success, time_weights), seqs.ids, name="success")


def select_spells(
    seqs: Sequences, missing: bool, all_spells: RunLengths | None = None
) -> RunLengths:
    """Return the spells of `seqs`, without the missing positions unless `missing`.

    `all_spells` is the run-length encoding of `seqs`, if the caller already has it.
    """
    spells = all_spells or RunLengths.from_codes(seqs.codes, seqs.alphabet.ended_code)
    if missing or not seqs.has_missing:
        return spells
    return spells.recode(spells.states, spells.states != seqs.alphabet.missing_code)


def compute_time_weights(spells: RunLengths, power: float) -> FloatArray:
    """Return the sum of t ** `power` over each spell's positions t, up to a common factor."""
    stops = spells.starts + spells.durations
    max_length = int(stops.max(initial=1))
    position_weights = (np.arange(1, max_length + 1) / max_length) ** power
    cumulative_weights = np.cumulative_sum(position_weights, include_initial=True)
    return np.asarray(cumulative_weights[stops] - cumulative_weights[spells.starts])


def average_by_row(
    spells: RunLengths, values: AnyArray, weights: FloatArray, *, empty: float = np.nan
) -> FloatArray:
    """Return each row's weighted mean of the spells' `values`, or `empty` if it has no weight."""
    totals = spells.sum_by_row(weights)
    means = np.full(len(totals), empty, float)
    return np.divide(spells.sum_by_row(weights * values), totals, out=means, where=totals > 0)


def _compute_max_turbulence(length: int, state_count: int) -> float:
    """Return the turbulence of a sequence of `length` positions that cycles through all states."""
    codes = np.arange(max(1, length))[None] % state_count
    spells = RunLengths.from_codes(codes, state_count)
    mantissas, exponents = _count_subsequences(spells, state_count)
    return float(np.log2(mantissas[0]) + exponents[0])


def _count_subsequences(spells: RunLengths, state_count: int) -> tuple[FloatArray, IndexArray]:
    """Count the distinct subsequences of each row's spell states, as mantissa * 2 ** exponent.

    Each spell doubles the count, less the count before the previous spell in the same state. Rows
    are sorted by decreasing number of spells, so that the rows still active are a prefix.
    """
    order = np.argsort(-spells.spell_counts, kind="stable")
    row_count = len(order)
    offsets = build_offsets(spells.spell_counts)[order]
    active_counts = row_count - np.cumsum(np.bincount(spells.spell_counts))[:-1]
    mantissas = np.ones(row_count)
    exponents = np.zeros(row_count, np.intp)
    previous_counts = np.zeros((row_count, state_count))
    for step, active_count in enumerate(active_counts):
        cells = np.arange(active_count), spells.states[offsets[:active_count] + step]
        new_counts = 2 * mantissas[:active_count] - previous_counts[cells]
        previous_counts[cells] = mantissas[:active_count]
        mantissas[:active_count] = new_counts
        if (step + 1) % _RESCALE_INTERVAL == 0:
            mantissas, shifts = np.frexp(mantissas)
            previous_counts = np.ldexp(previous_counts, -shifts[:, None])
            exponents += shifts
    inverse_order = np.argsort(order)
    return mantissas[inverse_order], exponents[inverse_order]
