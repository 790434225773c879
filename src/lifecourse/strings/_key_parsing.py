"""Convert key columns to canonical text, so that a number or a date matches in any dtype."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument
from lifecourse._core.typing import IndexArray
from lifecourse._parsing.date_formats import DateFormat
from lifecourse._parsing.date_text import ISO_DATE_PATTERN, is_day_text, split_timestamp
from lifecourse._parsing.dates import factorize_times, parse_times
from lifecourse._parsing.missing import MISSING_TOKENS, MissingCodes, format_missing_codes
from lifecourse._parsing.table_metadata import get_label_codes
from lifecourse.strings._normalization import normalize_text

type TextArray = NDArray[np.object_]

NUMERAL_PATTERN = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]\d{1,3})?", re.ASCII)
_DIGIT_PATTERN = re.compile(rb"[0-9]")
# 1920.0 is 1920, but 1.000 may be a thousand.
_ZERO_FRACTION_PATTERN = re.compile(r"(-?\d+)[.,]00?|(-?\d{4,})\.0+")
_ISO_TIMESTAMP_PATTERN = re.compile(rf"({ISO_DATE_PATTERN.pattern})[ T](\d\d:\d\d)(:\d\d)?")
_BOOLEAN_TEXTS = {"yes": "1", "true": "1", "1": "1", "no": "0", "false": "0", "0": "0"}


@dataclass(frozen=True, eq=False)
class KeyColumn:
    """A column as the `texts` of its unique values, and each row's index in them, or -1."""

    name: str
    column: pd.Series
    codes: IndexArray
    texts: list[str]
    has_digits: bool

    @classmethod
    def from_column(cls, column: pd.Series, name: str, missing: frozenset[str]) -> Self:
        """Factorize `column`, which error messages call `name`; `missing` texts get the code -1."""
        try:
            with reject_surrogates(name):
                codes, uniques = factorize_times(column)
        except TypeError:
            raise InputError(
                f"{name} holds lists or other collections.", hint="Give one value in each row."
            ) from None
        if uniques.dtype == np.float32:  # as a double, 0.1 would gain digits
            uniques = uniques.to_numpy().astype(str).astype(float)
        texts = [
            normalize_text(value if type(value) is str else format_label(value))
            for value in uniques.tolist()
        ]
        with reject_surrogates(name):
            has_digits = bool(_DIGIT_PATTERN.search("\n".join(texts).encode()))
        if has_digits:
            texts = [_strip_zero_suffix(text) for text in texts]
        missing |= {label for label, code in _get_file_codes(column).items() if code in missing}
        if not missing.isdisjoint(texts):
            is_valid = np.array([text not in missing for text in texts])
            codes = np.append(np.where(is_valid, np.cumsum(is_valid) - 1, -1), -1)[codes]
            texts = [text for text in texts if text not in missing]
        return cls(name, column, codes, texts, has_digits)

    def map_texts(self, function: Callable[[str], str]) -> Self:
        """Return the same rows with `function` applied to each text."""
        return replace(self, texts=[function(text) for text in self.texts])

    @property
    def is_numeric(self) -> bool:
        """Whether the values are stored as numbers, which have lost any leading zeros."""
        values = self.column.cat.categories if self.column.dtype == "category" else self.column
        inferred_type = pd.api.types.infer_dtype(values, skipna=True)
        numeric_types = ("integer", "floating", "mixed-int", "decimal")
        return bool(self.texts) and inferred_type.startswith(numeric_types)


@contextmanager
def reject_surrogates(name: str) -> Iterator[None]:
    """Raise `InputError` for a lone surrogate, which text contains where its decoding failed."""
    try:
        yield
    except UnicodeEncodeError as error:
        prefix, suffix = error.object[: error.start], error.object[error.start :]
        text = prefix.rpartition("\n")[2] + suffix.partition("\n")[0]
        raise InputError(
            f"{name} holds {format_value(text)}, in which {format_value(suffix[0])} is not a "
            "character but is left from a wrong encoding.",
            hint="Correct it, or read its file with lc.read_table.",
        ) from None


def get_missing_texts(
    missing: MissingCodes = None, not_missing: MissingCodes = None
) -> frozenset[str]:
    """Return the canonical texts that stand for a missing key."""

    def canonicalize_codes(codes: MissingCodes) -> set[str]:
        return {_strip_zero_suffix(normalize_text(text)) for text in format_missing_codes(codes)}

    texts = {*MISSING_TOKENS, *canonicalize_codes(missing)} - canonicalize_codes(not_missing)
    return frozenset(texts | {""})


def factorize_key_pair(
    left: KeyColumn, right: KeyColumn, /, *, date_format: str | None
) -> tuple[IndexArray, TextArray]:
    """Return the code of each row of both columns, or -1, and the canonical text of each code."""
    if all(text.lower() in _BOOLEAN_TEXTS for key in (left, right) for text in key.texts):
        left, right = (key.map_texts(lambda t: _BOOLEAN_TEXTS[t.lower()]) for key in (left, right))
    if left.has_digits and right.has_digits:
        left, right = _canonicalize_date_pair(left, right, date_format)
    if left.is_numeric or right.is_numeric:
        left, right = _canonicalize_numbers(left), _canonicalize_numbers(right)
    text_codes, texts = pd.factorize(np.array(left.texts + right.texts, object))
    left_codes = np.append(text_codes[: len(left.texts)], -1)[left.codes]
    right_codes = np.append(text_codes[len(left.texts) :], -1)[right.codes]
    return np.concatenate([left_codes, right_codes]), texts


