"""What the linear classifiers share."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi._types import Data, Vector
from hamsi.data.examples import Examples
from hamsi.errors import Setting, SettingError
from hamsi.io.contents import Contents
from hamsi.solvers import Needs, Solver
from hamsi.solvers.names import resolve_solver
from hamsi.tabular.base import Tabular
from hamsi.tabular.features import refuse_non_finite
from hamsi.tabular.linear.automatic import choose_solver, rough_start, rough_start_bytes
from hamsi.tabular.linear.objective import Coefficients, LinearObjective, Shape, footprint
from hamsi.training.hold_out import Split
from hamsi.training.job import Job
from hamsi.training.memory import check_memory
from hamsi.training.report import Report, StopReason
from hamsi.training.train import Problem

CHANGE_TOLERANCE = 1e-6


@dataclass(eq=False, repr=False)
class LinearModel(Tabular[Coefficients]):
    """A model whose scores are `X @ coef_.T + intercept_`. A subclass gives the loss."""

    alpha: float = 1e-4
    _: KW_ONLY
    fit_intercept: bool = True
    class_weight: dict[Any, float] | Literal["balanced"] | None = None

    @property
    def coef_(self) -> Vector:
        """The weights, with a row for each class, or one row if there are two classes."""
        return self._fitted.weights

    @property
    def intercept_(self) -> Vector:
        """The intercept that goes with each row of `coef_`."""
        return self._fitted.intercepts

    @abstractmethod
    def _loss_kind(self) -> core.LossKind:
        """Return the loss that the model minimizes."""

    @abstractmethod
    def _with_tolerance(self, solver: Solver) -> tuple[Solver, float]:
        """Return the solver as it is to run on this loss, and its usual tolerance."""

    def _raw_outputs(self, X: Data) -> Vector:
        features, coefficients = self._features(X), self.parameters_
        with np.errstate(over="ignore", invalid="ignore"):
            weights = coefficients.weights.astype(features.dtype, copy=False)
            scores: Vector = features @ weights.T + coefficients.intercepts
        refuse_non_finite(features, scores)
        return scores

    def _problem(self, split: Split[Examples], job: Job) -> Problem[Coefficients]:
        objective, is_auto = self._objective(split.training, job), self.solver == "auto"
        chosen = choose_solver(objective) if is_auto else resolve_solver(self.solver)
        solver, tol = self._with_tolerance(chosen)
        self._check_memory(split.training, job, chosen, by_class=solver is not chosen)
        start, error = objective.start, None
        if job.warm:
            start = partial(objective.point, self.parameters_)
        elif is_auto and Needs.of(solver).needs_smoothness:
            start = partial(rough_start, objective, solver, job)
        if split.validation is not None:
            error = LinearObjective(split.validation, objective.shape, team=job.team).training_error
        return Problem(
            objective=objective,
            solver=solver,
            tol=tol,
            start=start,
            metric="mean loss",
            validation_error=error,
        )

    def _objective(self, examples: Examples, job: Job) -> LinearObjective:
        self._check_memory(examples, job)  # Even building the objective may need too much.
        subsets = 1 if self.solver == "auto" else Needs.of(resolve_solver(self.solver)).subsets
        return LinearObjective(examples, self._shape(), subsets=subsets, team=job.team)

    def _shape(self) -> Shape:
        return Shape(self._loss_kind(), self.schema_.outputs, self.alpha, self.fit_intercept)

    def _check_memory(
        self, examples: Examples, job: Job, solver: Solver | None = None, *, by_class: bool = False
    ) -> None:
        needs, shape = Needs.of(solver), self._shape()
        vector, workspace = footprint(examples, shape, needs, job.team, by_class=by_class)
        if self.solver == "auto" and needs.needs_smoothness:
            workspace += rough_start_bytes(examples, shape.outputs)
        check_memory(vector, workspace, needs, job, "use fewer columns or classes, or float32")

    def _check_distributed(self) -> None:
        if self.solver != "auto" and Needs.of(solver := resolve_solver(self.solver)).is_sequential:
            raise SettingError(
                f"{solver} steps on one row at a time, which processes cannot share; on a "
                "cluster, use ",
                Setting("solver", '"lbfgs"'),
                ", or Sgd with a batch_size",
            )

    def _trouble_in(self, report: Report) -> str | None:
        if report.stop_reason not in (StopReason.EPOCH_LIMIT, StopReason.TIME_LIMIT):
            return super()._trouble_in(report)
        return (
            f"{report.solver} reached its {report.stop_reason} before it converged; raise the "
            'limit, or use solver="auto"'
        )

    def _mean_loss(self, examples: Examples) -> float:
        objective = LinearObjective(examples, self._shape(), team=make_team(self.n_jobs))
        return objective.training_error(objective.point(self.parameters_))

    def _store_parameters(self, contents: Contents) -> None:
        contents.arrays |= vars(self.parameters_)

    def _restore_parameters(self, contents: Contents) -> Coefficients:
        shape = self._shape().outputs, self.schema_.width
        kind: Any = np.float32 if contents.arrays["weights"].dtype == np.float32 else np.float64
        weights = contents.array("weights", kind, shape)
        return Coefficients(weights, contents.array("intercepts", kind, shape[:1]))
