"""The group of processes that share one fit. Only `hamsi.distributed.wire` imports MPI."""

from collections.abc import Iterator
from contextlib import contextmanager

from hamsi.distributed.group import SINGLE_PROCESS, ClusterError, ProcessGroup

__all__ = ["SINGLE_PROCESS", "ClusterError", "ProcessGroup", "joined"]


@contextmanager
def joined(comm: object) -> Iterator[ProcessGroup]:
    """Yield the group of an mpi4py communicator, or of this process alone if `comm` is None.

    If the block fails in one process, it raises an error in all of them.
    """
    if comm is None or isinstance(comm, ProcessGroup):
        yield comm or SINGLE_PROCESS
        return
    from hamsi.distributed.mpi import MpiGroup

    group = MpiGroup(comm)
    with group.connected():
        yield group
