"""The processes that share one fit. Only `hamsi.distributed.wire` imports MPI."""

from hamsi.distributed.group import SINGLE_PROCESS, ClusterError, ProcessGroup, joined

__all__ = ["SINGLE_PROCESS", "ClusterError", "ProcessGroup", "joined"]
