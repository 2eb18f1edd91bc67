"""The user's function and its derivatives, as a finite sum that remembers its last point."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import BFGS, SR1
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator

from hamsi._checks import check_count
from hamsi._types import Vector
from hamsi.optimize.calls import UserCall, as_numbers, as_vector
from hamsi.optimize.differences import (
    GradientDifferences,
    asks_for_differences,
    central_differences,
)


@dataclass(frozen=True)
class Point:
    """A sum's value and gradient at x."""

    x: Vector
    value: float
    gradient: Vector


class SmoothSum:
    """A sum of smooth terms. Once a solver has met them all at one x, `at` costs nothing there.

    Attributes:
        exact: Whether the gradient is free of differences.
    """

    def __init__(self, terms: int, exact: bool) -> None:
        self.terms = terms
        self.exact = exact
        self.differences = GradientDifferences(lambda x: self.at(x).gradient, exact)
        self._sum = Point(np.empty(0), 0.0, np.empty(0))
        self._summed = 0

    def term(self, x: Vector, index: int) -> tuple[float, Vector]:
        """The value and gradient of one term."""
        if self.terms == 1 and self.knows(x):
            return self._sum.value, self._sum.gradient
        value, gradient = self._evaluate(x, index)
        if index == 0:
            self._sum, self._summed = Point(x.copy(), value, gradient), 1
        elif index == self._summed and np.array_equal(x, self._sum.x):
            with np.errstate(invalid="ignore", over="ignore"):
                total = self._sum.gradient + gradient
            self._sum, self._summed = Point(self._sum.x, self._sum.value + value, total), index + 1
        return value, gradient

    def knows(self, x: Vector) -> bool:
        """Whether `at(x)` is free."""
        return self._summed == self.terms and np.array_equal(x, self._sum.x)

    def at(self, x: Vector) -> Point:
        """The whole sum."""
        if not self.knows(x):
            for index in range(self.terms):
                self.term(x, index)
        return self._sum

    def hessian_product(self, x: Vector, direction: Vector) -> Vector:
        """The whole sum's Hessian at x times a direction."""
        raise NotImplementedError

    def _evaluate(self, x: Vector, index: int) -> tuple[float, Vector]:
        raise NotImplementedError


class UserSum(SmoothSum):
    """The `fun`, `args`, `jac`, `hess`, `hessp` and `subsets` of `minimize`."""

    def __init__(
        self,
        fun: Callable[..., Any],
        args: Any,
        jac: Any,
        hess: Any,
        hessp: Any,
        subsets: int | None,
    ) -> None:
        terms = 1 if subsets is None else check_count("subsets", subsets)
        super().__init__(terms, exact=not asks_for_differences(jac))
        self._by_subset = subsets is not None
        self._fun = UserCall("fun", fun, args)
        self._jac = UserCall("jac", jac, args) if self.exact and jac is not True else None
        no_hess = asks_for_differences(hess) or isinstance(hess, BFGS | SR1)
        self._hess = None if no_hess else UserCall("hess", hess, args)
        self._hessp = None if hessp is None else UserCall("hessp", hessp, args)
        self._gradients = 0
        self._hessians: tuple[Vector, list[Any]] = np.empty(0), []

    def counts(self) -> dict[str, int]:
        """The evaluations so far, under SciPy's names."""
        second = self._hess or self._hessp
        nhev = second.calls if second else 0
        return {"nfev": self._fun.calls, "njev": self._gradients, "nhev": nhev}

    def hessian_product(self, x: Vector, direction: Vector) -> Vector:
        """From `hess`, or else from `hessp`, or else from differences of the gradient."""
        if self._hess:
            if not np.array_equal(x, self._hessians[0]):
                given = [self._hess(x, *self._subset(index)) for index in range(self.terms)]
                self._hessians = x.copy(), [_as_hessian(each, x.size) for each in given]
            parts = [hessian @ direction for hessian in self._hessians[1]]
        elif self._hessp:
            parts = [self._hessp(x, direction, *self._subset(k)) for k in range(self.terms)]
        else:
            return self.differences(x, direction)
        product: Vector = np.sum([as_vector("a Hessian product", p, x.size) for p in parts], axis=0)
        return product

    def _subset(self, index: int) -> tuple[int, ...]:
        return (index,) if self._by_subset else ()

    def _evaluate(self, x: Vector, index: int) -> tuple[float, Vector]:
        subset = self._subset(index)
        returned, gradient = self._fun(x, *subset), None
        combined = self.exact and not self._jac
        if combined:
            if not isinstance(returned, tuple | list) or len(returned) != 2:
                raise TypeError("with jac=True, fun must return a pair: its value and its gradient")
            returned, gradient = returned
        value = _as_value(returned)
        if not np.isfinite(value):  # Outside the function's domain, jac may well raise.
            return value, np.full(x.size, np.nan)
        self._gradients += 1
        if self._jac:
            gradient = self._jac(x, *subset)
        elif not combined:
            gradient = central_differences(lambda y: _as_value(self._fun(y, *subset)), x)
        return value, as_vector("the gradient", gradient, x.size)


def _as_value(returned: Any) -> float:
    if isinstance(returned, float):
        return float(returned)
    if isinstance(returned, tuple) and len(returned) == 2:
        raise TypeError("fun returned a pair; if that is its value and gradient, pass jac=True")
    return float(as_vector("the value of fun", returned, 1)[0])


def _as_hessian(given: Any, size: int) -> Any:
    if not issparse(given) and not isinstance(given, LinearOperator):
        given = np.atleast_2d(as_numbers("the Hessian", given))
    if given.shape != (size, size):
        raise ValueError(f"the Hessian must have the shape ({size}, {size}), not {given.shape}")
    return given
