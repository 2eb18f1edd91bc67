"""SciPy's forms of bounds and constraints, each read as lower <= c(x) <= upper."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from hamsi._checks import check_choice
from hamsi._types import Data, Matrix, Vector
from hamsi.optimize.calls import UserCall, as_matrix, as_numbers, as_vector
from hamsi.optimize.differences import asks_for_differences, central_differences


@dataclass(frozen=True)
class Constraint:
    """The rows of lower <= values(x) <= upper. Equal limits make an equality.

    Attributes:
        jacobian: Gives a dense or sparse matrix with a row for each value.
        exact: Whether the Jacobian is free of differences.
    """

    values: Callable[[Vector], Vector]
    jacobian: Callable[[Vector], Matrix]
    lower: Vector
    upper: Vector
    exact: bool = True

    def excess(self, values: Vector) -> Vector:
        """Return how far each value is above its upper limit, or minus how far below its lower."""
        return values - np.clip(values, self.lower, self.upper)


def read_bounds(bounds: Data, size: int) -> Constraint:
    """Read a `Bounds`, or a pair for each variable in which None means no limit."""
    if isinstance(bounds, Bounds):
        _refuse_keep_feasible("bounds", bounds)
        lower, upper = bounds.lb, bounds.ub
    else:
        pairs = np.array(bounds, dtype=object)
        if pairs.shape not in ((size, 2), (1, 2)):
            raise ValueError(f"bounds must be a Bounds, or {size} pairs of (lowest, highest)")
        lower = np.array([-np.inf if low is None else low for low in pairs[:, 0]])
        upper = np.array([np.inf if high is None else high for high in pairs[:, 1]])
    identity = sparse.eye_array(size, format="csr")
    return Constraint(lambda x: x, lambda _: identity, *_limits("bounds", lower, upper, size))


def read_constraints(constraints: Data, x0: Vector) -> list[Constraint]:
    """Read a dict, a `LinearConstraint` or a `NonlinearConstraint`, or a sequence of them."""
    if constraints is None:
        return []
    if isinstance(constraints, Mapping) or not isinstance(constraints, Iterable):
        constraints = [constraints]
    return [_read(f"constraint {index}", each, x0) for index, each in enumerate(constraints)]


def _read(name: str, given: Data, x0: Vector) -> Constraint:
    _refuse_keep_feasible(name, given)
    if isinstance(given, LinearConstraint):
        rows = np.size(given.lb)
        matrix = as_matrix(f"the matrix of {name}", given.A, rows, x0.size)
        limits = _limits(name, given.lb, given.ub, rows)
        return Constraint(lambda x: matrix @ x, lambda _: matrix, *limits)
    if isinstance(given, NonlinearConstraint):
        return _nonlinear(name, given.fun, given.jac, (), given.lb, given.ub, x0)
    if not isinstance(given, Mapping):
        raise TypeError(
            f"{name} must be a dict, a LinearConstraint or a NonlinearConstraint, not {given!r}"
        )
    for key in given:
        check_choice(f"a key of {name}", key, ("type", "fun", "jac", "args"))
    kind = str(given.get("type")).lower()
    check_choice(f"the type of {name}", kind, ("eq", "ineq"))
    upper = 0 if kind == "eq" else np.inf
    args = given.get("args", ())
    args = tuple(args) if isinstance(args, list) else args
    return _nonlinear(name, given.get("fun"), given.get("jac"), args, 0, upper, x0)


def _nonlinear(
    name: str, fun: object, jac: object, args: object, lower: Data, upper: Data, x0: Vector
) -> Constraint:
    call = UserCall(f"the fun of {name}", fun, args)
    first = as_numbers(f"the value of {name}", call(x0))
    if not np.isfinite(first).all():
        raise ValueError(f"{name} must be finite at x0, not {first}")
    limits = _limits(name, lower, upper, first.size)

    def values(x: Vector) -> Vector:
        return as_vector(f"the value of {name}", call(x), first.size)

    if asks_for_differences(jac):
        return Constraint(values, partial(central_differences, values), *limits, exact=False)
    derivative = UserCall(f"the jac of {name}", jac, args)

    def jacobian(x: Vector) -> Matrix:
        return as_matrix(f"the Jacobian of {name}", derivative(x), first.size, x.size)

    return Constraint(values, jacobian, *limits)


def _limits(name: str, lower: Data, upper: Data, rows: int) -> tuple[Vector, Vector]:
    label = f"the limits of {name}"
    low, high = (
        np.full(rows, each.item()) if each.size == 1 else as_vector(label, each, rows)
        for each in (as_numbers(label, lower), as_numbers(label, upper))
    )
    empty = ~((low <= high) & (low < np.inf) & (high > -np.inf))
    if empty.any():
        row = int(np.argmax(empty))
        raise ValueError(f"{name}: no number lies from {low[row]} to {high[row]}, at index {row}")
    return low, high


def _refuse_keep_feasible(name: str, given: object) -> None:
    if np.any(getattr(given, "keep_feasible", False)):
        raise ValueError(
            f"{name}: keep_feasible is not offered, since an augmented Lagrangian nears the "
            "solution from outside; change variables, or use SciPy's trust-constr"
        )
