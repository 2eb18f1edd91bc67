"""Atomic writing of files."""

from __future__ import annotations

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The commands import this module for their help, which must not wait for NumPy.
    from hamsi._types import PathLike


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds."""
    target = _target(path)
    scratch = target.with_name(f"{_scratch_prefix(target)}{secrets.token_hex(8)}{target.suffix}")
    try:
        yield scratch
        _flush(scratch)
        scratch.replace(target)
        with suppress(OSError):  # Not every file system can flush a folder.
            _flush(target.parent)
    except OSError as error:
        if error.errno and error.filename is None:  # A full disk's error names no file.
            error.filename = os.fspath(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def remove_leftovers(path: PathLike) -> None:
    """Delete the scratch files of writers of `path` that were killed. None may be at work."""
    target = _target(path)
    for scratch in target.parent.glob(f"{_scratch_prefix(target)}*"):
        scratch.unlink(missing_ok=True)


def check_writable(path: PathLike) -> None:
    """Raise now what `replacing` would raise after the work is done."""
    folder = _target(path).parent
    try:
        # Permission bits do not tell of a read-only mount, so only trying does.
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from None


def _target(path: PathLike) -> Path:
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file")
    return target


def _scratch_prefix(target: Path) -> str:
    """The name itself could be too long."""
    return f".hamsi-{hashlib.sha1(os.fsencode(target.name)).hexdigest()[:16]}-"


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
