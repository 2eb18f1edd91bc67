"""The models and the ways to fit them that the scenarios share."""

import warnings
from functools import partial

import numpy as np

from hamsi import MatrixFactorization, MLPClassifier, SoftmaxRegression
from hamsi.solvers import Hamsi
from small_data import ratings, table


def full_batch(**settings):
    return MatrixFactorization(5, solver="lbfgs", max_epochs=6, n_jobs=1, **settings)


def fit_ratings(place, model, text=False, users=300, **options):
    return place.fit(model(), ratings(text, users)[0], **options)


def fit_table(place, model, classes=3, form=np.asarray, **options):
    X, y = table(classes)
    return place.fit(model(), form(X), y, **options)


network = partial(MLPClassifier, (20, 9), max_epochs=3, early_stopping=False)
softmax = partial(SoftmaxRegression, max_epochs=5, tol=0)


def endless():
    return MatrixFactorization(4, solver=Hamsi(merge_below=0, step=1e-3), tol=0, n_jobs=1)


def with_warnings(action):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return action(), [str(it.message) for it in caught if it.category is RuntimeWarning]
