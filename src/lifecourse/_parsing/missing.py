"""Missing values: the tokens that programs write for them, and sentinel codes such as -99."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.labels import format_label, to_list
from lifecourse._core.typing import BoolArray, FloatArray

type MissingCodes = Iterable[Any] | str | float | None
"""The value of a `missing` parameter: one code, several codes, or None for the defaults."""

MISSING_TOKENS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", ".")
"""The case-sensitive text that R, Stata, Excel, pandas and databases write for a missing value."""

MISSING_TEXTS = frozenset(("", *MISSING_TOKENS))
"""The missing tokens and the empty string."""

_NEGATIVE_CODE_PATTERN = re.compile(r"-\d+(\.\d+)?")
_SENTINEL_PATTERN = re.compile(r"-9+[6-8]?(\.0)?")
# Times can be tested against their range, so they have more candidates than states do.
_TIME_SENTINELS = (
    *range(-9, 0),
    *(-int("9" * count + last_digit) for count in range(1, 6) for last_digit in "6789"),
    *(997, 998, 999, 9997, 9998, 9999),
)
# -8 beside 0 is a sentinel, and so is -1 beside ages, but -1 beside 0 is a time.
_MIN_SENTINEL_DISTANCE = 7
_MIN_SENTINEL_DAY = np.datetime64("9000-01-01").astype(float)


def format_missing_codes(missing: MissingCodes) -> set[str]:
    """Return the text of each code in `missing`."""
    return set() if missing is None else set(map(format_label, to_list(missing)))


def is_negative_code(text: str) -> bool:
    """Return whether `text` is a negative number, as surveys use for kinds of nonresponse."""
    return bool(_NEGATIVE_CODE_PATTERN.fullmatch(text))


def is_sentinel_code(text: str) -> bool:
    """Return whether `text` is a conventional code for a missing value, such as -9, -98 or -999."""
    return bool(_SENTINEL_PATTERN.fullmatch(text))


def find_time_sentinel(times: FloatArray, is_calendar: bool, missing: MissingCodes) -> int | None:
    """Return the index of the first conventional or declared code outside the range of `times`.

    Calendar times are days since 1970, and their sentinels are dates such as 9999-12-31. For other
    times, an empty `missing` disables the check.
    """
    is_sentinel = times >= _MIN_SENTINEL_DAY if is_calendar else _mask_sentinels(times, missing)
    return int(is_sentinel.argmax()) if is_sentinel.any() else None


def _mask_sentinels(times: FloatArray, missing: MissingCodes) -> BoolArray:
    declared_codes = pd.Series(to_list(missing))
    is_declared = np.isin(times, pd.to_numeric(declared_codes, errors="coerce"))
    is_candidate = is_declared | np.isin(times, _TIME_SENTINELS)
    valid_times = times[~is_candidate & ~np.isnan(times)]
    if declared_codes.empty or not len(valid_times):
        return np.zeros(len(times), bool)
    min_time = valid_times.min()
    max_time = max(valid_times.max(), 0)
    max_negative = times[times < 0].max(initial=-np.inf)
    is_below = (times < 0) & (min_time >= 0) & (min_time - max_negative >= _MIN_SENTINEL_DISTANCE)
    is_above = times > np.where(is_declared, max_time + _MIN_SENTINEL_DISTANCE, 2 * max_time)
    return np.asarray(is_candidate & (is_below | is_above))
