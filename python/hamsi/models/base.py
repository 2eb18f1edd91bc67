"""What all estimators share: their training settings, and the way through the loop."""

import copy
import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, is_dataclass
from numbers import Integral
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import check_random_state

from hamsi._checks import check_choice, check_count, check_number
from hamsi._files import PathLike
from hamsi.solvers.face import Plan, Solver
from hamsi.solvers.objective import Objective, Vector
from hamsi.solvers.settings import default_epochs_for
from hamsi.storage import files
from hamsi.storage.contents import Contents, from_json
from hamsi.storage.settings import decode_setting, encode_setting
from hamsi.training.early_stopping import EarlyStopping
from hamsi.training.history import Record
from hamsi.training.loop import Limits, Loop, Outcome, Validation
from hamsi.training.progress import Progress
from hamsi.training.report import Report, StopReason

Parameters = TypeVar("Parameters")
Seed = int | np.random.RandomState | None


class _UnaskedFraction(float):
    """A fraction that the caller did not ask for, and so may be dropped if it cannot be had."""


DEFAULT_VALIDATION_FRACTION = 0.1
AUTO_FRACTION = _UnaskedFraction(DEFAULT_VALIDATION_FRACTION)
MAX_EPOCHS = 10_000  # for solvers that need no horizon, so that a default fit always ends


@dataclass(frozen=True, kw_only=True)
class EpochEnd(Record):
    """What a callback receives: an epoch's record, and `model()` for a copy as it now stands.

    The clock is stopped during callbacks. `model` works only until the callback returns.
    """

    model: Callable[[], Any] = field(repr=False)


Callback = Callable[[EpochEnd], bool | None]


@dataclass(frozen=True)
class HeldOut:
    """Validation data: a description for the report, the error on it at x, and its hash."""

    description: str
    error: Callable[[Vector], float]
    fingerprint: str


@dataclass(frozen=True)
class Problem(Generic[Parameters]):
    """What an estimator hands to the loop.

    Attributes:
        start: Makes the first point, so that nothing holds it once the solver has its copy.
        parameters_at: Gives the fitted parameters for a point.
        warm: Whether the first point comes from an earlier fit.
        fingerprints: Of the data that was given to fit, and of the part of it that is trained on.
        notes: Labelled lines for the report.
    """

    objective: Objective
    solver: Solver
    tol: float
    start: Callable[[], Vector]
    parameters_at: Callable[[Vector], Parameters]
    metric: str
    held_out: HeldOut | None
    warm: bool
    fingerprints: Iterable[str]
    notes: Mapping[str, str] = field(default_factory=dict)


