"""The things that race: our estimators, scikit-learn's, and functions that wrap other libraries."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, is_dataclass, replace
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler

from hamsi._checks import check_choice, check_count
from hamsi.estimator import Estimator
from hamsi.experiments.records import ContenderFacts
from hamsi.experiments.task import Task
from hamsi.solvers.settings import resolve_solver
from hamsi.training.job import EpochEnd
from hamsi.training.loop import DivergenceError
from hamsi.training.report import StopReason

SOLVER_PREFIX = "solver__"


@dataclass(frozen=True)
class Contender:
    """A way to fit a model, with its settings.

    Attributes:
        method: An estimator, or a function `fit(task, **settings)`: see `Task`. A solver of your
            own races as an estimator's `solver`.
        settings: For `set_params`, or for the function. `solver__step` is the solver's `step`.
        grid: Values to try for each of some settings. For each seed, the candidate that scores
            best on validation data goes on to be tested.
        restarts: Epoch limits. Each point of the curve is then a whole fit, timed from zero. This
            suits a library without callbacks, and a schedule that depends on its horizon.
    """

    method: Any
    _: KW_ONLY
    settings: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    restarts: Sequence[int] = ()

    def __post_init__(self) -> None:
        if isinstance(self.method, type) or not (self._is_estimator or callable(self.method)):
            raise TypeError(
                "a contender is an estimator, such as MatrixFactorization(solver=...), or a "
                f"function of a Task, not {spell(self.method)}"
            )
        for epochs in self.restarts:
            check_count("each of restarts", epochs)
        if list(self.restarts) != sorted(set(self.restarts)):
            raise ValueError(f"restarts must ascend, but they are {list(self.restarts)}")
        for name, values in self.grid.items():
            if isinstance(values, str) or not isinstance(values, Iterable) or not len(values):
                raise ValueError(f"the grid's {name} must be a list of values, not {values!r}")
        self._configured({name: values[0] for name, values in self.grid.items()})

    def facts(self, name: str) -> ContenderFacts:
        """What results say about this contender."""
        method, settings = self.method, self.settings
        if self._is_estimator:
            method, settings = type(method), self._configured({}).get_params(deep=False)
        return ContenderFacts(
            name,
            spell(method),
            spell_each(settings),
            spell_each({key: list(values) for key, values in self.grid.items()}),
            tuple(int(epochs) for epochs in self.restarts),
        )

    def candidates(self, most: int) -> list[dict[str, Any]]:
        """The grid's points, or a fixed sample of `most` of them."""
        grid = {name: list(values) for name, values in self.grid.items()}
        if len(ParameterGrid(grid)) <= most:
            return list(ParameterGrid(grid))
        return list(ParameterSampler(grid, most, random_state=0))

    def fit(self, task: Task, chosen: Mapping[str, Any]) -> Any:
        """Fit a new model, with the settings `chosen` from the grid."""
        with task.paused():
            method = self._configured(chosen)
            if self._is_estimator:
                method.set_params(**_settings_from(task, method))
        if not self._is_estimator:
            return method(task)
        weights = {} if task.weights is None else {"sample_weight": task.weights}
        if not _is_ours(method):
            return method.fit(task.X, task.y, **weights)

        def watch(end: EpochEnd) -> None:
            task.epoch_done(end.epoch, end.model, passes=end.passes)

        model = method.fit(task.X, task.y, callbacks=watch, **weights)
        if model.report_.stop_reason is StopReason.DIVERGED:
            raise DivergenceError("the objective is no longer finite")
        return model

    @property
    def _is_estimator(self) -> bool:
        return hasattr(self.method, "get_params") and hasattr(self.method, "fit")

    def _configured(self, chosen: Mapping[str, Any]) -> Any:
        settings = {**self.settings, **chosen}
        if not self._is_estimator:
            return _bind(self.method, settings)
        estimator = clone(self.method)
        nested = [key for key in settings if key.startswith(SOLVER_PREFIX)]
        if not (nested and _is_ours(estimator)):
            return estimator.set_params(**settings)
        of_solver = {key.removeprefix(SOLVER_PREFIX): settings.pop(key) for key in nested}
        solver = resolve_solver(estimator.set_params(**settings).solver)
        return estimator.set_params(solver=_changed(solver, of_solver))


def _is_ours(estimator: object) -> bool:
    return isinstance(estimator, Estimator)


def _bind(function: Callable[..., Any], settings: Mapping[str, Any]) -> Callable[[Task], Any]:
    try:
        inspect.signature(function).bind(None, **settings)
    except TypeError as error:
        raise TypeError(f"{spell(function)}(task, **settings): {error}") from None
    return partial(function, **settings)


def _changed(solver: Any, settings: Mapping[str, Any]) -> Any:
    if not is_dataclass(solver) or isinstance(solver, type):
        raise TypeError(f"{SOLVER_PREFIX} settings need a solver that is a dataclass")
    for name in settings:
        check_choice("a setting of the solver", name, [each.name for each in fields(solver)])
    return replace(solver, **settings)


def _settings_from(task: Task, estimator: Any) -> dict[str, Any]:
    """The task's seed and limits. An estimator keeps its own `n_jobs`, and any tighter limit."""
    own = estimator.get_params(deep=False)
    settings: dict[str, Any] = {
        "random_state": task.seed,
        "n_jobs": own.get("n_jobs") or task.threads,
    }
    if isinstance(estimator, Estimator):
        limits = {"max_epochs": task.budget.epochs, "time_limit": task.budget.seconds}
        settings |= {name: min(own[name] or most, most) for name, most in limits.items() if most}
        settings["verbose"] = bool(own["verbose"])
    elif task.budget.epochs:
        settings["max_iter"] = task.budget.epochs
    return {name: value for name, value in settings.items() if name in own}


def spell(value: Any) -> str:
    """Like `repr`, but the same in every process, so that results can be resumed."""
    if inspect.isroutine(value) or isinstance(value, type):
        return str(value.__qualname__)
    if repr(value) == object.__repr__(value):
        public = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
        arguments = ", ".join(f"{name}={setting!r}" for name, setting in public.items())
        return _without_addresses(f"{type(value).__name__}({arguments})")
    return _without_addresses(repr(value))


def spell_each(settings: Mapping[str, Any]) -> dict[str, str]:
    """Spell each value."""
    return {name: spell(value) for name, value in settings.items()}


def _without_addresses(text: str) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)
