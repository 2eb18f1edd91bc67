"""What the machine is, and how busy."""

import platform
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from hamsi._native import LEVEL
from hamsi._version import __version__
from hamsi.experiments.records import Machine


def this_machine(threads: int) -> Machine:
    """Return the facts that a timing depends on."""
    versions = {"hamsi": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    return Machine(_cpu(), LEVEL, threads, f"{platform.system()} {platform.machine()}", versions)


def seconds_waited() -> float:
    """Return how long this process's threads have waited for a core. Only Linux counts it."""
    waits = []
    for thread in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):  # The thread has just ended.
            waits.append(int(thread.read_text().split()[1]))
    return sum(waits) / 1e9


def _cpu() -> str:
    with suppress(OSError, subprocess.CalledProcessError):
        if sys.platform == "darwin":
            query = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(query, text=True).strip()
        lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
        facts = {key.strip(): value.strip() for key, _, value in lines}
        # A virtual machine may give one name to several generations.
        keys = [key for key in ("cpu family", "model", "CPU part") if key in facts]
        numbers = ", ".join(f"{key.split()[-1]} {facts[key]}" for key in keys)
        return f"{facts.get('model name', platform.machine())} ({numbers})"
    return platform.processor() or platform.machine()
