"""MPI's operations, made to wait without spinning.

MPI's own wait spins, which starves the process that it waits for if they share a core.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from hamsi._types import Array
from hamsi.distributed.group import Operation

try:
    from mpi4py import MPI
except (ImportError, RuntimeError) as error:  # mpi4py raises the latter if it finds no MPI.
    raise ImportError(
        'training on MPI needs mpi4py and an MPI library: install hamsi with the extra "mpich", '
        f'or with "mpi" to use your own library ({str(error).splitlines()[0]})'
    ) from error

__all__ = ["MPI", "Wire", "world"]

T = TypeVar("T")

_SECONDS_BEFORE_SLEEPING = 0.1
_LAUNCHED_COUNTS = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")


def world() -> MPI.Intracomm:
    """Return all the processes that `mpiexec` started."""
    launched = next(filter(None, map(os.environ.get, _LAUNCHED_COUNTS)), "1")
    if MPI.COMM_WORLD.size == 1 and launched != "1":
        raise OSError(
            f"{launched} processes were started, but each is alone: mpiexec belongs to another MPI "
            f"library than the {MPI.get_vendor()[0]} that mpi4py uses"
        )
    return MPI.COMM_WORLD


class Wire:
    """A communicator of our own, so that the caller's messages cannot meet ours."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm
        self._rank, self._size = comm.rank, comm.size

    @classmethod
    @contextmanager
    def over(cls, comm: MPI.Intracomm) -> Iterator[Self]:
        """Yield a copy of a communicator. All of its processes must ask for one."""
        own, request = comm.Idup()
        _wait_until(request.Test)
        try:
            yield cls(own)
        finally:
            own.Free()

    def reduce(self, numbers: Array, operation: Operation) -> None:
        """Overwrite each number with its sum or maximum over all processes."""
        how = MPI.SUM if operation == "sum" else MPI.MAX
        _wait_until(self._comm.Iallreduce(MPI.IN_PLACE, numbers, how).Test)

    def concatenate(self, own: Array, together: Array, sizes: list[int]) -> None:
        """Fill `together` with all processes' numbers."""
        _wait_until(self._comm.Iallgatherv(own, (together, sizes)).Test)

    def alltoall(
        self, numbers: Array, leaving: list[int], arrived: Array, arriving: list[int]
    ) -> None:
        """Send `leaving[i]` numbers to process i, and take `arriving[i]` from it."""
        _wait_until(self._comm.Ialltoallv((numbers, leaving), (arrived, arriving)).Test)

    def send(self, value: object, rank: int) -> None:
        """Send anything that can be pickled."""
        _wait_until(self._comm.isend(value, rank).Test)

    def receive(self, rank: int) -> Any:
        """Return the next value that a process sends."""
        _wait_until(lambda: self._comm.iprobe(rank))
        return self._comm.recv(source=rank)

    def allreduce(self, value: T, combine: Callable[[T, T], T]) -> T:
        """Combine all processes' values in the order of their ranks, and return that in each."""
        for child in self._children():
            value = combine(value, self.receive(child))
        if self._rank:
            self.send(value, self._parent())
        return self.broadcast(value)

    def broadcast(self, value: T) -> T:
        """Return process 0's value."""
        if self._rank:
            value = self.receive(self._parent())
        for child in reversed(self._children()):
            self.send(value, child)
        return value

    # In a binomial tree, a process's parent has its rank without the lowest set bit.
    def _parent(self) -> int:
        return self._rank & (self._rank - 1)

    def _children(self) -> list[int]:
        span = min(self._rank & -self._rank or self._size, self._size - self._rank)
        return [self._rank + 2**bit for bit in range((span - 1).bit_length())]


def _wait_until(done: Callable[[], object]) -> None:
    began = time.perf_counter()
    while not done():
        if time.perf_counter() - began < _SECONDS_BEFORE_SLEEPING:
            os.sched_yield()
        else:
            time.sleep(1e-4)
