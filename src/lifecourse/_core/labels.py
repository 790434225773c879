"""Labels (ids, states, categories): their text, their sort order, and lookup by label."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.typing import IndexArray

_NUMBER_PATTERN = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
_DIGITS_PATTERN = re.compile(r"(\d{1,300})", re.ASCII)


def to_python_scalar(value: Any) -> Any:
    """Convert a NumPy scalar to a Python one, and an integral float to an int.

    pandas stores an integer column that has missing values as floats.
    """
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def to_list(value: Any) -> list[Any]:
    """Return the values of an argument that accepts either a list or a single value."""
    return list(value) if pd.api.types.is_list_like(value) else [value]


def format_label(value: object) -> str:
    """Return the text by which labels are matched, which is the same for 1, 1.0 and "1"."""
    return str(to_python_scalar(value))


def get_natural_key(value: object) -> tuple[Any, ...]:
    """Return a sort key that orders numbers by value, t2 before t10, and ignores letter case."""
    text = format_label(value)
    if isinstance(value, float) or _NUMBER_PATTERN.fullmatch(text):
        return (0, float(text), text)
    tokens: list[Any] = _DIGITS_PATTERN.split(text.casefold())
    tokens[1::2] = map(int, tokens[1::2])
    return (1, tokens, text)


def sort_naturally[T](values: Iterable[T]) -> list[T]:
    """Sort by `get_natural_key`."""
    return sorted(values, key=get_natural_key)


def has_declared_order(dtype: pd.CategoricalDtype) -> bool:
    """Return whether the order of the categories was declared; by default pandas sorts them."""
    categories = dtype.categories.tolist()
    is_alphabetical = all(str(first) <= str(second) for first, second in pairwise(categories))
    return bool(dtype.ordered) or not (is_alphabetical or categories == sort_naturally(categories))


def factorize_sorted(values: pd.Series) -> tuple[IndexArray, pd.Index]:
    """Return codes and unique values, in declared or else natural order. Missing values get -1."""
    dtype = values.dtype
    is_categorical = isinstance(dtype, pd.CategoricalDtype)
    if is_categorical and not has_declared_order(dtype):
        values = values.astype(object if values.hasnans else dtype.categories.dtype)
    if not pd.api.types.is_string_dtype(values.dtype):
        codes, uniques = pd.factorize(values, sort=True)
        return codes, pd.Index(uniques.to_numpy() if is_categorical else uniques)
    codes, uniques = pd.factorize(values)
    keys = [get_natural_key(value) for value in uniques.tolist()]
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)
    return np.append(np.argsort(order), -1)[codes], uniques[order]


def combine_codes(code_columns: Sequence[IndexArray]) -> IndexArray:
    """Return a code for each combination of `code_columns` that occurs, in lexicographic order."""
    combined = np.zeros(len(code_columns[0]), np.intp)
    for codes in code_columns:
        combined = pd.factorize(combined * (codes.max(initial=0) + 1) + codes, sort=True)[0]
    return combined


def get_label_indices(index: pd.Index, labels: pd.Index) -> IndexArray:
    """Return the position of each of `labels` in `index`, or -1 if it is not found.

    If the dtypes differ, labels are also compared as strings, so that 7 matches "7".
    """
    indices = index.get_indexer(labels)
    if (indices < 0).any() and index.dtype != labels.dtype:
        formatted_index = index.map(format_label)
        if formatted_index.is_unique:
            return formatted_index.get_indexer(labels.map(format_label))
    return indices
