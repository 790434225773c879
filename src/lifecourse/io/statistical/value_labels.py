"""Build a table from the columns and value labels of a Stata, SPSS, SAS or R file."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.formatting import format_values
from lifecourse._core.labels import format_label, sort_naturally, to_python_scalar
from lifecourse._parsing.table_metadata import LabelCodes, set_label_codes
from lifecourse.io.read_options import ReadOptions

type ValueLabels = Mapping[Any, str]
"""A mapping from code to label."""

MAX_EXACT_INTEGER = 2**53 - 1
"""The largest integer that a double distinguishes from its successor."""

# A column with more distinct values, under half of them labelled, is a quantity such as an age.
_MAX_PARTLY_LABELLED_CODES = 8


def build_labelled_table(
    columns: Mapping[str, pd.Series], value_labels: Mapping[str, ValueLabels], options: ReadOptions
) -> pd.DataFrame:
    """Return a table in which labelled columns are categorical, in the order of their codes.

    Columns with the same value labels get the same categories, so that a state has one name in
    every wave. The codes are stored in `attrs`, where `missing=[9]` finds the label "refused".
    """
    columns = {name: _normalize_column(column) for name, column in columns.items()}
    names_by_label_set = defaultdict(list)
    if options.labels:
        for name, labels in value_labels.items():
            label_set = frozenset((to_python_scalar(code), text) for code, text in labels.items())
            names_by_label_set[label_set].append(name)

    label_codes: LabelCodes = {}
    for label_set, names in names_by_label_set.items():
        labels = dict(label_set)
        codes = sort_naturally(
            {to_python_scalar(code) for name in names for code in columns[name].dropna().unique()}
        )
        labelled_codes = [code for code in codes if code in labels]
        if len(codes) > max(2 * len(labelled_codes), _MAX_PARTLY_LABELLED_CODES):
            if labelled_codes:
                ignored_labels = [f"{code} = {labels[code]}" for code in labelled_codes]
                options.notes.append(
                    f"Kept {format_values(names)} as numbers, "
                    f"despite the labels {format_values(ignored_labels)}."
                )
            continue
        categories = _get_unique_labels(codes, labels)
        code_by_label = {labels[code]: code for code in sort_naturally(labels.keys() - codes)}
        code_by_label |= zip(categories, codes, strict=True)
        for name in names:
            label_codes[name] = {label: format_label(code) for label, code in code_by_label.items()}
            indices = pd.Index(codes).get_indexer(pd.Index(columns[name]))
            columns[name] = pd.Series(pd.Categorical.from_codes(indices, pd.Index(categories)))
    table = pd.DataFrame(columns, copy=False)
    set_label_codes(table, label_codes)
    return table


def _get_unique_labels(codes: list[Any], labels: ValueLabels) -> list[str]:
    """Return the label of each code, followed by the code where several share a label."""
    texts = [labels.get(code, format_label(code)) for code in codes]
    counts = Counter(texts)
    return [
        text if counts[text] == 1 else f"{text} ({code})"
        for text, code in zip(texts, codes, strict=True)
    ]


def _normalize_column(column: pd.Series) -> pd.Series:
    """Convert empty text to missing, and doubles to integers if every value is one."""
    column = column.reset_index(drop=True).infer_objects()
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str").mask(column.str.strip().eq("").fillna(False))
    if column.dtype.kind == "f":
        numbers = column.to_numpy(np.float64)
        is_integer = (np.abs(numbers) <= MAX_EXACT_INTEGER).all() and not (numbers % 1).any()
        return pd.Series(numbers.astype(np.int64) if is_integer else numbers)
    return column
