"""The settings of the solvers that need one model's structure."""

from dataclasses import dataclass
from typing import ClassVar

from hamsi._checks import check_count
from hamsi._native import core
from hamsi.solvers.compiled import CompiledSolver
from hamsi.solvers.interface import Plan
from hamsi.solvers.objective import Objective


@dataclass(frozen=True, repr=False, kw_only=True)
class Als(CompiledSolver):
    """Alternating least squares, for matrix factorization.

    Attributes:
        steps: Conjugate-gradient steps for each row in an epoch. `rank + 1` solves it exactly.
    """

    subsets: ClassVar[int] = 1

    steps: int = 3

    def __post_init__(self) -> None:
        check_count("steps", self.steps)

    def _compile(self, objective: Objective, plan: Plan) -> "core.SolverSettings":
        if not isinstance(objective.compiled, core.FactorizationObjective):
            raise ValueError("ALS solves only matrix factorization; use lbfgs or hamsi")
        return core.AlsSettings(self.steps)


@dataclass(frozen=True, repr=False, kw_only=True)
class Dual(CompiledSolver):
    """Coordinate descent on the dual of an SVM or of softmax regression, with a duality gap.

    It always starts from zero, so a warm start does not help it.
    """

    subsets: ClassVar[int] = 1
    is_dual: ClassVar[bool] = True
    is_sequential: ClassVar[bool] = True

    def _compile(self, objective: Objective, plan: Plan) -> "core.SolverSettings":
        return core.DualSettings(plan.seed)
