"""What the training loop asks of a solver, compiled or written in Python."""

from dataclasses import dataclass
from typing import Literal, Protocol, Self, TypeAlias, get_args, runtime_checkable

from hamsi._checks import check_choice, check_count
from hamsi._native import core
from hamsi._types import Array, Vector
from hamsi.solvers.objective import Objective

EpochStatus: TypeAlias = core.EpochStatus
State: TypeAlias = dict[str, Array]
Scheme = Literal["hogwild", "color", "color-b", "strata", "strata-b"]
Subsets = int | Literal["auto"] | None

SCHEMES: tuple[Scheme, ...] = get_args(Scheme)
MAX_SUBSETS = 1024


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
        """Return a copy of everything that later epochs depend on, as named arrays of numbers."""

    def restore(self, state: State) -> None:
        """Continue from the state of a run with the same objective and settings."""


def nested(name: str, state: State) -> State:
    """Prefix the names in a state, so that it can be one part of a larger state."""
    return {f"{name}.{key}": array for key, array in state.items()}


def part_of(state: State, name: str) -> State:
    """Return the part of a state that `nested` put under this name."""
    prefix = f"{name}."
    return {key[len(prefix) :]: array for key, array in state.items() if key.startswith(prefix)}


@runtime_checkable
class Solver(Protocol):
    """Settings that can start runs. A solver may also have any of the attributes of `Needs`."""

    def start(self, objective: Objective, x: Vector, plan: Plan) -> Run:
        """Begin a run from x."""


@dataclass(frozen=True)
class Needs:
    """What a solver needs and can do. Estimators ask this, and never test a solver's class.

    Attributes:
        subsets: How many subsets the terms are split into. "auto" leaves it to the objective.
        scheme: How threads share a subset.
        default_epochs: The epoch limit if the estimator sets none. None runs to convergence.
        vectors: How many arrays of the size of x a run holds.
        scratch_vectors: How many of those a checkpoint does not hold.
        precondition: Whether it asks the objective for a preconditioner.
        needs_smoothness: Whether it searches along lines of gradients, which a corner misleads.
        needs_hessian: Whether it multiplies by the Hessian.
        is_dual: Whether it solves the dual problem, and so stops on a duality gap.
        is_sequential: Whether it steps on one term at a time, which processes cannot share.
        merges_subsets: Whether it steps on subsets until they stop helping, as HAMSI does.
        has_schedule: Whether its step falls by a schedule, so that it uses all of its epochs.
        can_project: Whether it keeps to the objective's constraints after each step.
    """

    subsets: Subsets = "auto"
    scheme: Scheme = "strata-b"
    default_epochs: int | None = 1000
    vectors: int = 2
    scratch_vectors: int = 2
    precondition: bool = False
    needs_smoothness: bool = False
    needs_hessian: bool = False
    is_dual: bool = False
    is_sequential: bool = False
    merges_subsets: bool = False
    has_schedule: bool = False
    can_project: bool = False

    def __post_init__(self) -> None:
        check_partition(self.subsets, self.scheme)

    @classmethod
    def of(cls, solver: object) -> Self:
        """Read a solver's attributes of these names. The defaults stand for those that it lacks."""
        names = (name for name in cls.__annotations__ if hasattr(solver, name))
        return cls(**{name: getattr(solver, name) for name in names})


def check_partition(subsets: Subsets, scheme: Scheme) -> None:
    """Refuse a number of subsets or a scheme that no objective offers."""
    if subsets not in ("auto", None):
        check_count("subsets", subsets, 1, MAX_SUBSETS)
    check_choice("scheme", scheme, SCHEMES)
