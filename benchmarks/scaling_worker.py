"""One process of a fit for scaling.py. It takes a folder of shards, and settings as JSON."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from peak_memory import bytes_of

from hamsi import MatrixFactorization

folder, comm = Path(sys.argv[1]), None
if (folder / "1.npz").exists():
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
with np.load(folder / f"{comm.rank if comm else 0}.npz") as shard:
    pairs, values = shard["pairs"], shard["values"]

model = MatrixFactorization(**json.loads(sys.argv[2]))
model.fit(pairs[:100], values[:100], comm=comm)  # Imports are not timed, and all start together.
before, began = bytes_of("VmRSS"), time.perf_counter()
model.fit(pairs, values, comm=comm)
seconds, peak = time.perf_counter() - began, bytes_of("VmHWM")

last = model.report_.history[-1]
figures = {
    "seconds": seconds,
    "setup": model.report_.setup_seconds,
    "solving": last.seconds,
    "passes": last.passes,
    "rmse": last.training_error,
    "ratings": len(values),
    "items": len(model.item_ids_),
    "peak": comm.allreduce(peak, max) if comm else peak,
    "added": peak - before,
}
if not comm or comm.rank == 0:
    print(json.dumps(figures))
