"""Convert sequences to wide, long and spell tables, and to strings."""

from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_values
from lifecourse._core.public_api import public
from lifecourse._core.typing import AnyArray, IndexArray
from lifecourse._core.validation import validate_choice
from lifecourse.data import notation
from lifecourse.data.run_length import RunLengths
from lifecourse.data.sequence_base import SequenceBase


class ExportMixin(SequenceBase):
    """The methods of `Sequences` that return pandas objects."""

    @public
    def to_wide(self, *, covariates: bool = False, categorical: bool = False) -> pd.DataFrame:
        """Convert to a table with one row for each id and one column for each position.

        Parameters
        ----------
        covariates
            Whether to include the weights and covariates, as the first columns.
        categorical
            Whether to store the states as categoricals, which are compact and keep the alphabet.

        Returns
        -------
        DataFrame
            The states, indexed by id. Missing and ended positions are NA.
        """
        columns = [
            _decode_states(self, codes, categorical) for codes in np.ascontiguousarray(self.codes.T)
        ]
        table = pd.DataFrame(dict(enumerate(columns)), copy=False)
        table = table.set_axis(self.ids).set_axis(self.times.rename(None), axis=1)
        if covariates:
            reserved_names = [*table.columns, self.ids.name]
            table = pd.concat([get_person_columns(self, reserved_names), table], axis=1)
        return _attach_metadata(table, self)

    @public
    def to_long(self, *, covariates: bool = False, categorical: bool = False) -> pd.DataFrame:
        """Convert to a table with one row for each person and position up to the sequence's end.

        Parameters
        ----------
        covariates
            Whether to include the weights and covariates, as the last columns.
        categorical
            Whether to store `state` as a categorical, which is compact and keeps the alphabet.

        Returns
        -------
        DataFrame
            The columns `id`, `time` and `state`. The missing state is NA, and an empty sequence
            has one such row.
        """
        rows, positions = np.nonzero(_pad_empty_sequences(self) != self.alphabet.ended_code)
        times: Any = self.times
        if pd.api.types.is_string_dtype(times.dtype):
            times = pd.Categorical(times, categories=times, ordered=True)
        states = _decode_states(self, self.codes[rows, positions], categorical)
        columns = {"time": times[positions], "state": states}
        return _build_long_table(self, rows, columns, covariates)

    @public
    def to_spells(self, *, covariates: bool = False, categorical: bool = False) -> pd.DataFrame:
        """Convert to a table with one row for each spell.

        Parameters
        ----------
        covariates
            Whether to include the weights and covariates, as the last columns.
        categorical
            Whether to store `state` as a categorical, which is compact and keeps the alphabet.

        Returns
        -------
        DataFrame
            The columns `id`, `start`, `end` (inclusive), `state` and `duration`. The times are the
            time labels if these are consecutive calendar periods or integers, and otherwise
            positions from 1. The state of a missing spell is NA.
        """
        spells = RunLengths.from_codes(_pad_empty_sequences(self), self.alphabet.ended_code)
        times = self.times
        ordinals = times.asi8 if isinstance(times, pd.PeriodIndex) else times
        if not (pd.api.types.is_integer_dtype(ordinals) and (np.diff(ordinals) == 1).all()):
            times = pd.RangeIndex(1, len(times) + 1)
        columns = {
            "start": times[spells.starts],
            "end": times[spells.starts + spells.durations - 1],
            "state": _decode_states(self, spells.states, categorical),
            "duration": spells.durations,
        }
        return _build_long_table(self, spells.rows, columns, covariates)

    def to_strings(self, *, form: notation.Form = "states") -> pd.Series:
        """Convert each sequence to a string.

        Parameters
        ----------
        form
            The notation: "states" (`A-A-B`), "spells" (`(A,2)-(B,1)`), "distinct" (`A-B`) or
            "pattern" (`A:2 B`).

        Returns
        -------
        Series
            The strings, indexed by id. The missing state is a full stop, and a state whose name
            would be ambiguous is in double quotes.
        """
        validate_choice("form", form, notation.OUTPUT_FORMS)
        return format_rows(self, slice(None), form)


def format_rows(seqs: SequenceBase, rows: slice, form: notation.Form) -> pd.Series:
    """Return the sequences in `rows` as strings in the notation `form`, indexed by id."""
    spells = RunLengths.from_codes(seqs.codes[rows], seqs.alphabet.ended_code)
    texts = notation.format_sequences(spells, seqs.states, form)
    return pd.Series(texts, seqs.ids[rows], name="sequence", dtype="str")


def get_person_columns(seqs: SequenceBase, reserved_names: list[Any]) -> pd.DataFrame:
    """Return the covariates, preceded by the weights unless a covariate already holds them.

    Raise `InputError` if a column has one of `reserved_names`.
    """
    table = seqs.covariates
    if seqs.people.design.is_weighted:
        numeric_columns = (pd.to_numeric(table[name], errors="coerce") for name in table)
        if not any(np.array_equal(column, seqs.people.weights) for column in numeric_columns):
            table = pd.concat([seqs.weights, table], axis=1)
    names = pd.Index([*reserved_names, *table.columns])
    if names.has_duplicates:
        raise InputError(
            f"The table would have two columns named {format_values(names[names.duplicated()])}.",
            hint="Rename the covariate before making the sequences.",
        )
    return _attach_metadata(table, seqs)


def _attach_metadata(table: pd.DataFrame, seqs: SequenceBase) -> pd.DataFrame:
    """Copy the codes of the source file's value labels, which `write_table` writes to Stata."""
    table.attrs = seqs.people.covariates.attrs
    return table


def _pad_empty_sequences(seqs: SequenceBase) -> AnyArray:
    """Return the codes with one missing position in each empty sequence, to keep its id."""
    codes = seqs.codes.copy()
    codes[:, 0] = np.minimum(codes[:, 0], seqs.alphabet.missing_code)
    return codes


def _decode_states(seqs: SequenceBase, codes: AnyArray, categorical: bool) -> Any:
    """Return the states of `codes` as a table column, with NA for missing and ended."""
    states = pd.Index(seqs.states)
    indices = np.append(np.arange(len(states), dtype=np.int16), np.full(2, -1, np.int16))[codes]
    if categorical:
        return pd.Categorical.from_codes(indices, states, validate=False)
    values = pd.array(seqs.states) if states.dtype.kind in "ib" else states.array
    return pd.Series(values.take(indices, allow_fill=True))


def _build_long_table(
    seqs: SequenceBase, rows: IndexArray, columns: dict[str, Any], covariates: bool
) -> pd.DataFrame:
    """Return a table of the ids of `rows` and `columns`; if `covariates`, also their covariates."""
    table = pd.DataFrame({"id": seqs.ids[rows], **columns})
    if covariates:
        person_columns = get_person_columns(seqs, list(table.columns)).iloc[rows]
        table = pd.concat([table, person_columns.reset_index(drop=True)], axis=1)
    return _attach_metadata(table, seqs)
