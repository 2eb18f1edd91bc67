"""What the linear classifiers share."""

import time
import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from hamsi._files import PathLike
from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi.data.examples import Examples, refuse_non_finite
from hamsi.models.base import Callback, HeldOut, Problem
from hamsi.models.classifier import Classifier, Division
from hamsi.models.linear.objective import Coefficients, LinearObjective, Shape
from hamsi.solvers.dealing import Dealing
from hamsi.solvers.face import Solver
from hamsi.solvers.objective import Vector
from hamsi.solvers.settings import resolve_solver
from hamsi.storage.contents import Contents
from hamsi.training.report import StopReason

CHANGE_TOLERANCE = 1e-6


class LinearClassifier(Classifier[Coefficients]):
    """A classifier whose scores are `X @ coef_.T + intercept_`."""

    alpha: float
    fit_intercept: bool

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Any = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        callbacks: Callback | Iterable[Callback] | None = None,
    ) -> Self:
        """Fit the model. After Ctrl-C, it holds the best weights so far.

        Args:
            X: Dense or sparse features. C-ordered arrays and CSR matrices of float32 or float64 are
                read in place, and the model takes their type.
            y: Labels of any one type.
            sample_weight: A weight for each row. 2 acts as a repeated row, and 0 as a missing one.
            validation: A pair `(X, y)`, a fraction to hold out, or a scikit-learn splitter. `X_val`
                and `y_val` are another way to give the pair.
            callbacks: Each is called with an `EpochEnd` after every epoch, and may return True to
                stop.
        """
        began = time.perf_counter()
        self._check_training_settings()
        seed = self._draw_seed()
        with self._unchanged_on_failure():
            earlier_labels = getattr(self, "classes_", None) if self.warm_start else None
            examples = self._learn_examples(X, y, sample_weight)
            if earlier_labels is not None and not np.array_equal(earlier_labels, self.classes_):
                raise ValueError(
                    f"cannot warm-start from a fit with other labels: {earlier_labels}"
                )
            division = self._divide(
                examples, self._validation_request(validation, X_val, y_val), seed
            )
            self._train(self._problem(examples, division), callbacks, seed, began)
        if (
            self.report_.stop_reason in (StopReason.EPOCH_LIMIT, StopReason.TIME_LIMIT)
            and self.report_.history
        ):
            warnings.warn(
                f"{self.report_.solver} reached its {self.report_.stop_reason} unconverged; "
                'raise the limit, or use solver="auto"',
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: Any) -> Vector:
        """Each class's score. With two classes there is one score, which favours the second."""
        coefficients, features = self._fitted, self._features(X)
        with np.errstate(over="ignore", invalid="ignore"):
            weights = coefficients.weights.astype(features.dtype, copy=False)
            scores: Vector = features @ weights.T + coefficients.intercepts
        refuse_non_finite(features, scores)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def objective(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> LinearObjective:
        """The compiled objective that `fit` would minimize on these examples."""
        model: Self = clone(self)
        return model._objective(model._learn_examples(X, y, sample_weight))

    def save(self, path: PathLike) -> None:
        """Write the model, its labels, settings and report to one file, for `hamsi.load`."""
        contents = Contents(arrays={"weights": self.coef_, "intercepts": self.intercept_})
        self._write(path, self._with_labels_and_columns(contents))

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

    def _shape(self) -> Shape:
        outputs = 1 if len(self.classes_) == 2 else len(self.classes_)
        return Shape(self._loss_kind(), outputs, self.alpha, self.fit_intercept)

    def _objective(self, examples: Examples) -> LinearObjective:
        subsets = (
            1 if self.solver == "auto" else Dealing.wanted_by(resolve_solver(self.solver)).subsets
        )
        return LinearObjective(
            examples,
            self._shape(),
            subsets=subsets,
            team=make_team(self.n_jobs),
            make_model=self._copy_with,
        )

    def _mean_loss(self, parameters: Coefficients, examples: Examples) -> float:
        objective = LinearObjective(examples, self._shape(), team=make_team(self.n_jobs))
        return objective.training_error(objective.point(parameters))

    def _problem(self, given: Examples, division: Division) -> Problem[Coefficients]:
        objective = self._objective(division.training)
        earlier = getattr(self, "parameters_", None) if self.warm_start else None
        held_out = None
        if division.validation is not None:
            judge = LinearObjective(division.validation, self._shape(), team=make_team(self.n_jobs))
            held_out = HeldOut(
                division.description, judge.training_error, division.validation.fingerprint()
            )
        return Problem(
            objective,
            *self._plan(objective),
            start=lambda: objective.point(earlier) if earlier else objective.start(),
            parameters_at=objective.coefficients,
            metric="mean loss",
            held_out=held_out,
            warm=earlier is not None,
            fingerprints=[examples.fingerprint() for examples in {given, division.training}],
        )

    def _restore(self, contents: Contents) -> Coefficients:
        self._restore_labels_and_columns(contents)
        shape = self._shape().outputs, self.n_features_in_
        kind: Any = np.float32 if contents.arrays["weights"].dtype == np.float32 else np.float64
        return Coefficients(
            contents.array("weights", kind, shape), contents.array("intercepts", kind, shape[:1])
        )
