"""Cross-sectional statistics: the state distribution at each position, its entropy and its mode."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from lifecourse._core.numeric import TIE_TOLERANCE, find_first_maximum, to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_choice
from lifecourse._sample.people import PerPerson
from lifecourse.data.counts import count_states_by_position
from lifecourse.data.sequences import Sequences
from lifecourse.describe._by_group import get_reported_states, tabulate_by_group

type ModalTies = Literal["lowest", "highest", "gap", "lag", "lead", "mode"]


@public
def distribution(seqs: Sequences, *, by: PerPerson = None, missing: bool = False) -> pd.DataFrame:
    """Compute the weighted proportion of people in each state at each time. In R: `seqstatd`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. The groups form the
        outer level of the index.
    missing
        Whether to count the missing state as a state. Ended sequences never count.

    Returns
    -------
    DataFrame
        Proportions by time (rows) and state (columns), among the people observed at that time.
        A time at which no one is observed has NaN.
    """
    states = get_reported_states(seqs, missing)

    def build_table(subset: Sequences) -> pd.DataFrame:
        counts = count_states_by_position(subset.codes, subset.people.weights, len(states))
        return pd.DataFrame(to_proportions(counts, empty=np.nan), subset.times, states)

    return tabulate_by_group(seqs, by, build_table)


@public
def entropy(
    seqs: Sequences, *, by: PerPerson = None, missing: bool = False, normalize: bool = True
) -> pd.DataFrame:
    """Compute the Shannon entropy, -sum(p ln p), of the state distribution at each time.

    In R: `seqstatd`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. The groups form the
        outer level of the index.
    missing
        Whether to count the missing state as a state.
    normalize
        Whether to divide by the logarithm of the number of states, as TraMineR does, so that the
        range is 0 to 1. False gives the value of Stata's SQ.

    Returns
    -------
    DataFrame
        The `entropy` at each time.
    """
    proportions = distribution(seqs, by=by, missing=missing)
    values = compute_entropy(proportions.to_numpy(), normalize=normalize)
    return pd.DataFrame({"entropy": values}, proportions.index)


def compute_entropy(proportions: FloatArray, *, normalize: bool = True) -> FloatArray:
    """Return the entropy of each row of `proportions`; if `normalize`, divided by its maximum."""
    logarithms = np.log(np.where(proportions > 0, proportions, 1))
    values = np.abs((proportions * logarithms).sum(axis=1))
    state_count = proportions.shape[1]
    if normalize and state_count > 1:
        values = values / np.log(state_count)
    return np.asarray(values)


@public
def modal(
    seqs: Sequences, *, by: PerPerson = None, missing: bool = False, ties: ModalTies = "lowest"
) -> pd.DataFrame:
    """Find the most frequent state at each time. In R: `seqmodst`; in Stata's SQ: `sqmodalplot`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. The groups form the
        outer level of the index.
    missing
        Whether to count the missing state as a state.
    ties
        The state to report at a tie: the "lowest" or "highest" tied state in the alphabet, none
        ("gap", SQ's default), that of the previous ("lag") or next ("lead") untied position, or
        the most frequent state over all positions ("mode").

    Returns
    -------
    DataFrame
        At each time, the modal `state`, its weighted `share`, and whether it is `tied`.
    """
    validate_choice("ties", ties, get_args(ModalTies.__value__))
    states = get_reported_states(seqs, missing)

    def build_table(subset: Sequences) -> pd.DataFrame:
        counts = count_states_by_position(subset.codes, subset.people.weights, len(states))
        codes, is_tied = _find_modes(counts, ties)
        proportions = to_proportions(counts)[np.arange(len(codes)), codes]
        columns = {
            "state": pd.Categorical.from_codes(codes, states),
            "share": np.where(codes < 0, np.nan, proportions),
            "tied": is_tied,
        }
        return pd.DataFrame(columns, subset.times)

    return tabulate_by_group(seqs, by, build_table)


def _find_modes(counts: FloatArray, ties: ModalTies) -> tuple[IndexArray, BoolArray]:
    """Return the modal column of each row of `counts`, or -1, and whether its maximum is tied."""
    maxima = counts.max(axis=1)
    is_maximum = counts >= maxima[:, None] * (1 - TIE_TOLERANCE)
    is_tied = (is_maximum.sum(axis=1) > 1) & (maxima > 0)
    lowest_codes = is_maximum.argmax(axis=1)
    modes = pd.Series(np.where(maxima > 0, lowest_codes, -1)).mask(is_tied)
    match ties:
        case "lowest":
            modes = modes.where(~is_tied, lowest_codes)
        case "highest":
            modes = modes.where(~is_tied, counts.shape[1] - 1 - is_maximum[:, ::-1].argmax(axis=1))
        case "lag":
            modes = modes.ffill()
        case "lead":
            modes = modes.bfill()
        case "mode":
            modes = modes.where(~is_tied, find_first_maximum(counts.sum(axis=0)))
    return modes.fillna(-1).to_numpy(int), is_tied
