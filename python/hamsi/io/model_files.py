"""Model and checkpoint files: safetensors, with the facts as JSON in its metadata, and no code."""

import json
import zlib
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from hamsi._types import PathLike
from hamsi.io.atomic import replacing
from hamsi.io.contents import Contents
from hamsi.io.migrations import migrate

VERSION = 2


class ModelFileError(ValueError):
    """A file that cannot be loaded as a model, or as a checkpoint."""


def as_json(facts: object) -> str:
    """Return JSON in which NumPy's numbers are written as plain ones."""
    return json.dumps(facts, default=lambda number: number.item())


def write(path: PathLike, contents: Contents, kind: str = "model") -> None:
    """Write atomically: a failure leaves any earlier file whole."""
    # safetensors writes an array's memory as it lies, without looking at the strides. It reads
    # numbers back as little-endian, so the checksum must be of that form too.
    arrays = {
        name: np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        for name, array in contents.arrays.items()
    }
    facts = as_json(contents.facts)
    checksum = _checksum(facts, arrays)
    metadata = {
        "format": f"hamsi {kind}",
        "version": str(VERSION),
        "checksum": checksum,
        "facts": facts,
    }
    with replacing(path) as scratch:
        scratch.write_bytes(save(arrays, metadata))


def read(path: PathLike, kind: str = "model") -> Contents:
    """Return the contents of a whole, undamaged file, brought up to the current version."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no {kind} file {path}")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata, kind)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError, AttributeError) as error:
        raise ModelFileError(f"{path} is cut short, or is not a hamsi {kind} ({error})") from None
    facts = metadata.get("facts", "")
    if metadata.get("checksum") != _checksum(facts, arrays):
        raise ModelFileError(f"{path} is damaged: its checksum does not match")
    try:
        contents = Contents(json.loads(facts), arrays)
        migrate(contents, kind, int(metadata["version"]))
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        problem = "its facts are incomplete, not JSON, or nested too deep"
        raise ModelFileError(f"{path} is damaged: {problem}") from None
    return contents


def _check_format(path: PathLike, metadata: dict[str, str], kind: str) -> None:
    version = metadata.get("version", "")
    if metadata.get("format") != f"hamsi {kind}" or not version.isdecimal():
        raise ModelFileError(f"{path} is a safetensors file, but not a hamsi {kind}")
    if int(version) > VERSION:
        raise ModelFileError(
            f"{path} has format version {version}, but this hamsi reads up to {VERSION}; upgrade"
        )


def _checksum(facts: str, arrays: dict[str, np.ndarray]) -> str:
    checksum = zlib.crc32(facts.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return f"{checksum:08x}"
