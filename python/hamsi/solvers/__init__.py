"""Solvers' settings, and the interfaces for writing a solver or an objective in Python."""

from hamsi.solvers.coordinate import Als, Dual
from hamsi.solvers.full_batch import GradientDescent, Lbfgs, Newton
from hamsi.solvers.incremental import Adam, Hamsi, PaperRules, Sgd
from hamsi.solvers.interface import Epoch, EpochStatus, Needs, Plan, Resumable, Run, Solver
from hamsi.solvers.objective import FunctionSum, Objective

__all__ = [
    "Adam",
    "Als",
    "Dual",
    "Epoch",
    "EpochStatus",
    "FunctionSum",
    "GradientDescent",
    "Hamsi",
    "Lbfgs",
    "Needs",
    "Newton",
    "Objective",
    "PaperRules",
    "Plan",
    "Resumable",
    "Run",
    "Sgd",
    "Solver",
]
