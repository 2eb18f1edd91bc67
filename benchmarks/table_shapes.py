"""Default fits on synthetic tables of many shapes, each beside its fastest peer.

Usage: [HAMSI_ISA=x86-64-v3] python benchmarks/table_shapes.py [SECTION ...]
docs/classifier-benchmarks.md gives the method.
"""

import sys
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from claims import Claim, Section, show
from labelled_sets import SHAPES, labelled_set
from linear_problem import ALPHA, Problem, Weights
from linear_race import UnreachedError, fastest, fit_once, race, remembered_fit
from peers.linear import THREADS, Method, methods_for
from peers.networks import ScikitLearn, Torch
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits
from timing import PAUSE_SECONDS, medians, speed_up

from hamsi import LinearSVM, MLPClassifier, SoftmaxRegression
from hamsi.experiments.machine import this_machine
from hamsi.io.tables import duration

WANTED = 2
CLOSE = 1e-4
PATIENCE = 6  # A search gives up on a peer that takes this many times as long, and still misses.
NETWORK_ROUNDS = 3
NETWORK_ROWS, EPOCHS = 10_000, 10  # A default fit runs for more epochs than this.


def linear(table: str, loss: Any, jobs: int) -> Claim:
    """Our default fit, against the peer that soonest comes within CLOSE of its objective."""
    many = len(np.unique(labelled_set(table)[1])) > 2
    problem = Problem(table, loss if many or loss == "hinge" else "logistic", intercept=many)

    def fit(problem: Problem, _: float) -> Weights:
        estimator = LinearSVM if loss == "hinge" else SoftmaxRegression
        model = estimator(ALPHA, fit_intercept=problem.intercept, n_jobs=jobs)
        model.fit(problem.features, problem.labels)
        return Weights.of(model.coef_, model.intercept_)

    ours = Method("hamsi", "with defaults", fit)
    we = min((fit_once(problem, ours, 0) for _ in range(2)), key=lambda entry: entry.seconds)
    subject, methods = f"{problem}, n_jobs={jobs}", methods_for(problem, min(jobs, THREADS))
    try:
        goal, limit = we.objective * (1 + CLOSE), PATIENCE * we.seconds
        peers = fastest(problem, methods, goal, remembered_fit, limit)
    except UnreachedError:
        measured = f"over {PATIENCE}x: {duration(we.seconds)}, and no peer arrived"
        return Claim(subject, f"{WANTED}x", measured, met=True)
    (we, *peers), _ = race(problem, [we, *sorted(peers, key=lambda peer: peer.seconds)[:2]])
    best = min(peers, key=lambda peer: peer.seconds)
    return speed_up(subject, we.seconds, str(best.method), best.seconds, WANTED)


def network(table: str, jobs: int) -> Claim:
    """Set-up and a few epochs, with our default layers and batches."""
    X, y = labelled_set(table)
    X, y = X[:NETWORK_ROWS], np.unique(y[:NETWORK_ROWS], return_inverse=True)[1]
    model = MLPClassifier(max_epochs=EPOCHS, early_stopping=False, n_jobs=jobs)
    layers = model.hidden_layer_sizes, model.batch_size

    def train(peer: Torch | ScikitLearn) -> None:
        for _ in range(EPOCHS):
            peer.epoch()

    fits = {
        "hamsi": lambda: model.fit(X, y),
        "PyTorch": lambda: train(Torch(X, y, *layers)),
        "scikit-learn": lambda: train(ScikitLearn(X.astype(np.float32), y, *layers)),
    }
    if sparse.issparse(X):  # It steps on every weight, which is far slower.
        del fits["scikit-learn"]
    middle = medians(fits, PAUSE_SECONDS, NETWORK_ROUNDS)
    ours, best = middle.pop("hamsi"), min(middle, key=middle.__getitem__)
    return speed_up(f"{table}, network, n_jobs={jobs}", ours, best, middle[best], WANTED)


def fits(tables: Sequence[str], jobs: int = THREADS) -> Iterator[Claim]:
    """The three classifiers. The peers get as many threads as we do, up to the number of cores."""
    torch.set_num_threads(min(jobs, THREADS))
    with threadpool_limits(min(jobs, THREADS)):
        for table in tables:
            yield linear(table, "hinge", jobs)
            yield linear(table, "softmax", jobs)
            yield network(table, jobs)


SECTIONS: dict[str, Section] = {
    **{table: partial(fits, [table]) for table in SHAPES},
    "one-thread": partial(fits, ["tall"], 1),
    "many-threads": partial(fits, ["tall"], 4 * THREADS),
}

if __name__ == "__main__":
    print(this_machine(THREADS))
    warnings.simplefilter("ignore", ConvergenceWarning)
    torch.set_flush_denormal(True)
    sys.exit(show(__doc__, SECTIONS))
