"""The network regressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from hamsi._native import core
from hamsi._types import Data, Vector
from hamsi.data.examples import Examples
from hamsi.metrics.regression import mae, rmse
from hamsi.metrics.scores import Scores
from hamsi.tabular.network.estimator import Network
from hamsi.tabular.network.weights import Scaling


class MLPRegressor(RegressorMixin, Network):  # type: ignore[misc]
    """A fully connected network with dropout, for one or more numeric targets.

    It standardizes the features and the targets itself, and minimizes half the mean squared error
    of those targets. The arguments are `MLPClassifier`'s, without `class_weight`.
    """

    def predict(self, X: Data) -> Vector:
        """Return the predicted targets, as one column or a matrix. No unit is ever dropped."""
        return self._answers(self._raw_outputs(X))

    def __sklearn_tags__(self) -> object:
        tags: Any = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _scores(self, examples: Examples) -> Scores:
        targets = examples.labels
        predictions = self.predict(examples).reshape(targets.shape)
        errors = {"rmse": rmse(predictions, targets), "mae": mae(predictions, targets)}
        return Scores(
            errors | {"r2": float(r2_score(targets, predictions))}, {"rows": len(targets)}
        )

    def _loss_kind(self) -> core.LossKind:
        return core.LossKind.SQUARED

    def _target_scaling(self, examples: Examples) -> Scaling:
        targets, shares = examples.labels, examples.normalized_weights()[:, None]
        means = examples.group.reduce((shares * targets).sum(axis=0))
        deviations = np.sqrt(examples.group.reduce((shares * (targets - means) ** 2).sum(axis=0)))
        # A constant target gets a deviation too small to show in its predictions.
        return Scaling(means, 1 / np.maximum(deviations, 1e-9 * np.abs(means) + 1e-300))

    def _answers(self, outputs: Vector) -> Vector:
        scaling = self._fitted.targets
        targets = outputs / scaling.scales + scaling.shifts
        return targets.ravel() if targets.shape[1] == 1 else targets
