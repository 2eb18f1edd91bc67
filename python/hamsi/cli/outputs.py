"""Checks, before a command's work starts, that its outputs can be written."""

from collections.abc import Sequence
from pathlib import Path

from hamsi import _files
from hamsi.experiments.outputs import check_outputs


def check_writable(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse an output that is an input, or that an atomic write would fail on. None is no file."""
    check_outputs(outputs, inputs)
    for output in filter(None, outputs):
        _files.check_writable(output)
