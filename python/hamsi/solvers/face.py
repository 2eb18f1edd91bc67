"""What the training loop asks of a solver, compiled or written in Python."""

from dataclasses import dataclass
from typing import Protocol, TypeAlias, runtime_checkable

from hamsi._native import core
from hamsi.solvers.objective import Objective, Vector

EpochStatus: TypeAlias = core.EpochStatus


@dataclass(frozen=True)
class Plan:
    """What a solver may know about the fit ahead.

    Attributes:
        max_epochs: The epoch limit, for a schedule that needs a horizon.
        seed: For the solver's own random choices.
    """

    max_epochs: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Epoch:
    """What one epoch did.

    Attributes:
        objective: The value at the new x, or the sum of the terms as the epoch met them.
        passes: Visits to terms, over the number of terms.
        loss: `objective` without its penalty. If it is None, the loop measures the training error.
        status: DESCENDING if a small change in `objective` means convergence, and EXPLORING if it
            does not. STATIONARY, CUT_SHORT and DIVERGED say that x did not move, and end the fit.
        gap: A bound on how far `objective` is above the minimum, if the solver has one. The fit has
            then converged when the gap is within its tolerance.
        gradient_bound: A looser bound, from the gradient. While it is wide, a small change is taken
            for a plateau and not for the minimum.
    """

    objective: float
    passes: float = 1.0
    loss: float | None = None
    status: EpochStatus = EpochStatus.DESCENDING
    gap: float | None = None
    gradient_bound: float | None = None


class Run(Protocol):
    """A solver at work on one objective."""

    @property
    def x(self) -> Vector:
        """The current point."""

    def advance(self, seconds_left: float) -> Epoch:
        """Move x by one epoch. A long epoch may give up after `seconds_left`."""


@runtime_checkable
class Solver(Protocol):
    """Settings that can start runs.

    A solver may also have the attributes `subsets` and `scheme`, for how it wants the terms dealt,
    and `default_epochs`, for its epoch limit when the estimator's `max_epochs` is None.
    """

    def start(self, objective: Objective, x: Vector, plan: Plan) -> Run:
        """Begin a run from x."""
