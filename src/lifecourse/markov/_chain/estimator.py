"""Maximum-likelihood Markov chains of any order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.document import Section
from lifecourse._core.formatting import format_values
from lifecourse._core.public_api import public
from lifecourse._core.typing import FloatArray, Int32Array
from lifecourse._core.validation import validate_choice
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.sequences import Sequences
from lifecourse.markov._base import Model, build_probability_table
from lifecourse.markov._chain.context_counts import ContextCounts, count_contexts
from lifecourse.markov._chain.contexts import (
    ContextArray,
    build_context_table,
    is_complete_context,
    validate_order,
)
from lifecourse.markov._chain.process import ChainProcess
from lifecourse.markov._intervals import compute_thompson_half_widths, compute_wilson_intervals
from lifecourse.markov._observations import ObservationSummary, validate_single_channel
from lifecourse.markov._probabilities import (
    compute_multinomial_log_likelihood,
    count_free_parameters,
)
from lifecourse.markov._stationary import compute_spell_lengths, compute_stationary_distribution


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FiniteOrderModel(Model):
    """A model in which the next state depends on the last `order` states only."""

    process: ChainProcess

    @property
    def order(self) -> int:
        """The number of earlier states on which the next state depends."""
        return self.process.order

    @property
    def initial(self) -> pd.Series:
        """The distribution of the first state."""
        return self._label_by_state(self.process.get_initial_probabilities(), "initial")

    def stationary(self) -> pd.Series:
        """Return the proportion of time spent in each state in the long run.

        If that depends on the first state, as with two absorbing states, the process starts from
        `initial`.

        Returns
        -------
        Series
            The proportion by state.
        """
        return self._label_by_state(compute_stationary_distribution(self.process), "stationary")

    def spell_lengths(self) -> pd.Series:
        """Return the expected number of positions in a spell of each state.

        At order 1 this is 1 / (1 − p), where p is the probability of staying.

        Returns
        -------
        Series
            The length by state, which is inf for an absorbing state.
        """
        return self._label_by_state(compute_spell_lengths(self.process), "spell_length")

    def _label_by_state(self, values: FloatArray, name: str) -> pd.Series:
        return pd.Series(values, self.observation_summary.alphabets[None].to_index(), name=name)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Chain(FiniteOrderModel):
    """A fitted Markov chain. See `Model` for the members of all models.

    Attributes
    ----------
    transitions
        The probability of each state (columns) after each history that occurs (rows). A
        first-order table is square. By position, `time` is that of the state in the columns.
    counts
        The counts from which `transitions` is estimated, with sampling weights of mean 1.
    sizes
        Each row's effective number of observations, which the intervals use.
    openings
        The probabilities after a history that is truncated by the start of the sequence or a gap.
    """

    transitions: pd.DataFrame
    counts: pd.DataFrame
    sizes: pd.Series
    openings: pd.DataFrame

    def _build_sections(self) -> list[Section]:
        precision = pd.DataFrame({"n": self.sizes.round().astype(int), "±": self.half_intervals()})
        table = pd.concat([self.transitions, precision], axis=1)
        return [build_probability_table("transitions", table)]

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """Return Wilson's score interval for each transition probability.

        Parameters
        ----------
        level
            The confidence level, above 0 and below 1.

        Returns
        -------
        DataFrame
            For each transition, its `estimate` and the bounds `low` and `high`.
        """
        return compute_wilson_intervals(self.transitions, self.sizes, level)

    def half_intervals(self, level: float = 0.95) -> pd.Series:
        """Return Thompson's simultaneous half width for each row, as in the R package march.

        Parameters
        ----------
        level
            The confidence level for all probabilities of a row together, above 0 and below 1.

        Returns
        -------
        Series
            The half width for each row of `transitions`.

        References
        ----------
        Thompson (1987).
        """
        return compute_thompson_half_widths(self.sizes, level)


@public
def chain(
    seqs: Sequences, *, order: int = 1, by_position: bool = False, skip: int | None = None
) -> Chain:
    """Fit a Markov chain: P(j | history) = n(history, j) / n(history).

    In R: `march.mc.construct`, or `seqtrate` at order 1.

    Parameters
    ----------
    seqs
        The sequences, with one channel.
    order
        The number of earlier states on which the next state depends; 0 is independence.
    by_position
        Whether to estimate separate probabilities for each position.
    skip
        Model only the states that are preceded by `skip` observed positions; by default `order`.
        Models with the same `skip` have the same observations, and so can be compared. With 0, the
        first states are modelled too, by the probabilities in `openings`.

    Returns
    -------
    Chain
        The fitted model.

    References
    ----------
    Anderson and Goodman (1957). Statistical inference about Markov chains. Annals of Mathematical
    Statistics.
    """
    seqs = validate_single_channel(seqs)
    order = validate_order(order)
    validate_choice("by_position", by_position, (False, True))
    summary = ObservationSummary.from_data(seqs, order if skip is None else skip)
    periods = np.arange(len(seqs.times)) if by_position else None
    context_counts = count_contexts(seqs, order, summary.skip, periods=periods)
    return build_chain(context_counts, summary, seqs.times if by_position else None)


def build_chain(
    context_counts: ContextCounts, summary: ObservationSummary, times: pd.Index | None = None
) -> Chain:
    """Return the chain estimated from `context_counts`, whose strata are `times` if provided."""
    process = ChainProcess.from_counts(context_counts, summary.skip, times)
    alphabet = summary.alphabets[None]
    contexts, rows = select_table_contexts(context_counts, square=times is None)
    counts = np.zeros((len(contexts), len(alphabet)))
    counts[rows] = context_counts.counts[context_counts.is_complete]
    effective_sizes = np.zeros((len(contexts), 1))
    effective_sizes[rows, 0] = context_counts.effective_sizes[context_counts.is_complete]
    effective_size_table = build_context_table(
        contexts, effective_sizes, alphabet, times, columns=pd.Index(["size"])
    )
    is_truncated = ~is_complete_context(process.contexts, len(alphabet))
    return Chain(
        name=f"Markov chain of order {process.order}{'' if times is None else ' by position'}",
        log_likelihood=compute_multinomial_log_likelihood(context_counts.counts),
        parameters=count_free_parameters(context_counts.counts),
        observation_summary=summary,
        process=process,
        notes=build_absorbing_state_notes(context_counts, alphabet),
        transitions=build_context_table(
            contexts, process.get_probabilities(contexts), alphabet, times
        ),
        counts=build_context_table(contexts, counts, alphabet, times),
        sizes=effective_size_table["size"],
        openings=build_context_table(
            process.contexts[is_truncated], process.probabilities[is_truncated], alphabet, times
        ),
    )


def select_table_contexts(
    context_counts: ContextCounts, *, square: bool = True
) -> tuple[ContextArray, Int32Array | slice]:
    """Return the contexts of a transition table, and the rows in it of the complete contexts.

    If `square`, a first-order table has a row for every state, also if it is not observed.
    """
    contexts = context_counts.contexts[context_counts.is_complete]
    if context_counts.order != 1 or not square:
        return contexts, slice(None)
    states = np.arange(context_counts.state_count)
    return np.column_stack([np.zeros_like(states), states]).astype(np.int32), contexts[:, 1]


def build_absorbing_state_notes(
    context_counts: ContextCounts, alphabet: Alphabet
) -> tuple[str, ...]:
    """Return a note that names the states without an observed successor, if there are any."""
    codes = np.setdiff1d(np.arange(len(alphabet)), context_counts.contexts[:, 1:2])
    if not context_counts.order or not len(codes):
        return ()
    states = format_values([alphabet.states[code] for code in codes])
    return (f"Nothing is observed after {states}; people there are assumed to stay.",)
