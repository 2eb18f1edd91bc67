"""Runs the scenarios: `python -m cluster_scenarios FOLDER [NAME ...]`, under mpiexec.

Starting a job takes far longer than these fits, so one job runs them all, and leaves each
process's results in a file for the tests.
"""

import pickle
import sys
from pathlib import Path

from mpi4py import MPI

from cluster_scenarios.registry import SCENARIOS, Place, run

here, results = Place(MPI.COMM_WORLD, Path(sys.argv[1])), {}
for name in sys.argv[2:] or SCENARIOS:
    try:
        results[name] = run(name, here)
    except Exception as error:
        results[name] = error
(here.folder / f"{here.rank}.pickle").write_bytes(pickle.dumps(results))
