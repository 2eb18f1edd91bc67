"""One process for scaling.py. It takes a folder of shards, settings as JSON, and a count."""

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


def timed_fit(rows: slice) -> tuple[MatrixFactorization, float]:
    """A new model, and the seconds that it took. All processes start together."""
    model = MatrixFactorization(**json.loads(sys.argv[2]))
    if comm:
        comm.Barrier()
    began = time.perf_counter()
    return model.fit(pairs[rows], values[rows], comm=comm), time.perf_counter() - began


timed_fit(slice(100))  # Imports are not timed.
before, seconds = bytes_of("VmRSS"), []
for _ in range(int(sys.argv[3])):
    model = None  # The last one's memory is free for the next.
    model, taken = timed_fit(slice(None))
    seconds.append(taken)
    if len(seconds) == 1:
        peak = bytes_of("VmHWM")

last = model.report_.history[-1]
figures = {
    "first": seconds[0],
    "seconds": seconds[-1],
    "passes": last.passes,
    "rmse": last.training_error,
    "ratings": len(values),
    "items": len(model.item_ids_),
    "peak": comm.allreduce(peak, max) if comm else peak,
    "added": peak - before,
}
if not comm or comm.rank == 0:
    print(json.dumps(figures))
