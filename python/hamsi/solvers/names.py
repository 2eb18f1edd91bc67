"""The compiled solvers by name."""

from hamsi._checks import check_choice
from hamsi.solvers.compiled import CompiledSolver
from hamsi.solvers.coordinate import Als, Dual
from hamsi.solvers.full_batch import GradientDescent, Lbfgs, Newton
from hamsi.solvers.incremental import Adam, Hamsi, Sgd
from hamsi.solvers.interface import Solver

BY_NAME: dict[str, CompiledSolver] = {
    "hamsi": Hamsi(),
    "sgd": Sgd(),
    "adam": Adam(),
    "gd": GradientDescent(),
    "lbfgs": Lbfgs(),
    "newton": Newton(),
    "newton-tr": Newton(trust_region=True),
    "als": Als(),
    "dual": Dual(),
}


def resolve_solver(solver: str | Solver) -> Solver:
    """Return the solver that an estimator's `solver` argument stands for."""
    if isinstance(solver, str):
        check_choice("solver", solver.lower(), BY_NAME)
        return BY_NAME[solver.lower()]
    if isinstance(solver, type) or not isinstance(solver, Solver):
        raise TypeError(f"solver must be a name, or an object with a start method, not {solver!r}")
    return solver
