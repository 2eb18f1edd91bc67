"""Compiled finite sums, as Python sees them."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hamsi._checks import check_count
from hamsi._native import core
from hamsi._types import Vector

Parameters = TypeVar("Parameters")


class Objective:
    """A finite sum f(x), whose terms are split into subsets. The subsets' values add up to f.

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
        """Return the value at x of one subset, or of the whole sum."""
        with self.in_use:
            return self.compiled.value(self.as_point(x), *self._span(subset), key).value

    def value_and_gradient(
        self, x: ArrayLike, subset: int | None = None, key: int | None = None
    ) -> tuple[float, Vector]:
        """Return the value and gradient at x of one subset, or of the whole sum."""
        with self.in_use:
            found, gradient = self.compiled.value_and_gradient(
                self.as_point(x), *self._span(subset), key
            )
        return found.value, gradient

    def hessian_product(self, x: ArrayLike, direction: ArrayLike) -> Vector:
        """Return the whole sum's Hessian at x times a direction, if the objective offers that."""
        with self.in_use:
            return self.compiled.hessian_product(self.as_point(x), self.as_point(direction))

    def training_error(self, x: ArrayLike) -> float:
        """Return the error at x over all the terms, without the penalty, in the model's metric."""
        with self.in_use:
            return self.error_of(
                self.compiled.value(self.as_point(x), *self._span(None), None).loss
            )

    def error_of(self, loss: float) -> float:
        """Turn a value without its penalty into the model's own metric."""
        return loss

    def gather(self, x: Vector) -> Vector:
        """Join the processes' parts of x, if each holds only a part. All must call this."""
        return x

    def replicated(self, x: Vector) -> Vector:
        """Return the part of x of which every process holds a copy."""
        return x

    def as_point(self, x: ArrayLike) -> Vector:
        """Return x in this objective's precision, or raise if its shape is wrong."""
        point: Vector = np.require(x, self.dtype, ["C", "A"])
        if point.shape != (self.size,):
            raise ValueError(f"x must have the shape ({self.size},), not {point.shape}")
        return point

    def _span(self, subset: int | None) -> tuple[int, int]:
        if subset is None:
            return 0, self.subsets
        return check_count("subset", subset, 0, self.subsets - 1), subset + 1


class ModelObjective(Objective, ABC, Generic[Parameters]):
    """The objective of an estimator, whose x stands for that estimator's parameters.

    Attributes:
        make_model: Builds a fitted estimator. The estimator sets it.
    """

    make_model: Callable[[Parameters], Any]

    @abstractmethod
    def start(self) -> Vector:
        """Return the point that a fit starts from, unless it is a warm start."""

    @abstractmethod
    def parameters(self, x: Vector) -> Parameters:
        """Return a copy of the estimator's parameters at x."""

    def model(self, x: ArrayLike) -> Any:
        """Return a fitted estimator with the parameters at x."""
        return self.make_model(self.parameters(self.gather(self.as_point(x))))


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
