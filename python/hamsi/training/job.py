"""The circumstances of one fit: its limits, seed, threads, processes, callbacks and checkpoints."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from hamsi._checks import check_number
from hamsi._native import core
from hamsi._types import Data
from hamsi.data.splits import STREAM, Fraction
from hamsi.distributed import ProcessGroup
from hamsi.training.checkpoints import CheckpointFiles
from hamsi.training.early_stopping import EarlyStopping
from hamsi.training.history import Record
from hamsi.training.hold_out import Given, Request, Role, Splitter
from hamsi.training.settings import LoopSettings

DEFAULT_VALIDATION = 0.1


@dataclass(frozen=True, kw_only=True)
class EpochEnd(Record):
    """What a callback receives: an epoch's record, and `model()` for a copy as it now stands.

    The clock is stopped during callbacks. `model` works only until the callback returns.
    """

    model: Callable[[], Any] = field(repr=False)


Callback = Callable[[EpochEnd], bool | None]
Callbacks = Callback | Iterable[Callback] | None


@dataclass(frozen=True)
class Job:
    """What one call of `fit` has to work with, beside its data. It is the same in every process.

    Attributes:
        settings: The estimator's settings for the training loop.
        seed: The seed of every random choice.
        team: This process's threads.
        group: The processes that share the fit.
        warm: Whether the fit starts from an earlier one.
        has_callbacks: Whether any process has callbacks.
        began: When `fit` was called, by `time.perf_counter`.
    """

    settings: LoopSettings
    seed: int
    team: core.Team
    group: ProcessGroup
    warm: bool = False
    verbose: bool | None = False
    callbacks: Sequence[Callback] = ()
    has_callbacks: bool = False
    checkpoints: CheckpointFiles | None = None
    began: float = 0.0

    @property
    def seconds_left(self) -> float:
        """What remains of the time limit."""
        return (self.settings.time_limit or math.inf) - (time.perf_counter() - self.began)

    @property
    def rule(self) -> EarlyStopping | None:
        """The early-stopping rule that applies if there is validation data."""
        chosen = self.settings.early_stopping
        if isinstance(chosen, EarlyStopping):
            return chosen
        return self.settings._default_rule if chosen else None

    @property
    def validation_role(self) -> Role:
        """The role of the validation data. Without a rule, the model learns nothing from it."""
        return Role.VALIDATION if self.rule else Role.TEST

    @property
    def stream(self) -> int:
        """The stream of random numbers that held-out rows are drawn from."""
        return self.checkpoints.stream if self.checkpoints else STREAM

    def fraction(self, size: float, fewest: int = 1) -> Fraction:
        """Return a request for a fraction of the rows, drawn by this fit's seed."""
        return Fraction(size, self.seed, fewest=fewest, stream=self.stream)

    def request(self, validation: Data, X_val: Data, y_val: Data) -> Request | float:
        """Read the arguments of `fit` that say what to validate on.

        A plain fraction stays a number, since how it is drawn depends on the kind of data.
        """
        if X_val is None and y_val is not None:
            raise ValueError("y_val was given without X_val")
        if X_val is not None and validation is not None:
            raise ValueError("give either validation or X_val and y_val, not both")
        if X_val is not None:
            validation = X_val if y_val is None else (X_val, y_val)

        is_splitter = hasattr(validation, "get_n_splits")
        is_data = not (validation is None or is_splitter or isinstance(validation, Real | Fraction))
        if self.group.any(is_data) and (is_data or validation is None):
            self.group.agree("their validation", "data")
            return Given(validation)
        kind = type(validation).__name__ if is_splitter else str(validation)
        self.group.agree("their validation", kind)
        if isinstance(validation, Real):
            return check_number("validation", validation, positive=True, below=1)
        if isinstance(validation, Fraction):
            return replace(validation, stream=self.stream)
        if validation is None and self.settings.early_stopping not in ("auto", False):
            return DEFAULT_VALIDATION
        request: Splitter | None = validation
        return request
