"""Fits that run alike in one process and under mpiexec. As a script, it runs them all.

Starting a job takes far longer than these fits, so one job runs every scenario, and leaves each
process's results in a file for the tests.
"""

import os
import pickle
import signal
import sys
import time
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
from scipy import sparse
from sklearn.model_selection import ShuffleSplit

import hamsi
from hamsi import LinearSVM, MatrixFactorization, MLPClassifier, MLPRegressor, SoftmaxRegression
from hamsi.cluster import joined
from hamsi.models import memory
from hamsi.solvers import Epoch, Hamsi, Lbfgs, Sgd
from hamsi.storage import files
from small_data import frame, ratings, spread_out, table

SCENARIOS = {}


@dataclass(frozen=True)
class Place:
    """One process's place in a job. Of three processes, the middle one gets no data."""

    comm: object = None
    folder: Path | None = None

    @property
    def rank(self):
        return self.comm.rank if self.comm else 0

    @property
    def size(self):
        return self.comm.size if self.comm else 1

    @property
    def is_last(self):
        return self.rank == self.size - 1

    def rows(self, count):
        cuts = {1: [0, 1], 2: [0, 0.3, 1], 3: [0, 0.6, 0.6, 1]}[self.size]
        return np.arange(int(cuts[self.rank] * count), int(cuts[self.rank + 1] * count))

    def of(self, *columns):
        return tuple(column[self.rows(column.shape[0])] for column in columns)

    def fit(self, model, *columns, **options):
        return model.fit(*self.of(*columns), comm=self.comm, **options)


def scenario(function, name=None):
    SCENARIOS[name or function.__name__] = function
    return function


def full_batch(**settings):
    return MatrixFactorization(5, solver="lbfgs", max_epochs=6, n_jobs=1, **settings)


def fit_ratings(place, model, text=False, users=300, **options):
    return place.fit(model(), ratings(text, users)[0], **options)


def fit_table(place, model, classes=3, form=np.asarray, **options):
    X, y = table(classes)
    return place.fit(model(), form(X), y, **options)


network = partial(MLPClassifier, (20, 9), max_epochs=3, early_stopping=False)
softmax = partial(SoftmaxRegression, max_epochs=5, tol=0)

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


@scenario
def raw_table(place):
    columns, y = frame()
    rows = np.array_split(np.arange(len(y)), place.size)[place.rank]
    model = hamsi.TableClassifier(softmax(), categorical=["size"])
    return model.fit(columns.iloc[rows], y[rows], comm=place.comm)


@scenario
def raw_table_with_a_shard_of_no_weight(place):
    columns, y = frame()
    weights = np.arange(len(y)) < len(y) / 2
    rows = np.array_split(np.arange(len(y)), place.size)[place.rank]
    model = hamsi.TableClassifier(softmax(), categorical=["size"])
    return model.fit(columns.iloc[rows], y[rows], weights[rows], comm=place.comm)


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


def endless():
    return MatrixFactorization(4, solver=Hamsi(merge_below=0, step=1e-3), tol=0, n_jobs=1)


@scenario
def callback_in_one(place):
    seen = []

    def watch(end):
        seen.append(len(end.model().user_ids_))
        return end.epoch == 3

    return fit_ratings(place, endless, callbacks=watch if place.is_last else None), seen


@scenario
def time_limit_in_one(place):
    """Dropout keeps this fit from converging, however fast the machine."""
    limit = 0.05 if place.is_last else None
    return fit_table(place, partial(network, max_epochs=10**6, tol=0, time_limit=limit))


@scenario
def ctrl_c_in_one(place):
    def press(end):
        if end.epoch == 2 and place.is_last:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.01)

    model = endless()
    try:
        place.fit(model, ratings()[0], callbacks=press)
    except KeyboardInterrupt:
        return model


def raised_by(action):
    try:
        action()
    except KeyboardInterrupt as error:
        return error


@scenario
def ctrl_c_in_the_last_epoch(place):
    def press(end):
        if end.epoch == 6 and place.is_last:
            signal.raise_signal(signal.SIGINT)

    model = full_batch()
    return raised_by(lambda: place.fit(model, ratings()[0], callbacks=press)), model


@scenario
def ctrl_c_within_a_transfer(place):
    def press(first, other):
        signal.raise_signal(signal.SIGINT)
        return first + other

    def work():
        with joined(place.comm) as cluster:
            cluster.fold(1, press)

    return raised_by(work)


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


def with_warnings(action):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return action(), [str(it.message) for it in caught if it.category is RuntimeWarning]


@scenario
def drifting_solver(place):
    model = partial(softmax, solver=Descent(1 + place.rank / 10))
    return with_warnings(lambda: fit_table(place, model).coef_)


@scenario
def threads_by_default(place):
    with joined(place.comm) as cluster:
        return cluster.team(None).parts


