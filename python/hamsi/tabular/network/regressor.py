"""The network regressor."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import mean_absolute_error, r2_score

from hamsi._native import core
from hamsi._types import Vector
from hamsi.data.examples import Examples
from hamsi.distributed import ProcessGroup
from hamsi.tabular.network.estimator import Network
from hamsi.tabular.network.weights import Scaling
from hamsi.training.report import Report, Scores


class MLPRegressor(RegressorMixin, Network):  # type: ignore[misc]
    """A fully connected network with dropout, for one or more numeric targets.

    It standardizes the features and the targets itself, and minimizes half the mean squared error
    of those targets. The arguments are `MLPClassifier`'s, without `class_weight`.
    """

    def predict(self, X: Any) -> Vector:
        """The predicted targets, as one column or a matrix. No unit is ever dropped."""
        return self._answers(self._raw_outputs(X))

    def evaluate(self, X: Any, y: ArrayLike) -> Report:
        """The fit's report, with `test` set to the RMSE, MAE and R2 on these examples.

        The training and validation examples are refused, since they helped to choose the model.
        """
        predictions = self.predict(X)
        examples = self._known_examples(X, y)
        report = self._report_for_testing(examples.fingerprint())
        pair = np.reshape(y, predictions.shape), predictions
        metrics = {
            "rmse": float(np.sqrt(np.mean(np.subtract(*pair) ** 2))),
            "mae": float(mean_absolute_error(*pair)),
            "r2": float(r2_score(*pair)),
        }
        return replace(report, test=Scores(metrics, {"rows": len(examples)}))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _learn_columns(self, X: Any, y: Any, cluster: ProcessGroup) -> Examples:
        return self._examples(X, y, reset=True)

    def _known_examples(self, X: Any, y: Any) -> Examples:
        return self._examples(X, y, reset=False)

    def _validation_examples(self, training: Examples, X: Any, y: Any) -> Examples:
        examples = self._known_examples(X, y)
        given, needed = (np.asarray(part.targets).shape[1] for part in (examples, training))
        if given != needed:
            raise ValueError(f"the validation rows have {given} targets, not {needed}")
        return examples

    def _examples(self, X: Any, y: Any, *, reset: bool) -> Examples:
        features, y = self._checked_rows(X, y, reset=reset, multi_output=True, y_numeric=True)
        targets = np.array(y, np.float64, order="C").reshape(len(y), -1)
        return Examples(features, np.zeros(len(y), np.int32), np.ones(len(y)), targets)

    def _loss_kind(self) -> core.LossKind:
        return core.LossKind.SQUARED

    def _target_scaling(self, examples: Examples) -> Scaling:
        targets, shares = np.asarray(examples.targets), examples.shares(np.float64)[:, None]
        means = examples.cluster.reduce((shares * targets).sum(axis=0))
        deviations = np.sqrt(examples.cluster.reduce((shares * (targets - means) ** 2).sum(axis=0)))
        # A constant target gets a deviation too small to show in its predictions.
        return Scaling(means, 1 / np.maximum(deviations, 1e-9 * np.abs(means) + 1e-300))

    def _answers(self, outputs: Vector) -> Vector:
        scaling = self._fitted.targets
        targets = outputs / scaling.scales + scaling.shifts
        return targets.ravel() if targets.shape[1] == 1 else targets
