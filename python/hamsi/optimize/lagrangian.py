"""Constraints by the method of multipliers (Nocedal and Wright, section 17.3)."""

from collections.abc import Sequence

import numpy as np

from hamsi._types import Vector
from hamsi.optimize.constraints import Constraint
from hamsi.optimize.descent import Descent, Ending
from hamsi.optimize.differences import product_by_differences
from hamsi.optimize.functions import SmoothSum

# The penalty grows after a round that does not cut the constraints' error to this fraction.
ENOUGH_PROGRESS = 0.25
GROWTH = 10.0
MAX_GROWTHS = 14


class Lagrangian(SmoothSum):
    """The sum f(x) + p/2 |excess(c(x) + multipliers / p)|^2. The terms of f share the addition."""

    def __init__(
        self,
        function: SmoothSum,
        constraints: Sequence[Constraint],
        multipliers: Sequence[Vector],
        penalty: float,
    ) -> None:
        exact = all(constraint.exact for constraint in constraints)
        super().__init__(function.terms, function.exact and exact)
        self._function, self._penalty = function, penalty
        self._pairs = list(zip(constraints, multipliers, strict=True))
        self._added_product = product_by_differences(lambda x: self._added(x)[1], exact)

    def next_multipliers(self, x: Vector) -> list[Vector]:
        """Return the multipliers v for which this gradient is that of f + v.c at x."""
        return [
            self._penalty * constraint.excess(constraint.values(x) + multipliers / self._penalty)
            for constraint, multipliers in self._pairs
        ]

    def hessian_product(self, x: Vector, direction: Vector) -> Vector:
        """Return the function's own product, plus differences for what the constraints add."""
        return self._function.hessian_product(x, direction) + self._added_product(x, direction)

    def _evaluate(self, x: Vector, index: int) -> tuple[float, Vector]:
        value, gradient = self._function.term(x, index)
        if not np.isfinite(value):
            return value, gradient
        added, added_gradient = self._added(x)
        return value + added / self.terms, gradient + added_gradient / self.terms

    def _added(self, x: Vector) -> tuple[float, Vector]:
        value, gradient = 0.0, np.zeros_like(x)
        for (constraint, _), pull in zip(self._pairs, self.next_multipliers(x), strict=True):
            if not np.isfinite(pull).all():
                return np.inf, gradient
            if pull.any():
                value += float(pull @ pull) / (2 * self._penalty)
                gradient += constraint.jacobian(x).T @ pull
        return value, gradient


def violation(constraints: Sequence[Constraint], x: Vector) -> float:
    """Return the most by which x breaks a constraint."""
    return _largest([constraint.excess(constraint.values(x)) for constraint in constraints])


def minimize_under(
    constraints: Sequence[Constraint], function: SmoothSum, x: Vector, descent: Descent
) -> tuple[Vector, Ending, list[Vector]]:
    """Minimize the Lagrangian and move the multipliers, in rounds, until the constraints hold.

    Return the last point, why it is the last, and the multipliers of each constraint.
    """
    multipliers = [np.zeros_like(constraint.lower) for constraint in constraints]
    # At the start, the penalty should pull somewhat harder than the function does.
    pull = max(1, _largest([function.at(x).gradient]))
    penalty = GROWTH * pull / max(1, violation(constraints, x))
    error, growths, ending = np.inf, 0, Ending.INFEASIBLE
    while growths <= MAX_GROWTHS:
        lagrangian = Lagrangian(function, constraints, multipliers, penalty)
        found, ending = descent.run(lagrangian, x)
        previous_error = error
        # Too weak a penalty lets a concave function run away, and such a round is dropped.
        if ending is not Ending.DIVERGED:
            x, earlier, multipliers = found, multipliers, lagrangian.next_multipliers(found)
            # This is zero only if x is feasible and every slack constraint has no multiplier.
            error = _largest([a - b for a, b in zip(multipliers, earlier, strict=True)]) / penalty
            out_of_budget = not ending.converged and ending is not Ending.STALLED
            if error <= descent.options.ctol or out_of_budget:
                return x, ending, multipliers
        if not error < ENOUGH_PROGRESS * previous_error:
            penalty, growths = GROWTH * penalty, growths + 1
    return x, ending if ending is Ending.DIVERGED else Ending.INFEASIBLE, multipliers


def _largest(vectors: Sequence[Vector]) -> float:
    return float(np.abs(np.concatenate(vectors)).max(initial=0))