# --- Failures ---


@scenario
def nan_in_one(place):
    X, y = place.of(*table())
    X[3:4] = np.nan if place.is_last else 0
    return softmax().fit(X, y, comm=place.comm)


@scenario
def callback_fails_in_one(place):
    return fit_ratings(
        place, endless, callbacks=lambda end: place.is_last and end.epoch == 2 and 1 / 0
    )


@scenario
def mixed_ids(place):
    return place.fit(full_batch(), ratings(text=place.is_last)[0])


@scenario
def mixed_settings(place):
    return fit_ratings(place, lambda: full_batch(penalty=1 + place.is_last))


@scenario
def mixed_columns(place):
    return fit_table(place, softmax, form=lambda X: X[:, place.is_last :])


@scenario
def mixed_warm_starts(place):
    model = full_batch(warm_start=True).fit(ratings()[0][place.rank :])
    return place.fit(model, ratings()[0])


@scenario
def mixed_warm_tables(place):
    columns, y = frame()
    model = hamsi.TableClassifier(softmax(warm_start=True), categorical=["size"])
    return model.fit(columns[place.rank :], y[place.rank :]).fit(columns, y, comm=place.comm)


@scenario
def mixed_table_settings(place):
    model = hamsi.TableClassifier(softmax(), categorical=["size"], max_categories=9 + place.is_last)
    return model.fit(*frame(), comm=place.comm)


@scenario
def too_large_for_one_machine(place):
    """Each process would fit on it alone."""
    limits = {"memory_in_use": lambda: 6 * 10**9, "machine_memory": lambda: 8 * 10**9}
    with patch.multiple(memory, **limits):
        return fit_ratings(place, full_batch)


@scenario
def out_of_step(place):
    with joined(place.comm) as cluster:
        cluster.reduce(np.zeros(100 + place.is_last))


@scenario
def no_data(place):
    return full_batch().fit(None, comm=place.comm)


@scenario
def no_communicator(place):
    return full_batch().fit(ratings()[0], comm="world")


for name in "sgd", "als":
    scenario(
        partial(fit_ratings, model=partial(MatrixFactorization, solver=name)), f"refused_{name}"
    )
for name in "dual", "sgd":
    scenario(partial(fit_table, model=partial(LinearSVM, solver=name)), f"refused_svm_{name}")


# --- Checkpoints ---


class CrashError(Exception):
    pass


def crash_at(epoch):
    def callback(end):
        if end.epoch == epoch:
            raise CrashError

    return callback


def resumed(place, fit, name):
    """An unbroken fit's model, that of one broken off twice, and the epochs of its last part."""
    checkpoint, epochs = hamsi.Checkpoint(place.folder / name, every=0), []
    for epoch in 2, 5:
        try:
            fit(place, checkpoint=checkpoint, callbacks=crash_at(epoch))
        except CrashError:
            continue
    again = fit(place, checkpoint=checkpoint, callbacks=lambda end: epochs.append(end.epoch))
    return fit(place), again, epochs


RESUMED = {
    "resumed_ratings": partial(
        fit_ratings, model=partial(MatrixFactorization, 6, tol=1e-5), validation=0.1
    ),
    "resumed_svm": partial(fit_table, model=partial(LinearSVM, solver=Lbfgs(), max_epochs=12)),
    "resumed_network": partial(
        fit_table, model=partial(network, max_epochs=7, early_stopping=True)
    ),
}
for name, fit in RESUMED.items():
    scenario(partial(resumed, fit=fit, name=name), name)


@scenario
def other_data_in_one(place):
    (own,) = place.of(ratings()[0])
    for part in own, own[place.is_last :]:
        full_batch().fit(part, checkpoint=place.folder / "other", comm=place.comm)


@scenario
def full_disk_in_one(place):
    write = Mock(side_effect=OSError(28, "No space left")) if place.is_last else files.write
    with patch.object(files, "write", write):
        return with_warnings(lambda: fit_ratings(place, full_batch, checkpoint=place.folder / "x"))


@scenario
def lost_part(place):
    fit_ratings(place, full_batch, checkpoint=place.folder / "lost")
    (place.folder / f"lost.{place.rank}-a").unlink(missing_ok=True)
    return fit_ratings(place, full_batch, checkpoint=place.folder / "lost")


def run(name, place):
    with warnings.catch_warnings(action="ignore"):
        return SCENARIOS[name](place)


if __name__ == "__main__":
    from mpi4py import MPI

    here, results = Place(MPI.COMM_WORLD, Path(sys.argv[1])), {}
    for name in sys.argv[2:] or SCENARIOS:
        try:
            results[name] = run(name, here)
        except Exception as error:
            results[name] = error
    (here.folder / f"{here.rank}.pickle").write_bytes(pickle.dumps(results))
