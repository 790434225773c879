"""Fitted hidden Markov models."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.document import Section
from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_count, format_values
from lifecourse._core.messages import Argument, Message
from lifecourse._core.numeric import to_proportions
from lifecourse._core.public_api import public
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.channels import SequenceData, to_channel_dict
from lifecourse.data.sequence_base import mark_ended_positions
from lifecourse.data.sequences import Sequences
from lifecourse.describe._by_group import concat_group_tables
from lifecourse.markov._base import Model, build_probability_table
from lifecourse.markov._em import EMDriver, Optima, ParameterTables
from lifecourse.markov._hmm.baum_welch import BaumWelch, compute_occupancy, validate_hidden_count
from lifecourse.markov._hmm.initial_values import TABLE_NAMES, parse_guess
from lifecourse.markov._hmm.process import HiddenProcess
from lifecourse.markov._intervals import compute_thompson_half_widths
from lifecourse.markov._observations import ObservationSummary, build_state_index
from lifecourse.markov._probabilities import count_free_parameters
from lifecourse.markov._stationary import compute_geometric_lengths, solve_limiting_distribution

EMPTY_THRESHOLD = 0.01
"""A hidden state or type is empty if its expected number of positions or people is below this."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HiddenStateModel(Model):
    """A model with hidden states, which it can infer for any sequences."""

    process: HiddenProcess

    @abstractmethod
    def _get_hidden_labels(self) -> pd.Index:
        """Return the labels of the hidden states."""

    @public
    def paths(self, seqs: SequenceData, *, threads: int | None = None) -> Sequences:
        """Return each person's most probable path of hidden states, by the Viterbi algorithm.

        In R: seqHMM's `hidden_paths`.

        Parameters
        ----------
        seqs
            Sequences with the model's channels. States are matched by name.
        threads
            The number of threads; by default, all available cores.

        Returns
        -------
        Sequences
            The paths, with the ids, weights, covariates and times of `seqs`. They continue through
            gaps, and are missing at the first `skip` positions.
        """
        data = self.observation_summary.recode_data(seqs)
        alphabet = Alphabet(self._get_hidden_labels())
        times = next(iter(to_channel_dict(data).values())).times
        padding = ((0, 0), (self.observation_summary.skip, 0))
        paths = self.process.decode_paths(data)
        codes = np.pad(paths, padding, constant_values=alphabet.missing_code)[:, : len(times)]
        codes = np.minimum(codes, alphabet.missing_code)
        mark_ended_positions(codes, alphabet)
        return Sequences(codes, alphabet, times, seqs.people)

    @public
    def posterior(self, seqs: SequenceData, *, threads: int | None = None) -> pd.DataFrame:
        """Return each hidden state's probability at each time, given the entire sequence.

        In R: seqHMM's `posterior_probs`.

        Parameters
        ----------
        seqs
            Sequences with the model's channels. States are matched by name.
        threads
            The number of threads; by default, all available cores.

        Returns
        -------
        DataFrame
            A column for each hidden state, and a row for each id and time from position `skip` to
            the person's last.
        """
        data = self.observation_summary.recode_data(seqs)
        hidden_labels = self._get_hidden_labels()
        ids = data.people.ids
        times = next(iter(to_channel_dict(data).values())).times
        check_memory(
            (24.0 * len(hidden_labels) + 24) * len(ids) * len(times),
            job=f"The posterior of {len(ids):,} people",
            hint="Pass fewer people at a time.",
        )
        posterior = self.process.compute_posterior(data)
        skip = self.observation_summary.skip
        lengths = data.distinct.lengths[data.distinct.inverse_indices]
        keep_mask = np.arange(posterior.shape[1]) + skip < lengths[:, None]
        rows, positions = keep_mask.nonzero()
        index = pd.MultiIndex([ids, times], [rows, positions + skip], names=[ids.name, "time"])
        return pd.DataFrame(posterior[keep_mask], index, hidden_labels, copy=False)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HMM(HiddenStateModel):
    """A fitted hidden Markov model. See `Model` for the members of all models.

    Hidden states are numbered from 1 by descending occupancy, or else in the order of the `guess`.

    Attributes
    ----------
    initial, transitions
        The initial and transition probabilities of the hidden chain.
    emissions
        The probability of each observed state (columns, by channel) in each hidden state (rows).
    occupancy
        The expected proportion of all positions in each hidden state.
    sizes
        The expected number of observations for each row of the three tables.
    optima
        The optimum at which each start of EM ended.
    """

    initial: pd.Series
    transitions: pd.DataFrame
    emissions: pd.DataFrame
    occupancy: pd.Series
    sizes: pd.Series
    optima: Optima

    def _build_sections(self) -> list[Section]:
        tables = [build_probability_table(name, getattr(self, name)) for name in TABLE_NAMES]
        return [self.optima.summary(), *tables]

    def _get_hidden_labels(self) -> pd.Index:
        return self.initial.index

    def half_intervals(self, level: float = 0.95) -> pd.Series:
        """Return Thompson's simultaneous half width for each row, as in the R package march.

        It treats the hidden states as observed, and so understates the uncertainty.

        Parameters
        ----------
        level
            The confidence level for all probabilities of a row together, above 0 and below 1.

        Returns
        -------
        Series
            The half width for each row of `sizes`.

        References
        ----------
        Thompson (1987).
        """
        return compute_thompson_half_widths(self.sizes, level)

    def stationary(self) -> pd.Series:
        """Return the proportion of time spent in each hidden state in the long run.

        Returns
        -------
        Series
            The proportion by hidden state, for a chain that starts from `initial`.
        """
        initial, transitions = self.process.flatten_components()
        distribution = solve_limiting_distribution(transitions, initial)
        return pd.Series(distribution, self.initial.index, name="stationary")

    def spell_lengths(self) -> pd.Series:
        """Return the expected number of positions in a spell of each hidden state.

        Returns
        -------
        Series
            The length by hidden state, which is inf for an absorbing state.
        """
        _, transitions = self.process.flatten_components()
        lengths = compute_geometric_lengths(transitions)
        return pd.Series(lengths, self.initial.index, name="spell_length")


