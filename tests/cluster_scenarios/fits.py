"""Fits that run to their end."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.model_selection import ShuffleSplit

import hamsi
from cluster_scenarios.common import (
    fit_ratings,
    fit_table,
    full_batch,
    network,
    softmax,
    with_warnings,
)
from cluster_scenarios.registry import scenario
from hamsi import LinearSVM, MatrixFactorization, MLPClassifier, MLPRegressor
from hamsi.distributed import joined
from hamsi.solvers import Epoch, Hamsi, Sgd
from small_data import frame, ratings, spread_out, table

SAME_RATINGS = {
    "lbfgs": {"model": full_batch},
    "text_ids": {"model": full_batch, "text": True},
    "no_biases": {"model": partial(full_batch, biases=False, init="normal")},
    "held_out": {"model": full_batch, "validation": 0.2},
    "colours": {"model": lambda: full_batch().set_params(solver=Hamsi(subsets=1, scheme="color"))},
    "threads": {"model": lambda: full_batch().set_params(n_jobs=2), "users": 1500},
}
SAME_TABLES = {
    "softmax": {"model": softmax},
    "logistic": {"model": partial(softmax, solver="lbfgs", class_weight="balanced"), "classes": 2},
    "sparse": {"model": softmax, "form": sparse.csr_array},
    "newton": {"model": partial(softmax, solver="newton", max_epochs=2)},
    "mini_batches": {"model": partial(softmax, solver=Sgd(batch_size=50))},
    "hinge": {"model": partial(LinearSVM, solver="lbfgs", max_epochs=4)},
    "squared_hinge": {
        "model": partial(LinearSVM, loss="squared_hinge", solver="lbfgs", max_epochs=3)
    },
    "adam_with_dropout": {"model": partial(network, input_drop_rate=0.1, activation="tanh")},
    "sparse_network": {"model": partial(network, activation="tanh"), "form": spread_out},
    "network_lbfgs": {"model": partial(network, solver="lbfgs", drop_rate=0, activation="tanh")},
}
for name, options in SAME_RATINGS.items():
    scenario(partial(fit_ratings, **options), name)
for name, options in SAME_TABLES.items():
    scenario(partial(fit_table, **options), name)


@scenario
def split_by_user(place):
    train = ratings()[0]
    return full_batch().fit(train[train.users % place.size == place.rank], comm=place.comm)


@scenario
def weights_in_one_shard(place):
    (own,) = place.of(ratings()[0])
    heavy = np.isin(place.rows(len(ratings()[0])), np.arange(1000))
    return full_batch().fit(
        own, sample_weight=1 + 2 * heavy if heavy.any() else None, comm=place.comm
    )


@scenario
def one_process_has_all(place):
    train, test = ratings()
    given = (train, test) if place.is_last else (None, None)
    return full_batch().fit(given[0], validation=given[1], comm=place.comm)


@scenario
def one_user(place):
    return place.fit(full_batch(), hamsi.Ratings([7] * 6, range(6), [1, 2, 3, 4, 5, 2]))


@scenario
def one_user_with_text_ids(place):
    train, test = ratings(text=True)
    own = train[train.users == train.users[0]]
    return place.fit(full_batch(), own, validation=test if place.is_last else None)


@scenario
def warm_start(place):
    model = full_batch(warm_start=True).fit(ratings()[0])
    return place.fit(model, ratings()[0])


@scenario
def given_validation(place):
    X, y = table()
    held_out = (X[::7] + 0.1, y[::7]) if place.is_last else None
    return place.fit(softmax(), X, y, validation=held_out)


@scenario
def regressor(place):
    X, _ = table()
    model = MLPRegressor(10, activation="tanh", max_epochs=2, early_stopping=False)
    return place.fit(model, X, 100 + X[:, :2] ** 2, 1 + np.arange(len(X)) % 3)


def fit_raw_table(place, weigh):
    columns, y = frame()
    rows = np.array_split(np.arange(len(y)), place.size)[place.rank]
    model = hamsi.TableClassifier(softmax(), categorical=["size"])
    return model.fit(columns.iloc[rows], y[rows], weigh(rows, len(y)), comm=place.comm)


RAW_TABLES = {
    "raw_table": lambda rows, count: None,
    "weighted_raw_table": lambda rows, count: rows % 4,
    "raw_table_with_a_shard_of_no_weight": lambda rows, count: rows < count / 2,
}
for name, weigh in RAW_TABLES.items():
    scenario(partial(fit_raw_table, weigh=weigh), name)


@scenario
def default_hamsi(place):
    return fit_ratings(place, MatrixFactorization, users=1500)


@scenario
def default_svm(place):
    return fit_table(place, LinearSVM, classes=2)


@scenario
def early_stopping(place):
    return fit_table(
        place, partial(MLPClassifier, 30, early_stopping=hamsi.EarlyStopping(1), random_state=None)
    )


@scenario
def splitter(place):
    return fit_ratings(place, full_batch, validation=ShuffleSplit(1, random_state=0))


@dataclass
class Descent:
    step: float
    objective: object = None
    x: object = None

    def start(self, objective, x, plan):
        return Descent(self.step, objective, x)

    def advance(self, seconds_left):
        value, gradient = self.objective.value_and_gradient(self.x)
        self.x = self.x - self.step * gradient
        return Epoch(value)


@scenario
def drifting_solver(place):
    model = partial(softmax, solver=Descent(1 + place.rank / 10))
    return with_warnings(lambda: fit_table(place, model).coef_)


@scenario
def threads_by_default(place):
    with joined(place.comm) as cluster:
        return cluster.team(None).parts
