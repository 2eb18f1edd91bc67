"""What all estimators share: their training settings, and the way through the loop."""

import copy
import math
import re
import time
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from numbers import Real
from typing import Any, ClassVar, Generic, Literal, Self

import numpy as np

from hamsi._checks import check_choice, check_count, check_number
from hamsi._types import PathLike, Vector
from hamsi.distributed import ProcessGroup, joined
from hamsi.io.contents import Contents, from_json
from hamsi.solvers.interface import Plan, Run, Solver
from hamsi.solvers.settings import default_epochs_for
from hamsi.training.checkpoints import Checkpoint
from hamsi.training.early_stopping import EarlyStopping
from hamsi.training.history import Record
from hamsi.training.job import Callback, Callbacks, EpochEnd, Job, Seed
from hamsi.training.loop import Limits, Loop, Outcome, Validation
from hamsi.training.problem import NO_SHARE, HeldOut, Parameters, Problem
from hamsi.training.progress import Progress
from hamsi.training.report import Report, StopReason
from hamsi.training.settings import decode_setting, encode_setting, settings_of


class _UnaskedFraction(float):
    """A fraction that the caller did not ask for, and so may be dropped if it cannot be had."""


DEFAULT_VALIDATION_FRACTION = 0.1
AUTO_FRACTION = _UnaskedFraction(DEFAULT_VALIDATION_FRACTION)
MAX_EPOCHS = 10_000  # for solvers that need no horizon, so that a default fit always ends
_WARM_START = "the fit that they warm-start from"


class Estimator(Generic[Parameters]):
    """The base of every estimator. Subclasses build a `Problem` and call `_train`.

    It loads scikit-learn only to complain. Public estimators also derive from `BaseEstimator`.
    """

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
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.parameters_

    @property
    def _used_data(self) -> Mapping[str, str]:
        return self.report_.used_data if hasattr(self, "report_") else {}

    def _restore(self, contents: Contents) -> Parameters:
        raise NotImplementedError

    def _to_contents(self, parameters: Contents) -> Contents:
        facts = {
            "estimator": next(
                c.__name__ for c in type(self).__mro__ if c.__module__.startswith("hamsi.")
            ),
            "settings": {name: encode_setting(v) for name, v in settings_of(self).items()},
            "report": asdict(self.report_) if hasattr(self, "report_") else None,
            "parameters": parameters.facts,
        }
        return Contents(facts, parameters.arrays)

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

    def _check_shareable(self) -> None:
        """Refuse a solver that several processes cannot run together."""

    @contextmanager
    def _job(
        self,
        callbacks: Callbacks,
        comm: Any,
        checkpoint: Checkpoint | PathLike | None,
        outer_settings: Mapping[str, Any] | None = None,
    ) -> Iterator[Job]:
        """The block that a fit runs in."""
        with joined(comm) as cluster, self._unchanged_on_failure():
            self._check_training_settings()
            if comm is not None:
                self._check_shareable()
            job = Job.of(self, cluster, callbacks, checkpoint, outer_settings)
            if self.warm_start:
                cluster.agree(_WARM_START, "one" if hasattr(self, "parameters_") else "none")
            yield job

    def _validation_request(
        self, validation: Any, x_val: Any, y_val: Any, cluster: ProcessGroup, rows: int = 0
    ) -> Any:
        """What to validate on: data, `NO_SHARE`, a fraction, a splitter, or None."""
        if x_val is None and y_val is not None:
            raise ValueError("y_val was given without X_val")
        if x_val is not None:
            if validation is not None:
                raise ValueError("give either validation or X_val and y_val, not both")
            validation = x_val if y_val is None else (x_val, y_val)
        if cluster.size > 1:
            validation = _agreed_validation(validation, cluster)
        auto = self.early_stopping == "auto"
        wanted = rows >= self._rows_for_early_stopping if auto else self.early_stopping
        if validation is None and wanted:
            return AUTO_FRACTION if auto else DEFAULT_VALIDATION_FRACTION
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

    def _train(self, problem: Problem[Parameters], job: Job) -> None:
        """Run the loop, and keep its result even if Ctrl-C ended it."""
        loop = self._loop(problem, job)
        setup_seconds = time.perf_counter() - job.began
        with job.cluster.stopping_together():
            outcome = loop.train()
            del loop  # The solver's memory is free before the model takes its own.
            self._keep(outcome, problem, job, setup_seconds)
        _announce_trouble(outcome)

    def _keep(
        self, outcome: Outcome, problem: Problem[Parameters], job: Job, setup_seconds: float
    ) -> None:
        held_out, rule, cluster = problem.held_out, self._rule(problem.held_out), job.cluster
        chose = {held_out.fingerprint: "validation"} if held_out and rule else {}
        used = cluster.fold(chose | dict.fromkeys(problem.fingerprints, "training"), dict.__or__)
        notes = {"Processes": str(cluster.size)} if cluster.size > 1 else {}
        if job.checkpoints and job.checkpoints.resumed_after:
            notes["Resumed"] = f"from a checkpoint after epoch {job.checkpoints.resumed_after}"
        inherited = dict(self._used_data) if problem.warm else {}
        self.parameters_ = problem.parameters_at(_whole(outcome.delivered.x, problem, cluster))
        self.report_ = Report(
            solver=_describe(problem.solver),
            metric=problem.metric,
            history=outcome.history,
            stop_reason=outcome.stop_reason,
            delivered_epoch=outcome.delivered.epoch,
            rule=rule,
            validation_data=held_out.description if held_out else None,
            setup_seconds=setup_seconds,
            used_data=inherited | used,
            notes={**problem.notes, **notes},
        )

    def _loop(self, problem: Problem[Parameters], job: Job) -> Loop:
        solver, held_out, cluster = problem.solver, problem.held_out, job.cluster
        max_epochs = self.max_epochs or default_epochs_for(solver) or MAX_EPOCHS
        run = solver.start(problem.objective, _start(problem, cluster), Plan(max_epochs, job.seed))
        seconds = (self.time_limit or math.inf) - (time.perf_counter() - job.began)
        loop = Loop(
            problem.objective,
            run,
            Limits(max_epochs, seconds, check_number("tol", problem.tol)),
            Validation(held_out.error, self._rule(held_out), problem.warm) if held_out else None,
            self._adapted_callbacks(problem, job, run),
            Progress(
                self.verbose if cluster.leads else False,
                problem.metric,
                None if max_epochs == MAX_EPOCHS else max_epochs,
            ),
            cluster,
        )
        if job.checkpoints:
            inputs = {
                "data": problem.digest,
                "solver settings": _solver_settings(solver),
                "weights to start from": _checksum(run.x) if problem.warm else "",
            }
            job.checkpoints.attach(loop, inputs, job.seed, job.team.parts)
        return loop

    def _adapted_callbacks(
        self, problem: Problem[Parameters], job: Job, run: Run
    ) -> list[Callable[[Record], bool | None]]:
        gathered: Vector | None = None

        def gather(_: Record) -> None:
            """All processes must join in, though perhaps only one will ask for the model."""
            nonlocal gathered
            gathered = problem.gather(run.x)

        def model_now() -> Any:
            return self._copy_with(problem.parameters_at(run.x if gathered is None else gathered))

        def adapt(callback: Callback) -> Callable[[Record], bool | None]:
            return lambda record: callback(EpochEnd(**vars(record), model=model_now))

        adapted = [adapt(callback) for callback in job.callbacks]
        return [gather, *adapted] if job.cluster.size > 1 and job.cluster.any(adapted) else adapted


