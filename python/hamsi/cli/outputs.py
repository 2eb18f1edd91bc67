"""Checks, before a command's work starts, that its outputs can be written."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile

from hamsi.experiments.outputs import check_outputs


def check_writable(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse an output that is an input, or that an atomic write would fail on. None is no file."""
    check_outputs(outputs, inputs)
    for output in filter(None, outputs):
        if output.exists() and not output.is_file():
            raise OSError(f"cannot write {output}: it is not a regular file")
        try:
            # Permission bits do not tell of a read-only mount, so only trying does.
            TemporaryFile(dir=output.resolve().parent).close()
        except OSError as error:
            raise OSError(f"cannot write {output}: {error.strerror}") from None
