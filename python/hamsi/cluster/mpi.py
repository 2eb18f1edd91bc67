"""A cluster of MPI processes, in which a failure cannot leave the others waiting.

Every transfer begins with a roll call: one small sum in which each process says what it is about
to do, or that it has failed. So a process that fails anywhere between two transfers has only to
answer the next roll call. One that fails within a transfer aborts the job.
"""

import os
import signal
import sys
import threading
import time
import traceback
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hamsi._native import LEVEL, core
from hamsi._native.threads import default_jobs, make_team, usable_cores
from hamsi.cluster.base import Cluster, ClusterError, Operation

try:
    from mpi4py import MPI
except (ImportError, RuntimeError) as error:  # mpi4py raises the latter if it finds no MPI.
    raise ImportError(
        'training on MPI needs mpi4py and an MPI library: install hamsi with the extra "mpich", '
        f'or with "mpi" to use your own library ({str(error).splitlines()[0]})'
    ) from error

T = TypeVar("T")

WORLD = MPI.COMM_WORLD

# A roll call holds the failures, the step's tag and its square, and then room for a short sum.
_HEADING = 3
_SHORT_SUM = 29
_SECONDS_BEFORE_SLEEPING = 0.1


class MpiCluster(Cluster):
    """The processes of a communicator. `hamsi.cluster.joined` makes one."""

    def __init__(self, comm: Any) -> None:
        if not isinstance(comm, MPI.Intracomm):
            raise TypeError(f"comm must be a communicator such as MPI.COMM_WORLD, not {comm!r}")
        self._comm = comm.Dup()  # so that the caller's own messages cannot meet ours
        self.rank, self.size = comm.rank, comm.size
        self._in_transfer = False
        self._all_have_heard = False
        self._signalled = False
        self._fair_share = 1

    def meet_neighbours(self) -> None:
        """Find who shares this machine and its cores, and check that all compute alike."""
        self.agree("their instruction set", LEVEL, "set HAMSI_ISA to the lower one")
        machine = MPI.Get_processor_name()
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
        nearby = [theirs for name, theirs in self.everyones((machine, cores)) if name == machine]
        self.neighbours = len(nearby)
        rivals = sum(not cores.isdisjoint(theirs) for theirs in nearby)
        # All take the same number, since the slowest sets the pace anyway.
        self._fair_share = self.fold(max(1, min(default_jobs(), usable_cores() // rivals)), min)

    def team(self, n_jobs: int | None) -> core.Team:
        """This process's threads. By default they are its fair share of the machine."""
        return make_team(n_jobs, self._fair_share).among(self)

    def reduce(self, numbers: NDArray[Any], operation: Operation = "sum") -> NDArray[Any]:
        """Overwrite each number with its sum or maximum over all processes."""
        step = f"{operation} {numbers.size} {numbers.dtype.char}"
        if operation == "sum" and numbers.size <= _SHORT_SUM:
            numbers.flat[:] = self._roll_call(step, numbers.ravel())
            return numbers
        with self._transfer(step):
            how = MPI.SUM if operation == "sum" else MPI.MAX
            _wait(self._comm.Iallreduce(MPI.IN_PLACE, numbers, how))
        return numbers

    def fold(self, value: T, combine: Callable[[T, T], T]) -> T:
        """All processes' values, combined two at a time in the order of their ranks."""
        with self._transfer("fold"):
            folded: T = self._comm.allreduce(value, combine)
        return folded

    def concatenate(self, rows: NDArray[Any]) -> NDArray[Any]:
        """All processes' rows of numbers, in the order of their ranks."""
        own, sizes = np.ascontiguousarray(rows), self.everyones(rows.size)
        together = np.empty(sum(sizes), rows.dtype)
        with self._transfer("concatenate"):
            _wait(self._comm.Iallgatherv(own, (together, sizes)))
        return together.reshape(-1, *rows.shape[1:])

    def exchange(self, numbers: NDArray[Any], bounds: NDArray[np.int64]) -> NDArray[Any]:
        """Send `numbers[bounds[i] : bounds[i + 1]]` to process i, and return what arrives."""
        leaving = np.diff(bounds).tolist()
        with self._transfer("announce"):
            arriving = self._comm.alltoall(leaving)
        arrived = np.empty(sum(arriving), numbers.dtype)
        with self._transfer("exchange"):
            _wait(self._comm.Ialltoallv((numbers, leaving), (arrived, arriving)))
        return arrived

    def scatter(self, values: list[T] | None) -> T:
        """Hand each process its entry in process 0's list."""
        with self._transfer("scatter"):
            own: T = self._comm.scatter(values)
        return own

    def should_stop(self, wanted_here: bool) -> bool:
        """Whether any process wants to stop, or has been interrupted."""
        wanted, signalled = self._roll_call("stop?", np.array([wanted_here, self._signalled]))
        self.interrupted = bool(signalled)
        return bool(wanted or signalled)

    @contextmanager
    def stopping_together(self) -> Iterator[None]:
        """Within the block, Ctrl-C waits for `should_stop`."""
        usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if not usual or threading.current_thread() is not threading.main_thread():
            yield
            return
        signal.signal(signal.SIGINT, lambda *_: setattr(self, "_signalled", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """The block ends in all processes or raises in all. The cluster is of no use afterward."""
        try:
            yield
            self._roll_call("finish")
        except BaseException as error:
            if self._in_transfer:
                traceback.print_exception(error)
                sys.stderr.flush()
                self._comm.Abort(1)
            if not self._all_have_heard:
                self._sum_answers(np.array([1.0]))
                self._first_failure(f"{type(error).__name__}: {error}".removesuffix(": "))
            raise
        finally:
            self._comm.Free()

    @contextmanager
    def _transfer(self, step: str) -> Iterator[None]:
        self._roll_call(step)
        self._in_transfer = True
        yield
        self._in_transfer = False

    def _roll_call(self, step: str, numbers: Any = ()) -> NDArray[np.float64]:
        """Return the sum of a few numbers, or raise unless all processes are at this step."""
        tag = zlib.crc32(step.encode()) % 2**16
        sums = self._sum_answers(np.concatenate([(0, tag, tag * tag), numbers]))
        failures, tags, squares = map(int, sums[:_HEADING])
        # The tags have no variance only if all are the same.
        self._all_have_heard = failures > 0 or tags * tags != self.size * squares
        if failures:
            raise ClusterError(self._first_failure(""))
        if self._all_have_heard:
            raise ClusterError("the processes are out of step: each must make the same calls")
        return sums[_HEADING : _HEADING + len(numbers)]

    def _first_failure(self, own: str) -> str:
        self.first_to_fail, error = next(it for it in enumerate(self._comm.allgather(own)) if it[1])
        return f"process {self.first_to_fail} failed: {error}"

    def _sum_answers(self, answer: NDArray[Any]) -> NDArray[np.float64]:
        sums = np.zeros(_HEADING + _SHORT_SUM)
        sums[: len(answer)] = answer
        self._in_transfer = True
        _wait(self._comm.Iallreduce(MPI.IN_PLACE, sums))
        self._in_transfer = False
        return sums


def _wait(request: MPI.Request) -> None:
    """MPI's own wait spins, which starves the process that it waits for if they share a core."""
    began = time.perf_counter()
    while not request.Test():
        if time.perf_counter() - began < _SECONDS_BEFORE_SLEEPING:
            os.sched_yield()
        else:
            time.sleep(1e-4)