class Estimator(BaseEstimator, Generic[Parameters]):  # type: ignore[misc]
    """The base of every estimator. Subclasses build a `Problem` and call `_train`."""

    solver: str | Solver
    max_epochs: int | None
    time_limit: float | None
    early_stopping: EarlyStopping | bool | Literal["auto"]
    warm_start: bool
    n_jobs: int | None
    random_state: Seed
    verbose: bool | None

    # With this many rows, early_stopping="auto" holds out some of them.
    _rows_for_early_stopping: ClassVar[float] = math.inf
    _default_rule: ClassVar[EarlyStopping] = EarlyStopping()

    parameters_: Parameters
    report_: Report

    @property
    def _fitted(self) -> Parameters:
        if not hasattr(self, "parameters_"):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.parameters_

    @property
    def _used_data(self) -> Mapping[str, str]:
        return self.report_.used_data if hasattr(self, "report_") else {}

    def _restore(self, contents: Contents) -> Parameters:
        raise NotImplementedError

    def _write(self, path: PathLike, parameters: Contents) -> None:
        facts = {
            "estimator": next(
                c.__name__ for c in type(self).__mro__ if c.__module__.startswith("hamsi.")
            ),
            "settings": {
                name: encode_setting(v) for name, v in self.get_params(deep=False).items()
            },
            "report": asdict(self.report_) if hasattr(self, "report_") else None,
            "parameters": parameters.facts,
        }
        files.write(path, Contents(facts, parameters.arrays))

    @classmethod
    def _from_contents(cls, contents: Contents) -> Self:
        facts = contents.facts
        model = cls(**{name: decode_setting(value) for name, value in facts["settings"].items()})
        model.parameters_ = model._restore(Contents(facts["parameters"], contents.arrays))
        if facts["report"] is not None:
            model.report_ = from_json(Report, facts["report"])
        return model

    def _check_training_settings(self) -> None:
        if self.max_epochs is not None:
            check_count("max_epochs", self.max_epochs)
        if self.time_limit is not None:
            check_number("time_limit", self.time_limit, positive=True)
        check_choice("warm_start", self.warm_start, (True, False))
        if not isinstance(self.early_stopping, EarlyStopping):
            name = "early_stopping, unless it is an EarlyStopping,"
            check_choice(name, self.early_stopping, ("auto", True, False))

    def _draw_seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return check_count("random_state", self.random_state, 0, 2**64 - 1)
        return int(check_random_state(self.random_state).randint(2**31))

    def _validation_request(self, validation: Any, x_val: Any, y_val: Any, rows: int = 0) -> Any:
        """What to validate on: data, a fraction, a splitter, or None."""
        if x_val is None and y_val is not None:
            raise ValueError("y_val was given without X_val")
        if x_val is not None:
            if validation is not None:
                raise ValueError("give either validation or X_val and y_val, not both")
            return x_val if y_val is None else (x_val, y_val)
        wanted = (
            rows >= self._rows_for_early_stopping
            if self.early_stopping == "auto"
            else self.early_stopping
        )
        if validation is None and wanted:
            return AUTO_FRACTION if self.early_stopping == "auto" else DEFAULT_VALIDATION_FRACTION
        return validation

    def _rule(self, held_out: HeldOut | None) -> EarlyStopping | None:
        if held_out is None or not self.early_stopping:
            return None
        return (
            self.early_stopping
            if isinstance(self.early_stopping, EarlyStopping)
            else self._default_rule
        )

    @contextmanager
    def _unchanged_on_failure(self) -> Iterator[None]:
        """Keeps a failed fit from leaving an earlier fit's weights beside the new data's labels."""
        before = dict(vars(self))
        try:
            yield
        finally:
            if vars(self).get("parameters_") is before.get("parameters_"):
                self.__dict__ = before

    def _copy_with(self, parameters: Parameters) -> Self:
        model = copy.copy(self)
        if hasattr(model, "report_"):
            del model.report_
        model.parameters_ = parameters
        return model

    def _report_for_testing(self, fingerprint: str) -> Report:
        if not hasattr(self, "report_"):
            raise ValueError("this model did not come from fit, so it has no report; use score()")
        if role := self.report_.used_data.get(fingerprint):
            raise ValueError(
                f"this is the {role} data, which helped to choose the model and so cannot test it; "
                f"report_ has the {role} error, and score() scores any data"
            )
        return self.report_

    def _train(
        self,
        problem: Problem[Parameters],
        callbacks: Callback | Iterable[Callback] | None,
        seed: int,
        began: float,
    ) -> None:
        """Run the loop, and keep its result even if Ctrl-C ended it."""
        solver = problem.solver
        max_epochs = self.max_epochs or default_epochs_for(solver) or MAX_EPOCHS
        run = solver.start(problem.objective, problem.start(), Plan(max_epochs, seed))
        rule = self._rule(problem.held_out)

        def adapt(callback: Callback) -> Callable[[Record], bool | None]:
            return lambda record: callback(EpochEnd(**vars(record), model=model_now))

        def model_now() -> Any:
            return self._copy_with(problem.parameters_at(run.x))

        listed = [callbacks] if callable(callbacks) else list(callbacks or ())
        setup_seconds = time.perf_counter() - began
        outcome = Loop(
            problem.objective,
            run,
            Limits(
                max_epochs,
                (self.time_limit or math.inf) - setup_seconds,
                check_number("tol", problem.tol),
            ),
            Validation(problem.held_out.error, rule, problem.warm) if problem.held_out else None,
            [adapt(callback) for callback in listed],
            Progress(
                self.verbose, problem.metric, None if max_epochs == MAX_EPOCHS else max_epochs
            ),
        ).train()

        inherited = dict(self._used_data) if problem.warm else {}
        chose = {problem.held_out.fingerprint: "validation"} if problem.held_out and rule else {}
        self.parameters_ = problem.parameters_at(outcome.delivered.x)
        self.report_ = Report(
            solver=repr(solver) if is_dataclass(solver) else type(solver).__name__,
            metric=problem.metric,
            history=outcome.history,
            stop_reason=outcome.stop_reason,
            delivered_epoch=outcome.delivered.epoch,
            rule=rule,
            validation_data=problem.held_out.description if problem.held_out else None,
            setup_seconds=setup_seconds,
            used_data=inherited | chose | dict.fromkeys(problem.fingerprints, "training"),
            notes=dict(problem.notes),
        )
        _announce_trouble(outcome)


def _announce_trouble(outcome: Outcome) -> None:
    if outcome.stop_reason is StopReason.INTERRUPTED:
        raise KeyboardInterrupt
    if outcome.stop_reason is StopReason.DIVERGED:
        message = f"training diverged; epoch {outcome.delivered.epoch} was the best before that"
    elif outcome.stop_reason is StopReason.TIME_LIMIT and not outcome.history:
        message = "time_limit ran out before the first epoch ended, so the model is untrained"
    else:
        return
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
