"""Checks of settings, with errors that name the setting."""

import math
from collections.abc import Collection
from numbers import Integral, Real


def check_count(name: str, value: object, lowest: int = 1, highest: int = 2**31 - 1) -> int:
    """Return `value` if it is a whole number from `lowest` to `highest`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not lowest <= int(value) <= highest:
        raise ValueError(f"{name} must be from {lowest:,} to {highest:,}, not {value}")
    return int(value)


def check_number(
    name: str, value: object, *, positive: bool = False, below: float = math.inf
) -> float:
    """Return `value` if it is a finite number that is not negative."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not 0 <= number < below or (positive and number == 0):
        lower = "above 0" if positive else "at least 0"
        upper = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be {lower} and {upper}, not {value}")
    return number


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a `value` that is none of the `choices`."""
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
