"""The fields and derived arrays of `Sequences`, on which the transformations are built."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from lifecourse._core.typing import AnyArray, BoolArray, IndexArray
from lifecourse._sample.people import People
from lifecourse.data.alphabet import Alphabet, State
from lifecourse.data.base import PersonData
from lifecourse.data.spell_audit import SpellAudit
from lifecourse.data.unique import DistinctSequences


@dataclass(frozen=True, eq=False, repr=False)
class SequenceBase(PersonData):
    """A read-only matrix of state codes, with labels for its values, columns and rows.

    `Sequences` documents the fields, and is the only concrete subclass.
    """

    codes: AnyArray
    alphabet: Alphabet
    times: pd.Index
    people: People
    notes: tuple[str, ...] = ()
    audit: SpellAudit | None = None

    def __post_init__(self) -> None:
        codes = np.ascontiguousarray(self.codes, self.alphabet.dtype)
        codes.flags.writeable = False
        object.__setattr__(self, "codes", codes)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: IndexArray) -> Self:
        """Return the sequences at the row positions `rows`."""
        return replace(self, codes=self.codes[rows], people=self.people.take(rows))

    @property
    def states(self) -> tuple[State, ...]:
        """The states, in the alphabet's order."""
        return self.alphabet.states

    @property
    def weights(self) -> pd.Series:
        """Each person's weight, indexed by id; 1 if the data are unweighted."""
        return pd.Series(self.people.weights, self.ids, name="weight", copy=True)

    @property
    def lengths(self) -> pd.Series:
        """The number of positions up to each sequence's end, including missing positions."""
        return pd.Series(self.row_lengths, self.ids, name="length", copy=True)

    @cached_property
    def row_lengths(self) -> IndexArray:
        """`lengths` as a NumPy array."""
        lengths = np.full(len(self), len(self.times), np.intp)
        ends_early = self.codes[:, -1] == self.alphabet.ended_code
        lengths[ends_early] = (self.codes[ends_early] == self.alphabet.ended_code).argmax(axis=1)
        return lengths

    @cached_property
    def is_unobserved(self) -> BoolArray:
        """Whether each row has no observed state."""
        return np.asarray(self.codes.min(axis=1) >= self.alphabet.missing_code)

    @cached_property
    def has_missing(self) -> bool:
        """Whether any sequence contains the missing state."""
        return bool((self.codes == self.alphabet.missing_code).any())

    @cached_property
    def distinct(self) -> DistinctSequences:
        """The distinct sequences, on which the algorithms work."""
        return DistinctSequences.from_codes(self.codes, self.row_lengths, self.people.weights)


def build_position_times(length: int, start: int = 1) -> pd.Index:
    """Return time labels that number `length` positions from `start`."""
    return pd.RangeIndex(start, start + length, name="time")


def mark_ended_positions(codes: AnyArray, alphabet: Alphabet) -> None:
    """Set the positions after each row's last observed state to the ended code, in place."""
    rows = np.flatnonzero(codes[:, -1] >= alphabet.missing_code)
    row_codes = codes[rows]
    reversed_codes = row_codes[:, ::-1]
    is_trailing = np.logical_and.accumulate(reversed_codes >= alphabet.missing_code, axis=1)
    reversed_codes[is_trailing] = alphabet.ended_code
    codes[rows] = row_codes
