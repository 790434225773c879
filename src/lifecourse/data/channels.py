"""Multichannel sequences: several parallel sequences for each person, such as work and family."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, overload

import numpy as np
import pandas as pd

from lifecourse._core.document import Document
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values, suggest_choice
from lifecourse._core.labels import format_label
from lifecourse._core.typing import AnyArray, IndexArray
from lifecourse._parsing.time_labels import are_labels_shifted
from lifecourse._sample.people import People
from lifecourse.data.alphabet import MISSING, Alphabet
from lifecourse.data.base import PersonData
from lifecourse.data.limits import validate_state_count
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.data.unique import DistinctSequences

type SequenceData = Sequences | Channels
"""State sequences with one channel or with several."""


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Channels(PersonData, Mapping[str, Sequences]):
    """Parallel sequences of the same people, as a mapping from channel name to `Sequences`.

    `channels["work"]` returns one channel, and `len` and iteration are over channel names. A list
    of ids, a slice or a boolean mask selects people in every channel, as it does for `Sequences`.

    Parameters
    ----------
    channels
        Two or more `Sequences` by name, with the same ids and number of positions. They are joined
        by id, and take the row order and weights of the first.

    Examples
    --------
    >>> from lifecourse import from_strings
    >>> both = Channels({"work": from_strings(["a-b"]), "home": from_strings(["x-x"])})
    >>> both.combine().to_strings().tolist()
    ['a+x-b+x']
    """

    _channels: dict[str, Sequences]
    people: People

    def __init__(self, channels: Mapping[str, Sequences]) -> None:
        if not isinstance(channels, Mapping) or len(channels) < 2:
            raise InputError("channels must map two or more names to Sequences.")
        for name, seqs in channels.items():
            validate_sequences(seqs, f"The channel {format_value(name)}")
        first_name, first = next(iter(channels.items()))
        aligned = {
            name: _align_channel(seqs, name, first, first_name) for name, seqs in channels.items()
        }
        tables = [seqs.covariates.set_axis(first.ids) for seqs in aligned.values()]
        covariates = pd.concat(tables, axis=1)
        covariates = covariates.loc[:, ~covariates.columns.duplicated()]
        self._set_fields(aligned, replace(first.people, covariates=covariates))

    def _set_fields(self, channels: Mapping[str, Sequences], people: People) -> None:
        """Store `channels`, whose rows are already in the order of `people`."""
        channels = {name: seqs.with_people(people) for name, seqs in channels.items()}
        object.__setattr__(self, "_channels", channels)
        object.__setattr__(self, "people", people)

    @classmethod
    def _from_aligned(cls, channels: Mapping[str, Sequences], people: People) -> Self:
        instance = cls.__new__(cls)
        instance._set_fields(channels, people)
        return instance

    @overload
    def __getitem__(self, key: list[Any] | AnyArray | slice) -> Self: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: Hashable) -> Sequences: ...
    def __getitem__(self, key: Any) -> Any:
        """Return the `Sequences` of a channel name, or the `Channels` of a selection of people."""
        if pd.api.types.is_hashable(key) and key in self:
            return self._channels[key]
        if isinstance(key, slice) or pd.api.types.is_list_like(key):
            return super().__getitem__(key)
        raise InputError(
            f"There is no channel {format_value(key)}.", hint=suggest_choice(key, self)
        )

    def __contains__(self, name: object) -> bool:
        return name in self._channels

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        return iter(self._channels)

    def __len__(self) -> int:
        return len(self._channels)

    def to_document(self) -> Document:
        """Return the states of each channel, for display."""
        facts = {str(name): format_values(seqs.states, max_count=12) for name, seqs in self.items()}
        return Document(f"Channels of {self.people.design.format_size()}", facts=facts)

    def take(self, rows: IndexArray) -> Self:
        """Return the channels of the people at the row positions `rows`."""
        people = self.people.take(rows)
        channels = {
            name: replace(seqs, codes=seqs.codes[rows], people=people)
            for name, seqs in self.items()
        }
        return self._from_aligned(channels, people)

    def with_people(self, people: People) -> Self:
        """Return the same rows with the ids, design and covariates of `people` in every channel."""
        return self._from_aligned(self._channels, people)

    @cached_property
    def row_lengths(self) -> IndexArray:
        """The length of each row's longest channel."""
        return np.asarray(np.max([seqs.row_lengths for seqs in self.values()], axis=0))

    @cached_property
    def distinct(self) -> DistinctSequences:
        """The distinct rows, with the codes of the channels side by side."""
        codes = np.hstack([seqs.codes for seqs in self.values()])
        return DistinctSequences.from_codes(codes, self.row_lengths, self.people.weights)

    def combine(self) -> Sequences:
        """Merge the channels into one sequence for each person. In R: `seqMD`.

        Returns
        -------
        Sequences
            Sequences of combined states such as "employed+married". Each lasts until the person's
            last channel ends, and is missing only where every channel is.
        """
        channels = list(self.values())
        alphabets = [seqs.alphabet for seqs in channels]
        codes, combinations = encode_joint_states(
            [seqs.codes for seqs in channels], alphabets, self.row_lengths
        )

        def join_names(names_by_channel: list[list[str]], separator: str) -> list[str]:
            names = [[*channel_names, str(MISSING)] for channel_names in names_by_channel]
            return [
                separator.join(names[channel][code] for channel, code in enumerate(combination))
                for combination in combinations[:-1]
            ]

        states = join_names([list(map(format_label, alphabet)) for alphabet in alphabets], "+")
        if len(set(states)) < len(states):
            raise InputError(
                "Combined states would be ambiguous.", hint="Recode states that contain a '+'."
            )
        labels = join_names([list(alphabet.labels) for alphabet in alphabets], " + ")
        joint_alphabet = Alphabet(dict(zip(states, labels, strict=True)))
        return Sequences(codes, joint_alphabet, channels[0].times, self.people)


