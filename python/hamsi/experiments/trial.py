"""Runs one trial, and turns whatever happens into a record."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from hamsi.experiments.contenders import Contender, spell_each
from hamsi.experiments.data import Split
from hamsi.experiments.records import Budget, Checkpoint, DataFacts, Status, Trial
from hamsi.experiments.task import Task
from hamsi.training.loop import DivergenceError

# A fit can stop only between epochs, so it may run a little over.
NOTED_OVERRUN = 1.25


@dataclass(frozen=True)
class Heat:
    """The conditions that all contenders share on one data set and seed."""

    data: DataFacts
    split: Split
    seed: int
    stage: Literal["search", "final"]
    threads: int
    budget: Budget
    spacing: float | None = None
    warm_up: int = 0

    def run(self, name: str, contender: Contender, chosen: Mapping[str, Any], repeat: int) -> Trial:
        """Fit a contender. Only Ctrl-C is raised."""
        points: list[Checkpoint] = []
        status, notes = Status.FINISHED, []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                self._fit(contender, chosen, points)
            except DivergenceError as error:
                status, notes = Status.DIVERGED, [str(error)]
            except Exception as error:
                status, notes = Status.FAILED, [f"{type(error).__name__}: {error}"]
        notes += dict.fromkeys(str(warning.message) for warning in caught)
        if points and self._is_over(points[-1], NOTED_OVERRUN):
            notes.append(f"ran over the budget of {self.budget.seconds:g} s")
        key = self.data.name, name, self.seed, self.stage, repeat
        return Trial(*key, status, tuple(points), spell_each(chosen), "; ".join(notes))

    def _fit(
        self, contender: Contender, chosen: Mapping[str, Any], points: list[Checkpoint]
    ) -> None:
        score, metric = self.split.new_scorer(), self.data.metric()
        spacing = None if contender.restarts else self.spacing
        new_task = partial(Task, self.split, score, seed=self.seed, threads=self.threads)
        if self.warm_up:
            budget = replace(self.budget, epochs=self.warm_up)
            contender.fit(new_task(budget=budget, spacing=None), chosen)
        for budget in self._budgets(contender):
            task = new_task(budget=budget, spacing=spacing)
            try:
                model = contender.fit(task, chosen)
                if model is None:
                    raise TypeError("the contender returned None, and not a fitted model")
                task._finish(model)
            finally:
                points += task.checkpoints
            if metric.name not in points[-1].scores:
                raise TypeError(f"its {metric.label} cannot be measured")
            if self._is_over(points[-1]):
                break

    def _budgets(self, contender: Contender) -> list[Budget]:
        most = self.budget.epochs
        limits = sorted({min(epochs, most or epochs) for epochs in contender.restarts})
        return [replace(self.budget, epochs=epochs) for epochs in limits] or [self.budget]

    def _is_over(self, point: Checkpoint, slack: float = 1.0) -> bool:
        return self.budget.seconds is not None and point.seconds >= slack * self.budget.seconds
