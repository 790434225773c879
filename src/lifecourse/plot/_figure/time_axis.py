"""Time axes whose ticks are at round ages, years or months, and whose labels do not overlap."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lifecourse._core.typing import AnyArray
from lifecourse._parsing.time_labels import get_label_stem, is_month_stem, parse_label_numbers
from lifecourse.plot._figure.layout import get_axes_width
from lifecourse.plot._figure.text import estimate_text_width, format_tick_labels

_DECIMAL_STEPS = [step * 10**power for power in range(6) for step in (1, 2, 5)]
_MONTH_STEPS = [1, 2, 3, 6, *(12 * step for step in _DECIMAL_STEPS)]
_QUARTER_STEPS = [1, 2, *(4 * step for step in _DECIMAL_STEPS)]
_DAY_STEPS = [1, 2, 7, 14, 28, 56, 120]
# For each period frequency: the number of periods in a year, and the tick steps.
_CALENDAR_UNITS = {"M": (12, _MONTH_STEPS), "Q": (4, _QUARTER_STEPS), "Y": (1, _DECIMAL_STEPS)}
_MAX_DAY_LABELS = 120
_MIN_LABEL_GAP_INCHES = 0.15


@dataclass(frozen=True, eq=False)
class _TickCandidates:
    """A value and a label for each position. A step selects the values that it divides."""

    values: AnyArray
    labels: pd.Index
    steps: list[int]


def infer_time_label(times: pd.Index) -> str:
    """Return "Age" for times such as a15 or age_15, and otherwise an empty axis label."""
    is_age = all(re.fullmatch(r"(a|age)[\W_]?#", get_label_stem(time)) for time in times)
    return "Age" if is_age else ""


def set_time_ticks(axes: Axes, times: pd.Index, *, width_inches: float | None = None) -> None:
    """Set the limits and ticks of an x axis on which position t covers [t, t + 1).

    The ticks use the smallest step at which their labels fit. `width_inches` is the width of
    `axes` after layout, if that differs much from its current width.
    """
    candidates = _build_tick_candidates(times)
    width_inches = width_inches or get_axes_width(axes)
    for step in candidates.steps:
        positions = np.flatnonzero(candidates.values % step == 0)
        years = _get_starting_years(times[positions])
        labels = format_tick_labels(years or candidates.labels[positions], 14)
        spacing = np.diff(positions).min(initial=len(times)) / len(times) * width_inches
        if len(positions) and spacing > estimate_text_width(labels) + _MIN_LABEL_GAP_INCHES:
            break
    axes.set_xlim(0, len(times))
    axes.set_xticks(positions + 0.5, labels)


def _build_tick_candidates(times: pd.Index) -> _TickCandidates:
    if isinstance(times, pd.PeriodIndex):
        return _build_period_candidates(times)
    if times.dtype.kind in "iuf":
        return _filter_steps(times.to_numpy(), times, _DECIMAL_STEPS)
    positions = np.arange(len(times))
    if numbers := parse_label_numbers(times.tolist()):
        stem = get_label_stem(times[0])
        if is_month_stem(stem):
            return _TickCandidates(positions, times, _MONTH_STEPS)
        if stem.count("#") == 1:
            digits = pd.Index([re.sub(r"\D", "", str(time)) for time in times])
            return _filter_steps(np.array(numbers), digits, _DECIMAL_STEPS)
    return _TickCandidates(positions, times, _DECIMAL_STEPS)


def _build_period_candidates(times: pd.PeriodIndex) -> _TickCandidates:
    unit = times.freqstr[0]
    if unit in _CALENDAR_UNITS:
        periods_per_year, steps = _CALENDAR_UNITS[unit]
        labels = times.strftime("%b %Y") if unit == "M" else times.astype(str)
        return _filter_steps(times.asi8 + 1970 * periods_per_year, labels, steps)
    starts = times.start_time
    if len(times) <= _MAX_DAY_LABELS:
        return _TickCandidates(np.arange(len(times)), starts.strftime("%d %b %Y"), _DAY_STEPS)
    # Only the first period that starts in each month can have a tick: no step divides 0.5.
    months = np.asarray(12 * starts.year + starts.month - 1)
    previous_month = months[0] - 1 if starts.day[0] == 1 else months[0]
    is_first_in_month = np.diff(months, prepend=previous_month) > 0
    values = np.where(is_first_in_month, months, 0.5)
    return _filter_steps(values, starts.strftime("%b %Y"), _MONTH_STEPS)


def _filter_steps(values: AnyArray, labels: pd.Index, steps: list[int]) -> _TickCandidates:
    """Keep the steps that select a tick. If fewer than two do, use the positions as values."""
    valid_steps = [step for step in steps if (values % step == 0).any()]
    if len(valid_steps) > 1:
        return _TickCandidates(values, labels, valid_steps)
    return _TickCandidates(np.arange(len(labels)), labels, _DECIMAL_STEPS)


def _get_starting_years(times: pd.Index) -> list[int]:
    """Return the years of two or more periods that start in January of distinct years, else []."""
    if isinstance(times, pd.PeriodIndex) and len(times) > 1:
        starts = times.start_time
        if (starts.month == 1).all() and starts.year.is_unique:
            return starts.year.tolist()
    return []
