"""What the linear classifiers share."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi._types import Vector
from hamsi.data.examples import Examples, refuse_non_finite
from hamsi.distributed import SINGLE_PROCESS
from hamsi.io.contents import Contents
from hamsi.solvers import Dual, Lbfgs, Sgd
from hamsi.solvers.interface import Solver
from hamsi.solvers.partition import Partition
from hamsi.solvers.settings import resolve_solver
from hamsi.tabular import footprints
from hamsi.tabular.classifier import Classifier
from hamsi.tabular.linear.objective import Coefficients, LinearObjective, Shape
from hamsi.tabular.linear.rough_start import rough_start
from hamsi.training.job import Job
from hamsi.training.memory import check_memory
from hamsi.training.problem import Division, HeldOut, Problem
from hamsi.training.report import StopReason

CHANGE_TOLERANCE = 1e-6
EASY_FOR_DUAL = 10
FEASIBLE_FOR_DUAL = 1000
FEW_COLUMNS = 200


class LinearClassifier(Classifier[Coefficients]):
    """A classifier whose scores are `X @ coef_.T + intercept_`."""

    alpha: float
    fit_intercept: bool

    def _train(self, *arguments: Any) -> None:
        super()._train(*arguments)
        report = self.report_
        if report.stop_reason in (StopReason.EPOCH_LIMIT, StopReason.TIME_LIMIT) and report.history:
            warnings.warn(
                f"{report.solver} reached its {report.stop_reason} before it converged; raise the "
                'limit, or use solver="auto"',
                ConvergenceWarning,
                stacklevel=3,
            )

    def decision_function(self, X: Any) -> Vector:
        """Each class's score. With two classes there is one score, which favours the second."""
        coefficients, features = self._fitted, self._features(X)
        with np.errstate(over="ignore", invalid="ignore"):
            weights = coefficients.weights.astype(features.dtype, copy=False)
            scores: Vector = features @ weights.T + coefficients.intercepts
        refuse_non_finite(features, scores)
        return scores.ravel() if scores.shape[1] == 1 else scores

    @property
    def coef_(self) -> Vector:
        """The weights, with a row for each class, or one row if there are two classes."""
        return self._fitted.weights

    @property
    def intercept_(self) -> Vector:
        """The intercept that goes with each row of `coef_`."""
        return self._fitted.intercepts

    def _loss_kind(self) -> core.LossKind:
        raise NotImplementedError

    def _plan(self, objective: LinearObjective) -> tuple[Solver, float]:
        """The solver to run, and its tolerance."""
        raise NotImplementedError

    def _check_shareable(self) -> None:
        solver = None if self.solver == "auto" else resolve_solver(self.solver)
        if isinstance(solver, Dual) or (isinstance(solver, Sgd) and solver.batch_size == 1):
            raise ValueError(
                f"{solver} steps on one row at a time, which processes cannot share; on a cluster, "
                'use solver="lbfgs", or Sgd with a batch_size'
            )

    def _solver_for(self, objective: LinearObjective) -> Solver:
        if self.solver != "auto":
            return resolve_solver(self.solver)
        # Dual descent's sweeps grow with the squared size of the features over alpha * rows. A
        # preconditioned solver does not feel their size, but costs more where there are many.
        penalty, loss = self.alpha * objective.terms, objective.shape.loss
        # With dense rows and many outputs, L-BFGS's passes are matrix products, and much faster.
        multiplies = loss is core.LossKind.SOFTMAX and not objective.is_sparse
        if multiplies or penalty == 0 or objective.cluster is not SINGLE_PROCESS:
            return Lbfgs(memory=10)
        # Under a log loss no row ever settles, so few columns always favour L-BFGS.
        # Against many other classes, few rows are near the margin and the rest soon settle.
        outputs = objective.shape.outputs
        settles = loss in (core.LossKind.HINGE, core.LossKind.SQUARED_HINGE)
        easy = objective.mean_squared_norm <= EASY_FOR_DUAL * penalty * (outputs if settles else 1)
        if easy and (settles or objective.columns > FEW_COLUMNS):
            return Dual()
        wide = not objective.compiled.has_full_preconditioner
        if wide and objective.largest_mean_square() <= FEASIBLE_FOR_DUAL * penalty:
            return Dual()
        # Nearly all such rows end on the hinge's corner, where its roundings take longest.
        if loss is core.LossKind.HINGE and objective.has_independent_rows():
            return Dual()
        return Lbfgs(memory=10)

    def _start(self, objective: LinearObjective, solver: Solver) -> Vector:
        if self.solver == "auto" and isinstance(solver, Lbfgs):
            return rough_start(objective, solver)
        return objective.start()

    def _shape(self) -> Shape:
        return Shape(self._loss_kind(), self._outputs(), self.alpha, self.fit_intercept)

    def _objective(self, examples: Examples, job: Job) -> LinearObjective:
        solver = None if self.solver == "auto" else resolve_solver(self.solver)
        self._check_memory(examples, None, job)  # the least that any solver needs
        subsets = 1 if solver is None else Partition.wanted_by(solver).subsets
        return LinearObjective(
            examples,
            self._shape(),
            subsets=subsets,
            team=job.team,
            make_model=self._copy_with,
        )

    def _check_memory(self, examples: Examples, solver: Solver | None, job: Job) -> None:
        footprint = footprints.of_linear(examples, self._shape(), solver, job.team.parts)
        check_memory(footprint, solver, job)

    def _mean_loss(self, parameters: Coefficients, examples: Examples) -> float:
        objective = LinearObjective(examples, self._shape(), team=make_team(self.n_jobs))
        return objective.training_error(objective.point(parameters))

    def _problem(
        self, given: Examples, division: Division[Examples], job: Job
    ) -> Problem[Coefficients]:
        objective = self._objective(division.training, job)
        solver, tol = self._plan(objective)
        self._check_memory(division.training, solver, job)
        earlier = getattr(self, "parameters_", None) if self.warm_start else None
        held_out = None
        if division.validation is not None:
            judge = LinearObjective(division.validation, self._shape(), team=job.team)
            held_out = HeldOut(
                division.description, judge.training_error, division.validation.fingerprint()
            )
        return Problem(
            objective,
            solver,
            tol,
            start=lambda: objective.point(earlier) if earlier else self._start(objective, solver),
            parameters_at=objective.coefficients,
            metric="mean loss",
            held_out=held_out,
            warm=earlier is not None,
            fingerprints=[examples.fingerprint() for examples in {given, division.training}],
            digest=division.digest() if job.checkpoints else "",
        )

    def _store(self, parameters: Coefficients) -> Contents:
        return self._store_columns(Contents(arrays=dict(vars(parameters))))

    def _restore(self, contents: Contents) -> Coefficients:
        self._restore_columns(contents)
        shape = self._shape().outputs, self.n_features_in_
        kind: Any = np.float32 if contents.arrays["weights"].dtype == np.float32 else np.float64
        return Coefficients(
            contents.array("weights", kind, shape), contents.array("intercepts", kind, shape[:1])
        )
