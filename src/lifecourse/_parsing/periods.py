"""Convert times to periods, counted on the calendar or from each person's origin."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._parsing.dates import MONTHS_PER_UNIT, Unit

PERIODS_PER_YEAR = {"day": 365.25, "week": 365.25 / 7, "month": 12.0, "quarter": 4.0, "year": 1.0}
_WEEK_EPOCH = -3.0  # Monday, 29 December 1969, in days since 1970
_PANDAS_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_TABLE_MARGIN_DAYS = 800  # covers the period boundaries before and after any day


@dataclass(frozen=True)
class TimeScale:
    """Converts times to periods, so that period t covers [t, t + 1).

    With a `unit`, times are days since 1970. Without one they are numbers, multiplied by `scale`.
    """

    unit: Unit | None
    scale: float = 1.0

    def to_periods(self, times: FloatArray, origins: FloatArray | None = None) -> FloatArray:
        """Return the fractional number of periods since each origin, or else since 1970."""
        if self.unit is None:
            return (times if origins is None else times - origins) * self.scale
        if self.unit in MONTHS_PER_UNIT:
            origin_days = np.zeros(1) if origins is None else origins
            return _count_month_periods(
                times.astype(np.intp), origin_days.astype(np.intp), MONTHS_PER_UNIT[self.unit]
            )
        if self.unit == "week":
            return (times - (_WEEK_EPOCH if origins is None else origins)) / 7
        return times if origins is None else times - origins

    def make_labels(self, first_period: int, count: int, *, has_person_origins: bool) -> pd.Index:
        """Return the labels of `count` consecutive periods: calendar periods, or else integers."""
        if self.unit is None or has_person_origins:
            return pd.RangeIndex(first_period, first_period + count)
        ordinals = np.arange(first_period, first_period + count)
        if self.unit == "week":
            ordinals += 1  # pandas counts weeks from 1
        return pd.PeriodIndex.from_ordinals(ordinals, freq=_PANDAS_FREQUENCIES[self.unit])


def _count_month_periods(
    days: IndexArray, origins: IndexArray, months_per_period: int
) -> FloatArray:
    """Count periods that start on the origin's day of the month, or a shorter month's last day."""
    min_day = int(min(days.min(), origins.min()))
    max_day = int(max(days.max(), origins.max()))
    table_start = min_day - _TABLE_MARGIN_DAYS
    table_days = np.arange(table_start, max_day + _TABLE_MARGIN_DAYS)
    # Lookup tables over the range of days are much faster than calendar arithmetic on each row.
    months = table_days.astype("M8[D]").astype("M8[M]").astype(np.intp)
    month_range = np.arange(months[0], months[-1] + 2)
    month_starts = month_range.astype("M8[M]").astype("M8[D]").astype(np.intp)
    month_ends = month_starts[1:] - 1
    month_by_day = months - months[0]
    origin_months = month_by_day[origins - table_start]
    origin_offsets = origins - month_starts[origin_months]

    def get_period_starts(periods: IndexArray) -> IndexArray:
        start_months = origin_months + periods * months_per_period
        return np.minimum(month_starts[start_months] + origin_offsets, month_ends[start_months])

    def count_periods(days: IndexArray) -> FloatArray:
        completed = (month_by_day[days - table_start] - origin_months) // months_per_period
        completed -= days < get_period_starts(completed)
        starts = get_period_starts(completed)
        return np.asarray(completed + (days - starts) / (get_period_starts(completed + 1) - starts))

    if len(origins) == 1 and len(days) > len(table_days):
        return count_periods(np.arange(min_day, max_day + 1))[days - min_day]
    return count_periods(days)
