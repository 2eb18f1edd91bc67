"""Fits that must fail in every process."""

from functools import partial
from unittest.mock import patch

import numpy as np

import hamsi
from cluster_scenarios.common import endless, fit_ratings, fit_table, full_batch, softmax
from cluster_scenarios.registry import scenario
from hamsi import LinearSVM, MatrixFactorization
from hamsi.distributed import joined
from hamsi.training import memory
from small_data import frame, ratings, table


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
