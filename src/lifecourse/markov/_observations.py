"""Count and weight the observations that a model is fitted to, and recode new data to match."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_people, format_value, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import sum_sorted
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import split_range
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_count
from lifecourse.data.alphabet import Alphabet
from lifecourse.data.channels import Channels, SequenceData, from_channel_dict, to_channel_dict
from lifecourse.data.sequences import Sequences, validate_sequences

BLOCK_CELLS = 1 << 18
"""The approximate number of array cells that one task processes."""

type ChannelAlphabets = dict[str | None, Alphabet]
"""The alphabet of each channel. `Sequences` are a single channel with the key None."""


@dataclass(frozen=True, eq=False)
class ObservationSummary:
    """Totals of the data that a model was fitted to. It retains no sequence.

    Attributes
    ----------
    alphabets, times
        The states of each channel, and the labels of the positions.
    skip
        A state is modelled if this many positions before it are all observed.
    person_count, observation_count
        The number of people with a modelled state, and the number of modelled states.
    excluded_count
        The number of observed states that are not modelled.
    total_weight, state_weights
        The scaled weight of the observations, in total and by state.
    design_effect
        Kish's design effect over the observations. It is 1 without sampling weights.
    """

    alphabets: ChannelAlphabets
    times: pd.Index
    skip: int
    person_count: int
    observation_count: int
    excluded_count: int
    total_weight: float
    state_weights: pd.Series
    design_effect: float

    @classmethod
    def from_data(cls, data: SequenceData, skip: int) -> Self:
        """Count the observations in `data`. Raise `InputError` if there are none."""
        channels = to_channel_dict(data)
        skip = validate_count("skip", skip, minimum=0)
        design = data.people.design
        weights = design.scale_weights()
        multiplicity = design.get_observation_counts()
        row_counts = np.zeros((len(weights), 2), np.intp)
        state_weights = [
            _sum_state_weights(seqs, skip, weights, row_counts) for seqs in channels.values()
        ]
        excluded_counts, modelled_counts = row_counts.T
        if not multiplicity @ modelled_counts:
            raise InputError(
                "No person with a positive weight has "
                f"{format_count(skip + 1, 'consecutive observed state')}, so there is nothing to "
                "model.",
                hint=t"Lower {Argument('order')} or {Argument('skip')}, or use longer sequences.",
            )
        total_weight = sum_sorted(weights * modelled_counts)
        alphabets = {name: seqs.alphabet for name, seqs in channels.items()}
        return cls(
            alphabets,
            next(iter(channels.values())).times,
            skip,
            person_count=int(multiplicity[modelled_counts > 0].sum()),
            observation_count=int(multiplicity @ modelled_counts),
            excluded_count=int(multiplicity @ excluded_counts),
            total_weight=total_weight,
            state_weights=pd.Series(
                np.concatenate(state_weights), build_state_index(alphabets), name="weight"
            ),
            design_effect=design.compute_design_effect(modelled_counts),
        )

    def __str__(self) -> str:
        observations = format_count(self.observation_count, "observation")
        text = f"{observations} of {format_people(self.person_count)}"
        if self.excluded_count:
            reason = f"for lack of {format_count(self.skip, 'earlier state')}"
            text += f"; {self.excluded_count:,} left out {reason}"
        if round(self.design_effect, 2) != 1:
            text += f"; design effect {self.design_effect:.2f}"
        return text

    def recode_data(self, data: SequenceData) -> SequenceData:
        """Return `data` with the model's channels and states, which are matched by name."""
        channels = to_channel_dict(data)
        if channels.keys() != self.alphabets.keys():
            expected, actual = (
                "sequences without channels"
                if None in names
                else f"the channels {format_values(names)}"
                for names in (self.alphabets, channels)
            )
            raise InputError(f"The model was fitted to {expected}, but seqs holds {actual}.")
        return from_channel_dict(
            {
                name: _recode_channel(channels[name], alphabet, name)
                for name, alphabet in self.alphabets.items()
            }
        )


def validate_single_channel(seqs: object) -> Sequences:
    """Return `seqs`, or raise `InputError` unless it is a `Sequences` object."""
    if isinstance(seqs, Channels):
        raise InputError(
            "seqs holds several channels.", hint="Pass one of them, or seqs.combine()."
        )
    validate_sequences(seqs)
    assert isinstance(seqs, Sequences)
    return seqs


def build_state_index(alphabets: ChannelAlphabets) -> pd.Index:
    """Return the index of the states, with a first level of channels if there are several."""
    if None in alphabets:
        return alphabets[None].to_index()
    pairs = [(name, state) for name, alphabet in alphabets.items() for state in alphabet]
    factors = (pd.factorize(pd.Index(labels)) for labels in zip(*pairs, strict=True))
    codes, levels = zip(*factors, strict=True)
    return pd.MultiIndex(levels, codes, names=["channel", "state"])


def scale_unique_weights(data: SequenceData) -> FloatArray:
    """Return the weight of each unique sequence, on the scale of `SampleDesign.scale_weights`."""
    return data.distinct.weights / data.people.design.get_weight_scale()


def _recode_channel(seqs: Sequences, alphabet: Alphabet, channel: str | None) -> Sequences:
    for code, state in enumerate(seqs.states):
        if state not in alphabet and (has_state := (seqs.codes == code).any(axis=1)).any():
            location = "" if channel is None else f" in the channel {format_value(channel)}"
            raise InputError(
                f"The model does not know the state {format_value(state)}{location}, which id "
                f"{format_values(seqs.ids[has_state])} has. Its states are "
                f"{format_values(alphabet.states, max_count=12)}.",
                hint="Recode the new sequences to those.",
            )
    return seqs if seqs.states == alphabet.states else seqs.with_states(alphabet)


def _sum_state_weights(
    seqs: Sequences, skip: int, weights: FloatArray, row_counts: IndexArray
) -> FloatArray:
    """Return the modelled weight of each state; add (excluded, modelled) to `row_counts`."""
    state_weights = np.zeros(len(seqs.alphabet))
    for rows in split_range(len(seqs), 16 * BLOCK_CELLS / len(seqs.times)):
        _count_modelled_states(
            seqs.codes[rows], skip, weights[rows].copy(), state_weights, row_counts[rows]
        )
    return state_weights


@kernel
def _count_modelled_states(
    codes: AnyArray,
    skip: int,
    weights: FloatArray,
    state_weights: FloatArray,
    row_counts: IndexArray,
) -> None:
    for row in range(len(codes)):
        observed_length = 0  # consecutive observed positions before t
        t = 0
        while t < codes.shape[1]:
            state = codes[row, t]
            spell_start = t
            while t < codes.shape[1] and codes[row, t] == state:
                t += 1
            if state >= len(state_weights):
                observed_length = 0
                continue
            observed_length += t - spell_start
            modelled_count = max(0, min(t - spell_start, observed_length - skip))
            state_weights[state] += weights[row] * modelled_count
            row_counts[row, 0] += t - spell_start - modelled_count
            row_counts[row, 1] += modelled_count
