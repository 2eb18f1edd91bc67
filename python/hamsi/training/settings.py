"""The settings that mean the same for every estimator that trains in epochs."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from hamsi._checks import check_choice, check_count, check_number
from hamsi.solvers import Solver
from hamsi.solvers.names import resolve_solver
from hamsi.training.early_stopping import EarlyStopping


@dataclass(eq=False, repr=False, kw_only=True)
class LoopSettings:
    """The settings of the training loop. An estimator that has epochs inherits these arguments.

    Attributes:
        solver: A name, settings from `hamsi.solvers`, or a solver of your own.
        max_epochs: The epoch limit. None leaves it to the solver.
        time_limit: Seconds after which training stops.
        tol: The relative change or duality gap that counts as converged. None leaves it to the
            estimator.
        early_stopping: An `EarlyStopping`, True for the default one, False, or "auto", which is
            True if `fit` is given validation data. Without such data, a tenth is held out.
        warm_start: Whether `fit` starts from the last fit.
    """

    _default_rule: ClassVar[EarlyStopping] = EarlyStopping()

    solver: str | Solver = "auto"
    max_epochs: int | None = None
    time_limit: float | None = None
    tol: float | None = None
    early_stopping: EarlyStopping | bool | Literal["auto"] = "auto"
    warm_start: bool = False


def check_loop_settings(settings: LoopSettings) -> None:
    """Refuse a setting that is out of range, or a solver that does not exist."""
    if settings.solver != "auto":
        resolve_solver(settings.solver)
    if settings.max_epochs is not None:
        check_count("max_epochs", settings.max_epochs)
    if settings.time_limit is not None:
        check_number("time_limit", settings.time_limit, positive=True)
    if settings.tol is not None:
        check_number("tol", settings.tol)
    check_choice("warm_start", settings.warm_start, (True, False))
    if not isinstance(settings.early_stopping, EarlyStopping):
        aside = ", unless it is an EarlyStopping,"
        check_choice("early_stopping", settings.early_stopping, ("auto", True, False), aside=aside)
