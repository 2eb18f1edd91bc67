"""Small fits with every kind of solver state, whose checkpoints are fuzzed."""

import numpy as np
from sklearn.base import clone

from hamsi import (
    LinearSVM,
    MatrixFactorization,
    MLPClassifier,
    MLPRegressor,
    SoftmaxRegression,
    TableClassifier,
)
from hamsi.solvers import Hamsi

_RANDOM = np.random.default_rng(0)
_ROWS, _LABELS = _RANDOM.normal(size=(30, 3)), np.arange(30) % 3
_RATINGS = _RANDOM.integers(0, 6, (30, 2)), 1.0 + np.arange(30) % 5
_SHORT = {"max_epochs": 5, "tol": 0, "n_jobs": 1}

# By name: a model, the positional arguments of its fit, and the fraction to hold out.
FITS = {
    **{
        f"ratings_{solver}": (MatrixFactorization(2, solver=solver, **_SHORT), _RATINGS, None)
        for solver in ("sgd", "lbfgs", "als")
    },
    "ratings_hamsi": (MatrixFactorization(2, solver=Hamsi(subsets=2), **_SHORT), _RATINGS, 0.3),
    **{
        f"softmax_{solver}": (SoftmaxRegression(solver=solver, **_SHORT), (_ROWS, _LABELS), None)
        for solver in ("lbfgs", "newton", "newton-tr", "hamsi", "gd", "sgd")
    },
    **{
        f"svm_{solver}": (LinearSVM(solver=solver, **_SHORT), (_ROWS, _LABELS), None)
        for solver in ("dual", "lbfgs", "newton")
    },
    "logistic_dual": (SoftmaxRegression(solver="dual", **_SHORT), (_ROWS, _LABELS % 2), None),
    "network": (MLPClassifier(3, **_SHORT), (_ROWS, _LABELS), 0.3),
    "regressor": (MLPRegressor(2, solver="hamsi", **_SHORT), (_ROWS, _ROWS[:, 0]), None),
    "table": (TableClassifier(LinearSVM(**_SHORT)), ({"age": _ROWS[:, 0]}, _LABELS % 2), 0.3),
}


def fit(name, **options):
    """A fitted copy of the named model, and its predictions for its training data."""
    model, data, fraction = FITS[name]
    fitted = clone(model).fit(*data, validation=fraction, **options)
    return fitted, getattr(fitted, "decision_function", fitted.predict)(data[0])
