"""Tests that transition probabilities are equal across groups or across periods."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Exclusion, Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import IndexArray
from lifecourse._core.validation import validate_count
from lifecourse._sample.people import People, PerPerson
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.sequence_base import mark_ended_positions
from lifecourse.data.sequences import Sequences
from lifecourse.markov._chain.context_counts import ContextCounts, count_contexts
from lifecourse.markov._chain.contexts import build_context_table, validate_order
from lifecourse.markov._inference.g_test import GTestOutcome, run_g_test
from lifecourse.markov._inference.person_permutation import compute_permutation_p_values
from lifecourse.markov._observations import ObservationSummary, validate_single_channel


@dataclass(frozen=True, eq=False, repr=False)
class Homogeneity(Result):
    """A likelihood-ratio test that groups or periods have the same transition probabilities.

    Attributes
    ----------
    statistic, df
        G², and its degrees of freedom.
    p_value
        The p-value that `group_homogeneity` describes. It has a small Monte Carlo error.
    sparse
        The proportion of cells with an expected count below 5.
    table
        The components of the test: a `statistic`, `df` and `p_value` for each history.
    transitions
        The transition probabilities in each group or period.
    left_out
        The number of rows with a missing group.
    """

    statistic: float
    df: int
    p_value: float
    sparse: float
    table: pd.DataFrame
    transitions: pd.DataFrame
    left_out: int

    def to_document(self) -> Document:
        """Return the overall test and its components by history."""
        return Document(
            f"Homogeneity by {self.transitions.index.names[0]}: G² = {self.statistic:,.2f}, "
            f"df = {self.df:,}, p = {self.p_value:.3g}; {self.sparse:.0%} of cells expect under 5",
            [Table("table", self.table, column_formats={"statistic": ".2f"}, max_rows=40)],
            exclusions=[Exclusion(self.left_out, "with a missing group")],
        )


@public
def group_homogeneity(
    seqs: Sequences, by: PerPerson, *, order: int = 1, seed: int = 0, threads: int | None = None
) -> Homogeneity:
    """Test whether groups follow the same Markov chain.

    G² = 2 Σ n log(p / p̄), over groups, histories and states, where p̄ pools the groups. It does not
    follow a χ² distribution if transitions are rare, weights are unequal or people are
    heterogeneous. The p-value is therefore the larger of two: that of permuting people between the
    groups, and that of a Monte Carlo test conditional on the margins of each history's table (χ² if
    all expected counts are large).

    Parameters
    ----------
    seqs
        The sequences, with one channel.
    by
        The groups: the name of a covariate or a list of names, a Series by id, a typology, or one
        value for each row. Rows with a missing group are left out.
    order
        The order of the chain.
    seed
        The seed of the permutations and of the Monte Carlo test.
    threads
        The number of threads, which does not affect the result; by default, all cores.

    Returns
    -------
    Homogeneity
        The test, in total and for each history.

    References
    ----------
    Anderson and Goodman (1957). Statistical inference about Markov chains. Annals of Mathematical
    Statistics.
    """
    seqs = validate_single_channel(seqs)
    order = validate_order(order)
    ObservationSummary.from_data(seqs, order)  # raises if there are no observations
    groups = seqs.people.group_by(by)
    context_counts = count_contexts(seqs, order, order, groups=groups.codes, unweighted=True)
    if len(np.unique(context_counts.contexts[context_counts.is_complete, 0])) < 2:
        raise InputError(
            t"{Argument('by', groups.name)} has fewer than two groups with observations to compare."
        )
    test = _test_equal_strata(context_counts, seed)
    test = _combine_with_permutation_test(test, seqs, groups.codes, seed)
    labels = pd.Index(groups.labels, name=groups.name, tupleize_cols=False)
    return _build_result(test, context_counts, seqs.alphabet, labels, groups.missing_count)


@public
def time_homogeneity(
    seqs: Sequences,
    *,
    order: int = 1,
    periods: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Homogeneity:
    """Test whether the transition probabilities are constant over time.

    The statistic and the Monte Carlo test are those of `group_homogeneity`, with periods as groups.

    Parameters
    ----------
    seqs
        The sequences, with one channel.
    order
        The order of the chain.
    periods
        The number of periods of nearly equal length, each labelled by its first time; by default,
        each modelled position is a period. Few periods have more power against gradual change.
        With sampling weights, people's segments are then also permuted between the periods.
    seed
        The seed of the permutations and of the Monte Carlo test.
    threads
        The number of threads, which does not affect the result; by default, all cores.

    Returns
    -------
    Homogeneity
        The test, in total and for each history.

    References
    ----------
    Anderson and Goodman (1957). Statistical inference about Markov chains. Annals of Mathematical
    Statistics.
    """
    seqs = validate_single_channel(seqs)
    order = validate_order(order)
    ObservationSummary.from_data(seqs, order)  # raises if there are no observations
    position_count = len(seqs.times) - order
    period_count = position_count
    if periods is not None:
        period_count = validate_count("periods", periods, minimum=2)
    if not 2 <= period_count <= position_count:
        raise InputError(
            f"A chain of order {order} leaves {format_count(position_count, 'position')} to "
            f"compare, which is too few for {max(period_count, 2)} periods.",
            hint=t"Lower {Argument('order')} or {Argument('periods')}.",
        )
    period_indices = (
        np.maximum(np.arange(-order, position_count), 0) * period_count // position_count
    )
    period_starts = order + np.searchsorted(period_indices[order:], np.arange(period_count))
    weights = seqs.people.design.get_person_weights()
    segments = None
    if period_count < position_count and np.ptp(weights[weights > 0]):
        segments = _split_into_segments(seqs, period_starts, order)

    context_counts = count_contexts(seqs, order, order, periods=period_indices, unweighted=True)
    test = _test_equal_strata(context_counts, seed)
    if segments is not None:
        segment_periods = np.arange(period_count).repeat(len(seqs))
        test = _combine_with_permutation_test(test, segments, segment_periods, seed)
    return _build_result(test, context_counts, seqs.alphabet, seqs.times[period_starts], 0)


def _split_into_segments(seqs: Sequences, period_starts: IndexArray, order: int) -> Sequences:
    """Return a row for each period and person: the period's states and the `order` before them."""
    period_stops = np.append(period_starts[1:], len(seqs.times))
    period_count = len(period_starts)
    segment_length = int((period_stops - period_starts).max()) + order
    check_memory(
        (3.0 * seqs.codes.itemsize * segment_length + 200) * period_count * len(seqs),
        job=f"Permuting {period_count * len(seqs):,} segments between periods",
        hint=t"Lower {Argument('periods')}, or analyse a random sample.",
    )
    missing_code = seqs.alphabet.missing_code
    codes = np.full((period_count, len(seqs), segment_length), missing_code, seqs.codes.dtype)
    for period, (start, stop) in enumerate(zip(period_starts - order, period_stops, strict=True)):
        codes[period, :, : stop - start] = seqs.codes[:, start:stop]
    rows = codes.reshape(-1, segment_length).clip(max=missing_code)
    mark_ended_positions(rows, seqs.alphabet)
    people = People.from_ids(pd.RangeIndex(len(rows)))
    people = people.with_weights(np.tile(seqs.people.weights, period_count))
    return Sequences(rows, seqs.alphabet, pd.RangeIndex(segment_length), people)


