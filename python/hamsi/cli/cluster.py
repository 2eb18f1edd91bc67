"""`hamsi fit --mpi`: who reads what, and who speaks."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hamsi.cli.fitting import Parts, Sources
from hamsi.cli.messages import EXIT_FAILURE, EXIT_INTERRUPTED
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup, joined

# Reads a fit's data. It is given the cluster if each process reads a file of its own.
Reader = Callable[[Sources, ProcessGroup | None], Parts]


@contextmanager
def processes(mpi: bool) -> Iterator[ProcessGroup]:
    """The processes that `mpiexec` started, or this one alone. Only one tells of a failure."""
    comm, cluster = None, None
    if mpi:
        from hamsi.distributed.wire import world

        comm = world()
    try:
        with joined(comm) as cluster:
            yield cluster
    except (Exception, KeyboardInterrupt) as error:
        if cluster is None or cluster.rank == cluster.first_to_fail:
            raise
        interrupted = isinstance(error, KeyboardInterrupt)
        raise SystemExit(EXIT_INTERRUPTED if interrupted else EXIT_FAILURE) from None


@contextmanager
def leader_speaking(cluster: ProcessGroup) -> Iterator[None]:
    """Within the block every process would give the same warnings, so only one does."""
    with warnings.catch_warnings(action=None if cluster.leads else "ignore"):
        yield


def input_files(sources: Sources, cluster: ProcessGroup) -> list[Path]:
    """The files that any of the processes reads."""
    if not _each_reads(sources, cluster):
        return sources.files
    return [*sources.files, *(_file_of(rank, sources) for rank in range(cluster.size))]


def read_share(read: Reader, sources: Sources, cluster: ProcessGroup) -> Parts:
    """This process's data, from its own file or from process 0, which has all held-out files."""
    if _each_reads(sources, cluster):
        return read(_own_sources(sources, cluster), cluster)
    if cluster.size == 1:
        return read(sources, None)
    share_of = partial(_share, read(sources, None), cluster.size) if cluster.leads else None
    return cluster.scatter(share_of)


def _each_reads(sources: Sources, cluster: ProcessGroup) -> bool:
    return cluster is not SINGLE_PROCESS and "{rank" in str(sources.data)


def _file_of(rank: int, sources: Sources) -> Path:
    try:
        return Path(str(sources.data).format(rank=rank))
    except (ValueError, LookupError, AttributeError, TypeError):
        raise ValueError(f"write {{rank}} or {{rank:05d}} in {sources.data}") from None


def _own_sources(sources: Sources, cluster: ProcessGroup) -> Sources:
    if isinstance(sources.test, float):
        raise ValueError("with a file for each process, --test must be a file")
    if (unread := _file_of(cluster.size, sources)).exists():
        raise ValueError(f"no process would read {unread}; start one for each file")
    own = replace(sources, data=_file_of(cluster.rank, sources))
    if cluster.leads:
        return own
    return replace(own, test=None, validation=_if_a_fraction(own.validation))


def _share(parts: Parts, size: int, rank: int) -> Parts:
    """A stretch of a table's rows. Ratings stay with process 0, since `fit` deals them itself."""
    training = (None,) if rank else parts.training
    if len(parts.training) > 1:
        count = len(parts.training[1])
        if parts.categorical is not None and count < size:
            raise ValueError(f"a table of {count} rows is too small for {size} processes")
        rows = np.arange(rank * count // size, (rank + 1) * count // size)
        training = tuple(column[rows] for column in parts.training)
    own = replace(parts, training=training)
    return replace(own, validation=_if_a_fraction(own.validation), test=None) if rank else own


def _if_a_fraction(validation: object) -> float | None:
    return validation if isinstance(validation, float) else None
