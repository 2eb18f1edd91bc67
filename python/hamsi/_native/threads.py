"""Decides how many threads the core uses."""

import os
import sys
from functools import cache

from hamsi._checks import check_count
from hamsi._native import core
from hamsi._native.control_groups import core_limits

MAX_JOBS = 1024


def usable_cores() -> int:
    """Return the number of cores that the process's affinity and its container's quota allow."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else sys.maxsize
    return min(allowed, _cores_within_quota())


@cache
def _cores_within_quota() -> int:
    # joblib's `cpu_count` takes longer to import than a small fit takes, and misses a batch job's
    # quota. Reading the quota takes longer than a small prediction, so it is read once.
    return min([os.cpu_count() or 1, *core_limits()])


def default_jobs() -> int:
    """Return the count of usable cores, capped by `OMP_NUM_THREADS`, as in joblib's workers."""
    return min(usable_cores(), _requested_jobs())


def _requested_jobs() -> int:
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    is_set = requested.isdecimal() and int(requested) > 0
    return min(int(requested), MAX_JOBS) if is_set else MAX_JOBS


def make_team(n_jobs: int | None = None, default: int | None = None) -> core.Team:
    """Return a team that cuts work into `n_jobs` parts, on no more threads than there are cores.

    `None` and -1 mean `default` parts, or `default_jobs()` if that is not given. As in joblib, -2
    means one part fewer, and so on.
    """
    jobs = -1 if n_jobs is None else check_count("n_jobs", n_jobs, -MAX_JOBS, MAX_JOBS)
    if jobs == 0:
        raise ValueError("n_jobs cannot be 0: give a number of threads, or None for all cores")
    cores = usable_cores()  # It is a system call, which shows in the time of one prediction.
    parts = jobs if jobs > 0 else max(1, (default or min(cores, _requested_jobs())) + 1 + jobs)
    return core.Team(parts, cores)