def _strip_zero_suffix(text: str) -> str:
    """Remove a zero fraction from a number and midnight from a date; complete an ISO timestamp."""
    if match := _ZERO_FRACTION_PATTERN.fullmatch(text):
        return match[1] or match[2]
    if ":00" in text or ".00." in text:
        date, has_time_of_day = split_timestamp(text)
        if date != text and not has_time_of_day and is_day_text(date):
            return date
    match = _ISO_TIMESTAMP_PATTERN.fullmatch(text)
    return f"{match[1]} {match[2]}{match[3] or ':00'}" if match else text


def _get_file_codes(column: pd.Series) -> dict[str, str]:
    """Return the code behind each value label, if the column comes from a Stata or SPSS file."""
    codes = get_label_codes(column.attrs).get(column.name, {})
    return {
        normalize_text(label): code
        for label, code in codes.items()
        if not NUMERAL_PATTERN.fullmatch(label)
    }


def _canonicalize_numbers(key: KeyColumn) -> KeyColumn:
    """Convert 01067 to 1067, and a value label to its code, to match a numeric column."""
    if key.column.dtype.kind in "iu":
        return key
    file_codes = _get_file_codes(key.column)
    numeric_key = key.map_texts(lambda text: _canonicalize_number(file_codes.get(text, text)))
    first_text_by_number: dict[str, str] = {}
    for text, number in sorted(zip(key.texts, numeric_key.texts, strict=True)):
        first_text = first_text_by_number.setdefault(number, text)
        if first_text != text:
            warn(
                f"{key.name} has both {format_values([first_text, text])}, so its values are "
                "compared as they are written, and not as numbers like the other table's. Write "
                "each number in one way, or store both keys as text."
            )
            return key
    return numeric_key


def _canonicalize_number(text: str) -> str:
    if not NUMERAL_PATTERN.fullmatch(text):
        return text
    digits = format(Decimal(text), "f")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _canonicalize_date_pair(
    left: KeyColumn, right: KeyColumn, date_format: str | None
) -> tuple[KeyColumn, KeyColumn]:
    """Convert dates to ISO form, if both columns have some that are not just eight-digit codes."""
    left_dates, right_dates = (list(filter(is_day_text, key.texts)) for key in (left, right))
    if all(map(str.isdigit, left_dates + right_dates)):
        return left, right
    left_dates = left_dates or _get_day_numbers(left, date_format)
    right_dates = right_dates or _get_day_numbers(right, date_format)
    if not (left_dates and right_dates):
        return left, right
    is_strftime = date_format is not None and "%" in date_format
    infers_century = is_strftime and DateFormat.from_text(str(date_format)).infers_century
    if infers_century and _get_layouts(left_dates) == _get_layouts(right_dates):
        return left, right  # neither column states a century, so none is needed
    try:
        return (
            _canonicalize_dates(left, left_dates, date_format),
            _canonicalize_dates(right, right_dates, date_format),
        )
    except InputError:
        if date_format or _get_layouts(left_dates) != _get_layouts(right_dates):
            raise
        return left, right  # ambiguous dates, or codes, in one layout are compared as text


def _get_day_numbers(key: KeyColumn, date_format: str | None) -> list[str]:
    """Return the texts of a numeric column that is matched with dates, or else an empty list."""
    if not all(map(NUMERAL_PATTERN.fullmatch, key.texts)):
        return []
    if not date_format:
        raise InputError(
            f"{key.name} holds numbers such as {min(key.texts)}, but the other table has dates.",
            hint=t"If they count days, pass {Argument('date_format', 'excel')} or "
            t"{Argument('date_format', 'stata')}.",
        )
    return key.texts


def _get_layouts(dates: list[str]) -> tuple[set[str], bool]:
    """Return the punctuation patterns of `dates`, and whether any day or month has one digit."""
    shapes = {re.sub(r"[^\W\d]+", "M", re.sub(r"\d\d?", "n", date)) for date in dates}
    return shapes, bool(re.search(r"(?<!\d)\d(?!\d)", " ".join(dates)))


def _canonicalize_dates(key: KeyColumn, dates: list[str], date_format: str | None) -> KeyColumn:
    raw_dates = sorted(date for date in dates if not ISO_DATE_PATTERN.fullmatch(date))
    if not raw_dates:
        return key

    def locate(_: int, index: int) -> str:
        row = np.argmax(key.codes == key.texts.index(raw_dates[index]))
        return f"row {row + 1} of {key.name}"

    if date_format and "%" not in date_format and not NUMERAL_PATTERN.fullmatch(raw_dates[0]):
        date_format = None  # it applies to the other column's day numbers
    (spans,) = parse_times([pd.Series(raw_dates)], date_format=date_format, locate=locate)
    if not spans.is_calendar:
        return key
    for note in spans.notes:
        warn(note)
    iso_dates = spans.starts.astype(np.int64).astype("M8[D]").astype(str).tolist()
    iso_date_by_text = dict(zip(raw_dates, iso_dates, strict=True))
    return key.map_texts(lambda text: iso_date_by_text.get(text, text))
