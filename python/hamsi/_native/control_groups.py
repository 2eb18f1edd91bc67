"""Reads the limits that a container or a batch job sets through Linux's cgroups, v1 or v2."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def memory_limits(root: Path = Path("/")) -> Iterator[int]:
    """Yield the memory limits of this process's cgroup and of its ancestors, in bytes."""
    for group in _groups("memory", root):
        for name in "memory.max", "memory.limit_in_bytes":
            yield from _numbers(group / name)


def core_limits(root: Path = Path("/")) -> Iterator[int]:
    """Yield the CPU quotas of this process's cgroup and of its ancestors, rounded up to cores."""
    for group in _groups("cpu", root):
        for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            match [number for name in names for number in _numbers(group / name)]:
                case [quota, period] if quota > 0:  # Version 1 writes -1 for no limit.
                    yield math.ceil(quota / period)


def _groups(controller: str, root: Path) -> Iterator[Path]:
    listing, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in listing.read_text().splitlines() if listing.is_file() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            hierarchy = mount / controller if controllers else mount
            group = Path(name.lstrip("/"))
            yield from (hierarchy / each for each in (group, *group.parents))


def _numbers(path: Path) -> list[int]:
    with suppress(OSError, ValueError):  # Version 2 writes "max" for no limit.
        return [int(word) for word in path.read_text().split()]
    return []
