"""Derivatives that the user did not give, from differences."""

from collections.abc import Callable

import numpy as np

from hamsi._types import Vector

SCHEMES = ("2-point", "3-point", "cs")

# These steps balance truncation against rounding (Nocedal and Wright, section 8.1).
CENTRAL_STEP = float(np.finfo(np.float64).eps ** (1 / 3))
FORWARD_STEP = float(np.finfo(np.float64).eps ** (1 / 2))


def asks_for_differences(derivative: object) -> bool:
    """Whether a `jac` or `hess` argument is one of SciPy's ways to give no function."""
    if isinstance(derivative, str):
        return derivative in SCHEMES
    return derivative is None or derivative is False


def central_differences(function: Callable[[Vector], Vector | float], x: Vector) -> Vector:
    """The gradient of a scalar function, or the Jacobian of a vector function."""
    columns = []
    for index, step in enumerate(CENTRAL_STEP * np.maximum(1, np.abs(x))):
        above, below = x.copy(), x.copy()
        above[index] += step
        below[index] -= step
        ends = function(above), function(below)
        with np.errstate(invalid="ignore", over="ignore"):  # The solvers back away from a NaN.
            columns.append((ends[0] - ends[1]) / (above[index] - below[index]))
    return np.stack(columns, axis=-1)


class GradientDifferences:
    """Hessian products, as (g(x + h v) - g(x)) / h. Each one after the first costs one gradient.

    Args:
        exact: False if the gradient is itself made of differences, whose noise needs a longer step.
    """

    def __init__(self, gradient: Callable[[Vector], Vector], exact: bool) -> None:
        self._gradient = gradient
        self._step = FORWARD_STEP if exact else CENTRAL_STEP
        self._x: Vector = np.empty(0)
        self._base: Vector = np.empty(0)

    def __call__(self, x: Vector, direction: Vector) -> Vector:
        """The Hessian at x times the direction."""
        if not direction.any():
            return np.zeros_like(x)
        if not np.array_equal(x, self._x):
            self._x, self._base = x.copy(), self._gradient(x)
        step = self._step / np.max(np.abs(direction) / np.maximum(1, np.abs(x)))
        product: Vector = (self._gradient(x + step * direction) - self._base) / step
        return product
