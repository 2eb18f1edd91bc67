"""The processes that share one fit. Only `hamsi.cluster.wire` imports MPI."""

from hamsi.cluster.base import ALONE, Cluster, ClusterError, joined

__all__ = ["ALONE", "Cluster", "ClusterError", "joined"]
