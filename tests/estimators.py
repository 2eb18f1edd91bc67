"""Every estimator, with data that suits it, for the tests that all of them must pass."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import make_classification

import hamsi
from hamsi.data.synthetic import synthetic_ratings

TRAINING_SHARE = 0.9


@dataclass(frozen=True)
class Case:
    """The data is large enough that two threads share it."""

    name: str
    template: Any
    X: Any
    y: Any

    def __str__(self):
        return self.name

    def model(self, **settings):
        return self.adjust(clone(self.template), **settings)

    def adjust(self, model, **settings):
        getattr(model, "classifier", model).set_params(**settings)
        return model

    @property
    def training(self):
        return self.X[: self._cut], self.y[: self._cut]

    @property
    def held_out(self):
        return self.X[self._cut :], self.y[self._cut :]

    def outputs(self, model):
        return getattr(model, "decision_function", model.predict)(self.held_out[0])

    @property
    def _cut(self):
        return int(TRAINING_SHARE * len(self.y))


def _cases():
    ratings = synthetic_ratings(users=400, items=200, ratings=24_000, seed=1)
    order = np.random.default_rng(0).permutation(len(ratings))
    pairs = np.column_stack([ratings.users, ratings.items])[order]
    X, y = make_classification(1500, 40, n_informative=8, n_classes=3, random_state=0)
    network = {"hidden_layer_sizes": 256, "batch_size": 384, "drop_rate": 0.1}
    table = pd.DataFrame(X).add_prefix("x").assign(side=np.where(X[:, 0] > 0, "left", "right"))
    return [
        Case("factorization", hamsi.MatrixFactorization(8), pairs, ratings.values[order]),
        Case("hinge", hamsi.LinearSVM(), X, y),
        Case("dual", hamsi.LinearSVM(0.01, loss="squared_hinge", solver="dual"), X, y),
        Case("softmax", hamsi.SoftmaxRegression(), X, y),
        Case("classifier", hamsi.MLPClassifier(**network), X, y),
        Case("regressor", hamsi.MLPRegressor(**network), X, X[:, :5].sum(axis=1)),
        Case("table", hamsi.TableClassifier(hamsi.SoftmaxRegression()), table, y),
    ]


CASES = _cases()
