"""What the factorization peers share: their input, their fitted model, and how they are timed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi import Ratings
from hamsi.experiments import Task
from peers.child import in_child


@dataclass(frozen=True)
class Rows:
    """Training ratings whose users and items are numbered from 0."""

    users: NDArray[np.int32]
    items: NDArray[np.int32]
    values: NDArray[np.float32]


@dataclass(frozen=True)
class Fit:
    """A peer's parameters, in the order of those numbers, and the time that it took."""

    seconds: float
    mean: float
    user_factors: NDArray[Any]
    item_factors: NDArray[Any]
    biases: tuple[NDArray[Any], NDArray[Any]] | None = None


@dataclass(frozen=True)
class FactorModel:
    """Predicts as the peers do: an unknown user or item leaves the mean and the other's bias."""

    fit: Fit
    user_ids: NDArray[Any]
    item_ids: NDArray[Any]

    def predict(self, pairs: NDArray[Any]) -> NDArray[Any]:
        """Unclipped predictions for (n, 2) pairs of ids."""
        users, known_user = _find(self.user_ids, pairs[:, 0])
        items, known_item = _find(self.item_ids, pairs[:, 1])
        fit = self.fit
        products = np.einsum("ij,ij->i", fit.user_factors[users], fit.item_factors[items])
        if fit.biases is None:
            return np.where(known_user & known_item, products, fit.mean)
        biases = fit.biases[0][users] * known_user + fit.biases[1][items] * known_item
        return np.asarray(fit.mean + biases + products * (known_user & known_item))


def run_peer(
    task: Task, train: Callable[[Rows, int], Fit], epochs: int, slowest_rate: float
) -> FactorModel:
    """Call `train(rows, epochs)` in the child, and charge the task only the time that it reports.

    A budget of epochs replaces `epochs`. A fit that visits fewer than `slowest_rate` ratings a
    second is taken to have hung.
    """
    if task.weights is not None:
        raise ValueError("this adapter does not pass on weights")
    epochs = task.budget.epochs or epochs
    with task.paused():
        ratings = Ratings(task.X[:, 0], task.X[:, 1], task.y)
        rows = Rows(ratings.user_column.codes, ratings.item_column.codes, ratings.values)
        fit = in_child(partial(train, rows, epochs), 3 + len(ratings) * (epochs + 5) / slowest_rate)
        task.charge(fit.seconds)
        task.epoch_done(epochs)
        return FactorModel(fit, ratings.user_ids, ratings.item_ids)


def _find(ids: NDArray[Any], wanted: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    rows = np.searchsorted(ids, wanted).clip(max=len(ids) - 1)
    return rows, ids[rows] == wanted
