"""Unconstrained minimization: the training loop, stopped by a test on the gradient."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from hamsi._types import Vector
from hamsi.optimize.endings import Ending
from hamsi.optimize.functions import Point, SmoothSum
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

_ENDINGS = {
    StopReason.EPOCH_LIMIT: Ending.ITERATION_LIMIT,
    StopReason.TIME_LIMIT: Ending.TIME_LIMIT,
}


@dataclass
class Descent:
    """Runs of one solver, which share a limit on iterations and a deadline.

    Attributes:
        deadline: On the clock of `time.perf_counter`.
        watch: Gets x after each iteration, and returns True to stop.
    """

    solver: Solver
    gtol: float
    max_iterations: int
    deadline: float
    seed: int
    watch: Callable[[Vector], bool]
    iterations: int = 0

    def run(self, function: SmoothSum, x: Vector) -> tuple[Vector, Ending]:
        """Minimize from x."""
        start = function.at(x)
        if self._is_flat(start):
            return x, Ending.CONVERGED
        epochs = self.max_iterations - self.iterations
        if epochs == 0:
            return x, Ending.ITERATION_LIMIT
        floor = -BOTTOMLESS * max(1, abs(start.value))
        objective = FunctionSum(function.term, x.size, function.terms, function.hessian_product)
        run = self.solver.start(objective, x.copy(), Plan(epochs, self.seed))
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
        return bool(np.abs(point.gradient).max() <= self.gtol)

    def _judge(self, function: SmoothSum, point: Point, reason: StopReason) -> Ending:
        if self._is_flat(point):
            return Ending.CONVERGED
        if reason in _ENDINGS:
            return _ENDINGS[reason]
        # The loop calls it convergence when no step helps, but a wrong gradient does that too.
        return Ending.AT_PRECISION if _is_lost_in_rounding(function, point) else Ending.STALLED


def _is_lost_in_rounding(function: SmoothSum, point: Point) -> bool:
    """Whether the Newton step would barely change the value, or barely move x.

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
