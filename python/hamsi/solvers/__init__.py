"""Solvers' settings, and the interfaces for writing a solver or an objective in Python."""

from hamsi.solvers.face import Epoch, EpochStatus, Plan, Run, Solver
from hamsi.solvers.objective import FunctionSum, Objective
from hamsi.solvers.settings import Als, Hamsi, Lbfgs, PaperRules, Sgd

__all__ = [
    "Als",
    "Epoch",
    "EpochStatus",
    "FunctionSum",
    "Hamsi",
    "Lbfgs",
    "Objective",
    "PaperRules",
    "Plan",
    "Run",
    "Sgd",
    "Solver",
]
