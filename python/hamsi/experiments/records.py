"""What an experiment records. Its JSON file holds exactly these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from hamsi._checks import check_count, check_number

# A score, a contender whose final score is to be matched, or WORST.
Target = float | str
WORST = "worst"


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
        """The score, with the sign that makes lower better."""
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
    """

    name: str
    description: str
    fingerprint: str
    splitting: str
    metrics: tuple[Metric, ...]
    synthetic: bool = False

    @property
    def label(self) -> str:
        """The name, which says so if the data is synthetic."""
        unsaid = self.synthetic and "synthetic" not in self.name.lower()
        return f"{self.name} (synthetic)" if unsaid else self.name

    def metric(self, name: str | None = None) -> Metric:
        """The metric of this name, or the main one."""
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
    FAILED = "failed"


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
    stage: Literal["search", "final"]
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

    def reaching(self, metric: Metric, target: float) -> Checkpoint | None:
        """The first checkpoint that is as good as `target`, if the trial finished."""
        points = self.checkpoints if self.finished else ()
        goal = metric.loss(target)
        return next((p for p in points if metric.loss(p.scores[metric.name]) <= goal), None)
