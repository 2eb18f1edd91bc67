"""Compiled finite sums, as Python sees them."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hamsi._checks import check_count
from hamsi._native import core
from hamsi._types import Vector


class Objective:
    """A finite sum f(x), whose terms are dealt into subsets. The subsets' values add up to f.

    A `key` fixes whatever is random in the terms, such as dropout masks. Without one, nothing is.

    Attributes:
        default_step: The step that SGD takes unless it is given one.
    """

    default_step = 0.01

    def __init__(self, compiled: core.Objective32, dtype: type[np.floating[Any]]) -> None:
        self.compiled = compiled
        self.dtype = dtype
        # Its callers share the objective's work space, so they take turns.
        self.in_use = threading.RLock()

    @property
    def size(self) -> int:
        """The length of x."""
        return self.compiled.size

    @property
    def terms(self) -> int:
        """The number of terms."""
        return self.compiled.terms

    @property
    def subsets(self) -> int:
        """The number of subsets."""
        return self.compiled.subsets

    def value(self, x: ArrayLike, subset: int | None = None, key: int | None = None) -> float:
        """The value at x of one subset, or of the whole sum."""
        with self.in_use:
            return self.compiled.value(self.as_point(x), *self._span(subset), key).value

    def value_and_gradient(
        self, x: ArrayLike, subset: int | None = None, key: int | None = None
    ) -> tuple[float, Vector]:
        """The value and gradient at x of one subset, or of the whole sum."""
        with self.in_use:
            found, gradient = self.compiled.value_and_gradient(
                self.as_point(x), *self._span(subset), key
            )
        return found.value, gradient

    def hessian_product(self, x: ArrayLike, direction: ArrayLike) -> Vector:
        """The whole sum's Hessian at x times a direction, if the objective offers that."""
        with self.in_use:
            return self.compiled.hessian_product(self.as_point(x), self.as_point(direction))

    def training_error(self, x: ArrayLike) -> float:
        """The error at x over all the terms, without the penalty, in the model's own metric."""
        with self.in_use:
            return self.error_of(
                self.compiled.value(self.as_point(x), *self._span(None), None).loss
            )

    def error_of(self, loss: float) -> float:
        """Turn a value without its penalty into the model's own metric."""
        return loss

    def as_point(self, x: ArrayLike) -> Vector:
        """x in this objective's type, with its shape checked."""
        point: Vector = np.require(x, self.dtype, ["C", "A"])
        if point.shape != (self.size,):
            raise ValueError(f"x must have the shape ({self.size},), not {point.shape}")
        return point

    def _span(self, subset: int | None) -> tuple[int, int]:
        if subset is None:
            return 0, self.subsets
        return check_count("subset", subset, 0, self.subsets - 1), subset + 1


class FunctionSum(Objective):
    """A finite sum written in Python, for the compiled solvers to minimize in float64.

    Args:
        term: `term(x, k)` returns the value and gradient of term k. Each term is a subset.
        size: The length of x.
        terms: The number of terms.
        hessian_product: `hessian_product(x, v)` returns the whole sum's Hessian at x times v.
    """

    def __init__(
        self,
        term: Callable[[Vector, int], tuple[float, ArrayLike]],
        size: int,
        terms: int = 1,
        hessian_product: Callable[[Vector, Vector], ArrayLike] | None = None,
    ) -> None:
        def checked(vector: ArrayLike, name: str) -> Vector:
            if np.shape(vector) != (size,):
                raise ValueError(f"a {name} has the shape {np.shape(vector)}, not ({size},)")
            return np.require(vector, np.float64, ["C", "A"])

        def checked_term(x: Vector, index: int) -> tuple[float, Vector]:
            value, gradient = term(x, index)
            return float(value), checked(gradient, "gradient")

        product = None
        if hessian_product is not None:

            def product(x: Vector, direction: Vector) -> Vector:
                return checked(hessian_product(x, direction), "Hessian product")

        sizes = check_count("size", size), check_count("terms", terms)
        super().__init__(core.FunctionSum(checked_term, *sizes, product), np.float64)
