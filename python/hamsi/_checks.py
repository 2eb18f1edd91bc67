"""Checks of settings, with errors that name the setting.

An `aside`, such as ', unless it is "full",', follows the name in the message.
"""

import math
from collections.abc import Collection
from numbers import Integral, Real

from hamsi.errors import Setting, SettingError


def check_count(
    name: str, value: object, lowest: int = 1, highest: int = 2**31 - 1, *, aside: str = ""
) -> int:
    """Return `value` if it is a whole number from `lowest` to `highest`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name}{aside} must be a whole number, not {value!r}")
    if not lowest <= int(value) <= highest:
        limits = f"from {lowest:,} to {highest:,}"
        raise SettingError(Setting(name), f"{aside} must be {limits}, not {value}")
    return int(value)


def check_number(
    name: str, value: object, *, positive: bool = False, below: float = math.inf, aside: str = ""
) -> float:
    """Return `value` if it is a finite number that is not negative."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name}{aside} must be a number, not {value!r}")
    number = float(value)
    if not 0 <= number < below or (positive and number == 0):
        lower = "above 0" if positive else "at least 0"
        upper = "finite" if below == math.inf else f"below {below:g}"
        raise SettingError(Setting(name), f"{aside} must be {lower} and {upper}, not {value}")
    return number


def check_choice(name: str, value: object, choices: Collection[object], *, aside: str = "") -> None:
    """Refuse a `value` that is none of the `choices`."""
    if value not in list(choices):
        listed = ", ".join(map(repr, choices))
        raise SettingError(Setting(name), f"{aside} must be one of {listed}, not {value!r}")
