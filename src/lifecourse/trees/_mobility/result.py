"""A fitted mobility tree: its transition rates, and the Markov model that they define."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from lifecourse._core.document import Preformatted, Section
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import to_proportions
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.channels import Channels, SequenceData, to_channel_dict
from lifecourse.data.sequences import Sequences
from lifecourse.markov._base import Model, build_probability_table
from lifecourse.markov._observations import ObservationSummary
from lifecourse.markov._probabilities import (
    compute_log_probabilities,
    compute_multinomial_log_likelihood,
    count_free_parameters,
    sample_categorical,
)
from lifecourse.trees._base import Tree
from lifecourse.trees._mobility.lagged_predictors import ChannelCodes, LagSpecification
from lifecourse.trees._splits import SplitEvaluator


@dataclass(frozen=True, eq=False, repr=False)
class MobilityTree(Tree):
    """A tree with a row of transition rates in each leaf. A split's gain is its G²."""

    kind: ClassVar[str] = "mobility"
    _data: SequenceData
    _content_order: IndexArray
    _specification: LagSpecification
    _summary: ObservationSummary
    node_counts: dict[int, FloatArray]  # each node's weighted transitions by next state, for plots

    @property
    def left_out(self) -> int:
        """The number of observed states that are not modelled; `notes` gives the reason."""
        return self._summary.excluded_count

    @property
    def sequences(self) -> Sequences:
        """The sequences whose states are modelled."""
        return to_channel_dict(self._data)[self._specification.target_channel]

    @property
    def counts(self) -> pd.DataFrame:
        """The transitions from each leaf to each state, with sampling weights of mean 1."""
        rows = [self.node_counts[leaf] for leaf in self.leaves]
        leaves = pd.Index(self.leaves, name="leaf")
        return pd.DataFrame(rows, leaves, self.sequences.alphabet.to_index())

    @property
    def transitions(self) -> pd.DataFrame:
        """The probability of each state (columns) in each leaf (rows)."""
        counts = self.counts
        return counts.div(counts.sum(axis=1), axis=0)

    @property
    def labels(self) -> pd.Series:
        """The number of each person's leaf, by id, for a tree of the state `at` one time."""
        if self._specification.target_position is None:
            raise InputError(
                "This tree pools all times, so a person is in several leaves.",
                hint=t"Grow it with {Argument('at')}, or use tree.predict(seqs), which gives the "
                t"leaf of each transition.",
            )
        return self.predict(self._data)

    @cached_property
    def model(self) -> Model:
        """The tree as a Markov model, to `score`, `predict` the next state, `simulate` or compare.

        A simulation resamples the covariates, first states and other channels of the fitted people.
        """
        counts = self.counts.to_numpy()
        return _MobilityModel(
            name=f"Mobility tree with {format_count(len(counts), 'leaf', 'leaves')}",
            log_likelihood=compute_multinomial_log_likelihood(counts),
            parameters=count_free_parameters(counts),
            observation_summary=self._input_summary,
            process=_MobilityProcess(self, to_proportions(counts)),
        )

    def describe(self, number: int) -> dict[str, Any]:
        """Return the statistics of a node.

        Parameters
        ----------
        number
            The node's number.

        Returns
        -------
        dict
            The number of `people`, and the weighted `share` and observed number of `transitions`.
        """
        self._validate_node(number)
        return dict(self.nodes[number].statistics)

    def predict(self, table: Any) -> pd.Series:
        """Assign transitions to leaves. For the next state, see `model.predict`.

        Parameters
        ----------
        table
            Sequences, or a table with a column for each predictor, such as "state[t-1]".

        Returns
        -------
        Series
            The leaf of each transition by id and time, or of each row of a table. For a tree of the
            state `at` one time, the leaf of each person.
        """
        if not isinstance(table, Sequences | Channels):
            return super().predict(table)
        specification = self._specification
        data = self._input_summary.recode_data(table)
        channel_codes = self._get_channel_codes(data)
        ids = data.people.ids
        if specification.target_position is None:
            person_indices, positions = np.nonzero(specification.get_modelled_mask(channel_codes))
            times = to_channel_dict(data)[specification.target_channel].times
            index: pd.Index = pd.MultiIndex.from_arrays([ids[person_indices], times[positions]])
        else:
            person_indices = np.arange(len(ids))
            positions = np.full(len(ids), specification.target_position)
            index = ids
        covariates = SplitEvaluator(data.people.covariates)
        leaves = specification.find_leaves(
            self.nodes, channel_codes, covariates, person_indices, positions
        )
        return pd.Series(leaves, index, name="leaf")

    def _format_fit(self) -> str:
        df = (len(self.leaves) - 1) * (np.count_nonzero(self.node_counts[1]) - 1)
        return f"G2 {self.gain:,.2f} on {df} df"

    def _build_sections(self) -> list[Section]:
        table = build_probability_table("transitions", self.transitions)
        return [*super()._build_sections(), table]

    @property
    def _input_summary(self) -> _MultichannelInputSummary:
        return _MultichannelInputSummary(
            **vars(self._summary), input_alphabets=self._specification.alphabets
        )

    def _get_channel_codes(self, data: SequenceData) -> ChannelCodes:
        """Return the codes of `data`, which needs the fitted times if the tree depends on time."""
        specification = self._specification
        channels = to_channel_dict(data)
        if specification.target_position is not None or specification.position_name is not None:
            _validate_same_times(self.sequences.times, channels[specification.target_channel].times)
        return {name: sequences.codes for name, sequences in channels.items()}


