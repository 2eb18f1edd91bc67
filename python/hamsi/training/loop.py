"""The training loop, which drives any solver on any objective."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from hamsi._types import Vector
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup
from hamsi.solvers.interface import Epoch, EpochStatus, Resumable, Run, State, nested, part_of
from hamsi.solvers.objective import Objective
from hamsi.training.early_stopping import BestKeeper, EarlyStopping, Snapshot
from hamsi.training.history import Record
from hamsi.training.progress import Progress
from hamsi.training.report import StopReason

# One small change can be a short line search, or two noisy figures that happen to agree.
SMALL_CHANGES_TO_CONVERGE = 2

_ENDINGS = {
    EpochStatus.STATIONARY: StopReason.CONVERGED,
    EpochStatus.CUT_SHORT: StopReason.TIME_LIMIT,
    EpochStatus.DIVERGED: StopReason.DIVERGED,
}
_FINISHED = (StopReason.CONVERGED, StopReason.EARLY_STOP, StopReason.EPOCH_LIMIT)


class DivergenceError(ArithmeticError):
    """Training left no finite weights to deliver."""


@dataclass(frozen=True)
class Limits:
    """When to stop, early stopping aside.

    Attributes:
        max_epochs: The most epochs to run.
        seconds: The time left. Validation counts toward it, and callbacks do not.
        tol: The relative change in the objective, in one epoch, that counts as small. For a
            solver with a duality gap, the relative gap that counts as converged.
    """

    max_epochs: int | None = None
    seconds: float = math.inf
    tol: float = 0.0


@dataclass(frozen=True)
class Validation:
    """How to check held-out data.

    Attributes:
        error: Gives the validation error at x.
        rule: Stops early and picks the best epoch. Without one, errors are only recorded.
        check_start: Whether the start competes with later epochs, as a warm start should.
    """

    error: Callable[[Vector], float]
    rule: EarlyStopping | None = None
    check_start: bool = False


@dataclass(frozen=True)
class Outcome:
    """The weights to deliver, and how training came to them."""

    delivered: Snapshot
    history: tuple[Record, ...]
    stop_reason: StopReason


@dataclass(frozen=True)
class LoopState:
    """A loop's state between two epochs. If it has no more to do, `finished` says why."""

    history: tuple[Record, ...]
    small_changes: int
    finished: StopReason | None

    def __post_init__(self) -> None:
        epochs = [record.epoch for record in self.history]
        counted = epochs[1:] if epochs[:1] == [0] else epochs  # A warm start is epoch 0.
        if not counted or counted != list(range(1, len(counted) + 1)):
            raise ValueError("its history lacks some epochs")
        if self.finished not in (None, *_FINISHED):
            raise ValueError(f'"{self.finished}" does not finish a fit')


