"""Rows partitioned into labelled groups."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.labels import factorize_sorted, format_label, to_python_scalar
from lifecourse._core.messages import Argument
from lifecourse._core.typing import BoolArray, IndexArray
from lifecourse._parsing.categories import normalize_groups

COMBINATION_SEPARATOR = ", "


@dataclass(frozen=True, eq=False)
class Groups:
    """The group of each row, as an index into `labels`. The code -1 is a missing group."""

    name: Hashable
    labels: list[Any]
    codes: IndexArray

    @classmethod
    def from_values(cls, values: pd.Series, parameter: str) -> Self:
        """Group by `values`, the argument of `parameter`, in declared or else natural order."""
        values = normalize_groups(values)
        codes, labels = factorize_sorted(values)
        if not len(labels):
            raise InputError(t"{Argument(parameter, values.name)} is missing in every row.")
        name = parameter if values.name is None else values.name
        return cls(name, [to_python_scalar(label) for label in labels], codes)

    @classmethod
    def from_combinations(cls, factors: Sequence[Groups]) -> Self:
        """Group by the combinations of `factors` that occur; missing in any factor is missing."""
        factor_codes = np.column_stack([factor.codes for factor in factors])
        is_complete = (factor_codes >= 0).all(axis=1)
        codes = np.full(len(factor_codes), -1)
        combinations, codes[is_complete] = np.unique(
            factor_codes[is_complete], axis=0, return_inverse=True
        )
        labels = [
            COMBINATION_SEPARATOR.join(
                format_label(factor.labels[code])
                for factor, code in zip(factors, combination, strict=True)
            )
            for combination in combinations
        ]
        return cls(
            COMBINATION_SEPARATOR.join(str(factor.name) for factor in factors), labels, codes
        )

    @property
    def missing_count(self) -> int:
        """The number of rows without a group."""
        return int((self.codes < 0).sum())

    def select(self, keep_mask: BoolArray) -> Groups:
        """Return the groups of the rows in `keep_mask`, without the groups that become empty."""
        is_present = np.bincount(self.codes[keep_mask], minlength=len(self.labels)) > 0
        labels = list(compress(self.labels, is_present))
        return Groups(self.name, labels, (np.cumsum(is_present) - 1)[self.codes[keep_mask]])


def validate_group_count(name: Hashable, group_count: int, max_count: int) -> None:
    """Raise `LimitError` if the variable `name`, passed as `by`, has over `max_count` groups."""
    if group_count > max_count:
        raise LimitError(
            t"{Argument('by', name)} has {group_count:,} values; the limit is {max_count:,}.",
            hint="Put them into fewer groups, for example with pandas.qcut.",
        )


def is_variable_list(by: Any, table: pd.DataFrame) -> bool:
    """Return whether `by` lists variables, by name or as Series, and not one value for each row."""
    return (
        isinstance(by, list)
        and 0 < len(by) < len(table)
        and any(
            isinstance(element, pd.Series) or (isinstance(element, Hashable) and element in table)
            for element in by
        )
    )
