"""Normalize the categories of a covariate: merge variants of a label, and detect missing tokens."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import warn
from lifecourse._core.formatting import format_value
from lifecourse._core.typing import IndexArray
from lifecourse._parsing.label_matching import get_merge_key, normalize_label
from lifecourse._parsing.missing import MISSING_TEXTS

_NUMERIC_TYPES = ("integer", "floating", "mixed-integer-float", "decimal")
_MAX_GROUP_COUNT = 200  # more values are likely to be ids, in which letter case can matter
_MAX_LISTED_CHANGES = 5


def normalize_groups(column: pd.Series) -> pd.Series:
    """Apply `normalize_categories`, and warn of its changes.

    Ordered categories were declared by the user, and are returned unchanged.
    """
    if column.dtype.kind != "O" or getattr(column.dtype, "ordered", False):
        return column
    if column.nunique() > _MAX_GROUP_COUNT:
        return column
    normalized, notes = normalize_categories(column)
    for note in notes:
        warn(note)
    return normalized


def normalize_categories(column: pd.Series) -> tuple[pd.Series, list[str]]:
    """Return `column` with missing tokens as NaN and variants of a label merged, and notes.

    Variants share a `get_merge_key`. Text that holds only numbers and missing tokens, as a column
    with "." for missing does, is converted to numbers.
    """
    if column.dtype == object and pd.api.types.infer_dtype(column) in _NUMERIC_TYPES:
        return pd.to_numeric(column), []
    if column.dtype.kind != "O":
        return column, []
    codes, categories, notes = factorize_categories(column)
    if not notes:
        return column, []
    return categories.iloc[codes].set_axis(column.index), notes


def factorize_categories(column: pd.Series) -> tuple[IndexArray, pd.Series, list[str]]:
    """Return a code for each row, the normalized value of each code, and notes on the changes.

    Merged variants keep separate codes. If a row has the code -1, the last value is missing.
    """
    codes, uniques = pd.factorize(column)
    categories = pd.Series(uniques, name=column.name)
    if (codes < 0).any():
        categories = categories.reindex(range(len(uniques) + 1))
    if column.dtype.kind != "O":
        return codes, categories, []
    raw_values = uniques.tolist()
    counts = np.bincount(codes + 1, minlength=len(uniques) + 1)[1:]
    replacements = _find_replacements(raw_values, counts)
    if not replacements:
        return codes, categories, []
    categories = pd.Series([replacements.get(value, value) for value in raw_values] + [None])
    if isinstance(column.dtype, pd.CategoricalDtype):
        order = dict.fromkeys(replacements.get(value, value) for value in column.cat.categories)
        order.pop(None, None)
        categories = categories.astype(pd.CategoricalDtype(list(order)))
    elif None in replacements.values():
        numbers = pd.to_numeric(categories, errors="coerce")
        if numbers.count() == categories.count():
            categories = numbers
    return codes, categories.rename(column.name), [_format_replacements(column.name, replacements)]


def _find_replacements(values: list[Any], counts: IndexArray) -> dict[str, str | None]:
    """Map each missing token to None, and each variant of a label to its most frequent variant."""
    label_by_key: dict[str, str] = {}
    replacements: dict[str, str | None] = {}
    ranked_texts = sorted(
        (-count, value) for count, value in zip(counts, values, strict=True) if type(value) is str
    )
    for _, text in ranked_texts:
        normalized = normalize_label(text)
        if normalized in MISSING_TEXTS:
            replacements[text] = None
            continue
        label = label_by_key.setdefault(get_merge_key(normalized), normalized)
        if label != text:
            replacements[text] = label
    return replacements


def _format_replacements(column_name: object, replacements: Mapping[str, str | None]) -> str:
    changes = [
        f"{format_value(old)} as {format_value(new) if new else 'blank'}"
        for old, new in replacements.items()
    ]
    if len(changes) > _MAX_LISTED_CHANGES:
        changes[_MAX_LISTED_CHANGES:] = ["..."]
    return f"In {format_value(column_name)}, read {', '.join(changes)}."