def _validate_same_times(fitted_times: pd.Index, times: pd.Index) -> None:
    """Raise `InputError` unless the labels of one index are a prefix of the other's."""
    pairs = zip(fitted_times, times, strict=False)
    if any(format_label(fitted_time) != format_label(time) for fitted_time, time in pairs):
        raise InputError(
            f"The tree depends on the times {format_values(fitted_times, max_count=3)}, but seqs "
            f"has {format_values(times, max_count=3)}.",
            hint="Give both the same times.",
        )


@dataclass(frozen=True, eq=False)
class _MultichannelInputSummary(ObservationSummary):
    """The observations of a model whose input has more channels than it models."""

    input_alphabets: dict[str | None, Alphabet]

    def recode_data(self, data: SequenceData) -> SequenceData:
        return ObservationSummary.recode_data(replace(self, alphabets=self.input_alphabets), data)


@dataclass(frozen=True, eq=False)
class _MobilityProcess:
    """The stochastic process whose next state follows the `rates` of the current leaf."""

    tree: MobilityTree
    rates: FloatArray

    def compute_log_likelihoods(self, data: SequenceData) -> FloatArray:
        specification = self.tree._specification
        channel_codes = self.tree._get_channel_codes(data)
        runs = specification.find_runs(channel_codes)
        cells = (runs.person_indices, runs.positions)
        covariates = SplitEvaluator(data.people.covariates)
        leaf_indices = self._find_leaf_indices(channel_codes, covariates, *cells)
        next_states = channel_codes[specification.target_channel][cells]
        log_rates = compute_log_probabilities(self.rates)[leaf_indices, next_states]
        sums = np.bincount(runs.person_indices, log_rates * runs.lengths, len(data.people))
        return np.asarray(sums, float)

    def predict_probabilities(self, data: SequenceData) -> FloatArray:
        channel_codes = self.tree._get_channel_codes(data)
        lengths = to_channel_dict(data)[self.tree._specification.target_channel].row_lengths
        covariates = SplitEvaluator(data.people.covariates)
        person_indices = np.arange(len(lengths))
        leaf_indices = self._find_leaf_indices(channel_codes, covariates, person_indices, lengths)
        return self.rates[leaf_indices]

    def simulate_codes(self, count: int, length: int, generator: np.random.Generator) -> AnyArray:
        specification = self.tree._specification
        target_channel = specification.target_channel
        data = self.tree._data
        order = self.tree._content_order
        weights = data.people.weights
        rows = generator.choice(order, count, p=weights[order] / weights.sum())
        channel_codes = {name: seqs.codes[rows] for name, seqs in to_channel_dict(data).items()}
        covariates = SplitEvaluator(data.people.covariates.iloc[rows])

        first_position = specification.target_position
        start = min(length, specification.lag_count if first_position is None else first_position)
        missing_code = self.rates.shape[1]
        codes = np.empty((count, length), np.int32)
        codes[:, :start] = np.minimum(channel_codes[target_channel][:, :start], missing_code)
        channel_codes[target_channel] = codes
        for position in range(start, length):
            leaf_indices = self._find_leaf_indices(
                channel_codes, covariates, np.arange(count), np.full(count, position)
            )
            codes[:, position] = sample_categorical(self.rates[leaf_indices], generator)
        return codes[None]

    def _find_leaf_indices(
        self,
        channel_codes: ChannelCodes,
        covariates: SplitEvaluator,
        person_indices: IndexArray,
        positions: IndexArray,
    ) -> IndexArray:
        """Return the row of `rates` for each person at the corresponding position."""
        leaves = self.tree._specification.find_leaves(
            self.tree.nodes, channel_codes, covariates, person_indices, positions
        )
        return pd.Index(self.tree.leaves).get_indexer(leaves)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _MobilityModel(Model):
    process: _MobilityProcess

    def _build_sections(self) -> list[Section]:
        tree = self.process.tree
        rules = [f"{leaf}) {rule}" for leaf, rule in tree.rules().items()]
        return [Preformatted(rules), build_probability_table("transitions", tree.transitions)]