def to_channel_dict(data: SequenceData) -> dict[str | None, Sequences]:
    """Return the channels of `data` by name, in order. `Sequences` are one channel, named None."""
    if isinstance(data, Channels):
        return {name: data[name] for name in data}
    validate_sequences(data)
    return {None: data}


def from_channel_dict(channels: Mapping[Any, Sequences]) -> SequenceData:
    """Invert `to_channel_dict`."""
    return channels[None] if None in channels else Channels(channels)


def encode_joint_states(
    channel_codes: list[AnyArray], alphabets: list[Alphabet], lengths: IndexArray
) -> tuple[AnyArray, IndexArray]:
    """Encode the combinations of states that occur.

    Return the joint code of each cell, and each combination's code in every channel. The last
    combination is missing in every channel, and the code after it pads rows beyond `lengths`.
    """
    # An extra cell that is missing in every channel makes that combination occur.
    flat_codes = np.zeros(channel_codes[0].size + 1, np.intp)
    combinations: IndexArray = np.zeros((1, 0), np.intp)
    for codes, alphabet in zip(channel_codes, alphabets, strict=True):
        radix = alphabet.missing_code + 1
        cells = np.append(np.minimum(codes, alphabet.missing_code), alphabet.missing_code)
        flat_codes, keys = pd.factorize(flat_codes * radix + cells, sort=True)
        validate_state_count(len(keys) - 1, hint="Merge states, or combine fewer channels.")
        combinations = np.column_stack([combinations[keys // radix], keys % radix])
    ended_code = len(combinations)
    joint_codes: AnyArray = (
        flat_codes[:-1].reshape(channel_codes[0].shape).astype(np.min_scalar_type(ended_code))
    )
    joint_codes[np.arange(joint_codes.shape[1]) >= lengths[:, None]] = ended_code
    return joint_codes, combinations


def _align_channel(seqs: Sequences, name: str, first: Sequences, first_name: str) -> Sequences:
    """Return `seqs` in the row order of `first`, whose times, ids and weights it must have."""
    subject = f"The channels {format_value(first_name)} and {format_value(name)}"
    window_hint = "Cut them to the same times with .window()."
    if len(seqs.times) != len(first.times):
        raise InputError(
            f"{subject} have {len(first.times)} and {len(seqs.times)} positions.", hint=window_hint
        )
    has_text_times = any(pd.api.types.is_string_dtype(data.times.dtype) for data in (seqs, first))
    if not (has_text_times or seqs.times.equals(first.times)) or are_labels_shifted(
        seqs.times, first.times
    ):
        raise InputError(
            f"{subject} start at {first.times[0]} and {seqs.times[0]} and cover different times.",
            hint=window_hint,
        )
    # Each lookup raises for the ids that only one of the two channels has.
    first.people.get_row_indices(
        seqs.ids, f"Compared with {format_value(first_name)}, the channel {format_value(name)}"
    )
    rows = seqs.people.get_row_indices(
        first.ids, f"Compared with {format_value(name)}, the channel {format_value(first_name)}"
    )
    seqs = seqs.take(rows)
    if seqs.people.design.is_weighted and not np.array_equal(
        seqs.people.weights, first.people.weights
    ):
        raise InputError(
            f"{subject} have different weights.", hint="Give the weights to the first channel."
        )
    return seqs