@public
def hmm(
    seqs: SequenceData,
    *,
    states: int,
    skip: int = 0,
    guess: HMM | Mapping[str, Any] | None = None,
    starts: int | None = None,
    max_iterations: int = 5000,
    tolerance: float = 1e-9,
    seed: int = 0,
    threads: int | None = None,
) -> HMM:
    """Fit a hidden Markov model by the Baum-Welch algorithm (EM). In R: seqHMM's `build_hmm`.

    P(x) = Σ over paths z of π(z₁) Π A(z(t − 1), z(t)) Π B(z(t), x(t)). Channels are independent
    given the hidden state, and a missing state is marginalised.

    Parameters
    ----------
    seqs
        `Sequences` or `Channels`.
    states
        The number of hidden states.
    skip
        Start the hidden chain after this many positions, and use only the observations that a
        `chain` with the same `skip` uses.
    guess
        The first start: a fitted model, or a mapping of "initial", "transitions" and "emissions".
        Its zeros stay zero in every start. With `max_iterations=0` it is the result.
    starts
        The number of initial values from which EM runs; by default 10, or 1 with a `guess`.
    max_iterations
        The maximum number of iterations of each start.
    tolerance
        A start has converged when the relative gain in log-likelihood is at most this. With 0,
        every start runs for `max_iterations`.
    seed
        The seed of the initial values.
    threads
        The number of threads, which does not affect the result; by default, all cores.

    Returns
    -------
    HMM
        The model of the start with the highest likelihood.

    References
    ----------
    Kneser and Ney (1993), for the clustering of states that gives the initial values.
    """
    hidden_count = validate_hidden_count(states)
    summary = ObservationSummary.from_data(seqs, skip)
    if starts is None:
        starts = 10 if guess is None else 1
    driver = EMDriver(starts, max_iterations, tolerance, seed)
    estimator = BaumWelch.from_data(seqs, summary)
    if guess is None:
        tables, counts, optima = estimator.fit(driver, 1, hidden_count)
    else:
        guess_tables = _validate_guess(guess, seqs, summary, hidden_count)
        tables, counts, optima = estimator.fit_from_guess(driver, guess_tables)
    initial, transitions, emissions = label_component_tables(tables, 0, summary)
    hidden_labels = initial.index
    occupancy = compute_occupancy(counts)[0]
    return HMM(
        name=f"HMM with {format_count(hidden_count, 'hidden state')}",
        log_likelihood=float(optima.trace.iloc[-1]),
        parameters=sum(map(count_free_parameters, tables)),
        observation_summary=summary,
        process=HiddenProcess(tables, summary.skip),
        notes=warn_if_empty("hidden state", hidden_labels[occupancy < EMPTY_THRESHOLD], "states"),
        initial=initial,
        transitions=transitions,
        emissions=emissions,
        occupancy=pd.Series(to_proportions(occupancy), hidden_labels, name="occupancy"),
        sizes=_compute_effective_row_sizes(counts, summary, hidden_labels),
        optima=optima,
    )


