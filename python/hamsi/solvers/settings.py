"""The settings of the compiled solvers."""

from dataclasses import dataclass, fields
from typing import ClassVar, Literal

from hamsi._checks import check_choice, check_count, check_number
from hamsi._native import core
from hamsi.solvers.compiled import CompiledRun
from hamsi.solvers.face import Plan, Solver
from hamsi.solvers.objective import Objective, Vector

MAX_SUBSETS = 1024
MAX_MEMORY = 100
MAX_STEP = 1e30
PYTHON_SOLVER_EPOCHS = 1000

Subsets = int | Literal["auto"]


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


@dataclass(frozen=True, repr=False, kw_only=True)
class Hamsi(CompiledSolver):
    """HAMSI: quasi-Newton steps on subsets, which merge until full-batch L-BFGS takes over.

    Attributes:
        subsets: How many subsets to start with. "auto" takes 2 to 8, by how much data there is
            for each parameter.
        memory: Curvature pairs kept while there are several subsets.
        final_memory: Pairs kept once they have merged, if that is more than `memory`.
        step: The fraction of each quasi-Newton step that is taken. It shrinks if a cycle diverges.
        merge_below: Subsets merge in twos when a cycle lowers the objective by less than this
            fraction.
        order: The order in which a cycle visits the subsets.
        precondition: Whether to use the objective's preconditioner.
    """

    subsets: Subsets = "auto"
    memory: int = 1
    final_memory: int = 4
    step: float = 0.6
    merge_below: float = 0.03
    order: Literal["cyclic", "random"] = "cyclic"
    precondition: bool = True

    def __post_init__(self) -> None:
        subsets_for(self)
        check_count("memory", self.memory, 0, MAX_MEMORY)
        check_count("final_memory", self.final_memory, 0, MAX_MEMORY)
        check_number("step", self.step, positive=True, below=MAX_STEP)
        check_number("merge_below", self.merge_below)
        check_choice("order", self.order, ("cyclic", "random"))
        check_choice("precondition", self.precondition, (True, False))

    def _compile(self, objective: Objective, plan: Plan) -> "core.SolverSettings":
        return core.HamsiSettings(
            memory=self.memory,
            final_memory=self.final_memory,
            precondition=self.precondition,
            step=self.step,
            merge_below=self.merge_below,
            random_order=self.order == "random",
            seed=plan.seed,
        )


@dataclass(frozen=True, repr=False, kw_only=True)
class Lbfgs(CompiledSolver):
    """Full-batch L-BFGS with a line search.

    Attributes:
        memory: Curvature pairs kept. With none, this is gradient descent.
        precondition: Whether to use the objective's preconditioner.
    """

    subsets: ClassVar[int] = 1

    memory: int = 5
    precondition: bool = True

    def __post_init__(self) -> None:
        check_count("memory", self.memory, 0, MAX_MEMORY)
        check_choice("precondition", self.precondition, (True, False))

    def _compile(self, objective: Objective, plan: Plan) -> "core.SolverSettings":
        return core.LbfgsSettings(self.memory, self.precondition)


@dataclass(frozen=True, repr=False, kw_only=True)
class Sgd(CompiledSolver):
    """Stochastic gradient descent, from one term at a time to the full batch.

    Attributes:
        batch_size: Terms in each step, or "full". 1 takes the objective's fused loop.
        step: The first step size, or None for the objective's own. It shrinks if an epoch diverges.
        schedule: The step after t epochs is `step` times 1 ("constant"), `1 - t / max_epochs`
            ("linear"), `1 / (1 + decay * t)` ("1/t"), or that to the `power` ("power").
        decay, power: See `schedule`.
        precondition: Whether the objective may lengthen the step for parameters that few of a
            batch's terms touch. Without it, each step is `step` times the batch's mean gradient.
    """

    default_epochs: ClassVar[int] = 20
    subsets: ClassVar[int] = 4  # The fused loop takes them in random order, which mixes the terms.

    batch_size: int | Literal["full"] = 1
    step: float | None = None
    schedule: Literal["constant", "linear", "1/t", "power"] = "linear"
    decay: float = 1.0
    power: float = 0.5
    precondition: bool = True

    def __post_init__(self) -> None:
        if self.batch_size != "full":
            check_count('batch_size, unless it is "full",', self.batch_size, 1, 2**62)
        if self.step is not None:
            check_number("step", self.step, positive=True, below=MAX_STEP)
        check_choice("schedule", self.schedule, ("constant", "linear", "1/t", "power"))
        check_number("decay", self.decay)
        check_number("power", self.power)
        check_choice("precondition", self.precondition, (True, False))

    def _compile(self, objective: Objective, plan: Plan) -> "core.SolverSettings":
        step = self.step or objective.default_step
        if self.schedule == "linear":
            rate = 1 / (plan.max_epochs or self.default_epochs)
            schedule = core.Schedule(step, core.Decay.LINEAR, rate, 1)
        else:
            power = {"constant": 0, "1/t": 1, "power": self.power}[self.schedule]
            schedule = core.Schedule(step, core.Decay.POWER, self.decay, power)
        batch_size = objective.terms if self.batch_size == "full" else self.batch_size
        return core.SgdSettings(batch_size, schedule, self.precondition, plan.seed)


BY_NAME: dict[str, type[CompiledSolver]] = {"hamsi": Hamsi, "lbfgs": Lbfgs, "sgd": Sgd}


def resolve_solver(solver: str | Solver) -> Solver:
    """The solver that an estimator's `solver` argument stands for."""
    if isinstance(solver, str):
        check_choice("solver", solver.lower(), BY_NAME)
        return BY_NAME[solver.lower()]()
    if isinstance(solver, type) or not isinstance(solver, Solver):
        raise TypeError(f"solver must be a name, or an object with a start method, not {solver!r}")
    return solver


def subsets_for(solver: Solver) -> Subsets:
    """How many subsets a solver wants."""
    subsets = getattr(solver, "subsets", "auto")
    return "auto" if subsets == "auto" else check_count("subsets", subsets, 1, MAX_SUBSETS)


def default_epochs_for(solver: Solver) -> int | None:
    """A solver's own epoch limit."""
    return getattr(solver, "default_epochs", PYTHON_SOLVER_EPOCHS)
