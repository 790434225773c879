"""The base class of Markov models: information criteria, scoring, prediction and simulation."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Section, Table
from lifecourse._core.errors import warn
from lifecourse._core.formatting import format_values
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import AnyArray, FloatArray
from lifecourse._core.validation import validate_count
from lifecourse._sample.people import People
from lifecourse.data.channels import SequenceData, from_channel_dict
from lifecourse.data.limits import validate_grid_size
from lifecourse.data.sequences import Sequences
from lifecourse.markov._observations import BLOCK_CELLS, ObservationSummary, build_state_index


class MarkovProcess(Protocol):
    """The stochastic process of a model. Its methods take data recoded to the model's states."""

    def compute_log_likelihoods(self, data: Any) -> FloatArray:
        """Return each person's log-likelihood."""

    def predict_probabilities(self, data: Any) -> FloatArray:
        """Return, by person, the distribution of each channel's state after the last position."""

    def simulate_codes(self, count: int, length: int, generator: np.random.Generator) -> AnyArray:
        """Return random state codes, indexed by channel, person and position."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Result):
    """A fitted model of state sequences.

    Attributes
    ----------
    name
        A description of the model, such as "Markov chain of order 1".
    log_likelihood
        The log-likelihood of the `observations`, with sampling weights scaled to a mean of 1.
    parameters
        The number of free probabilities. Those of events that never occur are not counted.
    notes
        The assumptions made for states or transitions without observations.
    """

    name: str
    log_likelihood: float
    parameters: int
    observation_summary: ObservationSummary
    process: MarkovProcess
    notes: tuple[str, ...] = ()

    def to_document(self) -> Document:
        """Return the fit statistics, the notes and the tables of probabilities."""
        return Document(
            f"{self.name}: {self.observation_summary}",
            self._build_sections(),
            facts={
                "Log-likelihood": f"{self.log_likelihood:,.3f}",
                "Parameters": f"{self.parameters:,}",
                "AIC": f"{self.aic:,.1f}",
                "BIC": f"{self.bic:,.1f}",
            },
            notes=self.notes,
        )

    @abstractmethod
    def _build_sections(self) -> Sequence[Section]:
        """Return the sections that are displayed below the fit statistics."""

    @property
    def people(self) -> int:
        """The number of people with at least 1 modelled state."""
        return self.observation_summary.person_count

    @property
    def observations(self) -> int:
        """The number of modelled states."""
        return self.observation_summary.observation_count

    @property
    def left_out(self) -> int:
        """The number of observed states that are not preceded by `skip` observed states."""
        return self.observation_summary.excluded_count

    @property
    def design_effect(self) -> float:
        """Kish's n Σw² / (Σw)² over the observations. It is 1 without sampling weights."""
        return self.observation_summary.design_effect

    @property
    def aic(self) -> float:
        """Akaike's criterion, −2 log L / d + 2 p, where d is the design effect."""
        return -2 * self.log_likelihood / self.design_effect + 2 * self.parameters

    @property
    def bic(self) -> float:
        """Schwarz's criterion, −2 log L / d + p log(n / d), for n observations."""
        effective_size = self.observation_summary.total_weight / self.design_effect
        return float(self.aic + self.parameters * (np.log(effective_size) - 2))

    @public
    def score(self, seqs: SequenceData, *, threads: int | None = None) -> pd.Series:
        """Return each person's log-likelihood, with the same `skip` as in the fit.

        Parameters
        ----------
        seqs
            Sequences with the model's channels. States are matched by name.
        threads
            The number of threads; by default, all available cores.

        Returns
        -------
        Series
            The log-likelihood by id. It is 0 for a person without a modelled state, and −inf, with
            a warning, for a sequence of probability 0.
        """
        scores = self.process.compute_log_likelihoods(self.observation_summary.recode_data(seqs))
        is_impossible = np.isinf(scores)
        if is_impossible.any():
            warn(
                f"Id {format_values(seqs.people.ids[is_impossible])} has a state or a transition "
                "of probability 0 in the model, and so scores -inf. Fit to more people, or merge "
                "rare states."
            )
        return pd.Series(scores, seqs.people.ids, name="log_likelihood")

    @public
    def predict(self, seqs: SequenceData, *, threads: int | None = None) -> pd.DataFrame:
        """Return the probability of each state at the position after each person's last.

        Parameters
        ----------
        seqs
            Sequences with the model's channels. States are matched by name.
        threads
            The number of threads; by default, all available cores.

        Returns
        -------
        DataFrame
            A row for each id, and a column for each state of each channel.
        """
        summary = self.observation_summary
        probabilities = self.process.predict_probabilities(summary.recode_data(seqs))
        return pd.DataFrame(probabilities, seqs.people.ids, build_state_index(summary.alphabets))

    @public
    def simulate(
        self, count: int, *, length: int | None = None, seed: int = 0, threads: int | None = None
    ) -> Any:
        """Generate random sequences from the model.

        Parameters
        ----------
        count
            The number of people.
        length
            The number of positions; by default, that of the fitted data.
        seed
            The seed of the random numbers.
        threads
            The number of threads, which does not affect the result; by default, all cores.

        Returns
        -------
        Sequences or Channels
            Unweighted data with the model's channels and states.
        """
        summary = self.observation_summary
        count = validate_count("count", count)
        seed = validate_count("seed", seed, minimum=0)
        length = len(summary.times) if length is None else validate_count("length", length)
        validate_grid_size(
            count * len(summary.alphabets),
            length,
            hint=t"Lower {Argument('count')} or {Argument('length')}.",
        )
        codes_by_channel = {
            name: np.empty((count, length), alphabet.dtype)
            for name, alphabet in summary.alphabets.items()
        }

        def simulate_block(rows: slice) -> None:
            generator = np.random.default_rng([seed, rows.start])
            simulated = self.process.simulate_codes(rows.stop - rows.start, length, generator)
            for codes, block_codes in zip(codes_by_channel.values(), simulated, strict=True):
                codes[rows] = block_codes

        blocks = split_range(count, 4 * BLOCK_CELLS / max(length, len(summary.state_weights)))
        run_blocks(simulate_block, blocks, description="Simulating")
        if length <= len(summary.times):
            times = summary.times[:length]
        else:
            times = pd.RangeIndex(1, length + 1, name="time")
        people = People.from_ids(pd.RangeIndex(count))
        return from_channel_dict(
            {
                name: Sequences(codes_by_channel[name], alphabet, times, people)
                for name, alphabet in summary.alphabets.items()
            }
        )


def build_probability_table(name: str, probabilities: pd.DataFrame | pd.Series) -> Table:
    """Return the displayed form of `probabilities`, which is the attribute `name` of a result."""
    frame = probabilities.to_frame("").T if isinstance(probabilities, pd.Series) else probabilities
    return Table(name, frame, caption=name.capitalize(), float_format=".3f", max_rows=40)