def _agreed_validation(validation: Any, cluster: ProcessGroup) -> Any:
    kind = "data"
    if validation is None or isinstance(validation, Real):
        kind = str(validation)
    elif hasattr(validation, "get_n_splits"):
        kind = type(validation).__name__
    if cluster.any(kind == "data") and validation is None:
        kind, validation = "data", NO_SHARE
    cluster.agree("their validation", kind)
    return validation


def _start(problem: Problem[Any], cluster: ProcessGroup) -> Vector:
    x = problem.start()
    if problem.warm and cluster.size > 1:
        cluster.agree(_WARM_START, f"weights with the checksum {_checksum(problem.replicated(x))}")
    return x


def _whole(x: Vector, problem: Problem[Any], cluster: ProcessGroup) -> Vector:
    """The point that all processes deliver, with the same bits in each."""
    if cluster.size == 1:
        return x
    gathered = problem.gather(x)
    if len(set(cluster.allgather(_checksum(problem.replicated(x))))) == 1:
        return gathered
    warnings.warn(
        "the processes' copies of the weights drifted apart, so all take those of process 0; "
        "a solver must make the same steps in each",
        RuntimeWarning,
        stacklevel=1,
    )
    return cluster.broadcast(gathered)


def _checksum(x: Vector) -> str:
    return f"{zlib.crc32(np.ascontiguousarray(x).data):08x}"


def _describe(solver: Solver) -> str:
    return repr(solver) if is_dataclass(solver) else type(solver).__name__


def _solver_settings(solver: Solver) -> str:
    """Without what is no setting: a NumPy number's type, or an object's address."""
    with np.printoptions(legacy="1.25"):
        return re.sub(r" at 0x[0-9a-f]+", "", _describe(solver))


def _announce_trouble(outcome: Outcome) -> None:
    if outcome.stop_reason is StopReason.INTERRUPTED:
        raise KeyboardInterrupt
    if outcome.stop_reason is StopReason.DIVERGED:
        message = f"training diverged; epoch {outcome.delivered.epoch} was the best before that"
    elif outcome.stop_reason is StopReason.TIME_LIMIT and not outcome.history:
        message = "time_limit ran out before the first epoch ended, so the model is untrained"
    else:
        return
    from sklearn.exceptions import ConvergenceWarning

    warnings.warn(message, ConvergenceWarning, stacklevel=4)
