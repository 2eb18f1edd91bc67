"""Every target of matrix factorization beside its figure: two threads, rank 32, against LIBMF.

Usage: HAMSI_DATA=FOLDER python benchmarks/factorization.py [SECTION ...]
docs/benchmarks.md gives the method.
"""

import math
import multiprocessing
import os
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any
from unittest.mock import patch

from claims import Claim, Section, show
from peak_memory import peak_bytes_of_fit
from peers.libmf import libmf
from rating_sets import rating_set

from hamsi import Experiment, MatrixFactorization
from hamsi._native import LEVEL, available_levels
from hamsi.experiments import Contender, RatingsData, Results
from hamsi.experiments.machine import this_machine
from hamsi.io.tables import duration

THREADS = 2
CHOOSING_SEED, REPORTED_SEEDS = 0, (1, 2, 3)
AVX2 = "x86-64-v3"

TUNED_LIBMF = {
    "1m": Contender(libmf, settings={"l2": 0.05, "bins": 8}),
    "10m": Contender(libmf, settings={"l2": 0.03, "bins": 20}),
    "20m": Contender(libmf, settings={"l2": 0.03, "bins": 20}),
}
LIBMF_L2_OVER_DEVIATION = (0.03, 0.045, 0.07, 0.1, 0.14, 0.2)
LIBMF_EPOCHS = (5, 10, 20, 40)

SPEED_UPS = {"sgd": 4.0, "hamsi": 2.5}
SGD_EPOCHS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 17, 20)
# Epochs are chosen to beat LIBMF by this fraction, so that other seeds are likely to match it.
MARGIN = 0.0005

# The test RMSE on seed 0 that a separate implementation of the default penalty reached.
REFERENCE_RMSE = {
    "MovieLens 100K": 0.9065,
    "MovieLens latest-small": 0.8291,
    "MovieLens 1M": 0.8412,
    "FilmTrust": 0.8032,
    "Amazon toys": 0.8829,
    "Jester": 4.080,
    "10M stand-in": 0.7566,
}
QUALITY_SETS = ("100k", "MovieLens latest-small", "1m", "FilmTrust", "Amazon toys", "Jester", "10m")


def race(data: RatingsData, contenders: Mapping[str, Any], **options: Any) -> Results:
    """By default, six timings of each, in turns. No figure may come from a race with a failure."""
    usual: dict[str, Any] = {"seeds": REPORTED_SEEDS, "repeats": 2, "spacing": None}
    results = Experiment(data, contenders, threads=THREADS, **usual | options).run()
    for trial in results.trials:
        if not trial.finished:
            raise RuntimeError(f"{trial.contender} {trial.status}: {trial.note}")
    return results


def figure(results: Results, contender: str, name: str) -> float:
    """One figure of a contender's summary."""
    return float(getattr(results.summary()[contender], name))


def choose_epochs(data: RatingsData, peer: Contender, solvers: list[str]) -> dict[str, int]:
    """For each solver, the fewest epochs that beat LIBMF on the choosing seed."""
    once: dict[str, Any] = {"seeds": [CHOOSING_SEED], "repeats": 1, "spacing": 1}
    ladders = {
        solver: Contender(
            MatrixFactorization(solver=solver), restarts=SGD_EPOCHS if solver == "sgd" else ()
        )
        for solver in solvers
    }
    results = race(data, {"LIBMF": peer, **ladders}, **once)
    goal = figure(results, "LIBMF", "score") * (1 - MARGIN)
    return {
        trial.contender: (trial.reaching(data.facts.metric(), goal) or trial.last).epoch or 1
        for trial in results.trials
        if trial.contender in solvers
    }


def speed(size: str, speed_ups: Mapping[str, float] = SPEED_UPS) -> Iterator[Claim]:
    """The time of a whole fit that is as good as LIBMF's."""
    data, peer = rating_set(size), TUNED_LIBMF[size]
    epochs = choose_epochs(data, peer, list(speed_ups))
    ours = {name: MatrixFactorization(solver=name, max_epochs=n) for name, n in epochs.items()}
    results = race(data, {"LIBMF": peer, **ours}, repeats=5 if size == "1m" else 2)
    for solver, wanted in speed_ups.items():
        subject = f"{data.facts.label}, {solver.upper()}, {epochs[solver]} epochs, {LEVEL}"
        yield _against_libmf(results, solver, subject, wanted)


def default_fit() -> Iterator[Claim]:
    """The time of a fit with nothing set."""
    data = rating_set("1m")
    results = race(data, {"LIBMF": TUNED_LIBMF["1m"], "ours": MatrixFactorization()}, repeats=5)
    yield _against_libmf(results, "ours", f"{data.facts.label}, the default fit", 2)


