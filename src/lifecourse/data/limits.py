"""The largest data that lifecourse accepts. Each limit is validated before memory is allocated."""

from collections.abc import Callable

import numpy as np

from lifecourse._core.errors import LimitError
from lifecourse._core.messages import Argument, Message, MessageLike
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import FloatArray

MAX_STATES = 5_000
MAX_LENGTH = 100_000  # 273 years by day
MAX_CELLS = 20_000_000_000  # five million people by day for ten years
MAX_YEARS = 500  # a longer span means that a sentinel such as 9999 was parsed as a date


def validate_grid_size(person_count: int, length: int, *, hint: MessageLike) -> None:
    """Raise `LimitError` if a table of people by positions exceeds a limit or available memory."""
    if length > MAX_LENGTH:
        raise LimitError(
            f"The sequences would have {length:,} positions; the limit is {MAX_LENGTH:,}.",
            hint=hint,
        )
    job = f"A table of {person_count:,} people by {length:,} positions"
    if person_count * length > MAX_CELLS:
        raise LimitError(f"{job} exceeds the limit of {MAX_CELLS:,} cells.", hint=hint)
    check_memory(3 * person_count * length, job=job, hint=Message(hint))


def validate_state_count(state_count: int, *, hint: MessageLike) -> None:
    """Raise `LimitError` if `state_count` exceeds `MAX_STATES`."""
    if state_count > MAX_STATES:
        raise LimitError(
            f"There are more than {MAX_STATES:,} states, which is the limit.", hint=hint
        )


def validate_year_span(
    times: FloatArray, units_per_year: float, format_location: Callable[[int], str]
) -> None:
    """Raise `LimitError` if `times` span over `MAX_YEARS`, naming the farthest from the median."""
    year_span = (np.nanmax(times) - np.nanmin(times)) / units_per_year
    if year_span > MAX_YEARS:
        outlier_index = int(np.nanargmax(np.abs(times - np.nanmedian(times))))
        raise LimitError(
            f"The times span {year_span:,.0f} years; the limit is {MAX_YEARS}.",
            hint=t"Check {format_location(outlier_index)}. If it is a code for 'not yet ended', "
            t"truncate spells at the end of observation with {Argument('until')}.",
        )
