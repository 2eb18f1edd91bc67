"""The network classifier."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hamsi._types import Vector
from hamsi.data.examples import Examples
from hamsi.tabular.classifier import ProbabilisticClassifier, log_probabilities
from hamsi.tabular.network.estimator import Network
from hamsi.tabular.network.weights import Scaling


@dataclass(eq=False, repr=False, kw_only=True)
class MLPClassifier(ProbabilisticClassifier, Network):
    """A fully connected network with dropout, which minimizes the mean log loss.

    It standardizes the features itself, and computes in float32. `predict` never drops a unit.

    Args:
        hidden_layer_sizes: The number of units in each hidden layer.
        activation: "relu", "tanh" or "logistic".
        drop_rate: The chance that a hidden unit is dropped, not kept, in a training step: one rate,
            or one for each hidden layer.
        input_drop_rate: The same for the features.
        alpha: Weight decay: alpha / 2 times the weights' squared norm is added to the mean loss.
        max_norm: A limit on the norm of the weights into each hidden unit.
        class_weight: A weight for each label, or "balanced". It multiplies the rows' weights.
        batch_size: Rows in each step of "adam" and "sgd". A settings object has its own.
        solver: "adam", "sgd" (with momentum), "hamsi", "lbfgs", settings from `hamsi.solvers`, or
            your own solver.
        early_stopping: "auto" holds out a tenth of each class if there are 100 rows or more, and
            stops after 10 epochs without a lower loss on them.
        max_epochs, time_limit, tol, warm_start, n_jobs, random_state, verbose: As in
            `MatrixFactorization`.

    Example:
        >>> X, y = sklearn.datasets.load_digits(return_X_y=True)
        >>> model = hamsi.MLPClassifier((64,)).fit(X[:1500], y[:1500])
        >>> report = model.evaluate(X[1500:], y[1500:])
    """

    class_weight: dict[Any, float] | Literal["balanced"] | None = None

    def _target_scaling(self, examples: Examples) -> Scaling:
        return Scaling(np.zeros(self.schema_.outputs), np.ones(self.schema_.outputs))

    def _answers(self, outputs: Vector) -> Vector:
        return np.exp(log_probabilities(outputs))
