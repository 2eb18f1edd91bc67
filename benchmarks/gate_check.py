"""Shows that `hamsi compare` catches planted faults in ci.toml's race, and raises no false alarm.

Usage: python benchmarks/gate_check.py [quiet] [bursty]
"""

import multiprocessing
import os
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from claims import Claim, show
from scipy.optimize import brentq

from hamsi import Experiment, MatrixFactorization
from hamsi.experiments import Contender, Results, Verdict, compare, read_spec

SPEC = Path(__file__).with_name("ci.toml")
REPEATS = 5
UNCHANGED_RUNS = 10
SLOWDOWN, RMSE_LOSS = 1.5, 1.01
BURST_SECONDS, LULL_SECONDS = (0.02, 0.3), (0.1, 0.8)

_PROCESSES = multiprocessing.get_context("spawn")


class Slowed(MatrixFactorization):
    """Follows its set-up and each epoch with useless work."""

    def fit(self, X: Any, y: Any = None, *weights: Any, **options: Any) -> Self:
        """Fit as usual, but slower."""
        began = time.perf_counter()

        def dawdle_then_report(end: Any) -> None:
            nonlocal began
            _spin((SLOWDOWN - 1) * (time.perf_counter() - began))
            options["callbacks"](end)
            began = time.perf_counter()

        return super().fit(X, y, *weights, callbacks=dawdle_then_report)


def slow_down(experiment: Experiment) -> Contender:
    """HAMSI, slowed."""
    return Contender(Slowed())


def overpenalize(experiment: Experiment) -> Contender:
    """HAMSI with the penalty that costs it the planted share of test RMSE on the first seed."""
    rows = experiment.data[0].split(experiment.design.seeds[0])

    def rmse(penalty: float) -> float:
        model = MatrixFactorization(penalty=penalty).fit(rows.X, rows.y)
        return rows.new_scorer()(model)["rmse"]

    goal = RMSE_LOSS * rmse(1)
    penalty = brentq(lambda each: rmse(each) - goal, 1, 20, xtol=0.01)
    return replace(experiment.contenders["HAMSI"], settings={"penalty": penalty})


def run(fault: Callable[[Experiment], Contender] | None = None) -> Results:
    """The race, in a new process as CI would run it, with any fault planted in HAMSI."""
    with _PROCESSES.Pool(1) as pool:
        return pool.apply(_run_here, (fault,))


def _run_here(fault: Callable[[Experiment], Contender] | None) -> Results:
    experiment = read_spec(SPEC, repeats=REPEATS)
    if fault:
        experiment.contenders["HAMSI"] = fault(experiment)
    return experiment.run()


@contextmanager
def bursty_load() -> Iterator[None]:
    """For each core, a process that is busy in random bursts, for about a quarter of the time."""
    rivals = [
        _PROCESSES.Process(target=_burst, args=(seed,), daemon=True)
        for seed in range(os.cpu_count() or 1)
    ]
    for rival in rivals:
        rival.start()
    try:
        yield
    finally:
        for rival in rivals:
            rival.terminate()


def _burst(seed: int) -> None:
    rng, parent = random.Random(seed), multiprocessing.parent_process()
    while parent and parent.is_alive():
        _spin(rng.uniform(*BURST_SECONDS))
        time.sleep(rng.uniform(*LULL_SECONDS))


def _spin(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def check(loaded: bool) -> Iterator[Claim]:
    """The baseline never has the load, which makes a false alarm likeliest."""
    baseline, machine = run(), "bursty load" if loaded else "quiet machine"
    faults = [
        (slow_down, f"{SLOWDOWN}x slowdown", "seconds to target"),
        (overpenalize, f"{RMSE_LOSS - 1:.0%} RMSE loss", "test RMSE"),
    ]
    with bursty_load() if loaded else nullcontext():
        for fault, name, subject in faults:
            findings = compare(baseline, run(fault)).findings
            found = next(f for f in findings if (f.contender, f.subject) == ("HAMSI", subject))
            measured = f"{found.verdict}, {subject} {found.change and found.change.worsening:+.2%}"
            yield Claim(f"{machine}, {name}", "worse", measured, found.verdict is Verdict.WORSE)
        verdicts = Counter(compare(baseline, run()).verdict for _ in range(UNCHANGED_RUNS))
    yield Claim(
        f"{machine}, {UNCHANGED_RUNS} unchanged runs",
        "all fine",
        ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()),
        set(verdicts) == {Verdict.FINE},
    )


if __name__ == "__main__":
    sys.exit(show(__doc__, {"quiet": partial(check, False), "bursty": partial(check, True)}))
