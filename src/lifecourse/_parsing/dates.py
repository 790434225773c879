"""Parse columns of times: plain numbers, ages, dates, timestamps and calendar periods."""

import datetime
import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument, Message
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._parsing.date_formats import DateFormat
from lifecourse._parsing.date_text import (
    DaySpan,
    has_two_digit_year,
    make_day_span,
    make_month_span,
    parse_date,
    split_timestamp,
)
from lifecourse._parsing.missing import MISSING_TEXTS

Unit = Literal["day", "week", "month", "quarter", "year"]  # cyclopts reads the choices
UNITS: tuple[Unit, ...] = ("day", "week", "month", "quarter", "year")
MONTHS_PER_UNIT = {"month": 1, "quarter": 3, "year": 12}

_NUMBER_PATTERN = re.compile(r"[-+]?\d+(\.\d+)?", re.ASCII)
_EPOCH_DAYS = {"excel": -25_569, "stata": -3_653}  # 30 December 1899 and 1 January 1960
_NAMED_FORMATS = ("cmc", "age", *_EPOCH_DAYS)
# YYYYMM, YYYYMMDD and YYYYMMDDhhmmss. No count of periods is so high.
_PACKED_DATE_RANGES = ((150_001, 1e6), (15e6, 1e8), (19e12, 22e12))
_MISSING_SPAN = (np.nan, np.nan)
_INVALID_SPAN = (np.inf, np.inf)
_MAX_CENTURY_GAP = 20  # in years, from the last year before 2000 to the first two-digit one after
_RANK_BY_ROLE = {"origin": 0, "start": 1, "time": 1, "end": 2, "until": 2}  # earliest first
_TIME_OF_DAY_SAMPLE_SIZE = 1000
_CENTURY_HINT = Message(
    t"Write the years with four digits, or in {Argument('date_format')} replace %y by the first "
    t"of the 100 years that they lie in: %1900y for 1900 to 1999, %1940y for 1940 to 2039."
)


@dataclass(frozen=True, eq=False)
class TimeSpans:
    """The interval [start, stop) that each cell of a column covers; NaN if the cell is missing.

    Calendar times are days since 1970, so "2020-11" covers 30 of them. Other times are the numbers
    themselves: an integer covers one unit, and a fraction is an instant. `notes` states the
    assumptions of the parser, and is the same for all columns that were parsed together.
    """

    starts: FloatArray
    stops: FloatArray
    is_calendar: bool
    notes: tuple[str, ...] = ()

    def validate_unit(self, unit: Unit | None) -> None:
        """Raise `InputError` if day numbers such as 43845 would be counted as a longer `unit`."""
        if self.is_calendar or unit in (None, "day"):
            return
        min_time = np.nanmin(self.starts)
        if min_time >= 10_000:
            raise InputError(
                f"Times such as {min_time:.0f} look like day numbers.",
                hint=t"If they are, pass {Argument('date_format', 'excel')} or "
                t"{Argument('date_format', 'stata')}; if they count {unit}s, leave out "
                t"{Argument('unit')}.",
            )

    def get_precision(self) -> Unit:
        """Return the shortest calendar unit that any cell covers."""
        day_count = np.nanmin(self.stops - self.starts)
        return UNITS[int(np.searchsorted([7, 28, 89, 365], day_count, side="right"))]


def parse_times(
    columns: Sequence[pd.Series],
    *,
    date_format: str | None,
    locate: Callable[[int, int], str],
    roles: Sequence[str] = (),
) -> list[TimeSpans]:
    """Parse columns of times together, since one may determine the others' day-month order.

    `date_format` is a `strftime` format, "cmc", "excel", "stata" or "age". `locate(column, row)`
    formats the location of a cell for an error message. A zoned time keeps its local date.
    `roles` names the parameter of each column, such as "start", from which their order is known.
    """
    strftime_format = _compile_format(date_format)
    time_columns = [
        _TimeColumn(column, functools.partial(locate, index))
        for index, column in enumerate(columns)
    ]
    numbers = np.concatenate([[], *(c.numbers for c in time_columns if c.numbers is not None)])
    has_dates = any(column.numbers is None for column in time_columns)
    is_calendar = date_format != "age" and bool(
        date_format or has_dates or _has_packed_dates(numbers)
    )
    notes: tuple[str, ...] = ()
    if not is_calendar:
        span_length = 0.0 if (numbers[np.isfinite(numbers)] % 1).any() else 1.0
        spans = [column.parse_numbers(span_length) for column in time_columns]
    elif date_format is None:
        spans = _parse_unformatted(time_columns)
    else:
        spans = _parse_formatted(time_columns, date_format, strftime_format)
        if strftime_format and strftime_format.infers_century:
            notes = _validate_century(time_columns, spans, roles)
    results = []
    for column, column_spans in zip(time_columns, spans, strict=True):
        starts, stops = np.vstack([column_spans, _MISSING_SPAN]).T
        results.append(TimeSpans(starts[column.codes], stops[column.codes], is_calendar, notes))
    return results


