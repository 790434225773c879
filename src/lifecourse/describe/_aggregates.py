"""Statistics across people: mean times, sequence frequencies and transitions."""

import numpy as np
import pandas as pd

from lifecourse._core.numeric import rank_with_ties, to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.ragged import build_offsets
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_count
from lifecourse._sample.people import PerPerson
from lifecourse.data.counts import count_states_by_row, count_transitions
from lifecourse.data.notation import Form
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.describe._by_group import get_reported_states, split_by_group, tabulate_by_group
from lifecourse.describe._numeric_summaries import compute_moments


@public
def mean_time(seqs: Sequences, *, by: PerPerson = None, missing: bool = False) -> pd.DataFrame:
    """Compute the weighted mean number of positions in each state. In R: `seqmeant`.

    With sampling weights the standard error is the design-based estimate, which does not depend on
    their scale. That of TraMineR does, so the two agree only without weights.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. The groups form the
        outer level of the index.
    missing
        Whether to count the missing state as a state.

    Returns
    -------
    DataFrame
        The `mean`, `std_dev` and `std_error` of each state.
    """
    states = get_reported_states(seqs, missing)

    def build_table(subset: Sequences) -> pd.DataFrame:
        distinct = subset.distinct
        durations = count_states_by_row(distinct.codes, len(states))
        moments = compute_moments(subset.people.design, distinct.inverse_indices, durations)
        return pd.DataFrame(moments, states)

    return tabulate_by_group(seqs, by, build_table)


def frequencies(
    seqs: Sequences, *, by: PerPerson = None, top: int | None = None, form: Form = "spells"
) -> pd.DataFrame:
    """Tabulate the distinct sequences by frequency. In R: `seqtab`; in Stata's SQ: `sqtab`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. The groups form the
        outer level of the index.
    top
        The last rank to include. Equally frequent sequences have the same rank, so `top=10` can
        give more than 10 rows, as SQ's `ranks(1/10)` does. By default, include all.
    form
        The notation of the sequences, as in `Sequences.to_strings`.

    Returns
    -------
    DataFrame
        The `people`, `weight`, `share` and `rank` of each sequence, the most frequent first.
    """
    max_rank = np.inf if top is None else validate_count("top", top)

    def build_table(subset: Sequences) -> pd.DataFrame:
        distinct = subset.distinct
        sequence_ranks = rank_by_frequency(distinct.weights)
        row_count = np.count_nonzero(sequence_ranks <= max_rank)
        order = np.argsort(sequence_ranks, kind="stable")[:row_count]
        # Without weights, since the representative rows could all have weight 0.
        representatives = subset.with_weights(None).take(distinct.representative_rows[order])
        columns = {
            "people": subset.people.design.count_people_by_code(distinct.inverse_indices)[order],
            "weight": distinct.weights[order],
            "share": distinct.weights[order] / distinct.weights.sum(),
            "rank": sequence_ranks[order],
        }
        index = pd.Index(representatives.to_strings(form=form), name="sequence")
        return pd.DataFrame(columns, index)

    return tabulate_by_group(seqs, by, build_table)


def ranks(seqs: Sequences, *, by: PerPerson = None) -> pd.DataFrame:
    """Rank each person's sequence by its frequency. In Stata's SQ: `sqfreq` and `sqranks`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. Frequencies and
        ranks are then computed within each group.

    Returns
    -------
    DataFrame
        By id, the weighted `frequency` of the person's sequence, and its `rank`: 1 plus the number
        of distinct sequences that are more frequent.
    """
    tables = []
    for subset in split_by_group(seqs, by).subsets.values():
        distinct = subset.distinct
        columns = {
            "frequency": distinct.weights[distinct.inverse_indices],
            "rank": rank_by_frequency(distinct.weights)[distinct.inverse_indices],
        }
        tables.append(pd.DataFrame(columns, subset.ids))
    return pd.concat(tables).reindex(seqs.ids)


def rank_by_frequency(weights: FloatArray) -> IndexArray:
    """Return 1 plus the number of `weights` that are larger by more than `TIE_TOLERANCE`."""
    dense_ranks = rank_with_ties(-weights)
    return np.asarray(build_offsets(np.bincount(dense_ranks))[dense_ranks] + 1)


@public
def transition_counts(
    seqs: Sequences,
    *,
    by: PerPerson = None,
    lag: int = 1,
    by_position: bool = False,
    missing: bool = False,
) -> pd.DataFrame:
    """Compute the weighted number of transitions between each pair of states.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. The groups form the
        outer level of the index.
    lag
        The number of positions from the origin state to the destination state.
    by_position
        Whether to give a separate matrix for each starting time.
    missing
        Whether to count transitions from and to the missing state.

    Returns
    -------
    DataFrame
        The total weight by origin state (rows) and destination state (columns).
    """
    states = get_reported_states(seqs, missing)

    def build_table(subset: Sequences) -> pd.DataFrame:
        counts = count_transitions(subset, lag=lag, by_position=by_position)
        counts = counts[..., : len(states), : len(states)]
        index = states.rename("from")
        if by_position:
            codes = list(np.indices(counts.shape[:2]).reshape(2, -1))
            levels = [subset.times[: len(counts)], index]
            index = pd.MultiIndex(levels, codes, names=["time", "from"])
        return pd.DataFrame(counts.reshape(-1, len(states)), index, states.rename("to"))

    return tabulate_by_group(seqs, by, build_table)


@public
def transition_rates(
    seqs: Sequences,
    *,
    by: PerPerson = None,
    lag: int = 1,
    by_position: bool = False,
    missing: bool = False,
) -> pd.DataFrame:
    """Compute the weighted transition probabilities between states. In R: `seqtrate`.

    Parameters
    ----------
    seqs
        The sequences.
    by
        A covariate's name, a Series by id, a typology, or a list of variables. The groups form the
        outer level of the index.
    lag
        The number of positions from the origin state to the destination state.
    by_position
        Whether to give a separate matrix for each starting time.
    missing
        Whether to count transitions from and to the missing state.

    Returns
    -------
    DataFrame
        `transition_counts` divided by its row totals. A row with a total of 0 is NaN, where
        TraMineR gives 0.
    """
    validate_sequences(seqs)
    counts = transition_counts(seqs, by=by, lag=lag, by_position=by_position, missing=missing)
    return pd.DataFrame(to_proportions(counts.to_numpy(), empty=np.nan), *counts.axes)
