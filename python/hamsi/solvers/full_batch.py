"""The settings of the solvers that step on all the terms at once."""

from dataclasses import dataclass
from typing import ClassVar

from hamsi._checks import check_choice, check_count
from hamsi._native import core
from hamsi.solvers.compiled import CompiledSolver
from hamsi.solvers.interface import Plan
from hamsi.solvers.objective import Objective

MAX_MEMORY = 100
LINE_SEARCH_VECTORS = 5  # A line search holds two points, their gradients and a direction.


@dataclass(frozen=True, repr=False, kw_only=True)
class Lbfgs(CompiledSolver):
    """Full-batch L-BFGS with a line search.

    Attributes:
        memory: Curvature pairs kept.
        precondition: Whether to use the objective's preconditioner.
    """

    subsets: ClassVar[int] = 1
    needs_smoothness: ClassVar[bool] = True

    memory: int = 5
    precondition: bool = True

    def __post_init__(self) -> None:
        check_count("memory", self.memory, 0, MAX_MEMORY)
        check_choice("precondition", self.precondition, (True, False))

    @property
    def vectors(self) -> int:
        """How many arrays of the size of x a run holds."""
        return LINE_SEARCH_VECTORS + 2 * self.memory

    def _compile(self, objective: Objective, plan: Plan) -> "core.SolverSettings":
        return core.LbfgsSettings(self.memory, self.precondition)


@dataclass(frozen=True, repr=False, kw_only=True)
class GradientDescent(CompiledSolver):
    """Steepest descent with a line search."""

    subsets: ClassVar[int] = 1
    needs_smoothness: ClassVar[bool] = True
    vectors: ClassVar[int] = LINE_SEARCH_VECTORS

    def _compile(self, objective: Objective, plan: Plan) -> "core.SolverSettings":
        return core.LbfgsSettings(memory=0, precondition=False)


@dataclass(frozen=True, repr=False, kw_only=True)
class Newton(CompiledSolver):
    """Newton's method, with its directions found by conjugate gradients.

    Attributes:
        trust_region: Whether a trust region keeps the steps safe, in place of a line search.
        max_products: The most Hessian products for one direction.
        precondition: Whether to use the objective's preconditioner.
    """

    subsets: ClassVar[int] = 1
    needs_smoothness: ClassVar[bool] = True
    needs_hessian: ClassVar[bool] = True
    vectors: ClassVar[int] = LINE_SEARCH_VECTORS + 3

    trust_region: bool = False
    max_products: int = 200
    precondition: bool = True

    def __post_init__(self) -> None:
        check_choice("trust_region", self.trust_region, (True, False))
        check_count("max_products", self.max_products)
        check_choice("precondition", self.precondition, (True, False))

    def _compile(self, objective: Objective, plan: Plan) -> "core.SolverSettings":
        return core.NewtonSettings(self.trust_region, self.max_products, self.precondition)
