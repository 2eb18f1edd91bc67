"""Tables in Parquet and NumPy files, whose columns already have types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from hamsi.data.arrays import RowError
from hamsi.data.ids import IdColumn
from hamsi.data.reading.cells import Cells, encode_cells, read_ids, read_numbers
from hamsi.data.reading.database import (
    Connection,
    fetch,
    file_literal,
    first_sentence,
    is_interrupt,
)
from hamsi.data.reading.fields import Column, Field
from hamsi.data.reading.mixed_cells import read_mixed, read_texts
from hamsi.data.reading.sources import DAMAGE
from hamsi.data.reading.text_table import TextFormat
from hamsi.data.reading.times import read_times

_NUMBERS = {"float", "double", "boolean", "tinyint", "smallint", "integer", "bigint"}
_NUMBERS |= {"utinyint", "usmallint", "uinteger", "ubigint"}


class ParquetTable:
    """A Parquet file. Text ids stay text, even if they look like integers."""

    def __init__(self, database: Connection, path: Path, given: TextFormat) -> None:
        self._database = database
        self._given = given
        self._scan = f"read_parquet({file_literal(path)}, hive_partitioning = false)"
        with _refusing_damage():
            table = database.sql(f"FROM {self._scan}")
        self.names = table.columns
        self._types = [column_type.id for column_type in table.types]

    def read(self, fields: Sequence[Field]) -> list[Column]:
        """Whole columns, in the file's order. A bad cell raises `RowError`."""
        with _refusing_damage():
            return [self._read(field) for field in fields]

    def locate(self, row: int) -> str:
        """The row's number, from 0."""
        return f"row {row}"

    def _read(self, field: Field) -> Column:
        stored, column = self._types[field.position], f"#{field.position + 1}"
        if stored in _NUMBERS and field.kind == "mixed":
            query = f"SELECT coalesce({column}::DOUBLE, 'nan') FROM {self._scan}"
            return fetch(self._database, query)[0]
        if stored in _NUMBERS and field.kind != "text":
            return self._read_typed(column, field)
        if field.kind == "time" and stored.startswith(("date", "timestamp")):
            return self._read_typed(f"{column}::TIMESTAMP", field)
        if stored in ("list", "array", "struct", "map"):
            raise ValueError(f"the column {self.names[field.position]!r} holds {stored}s")
        text = f"decode({column})" if stored == "blob" else f"{column}::VARCHAR"
        cells = Cells(self._database, f"c{field.position}", field.name)
        self._database.execute(
            f"CREATE OR REPLACE TABLE cells AS SELECT {text} AS {cells.column} FROM {self._scan}"
        )
        if field.kind == "id":
            return (
                read_ids(cells)
                if stored == "decimal"
                else IdColumn.from_labels(*encode_cells(cells))
            )
        decimal = None if stored == "decimal" else self._given.decimal
        if field.kind == "number":
            return read_numbers(cells, decimal, "FLOAT")
        if field.kind == "text":
            return read_texts(cells)
        if field.kind == "mixed":
            return read_mixed(cells, decimal)
        return read_times(cells, self._given.date_format, decimal)

    def _read_typed(self, expression: str, field: Field) -> NDArray[Any]:
        (column,) = fetch(self._database, f"SELECT {expression} FROM {self._scan}")
        if np.ma.is_masked(column):
            raise RowError(f"the {field.name} is missing", int(np.ma.getmaskarray(column).argmax()))
        return column


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, RuntimeError) as error:
        if is_interrupt(error):
            raise
        raise ValueError(f"it cannot be read as Parquet: {first_sentence(error)}") from None


class ArrayTable:
    """An `.npz` file of columns, of one two-dimensional table, or of a SciPy sparse matrix."""

    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
                arrays = {name: np.asarray(archive[name]) for name in archive.files}
            if {"format", "shape", "data"} <= arrays.keys():
                arrays = _stored_entries(path)
        except (*DAMAGE, ValueError, KeyError, TypeError, MemoryError, TokenError) as error:
            raise ValueError(f"it cannot be read as NumPy arrays: {error}") from None
        first, *others = arrays.values()
        if not others and first.dtype.names:
            arrays = {name: first[name] for name in first.dtype.names}
        elif not others and first.ndim == 2 and len(first):
            arrays = {str(position): column for position, column in enumerate(first.T[:100])}
        self.names = list(arrays)
        self._columns = list(arrays.values())

    def read(self, fields: Sequence[Field]) -> list[Column]:
        """Whole columns, in the file's order."""
        columns = [self._columns[field.position] for field in fields]
        shapes = {
            self.names[field.position]: it.shape for field, it in zip(fields, columns, strict=True)
        }
        if len(set(shapes.values())) > 1 or columns[0].ndim != 1 or not columns[0].itemsize:
            raise ValueError(f"its arrays must be columns of one length, not of shapes {shapes}")
        return list(columns)

    def locate(self, row: int) -> str:
        """The row's number, from 0."""
        return f"row {row}"


def _stored_entries(path: Path) -> dict[str, NDArray[Any]]:
    from scipy.sparse import load_npz

    with path.open("rb") as stream:
        matrix: Any = load_npz(stream)
    if matrix.ndim != 2 or matrix.format not in ("coo", "csr", "csc"):
        raise ValueError("a sparse matrix must have two dimensions and be COO, CSR or CSC")
    if matrix.format != "coo":
        # SciPy's conversion trusts the offsets, and writes out of bounds if they are wrong.
        matrix.check_format(full_check=True)
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("the sparse matrix's offsets decrease")
    entries = matrix.tocoo()
    return {"user": entries.row, "item": entries.col, "rating": entries.data}
