"""Solvers' settings, and the interfaces for writing a solver or an objective in Python."""

from hamsi.solvers.face import Epoch, EpochStatus, Plan, Run, Solver
from hamsi.solvers.objective import FunctionSum, Objective
from hamsi.solvers.settings import Hamsi, Lbfgs, Sgd

__all__ = [
    "Epoch",
    "EpochStatus",
    "FunctionSum",
    "Hamsi",
    "Lbfgs",
    "Objective",
    "Plan",
    "Run",
    "Sgd",
    "Solver",
]