def factorize_times(column: pd.Series) -> tuple[IndexArray, pd.Index]:
    """Factorize like `pd.factorize`, but distinguish equal instants with different UTC offsets.

    They compare equal in Python, although their local dates may differ.
    """
    codes, values = pd.factorize(column)
    if column.dtype != object or not any(getattr(value, "tzinfo", None) for value in values):
        return codes, values
    cells = column.to_numpy()
    rows = np.flatnonzero(codes >= 0)
    offsets = [cell.utcoffset() if getattr(cell, "tzinfo", None) else None for cell in cells[rows]]
    offset_codes = pd.factorize(np.array(offsets, object), use_na_sentinel=False)[0]
    codes[rows] = pd.factorize(offset_codes * len(values) + codes[rows])[0]
    first_rows = rows[np.unique(codes[rows], return_index=True)[1]]
    return codes, pd.Index(cells[first_rows], dtype=object)


def to_local_timestamps(column: pd.Series) -> pd.Series:
    """Convert datetimes or ISO 8601 text to naive local timestamps; other values become NaT."""
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None)
    codes, values = factorize_times(column)
    convert = functools.partial(pd.to_datetime, errors="coerce", format="ISO8601")
    # pandas converts a whole column only if it has a single time zone.
    if any(re.search(r":\d.*[-+Z]", str(value)) for value in values):
        timestamps = pd.DatetimeIndex([convert(value).tz_localize(None) for value in values])
    else:
        timestamps = convert(values)
    return pd.Series(timestamps.array.take(codes, allow_fill=True), column.index, name=column.name)


def has_time_of_day(column: pd.Series) -> bool:
    """Return whether any of the first values of `column` has a time other than midnight."""
    texts = column.dropna().iloc[:_TIME_OF_DAY_SAMPLE_SIZE].astype("str")
    return any(split_timestamp(text.strip()).has_time_of_day for text in texts)


class _TimeColumn:
    """The unique values of a column of times.

    Attributes
    ----------
    numbers
        The values as numbers, if all are numbers or missing tokens.
    typed_spans
        The days that the values cover, if the column has a datetime or period dtype.
    """

    def __init__(self, column: pd.Series, locate: Callable[[int], str]) -> None:
        self.codes, values = factorize_times(column)
        if isinstance(values, pd.CategoricalIndex):
            values = pd.Index(values.tolist())
        self.values = values
        self.locate = locate
        self.numbers: FloatArray | None = None
        self.typed_spans: FloatArray | None = None
        if isinstance(values, pd.DatetimeIndex):
            values = values.tz_localize(None).to_period("D")
        if isinstance(values, pd.PeriodIndex):
            starts = values.asfreq("D", how="start").asi8
            stops = values.asfreq("D", how="end").asi8 + 1
            self.typed_spans = np.column_stack([starts, stops]).astype(np.float64)
        elif values.dtype.kind in "iuf":
            self.numbers = values.to_numpy(np.float64)
        elif all(map(_is_number_or_missing, self.cells)):
            self.numbers = np.array(
                [np.nan if c in MISSING_TEXTS else c for c in self.cells], float
            )

    @functools.cached_property
    def cells(self) -> list[str | datetime.date]:
        """The unique values: date objects as they are, and all others as stripped text."""
        return [
            value if isinstance(value, datetime.date) else format_label(value).strip()
            for value in self.values.tolist()
        ]

    @property
    def is_text(self) -> BoolArray:
        """Whether each unique value is parsed from text."""
        if self.typed_spans is not None:
            return np.zeros(len(self.values), bool)
        return np.array([isinstance(cell, str) for cell in self.cells], bool)

    def describe_first(self, mask: BoolArray) -> str:
        """Format the first unique value in `mask` with the location of its first cell."""
        index = int(mask.argmax())
        row = int(np.argmax(self.codes == index))
        return f"{format_value(self.values[index])} at {self.locate(row)}"

    def parse_numbers(self, span_length: float) -> FloatArray:
        """Return the interval of `span_length` that starts at each unique value."""
        if self.numbers is None or np.isinf(self.numbers).any():
            is_invalid = np.array([not _is_number_or_missing(cell) for cell in self.cells])
            raise InputError(
                f"{self.describe_first(is_invalid)} is not a finite number.", hint="Correct it."
            )
        return np.column_stack([self.numbers, self.numbers + span_length])

    def parse_dates(self, parse_text: Callable[[str], DaySpan]) -> FloatArray:
        """Return the days that each unique value covers, which are infinite if it is invalid."""
        if self.typed_spans is not None:
            return self.typed_spans

        def parse_cell(cell: str | datetime.date) -> DaySpan:
            if not isinstance(cell, str):
                return make_day_span(cell)
            try:
                return _MISSING_SPAN if cell in MISSING_TEXTS else parse_text(cell)
            except ValueError, OverflowError:
                return _INVALID_SPAN

        return np.array(list(map(parse_cell, self.cells)), np.float64).reshape(-1, 2)


