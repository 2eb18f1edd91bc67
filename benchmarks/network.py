"""Every target of the networks beside its figure: Fashion-MNIST, two threads.

Usage: python benchmarks/network.py [SECTION ...]
docs/classifier-benchmarks.md gives the method.
"""

import math
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import mean, median
from typing import Any

import numpy as np
import torch
from claims import Claim, Section, show
from labelled_sets import fashion
from peers.networks import ScikitLearn, Torch
from threadpoolctl import threadpool_limits
from timing import PAUSE_SECONDS, ROUNDS, medians, seconds_of, speed_up

from hamsi import MLPClassifier
from hamsi.solvers import Adam

THREADS = 2
USUAL = (256, 128)
GOAL = 0.885
MOST_EPOCHS = 30

X, Y = fashion("train")
TEST_X, TEST_Y = fashion("t10k")


def ours(**settings: Any) -> MLPClassifier:
    """A network that trains on all the rows."""
    return MLPClassifier(n_jobs=THREADS, early_stopping=False, **settings)


def epochs(hidden: tuple[int, ...], batch: int, wanted: float, *, both: bool) -> Iterator[Claim]:
    """Ours is what the training loop does for each: the solver's epoch, and the training error."""
    objective = ours(hidden_layer_sizes=hidden).objective(X, Y)
    run = Adam(batch_size=batch).start(objective, objective.start())
    jobs: dict[str, Callable[[], object]] = {
        "hamsi": lambda: (run.advance(), objective.training_error(run.x)),
        "PyTorch": Torch(X, Y, hidden, batch).epoch,
    }
    if both:
        jobs["scikit-learn"] = ScikitLearn(X, Y, hidden, batch).epoch
    times = medians(jobs, PAUSE_SECONDS)
    mine, fastest = times.pop("hamsi"), min(times, key=times.__getitem__)
    subject = f"An epoch of 784-{'-'.join(map(str, hidden))}-10 at batch {batch}"
    yield speed_up(subject, mine, fastest, times[fastest], wanted)


def accuracy() -> Iterator[Claim]:
    """Default fits, and the pace of their late epochs."""
    models = [MLPClassifier(n_jobs=THREADS, random_state=seed).fit(X, Y) for seed in range(5)]
    scores = [model.score(TEST_X, TEST_Y) for model in models]
    measured = f"{mean(scores):.2%} ({min(scores):.2%} to {max(scores):.2%})"
    yield Claim("Test accuracy with default stopping", "89%", measured, mean(scores) >= 0.89)
    paces = [np.diff([record.seconds for record in model.report_.history]) for model in models]
    ratio = median(np.median(pace[-5:]) / np.median(pace[:5]) for pace in paces)
    yield Claim(
        "Last five epochs over the first five", "1, within 3%", f"{ratio:.3f}", ratio <= 1.03
    )


def sooner() -> Iterator[Claim]:
    """From arrays in memory to the first epoch that reaches the goal. Scoring is off the clock."""

    def our_time(seed: int) -> float:
        scoring, began = [0.0], time.perf_counter()

        def arrived(end: Any) -> bool:
            start = time.perf_counter()
            score = end.model().score(TEST_X, TEST_Y)
            scoring[0] += time.perf_counter() - start
            return score >= GOAL

        model = ours(max_epochs=MOST_EPOCHS, random_state=seed).fit(X, Y, callbacks=arrived)
        seconds = time.perf_counter() - began - scoring[0]
        return seconds if model.score(TEST_X, TEST_Y) >= GOAL else math.inf

    def their_time(seed: int) -> float:
        peer, seconds = Torch(X, Y, USUAL, 128, seed), 0.0
        for _ in range(MOST_EPOCHS):
            seconds += seconds_of(peer.epoch)
            if np.mean(peer.predict(TEST_X) == TEST_Y) >= GOAL:
                break
        return seconds

    mine, theirs = np.median([(our_time(seed), their_time(seed)) for seed in (1, 2, 3)], axis=0)
    yield speed_up(f"Time to {GOAL:.1%}", mine, "PyTorch", theirs, 3)


def dropout() -> Iterator[Claim]:
    """The solver's time for an epoch, with dropout and without."""

    def epoch(rate: float) -> float:
        return ours(drop_rate=rate, max_epochs=2).fit(X, Y).report_.history[-1].seconds

    cost = median(epoch(0.2) / epoch(0) for _ in range(ROUNDS)) - 1
    yield Claim("Dropout's cost", "5%", f"{cost:+.1%}", cost <= 0.05)


def predict() -> Iterator[Claim]:
    """Labels for one row and for 10,000."""
    models = {"PyTorch": Torch(X, Y, USUAL, 128), "scikit-learn": ScikitLearn(X, Y, USUAL, 128)}
    for peer in models.values():
        peer.epoch()
    models["hamsi"] = ours(max_epochs=1).fit(X, Y)

    def repeat(model: Any, rows: Any, calls: int) -> None:
        for _ in range(calls):
            model.predict(rows)

    for rows, calls in (TEST_X[:1], 1000), (TEST_X, 20):
        times = medians({name: partial(repeat, m, rows, calls) for name, m in models.items()})
        mine, fastest = times.pop("hamsi"), min(times, key=times.__getitem__)
        yield speed_up(
            f"predict on {len(rows):,}", mine / calls, fastest, times[fastest] / calls, 1
        )


SECTIONS: dict[str, Section] = {
    "usual": partial(epochs, USUAL, 128, 3, both=True),
    "small": partial(epochs, (64,), 32, 6, both=True),
    "large": partial(epochs, (1024, 1024), 128, 2.5, both=False),
    "accuracy": accuracy,
    "sooner": sooner,
    "dropout": dropout,
    "predict": predict,
}

if __name__ == "__main__":
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    with threadpool_limits(THREADS):
        sys.exit(show(__doc__, SECTIONS))
