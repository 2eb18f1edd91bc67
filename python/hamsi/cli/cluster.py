"""`hamsi fit --mpi`: who reads what, and who speaks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from hamsi.cli.fitting import Parts, Sources
from hamsi.cli.messages import EXIT_FAILURE, EXIT_INTERRUPTED
from hamsi.cluster import Cluster, joined


@contextmanager
def processes(mpi: bool) -> Iterator[Cluster]:
    """The processes that `mpiexec` started, or this one alone. Only one tells of a failure."""
    comm, cluster = None, None
    if mpi:
        from hamsi.cluster.mpi import WORLD

        comm = WORLD
    try:
        with joined(comm) as cluster:
            yield cluster
    except (Exception, KeyboardInterrupt) as error:
        if cluster is None or cluster.rank == cluster.first_to_fail:
            raise
        interrupted = isinstance(error, KeyboardInterrupt)
        raise SystemExit(EXIT_INTERRUPTED if interrupted else EXIT_FAILURE) from None


@contextmanager
def leader_speaking(cluster: Cluster) -> Iterator[None]:
    """Within the block every process would give the same warnings, so only one does."""
    with warnings.catch_warnings(action=None if cluster.leads else "ignore"):
        yield


def own_sources(sources: Sources, cluster: Cluster) -> Sources:
    """Of a file for each process, this one's. Only process 0 reads held-out files."""
    if isinstance(sources.test, float):
        raise ValueError("with a file for each process, --test must be a file")

    def file_of(rank: int) -> Path:
        try:
            return Path(str(sources.data).format(rank=rank))
        except (ValueError, LookupError, AttributeError):
            raise ValueError(f"write {{rank}} or {{rank:05d}} in {sources.data}") from None

    if (unread := file_of(cluster.size)).exists():
        raise ValueError(f"no process would read {unread}; start one for each file")
    own = replace(sources, data=file_of(cluster.rank))
    if cluster.leads:
        return own
    return replace(
        own, test=None, validation=None if isinstance(own.validation, Path) else own.validation
    )


def handed_out(parts: Parts | None, cluster: Cluster) -> Parts:
    """This process's share of what process 0 has read. `fit` deals ratings itself."""
    if parts is None:
        return cluster.scatter(None)
    if cluster.size == 1:
        return parts
    cluster.scatter([None, *(_share(parts, rank, cluster.size) for rank in range(1, cluster.size))])
    return replace(_share(parts, 0, cluster.size), validation=parts.validation, test=parts.test)


def _share(parts: Parts, rank: int, size: int) -> Parts:
    training = (None,) if rank else parts.training
    if len(parts.training) > 1:
        rows = np.array_split(np.arange(len(parts.training[1])), size)[rank]
        training = tuple(column[rows] for column in parts.training)
    fraction = parts.validation if isinstance(parts.validation, float) else None
    return replace(parts, training=training, validation=fraction, test=None)
