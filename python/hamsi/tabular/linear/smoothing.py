"""Lets solvers that need a smooth objective minimize the hinge."""

import math
import sys
import time
from dataclasses import dataclass, replace
from typing import ClassVar, cast

import numpy as np

from hamsi._types import Vector
from hamsi.solvers.interface import (
    Epoch,
    EpochStatus,
    Plan,
    Resumable,
    Run,
    Solver,
    State,
    nested,
    part_of,
)
from hamsi.solvers.objective import Objective
from hamsi.tabular.linear.objective import LinearObjective

FIRST_WIDTH = 4.0
NARROWING = 4
NUDGE = 0.02  # The value is convex in the width, so a secant errs on the safe side.
MIN_WIDTH = 1e-9


@dataclass(frozen=True)
class SmoothedHinge:
    """Runs a solver on hinges whose rounded corner is ever narrower.

    The rounded hinge's slopes are a point of the dual, and the gap there has two parts. The
    solver's is |gradient|^2 / (2 alpha). The rounding's is the true value less the rounded value's
    tangent in the width, at width 0. A stage ends once the solver's part is the smaller one.
    """

    default_epochs: ClassVar[None] = None

    solver: Solver
    tol: float

    def start(self, objective: Objective, x: Vector, plan: Plan) -> Run:
        """Begin a run from x."""
        assert isinstance(objective, LinearObjective)
        if objective.shape.outputs == 1:
            return _Run(self, objective, x, plan)
        # Each class has its own rows on the corner, so a shared step length would suit none.
        starts = x.reshape(-1, objective.shape.outputs).T
        return _SideBySide(
            [_Run(self, objective.against_rest(k), start, plan) for k, start in enumerate(starts)]
        )


class _SideBySide:
    """The runs of all the classes, which advance together."""

    def __init__(self, runs: list["_Run"]) -> None:
        self._runs = runs

    @property
    def x(self) -> Vector:
        return np.column_stack([run.x for run in self._runs]).ravel()

    def advance(self, seconds_left: float) -> Epoch:
        deadline = time.perf_counter() + seconds_left
        epochs = [run.advance(deadline - time.perf_counter()) for run in self._runs]
        statuses = {epoch.status for epoch in epochs}
        ranked = (
            EpochStatus.DIVERGED,
            EpochStatus.CUT_SHORT,
            EpochStatus.EXPLORING,
            EpochStatus.STATIONARY,
        )
        return Epoch(
            sum(epoch.objective for epoch in epochs),
            sum(epoch.passes for epoch in epochs),
            sum(epoch.loss or 0 for epoch in epochs),
            next(status for status in ranked if status in statuses),
        )

    def state(self) -> State:
        parts = (nested(str(output), run.state()) for output, run in enumerate(self._runs))
        return {name: array for part in parts for name, array in part.items()}

    def restore(self, state: State) -> None:
        for output, run in enumerate(self._runs):
            run.restore(part_of(state, str(output)))


class _Run:
    """One two-class problem's run through ever narrower roundings."""

    _value: float
    _change_to_check: float

    def __init__(
        self, settings: SmoothedHinge, objective: LinearObjective, x: Vector, plan: Plan
    ) -> None:
        self._settings, self._objective, self._plan = settings, objective, plan
        self._finished = False
        self._latest = Epoch(math.inf)
        self._begin_stage(FIRST_WIDTH, x, math.inf)

    @property
    def x(self) -> Vector:
        return self._run.x

    def advance(self, seconds_left: float) -> Epoch:
        if self._finished:
            return replace(self._latest, passes=0, status=EpochStatus.STATIONARY)
        with self._objective.rounded(self._width):
            epoch = self._run.advance(seconds_left)
        if epoch.status in (EpochStatus.CUT_SHORT, EpochStatus.DIVERGED):
            return epoch
        self._latest = epoch
        change, self._value = self._value - epoch.objective, epoch.objective
        stuck = epoch.status is EpochStatus.STATIONARY
        if stuck or (epoch.status is EpochStatus.DESCENDING and change <= self._change_to_check):
            self._check(0.0 if stuck else epoch.gradient_bound or 0.0, change)
            epoch = replace(epoch, passes=epoch.passes + 2)
        return replace(epoch, status=EpochStatus.EXPLORING, gradient_bound=None, is_exact=False)

    def state(self) -> State:
        latest = self._latest.objective, self._latest.loss or 0
        stage = self._width, self._value, self._change_to_check, self._finished, *latest
        return {"stage": np.array(stage, float), **cast(Resumable, self._run).state()}

    def restore(self, state: State) -> None:
        self._width, self._value, self._change_to_check, finished, value, loss = state[
            "stage"
        ].tolist()
        self._finished, self._latest = bool(finished), Epoch(value, loss=loss)
        cast(Resumable, self._run).restore(state)

    def _check(self, of_solver: float, change: float) -> None:
        x, objective = self._run.x, self._objective
        value = objective.value(x)
        with objective.rounded(self._width * (1 + NUDGE)):
            tangent = self._value - (objective.value(x) - self._value) / NUDGE
        of_rounding = value - tangent
        allowed = self._settings.tol * value
        if of_rounding + of_solver <= allowed or self._width <= MIN_WIDTH:
            self._finished = True
        elif of_solver <= (enough := max(of_rounding, allowed / 2)) and of_rounding > allowed / 2:
            self._begin_stage(self._width / NARROWING, x, of_rounding / NARROWING**2 / 10)
        else:
            # A check costs two passes, so the next waits until the changes have shrunk in step.
            self._change_to_check = change * min(0.5, max(enough / max(of_solver, enough), 0.02))

    def _begin_stage(self, width: float, x: Vector, change_to_check: float) -> None:
        self._run = self._settings.solver.start(self._objective, x, self._plan)
        self._width, self._value = width, sys.float_info.max
        self._change_to_check = min(change_to_check, 0.01)