def _is_number_or_missing(cell: str | datetime.date) -> bool:
    return isinstance(cell, str) and bool(cell in MISSING_TEXTS or _NUMBER_PATTERN.fullmatch(cell))


def _has_packed_dates(numbers: FloatArray) -> bool:
    integers = numbers[numbers == np.floor(numbers)]
    return any(((integers >= low) & (integers < high)).any() for low, high in _PACKED_DATE_RANGES)


def _compile_format(date_format: str | None) -> DateFormat | None:
    """Validate `date_format`, and compile it if it is a `strftime` format."""
    if date_format is None or date_format in _NAMED_FORMATS:
        return None
    if "%" not in str(date_format):
        raise InputError(
            t"{Argument('date_format', date_format)} is not known.",
            hint="Give a format such as '%d/%m/%Y', or 'cmc' for century-month codes, 'excel' or "
            "'stata' for day numbers, or 'age'.",
        )
    return DateFormat.from_text(date_format)


def _parse_date_number(text: str, date_format: str) -> DaySpan:
    """Parse a century-month code, or the day number of Excel or Stata."""
    if date_format in _EPOCH_DAYS:
        start = math.floor(float(text)) + _EPOCH_DAYS[date_format]
        return start, start + 1
    if int(text) < 1:
        return _INVALID_SPAN
    years_since_1900, month_index = divmod(int(text) - 1, 12)
    return make_month_span(1900 + years_since_1900, month_index + 1, 1)


def _parse_formatted(
    columns: list[_TimeColumn], date_format: str, strftime_format: DateFormat | None
) -> list[FloatArray]:
    parse_number = functools.partial(_parse_date_number, date_format=date_format)
    parse_text = strftime_format.parse if strftime_format else parse_number
    spans = [column.parse_dates(parse_text) for column in columns]
    for column, column_spans in zip(columns, spans, strict=True):
        is_invalid = np.isinf(column_spans[:, 0])
        if not is_invalid.any():
            continue
        needs_century = "%Y" in date_format and has_two_digit_year(
            str(column.cells[is_invalid.argmax()])
        )
        raise InputError(
            t"{column.describe_first(is_invalid)} does not fit "
            t"{Argument('date_format', date_format)}.",
            hint=_CENTURY_HINT if needs_century else "Correct the value or the format.",
        )
    return spans


def _parse_unformatted(columns: list[_TimeColumn]) -> list[FloatArray]:
    """Parse with the day first and with the month first, and return the only valid result."""
    # Timestamps are mostly unique, but their dates are not.
    get_date = functools.cache(lambda text: split_timestamp(text).date)
    parse_cached = functools.cache(parse_date)

    def parse_columns(day_first: bool) -> list[FloatArray]:
        return [
            column.parse_dates(lambda text: parse_cached(get_date(text), day_first=day_first))
            for column in columns
        ]

    candidates = [parse_columns(day_first=True), parse_columns(day_first=False)]
    failure_counts = [sum(int(np.isinf(s).sum()) for s in spans) for spans in candidates]
    best_spans = candidates[int(np.argmin(failure_counts))]
    for column, column_spans in zip(columns, best_spans, strict=True):
        is_invalid = np.isinf(column_spans[:, 0])
        if is_invalid.any():
            raise _make_invalid_date_error(column, is_invalid)
    if not any(failure_counts):
        for column, day_first, month_first in zip(columns, *candidates, strict=True):
            is_ambiguous = np.abs(day_first - month_first)[:, 0] > 0
            if is_ambiguous.any():
                raise _make_ambiguous_order_error(column, is_ambiguous)
    return best_spans


