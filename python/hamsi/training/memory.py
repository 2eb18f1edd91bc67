"""Refuses a fit that cannot be held in memory, before it takes any."""

import os
import resource
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hamsi._native.control_groups import memory_limits
from hamsi.training.job import Job

# Beside the solver's own vectors: the start or the best epoch, the last one, and the model.
_COPIES_OF_X = 3


@dataclass(frozen=True)
class Footprint:
    """The bytes that a fit will allocate in one process.

    Attributes:
        vector: Of one vector of parameters. The solver says how many it holds.
        workspace: Of all that is kept for each row and column.
        advice: How to need less.
        gathered: Of the whole model, if it is put together from the processes' parts.
    """

    vector: int
    workspace: int
    advice: str
    gathered: int = 0


def check_memory(footprint: Footprint, solver: object, job: Job) -> None:
    """Raise `MemoryError` if the fit needs more than this process or its machine could ever get."""
    solvers = getattr(solver, "vectors", 2)
    # Those that are not scratch are copied twice on their way to or from a file.
    saved = 2 * max(1, solvers - getattr(solver, "scratch_vectors", 2)) if job.checkpoints else 0
    vectors, gathered = solvers + saved + _COPIES_OF_X, footprint.gathered
    # Unless a callback can ask for the model, the solver is gone by the time it is gathered.
    if gathered and not job.cluster.any(job.callbacks):
        if gathered > (solvers + saved) * footprint.vector:
            vectors = _COPIES_OF_X
        else:
            gathered = 0
    shares = {
        f"in {vectors} vectors of {_amount(footprint.vector)}": vectors * footprint.vector,
        "for the whole model": gathered,
        "of workspace": footprint.workspace,
        "already in use": memory_in_use(),
    }
    own = sum(shares.values())
    others = job.cluster.neighbours(own)
    shares[f"for the {len(others) - 1} other processes on this machine"] = sum(others) - own
    own_limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if sum(others) > machine_memory():
        needed, limit = sum(others), f"there is only {_amount(machine_memory())}"
    elif own_limit != resource.RLIM_INFINITY and own > own_limit:
        needed, limit = own, f"ulimit allows this process only {_amount(own_limit)}"
        shares.popitem()
    else:
        return
    listed = ", ".join(f"{_amount(count)} {use}" for use, count in shares.items() if count)
    raise MemoryError(
        f"this fit needs about {_amount(needed)} ({listed}), but {limit}; {footprint.advice}"
    )


def memory_in_use() -> int:
    """This process's bytes, the data among them, but not those of mapped files. 0 if unknown."""
    try:
        resident, of_files = Path("/proc/self/statm").read_text().split()[1:3]
    except OSError:
        return 0
    return (int(resident) - int(of_files)) * os.sysconf("SC_PAGE_SIZE")


@cache
def machine_memory(root: Path = Path("/")) -> int:
    """The bytes of physical memory, or the limit of a container or a batch job if that is lower."""
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *memory_limits(root)])


def _amount(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"
