"""A group of MPI processes, in which a failure cannot leave the others waiting.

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
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from hamsi._native import LEVEL, core
from hamsi._native.threads import default_jobs, make_team, usable_cores
from hamsi._types import Array, Doubles, Indices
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

    def __init__(self, comm: object) -> None:
        if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
            raise TypeError(f"comm must be a communicator such as MPI.COMM_WORLD, not {comm!r}")
        self._callers_comm = comm
        self.rank, self.size = comm.rank, comm.size
        self._in_transfer = False
        self._training = False
        self._all_have_heard = False
        self._signalled = False
        self._neighbours = [self.rank]
        self._default_threads = 1

    def team(self, n_jobs: int | None) -> core.Team:
        """Return this process's threads. By default, a machine's cores are shared equally."""
        return make_team(n_jobs, self._default_threads).among(self)

    def reduce(self, numbers: Array, operation: Operation = "sum") -> Array:
        """Overwrite each number with its sum or maximum over all processes."""
        step = f"{operation} {numbers.size} {numbers.dtype.char}"
        short = operation == "sum" and numbers.size <= _SHORT_SUM
        with self._transfer(step, numbers.ravel() if short else ()) as sums:
            if short:
                numbers.flat[:] = sums
            else:
                self._wire.reduce(numbers, operation)
        return numbers

    def allreduce(self, value: T, combine: Callable[[T, T], T]) -> T:
        """Combine all processes' values two at a time, in the order of their ranks."""
        with self._transfer("allreduce"):
            return self._wire.allreduce(value, combine)

    def broadcast(self, value: T) -> T:
        """Return process 0's value."""
        with self._transfer("broadcast"):
            return self._wire.broadcast(value)

    def gather_on_machine(self, value: T) -> list[T]:
        """Return the value of each process on this machine, this one included."""
        values = self.allgather(value)
        return [values[rank] for rank in self._neighbours]

    def concatenate(self, rows: Array) -> Array:
        """Join all processes' rows of numbers, in the order of their ranks."""
        own, sizes = np.ascontiguousarray(rows), self.allgather(rows.size)
        together = np.empty(sum(sizes), rows.dtype)
        with self._transfer("concatenate"):
            self._wire.concatenate(own, together, sizes)
        return together.reshape(-1, *rows.shape[1:])

    def alltoall(self, numbers: Array, bounds: Indices) -> Array:
        """Send `numbers[bounds[i] : bounds[i + 1]]` to process i, and return what arrives."""
        leaving, arriving, ones = np.diff(bounds), np.empty(self.size, np.int64), [1] * self.size
        with self._transfer("announce"):
            self._wire.alltoall(leaving, ones, arriving, ones)
        arrived = np.empty(arriving.sum(), numbers.dtype)
        with self._transfer("alltoall"):
            self._wire.alltoall(numbers, leaving.tolist(), arrived, arriving.tolist())
        return arrived

    def scatter(self, part_for: Callable[[int], T] | None) -> T:
        """Return this process's part, which process 0 makes and sends one at a time."""
        for rank in range(1, self.size):
            part = part_for(rank) if part_for else None
            with self._transfer("scatter"):
                if self.is_root:
                    self._wire.send(part, rank)
                elif self.rank == rank:
                    own: T = self._wire.receive(0)
        return part_for(0) if part_for else own

    def should_stop(self, wanted_here: bool) -> bool:
        """Return whether any process wants to stop, or has been interrupted."""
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
        """Connect the processes for one block, which ends in all of them or raises in all."""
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
        rivals = sum(not cores.isdisjoint(theirs) for theirs in self.gather_on_machine(cores))
        # All take the same number of threads, since the slowest sets the pace anyway.
        self._default_threads = self.allreduce(
            max(1, min(default_jobs(), usable_cores() // rivals)), min
        )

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
    def _transfer(self, step: str, numbers: Sequence[float] | Array = ()) -> Iterator[Doubles]:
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
        self.first_to_fail, message = self._wire.allreduce(
            (self.rank, own), lambda first, other: first if first[1] else other
        )
        return message

    def _sum_answers(self, answer: Sequence[float] | Array) -> Doubles:
        sums = np.zeros(_HEADING + _SHORT_SUM)
        sums[: len(answer)] = answer
        self._wire.reduce(sums, "sum")
        return sums


@contextmanager
def _handling_ctrl_c(handler: Callable[..., None]) -> Iterator[None]:
    """Handle Ctrl-C within the block, unless the program has set a handler of its own."""
    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
