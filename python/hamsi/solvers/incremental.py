"""The settings of the solvers that step on part of the terms at a time."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Literal

from hamsi._checks import check_choice, check_count, check_number
from hamsi._native import core
from hamsi.solvers.compiled import CompiledSolver
from hamsi.solvers.full_batch import LINE_SEARCH_VECTORS, MAX_MEMORY
from hamsi.solvers.interface import Plan, Scheme, Subsets, check_partition
from hamsi.solvers.objective import Objective

MAX_STEP = 1e30


@dataclass(frozen=True, kw_only=True)
class PaperRules:
    """The step rules of the HAMSI paper, with its constants as the defaults.

    Visit t, counted from 1, takes `x -= H g / (rate t)^power`. Until the memory is full, and always
    if it holds no pairs, it takes `x -= g / (warmup_rate t)^power`. g is a subset's own gradient.

    Attributes:
        sigma: The first scale of H. Each pair lowers it to `s.y / y.y` if that is less.
        min_curvature: A pair is kept if `s.y / |y|` is above this.
    """

    rate: float = 0.06
    warmup_rate: float = 0.001
    power: float = 0.51
    sigma: float = 500.0
    min_curvature: float = 1e-6

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            check_number(name, value, positive=name not in ("power", "min_curvature"))


@dataclass(frozen=True, repr=False, kw_only=True)
class Hamsi(CompiledSolver):
    """HAMSI: quasi-Newton steps on subsets, which merge until full-batch L-BFGS takes over.

    Attributes:
        subsets: How many subsets to start with. "auto" takes 2 to 8, by how much data there is
            for each parameter. None takes the scheme's own, one for each thread.
        scheme: How threads share a subset.
        memory: Curvature pairs kept while there are several subsets.
        final_memory: Pairs kept once they have merged, if that is more than `memory`. With a
            preconditioner, more save few passes, and each pair is two more copies of x.
        step: The fraction of each quasi-Newton step that is taken. It shrinks if a cycle diverges.
        merge_below: Subsets merge in fours when a cycle lowers the objective by less than this
            fraction.
        order: The order in which a cycle visits the subsets.
        precondition: Whether to use the objective's preconditioner.
        paper: Rules that replace `step`, merging, the limit on steps and recovery from divergence.
    """

    needs_smoothness: ClassVar[bool] = True
    merges_subsets: ClassVar[bool] = True

    subsets: Subsets = "auto"
    scheme: Scheme = "strata-b"
    memory: int = 1
    final_memory: int = 1
    step: float = 0.6
    merge_below: float = 0.03
    order: Literal["cyclic", "random"] = "cyclic"
    precondition: bool = True
    paper: PaperRules | None = None

    def __post_init__(self) -> None:
        check_partition(self.subsets, self.scheme)
        if not isinstance(self.paper, PaperRules | None):
            raise TypeError(f"paper must be a PaperRules or None, not {self.paper!r}")
        check_count("memory", self.memory, 0, MAX_MEMORY)
        check_count("final_memory", self.final_memory, 0, MAX_MEMORY)
        check_number("step", self.step, positive=True, below=MAX_STEP)
        check_number("merge_below", self.merge_below)
        check_choice("order", self.order, ("cyclic", "random"))
        check_choice("precondition", self.precondition, (True, False))

    @property
    def vectors(self) -> int:
        """How many arrays of the size of x a run holds."""
        return LINE_SEARCH_VECTORS + 2 * max(self.memory, self.final_memory)

    def _compile(self, objective: Objective, plan: Plan) -> "core.SolverSettings":
        return core.HamsiSettings(
            memory=self.memory,
            final_memory=self.final_memory,
            precondition=self.precondition,
            step=self.step,
            merge_below=self.merge_below,
            random_order=self.order == "random",
            paper=core.PaperRules(**asdict(self.paper)) if self.paper else None,
            seed=plan.seed,
        )


@dataclass(frozen=True, repr=False, kw_only=True)
class Sgd(CompiledSolver):
    """Stochastic gradient descent, from one term at a time to the full batch.

    Attributes:
        batch_size: Terms in each step, or "full". 1 takes the objective's fused loop.
        step: The first step size, or None for the objective's own. It shrinks if an epoch diverges.
        schedule: The step after t epochs is `step` times 1 ("constant"), `1 - t / max_epochs`
            ("linear"), `1 / (1 + decay * t)` ("1/t"), or that to the `power` ("power").
        decay, power: See `schedule`.
        precondition: Whether the objective may lengthen the step for parameters that few terms
            touch. Without it, each step is `step` times the batch's mean gradient.
        momentum: Each step adds this fraction of the last one.
        scheme: How threads share the terms in the fused loop.
    """

    default_epochs: ClassVar[int] = 20
    has_schedule: ClassVar[bool] = True
    can_project: ClassVar[bool] = True
    scratch_vectors: ClassVar[int] = 0  # A checkpoint also holds an epoch that was cut short.
    subsets: ClassVar[int] = 4  # The fused loop takes them in random order, which mixes the terms.

    batch_size: int | Literal["full"] = 1
    step: float | None = None
    schedule: Literal["constant", "linear", "1/t", "power"] = "linear"
    decay: float = 1.0
    power: float = 0.5
    precondition: bool = True
    momentum: float = 0.0
    scheme: Scheme = "strata-b"

    def __post_init__(self) -> None:
        check_partition(self.subsets, self.scheme)
        if self.batch_size != "full":
            check_count("batch_size", self.batch_size, 1, 2**62, aside=', unless it is "full",')
        if self.step is not None:
            check_number("step", self.step, positive=True, below=MAX_STEP)
        check_choice("schedule", self.schedule, ("constant", "linear", "1/t", "power"))
        check_number("momentum", self.momentum, below=1)
        check_number("decay", self.decay)
        check_number("power", self.power)
        check_choice("precondition", self.precondition, (True, False))

    @property
    def vectors(self) -> int:
        """How many arrays of the size of x a run holds: x, a copy to undo by, and any averages."""
        return 2 + (2 if self._adam() else self.momentum > 0)

    @property
    def is_sequential(self) -> bool:
        """Whether each step is on one term."""
        return self.batch_size == 1

    def _compile(self, objective: Objective, plan: Plan) -> "core.SolverSettings":
        step = self.step or objective.default_step * (1 - self.momentum)
        if self.schedule == "linear":
            rate = 1 / (plan.max_epochs or self.default_epochs)
            schedule = core.Schedule(step, core.Decay.LINEAR, rate, 1)
        else:
            power = {"constant": 0, "1/t": 1, "power": self.power}[self.schedule]
            schedule = core.Schedule(step, core.Decay.POWER, self.decay, power)
        batch_size = objective.terms if self.batch_size == "full" else self.batch_size
        return core.SgdSettings(
            batch_size, schedule, self.precondition, self.momentum, self._adam(), plan.seed
        )

    def _adam(self) -> core.AdamSettings | None:
        return None


@dataclass(frozen=True, repr=False, kw_only=True)
class Adam(Sgd):
    """Mini-batch descent with Adam's update rule (Kingma and Ba, 2015). `Sgd` has the rest.

    Attributes:
        momentum, beta2: How slowly the averages of the gradient and of its square forget.
        epsilon: Added to the root of the latter.
    """

    batch_size: int | Literal["full"] = 128
    step: float | None = 1e-3
    schedule: Literal["constant", "linear", "1/t", "power"] = "constant"
    momentum: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("step", self.step, positive=True)
        check_number("beta2", self.beta2, below=1)
        check_number("epsilon", self.epsilon, positive=True)

    def _adam(self) -> core.AdamSettings:
        return core.AdamSettings(self.beta2, self.epsilon)
