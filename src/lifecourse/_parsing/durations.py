"""Parse the duration and event columns of a survival table."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._parsing.missing import MISSING_TEXTS

type RowLocator = Callable[[BoolArray], str]
"""Formats the location of the rows in a mask, for an error message."""

_FLAG_BY_TEXT = {
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y", "event"), 1.0),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n", "censored"), 0.0),
}
_INVALID_FLAG = -1.0


def parse_durations(column: pd.Series, parameter: str, locate: RowLocator) -> FloatArray:
    """Return `column` as numbers, with NaN for missing values. Timedeltas are converted to days."""
    argument = Argument(parameter, column.name)
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        example = "(table['end'] - table['birth']).dt.days"
        if column.dtype.kind != "M":
            example = "table['end'].astype(int) - table['birth'].astype(int)"
        raise InputError(
            t"{argument} holds dates.",
            hint=f"Give the time since each person's origin, such as {example}.",
        )
    if column.dtype.kind in "iuf":
        durations = column.to_numpy(np.float64, na_value=np.nan)
        is_invalid = np.isinf(durations)
    else:
        codes, texts = _factorize_texts(column)
        numbers = pd.to_numeric(texts, errors="coerce").to_numpy(np.float64, na_value=np.nan)
        durations = np.append(numbers, np.nan)[codes]
        is_invalid = np.append(~np.isfinite(numbers) & ~texts.isin(MISSING_TEXTS), False)[codes]
    if is_invalid.any():
        raise InputError(
            t"{argument} must hold finite numbers, but has "
            t"{format_values(column[is_invalid].unique())} in {locate(is_invalid)}.",
            hint="Correct them; for dates, give the time since each person's origin.",
        )
    return durations


def parse_event_flags(column: pd.Series, locate: RowLocator) -> FloatArray:
    """Return 1 for an event, 0 for a censored row and NaN for a missing value."""
    if column.dtype.kind in "biuf":
        flags = column.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, texts = _factorize_texts(column)
        unique_flags = [
            np.nan if text in MISSING_TEXTS else _FLAG_BY_TEXT.get(text.casefold(), _INVALID_FLAG)
            for text in texts
        ]
        flags = np.array([*unique_flags, np.nan])[codes]
    is_invalid = (flags != 0) & (flags != 1) & ~np.isnan(flags)
    if is_invalid.any():
        invalid_values = column[is_invalid].unique()
        raise InputError(
            t"{Argument('event', column.name)} must be 1 or 0, yes or no, or True or False, but "
            t"has {format_values(invalid_values)} in {locate(is_invalid)}.",
            hint=t"Say which value is the event, as in {Argument('event')}table[{column.name!r}] "
            t"== {format_value(invalid_values[0])}.",
        )
    return flags


def _factorize_texts(column: pd.Series) -> tuple[IndexArray, pd.Index]:
    codes, values = pd.factorize(column)
    return codes, pd.Index([format_label(value).strip() for value in values.tolist()], dtype=object)
