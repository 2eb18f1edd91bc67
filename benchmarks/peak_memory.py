"""The memory that a fit adds to its process, as Linux counts it."""

import multiprocessing
import re
from pathlib import Path
from typing import Any


def peak_bytes_of_fit(model: Any, X: Any, y: Any) -> int:
    """The peak resident memory above the arrays. A new process has no freed memory to reuse."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, (model, X, y))


def _measure(model: Any, X: Any, y: Any) -> int:
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the present size.
    before = bytes_of("VmRSS")
    model.fit(X, y)
    return bytes_of("VmHWM") - before


def bytes_of(field: str) -> int:
    """A figure of memory in this process's status, such as VmRSS."""
    (kilobytes,) = re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)
