"""Fits that run alike in one process and under mpiexec. Importing a module registers its own."""

from cluster_scenarios import checkpoints, failures, fits, stops

__all__ = ["checkpoints", "failures", "fits", "stops"]