def _test_equal_strata(context_counts: ContextCounts, seed: int) -> GTestOutcome:
    pooled_contexts = context_counts.contexts.copy()
    pooled_contexts[:, 0] = 0
    return run_g_test(context_counts, pooled_contexts, seed=seed)


def _combine_with_permutation_test(
    test: GTestOutcome, seqs: Sequences, groups: IndexArray, seed: int
) -> GTestOutcome:
    """Replace each p-value of `test` with that of permuting people, if that is larger.

    Permuting people accounts for their weights and for the correlation within a person. The
    conditional test accounts for groups that spend very different times in the states.
    """
    if not test.df:
        return test
    context_p_values, p_value = compute_permutation_p_values(seqs, groups, test.contexts, seed=seed)
    return replace(
        test,
        context_p_values=np.maximum(test.context_p_values, context_p_values),
        p_value=max(test.p_value, p_value),
    )


def _build_result(
    test: GTestOutcome,
    context_counts: ContextCounts,
    alphabet: Alphabet,
    strata: pd.Index,
    excluded_count: int,
) -> Homogeneity:
    table = build_context_table(
        test.contexts,
        np.column_stack([test.context_statistics, test.context_df, test.context_p_values]),
        alphabet,
        columns=pd.Index(["statistic", "df", "p_value"]),
    )
    contexts = context_counts.contexts[context_counts.is_complete]
    probabilities = to_proportions(context_counts.counts[context_counts.is_complete])
    return Homogeneity(
        statistic=test.statistic,
        df=test.df,
        p_value=test.p_value,
        sparse=test.sparse_proportion,
        table=table.astype({"df": int}),
        transitions=build_context_table(contexts, probabilities, alphabet, strata),
        left_out=excluded_count,
    )
