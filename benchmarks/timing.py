"""Times jobs side by side."""

import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any

from claims import Claim

from hamsi.io.tables import duration

ROUNDS = 5
# Idle threads of OpenMP and BLAS spin for a while, and would slow the next library's job.
PAUSE_SECONDS = 0.15


def seconds_of(job: Callable[[], object]) -> float:
    """The time of one call."""
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def medians(
    jobs: Mapping[Any, Callable[[], object]], pause: float = 0.0, rounds: int = ROUNDS
) -> dict[Any, float]:
    """The jobs take turns, after a round that warms them up.

    A `pause` before each lets the last one's threads stop spinning, which matters to short jobs.
    """

    def timed(job: Callable[[], object]) -> float:
        time.sleep(pause)
        return seconds_of(job)

    times = [{name: timed(job) for name, job in jobs.items()} for _ in range(rounds + 1)]
    return {name: median(each[name] for each in times[1:]) for name in jobs}


def speed_up(subject: str, ours: float, peer: str, theirs: float, wanted: float) -> Claim:
    """A claim to be `wanted` times faster."""
    measured = f"{theirs / ours:.1f}x: {duration(ours)}, {peer} {duration(theirs)}"
    return Claim(subject, f"{wanted:g}x", measured, theirs >= wanted * ours)
