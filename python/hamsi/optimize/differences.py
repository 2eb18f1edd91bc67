"""Derivatives that the user did not give, from differences."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from hamsi._types import Vector

Result = TypeVar("Result")
SCHEMES = ("2-point", "3-point", "cs")

# These steps balance truncation against rounding (Nocedal and Wright, section 8.1).
CENTRAL_STEP = float(np.finfo(np.float64).eps ** (1 / 3))
FORWARD_STEP = float(np.finfo(np.float64).eps ** (1 / 2))


def asks_for_differences(derivative: object) -> bool:
    """Return whether a `jac` or `hess` argument is one of SciPy's ways to give no function."""
    if isinstance(derivative, str):
        return derivative in SCHEMES
    return derivative is None or derivative is False


def central_differences(function: Callable[[Vector], Vector | float], x: Vector) -> Vector:
    """Return the gradient of a scalar function, or the Jacobian of a vector function."""
    columns = []
    for index, step in enumerate(CENTRAL_STEP * np.maximum(1, np.abs(x))):
        above, below = x.copy(), x.copy()
        above[index] += step
        below[index] -= step
        ends = function(above), function(below)
        with np.errstate(invalid="ignore", over="ignore"):  # The solvers back away from a NaN.
            columns.append((ends[0] - ends[1]) / (above[index] - below[index]))
    return np.stack(columns, axis=-1)


def product_by_differences(
    gradient: Callable[[Vector], Vector], exact: bool
) -> Callable[[Vector, Vector], Vector]:
    """Return a function of x and v that gives the Hessian's product as (g(x + h v) - g(x)) / h.

    A gradient that is not `exact` is itself made of differences, whose noise needs a longer step.
    """
    base, length = remembering_last(gradient), FORWARD_STEP if exact else CENTRAL_STEP

    def product(x: Vector, direction: Vector) -> Vector:
        if not direction.any():
            return np.zeros_like(x)
        at_x, step = base(x), length / np.max(np.abs(direction) / np.maximum(1, np.abs(x)))
        change: Vector = (gradient(x + step * direction) - at_x) / step
        return change

    return product


def remembering_last(function: Callable[[Vector], Result]) -> Callable[[Vector], Result]:
    """Return the function with a cache of its last result, since products come many to a point."""
    last: tuple[Vector, Result] | None = None

    def cached(x: Vector) -> Result:
        nonlocal last
        if last is None or not np.array_equal(x, last[0]):
            last = x.copy(), function(x)
        return last[1]

    return cached
