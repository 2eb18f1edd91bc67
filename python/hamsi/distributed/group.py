"""The collective operations that a fit needs, which are trivial for a single process."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Literal, TypeVar

import numpy as np

from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi._types import Array, Indices

T = TypeVar("T")
Number = TypeVar("Number", int, float)
Operation = Literal["sum", "max"]


class ClusterError(RuntimeError):
    """Another process of the same fit failed. The message has its rank and its error."""


class ProcessGroup:
    """The processes that share a fit. This class is a group of one, and `MpiGroup` one of many.

    Every process must make the same calls in the same order.

    Attributes:
        rank, size: This process's number, from 0, and the number of processes.
        interrupted: Whether `should_stop` has found that any process got Ctrl-C.
        first_to_fail: After an error, the lowest rank that had one of its own.
    """

    rank = 0
    size = 1
    interrupted = False
    first_to_fail = 0

    @property
    def is_root(self) -> bool:
        """Whether this is process 0."""
        return self.rank == 0

    def team(self, n_jobs: int | None) -> core.Team:
        """Return this process's threads. Objectives that use them add across the group."""
        return make_team(n_jobs)

    def reduce(self, numbers: Array, operation: Operation = "sum") -> Array:
        """Overwrite each number with its sum or maximum over all processes."""
        return numbers

    def allreduce(self, value: T, combine: Callable[[T, T], T]) -> T:
        """Combine all processes' values two at a time, in the order of their ranks."""
        return value

    def concatenate(self, rows: Array) -> Array:
        """Join all processes' rows of numbers, in the order of their ranks."""
        return rows

    def alltoall(self, numbers: Array, bounds: Indices) -> Array:
        """Send `numbers[bounds[i] : bounds[i + 1]]` to process i, and return what arrives."""
        return numbers

    def broadcast(self, value: T) -> T:
        """Return process 0's value."""
        return value

    def gather_on_machine(self, value: T) -> list[T]:
        """Return the value of each process on this machine, this one included."""
        return [value]

    def scatter(self, part_for: Callable[[int], T] | None) -> T:
        """Return this process's part. Only process 0 gives the function from a rank to its part."""
        assert part_for is not None
        return part_for(0)

    def should_stop(self, wanted_here: bool) -> bool:
        """Return whether any process wants to stop, or has been interrupted."""
        return wanted_here

    def stopping_together(self) -> AbstractContextManager[None]:
        """Within the block, Ctrl-C waits for `should_stop` if other processes must hear of it."""
        return nullcontext()

    def total(self, own: Number) -> Number:
        """Add up one number from each process."""
        total: Number = own if self.size == 1 else self.reduce(np.array([own])).item()
        return total

    def any(self, own: object) -> bool:
        """Return whether a condition is true in any process."""
        return self.total(int(bool(own))) > 0

    def allgather(self, value: T) -> list[T]:
        """Return each process's value, in the order of their ranks."""
        return self.allreduce([value], list.__add__)

    def first(self, value: T) -> T:
        """Return the value of the first process whose value is not empty or None."""
        return self.allreduce(value, lambda earlier, later: earlier or later)

    def agree(self, what: str, value: object, advice: str = "") -> None:
        """Raise `ValueError` unless all processes give the same value. None matches any value."""
        given = [(rank, one) for rank, one in enumerate(self.allgather(value)) if one is not None]
        for rank, other in given[1:]:
            if other != given[0][1]:
                raise ValueError(
                    f"the processes differ in {what}: process {given[0][0]} has {given[0][1]}, "
                    f"and process {rank} has {other}{advice and '; '}{advice}"
                )


SINGLE_PROCESS = ProcessGroup()
