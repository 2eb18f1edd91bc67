"""Times the factorization's kernels on synthetic ratings shaped like MovieLens 1M.

Usage: pytest benchmarks/kernels.py [--benchmark-save=NAME] [--benchmark-compare]
"""

import math
from typing import Any

import numpy as np
import pytest

from hamsi import MatrixFactorization, Ratings
from hamsi.datasets import synthetic_ratings
from hamsi.solvers import Hamsi, Lbfgs, Plan, Sgd

EPOCHS = 5

pytestmark = pytest.mark.parametrize("threads", [1, 2], ids="threads={}".format)
each_rank = pytest.mark.parametrize("rank", [8, 32, 50, 128], ids="rank={}".format)


@pytest.fixture(scope="module")
def ratings() -> Ratings:
    """Shuffled, since sorted rows would flatter the set-up."""
    ordered = synthetic_ratings()
    return ordered[np.random.default_rng(0).permutation(len(ordered))]


def test_encoding_ids(benchmark: Any, ratings: Ratings, threads: int) -> None:
    """From arrays of ids to a `Ratings`."""
    benchmark(Ratings, ratings.users, ratings.items, ratings.values, n_jobs=threads)


def test_partitioning(benchmark: Any, ratings: Ratings, threads: int) -> None:
    """From a `Ratings` to an objective."""
    benchmark(MatrixFactorization(n_jobs=threads).objective, ratings)


@each_rank
@pytest.mark.parametrize("kernel", ["value", "value_and_gradient"])
def test_one_pass(benchmark: Any, ratings: Ratings, threads: int, rank: int, kernel: str) -> None:
    """Over all the ratings, as one subset."""
    objective = MatrixFactorization(rank, solver="lbfgs", n_jobs=threads).objective(ratings)
    benchmark(getattr(objective, kernel), objective.start())


@pytest.mark.parametrize("solver", [Hamsi(), Lbfgs(), Sgd(), Sgd(batch_size=4096)], ids=repr)
def test_first_epochs(benchmark: Any, ratings: Ratings, threads: int, solver: Any) -> None:
    """Always the same epochs, since a solver's work changes as it converges."""
    objective = MatrixFactorization(solver=solver, n_jobs=threads).objective(ratings)
    start = objective.start()

    def first_epochs() -> None:
        run = solver.start(objective, start, Plan(EPOCHS))
        for _ in range(EPOCHS):
            run.advance(math.inf)

    benchmark(first_epochs)


@each_rank
def test_predicting(benchmark: Any, ratings: Ratings, threads: int, rank: int) -> None:
    """Every rating."""
    model = MatrixFactorization(rank, max_epochs=1, n_jobs=threads).fit(ratings)
    benchmark(model.predict, ratings)
