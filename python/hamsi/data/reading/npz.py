"""A table in NumPy's `.npz` format."""

import math
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError

from numpy.lib import format as npy

from hamsi._types import Array, Matrix
from hamsi.data.reading.sources import DAMAGE
from hamsi.data.reading.table import Column, Field, Table

# NumPy and SciPy parse a header and trust it, so a wrong one surfaces as any of these.
_FAULTS = (ValueError, LookupError, TypeError, AttributeError, OverflowError, SyntaxError)
_INDEX_ARRAYS = {"shape", "row", "col", "coords", "indices", "indptr"}


class ArrayTable(Table):
    """An `.npz` file of columns, of one two-dimensional table, or of a SciPy sparse matrix."""

    def __init__(self, path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as archive:
                arrays = {
                    entry.filename.removesuffix(".npy"): _read_array(archive, entry)
                    for entry in archive.infolist()
                }
            if {"format", "shape", "data"} <= arrays.keys():
                arrays = _stored_entries(path, arrays)
        except (*DAMAGE, *_FAULTS, TokenError) as error:
            raise ValueError(f"it cannot be read as NumPy arrays: {error}") from None
        first, *others = arrays.values()
        if not others and first.dtype.names:
            arrays = {name: first[name] for name in first.dtype.names}
        elif not others and first.ndim == 2 and len(first):
            arrays = {str(position): column for position, column in enumerate(first.T[:100])}
        self.names = list(arrays)
        self._columns = list(arrays.values())

    def read(self, fields: Sequence[Field]) -> list[Column]:
        """Return whole columns, in the file's order."""
        columns = [self._columns[field.position] for field in fields]
        shapes = {
            self.names[field.position]: it.shape for field, it in zip(fields, columns, strict=True)
        }
        if len(set(shapes.values())) > 1 or columns[0].ndim != 1:
            raise ValueError(f"its arrays must be columns of one length, not of shapes {shapes}")
        for field, column in zip(fields, columns, strict=True):
            if column.dtype.kind == "V":
                raise ValueError(f"the {field.name}s are records or raw bytes ({column.dtype})")
        return list(columns)


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Array:
    # NumPy allocates what a header states. If that is too little, zip's checksum is never read.
    with archive.open(entry) as stream:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        held = entry.file_size - stream.tell()
        if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) != held:
            raise ValueError(f"{entry.filename} states {shape} of {dtype}, but has {held:,} bytes")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def _stored_entries(path: Path, arrays: Mapping[str, Array]) -> dict[str, Array]:
    from scipy.sparse import load_npz

    # SciPy would round fractions, and drop the values that lie past the last offset.
    if any(arrays[name].dtype.kind not in "iu" for name in _INDEX_ARRAYS & arrays.keys()):
        raise ValueError("the sparse matrix's shape and indices must be integers")
    with path.open("rb") as stream:
        matrix: Matrix = load_npz(stream)
    if matrix.ndim != 2 or matrix.format not in ("coo", "csr", "csc"):
        raise ValueError("a sparse matrix must have two dimensions and be COO, CSR or CSC")
    if matrix.format != "coo":
        # SciPy's conversion trusts the offsets, and writes out of bounds if they are wrong.
        matrix.check_format(full_check=True)
        offsets = matrix.indptr
        if (offsets[1:] < offsets[:-1]).any() or offsets[-1] != len(arrays["data"]):
            raise ValueError("the sparse matrix's offsets do not rise to its number of values")
    entries = matrix.tocoo()
    return {"user": entries.row, "item": entries.col, "rating": entries.data}
