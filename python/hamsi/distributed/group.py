"""What a fit asks of the processes that share it, and the answers of one that is alone."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from hamsi._native import core
from hamsi._native.threads import make_team

T = TypeVar("T")
Number = TypeVar("Number", int, float)
Operation = Literal["sum", "max"]


class ClusterError(RuntimeError):
    """Another process of the same fit failed. The message has its rank and its error."""


class ProcessGroup:
    """Every process must make the same calls in the same order, and all get the same answers.

    Attributes:
        interrupted: Whether `should_stop` has found that any process got Ctrl-C.
        first_to_fail: After an error, the lowest rank that had one of its own.
    """

    rank = 0
    size = 1
    interrupted = False
    first_to_fail = 0

    @property
    def leads(self) -> bool:
        """Whether this is process 0."""
        return self.rank == 0

    def team(self, n_jobs: int | None) -> core.Team:
        """This process's threads, whose objectives add across the cluster."""
        return make_team(n_jobs)

    def reduce(self, numbers: NDArray[Any], operation: Operation = "sum") -> NDArray[Any]:
        """Overwrite each number with its sum or maximum over all processes."""
        return numbers

    def fold(self, value: T, combine: Callable[[T, T], T]) -> T:
        """All processes' values, combined two at a time in the order of their ranks."""
        return value

    def concatenate(self, rows: NDArray[Any]) -> NDArray[Any]:
        """All processes' rows of numbers, in the order of their ranks."""
        return rows

    def exchange(self, numbers: NDArray[Any], bounds: NDArray[np.int64]) -> NDArray[Any]:
        """Send `numbers[bounds[i] : bounds[i + 1]]` to process i, and return what arrives."""
        return numbers

    def broadcast(self, value: T) -> T:
        """Process 0's value."""
        return value

    def neighbours(self, value: T) -> list[T]:
        """The value of each process on this machine, this one included."""
        return [value]

    def scatter(self, share_of: Callable[[int], T] | None) -> T:
        """Each process's share, by a function of its rank that only process 0 gives."""
        assert share_of is not None
        return share_of(0)

    def should_stop(self, wanted_here: bool) -> bool:
        """Whether any process wants to stop, or has been interrupted."""
        return wanted_here

    def stopping_together(self) -> AbstractContextManager[None]:
        """Within the block, Ctrl-C waits for `should_stop` if other processes must hear of it."""
        return nullcontext()

    def total(self, own: Number) -> Number:
        """The sum of one number from each process."""
        total: Number = self.reduce(np.array([own])).item()
        return total

    def any(self, own: object) -> bool:
        """Whether this is true in any process."""
        return self.total(int(bool(own))) > 0

    def allgather(self, value: T) -> list[T]:
        """Each process's value, by rank."""
        return self.fold([value], list.__add__)

    def agree(self, what: str, value: T | None, advice: str = "") -> T | None:
        """The value that all processes share. One that gives None has no say."""
        given = [(rank, one) for rank, one in enumerate(self.allgather(value)) if one is not None]
        for rank, other in given[1:]:
            if other != given[0][1]:
                raise ValueError(
                    f"the processes differ in {what}: process {given[0][0]} has {given[0][1]}, "
                    f"and process {rank} has {other}{advice and '; '}{advice}"
                )
        return given[0][1] if given else None


SINGLE_PROCESS = ProcessGroup()


@contextmanager
def joined(comm: Any) -> Iterator[ProcessGroup]:
    """The cluster of an mpi4py communicator, or of None. An error in the block is raised in all."""
    if comm is None or isinstance(comm, ProcessGroup):
        yield comm or SINGLE_PROCESS
        return
    from hamsi.distributed.mpi import MpiGroup

    cluster = MpiGroup(comm)
    with cluster.connected():
        yield cluster
