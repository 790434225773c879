"""Derive the time order of labels such as t1, t10, a15, y99, 2001m3 and Sep.93."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from lifecourse._core.typing import AnyArray, FloatArray

MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip

_MONTH_BY_PREFIX = {
    name[:length]: month
    for month, name in enumerate(MONTH_NAMES, 1)
    for length in range(3, len(name) + 1)
}
_MONTH_LABEL_PATTERN = re.compile(r"(?:.*[\W_])?([a-z]{3,9})[\W_]?(\d\d|\d{4})", re.ASCII)
_MONTH_STEM_SUFFIX = "month #"
_DIGITS_PATTERN = re.compile(r"\d{1,18}", re.ASCII)


def parse_month_name(name: str) -> int | None:
    """Return 1 to 12 for an English month name or a prefix of at least three letters."""
    return _MONTH_BY_PREFIX.get(name.lower())


def get_label_stem(label: object) -> str:
    """Return what the labels of a series share: "t#" for t1 and t10, "month #" for Sep.93."""
    text = str(label).lower()
    match = _MONTH_LABEL_PATTERN.fullmatch(text)
    if match and parse_month_name(match[1]):
        return text[: match.start(1)] + _MONTH_STEM_SUFFIX
    return _DIGITS_PATTERN.sub("#", text)


def is_month_stem(stem: str) -> bool:
    """Return whether `stem` is that of labels with a month name and a year."""
    return stem.endswith(_MONTH_STEM_SUFFIX)


def parse_label_numbers(labels: Sequence[object]) -> list[int] | None:
    """Return a number for each label that increases with time, or None if they are no series."""
    stems = set(map(get_label_stem, labels))
    if len(stems) != 1:
        return None
    texts = [str(label).lower() for label in labels]
    if is_month_stem(stems.pop()) and (months := _parse_month_labels(texts)):
        return months
    fields = [list(field) for field in zip(*map(_DIGITS_PATTERN.findall, texts), strict=False)]
    varying_fields = [field for field in fields if len(set(field)) > 1] or fields[-1:]
    if len(varying_fields) == 1:
        return _parse_packed_periods(varying_fields[0]) or _unwrap_century(varying_fields[0])
    varying_fields.sort(key=lambda field: not _are_four_digit(field))
    if len(varying_fields) == 2 and _are_four_digit(varying_fields[0]):
        years, periods = (list(map(int, field)) for field in varying_fields)
        return _count_periods(years, periods, max(periods) - min(periods) + 1)
    return None


def parse_label_times(labels: pd.Index) -> FloatArray | None:
    """Return the increasing times that labels state, such as the ages in a15 and a16.

    Return None for dates, and for numbers that are unlikely to be times.
    """
    texts = list(map(str, labels))
    is_numeric = labels.dtype.kind in "iuf"
    numbers: AnyArray | list[int] | None = labels.to_numpy() if is_numeric else None
    if pd.api.types.is_string_dtype(labels.dtype):
        stem = get_label_stem(texts[0])
        has_one_number = stem.count("#") == 1 and not is_month_stem(stem)
        numbers = parse_label_numbers(texts) if has_one_number else None
    if numbers is None or not _are_plausible_times(np.array(numbers), is_numeric):
        return None
    digits = [match[0] for text in texts if (match := _DIGITS_PATTERN.search(text))]
    return None if _parse_packed_periods(digits) else np.array(numbers, float)


def are_labels_shifted(first: pd.Index, second: pd.Index) -> bool:
    """Return whether labels of the same time, such as work15 and home15, differ in position.

    Labels with no number in common, such as v1 to v9 and v10 to v18, only number the columns.
    """
    first_keys = parse_label_numbers(first.tolist())
    second_keys = parse_label_numbers(second.tolist())
    if first_keys is None or second_keys is None:
        first_keys, second_keys = list(first), list(second)
    index_by_key = {key: index for index, key in enumerate(first_keys)}
    return any(index_by_key.get(key, index) != index for index, key in enumerate(second_keys))


def _parse_month_labels(texts: list[str]) -> list[int] | None:
    """Return the month count of each label such as sep.93, or None if any has another form."""
    years = []
    months = []
    for text in texts:
        match = _MONTH_LABEL_PATTERN.fullmatch(text)
        if not match or not (month := parse_month_name(match[1])):
            return None
        years.append(match[2])
        months.append(month - 1)
    return _count_periods(_unwrap_century(years), months, 12)


def _are_plausible_times(numbers: AnyArray, is_numeric: bool) -> bool:
    """Accept even steps, ages and years; reject variable numbers and dates such as 9312, 9403."""
    steps = np.diff(numbers)
    if (steps <= 0).any() or numbers[-1] >= 100_000:
        return False
    if np.allclose(steps, steps[:1]):
        return is_numeric or bool((steps < 100).all())
    are_ages_or_years = numbers[-1] <= 120 or 1500 <= numbers[0] <= numbers[-1] <= 2100
    return bool(are_ages_or_years and steps.max() <= 50)


def _parse_packed_periods(digits: list[str]) -> list[int] | None:
    """Count the months or quarters of 9312, 9401 or 20014, 20021, if they cross a year's end."""
    if len(set(map(len, digits))) > 1 or len(digits[0]) < 3:
        return None
    layouts = [(2, 12), (2, 4)]
    # With one digit for the quarter, the years 2004 and 2011 would be consecutive.
    if not _are_four_digit(digits):
        layouts.append((1, 4))
    for digit_count, periods_per_year in layouts:
        years = _unwrap_century([text[:-digit_count] for text in digits])
        periods = [int(text[-digit_count:]) for text in digits]
        dates = set(zip(years, periods, strict=True))
        crosses_year = any(
            period == periods_per_year and (year + 1, 1) in dates for year, period in dates
        )
        if crosses_year and 1 <= min(periods) <= max(periods) <= periods_per_year:
            return _count_periods(years, periods, periods_per_year)
    return None


def _count_periods(years: list[int], periods: list[int], periods_per_year: int) -> list[int]:
    return [year * periods_per_year + period for year, period in zip(years, periods, strict=True)]


def _are_four_digit(digits: list[str]) -> bool:
    return all(len(text) == 4 for text in digits)


def _unwrap_century(digits: list[str]) -> list[int]:
    """Read 98, 99, 00, 01 as 98 to 101, if the two-digit numbers have a gap of more than 50."""
    numbers = list(map(int, digits))
    distinct = sorted(set(numbers))
    if len(distinct) > 1 and all(len(text) == 2 for text in digits) and distinct[0] < 10:
        gap, max_wrapped = max((upper - lower, lower) for lower, upper in pairwise(distinct))
        if gap > 50:
            return [number + 100 if number <= max_wrapped else number for number in numbers]
    return numbers
