"""What an experiment records. Its JSON file holds exactly these."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from numbers import Real
from typing import Literal, NamedTuple, Self

from msgspec import UNSET, UnsetType

from hamsi._checks import check_choice, check_count, check_number

# A target is a score, a contender whose final score is to be matched, or WORST.
Target = float | str
WORST = "worst"
Stage = Literal["search", "final"]
Cost = Literal["seconds", "passes"]
COSTS: tuple[Cost, ...] = ("seconds", "passes")


@dataclass(frozen=True)
class Metric:
    """A way to score a model.

    Attributes:
        name: Its key in scores and records, such as "rmse".
        label: Its name in tables and plots, such as "test RMSE".
    """

    name: str
    label: str
    lower_is_better: bool = True

    def loss(self, score: float) -> float:
        """Return the score, with the sign that makes lower better."""
        return score if self.lower_is_better else -score


@dataclass(frozen=True)
class Budget:
    """The most that one fit may use. The seconds include set-up, but not scoring."""

    seconds: float | None = None
    epochs: int | None = None

    def __post_init__(self) -> None:
        if self.seconds is not None:
            check_number("seconds", self.seconds, positive=True)
        if self.epochs is not None:
            check_count("epochs", self.epochs)

    def __str__(self) -> str:
        limits = [f"{self.seconds:g} s"] if self.seconds else []
        limits += [f"{self.epochs:,} epochs"] if self.epochs else []
        return " or ".join(limits) or "each contender's own limits"


@dataclass(frozen=True)
class DataFacts:
    """What results say about a data set.

    Attributes:
        fingerprint: A hash of the rows, in their order.
        splitting: How the rows are divided. Scores compare only if this agrees.
        metrics: The first is the main one: searches, targets, tables and the gate use it.
        draw: A hash that changes whenever a seed would hold out other test rows. It is unset if
            no test rows are drawn, and in files from hamsi 0.1.0, which drew them in another way.
    """

    name: str
    description: str
    fingerprint: str
    splitting: str
    metrics: tuple[Metric, ...]
    synthetic: bool = False
    draw: str | UnsetType = UNSET

    @property
    def label(self) -> str:
        """The name, which says so if the data is synthetic."""
        unsaid = self.synthetic and "synthetic" not in self.name.lower()
        return f"{self.name} (synthetic)" if unsaid else self.name

    def metric(self, name: str | None = None) -> Metric:
        """Return the metric of this name, or the main one."""
        for metric in self.metrics:
            if name in (None, metric.name):
                return metric
        names = ", ".join(metric.name for metric in self.metrics)
        raise ValueError(f"{self.name} has no metric {name!r}, only {names}")


@dataclass(frozen=True)
class ContenderFacts:
    """What results say about a contender. Values are spelled as in Python."""

    name: str
    method: str
    settings: Mapping[str, str] = field(default_factory=dict)
    grid: Mapping[str, str] = field(default_factory=dict)
    restarts: tuple[int, ...] = ()


@dataclass(frozen=True)
class Design:
    """The settings of an `Experiment`, with a target for each data set that has one."""

    data: tuple[DataFacts, ...]
    contenders: tuple[ContenderFacts, ...]
    seeds: tuple[int, ...]
    repeats: int
    budget: Budget
    targets: Mapping[str, Target]
    candidates: int
    spacing: float | None
    warm_up: int = 0

    def with_target(self, target: Target | Mapping[str, Target] | None) -> Self:
        """Return this design with one target for all data sets, or with one for each."""
        names, contenders = [d.name for d in self.data], [c.name for c in self.contenders]
        if target is None:
            return replace(self, targets={})
        targets = dict(target) if isinstance(target, Mapping) else dict.fromkeys(names, target)
        for name, each in targets.items():
            check_choice("a target's data set", name, names)
            if isinstance(each, Real) and math.isfinite(each):
                targets[name] = float(each)
            else:
                check_choice("target, unless it is a score,", each, [*contenders, WORST])
        return replace(self, targets=targets)


@dataclass(frozen=True)
class Machine:
    """Where an experiment ran."""

    cpu: str
    instruction_set: str
    threads: int
    system: str
    versions: Mapping[str, str]

    def __str__(self) -> str:
        threads = f"{self.threads} thread{'s' * (self.threads != 1)}"
        return f"{self.cpu}, {self.instruction_set}, {threads}"


@dataclass(frozen=True)
class Checkpoint:
    """The scores of a fit at one moment.

    Attributes:
        seconds: Wall-clock time since the fit was handed its arrays, without scoring.
        epoch, passes: None if the contender does not count them.
        waited: How long threads waited for a core while the clock ran, which shows a busy
            machine. It is 0 if the system does not say.
    """

    seconds: float
    epoch: int | None
    passes: float | None
    scores: Mapping[str, float]
    waited: float = 0.0


class Status(StrEnum):
    """How a trial ended."""

    FINISHED = "finished"
    DIVERGED = "diverged"
    OUT_OF_TIME = "out of time"  # The budget ended before the fit had any model to return.
    FAILED = "failed"


class TrialKey(NamedTuple):
    """The first fields of a `Trial`, which tell it from the experiment's other trials."""

    data: str
    contender: str
    seed: int
    stage: Stage
    repeat: int


@dataclass(frozen=True)
class Trial:
    """One fit of one contender.

    Attributes:
        stage: A "search" trial tries a candidate of a grid, and is scored on validation data.
        repeat: Counts a seed's repeated fits, or its candidates.
        chosen: The settings that came from the grid.
        checkpoints: The last of a finished trial is for the model that the fit returned.
        note: The error or the warnings, if there were any.
    """

    data: str
    contender: str
    seed: int
    stage: Stage
    repeat: int
    status: Status
    checkpoints: tuple[Checkpoint, ...]
    chosen: Mapping[str, str] = field(default_factory=dict)
    note: str = ""

    def __post_init__(self) -> None:
        if self.finished and not self.checkpoints:
            raise ValueError(f"a finished trial of {self.contender} has no checkpoint")

    @property
    def finished(self) -> bool:
        """Whether the fit returned a usable model."""
        return self.status is Status.FINISHED

    @property
    def last(self) -> Checkpoint:
        """The last checkpoint."""
        return self.checkpoints[-1]

    def curve(self, metric: Metric, cost: Cost) -> list[tuple[float, float]]:
        """Return the cost and the score of each checkpoint that has both."""
        points = [p for p in self.checkpoints if getattr(p, cost) and metric.name in p.scores]
        return [(getattr(point, cost), point.scores[metric.name]) for point in points]

    def reaching(self, metric: Metric, target: float) -> Checkpoint | None:
        """Return the first checkpoint that is as good as `target`, if the trial finished."""
        points = self.checkpoints if self.finished else ()
        goal = metric.loss(target)
        return next((p for p in points if metric.loss(p.scores[metric.name]) <= goal), None)
