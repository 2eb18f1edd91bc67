"""Runs a peer in a child process, where it can hang or crash without ending the benchmark."""

import atexit
import multiprocessing
from collections.abc import Callable
from functools import cache
from multiprocessing.pool import Pool
from typing import TypeVar

Result = TypeVar("Result")

TRIES = 4


@cache
def _worker() -> Pool:
    """One process serves every fit, so that a peer runs as warm as we do."""
    pool = multiprocessing.get_context("spawn").Pool(1)
    atexit.register(pool.terminate)
    pool.apply(int)  # Its start must not count toward a fit's time limit.
    return pool


def in_child(job: Callable[[], Result], time_limit: float) -> Result:
    """The result of `job()`. A try that outlasts the limit is ended, and does not count."""
    for _ in range(TRIES):
        try:
            return _worker().apply_async(job).get(time_limit)
        except multiprocessing.TimeoutError:
            _worker().terminate()
            _worker.cache_clear()
    raise TimeoutError(f"it hung or crashed {TRIES} times, with a limit of {time_limit:.0f} s")
