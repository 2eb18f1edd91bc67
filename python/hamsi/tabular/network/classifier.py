"""The network classifier."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from hamsi._types import Vector
from hamsi.data.examples import Examples
from hamsi.io.contents import Contents, expect
from hamsi.solvers.interface import Solver
from hamsi.tabular.classifier import ProbabilisticClassifier, log_probabilities
from hamsi.tabular.network.estimator import Network
from hamsi.tabular.network.weights import Activation, Scaling, Weights
from hamsi.training.early_stopping import EarlyStopping
from hamsi.training.job import Seed


class MLPClassifier(ProbabilisticClassifier[Weights], Network):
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
    """

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (256, 128),
        *,
        activation: Activation = "relu",
        drop_rate: float | Sequence[float] = 0.2,
        input_drop_rate: float = 0.0,
        alpha: float = 1e-5,
        max_norm: float | None = None,
        class_weight: dict[Any, float] | Literal["balanced"] | None = None,
        batch_size: int = 128,
        solver: str | Solver = "adam",
        max_epochs: int | None = 200,
        time_limit: float | None = None,
        tol: float = 1e-5,
        early_stopping: EarlyStopping | bool | Literal["auto"] = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: bool | None = None,
    ) -> None:
        super().__init__(
            hidden_layer_sizes=hidden_layer_sizes,
            activation=activation,
            drop_rate=drop_rate,
            input_drop_rate=input_drop_rate,
            alpha=alpha,
            max_norm=max_norm,
            batch_size=batch_size,
            solver=solver,
            max_epochs=max_epochs,
            time_limit=time_limit,
            tol=tol,
            early_stopping=early_stopping,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight

    def decision_function(self, X: Any) -> Vector:
        """Each class's score. With two classes there is one score, which favours the second."""
        scores = self._raw_outputs(X)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def _restore(self, contents: Contents) -> Weights:
        weights = super()._restore(contents)
        expect(weights.shape.sizes[-1] == self._outputs(), "its layers do not match its classes")
        return weights

    def _target_scaling(self, examples: Examples) -> Scaling:
        return Scaling(np.zeros(self._outputs()), np.ones(self._outputs()))

    def _answers(self, outputs: Vector) -> Vector:
        probabilities: Vector = np.exp(log_probabilities(outputs))
        return probabilities
