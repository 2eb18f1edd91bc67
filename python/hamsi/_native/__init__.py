"""Loads the compiled core, at the best instruction-set level that this CPU runs."""

import os
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from hamsi._native.cpu import supported_levels


def _folder(level: str) -> str:
    return level.replace("-", "_")


def available_levels() -> list[str]:
    """Return the levels that were built and that this CPU runs, slowest first."""
    return [
        level
        for level in supported_levels()
        if any((Path(home) / _folder(level)).is_dir() for home in __path__)
    ]


def _choose_level() -> str:
    levels = available_levels()
    if not levels:
        raise ImportError("hamsi was built for none of the instruction sets that this CPU has")
    level = os.environ.get("HAMSI_ISA") or levels[-1]
    if level not in levels:
        raise ImportError(f"HAMSI_ISA is {level!r}, but this machine offers {', '.join(levels)}")
    return level


def _load(level: str) -> ModuleType:
    # By default a waiting thread spins for milliseconds, which makes a fit ten times slower when
    # another process needs the core that it waits for. GNU OpenMP reads the limit as it loads.
    ours = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
    if ours:
        os.environ["GOMP_SPINCOUNT"] = "5000"
    try:
        return import_module(f"{__name__}.{_folder(level)}.core")
    finally:
        if ours:
            del os.environ["GOMP_SPINCOUNT"]


LEVEL = _choose_level()

if TYPE_CHECKING:
    from hamsi._native import core as core
else:
    core = _load(LEVEL)
