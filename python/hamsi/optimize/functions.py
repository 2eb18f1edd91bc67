"""The user's function and its derivatives, as a finite sum that remembers its last point."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.optimize import BFGS, SR1

from hamsi._checks import check_count
from hamsi._types import Data, Matrix, Vector
from hamsi.optimize import differences
from hamsi.optimize.calls import UserCall, as_matrix, as_vector


@dataclass(frozen=True)
class Point:
    """A sum's value and gradient at x."""

    x: Vector
    value: float
    gradient: Vector


class SmoothSum(ABC):
    """A sum of smooth terms. Once a solver has met them all at one x, `at` costs nothing there.

    Attributes:
        exact: Whether the gradient is free of differences.
    """

    def __init__(self, terms: int, exact: bool) -> None:
        self.terms, self.exact = terms, exact
        self.differences = differences.product_by_differences(lambda x: self.at(x).gradient, exact)
        self._sum = Point(np.empty(0), 0.0, np.empty(0))
        self._summed = 0

    def term(self, x: Vector, index: int) -> tuple[float, Vector]:
        """Return the value and gradient of one term, and add them to the sum at x."""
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
        """Return whether `at(x)` needs no new evaluation."""
        return self._summed == self.terms and np.array_equal(x, self._sum.x)

    def at(self, x: Vector) -> Point:
        """Return the value and gradient of the whole sum."""
        if not self.knows(x):
            for index in range(self.terms):
                self.term(x, index)
        return self._sum

    @abstractmethod
    def hessian_product(self, x: Vector, direction: Vector) -> Vector:
        """Return the whole sum's Hessian at x times a direction."""

    @abstractmethod
    def _evaluate(self, x: Vector, index: int) -> tuple[float, Vector]: ...


class UserSum(SmoothSum):
    """The sum that the caller of `minimize` gave, whose arguments that function explains."""

    def __init__(
        self, fun: object, args: object, jac: object, hess: object, hessp: object, subsets: object
    ) -> None:
        terms = 1 if subsets is None else check_count("subsets", subsets)
        super().__init__(terms, exact=not differences.asks_for_differences(jac))
        self._by_subset = subsets is not None
        self._fun = UserCall("fun", fun, args)
        self._jac = UserCall("jac", jac, args) if self.exact and jac is not True else None
        no_hess = differences.asks_for_differences(hess) or isinstance(hess, BFGS | SR1)
        self._hess = None if no_hess else UserCall("hess", hess, args)
        self._hessp = None if hessp is None else UserCall("hessp", hessp, args)
        self._gradients = 0
        self._hessians = differences.remembering_last(self._hessians_at)

    def counts(self) -> dict[str, int]:
        """Return the numbers of evaluations so far, under SciPy's names."""
        second = self._hess or self._hessp
        nhev = second.calls if second else 0
        return {"nfev": self._fun.calls, "njev": self._gradients, "nhev": nhev}

    def hessian_product(self, x: Vector, direction: Vector) -> Vector:
        """Return the product from `hess`, or else from `hessp`, or else from differences."""
        if self._hess:
            parts = [hessian @ direction for hessian in self._hessians(x)]
        elif self._hessp:
            parts = [self._hessp(x, direction, *self._subset(k)) for k in range(self.terms)]
        else:
            return self.differences(x, direction)
        product: Vector = np.sum([as_vector("a Hessian product", p, x.size) for p in parts], axis=0)
        return product

    def _subset(self, index: int) -> tuple[int, ...]:
        return (index,) if self._by_subset else ()

    def _hessians_at(self, x: Vector) -> list[Matrix]:
        given = [self._hess(x, *self._subset(k)) for k in range(self.terms) if self._hess]
        return [as_matrix("the Hessian", each, x.size, x.size) for each in given]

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
            gradient = differences.central_differences(
                lambda y: _as_value(self._fun(y, *subset)), x
            )
        return value, as_vector("the gradient", gradient, x.size)


def _as_value(returned: Data) -> float:
    if isinstance(returned, float):
        return float(returned)
    if isinstance(returned, tuple) and len(returned) == 2:
        raise TypeError("fun returned a pair; if that is its value and gradient, pass jac=True")
    return float(as_vector("the value of fun", returned, 1)[0])
