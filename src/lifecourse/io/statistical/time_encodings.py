"""Convert the numbers in which statistical packages store time to dates, periods and durations."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.formatting import format_count, format_value, format_values
from lifecourse._core.labels import to_python_scalar
from lifecourse._core.typing import FloatArray

SECONDS_PER_DAY = 86_400
MIN_SECONDS = -62_135_596_800  # 0001-01-01, in seconds since 1970
STOP_SECONDS = 253_402_300_800  # 10000-01-01
_MAX_DURATION_SECONDS = STOP_SECONDS - MIN_SECONDS
_MAX_TIME_OF_DAY_SECONDS = 366 * SECONDS_PER_DAY

# Each leap second immediately precedes one of these months (IERS Bulletin C).
_LEAP_MONTHS = (
    "1972-07 1973-01 1974-01 1975-01 1976-01 1977-01 1978-01 1979-01 1980-01 1981-07 1982-07 "
    "1983-07 1985-07 1988-01 1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 1999-01 "
    "2006-01 2009-01 2012-07 2015-07 2017-01"
)


class TimeEncoding(ABC):
    """The unit and origin of a numeric column that represents time."""

    @abstractmethod
    def convert(self, numbers: FloatArray) -> pd.Series:
        """Return the times; those outside the years 1 to 9999 are missing."""


@dataclass(frozen=True)
class DateEncoding(TimeEncoding):
    """Days since `epoch`. A fraction of a day is dropped, as the packages do in their display."""

    epoch: str

    def convert(self, numbers: FloatArray) -> pd.Series:
        """Return timestamps at midnight."""
        days = np.floor(_mask_outside(numbers, -STOP_SECONDS, STOP_SECONDS))
        return TimestampEncoding(self.epoch).convert(days * SECONDS_PER_DAY)


@dataclass(frozen=True)
class TimestampEncoding(TimeEncoding):
    """Seconds, or fractions of a second, since `epoch`."""

    epoch: str
    ticks_per_second: int = 1
    counts_leap_seconds: bool = False

    def convert(self, numbers: FloatArray) -> pd.Series:
        """Return timestamps without a time zone. A leap second becomes 23:59:59."""
        epoch_seconds = np.datetime64(self.epoch, "s").astype(np.int64)
        if self.counts_leap_seconds:
            midnights = np.array(_LEAP_MONTHS.split(), "M8[s]").astype(np.int64) - epoch_seconds
            leap_starts = (midnights + np.arange(len(midnights))) * self.ticks_per_second
            leap_counts = np.searchsorted(leap_starts, numbers, side="right")
            numbers = numbers - leap_counts * self.ticks_per_second
        start, stop = (np.array([MIN_SECONDS, STOP_SECONDS]) - epoch_seconds).tolist()
        ticks = _mask_outside(numbers, start * self.ticks_per_second, stop * self.ticks_per_second)
        elapsed = _to_timedeltas(ticks, self.ticks_per_second)
        return pd.Series(np.datetime64(self.epoch, "us") + elapsed)


@dataclass(frozen=True)
class DurationEncoding(TimeEncoding):
    """Elapsed seconds, or fractions of a second."""

    ticks_per_second: int = 1

    def convert(self, numbers: FloatArray) -> pd.Series:
        """Return timedeltas."""
        limit = _MAX_DURATION_SECONDS * self.ticks_per_second
        ticks = _mask_outside(numbers, -limit, limit)
        return pd.Series(_to_timedeltas(ticks, self.ticks_per_second))


@dataclass(frozen=True)
class TimeOfDayEncoding(TimeEncoding):
    """A column that is displayed as hours and minutes.

    Attributes
    ----------
    timestamp_encoding
        The encoding of the package's timestamps, if the display format also applies to them.
    """

    ticks_per_second: int = 1
    timestamp_encoding: TimestampEncoding | None = None

    def convert(self, numbers: FloatArray) -> pd.Series:
        """Return times of day if all values are under 24 hours, else timedeltas or timestamps."""
        seconds = numbers[np.isfinite(numbers)] / self.ticks_per_second
        if self.timestamp_encoding and (np.abs(seconds) > _MAX_TIME_OF_DAY_SECONDS).any():
            return self.timestamp_encoding.convert(numbers)
        durations = DurationEncoding(self.ticks_per_second).convert(numbers)
        if ((seconds < 0) | (seconds >= SECONDS_PER_DAY)).any():
            return durations
        return (pd.Timestamp("1970-01-01") + durations).dt.time


@dataclass(frozen=True)
class PeriodEncoding(TimeEncoding):
    """Calendar periods of the pandas `frequency` since the start of `epoch_year`."""

    frequency: str
    periods_per_year: int
    epoch_year: int

    def convert(self, numbers: FloatArray) -> pd.Series:
        """Return periods."""
        counts = np.floor(numbers) + (self.epoch_year - 1970) * self.periods_per_year
        counts = _mask_outside(counts, -1969 * self.periods_per_year, 8030 * self.periods_per_year)
        is_missing = np.isnan(counts)
        dtype = pd.PeriodDtype(self.frequency)
        # The ordinal of a multiple such as "2Q" counts the base unit.
        ordinals = np.where(is_missing, 0, counts).astype(np.int64) * dtype.freq.n
        periods = pd.PeriodIndex.from_ordinals(ordinals, freq=self.frequency)
        return pd.Series(periods).mask(is_missing)


class StataWeekEncoding(TimeEncoding):
    """Stata's weeks since 1960: 52 in a year, from 1 January, the last with 8 or 9 days."""

    def convert(self, numbers: FloatArray) -> pd.Series:
        """Return the first day of each week."""
        weeks = np.floor(_mask_outside(numbers, -1959 * 52, 8040 * 52))
        years, week_indices = np.divmod(np.nan_to_num(weeks).astype(np.int64), 52)
        year_starts = (years - 10).astype("M8[Y]").astype("M8[D]").astype(np.int64)
        days = np.where(np.isnan(weeks), np.nan, year_starts + 7 * week_indices)
        return DateEncoding("1970-01-01").convert(days)


def convert_times(
    numbers: FloatArray, time_encoding: TimeEncoding, name: str, notes: list[str]
) -> pd.Series:
    """Convert the column `name`, and append a note if any value is out of range."""
    times = time_encoding.convert(numbers)
    invalid_numbers = numbers[times.isna().to_numpy() & ~np.isnan(numbers)]
    if len(invalid_numbers):
        values = [to_python_scalar(number) for number in np.unique(invalid_numbers)]
        notes.append(
            f"In {format_value(name)}, read {format_values(values)} as missing in "
            f"{format_count(len(invalid_numbers), 'row')}: outside the years 1 to 9999."
        )
    return times


def _mask_outside(numbers: FloatArray, start: float, stop: float) -> FloatArray:
    return np.where((numbers >= start) & (numbers < stop), numbers, np.nan)


def _to_timedeltas(ticks: FloatArray, ticks_per_second: int) -> np.ndarray:
    """Round to microseconds. The integer part is scaled as an integer, which is exact."""
    microseconds_per_tick = 1_000_000 // ticks_per_second
    fractions, integers = np.modf(np.nan_to_num(ticks))
    microseconds = integers.astype(np.int64) * microseconds_per_tick
    microseconds += np.rint(fractions * microseconds_per_tick).astype(np.int64)
    return np.where(np.isnan(ticks), np.timedelta64("NaT", "us"), microseconds.astype("m8[us]"))
