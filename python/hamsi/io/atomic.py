"""Atomic writing of files.

A file is written in a private folder beside its target, and then moved over it. Whatever a library
puts in that folder is hidden from other users. The writer holds a lock there, which the system
releases if it is killed, and so the next writer can tell a leftover from a save that is at work.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The commands import this module for their help, which must not wait for NumPy.
    from hamsi._types import PathLike


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block succeeds.

    The result has the permissions of the file that it replaces. A new file follows the umask.
    """
    target = _target(path)
    # The target's own name could be too long to build on.
    prefix = f".hamsi-{hashlib.sha1(os.fsencode(target.name)).hexdigest()[:16]}-"
    try:
        for leftover in target.parent.glob(f"{prefix}*"):
            _remove_if_abandoned(leftover)
        with _private_folder(target.parent, prefix) as folder:
            yield (scratch := folder / f"new{target.suffix}")
            with scratch.open("rb") as written:  # The old file's mode may not let us open it later.
                _copy_permissions(target, scratch)
                os.fsync(written.fileno())
            scratch.replace(target)
        with suppress(OSError):  # Not every file system can flush a folder.
            _flush_folder(target.parent)
    except OSError as error:
        # A full disk's error names no file, and a scratch name would mean nothing to the caller.
        if error.errno and (error.filename is None or prefix in str(error.filename)):
            error.filename = os.fspath(path)
        raise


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


@contextmanager
def _private_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """Yield a new, locked folder that only its owner can enter, and remove it afterwards."""
    while True:
        folder = parent / f"{prefix}{secrets.token_hex(8)}"
        folder.mkdir(0o700)
        # Until it is locked, another writer may take it for a leftover. Then we make another.
        with suppress(FileNotFoundError, BlockingIOError):
            if (mode := folder.stat().st_mode) & 0o700 != 0o700:  # The umask may be 177.
                folder.chmod(mode | 0o700)
            lock, _ = _lock(folder)
            break
    try:
        yield folder
    finally:
        os.close(lock)  # NFS cannot remove a folder that holds an open file.
        shutil.rmtree(folder, ignore_errors=True)


def _lock(folder: Path) -> tuple[int, bool]:
    """Return the descriptor of a folder's lock, and whether the file system has locks at all.

    Raises:
        BlockingIOError: Another thread or process holds the lock.
        FileNotFoundError: The folder is being removed.
    """
    descriptor = os.open(folder / "lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(descriptor), (folder / "lock").stat()):
            raise FileNotFoundError(folder)
    except (BlockingIOError, FileNotFoundError):
        os.close(descriptor)
        raise
    except OSError:
        return descriptor, False
    return descriptor, True


def _remove_if_abandoned(leftover: Path) -> None:
    with suppress(OSError):  # It is in use, already gone, or another user's.
        if leftover.is_symlink() or not leftover.is_dir():
            leftover.unlink()
            return
        lock, is_held = _lock(leftover)
        try:
            if is_held:
                shutil.rmtree(leftover)
        finally:
            os.close(lock)


def _copy_permissions(target: Path, scratch: Path) -> None:
    """Give `scratch` the owner, group, mode and access list of `target`, as far as we may."""
    try:
        old = target.stat()
    except FileNotFoundError:
        return
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):  # Only a group's member may give a file to it, and root to a user.
            os.chown(scratch, owner, group)
    with suppress(OSError, AttributeError):  # On Linux, the folder may have passed on its own list.
        os.removexattr(scratch, "system.posix_acl_access")
    with suppress(PermissionError):  # Some file systems, such as FAT, have no modes.
        shutil.copystat(target, scratch)
        os.utime(scratch)
        if scratch.stat().st_gid != old.st_gid:
            # Users move between the group and the others, so both get only what both had.
            shared = old.st_mode >> 3 & old.st_mode & 0o7
            scratch.chmod(old.st_mode & 0o700 | shared << 3 | shared)


def _flush_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
