"""LIBMF as a contender."""

from functools import partial
from typing import Any

from hamsi.experiments import Task
from peers import libmf_library
from peers.factors import FactorModel, Fit, Rows, run_peer

SLOWEST_RATE = 1e7


def libmf(
    task: Task, rank: int = 32, epochs: int = 10, l2: float = 0.05, eta: float = 0.1, bins: int = 8
) -> FactorModel:
    """LIBMF's parallel SGD. The defaults are tuned for MovieLens 1M. It takes no seed."""
    settings: dict[str, Any] = {"rank": rank, "threads": task.threads, "bins": bins, "eta": eta}
    fit = partial(train, **settings, user_l2=l2, item_l2=l2)
    return run_peer(task, fit, epochs, SLOWEST_RATE * min(1, 32 / rank))


def train(rows: Rows, epochs: int, **settings: float) -> Fit:
    """One call of the library, with the fields of its settings."""
    return Fit(*libmf_library.train(rows.users, rows.items, rows.values, epochs, **settings))
