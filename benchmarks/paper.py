"""HAMSI as published against its authors' program: MovieLens 1M, rank 50, two threads.

Usage: HAMSI_DATA=FOLDER python benchmarks/paper.py
docs/benchmarks.md gives the method.
"""

import sys
import time
from collections.abc import Iterator
from statistics import median

import numpy as np
from claims import Claim, show

from hamsi import MatrixFactorization
from hamsi.datasets import movielens
from hamsi.experiments.machine import this_machine
from hamsi.solvers.interface import Plan
from hamsi.solvers.names import resolve_solver

THREADS = 2
STEPS_PER_EPOCH = THREADS + 1
SEEDS = range(5)
# The authors' program (github.com/spartensor/hamsi-mf), in one run on two Zen 5 cores.
THEIR_RMSE_BY_STEP = {50: 0.865, 100: 0.775, 200: 0.698, 350: 0.638, 800: 0.593, 1237: 0.575}
THEIR_MILLISECONDS = 20


def curve() -> Iterator[Claim]:
    """The training RMSE at their steps, between those of the epochs on either side."""
    ratings, curves, milliseconds = movielens("1m"), [], []
    wanted = np.array(list(THEIR_RMSE_BY_STEP)) / STEPS_PER_EPOCH
    scored = np.union1d(np.floor(wanted), np.ceil(wanted))
    for seed in SEEDS:
        model = MatrixFactorization.published(n_jobs=THREADS, random_state=seed)
        objective = model.objective(ratings)
        run = resolve_solver(model.solver).start(objective, objective.start(), Plan(None, seed))
        errors, seconds = [], 0.0
        for epoch in range(1, int(scored[-1]) + 1):
            began = time.perf_counter()
            run.advance()
            seconds += time.perf_counter() - began
            if epoch in scored:
                errors.append(objective.training_error(run.x))
        curves.append(np.interp(wanted, scored, errors))
        milliseconds.append(1000 * seconds / (STEPS_PER_EPOCH * scored[-1]))

    for (step, theirs), ours in zip(THEIR_RMSE_BY_STEP.items(), np.transpose(curves), strict=True):
        yield Claim(
            f"training RMSE at step {step}",
            f"within 0.03 of {theirs:.3f} on every seed",
            f"{np.median(ours):.3f} ({ours.min():.3f} to {ours.max():.3f})",
            bool(np.abs(ours - theirs).max() <= 0.03),
        )
    ratio = THEIR_MILLISECONDS / median(milliseconds)
    measured = f"{ratio:.1f}x: {median(milliseconds):.2f} ms"
    yield Claim("one step", f"5x faster than {THEIR_MILLISECONDS} ms", measured, ratio >= 5)


if __name__ == "__main__":
    print(this_machine(THREADS))
    sys.exit(show(__doc__, {"curve": curve}))
