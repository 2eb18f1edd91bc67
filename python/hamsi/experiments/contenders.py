"""The things that race: our estimators, scikit-learn's, and functions that wrap other libraries."""

import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, is_dataclass, replace
from functools import partial

from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler

from hamsi._checks import check_choice, check_count
from hamsi.estimator import Estimator
from hamsi.experiments.data import Model
from hamsi.experiments.records import ContenderFacts
from hamsi.experiments.task import Task
from hamsi.solvers.names import resolve_solver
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
        settings: The arguments of `set_params` or of the function. `solver__step` names the
            solver's `step`.
        grid: Values to try for each of some settings. For each seed, the candidate that scores
            best on validation data goes on to be tested.
        restarts: Epoch limits. Each point of the curve is then a whole fit, timed from zero. This
            suits a library without callbacks, and a schedule that depends on its horizon.
    """

    method: Model
    _: KW_ONLY
    settings: Mapping[str, object] = field(default_factory=dict)
    grid: Mapping[str, Sequence[object]] = field(default_factory=dict)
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
        """Return what results say about this contender."""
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

    def candidates(self, most: int) -> list[dict[str, object]]:
        """Return the grid's points, or a fixed sample of `most` of them. No grid has no points."""
        grid = {name: list(values) for name, values in self.grid.items()}
        if len(ParameterGrid(grid)) <= most:
            return list(ParameterGrid(grid)) if grid else []
        return list(ParameterSampler(grid, most, random_state=0))

    def fit(self, task: Task, chosen: Mapping[str, object]) -> Model:
        """Return a new model, fitted with the settings `chosen` from the grid."""
        with task.paused():
            method = self._configured(chosen)
            if self._is_estimator:
                method.set_params(**_settings_from(task, method))
        if not self._is_estimator:
            return method(task)
        weights = {} if task.weights is None else {"sample_weight": task.weights}
        if not isinstance(self.method, Estimator):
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

    def _configured(self, chosen: Mapping[str, object]) -> Model:
        """Return a copy of the estimator, or the function, with all its settings applied."""
        settings = {**self.settings, **chosen}
        if not self._is_estimator:
            try:
                inspect.signature(self.method).bind(None, **settings)
            except TypeError as error:
                raise TypeError(f"{spell(self.method)}(task, **settings): {error}") from None
            return partial(self.method, **settings)
        estimator = clone(self.method)
        nested = [key for key in settings if key.startswith(SOLVER_PREFIX)]
        if not (nested and isinstance(self.method, Estimator) and hasattr(estimator, "solver")):
            return estimator.set_params(**settings)
        changes = {key.removeprefix(SOLVER_PREFIX): settings.pop(key) for key in nested}
        solver = resolve_solver(estimator.set_params(**settings).solver)
        if not is_dataclass(solver):
            raise TypeError(f"{SOLVER_PREFIX} settings need a solver that is a dataclass")
        for name in changes:
            check_choice("a setting of the solver", name, [each.name for each in fields(solver)])
        return estimator.set_params(solver=replace(solver, **changes))


def _settings_from(task: Task, estimator: Model) -> dict[str, object]:
    """Return the task's seed and limits. An estimator keeps its `n_jobs`, and any tighter limit."""
    own = estimator.get_params(deep=False)
    settings = {"random_state": task.seed, "n_jobs": own.get("n_jobs") or task.threads}
    if isinstance(estimator, Estimator):
        limits = {"max_epochs": task.budget.epochs, "time_limit": task.budget.seconds}
        settings |= {key: min(own.get(key) or most, most) for key, most in limits.items() if most}
        settings["verbose"] = bool(own.get("verbose"))
    elif task.budget.epochs:
        settings["max_iter"] = task.budget.epochs
    return {name: value for name, value in settings.items() if name in own}


def spell(value: object) -> str:
    """Return a `repr` that is the same in every process, so that results can be resumed."""
    if inspect.isroutine(value) or isinstance(value, type):
        return str(value.__qualname__)
    if (text := repr(value)) == object.__repr__(value):
        public = {k: v for k, v in getattr(value, "__dict__", {}).items() if not k.startswith("_")}
        arguments = ", ".join(f"{name}={setting!r}" for name, setting in public.items())
        text = f"{type(value).__name__}({arguments})"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def spell_each(settings: Mapping[str, object]) -> dict[str, str]:
    """Return the settings with each value spelled."""
    return {name: spell(value) for name, value in settings.items()}
