"""Validate single arguments."""

import math
import numbers
from collections.abc import Collection

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import suggest_choice
from lifecourse._core.messages import Argument


def validate_choice(parameter: str, value: object, choices: Collection[object]) -> None:
    """Raise `InputError` unless `value` is one of `choices`."""
    if not any(
        value is choice or (isinstance(value, str) and value == choice) for choice in choices
    ):
        raise InputError(
            t"{Argument(parameter, value)} is not known.", hint=suggest_choice(value, choices)
        )


def validate_count(parameter: str, value: object, *, minimum: int = 1) -> int:
    """Return `value` as an integer, or raise `InputError` unless it is one of `minimum` or more."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise InputError(t"{Argument(parameter, value)} must be an integer, {minimum} or more.")
    return int(value)


def validate_number(
    parameter: str, value: object, *, positive: bool = False, maximum: float = math.inf
) -> float:
    """Return `value` as a float, or raise `InputError` unless it is finite and in [0, `maximum`].

    If `positive`, 0 is excluded.
    """
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and 0 <= number <= maximum and (number > 0 or not positive):
            return number
    bounds = "above 0" if positive else "0 or more"
    if math.isfinite(maximum):
        bounds += f" and at most {maximum:g}"
    raise InputError(t"{Argument(parameter, value)} must be a number, {bounds}.")


def validate_type(parameter: str, value: object, cls: type, constructor: str) -> None:
    """Raise `InputError` unless `value` is an instance of `cls`, which `constructor` returns."""
    if not isinstance(value, cls):
        actual = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise InputError(
            f"{parameter} must be {cls.__name__}, not {actual}.",
            hint=f"Make it with {constructor}.",
        )