def _make_invalid_date_error(column: _TimeColumn, is_invalid: BoolArray) -> InputError:
    cell = column.describe_first(is_invalid)
    if has_two_digit_year(str(column.cells[is_invalid.argmax()])):
        return InputError(
            f"{cell} has a two-digit year, so its century is ambiguous.",
            hint=t"Write the years with four digits, or pass {Argument('date_format')} with %d for "
            t"the day, %m or %b for the month, and for the year the first of the 100 years that it "
            t"lies in: %1900y for 1900 to 1999, %1940y for 1940 to 2039.",
        )
    return InputError(
        f"{cell} is not a date with a four-digit year, or its day and month are in another order "
        "than elsewhere.",
        hint=t"Correct it, or pass its strftime format in {Argument('date_format')}.",
    )


def _make_ambiguous_order_error(column: _TimeColumn, is_ambiguous: BoolArray) -> InputError:
    date = split_timestamp(str(column.cells[is_ambiguous.argmax()])).date
    separators = re.findall(r"(?<=\d)\D+(?=\d)", date)
    day_first, month_first = (
        Argument("date_format", f"{first}{separators[0]}{second}{separators[1]}%Y")
        for first, second in (("%d", "%m"), ("%m", "%d"))
    )
    return InputError(
        f"{column.describe_first(is_ambiguous)} is ambiguous: no date shows whether the day or "
        "the month comes first.",
        hint=t"Pass {day_first} or {month_first}.",
    )


def _validate_century(
    columns: list[_TimeColumn], spans: list[FloatArray], roles: Sequence[str]
) -> tuple[str, ...]:
    """Raise `InputError` where the century that `strptime` chose is doubtful; else return a note.

    `strptime` reads two-digit years as 1969 to 2068. That is doubtful for a date in the future, and
    for a date after 1999 that is far from all the earlier dates, as a birth in 1925 would be,
    unless a century earlier it would precede every date of a column that comes first by `roles`.
    """
    starts = [column_spans[:, 0] for column_spans in spans]
    years = [_get_years(days) for days in starts]
    all_years = np.concatenate(years)
    inferred_years = np.concatenate([y[c.is_text] for c, y in zip(columns, years, strict=True)])
    if np.isnan(inferred_years).all():
        return ()
    last_old_year = all_years[all_years < 2000].max(initial=-np.inf)
    first_new_year = all_years[all_years >= 2000].min(initial=np.inf)
    has_gap = _MAX_CENTURY_GAP < first_new_year - last_old_year < np.inf
    today = make_day_span(datetime.date.today())[0]
    ranks = [_RANK_BY_ROLE.get(role, 0) for role in roles] or [0] * len(columns)
    for column, days, column_years, rank in zip(columns, starts, years, ranks, strict=True):
        earlier_years = (y for y, other_rank in zip(years, ranks, strict=True) if other_rank < rank)
        min_year = np.fmin.reduce(np.concatenate([[np.nan], *earlier_years]))
        may_be_older = has_gap & (column_years >= 2000) & ~(column_years - 100 < min_year)
        is_doubtful = column.is_text & ((days > today) | may_be_older)
        if is_doubtful.any():
            year = int(column_years[is_doubtful][0])
            raise InputError(
                f"{column.describe_first(is_doubtful)} has a two-digit year, so its century is "
                f"ambiguous: {year - 100} or {year}.",
                hint=_CENTURY_HINT,
            )
    year_range = dict.fromkeys(f"{bound(inferred_years):.0f}" for bound in (np.nanmin, np.nanmax))
    return (
        Message(
            t"Read the two-digit years as {' to '.join(year_range)}. For another century, replace "
            t"%y in {Argument('date_format')} by its first year, as in %1900y."
        ),
    )


def _get_years(days: FloatArray) -> FloatArray:
    """Return the calendar year of each day since 1970, or NaN."""
    years = np.nan_to_num(days).astype(np.int64).astype("M8[D]").astype("M8[Y]").astype(int) + 1970
    return np.where(np.isnan(days), np.nan, years)
