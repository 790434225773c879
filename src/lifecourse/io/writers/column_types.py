"""Conversions of column types that the writers share."""

from contextlib import suppress

import numpy as np
import pandas as pd

from lifecourse._core.labels import format_label


def infer_column_type(column: pd.Series) -> pd.Series:
    """Give a column of objects, or an Arrow or sparse one, the pandas dtype that holds it exactly.

    The result has the dtype `object` if there is none, as for dates, decimals or mixed types.
    """
    if column.dtype != object and not isinstance(column.dtype, pd.ArrowDtype | pd.SparseDtype):
        return column
    objects = column.astype(object).where(column.notna(), None)
    match pd.api.types.infer_dtype(objects):
        case "integer":
            for dtype in ("Int64", "UInt64"):
                limits = np.iinfo(dtype.lower())
                values = objects.dropna()
                if limits.min <= values.min() and values.max() <= limits.max:
                    return objects.astype(dtype)
        case "boolean":
            return objects.astype("boolean")
        case "floating":
            return objects.astype(np.float64)
        case "mixed-integer-float":
            with suppress(OverflowError):
                numbers = objects.astype(np.float64)
                if numbers.dropna().tolist() == objects.dropna().tolist():
                    return numbers
        case "string" | "empty":
            return objects.astype("str")
        case "datetime" | "timedelta" | "period":
            return objects.infer_objects()
    return objects


def expand_categorical(column: pd.Series) -> pd.Series:
    """Return the values of a categorical column; integers stay exact beside missing values."""
    categories = column.cat.categories
    values = pd.array(categories.to_numpy()) if categories.dtype.kind in "iu" else categories.array
    return pd.Series(
        values.take(column.array.codes, allow_fill=True), column.index, name=column.name
    )


def format_cell(value: object) -> str:
    """Return the text of `value`. pandas would print a half-year as its first quarter."""
    if isinstance(value, pd.Period) and value.freqstr == "2Q-DEC" and value.quarter % 2:
        return f"{value.year}H{(value.quarter + 1) // 2}"
    return format_label(value)


def format_as_text(column: pd.Series) -> pd.Series:
    """Return the text of each value, and keep missing values missing."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str")
    texts = [format_cell(value) for value in column.tolist()]
    return pd.Series(texts, column.index, dtype="str").mask(column.isna())
