"""Unconstrained minimization: the training loop, stopped by a test on the gradient."""

import math
import time
from collections.abc import Callable
from enum import Enum

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from hamsi._types import Vector
from hamsi.optimize.functions import Point, SmoothSum
from hamsi.optimize.settings import Options
from hamsi.solvers.interface import Plan, Solver
from hamsi.solvers.objective import FunctionSum
from hamsi.training.history import Record
from hamsi.training.loop import DivergenceError, Limits, Loop
from hamsi.training.report import StopReason

# An incremental solver leaves no whole gradient behind, so testing one costs it a pass.
EPOCHS_BETWEEN_PAID_TESTS = 10
# A value this many times the first, and negative, has no minimum in sight.
BOTTOMLESS = 1e20
# A relative gain or move this small is rounding, in a function of a few thousand operations.
ROUNDING = 1e-12
MAX_PRODUCTS = 100


class Ending(Enum):
    """Why a minimization ended, as a result's `status` and `message`. Only 0 is a success."""

    CONVERGED = 0, "Converged: the gradient is within gtol."
    AT_PRECISION = 0, "Converged: what is left to gain is lost in rounding."
    ITERATION_LIMIT = 1, "Not converged: reached maxiter. Raise it, or try another method."
    STALLED = (
        2,
        "Not converged: no step lowers the function, but its gradient is not small. Check that jac "
        "matches fun, and that fun is smooth and finite around x.",
    )
    DIVERGED = (
        3,
        "Not converged: the function fell without bound or stopped being finite. Check that it "
        "has a minimum, or give the solver a smaller step.",
    )
    INFEASIBLE = (
        4,
        "Not converged: the constraints are not met. They may contradict each other, or need "
        "another x0.",
    )
    TIME_LIMIT = 5, "Not converged: reached time_limit."
    CALLBACK = 99, "Not converged: the callback raised StopIteration."

    def __init__(self, status: int, message: str) -> None:
        self.status, self.message, self.converged = status, message, status == 0


class Descent:
    """Runs of one solver, which share a limit on iterations and a deadline.

    `watch` gets x after each iteration, and returns True to stop.
    """

    def __init__(self, solver: Solver, options: Options, watch: Callable[[Vector], bool]) -> None:
        self.solver, self.options, self.watch = solver, options, watch
        self.deadline = time.perf_counter() + (options.time_limit or math.inf)
        self.iterations = 0

    def run(self, function: SmoothSum, x: Vector) -> tuple[Vector, Ending]:
        """Minimize from x, and return the last point and why it is the last."""
        start = function.at(x)
        if self._is_flat(start):
            return x, Ending.CONVERGED
        epochs = self.options.maxiter - self.iterations
        if epochs == 0:
            return x, Ending.ITERATION_LIMIT
        floor = -BOTTOMLESS * max(1, abs(start.value))
        objective = FunctionSum(function.term, x.size, function.terms, function.hessian_product)
        run = self.solver.start(objective, x.copy(), Plan(epochs, self.options.seed))
        ending = None

        def after_epoch(record: Record) -> bool:
            nonlocal x, ending
            x = np.array(run.x)
            self.iterations += 1
            due = function.knows(x) or record.epoch % EPOCHS_BETWEEN_PAID_TESTS == 0
            if due and self._is_flat(function.at(x)):
                ending = Ending.CONVERGED
            if record.objective < floor:
                ending = Ending.DIVERGED
            if self.watch(x):
                ending = Ending.CALLBACK
            return ending is not None

        limits = Limits(epochs, self.deadline - time.perf_counter())
        try:
            reason = Loop(objective, run, limits, callbacks=[after_epoch]).train().stop_reason
        except DivergenceError:
            return x, Ending.DIVERGED
        if reason is StopReason.INTERRUPTED:
            raise KeyboardInterrupt
        return x, ending or self._judge(function, function.at(x), reason)

    def _is_flat(self, point: Point) -> bool:
        return bool(np.abs(point.gradient).max() <= self.options.gtol)

    def _judge(self, function: SmoothSum, point: Point, reason: StopReason) -> Ending:
        if self._is_flat(point):
            return Ending.CONVERGED
        if reason is StopReason.EPOCH_LIMIT:
            return Ending.ITERATION_LIMIT
        if reason is StopReason.TIME_LIMIT:
            return Ending.TIME_LIMIT
        # The loop calls it convergence when no step helps, but a wrong gradient does that too.
        return Ending.AT_PRECISION if _is_lost_in_rounding(function, point) else Ending.STALLED


def _is_lost_in_rounding(function: SmoothSum, point: Point) -> bool:
    """Return whether the Newton step would barely change the value, or barely move x.

    The step comes from conjugate gradients, and any curvature that is not positive means no.
    """

    def curved_product(direction: Vector) -> Vector:
        product = function.differences(point.x, direction)
        if not 0 < direction @ product < np.inf:
            raise np.linalg.LinAlgError("the Hessian is not positive definite")
        return product

    size = point.x.size
    hessian = LinearOperator((size, size), curved_product, dtype=np.float64)
    try:
        step, _ = cg(hessian, -point.gradient, rtol=1e-3, maxiter=min(size, MAX_PRODUCTS))
    except np.linalg.LinAlgError:
        return False
    gain = -(point.gradient @ step) / 2
    barely_moves = np.abs(step).max() <= ROUNDING * np.abs(point.x).max()
    return bool(gain <= ROUNDING * abs(point.value) or barely_moves)
