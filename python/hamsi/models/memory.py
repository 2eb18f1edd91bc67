"""Refuses a fit that cannot be held in memory, before it takes any."""

import os
import resource
from functools import cache
from pathlib import Path

from hamsi.cluster import Cluster

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Beside the solver's own vectors: the start or the best epoch, the last one, and the model.
_COPIES_OF_X = 3


def check_memory(
    x_bytes: int, solver: object, data_bytes: int, cluster: Cluster, advice: str
) -> None:
    """Raise `MemoryError` if the fit needs more than this process could ever get.

    Args:
        x_bytes: The size of one vector of parameters.
        solver: Its optional attribute `vectors` says how many of those it holds.
        data_bytes: What the data takes, with all that is kept for each row.
        cluster: Its processes on this machine share the memory.
        advice: How to need less.
    """
    vectors = getattr(solver, "vectors", 2) + _COPIES_OF_X
    needed = vectors * x_bytes + data_bytes
    own_limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    limit = machine_memory() // cluster.neighbours
    if own_limit != resource.RLIM_INFINITY:
        limit = min(limit, own_limit)
    if needed > limit:
        raise MemoryError(
            f"this fit needs about {_gigabytes(needed)} ({vectors} vectors of {_gigabytes(x_bytes)}"
            f", and {_gigabytes(data_bytes)} for the data), but this process can have only "
            f"{_gigabytes(limit)}; {advice}"
        )


@cache
def machine_memory() -> int:
    """The bytes of physical memory, or the container's limit if that is lower."""
    stated = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.is_file())
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(limit) for limit in stated if limit.isdecimal())])


def _gigabytes(count: int) -> str:
    return f"{count / 1e9:,.1f} GB"