def label_component_tables(
    tables: ParameterTables, component: int, summary: ObservationSummary
) -> tuple[pd.Series, pd.DataFrame, pd.DataFrame]:
    """Return the labelled initial probabilities, transitions and emissions of `component`."""
    initial, transitions, *emissions = (table[component] for table in tables[1:])
    labels = pd.RangeIndex(1, len(initial) + 1, name="hidden")
    return (
        pd.Series(initial, labels, name="initial", copy=True),
        pd.DataFrame(transitions, labels.rename("from"), labels.rename("to"), copy=True),
        pd.DataFrame(np.hstack(emissions), labels, build_state_index(summary.alphabets)),
    )


def warn_if_empty(noun: str, empty_labels: Collection[object], parameter: str) -> tuple[str, ...]:
    """Warn about the empty hidden states or types, if any, and return the warning as a note."""
    if not len(empty_labels):
        return ()
    note = Message(
        t"No person is in {noun} {format_values(empty_labels)}, so its probabilities are not "
        t"identified. Lower {Argument(parameter)}, or raise {Argument('starts')}."
    )
    warn(note)
    return (note,)


def _validate_guess(
    guess: HMM | Mapping[str, Any],
    data: SequenceData,
    summary: ObservationSummary,
    hidden_count: int,
) -> ParameterTables:
    """Return the tables of `guess`, or raise `InputError` if `data` has probability 0 under it."""
    if isinstance(guess, HMM):
        guess = {name: getattr(guess, name) for name in TABLE_NAMES}
    tables = parse_guess(guess, summary.alphabets, hidden_count)
    log_likelihoods = HiddenProcess(tables, summary.skip).compute_log_likelihoods(data)
    is_impossible = np.isinf(log_likelihoods) & (data.people.weights > 0)
    if is_impossible.any():
        raise InputError(
            "The guess cannot produce the sequence of id "
            f"{format_values(data.people.ids[is_impossible])}, and EM never raises a probability "
            "from 0.",
            hint="Replace some zeros by small numbers.",
        )
    return tables


def _compute_effective_row_sizes(
    counts: ParameterTables, summary: ObservationSummary, hidden_labels: pd.Index
) -> pd.Series:
    """Return the expected count of each table's rows, divided by the design effect."""

    def build_column(row_totals: FloatArray, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame({"size": row_totals / summary.design_effect}, index)

    total_weight, _, transition_counts, *emission_counts = counts
    columns: dict[Any, pd.DataFrame] = {
        "initial": build_column(total_weight, pd.Index(["any"], name="hidden")),
        "transitions": build_column(transition_counts[0].sum(axis=1), hidden_labels),
    }
    for channel, channel_counts in zip(summary.alphabets, emission_counts, strict=True):
        name = "emissions" if channel is None else f"emissions of {channel}"
        columns[name] = build_column(channel_counts[0].sum(axis=1), hidden_labels)
    return concat_group_tables("table", columns)["size"]
