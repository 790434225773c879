"""Reduce the key columns of two tables to their unique records, on which matching operates."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.labels import combine_codes
from lifecourse._core.messages import Argument
from lifecourse._core.typing import IndexArray
from lifecourse._parsing.date_text import ISO_DATE_PATTERN
from lifecourse.strings._key_parsing import (
    NUMERAL_PATTERN,
    KeyColumn,
    TextArray,
    factorize_key_pair,
)
from lifecourse.strings._levenshtein import Levenshtein
from lifecourse.strings._nearest_search import SearchField


@dataclass(frozen=True)
class KeySpecification:
    """A key's column name in each table, its maximum distance, and its measure."""

    left_name: Hashable
    right_name: Hashable
    max_distance: float
    measure: Levenshtein


@dataclass(frozen=True, eq=False)
class JoinKey:
    """A key's distinct `texts`, and the index in them, or -1, of each left and then right row."""

    specification: KeySpecification
    codes: IndexArray
    texts: TextArray
    folded_texts: TextArray

    @classmethod
    def from_tables(
        cls,
        left: pd.DataFrame,
        right: pd.DataFrame,
        specification: KeySpecification,
        *,
        missing_texts: frozenset[str],
        date_format: str | None,
    ) -> Self:
        """Parse and factorize the key's columns. A text that is empty once folded is missing."""
        columns = [
            KeyColumn.from_column(
                column, f"{format_value(column.name)} in the {side} table", missing_texts
            )
            for column, side in (
                (left[specification.left_name], "left"),
                (right[specification.right_name], "right"),
            )
        ]
        codes, texts = factorize_key_pair(*columns, date_format=date_format)
        measure = specification.measure
        if specification.max_distance and not measure.digits and _is_mostly_numeric(columns, texts):
            raise InputError(
                f"The key {format_value(specification.left_name)} holds numbers or dates, but its "
                f"limit of {specification.max_distance:g} is an edit distance, by which 1920 is "
                "nearer to 1990 than to 1919.",
                hint=t"Set its limit to 0. To match mistyped digits, use the Levenshtein option "
                t"{Argument('digits', True)}.",
            )
        folded_texts = measure._fold_texts(texts)
        is_valid = np.append(folded_texts != "", False)[codes]
        return cls(specification, np.where(is_valid, codes, -1), texts, folded_texts)


def _is_mostly_numeric(columns: Sequence[KeyColumn], texts: TextArray) -> bool:
    """Return whether over half of `texts` are numerals or ISO dates."""
    if not any(column.has_digits for column in columns):
        return False
    numeric_count = sum(
        bool(NUMERAL_PATTERN.fullmatch(text) or ISO_DATE_PATTERN.fullmatch(text)) for text in texts
    )
    return 2 * numeric_count > len(texts)


@dataclass(frozen=True, eq=False)
class UniqueRecords:
    """The distinct combinations of key values, and each row's record, or -1 for a missing key."""

    keys: Sequence[JoinKey]
    left_codes: IndexArray
    right_codes: IndexArray
    text_indices: Sequence[IndexArray]  # for each key, each record's index in its `texts`

    @classmethod
    def from_keys(cls, keys: Sequence[JoinKey], left_row_count: int) -> Self:
        """Factorize the rows in which no key is missing."""
        complete_rows = np.flatnonzero(np.all([key.codes >= 0 for key in keys], axis=0))
        codes = np.full(len(keys[0].codes), -1)
        codes[complete_rows] = combine_codes([key.codes[complete_rows] for key in keys])
        representative_rows = np.empty(codes.max() + 1, np.intp)
        representative_rows[codes[complete_rows]] = complete_rows
        text_indices = [key.codes[representative_rows] for key in keys]
        return cls(keys, codes[:left_row_count], codes[left_row_count:], text_indices)

    def __len__(self) -> int:
        return len(self.text_indices[0])

    def count_rows(self, codes: IndexArray) -> IndexArray:
        """Return the number of rows of each record in `left_codes` or `right_codes`."""
        return np.bincount(codes[codes >= 0], minlength=len(self))

    def build_search_fields(self) -> dict[Hashable, SearchField]:
        """Return a field for each key with a positive maximum distance, by its left name."""
        fields = {}
        for key, indices in zip(self.keys, self.text_indices, strict=True):
            specification = key.specification
            if specification.max_distance:
                field = SearchField.from_texts(
                    key.folded_texts, specification.measure, specification.max_distance
                )
                fields[specification.left_name] = field.take(indices)
        return fields

    def build_block_codes(self) -> IndexArray:
        """Return codes that are equal for records that agree on each key of maximum distance 0."""
        code_columns = []
        for key, indices in zip(self.keys, self.text_indices, strict=True):
            if key.specification.max_distance:
                continue
            if key.specification.measure._has_lossy_folding:
                code_columns.append(pd.factorize(key.folded_texts)[0][indices])
            else:
                code_columns.append(indices)
        return combine_codes(code_columns) if code_columns else np.zeros(len(self), np.intp)

    def format_keys(self, record_indices: IndexArray) -> TextArray:
        """Format the key values of each of `record_indices`, as in "Weimar | 1920"."""
        texts = [
            key.texts[indices[record_indices]]
            for key, indices in zip(self.keys, self.text_indices, strict=True)
        ]
        return np.array(list(map(" | ".join, zip(*texts, strict=True))), object)
