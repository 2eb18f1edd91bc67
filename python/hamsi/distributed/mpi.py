"""A cluster of MPI processes, in which a failure cannot leave the others waiting.

Every transfer begins with a roll call: one small sum in which each process says what it is about
to do, or that it has failed. So a process that fails anywhere between two transfers has only to
answer the next roll call. Ctrl-C waits until a transfer is over, and any other failure within one
aborts the job.
"""

import os
import signal
import sys
import threading
import traceback
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hamsi._native import LEVEL, core
from hamsi._native.threads import default_jobs, make_team, usable_cores
from hamsi.distributed.group import ClusterError, Operation, ProcessGroup
from hamsi.distributed.wire import MPI, Wire

T = TypeVar("T")

# A roll call holds the failures, the step's tag and its square, and then room for a short sum.
_HEADING = 3
_SHORT_SUM = 29
_CTRL_C = KeyboardInterrupt.__name__


class MpiGroup(ProcessGroup):
    """The processes of a communicator. `hamsi.distributed.joined` makes one."""

    _wire: Wire

    def __init__(self, comm: Any) -> None:
        if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
            raise TypeError(f"comm must be a communicator such as MPI.COMM_WORLD, not {comm!r}")
        self._callers_comm = comm
        self.rank, self.size = comm.rank, comm.size
        self._in_transfer = False
        self._training = False
        self._all_have_heard = False
        self._signalled = False
        self._neighbours = [self.rank]
        self._fair_share = 1

    def team(self, n_jobs: int | None) -> core.Team:
        """This process's threads. By default they are its fair share of the machine."""
        return make_team(n_jobs, self._fair_share).among(self)

    def reduce(self, numbers: NDArray[Any], operation: Operation = "sum") -> NDArray[Any]:
        """Overwrite each number with its sum or maximum over all processes."""
        step = f"{operation} {numbers.size} {numbers.dtype.char}"
        short = operation == "sum" and numbers.size <= _SHORT_SUM
        with self._transfer(step, numbers.ravel() if short else ()) as sums:
            if short:
                numbers.flat[:] = sums
            else:
                self._wire.reduce(numbers, operation)
        return numbers

    def fold(self, value: T, combine: Callable[[T, T], T]) -> T:
        """All processes' values, combined two at a time in the order of their ranks."""
        with self._transfer("fold"):
            return self._wire.fold(value, combine)

    def broadcast(self, value: T) -> T:
        """Process 0's value."""
        with self._transfer("broadcast"):
            return self._wire.broadcast(value)

    def neighbours(self, value: T) -> list[T]:
        """The value of each process on this machine, this one included."""
        values = self.allgather(value)
        return [values[rank] for rank in self._neighbours]

    def concatenate(self, rows: NDArray[Any]) -> NDArray[Any]:
        """All processes' rows of numbers, in the order of their ranks."""
        own, sizes = np.ascontiguousarray(rows), self.allgather(rows.size)
        together = np.empty(sum(sizes), rows.dtype)
        with self._transfer("concatenate"):
            self._wire.concatenate(own, together, sizes)
        return together.reshape(-1, *rows.shape[1:])

    def exchange(self, numbers: NDArray[Any], bounds: NDArray[np.int64]) -> NDArray[Any]:
        """Send `numbers[bounds[i] : bounds[i + 1]]` to process i, and return what arrives."""
        leaving, arriving, ones = np.diff(bounds), np.empty(self.size, np.int64), [1] * self.size
        with self._transfer("announce"):
            self._wire.exchange(leaving, ones, arriving, ones)
        arrived = np.empty(arriving.sum(), numbers.dtype)
        with self._transfer("exchange"):
            self._wire.exchange(numbers, leaving.tolist(), arrived, arriving.tolist())
        return arrived

    def scatter(self, share_of: Callable[[int], T] | None) -> T:
        """Each process's share, which process 0 makes and sends one at a time."""
        for rank in range(1, self.size):
            share = share_of(rank) if share_of else None
            with self._transfer("hand out"):
                if self.leads:
                    self._wire.send(share, rank)
                elif self.rank == rank:
                    own: T = self._wire.receive(0)
        return share_of(0) if share_of else own

    def should_stop(self, wanted_here: bool) -> bool:
        """Whether any process wants to stop, or has been interrupted."""
        with self._transfer("stop?", (wanted_here, self._signalled)) as (wanted, signalled):
            self.interrupted = bool(signalled)
        return bool(wanted or signalled)

    @contextmanager
    def stopping_together(self) -> Iterator[None]:
        """Within the block, Ctrl-C waits for `should_stop`, or else for a transfer after it."""
        self._training = True
        try:
            yield
        finally:
            self._training = False

    @contextmanager
    def connected(self) -> Iterator[None]:
        """The block ends in all processes or raises in all. The cluster is of no use afterward."""
        self._in_transfer = True
        with _handling_ctrl_c(self._on_ctrl_c), Wire.over(self._callers_comm) as self._wire:
            try:
                self._in_transfer = False
                self._meet_neighbours()
                yield
                with self._transfer("finish"):
                    self._all_have_heard = True
            except BaseException as error:
                self._tell_the_others(error)
                raise
        if self._signalled:
            raise KeyboardInterrupt

    def _meet_neighbours(self) -> None:
        """Find who shares this machine and its cores, and check that all compute alike."""
        self.agree("their instruction set", LEVEL, "set HAMSI_ISA to the lower one")
        machine = MPI.Get_processor_name()
        names = self.allgather(machine)
        self._neighbours = [rank for rank, name in enumerate(names) if name == machine]
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
        rivals = sum(not cores.isdisjoint(theirs) for theirs in self.neighbours(cores))
        # All take the same number, since the slowest sets the pace anyway.
        self._fair_share = self.fold(max(1, min(default_jobs(), usable_cores() // rivals)), min)

    def _on_ctrl_c(self, *_: object) -> None:
        self._signalled = True
        if not (self._in_transfer or self._training):
            raise KeyboardInterrupt

    def _tell_the_others(self, error: BaseException) -> None:
        if self._in_transfer:
            traceback.print_exception(error)
            sys.stderr.flush()
            self._callers_comm.Abort(1)
        if not self._all_have_heard:
            self._in_transfer = True
            self._sum_answers([1])
            self._first_failure(f"{type(error).__name__}: {error}".removesuffix(": "))

    @contextmanager
    def _transfer(self, step: str, numbers: Any = ()) -> Iterator[NDArray[np.float64]]:
        """Yield the sums of a few numbers, or raise unless all processes are at this step."""
        if self._signalled and not self._training:
            raise KeyboardInterrupt
        self._in_transfer = True
        tag = zlib.crc32(step.encode()) % 2**16
        sums = self._sum_answers(np.concatenate([(0, tag, tag * tag), numbers]))
        if trouble := self._trouble_in(*map(int, sums[:_HEADING])):
            self._all_have_heard, self._in_transfer = True, False
            raise trouble
        yield sums[_HEADING : _HEADING + len(numbers)]
        self._in_transfer = False

    def _trouble_in(self, failures: int, tags: int, squares: int) -> BaseException | None:
        if failures:
            message = self._first_failure("")
            if message == _CTRL_C:
                return KeyboardInterrupt()
            return ClusterError(f"process {self.first_to_fail} failed: {message}")
        if tags * tags != self.size * squares:  # The tags have no variance only if all are equal.
            return ClusterError("the processes are out of step: each must make the same calls")
        return None

    def _first_failure(self, own: str) -> str:
        self.first_to_fail, message = self._wire.fold(
            (self.rank, own), lambda first, other: first if first[1] else other
        )
        return message

    def _sum_answers(self, answer: Any) -> NDArray[np.float64]:
        sums = np.zeros(_HEADING + _SHORT_SUM)
        sums[: len(answer)] = answer
        self._wire.reduce(sums, "sum")
        return sums


@contextmanager
def _handling_ctrl_c(handler: Callable[..., None]) -> Iterator[None]:
    """A handler that the program has set itself stays."""
    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
