"""Gives the core's solvers the interface that the training loop expects."""

import math
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from hamsi._native import core
from hamsi._types import Vector
from hamsi.solvers.interface import Epoch, Plan, State
from hamsi.solvers.objective import Objective


class CompiledRun:
    """A run of one of the core's solvers."""

    def __init__(self, objective: Objective, x: Vector, settings: "core.SolverSettings") -> None:
        self._objective = objective
        solver_type = core.Solver32 if objective.dtype == np.float32 else core.Solver64
        self._solver = solver_type(objective.compiled, objective.as_point(x), settings)

    @property
    def x(self) -> Vector:
        """A copy of the current point."""
        with self._objective.in_use:
            return self._solver.x()

    def advance(self, seconds_left: float = math.inf) -> Epoch:
        """Move x by one epoch. An epoch that the deadline or Ctrl-C cuts short is undone."""
        with self._objective.in_use:
            epoch = self._solver.advance(seconds_left)
        # With dropout on, the running loss is another network's, so the loop must measure its own.
        loss = None if self._objective.compiled.is_random else epoch.evaluation.loss
        return Epoch(
            epoch.evaluation.value,
            epoch.passes,
            loss,
            epoch.status,
            epoch.gap,
            epoch.gradient_bound,
            epoch.is_exact,
        )

    def state(self) -> State:
        """Return a copy of everything that later epochs depend on."""
        with self._objective.in_use:
            return self._solver.state()

    def restore(self, state: State) -> None:
        """Continue from the state of a run with the same objective and settings."""
        with self._objective.in_use:
            self._solver.restore(state)


@dataclass(frozen=True, repr=False)
class CompiledSolver:
    """Settings of one of the core's solvers."""

    default_epochs: ClassVar[int | None] = None

    def start(self, objective: Objective, x: Vector, plan: Plan | None = None) -> CompiledRun:
        """Begin a run from x."""
        return CompiledRun(objective, x, self._compile(objective, plan or Plan()))

    def _compile(self, objective: Objective, plan: Plan) -> "core.SolverSettings":
        raise NotImplementedError

    def __repr__(self) -> str:
        changed = [f.name for f in fields(self) if getattr(self, f.name) != f.default]
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in changed)
        return f"{type(self).__name__}({settings})"
