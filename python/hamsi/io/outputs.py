"""Checks, before a long run, that its outputs can be written and will replace no input."""

from collections.abc import Iterable
from pathlib import Path

from hamsi.io.atomic import check_writable

PLOT_SUFFIXES = (".png", ".pdf", ".svg")
OUR_SUFFIXES = (*PLOT_SUFFIXES, ".html", ".json")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that cannot be written, or is an input or another output. Skip None."""
    taken = {path: "an input" for path in inputs if path is not None}
    for output in filter(None, outputs):
        check_writable(output)
        for path, role in taken.items():
            if _is_same(output, path):
                raise ValueError(f"cannot write {output}: it is also {role}")
            # Which file in a folder holds the ratings is the reader's choice.
            is_within = path.is_dir() and output.resolve().is_relative_to(path.resolve())
            if is_within and output.exists() and output.suffix not in OUR_SUFFIXES:
                raise ValueError(f"cannot replace {output}: it is in the input folder {path}")
        taken[output] = "another output"


def check_plot_suffix(path: Path | None) -> None:
    """Refuse a plot's path that names no format that we draw."""
    if path is not None and path.suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(f"the plot's name must end in {', '.join(PLOT_SUFFIXES)}, unlike {path}")


def _is_same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()
