"""`train`, which takes any estimator's problem through the loop, and reports on it."""

import re
import time
import warnings
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Generic, TypeVar

import numpy as np

from hamsi._types import Vector
from hamsi.errors import Setting, SettingTimeout
from hamsi.solvers import Needs, Objective, Plan, Run, Solver
from hamsi.solvers.objective import ModelObjective, Parameters
from hamsi.training.history import Record
from hamsi.training.job import Callback, EpochEnd, Job
from hamsi.training.loop import Limits, Loop, Outcome, Validation
from hamsi.training.progress import Progress
from hamsi.training.report import Report, StopReason

Model = TypeVar("Model")

MAX_EPOCHS = 10_000  # A solver that runs to convergence gets this many, so that every fit ends.
WARM_START = "the fit that they warm-start from"


@dataclass(frozen=True, kw_only=True)
class Problem(Generic[Parameters]):
    """An objective and a solver, with all else that the loop needs of an estimator.

    Attributes:
        tol: The estimator's tolerance, which applies unless the caller has set one.
        start: Makes the first point, so that nothing holds it once the solver has its copy.
        metric: What the training and validation errors measure.
        validation_error: Gives the error on the validation data at a point, if there is such data.
        notes: Labelled lines for the report.
    """

    objective: ModelObjective[Parameters]
    solver: Solver
    tol: float
    start: Callable[[], Vector]
    metric: str
    validation_error: Callable[[Vector], float] | None = None
    notes: Mapping[str, str] = field(default_factory=dict)


def train(
    problem: Problem[Parameters],
    job: Job,
    make_model: Callable[[Parameters], Model],
    validation_data: str | None = None,
) -> tuple[Model, Report]:
    """Run the loop, and return the model that it delivers, even if Ctrl-C ended it.

    Args:
        problem: What to minimize, and how.
        job: The fit's limits, processes, callbacks and checkpoints.
        make_model: Builds a fitted estimator. All processes call it together.
        validation_data: A description of that data, for the report.

    Raises:
        TimeoutError: If the time ran out before the first epoch ended.
    """
    problem.objective.make_model = make_model  # A solver written in Python may ask for a model.

    def model_at(x: Vector) -> Model:
        return make_model(problem.objective.parameters(x))

    loop = _loop(problem, job, model_at)
    setup_seconds = time.perf_counter() - job.began
    with job.group.stopping_together():
        outcome = loop.train()
        del loop  # The solver's memory is free before the model takes its own.
        _refuse_untrained(outcome)
        model = model_at(_gathered(outcome.delivered.x, problem.objective, job))
    notes = {"Processes": str(job.group.size)} if job.group.size > 1 else {}
    if job.checkpoints and job.checkpoints.resumed_after:
        notes["Resumed"] = f"from a checkpoint after epoch {job.checkpoints.resumed_after}"
    return model, Report(
        solver=_describe(problem.solver),
        metric=problem.metric,
        history=outcome.history,
        stop_reason=outcome.stop_reason,
        delivered_epoch=outcome.delivered.epoch,
        rule=job.rule if problem.validation_error else None,
        validation_data=validation_data,
        setup_seconds=setup_seconds,
        notes={**problem.notes, **notes},
    )


def _loop(problem: Problem[Parameters], job: Job, model_at: Callable[[Vector], object]) -> Loop:
    objective, solver, group = problem.objective, problem.solver, job.group
    max_epochs = job.settings.max_epochs or Needs.of(solver).default_epochs
    plan = Plan(max_epochs or MAX_EPOCHS, job.seed)
    run = solver.start(objective, _start(problem, job), plan)
    tol = problem.tol if job.settings.tol is None else job.settings.tol
    error = problem.validation_error
    loop = Loop(
        objective,
        run,
        Limits(plan.max_epochs, job.seconds_left, tol),
        Validation(error, job.rule, check_start=job.warm) if error else None,
        _callbacks(job, objective, run, model_at),
        Progress(job.verbose if group.is_root else False, problem.metric, max_epochs),
        group,
    )
    if job.checkpoints:
        # The type of a NumPy number and the address of an object are not settings.
        with np.printoptions(legacy="1.25"):
            settings = re.sub(r" at 0x[0-9a-f]+", "", _describe(solver))
        start = _checksum(run.x) if job.warm else ""
        inputs = {"solver settings": settings, "weights to start from": start}
        job.checkpoints.attach(loop, inputs, job.seed, job.team.parts)
    return loop


def _start(problem: Problem[Parameters], job: Job) -> Vector:
    x = problem.start()
    if job.warm and job.group.size > 1:
        checksum = _checksum(problem.objective.replicated(x))
        job.group.agree(WARM_START, f"weights with the checksum {checksum}")
    return x


def _callbacks(
    job: Job, objective: Objective, run: Run, model_at: Callable[[Vector], object]
) -> list[Callable[[Record], bool | None]]:
    """Return the caller's callbacks as the loop calls them, each with a way to the model."""
    shared: object = None

    def gather(_: Record) -> None:
        """Build the model in all processes together, though perhaps only one will ask for it."""
        nonlocal shared
        shared = model_at(objective.gather(run.x))

    def adapt(callback: Callback) -> Callable[[Record], bool | None]:
        return lambda end: callback(EpochEnd(**vars(end), model=lambda: shared or model_at(run.x)))

    adapted = [adapt(callback) for callback in job.callbacks]
    return [gather, *adapted] if job.has_callbacks and job.group.size > 1 else adapted


def _refuse_untrained(outcome: Outcome) -> None:
    """Raise if the fit ended before it learned anything, so that it replaces no good model."""
    if any(record.epoch for record in outcome.history):
        return
    if outcome.stop_reason is StopReason.INTERRUPTED:
        raise KeyboardInterrupt
    if outcome.stop_reason is StopReason.TIME_LIMIT:
        problem = " ran out before the first epoch ended, so nothing was learned; allow more time"
        raise SettingTimeout(Setting("time_limit"), problem)


def _gathered(x: Vector, objective: Objective, job: Job) -> Vector:
    """Return the point that all processes deliver, with the same bits in each."""
    if job.group.size == 1:
        return x
    whole = objective.gather(x)
    if len(set(job.group.allgather(_checksum(objective.replicated(x))))) == 1:
        return whole
    warnings.warn(
        "the processes' copies of the weights drifted apart, so all take those of process 0; "
        "a solver must make the same steps in each",
        RuntimeWarning,
        stacklevel=1,
    )
    return job.group.broadcast(whole)


def _checksum(x: Vector) -> str:
    return f"{zlib.crc32(np.ascontiguousarray(x).data):08x}"


def _describe(solver: Solver) -> str:
    return repr(solver) if is_dataclass(solver) else type(solver).__name__
