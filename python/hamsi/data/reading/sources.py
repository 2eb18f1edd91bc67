"""Gets from a folder, an archive or a compressed file to the plain file inside."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, Literal

import webencodings

from hamsi.errors import Setting, SettingError

# Real ratings pack by less than 20 to 1.
MAX_PACKING_RATIO = 200
ALWAYS_UNPACKED_BYTES = 2**28
MAX_NESTING = 4
CHUNK_BYTES = 2**20

# zipfile and the decompressors raise these for a cut, damaged or encrypted file.
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)

_ZIP = rb"PK(\x03\x04|\x05\x06)"
_DECOMPRESSORS: dict[bytes, Callable[[Path], BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


@dataclass(frozen=True)
class Source:
    """A plain file in the scratch folder.

    Attributes:
        inner_name: Its name inside the folder or archive that held it, if any.
        most_bytes: How large its content may be, for the size of the file that the caller gave.
    """

    path: Path
    format: Literal["text", "parquet", "npz"]
    inner_name: str
    most_bytes: int


def unpack(path: Path, wanted: str, scratch: Path) -> Source:
    """Link or unpack the table at `path` into `scratch`. Its content tells its format.

    Among several files, the one whose name matches the pattern `wanted` is taken.
    """
    inner_name = ""
    if not path.exists():
        path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib fails on an unknown user)
    if path.is_dir():
        files = [file for file in (*path.glob("*"), *path.glob("*/*")) if file.is_file()]
        inner_name = _choose([file.relative_to(path).as_posix() for file in files], wanted)
        path /= inner_name
    if path.is_char_device() or path.is_block_device():
        raise ValueError("it is a device, not a file")
    if path.is_fifo():  # A pipe can be read only once.
        with path.open("rb") as stream:
            path = _copy(stream, scratch / "copy", 2**63)
    path.open("rb").close()  # An error names the caller's file, and not the link.
    # DuckDB takes some names for patterns and cannot spell others, so it never sees the caller's.
    (scratch / "table").symlink_to(path.absolute())
    path = scratch / "table"
    limit = max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * path.stat().st_size)
    for depth in range(MAX_NESTING):
        with path.open("rb") as stream:
            start = stream.read(8)
        opener = next((it for magic, it in _DECOMPRESSORS.items() if re.match(magic, start)), None)
        if opener is None and not re.match(_ZIP, start):
            is_parquet = start.startswith(b"PAR1\x15")
            return Source(path, "parquet" if is_parquet else "text", inner_name, limit)
        target = scratch / f"unpacked{depth}"
        try:
            if opener is not None:
                with opener(path) as stream:
                    path = _copy(stream, target, limit)
                continue
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
                if names and all(name.endswith(".npy") for name in names):
                    _check_size(sum(entry.file_size for entry in archive.infolist()), limit)
                    return Source(path, "npz", inner_name, limit)
                if "[Content_Types].xml" in names or "mimetype" in names:
                    raise ValueError("it is a workbook or document; save the sheet as CSV")
                inner_name = _choose([name for name in names if not name.endswith("/")], wanted)
                _check_size(archive.getinfo(inner_name).file_size, limit)
                with archive.open(inner_name) as member:
                    path = _copy(member, target, limit)
        except DAMAGE as error:
            raise ValueError(f"it cannot be unpacked, and may be cut off: {error}") from None
    raise ValueError(f"it is packed {MAX_NESTING} or more times over; unpack it first")


def as_utf8(path: Path, encoding: str) -> Path:
    """Return the file if it is UTF-8, and else a UTF-8 copy beside it.

    A byte-order mark overrides `encoding`. Invalid bytes stay: they matter only if they are read.
    """
    try:
        declared = webencodings.Encoding(encoding, codecs.lookup(encoding))
    except LookupError as error:
        raise ValueError(str(error)) from None
    with path.open("rb") as stream:
        chunks = iter(lambda: stream.read(CHUNK_BYTES), b"")
        try:
            text, used = webencodings.iter_decode(chunks, declared, "surrogateescape")
            if used.codec_info.name == "utf-8":
                return path
            with path.with_name("utf8").open("wb") as copy:
                copy.writelines(part.encode(errors="surrogateescape") for part in text)
        except UnicodeError as error:
            problem = "it is cut off, or needs another ", Setting("encoding", ""), f" ({error})"
            raise SettingError(*problem) from None
    return path.with_name("utf8")


def _choose(names: Sequence[str], wanted: str) -> str:
    visible = sorted(name for name in names if not re.search(r"(^|/)(\.[^./]|__MACOSX)", name))
    matches = [name for name in visible if re.fullmatch(wanted, PurePosixPath(name).name, re.I)]
    candidates = matches or visible
    if not candidates:
        raise ValueError("it holds no files")
    if len(candidates) > 1:
        raise ValueError(f"cannot tell which of its files to read: {candidates[:10]}; pass one")
    return candidates[0]


def _copy(stream: BufferedIOBase | IO[bytes], target: Path, limit: int) -> Path:
    with target.open("wb") as copy:
        while chunk := stream.read(CHUNK_BYTES):
            copy.write(chunk)
            _check_size(copy.tell(), limit)
    return target


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"it unpacks to over {MAX_PACKING_RATIO} times its size; unpack it first")
