import time
from types import SimpleNamespace

import pytest

from hamsi.experiments import Checkpoint, DataFacts, Metric, Results, Status, Trial, task
from hamsi.experiments.records import Budget, ContenderFacts, Design, Machine


@pytest.fixture
def clock(monkeypatch):
    """The tasks' clock, which moves only when a test adds to `now`."""
    clock = SimpleNamespace(now=time.perf_counter())
    monkeypatch.setattr(task, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    return clock


@pytest.fixture(scope="session")
def made_up():
    """Builds results from {contender: {seed: [a curve for each repeat]}}.

    A curve is a list of (seconds, score), one for each epoch, or the status of a failed trial.
    """

    def trial(data, contender, seed, repeat, curve, waiting):
        status, points = (curve, []) if isinstance(curve, Status) else (Status.FINISHED, curve)
        checkpoints = tuple(
            Checkpoint(seconds, epoch, float(epoch), {"score": score}, waiting * seconds)
            for epoch, (seconds, score) in enumerate(points, 1)
        )
        return Trial(data, contender, seed, "final", repeat, status, checkpoints)

    def build(curves, *, target=None, lower=True, data="data", waiting=0.0):
        trials = tuple(
            trial(data, contender, seed, repeat, curve, waiting)
            for contender, by_seed in curves.items()
            for seed, repeats in by_seed.items()
            for repeat, curve in enumerate(repeats)
        )
        design = Design(
            (DataFacts(data, "rows", "hash", "halves", (Metric("score", "score", lower),)),),
            tuple(ContenderFacts(name, "fit") for name in curves),
            tuple(sorted({each.seed for each in trials})),
            max(each.repeat for each in trials) + 1,
            Budget(),
            {} if target is None else {data: target},
            12,
            1.1,
        )
        return Results(design, Machine("a CPU", "baseline", 2, "Linux", {}), trials)

    return build
