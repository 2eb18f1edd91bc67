"""What all estimators share: their settings, their fitted state, and saving and loading."""

import inspect
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias

import numpy as np

from hamsi._checks import check_choice, check_count
from hamsi._native import LEVEL
from hamsi._types import PathLike
from hamsi._version import __version__
from hamsi.distributed import ProcessGroup, joined
from hamsi.io import model_files
from hamsi.io.contents import Contents, from_json
from hamsi.solvers.objective import Parameters
from hamsi.training.checkpoints import Checkpoint, CheckpointFiles
from hamsi.training.job import Callbacks, Job
from hamsi.training.report import Report, StopReason
from hamsi.training.settings import LoopSettings, check_loop_settings
from hamsi.training.stored_settings import decode_setting, encode_setting
from hamsi.training.train import WARM_START

Seed: TypeAlias = "int | np.random.RandomState | None"  # Only some fits load `np.random`.


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(ABC, Generic[Parameters]):
    """The base of every estimator. A subclass is a dataclass whose fields are its settings.

    A fit builds a fitted copy and adopts it at the end, so one that fails changes nothing.

    Attributes:
        n_jobs: Threads. None uses the cores that the process may use.
        random_state: With the same `n_jobs` and instruction set, a seed gives the same bits.
        verbose: True prints each epoch, and False nothing. None shows a bar for long fits on a
            terminal.
        parameters_: What the fit found.
        report_: The account of the fit.
    """

    n_jobs: int | None = None
    random_state: Seed = 0
    verbose: bool | None = None

    if TYPE_CHECKING:  # These are set by a fit, so they must not become fields of the dataclass.
        parameters_: Parameters = field(init=False)
        report_: Report = field(init=False)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, by name."""
        return {
            name: getattr(self, name) for name in sorted(inspect.signature(type(self)).parameters)
        }

    def set_params(self, **settings: Any) -> Self:
        """Change some of the constructor's arguments, for the next fit."""
        known = self.get_params()
        for name, value in settings.items():
            check_choice(f"a setting of {type(self).__name__}", name, known)
            setattr(self, name, value)
        return self

    def check_settings(self, *, distributed: bool = False) -> None:
        """Raise now what `fit` would raise for its settings, with `comm` if `distributed`."""
        check_loop_settings(self._loop_settings)
        if distributed:
            self._check_distributed()

    def save(self, path: PathLike, *, seen: bool = True) -> None:
        """Write the model, its settings and its report to one file, for `hamsi.load`.

        Args:
            path: The file, which is replaced atomically.
            seen: Whether to keep the record of the data: who rated what, or a hash of each row of
                a table. Without it, `evaluate` cannot check that test data is new to the model.
        """
        model_files.write(path, self._to_contents(seen))

    def __sklearn_is_fitted__(self) -> bool:
        return "parameters_" in vars(self)

    @abstractmethod
    def _check_distributed(self) -> None:
        """Refuse settings under which several processes cannot share a fit."""

    @abstractmethod
    def _store(self, seen: bool) -> Contents:
        """Return the fitted state as facts and arrays."""

    @abstractmethod
    def _restore(self, contents: Contents) -> None:
        """Set the fitted state from what `_store` returned, checking every shape."""

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    @property
    def _fitted(self) -> Parameters:
        self._check_fitted()
        return self.parameters_

    @property
    def _loop_settings(self) -> LoopSettings:
        return self if isinstance(self, LoopSettings) else LoopSettings(early_stopping=False)

    @contextmanager
    def _job(
        self,
        callbacks: Callbacks = None,
        checkpoint: Checkpoint | PathLike | None = None,
        comm: object = None,
        outer_settings: Mapping[str, object] | None = None,
    ) -> Iterator[Job]:
        """Settle what the settings leave open, in the same way in every process.

        `outer_settings` are those of an estimator that wraps this one.
        """
        began = time.perf_counter()
        with joined(comm) as group:
            self.check_settings(distributed=comm is not None)
            loop = self._loop_settings
            seed, team = group.broadcast(_draw_seed(self.random_state)), group.team(self.n_jobs)
            warm, files = bool(loop.warm_start) and self.__sklearn_is_fitted__(), None
            if group.size > 1:
                use = {"number of threads": team.parts, "use of a checkpoint": bool(checkpoint)}
                settings = self._binding_settings(outer_settings, group)
                _agree_on({"version of hamsi": __version__} | settings | use, group)
                group.agree(WARM_START, "one" if warm else "none")
            if checkpoint is not None:
                settings = self._binding_settings(outer_settings, group)
                files = CheckpointFiles(checkpoint, settings, group)
                if files.heading is not None:
                    seed, team = files.heading.seed, group.team(files.heading.parts)
            listed = [callbacks] if callable(callbacks) else list(callbacks or ())
            watched = group.any(listed)
            yield Job(loop, seed, team, group, warm, self.verbose, listed, watched, files, began)

    def _binding_settings(
        self, outer: Mapping[str, object] | None, group: ProcessGroup
    ) -> dict[str, object]:
        """Return what decides a fit's course, which processes and checkpoints must agree on."""
        settings = {**self.get_params(deep=False), **(outer or {})}
        for harmless in "time_limit", "verbose":
            settings.pop(harmless, None)
        return {
            "estimator": type(self).__name__,
            "number of processes": group.size,
            "instruction set (HAMSI_ISA)": LEVEL,
        } | {name: encode_setting(value) for name, value in settings.items()}

    def _copy_with(self, **fitted: object) -> Self:
        """Return a shallow copy that has these fitted attributes, and no report."""
        model = object.__new__(type(self))
        vars(model).update(vars(self), **fitted)
        vars(model).pop("report_", None)
        return model

    def _adopt(self, model: Self, report: Report) -> None:
        """Take over a fitted copy's state, and then tell the caller if the fit ended badly."""
        vars(self).update(vars(model), report_=report)
        if report.stop_reason is StopReason.INTERRUPTED:
            raise KeyboardInterrupt
        if trouble := self._trouble_in(report):
            from sklearn.exceptions import ConvergenceWarning

            warnings.warn(trouble, ConvergenceWarning, stacklevel=3)

    def _trouble_in(self, report: Report) -> str | None:
        if report.stop_reason is StopReason.DIVERGED:
            return f"training diverged; epoch {report.delivered_epoch} was the best before that"
        return None

    def _report_with(self, notes: Mapping[str, str]) -> Report:
        """Return the fit's report with more notes, for `evaluate` to add its scores to."""
        if not hasattr(self, "report_"):
            raise ValueError("this model did not come from fit, so it has no report; use score()")
        return replace(self.report_, notes={**self.report_.notes, **notes})

    def _to_contents(self, seen: bool) -> Contents:
        # A user's subclass loads as the estimator of ours that it derives from.
        ours = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("hamsi."))
        if inspect.isabstract(ours):
            raise TypeError(f"hamsi.load could not build a {type(self).__name__}; pickle it")
        state, settings = self._store(seen), self.get_params(deep=False)
        facts = {
            "estimator": ours.__name__,
            "settings": {
                name: encode_setting(settings[name])
                for name in inspect.signature(ours).parameters
                if name in settings
            },
            "report": asdict(self.report_) if hasattr(self, "report_") else None,
            "parameters": state.facts,
        }
        return Contents(facts, state.arrays)

    @classmethod
    def _from_contents(cls, contents: Contents, build: Callable[[Contents], object]) -> Self:
        """Build the model that a file holds. `build` does the same for a model within it."""
        facts = contents.facts
        model = cls(**{name: decode_setting(value) for name, value in facts["settings"].items()})
        model._restore(Contents(facts["parameters"], contents.arrays))
        if facts["report"] is not None:
            model.report_ = from_json(Report, facts["report"])
        return model


def _draw_seed(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        return check_count("random_state", random_state, 0, 2**64 - 1)
    from sklearn.utils import check_random_state

    return int(check_random_state(random_state).randint(2**31))


def _agree_on(settings: dict[str, object], group: ProcessGroup) -> None:
    """Compare all settings in one message, and only if they differ find out which one does."""
    of_root = group.broadcast(settings)
    if group.any(settings != of_root):
        for name in of_root:
            group.agree(f"their {name}", repr(settings.get(name)))
