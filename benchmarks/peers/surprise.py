"""Surprise's SVD, which is SGD on one thread."""

import time
from functools import partial
from typing import Any

from hamsi.experiments import Task
from peers.factors import FactorModel, Fit, Rows, run_peer

SLOWEST_RATE = 3e5


def surprise(
    task: Task,
    rank: int = 32,
    epochs: int = 20,
    l2: float = 0.045,
    step: float = 0.012,
    start_deviation: float = 0.03,
) -> FactorModel:
    """The defaults are tuned for MovieLens 1M. Building its `Trainset` is not timed."""
    settings: dict[str, Any] = {
        "n_factors": rank,
        "reg_all": l2,
        "lr_all": step,
        "init_std_dev": start_deviation,
    }
    return run_peer(task, partial(_train, **settings, random_state=task.seed), epochs, SLOWEST_RATE)


def _train(rows: Rows, epochs: int, **settings: float) -> Fit:
    from surprise import SVD, Dataset, Reader

    # It walks Python objects user by user, which is faster if they were made in that order.
    order = rows.users.argsort(kind="stable")
    columns = [column[order].tolist() for column in (rows.users, rows.items, rows.values)]
    reader = Reader(rating_scale=(rows.values.min(), rows.values.max()))
    table = Dataset(reader).construct_trainset([(*row, None) for row in zip(*columns, strict=True)])
    began = time.perf_counter()
    model = SVD(n_epochs=epochs, **settings).fit(table)
    seconds = time.perf_counter() - began
    users = [table.to_inner_uid(user) for user in range(table.n_users)]
    items = [table.to_inner_iid(item) for item in range(table.n_items)]
    biases = model.bu[users], model.bi[items]
    return Fit(seconds, table.global_mean, model.pu[users], model.qi[items], biases)