@dataclass
class Loop:
    """The epochs of one fit.

    Attributes:
        callbacks: Each gets every epoch's record, and returns True to stop.
        group: All of its processes run this loop, and stop at the same epoch. For Ctrl-C to do
            that too, `train` must run within its `stopping_together`.
        on_epoch: Called whenever `state` is worth keeping, and told whether that is the last time.
    """

    objective: Objective
    run: Run
    limits: Limits
    validation: Validation | None = None
    callbacks: Sequence[Callable[[Record], bool | None]] = ()
    progress: Progress = field(default_factory=lambda: Progress(False, "", None))
    group: ProcessGroup = SINGLE_PROCESS
    on_epoch: Callable[["Loop", bool], None] | None = None

    def __post_init__(self) -> None:
        rule = self.validation.rule if self.validation else None
        self._keeper = BestKeeper(rule) if rule else None
        self._check_every = rule.every if rule else 1
        self._history: list[Record] = []
        self._latest = Record(0, 0.0, 0.0, math.nan, math.nan)
        self._small_changes = 0
        self._loss_is_at_x = False
        self._finished: StopReason | None = None
        self._deadline = time.perf_counter() + self.limits.seconds

    def train(self) -> Outcome:
        """Run epochs until something says to stop. Ctrl-C is one such thing, and is not raised."""
        try:
            with closing(self.progress):
                if self.validation and self.validation.check_start and not self._history:
                    start = replace(self._latest, objective=self.objective.value(self.run.x))
                    self._history.append(self._measure(start, self.run.x))
                reason = self._finished
                while reason is None:
                    reason = self._run_epoch()
                    self._offer_state(reason)
        except KeyboardInterrupt:
            if self.group.size > 1:  # The other processes have not heard of it, so it is a failure.
                raise
            reason = StopReason.INTERRUPTED
        return self._deliver(reason)

    def state(self) -> tuple[LoopState, State]:
        """Return all that later epochs and the outcome depend on. The run must be `Resumable`."""
        arrays = nested("run", cast(Resumable, self.run).state())
        if self._keeper and self._keeper.best:
            arrays["best"] = self._keeper.best.x
        return LoopState(tuple(self._history), self._small_changes, self._finished), arrays

    def restore(self, saved: LoopState, arrays: State) -> None:
        """Go on from the state of a loop with the same problem and settings."""
        cast(Resumable, self.run).restore(part_of(arrays, "run"))
        self._history, self._latest = list(saved.history), saved.history[-1]
        self._small_changes, self._finished = saved.small_changes, saved.finished
        checks = [
            (r.epoch, r.validation_error) for r in self._history if r.validation_error is not None
        ]
        if self._keeper and checks:
            self._keeper.replay(checks, self.objective.as_point(arrays["best"]))
        if not all(np.isfinite(np.vdot(x, x)) for x in (self.run.x, arrays.get("best", 0))):
            raise ValueError("its weights are not finite, or too large to multiply")

    def _offer_state(self, reason: StopReason | None) -> None:
        """Offer the state to a checkpoint, unless a fit resumed from it could end otherwise."""
        self._finished = reason if reason in _FINISHED else None
        if (
            self.on_epoch
            and self._latest.epoch
            and reason in (None, StopReason.TIME_LIMIT, *_FINISHED)
        ):
            self.on_epoch(self, reason is not None)

    def _run_epoch(self) -> StopReason | None:
        began = time.perf_counter()
        epoch = self.run.advance(self._deadline - began)
        seconds = time.perf_counter() - began
        if not isinstance(epoch, Epoch):
            raise TypeError(f"a solver's advance must return a hamsi.solvers.Epoch, not {epoch!r}")
        if self.group.interrupted:
            return StopReason.INTERRUPTED
        if epoch.status in _ENDINGS:
            return _ENDINGS[epoch.status]
        if not math.isfinite(epoch.objective):
            return StopReason.DIVERGED
        self._count_small_changes(epoch)
        self._loss_is_at_x = epoch.is_exact or epoch.gap is not None
        record = self._record(epoch, seconds)
        self.progress.show(record)
        return self._reason_to_stop(self._call_back(record))

    def _count_small_changes(self, epoch: Epoch) -> None:
        change = abs(epoch.objective - self._latest.objective)
        small = change <= self.limits.tol * abs(epoch.objective)
        widest = 10 * math.sqrt(self.limits.tol) * abs(epoch.objective)
        on_plateau = epoch.gradient_bound is not None and epoch.gradient_bound > widest
        counts = small and not on_plateau and epoch.status is EpochStatus.DESCENDING
        self._small_changes = self._small_changes + 1 if counts else 0

    def _record(self, epoch: Epoch, seconds: float) -> Record:
        record = self._latest = Record(
            epoch=self._latest.epoch + 1,
            passes=self._latest.passes + epoch.passes,
            seconds=self._latest.seconds + seconds,
            objective=epoch.objective,
            gap=epoch.gap,
            training_error=math.nan if epoch.loss is None else self.objective.error_of(epoch.loss),
        )
        self._history.append(record)
        if self.validation and record.epoch % self._check_every == 0:
            self._history[-1] = self._measure(record, self.run.x)
        elif epoch.loss is None:
            error = self.objective.training_error(self.run.x)
            self._history[-1] = replace(record, training_error=error)
        return self._history[-1]

    def _measure(self, record: Record, x: Vector) -> Record:
        record = replace(record, training_error=self.objective.training_error(x))
        if self.validation is None:
            return record
        error = self.validation.error(x)
        if self._keeper:
            self._keeper.offer(record.epoch, x, error)
        return replace(record, validation_error=error)

    def _call_back(self, record: Record) -> bool:
        began = time.perf_counter()
        answers = [callback(record) for callback in self.callbacks]
        self._deadline += time.perf_counter() - began
        return self.group.any(any(isinstance(it, bool | np.bool_) and it for it in answers))

    def _reason_to_stop(self, asked_by_callback: bool) -> StopReason | None:
        if asked_by_callback:
            return StopReason.CALLBACK
        if self._keeper and self._keeper.out_of_patience:
            return StopReason.EARLY_STOP
        gap = self._latest.gap
        closed = gap is not None and gap <= self.limits.tol * abs(self._latest.objective)
        if closed or self._small_changes >= SMALL_CHANGES_TO_CONVERGE:
            return StopReason.CONVERGED
        if self._latest.epoch >= (self.limits.max_epochs or math.inf):
            return StopReason.EPOCH_LIMIT
        if self.group.should_stop(time.perf_counter() >= self._deadline):
            return StopReason.INTERRUPTED if self.group.interrupted else StopReason.TIME_LIMIT
        return None

    def _deliver(self, reason: StopReason) -> Outcome:
        last = None
        if reason is not StopReason.DIVERGED:
            last = Snapshot(self._latest.epoch, self.run.x)
            measured = self._loss_is_at_x and self.validation is None and reason in _FINISHED
            if self._history and self._history[-1].validation_error is None and not measured:
                self._history[-1] = self._measure(self._history[-1], last.x)
            if self._history and not math.isfinite(self._history[-1].training_error):
                last, reason = None, StopReason.DIVERGED
        delivered = (self._keeper.best if self._keeper else None) or last
        if delivered is None or (last is None and not np.isfinite(delivered.x).all()):
            raise DivergenceError(
                f"the objective is no longer finite after epoch {self._latest.epoch}; give the "
                "solver a smaller step, or scale the data down"
            )
        return Outcome(delivered, tuple(self._history), reason)
