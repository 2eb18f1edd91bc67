"""What the training loop asks of a solver, compiled or written in Python."""

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

from numpy.typing import NDArray

from hamsi._native import core
from hamsi._types import Vector
from hamsi.solvers.objective import Objective

EpochStatus: TypeAlias = core.EpochStatus
State: TypeAlias = dict[str, NDArray[Any]]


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
        is_exact: Whether `loss` is from one whole pass at the new x, so that the loop need not
            measure the final training error. A `gap` implies it.
    """

    objective: float
    passes: float = 1.0
    loss: float | None = None
    status: EpochStatus = EpochStatus.DESCENDING
    gap: float | None = None
    gradient_bound: float | None = None
    is_exact: bool = False


class Run(Protocol):
    """A solver at work on one objective."""

    @property
    def x(self) -> Vector:
        """The current point."""

    def advance(self, seconds_left: float) -> Epoch:
        """Move x by one epoch. A long epoch may give up after `seconds_left`."""


class Resumable(Run, Protocol):
    """A run that a checkpoint can hold."""

    def state(self) -> State:
        """A copy of everything that later epochs depend on, as named arrays of numbers."""

    def restore(self, state: State) -> None:
        """Continue from the state of a run with the same objective and settings."""


def nested(name: str, state: State) -> State:
    """A state as one part of a larger one."""
    return {f"{name}.{key}": array for key, array in state.items()}


def part_of(state: State, name: str) -> State:
    """The inverse of `nested`."""
    prefix = f"{name}."
    return {key[len(prefix) :]: array for key, array in state.items() if key.startswith(prefix)}


@runtime_checkable
class Solver(Protocol):
    """Settings that can start runs.

    A solver may also have the attributes `subsets` and `scheme`, for how it wants the terms dealt,
    `default_epochs`, for its epoch limit when the estimator's `max_epochs` is None, and `vectors`,
    for how many arrays of the size of x a run holds.
    """

    def start(self, objective: Objective, x: Vector, plan: Plan) -> Run:
        """Begin a run from x."""
