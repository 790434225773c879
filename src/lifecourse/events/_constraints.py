"""The time constraints on a pattern, and the counting methods."""

import math
import numbers
from dataclasses import dataclass
from typing import Literal, cast

from lifecourse._core.errors import InputError
from lifecourse._core.labels import to_python_scalar
from lifecourse._core.messages import Argument
from lifecourse._core.validation import validate_choice, validate_number

type Counting = Literal["people", "windows", "minimal_windows", "occurrences", "disjoint"]

# The abbreviations are those of Joshi, Karypis and Kumar (2001).
_COUNTING_BY_ABBREVIATION: dict[str, Counting] = {
    "COBJ": "people",
    "CWIN": "windows",
    "CMINWIN": "minimal_windows",
    "CDIST_O": "occurrences",
    "CDIST": "disjoint",
}

TIME_TOLERANCE = 1e-8  # keeps constraints inclusive, although 0.3 - 0.1 < 0.2 in floating point
STRICT_GAP = 5e-10  # below any gap between rounded times, so as a minimum it means "strictly after"


@dataclass(frozen=True)
class TimeConstraints:
    """Inclusive bounds on the times of a pattern's steps. `frequent` documents the fields."""

    min_gap: float | None = None
    max_gap: float | None = None
    window: float | None = None
    min_age: float | None = None
    max_age: float | None = None
    max_end_age: float | None = None

    def __post_init__(self) -> None:
        for name, value in self.to_dict().items():
            if name.endswith("age"):
                _validate_time(name, value)
            else:
                validate_number(name, value)
        self._validate_range("min_gap", "max_gap")
        self._validate_range("min_age", "max_age")
        self._validate_range("min_age", "max_end_age")

    def to_dict(self) -> dict[str, float]:
        """Return the constraints that are set, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def resolve_counting(self, counting: str) -> Counting:
        """Validate a counting method, and return its name if `counting` is its abbreviation."""
        name = _COUNTING_BY_ABBREVIATION.get(str(counting).upper(), counting)
        validate_choice("counting", name, list(_COUNTING_BY_ABBREVIATION.values()))
        if name == "windows" and self.window is None:
            raise InputError(
                t"{Argument('counting', 'windows')} needs the length of a window.",
                hint=t"Pass it as {Argument('window')}.",
            )
        return cast("Counting", name)

    def _validate_range(self, lower_name: str, upper_name: str) -> None:
        lower, upper = getattr(self, lower_name), getattr(self, upper_name)
        if lower is not None and upper is not None and lower > upper:
            raise InputError(
                t"{Argument(lower_name, to_python_scalar(lower))} exceeds "
                t"{Argument(upper_name, to_python_scalar(upper))}.",
                hint="Change one of them.",
            )


def to_lower_bound(minimum: float | None) -> float:
    """Return the bound that kernels compare with: `minimum` less the tolerance, or -inf."""
    return -math.inf if minimum is None else minimum - TIME_TOLERANCE


def to_upper_bound(maximum: float | None) -> float:
    """Return the bound that kernels compare with: `maximum` plus the tolerance, or inf."""
    return math.inf if maximum is None else maximum + TIME_TOLERANCE


def to_strict_lower_bound(min_gap: float | None) -> float:
    """Return the lower bound on the gap between two steps that cannot be simultaneous."""
    return max(to_lower_bound(min_gap), STRICT_GAP)


def _validate_time(parameter: str, value: object) -> None:
    """Raise `InputError` unless `value` is a finite number, which may be negative."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(
            t"{Argument(parameter, value)} must be a number on the events' time scale."
        )
