"""Runs one trial, and turns whatever happens into a record."""

import math
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from hamsi.experiments.contenders import Contender, spell_each
from hamsi.experiments.data import Split
from hamsi.experiments.records import Checkpoint, Design, Metric, Status, Trial, TrialKey
from hamsi.experiments.task import Task
from hamsi.training.loop import DivergenceError

# A fit can stop only between epochs, so it may run a little over.
NOTED_OVERRUN = 1.25


@dataclass(frozen=True)
class Conditions:
    """What all contenders share on one split: its rows and main metric, and their limits."""

    split: Split
    metric: Metric
    design: Design
    threads: int

    def run(self, key: TrialKey, contender: Contender, chosen: Mapping[str, object]) -> Trial:
        """Fit a contender with the settings `chosen` from its grid. Only Ctrl-C is raised."""
        points: list[Checkpoint] = []
        status, notes = Status.FINISHED, []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                self._fit(key, contender, chosen, points)
            except DivergenceError as error:
                status, notes = Status.DIVERGED, [str(error)]
            except TimeoutError as error:
                status, notes = Status.OUT_OF_TIME, [str(error)]
            except Exception as error:
                status, notes = Status.FAILED, [f"{type(error).__name__}: {error}"]
        notes += dict.fromkeys(str(warning.message) for warning in caught)
        allowed = self.design.budget.seconds or math.inf
        if points and points[-1].seconds >= NOTED_OVERRUN * allowed:
            notes.append(f"ran over the budget of {allowed:g} s")
        return Trial(*key, status, tuple(points), spell_each(chosen), "; ".join(notes))

    def _fit(
        self,
        key: TrialKey,
        contender: Contender,
        chosen: Mapping[str, object],
        points: list[Checkpoint],
    ) -> None:
        """Add the checkpoints that have the main score to `points`, even if an error follows."""
        design, budget, is_final = self.design, self.design.budget, key.stage == "final"
        new_task = partial(Task, self.split, self.split.new_scorer(), key.seed, self.threads)
        if is_final and design.warm_up:
            with suppress(TimeoutError):  # The timed fit may be quicker, now that it is warm.
                contender.fit(new_task(replace(budget, epochs=design.warm_up), None), chosen)
        spacing = design.spacing if is_final and not contender.restarts else None
        limits = sorted({min(epochs, budget.epochs or epochs) for epochs in contender.restarts})
        for each in [replace(budget, epochs=epochs) for epochs in limits] or [budget]:
            task = new_task(each, spacing)
            try:
                if (model := contender.fit(task, chosen)) is None:
                    raise TypeError("the contender returned None, and not a fitted model")
                task._finish(model)
            finally:
                points += [point for point in task.checkpoints if self.metric.name in point.scores]
            if self.metric.name not in task.checkpoints[-1].scores:
                needed = self.split.requirement
                raise TypeError(f"its {self.metric.label} cannot be measured without {needed}")
            if points[-1].seconds >= (budget.seconds or math.inf):
                break
