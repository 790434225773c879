"""Mixtures of Markov models: typologies in which each type has a separate process."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse._core.document import Section, Table
from lifecourse._core.formatting import format_count, format_people
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import find_first_maximum, sum_by_code
from lifecourse._core.public_api import public
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray
from lifecourse._sample.people import People
from lifecourse.cluster._type_labels import build_type_labels, rename_types
from lifecourse.cluster._typology import validate_cluster_count
from lifecourse.data.channels import SequenceData
from lifecourse.data.sequences import Sequences
from lifecourse.describe._by_group import concat_group_tables
from lifecourse.markov._base import Model, build_probability_table
from lifecourse.markov._chain.context_counts import count_contexts
from lifecourse.markov._chain.contexts import build_context_table, validate_order
from lifecourse.markov._chain.estimator import build_absorbing_state_notes, select_table_contexts
from lifecourse.markov._chain.mixture_em import ChainMixtureProcess, fit_chain_mixture
from lifecourse.markov._em import EMDriver, Optima
from lifecourse.markov._hmm.baum_welch import BaumWelch, compute_occupancy, validate_hidden_count
from lifecourse.markov._hmm.estimator import (
    EMPTY_THRESHOLD,
    HiddenStateModel,
    label_component_tables,
    warn_if_empty,
)
from lifecourse.markov._hmm.process import HiddenProcess
from lifecourse.markov._observations import ObservationSummary, validate_single_channel
from lifecourse.markov._probabilities import count_free_parameters


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mixture(Model):
    """A fitted mixture. Pass it as `by=` to any statistic or plot, or as an outcome to `logit`.

    See `Model` for the members of all models. Types are numbered from 1, the largest first.

    Attributes
    ----------
    labels
        Each person's most probable type, by id.
    table
        For each type: the `people` and `weight` with its label, its mixing proportion (`share`),
        and its `certainty`, which is the mean of those people's probability of belonging to it.
    optima
        The optimum at which each start of EM ended.
    """

    process: ChainMixtureProcess | HiddenProcess
    labels: pd.Series
    table: pd.DataFrame
    optima: Optima
    _membership_matrix: FloatArray
    _component_tables: dict[str, list[pd.DataFrame]]

    def _build_sections(self) -> list[Section]:
        last_name = list(self._component_tables)[-1]
        return [
            self.optima.summary(),
            Table("table", self.table, float_format=".3f", column_formats={"weight": ".2f"}),
            build_probability_table(last_name, self._concatenate_tables(last_name)),
        ]

    @property
    def memberships(self) -> pd.DataFrame:
        """The posterior probability of each type, by id."""
        return pd.DataFrame(self._membership_matrix, self.labels.index, self.table.index, copy=True)

    @property
    def initial(self) -> pd.DataFrame:
        """The distribution of the first state (columns) in each type (rows)."""
        return self._concatenate_tables("initial").droplevel(1)

    @property
    def transitions(self) -> pd.DataFrame:
        """Each type's transition probabilities, under a first index level."""
        return self._concatenate_tables("transitions")

    @public
    def named(self, names: Mapping[Any, str]) -> Self:
        """Return the same mixture with names for its types.

        Parameters
        ----------
        names
            The new name for each current label, such as `{1: "Early work"}`. Other types keep
            their label.

        Returns
        -------
        Mixture
            A copy with the new labels.
        """
        labels, table = rename_types(self.labels, self.table, names)
        return replace(self, labels=labels, table=table)

    @public
    def classify(self, seqs: SequenceData, *, threads: int | None = None) -> pd.DataFrame:
        """Return the posterior probability of each type for any people.

        Parameters
        ----------
        seqs
            Sequences with the model's channels. States are matched by name.
        threads
            The number of threads; by default, all available cores.

        Returns
        -------
        DataFrame
            A row for each id and a column for each type, like `memberships`.
        """
        data: Any = self.observation_summary.recode_data(seqs)
        memberships = self.process.compute_memberships(data)
        return pd.DataFrame(memberships, seqs.people.ids, self.table.index)

    @public
    def assign(self, seqs: SequenceData, *, threads: int | None = None) -> pd.Series:
        """Return the most probable type for any people.

        Parameters
        ----------
        seqs
            Sequences with the model's channels. States are matched by name.
        threads
            The number of threads; by default, all available cores.

        Returns
        -------
        Series
            The type by id, like `labels`.
        """
        type_indices = find_first_maximum(self.classify(seqs).to_numpy())
        return build_type_labels(type_indices, self.table.index, seqs.people.ids)

    def _concatenate_tables(self, name: str) -> pd.DataFrame:
        tables = self._component_tables[name]
        return concat_group_tables("cluster", dict(zip(self.table.index, tables, strict=True)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HMMMixture(Mixture, HiddenStateModel):
    """A fitted mixture of hidden Markov models. In paths, "2.1" is type 2's hidden state 1."""

    process: HiddenProcess

    @property
    def emissions(self) -> pd.DataFrame:
        """Each type's emission probabilities, under a first index level."""
        return self._concatenate_tables("emissions")

    def _get_hidden_labels(self) -> pd.Index:
        labels = [f"{type_label}.{state}" for type_label, state in self.emissions.index]
        return pd.Index(labels, name="hidden")


@public
def mixture(
    seqs: Sequences,
    k: int,
    *,
    order: int = 1,
    skip: int = 0,
    starts: int = 10,
    max_iterations: int = 5000,
    tolerance: float = 1e-9,
    seed: int = 0,
    threads: int | None = None,
) -> Mixture:
    """Fit a mixture of Markov chains by EM: P(x) = Σ π(c) P(x | chain c).

    Each person follows one chain throughout. In R: seqHMM's `build_mmm`.

    Parameters
    ----------
    seqs
        The sequences, with one channel.
    k
        The number of types.
    order
        The number of earlier states on which the next state depends.
    skip
        Model only the states that are preceded by `skip` observed positions. With 0, the first
        state is modelled too, with a separate distribution in each type.
    starts
        The number of initial values from which EM runs.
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
    Mixture
        The model of the start with the highest likelihood.
    """
    seqs = validate_single_channel(seqs)
    order = validate_order(order)
    driver = EMDriver(starts, max_iterations, tolerance, seed)
    summary = ObservationSummary.from_data(seqs, skip)
    k = _validate_type_count(k, seqs)
    pooled_counts = count_contexts(seqs, order, summary.skip)
    process, optima = fit_chain_mixture(seqs, pooled_counts, summary.skip, k, driver)

    contexts, _ = select_table_contexts(pooled_counts)
    initial = [
        pd.DataFrame([chain.get_initial_probabilities()], columns=seqs.alphabet.to_index())
        for chain in process.chains
    ]
    transitions = [
        build_context_table(contexts, chain.get_probabilities(contexts), seqs.alphabet)
        for chain in process.chains
    ]
    memberships = process.compute_memberships(seqs)
    labels, table = _assign_types(seqs.people, memberships, process.proportions)
    return Mixture(
        name=f"Mixture of {format_count(k, 'chain')} of order {order}",
        log_likelihood=float(optima.trace.iloc[-1]),
        parameters=k - 1 + k * count_free_parameters(pooled_counts.counts),
        observation_summary=summary,
        process=process,
        notes=(
            *build_absorbing_state_notes(pooled_counts, seqs.alphabet),
            *_warn_of_empty_types(process.proportions, summary),
        ),
        labels=labels,
        table=table,
        optima=optima,
        _membership_matrix=memberships,
        _component_tables={"initial": initial, "transitions": transitions},
    )


@public
def hmm_mixture(
    seqs: SequenceData,
    k: int,
    *,
    states: int,
    skip: int = 0,
    starts: int = 10,
    max_iterations: int = 5000,
    tolerance: float = 1e-9,
    seed: int = 0,
    threads: int | None = None,
) -> HMMMixture:
    """Fit a mixture of hidden Markov models by EM: P(x) = Σ π(c) P(x | model c).

    Each person follows one model throughout. In R: seqHMM's `build_mhmm`.

    Parameters
    ----------
    seqs
        `Sequences` or `Channels`.
    k
        The number of types.
    states
        The number of hidden states in each type.
    skip
        Start the hidden chain after this many positions, and use only the observations that a
        `chain` with the same `skip` uses.
    starts
        The number of initial values from which EM runs.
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
    HMMMixture
        The model of the start with the highest likelihood.
    """
    driver = EMDriver(starts, max_iterations, tolerance, seed)
    summary = ObservationSummary.from_data(seqs, skip)
    k = _validate_type_count(k, seqs)
    hidden_count = validate_hidden_count(states, k)
    tables, counts, optima = BaumWelch.from_data(seqs, summary).fit(driver, k, hidden_count)

    process = HiddenProcess(tables, summary.skip)
    proportions = tables[0]
    initial, transitions, emissions = zip(
        *(label_component_tables(tables, component, summary) for component in range(k)), strict=True
    )
    notes = _warn_of_empty_types(proportions, summary)
    if not notes:
        empty_states = np.argwhere(compute_occupancy(counts) < EMPTY_THRESHOLD) + 1
        empty_labels = [f"{component}.{state}" for component, state in empty_states]
        notes = warn_if_empty("hidden state", empty_labels, "states")
    memberships = process.compute_memberships(seqs)
    labels, table = _assign_types(seqs.people, memberships, proportions)
    return HMMMixture(
        name=f"Mixture of {format_count(k, 'HMM')} with "
        f"{format_count(hidden_count, 'hidden state')}",
        log_likelihood=float(optima.trace.iloc[-1]),
        parameters=sum(map(count_free_parameters, tables)),
        observation_summary=summary,
        process=process,
        notes=notes,
        labels=labels,
        table=table,
        optima=optima,
        _membership_matrix=memberships,
        _component_tables={
            "initial": [probabilities.to_frame().T for probabilities in initial],
            "transitions": list(transitions),
            "emissions": list(emissions),
        },
    )


def _validate_type_count(k: int, data: SequenceData) -> int:
    """Return `k` as an integer, or raise unless the data and the memory allow `k` types."""
    k = validate_cluster_count(k, int(np.count_nonzero(data.distinct.weights)))
    check_memory(
        32.0 * k * len(data.people),
        job=f"Computing the memberships of {format_people(len(data.people))} in {k:,} types",
        hint=t"Lower {Argument('k')}, or fit a random sample and assign the other people.",
    )
    return k


def _warn_of_empty_types(proportions: FloatArray, summary: ObservationSummary) -> tuple[str, ...]:
    empty_types = np.flatnonzero(proportions * summary.person_count < EMPTY_THRESHOLD) + 1
    return warn_if_empty("type", empty_types.tolist(), "k")


def _assign_types(
    people: People, memberships: FloatArray, proportions: FloatArray
) -> tuple[pd.Series, pd.DataFrame]:
    """Return the `labels` and the `table` of a `Mixture`."""
    type_count = len(proportions)
    type_indices = find_first_maximum(memberships)
    type_weights = sum_by_code(type_indices, people.weights, type_count)
    certainty_sums = sum_by_code(type_indices, people.weights * memberships.max(axis=1), type_count)
    certainty = np.divide(
        certainty_sums, type_weights, out=np.zeros(type_count), where=type_weights > 0
    )
    table = pd.DataFrame(
        {
            "people": people.design.count_people_by_code(type_indices, type_count),
            "weight": type_weights,
            "share": proportions,
            "certainty": certainty,
        },
        pd.RangeIndex(1, type_count + 1, name="cluster"),
    )
    return build_type_labels(type_indices, table.index, people.ids), table
