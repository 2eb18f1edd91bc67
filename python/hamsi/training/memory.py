"""Refuses a fit that cannot be held in memory, before it takes any."""

import os
import resource
from functools import cache
from pathlib import Path

from hamsi._native.control_groups import memory_limits
from hamsi.solvers import Needs
from hamsi.training.job import Job

# Beside the solver's vectors, a fit holds the start or the best epoch, the last one and the model.
_COPIES_OF_X = 3
_MEMORY_STATUS = Path("/proc/self/statm")


def check_memory(
    vector: int, workspace: int, needs: Needs, job: Job, advice: str, gathered: int = 0
) -> None:
    """Raise `MemoryError` if the fit needs more than this process or its machine could ever get.

    Args:
        vector, workspace: The core's footprint: the bytes of one x, and of all else that it keeps.
        needs: The solver's, which say how many vectors it holds.
        job: The fit's processes, callbacks and checkpoints.
        advice: How to need less.
        gathered: The bytes of the whole model, if it is put together from the processes' parts.
    """
    # A vector that is not scratch is copied twice on its way to or from a checkpoint.
    saved = 2 * max(1, needs.vectors - needs.scratch_vectors) if job.checkpoints else 0
    vectors = needs.vectors + saved + _COPIES_OF_X
    # Unless a callback can ask for the model, the solver is gone by the time it is gathered.
    if not job.has_callbacks:
        if gathered > (needs.vectors + saved) * vector:
            vectors = _COPIES_OF_X
        else:
            gathered = 0
    parts = {
        f"in {vectors} vectors of {_amount(vector)}": vectors * vector,
        "for the whole model": gathered,
        "of workspace": workspace,
        "already in use": memory_in_use(),
    }
    own = sum(parts.values())
    others = job.group.gather_on_machine(own)
    parts[f"for the {len(others) - 1} other processes on this machine"] = sum(others) - own
    own_limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if sum(others) > machine_memory():
        needed, limit = sum(others), f"there is only {_amount(machine_memory())}"
    elif own_limit != resource.RLIM_INFINITY and own > own_limit:
        needed, limit = own, f"ulimit allows this process only {_amount(own_limit)}"
        parts.popitem()
    else:
        return
    listed = ", ".join(f"{_amount(count)} {use}" for use, count in parts.items() if count)
    raise MemoryError(f"this fit needs about {_amount(needed)} ({listed}), but {limit}; {advice}")


def memory_in_use() -> int:
    """Return this process's bytes, without those of mapped files, or 0 if that is unknown."""
    try:
        resident, of_files = _MEMORY_STATUS.read_bytes().split()[1:3]
    except OSError:
        return 0
    return (int(resident) - int(of_files)) * os.sysconf("SC_PAGE_SIZE")


@cache
def machine_memory(root: Path = Path("/")) -> int:
    """Return the bytes of physical memory, or a container's or batch job's limit if it is lower."""
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *memory_limits(root)])


def _amount(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"
