"""The early-stopping rule, and the best weights that it keeps."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from hamsi._checks import check_count, check_number
from hamsi._types import Vector


@dataclass(frozen=True)
class EarlyStopping:
    """Stop when the validation error no longer falls, and deliver the best epoch.

    The best epoch is delivered however training ends.

    Attributes:
        patience: How many checks in a row may fail to improve.
        every: Epochs between checks. The last epoch is always checked.
        min_delta: How far the error must fall to count as an improvement for `patience`.
    """

    patience: int = 5
    every: int = 1
    min_delta: float = 0.0

    def __post_init__(self) -> None:
        check_count("patience", self.patience)
        check_count("every", self.every)
        check_number("min_delta", self.min_delta)

    def __str__(self) -> str:
        interval = "every epoch" if self.every == 1 else f"every {self.every} epochs"
        margin = f", min_delta {self.min_delta:g}" if self.min_delta else ""
        return f"early stopping with patience {self.patience}, checked {interval}{margin}"


@dataclass(frozen=True)
class Snapshot:
    """The weights after some epoch."""

    epoch: int
    x: Vector


class BestKeeper:
    """Applies a rule to a series of validation errors."""

    def __init__(self, rule: EarlyStopping) -> None:
        self.rule = rule
        self.best: Snapshot | None = None
        self._best_error = math.inf
        self._error_to_beat = math.inf
        self._failures = 0

    @property
    def out_of_patience(self) -> bool:
        """Whether the rule says to stop."""
        return self._failures >= self.rule.patience

    def offer(self, epoch: int, x: Vector, error: float) -> None:
        """Take note of one check. NaN compares false, so it is never an improvement."""
        if self.best is None or error < self._best_error:
            self.best = Snapshot(epoch, x.copy())
            self._best_error = math.inf if math.isnan(error) else error
        if error < self._error_to_beat:
            self._error_to_beat = error - self.rule.min_delta
            self._failures = 0
        else:
            self._failures += 1

    def replay(self, checks: Iterable[tuple[int, float]], best_x: Vector) -> None:
        """Take note of earlier epochs and their errors, of which the best had these weights."""
        for epoch, error in checks:
            self.offer(epoch, best_x[:0], error)
        self.best = self.best and Snapshot(self.best.epoch, best_x)
