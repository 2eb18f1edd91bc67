"""One timed fit, as its contender sees it."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hamsi.experiments.data import Model, Scorer, Split
from hamsi.experiments.machine import seconds_waited
from hamsi.experiments.records import Budget, Checkpoint
from hamsi.training.loop import DivergenceError


class Task:
    """The training rows, the limits and the clock of one fit.

    Another library takes part as a function `fit(task, **settings)` that returns a model with
    `predict(X)`. The clock runs from the call to the return.

    Attributes:
        X, y, weights: The training rows, read-only. `weights` is usually None.
        seed: The seed for the contender's random choices.
        threads: How many threads the contender may use.
        budget: The seconds and epochs that it may use. Either may be None.
        checkpoints: The scores so far.
    """

    def __init__(
        self,
        split: Split,
        score: Scorer,
        seed: int,
        threads: int,
        budget: Budget,
        spacing: float | None,
    ) -> None:
        self.X, self.y, self.weights = split.X, split.y, split.weights
        self.seed, self.threads, self.budget = seed, threads, budget
        self.checkpoints: list[Checkpoint] = []
        self._score, self._spacing = score, spacing
        self._epoch: int | None = None
        self._passes: float | None = None
        self._next_scored_epoch = 0 if spacing else math.inf
        self._paused = False
        self._counted = self._waited = 0.0
        self._waited_before = seconds_waited()
        self._since = time.perf_counter()

    @property
    def seconds(self) -> float:
        """The time on the clock."""
        return self._counted + (0.0 if self._paused else time.perf_counter() - self._since)

    def epoch_done(
        self, epoch: int, model: Callable[[], Model] | None = None, *, passes: float | None = None
    ) -> bool:
        """Report progress, and return whether the budget is spent.

        Args:
            epoch: The number of epochs so far.
            model: Gives the model as it stands. It is called with the clock stopped, and only at
                the epochs that are scored.
            passes: Passes over the data so far, if that differs from `epoch`.
        """
        self._epoch, self._passes = int(epoch), float(epoch if passes is None else passes)
        if model is not None and epoch >= self._next_scored_epoch:
            with self.paused():
                self.checkpoints.append(self._checkpoint(model()))
                self._next_scored_epoch = math.floor(epoch * (self._spacing or 1))
        seconds, epochs = self.budget.seconds or math.inf, self.budget.epochs or math.inf
        return epoch >= epochs or self.seconds >= seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock for work that a user of the contender would not have to do."""
        was_paused, self._counted, self._paused = self._paused, self.seconds, True
        if not was_paused:  # A thread that ends takes its count with it.
            self._waited += max(0.0, seconds_waited() - self._waited_before)
        try:
            yield
        finally:
            self._waited_before = seconds_waited()
            self._paused, self._since = was_paused, time.perf_counter()

    def charge(self, seconds: float) -> None:
        """Add time that was measured elsewhere, such as in a child process during a pause."""
        self._counted += seconds

    def _finish(self, model: Model) -> None:
        with self.paused():
            last = self._checkpoint(model)
        if self.checkpoints and self.checkpoints[-1].epoch == last.epoch:
            self.checkpoints.pop()
        self.checkpoints.append(last)

    def _checkpoint(self, model: Model) -> Checkpoint:
        scores = {name: float(score) for name, score in self._score(model).items()}
        for name, score in scores.items():
            if not math.isfinite(score):
                raise DivergenceError(f"its {name} is {score}")
        return Checkpoint(self.seconds, self._epoch, self._passes, scores, self._waited)
