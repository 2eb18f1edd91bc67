"""cmfrec's alternating least squares, with conjugate gradients."""

import time
from functools import partial
from typing import Any

from scipy.sparse import coo_matrix

from hamsi.experiments import Task
from peers.factors import FactorModel, Fit, Rows, run_peer

SLOWEST_RATE = 3e5


def cmfrec(
    task: Task, rank: int = 32, epochs: int = 10, l2: float = 0.07, scale_l2: bool = True
) -> FactorModel:
    """The defaults are tuned for MovieLens 1M. `scale_l2` weights `l2` by a row's ratings."""
    settings: dict[str, Any] = {"k": rank, "lambda_": l2, "scale_lam": scale_l2}
    train = partial(_train, **settings, nthreads=task.threads, random_state=task.seed + 1)
    return run_peer(task, train, epochs, SLOWEST_RATE)


def _train(rows: Rows, epochs: int, **settings: float) -> Fit:
    from cmfrec import CMF

    matrix = coo_matrix((rows.values, (rows.users, rows.items)))
    # Its last Cholesky pass and its tables for new users cost time that this job does not need.
    model = CMF(niter=epochs, finalize_chol=False, precompute_for_predictions=False, **settings)
    began = time.perf_counter()
    model.fit(matrix)
    seconds = time.perf_counter() - began
    return Fit(seconds, model.glob_mean_, model.A_, model.B_, (model.user_bias_, model.item_bias_))