def _against_libmf(results: Results, name: str, subject: str, wanted: float) -> Claim:
    ours, theirs = (figure(results, each, "seconds") for each in (name, "LIBMF"))
    our_rmse, their_rmse = (figure(results, each, "score") for each in (name, "LIBMF"))
    return Claim(
        subject,
        f"{wanted:g}x, at LIBMF's test RMSE or better",
        f"{theirs / ours:.2f}x: {our_rmse:.4f} in {duration(ours)}, "
        f"LIBMF {their_rmse:.4f} in {duration(theirs)}",
        theirs / ours >= wanted and our_rmse <= their_rmse,
    )


def quality() -> Iterator[Claim]:
    """Our defaults against LIBMF's best over a grid, which is chosen on the test ratings."""
    for name in QUALITY_SETS:
        data = rating_set(name)
        peers = {"tuned": TUNED_LIBMF[name]} if name in TUNED_LIBMF else {}
        if name != "10m":  # There, the grid would take minutes.
            deviation = float(data.split(CHOOSING_SEED).y.std())
            peers |= {
                str(l2): Contender(libmf, settings={"l2": l2 * deviation}, restarts=LIBMF_EPOCHS)
                for l2 in LIBMF_L2_OVER_DEVIATION
            }
        contenders = {"ours": MatrixFactorization(), **peers}
        results = race(data, contenders, seeds=[CHOOSING_SEED], repeats=1)
        ours = figure(results, "ours", "score")
        tries = [trial for trial in results.trials if trial.contender != "ours"]
        theirs = min(point.scores["rmse"] for trial in tries for point in trial.checkpoints)
        reference = REFERENCE_RMSE.get(data.facts.name, math.inf)
        near = f", and within 0.3% of {reference:.4f}" if reference < math.inf else ""
        yield Claim(
            f"{data.facts.label}, test RMSE with all defaults",
            f"below LIBMF's {theirs:.4f}{near}",
            f"{ours:.4f}",
            ours < theirs and ours <= 1.003 * reference,
        )


def plain_model() -> Iterator[Claim]:
    """The problem of HAMSI's authors: all ratings, rank 50, and no penalty or biases."""
    data = rating_set("1m", test=None, clip=False)
    model = MatrixFactorization(rank=50, penalty=0, biases=False, tol=0, max_epochs=1000)
    results = race(data, {"HAMSI": model}, spacing=1.05)
    for rmse, most_passes, aim in (0.575, 25, 0.2), (0.5, 1000, 5):
        timed = results.with_target(rmse)
        passes, seconds = (figure(timed, "HAMSI", f"{x}_to_target") for x in ("passes", "seconds"))
        yield Claim(
            f"{data.facts.label}, plain rank 50, training RMSE {rmse:.3f}",
            f"{most_passes:,} passes and {duration(aim)}",
            f"{passes:.1f} passes, {duration(seconds)}",
            passes <= most_passes and seconds <= aim,
        )


def threads() -> Iterator[Claim]:
    """A whole default fit on two threads and on one."""
    data = rating_set("10m")
    results = race(data, {str(n): MatrixFactorization(n_jobs=n) for n in (1, 2)})
    one, two = (figure(results, name, "seconds") for name in "12")
    measured = f"{one / two:.2f}x: {duration(two)} against {duration(one)}"
    yield Claim(f"{data.facts.label}, two threads against one", "1.7x", measured, one >= 1.7 * two)


def memory() -> Iterator[Claim]:
    """The peak of a whole fit, above the caller's arrays."""
    data = rating_set("20m")
    rows = data.split(CHOOSING_SEED)
    for solver in ("hamsi", "sgd"):
        model = MatrixFactorization(solver=solver, n_jobs=THREADS)
        each = peak_bytes_of_fit(model, rows.X, rows.y) / len(rows.y)
        subject = f"{data.facts.label}, {solver.upper()}, peak memory"
        yield Claim(subject, "at most 40", f"{each:.1f} bytes a rating", each <= 40)


def avx2() -> list[Claim]:
    """SGD without AVX-512. A process keeps the level that it imported, so this takes a new one."""
    if AVX2 not in available_levels():
        raise ImportError(f"this machine or this build has no {AVX2} level")
    context = multiprocessing.get_context("spawn")
    with patch.dict(os.environ, HAMSI_ISA=AVX2), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_sgd_twice_as_fast).result()


def _sgd_twice_as_fast() -> list[Claim]:
    return [claim for size in ("1m", "10m") for claim in speed(size, {"sgd": 2})]


SECTIONS: dict[str, Section] = {
    **{f"speed-{size}": partial(speed, size) for size in TUNED_LIBMF},
    "default-fit": default_fit,
    "quality": quality,
    "plain-model": plain_model,
    "threads": threads,
    "memory": memory,
    "avx2": avx2,
}

if __name__ == "__main__":
    print(this_machine(THREADS))
    sys.exit(show(__doc__, SECTIONS))
