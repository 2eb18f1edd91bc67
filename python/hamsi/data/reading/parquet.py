"""A table in a Parquet file, whose columns already have types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from hamsi.data.arrays import RowError
from hamsi.data.ids import IdColumn
from hamsi.data.reading.cells import Cells, encode_cells
from hamsi.data.reading.database import (
    Connection,
    fetch_each,
    file_literal,
    first_sentence,
    is_interrupt,
)
from hamsi.data.reading.fields import Column, Field, check_width
from hamsi.data.reading.mixed_cells import read_with_blanks
from hamsi.data.reading.sources import MAX_PACKING_RATIO, Source
from hamsi.data.reading.text_format import TextFormat

_NUMBERS = {"float", "double", "boolean", "tinyint", "smallint", "integer", "bigint"}
_NUMBERS |= {"utinyint", "usmallint", "uinteger", "ubigint"}

_CELL_BYTES = 4
# DuckDB holds even the shortest text in 16 bytes.
_MEMORY_PER_UNPACKED_BYTE = 4
_TOO_PACKED = (
    f"it unpacks to over {MAX_PACKING_RATIO} times its size; "
    "write it without compression and dictionaries, or as CSV"
)


class ParquetTable:
    """A Parquet file. Text ids stay text, even if they look like integers."""

    def __init__(self, database: Connection, source: Source, given: TextFormat) -> None:
        self._database = database
        self._given = given
        self._most_cells = source.most_bytes // _CELL_BYTES
        self._scan = f"read_parquet({file_literal(source.path)}, hive_partitioning = false)"
        # The metadata does not tell how large a page or a dictionary's texts will turn out.
        memory = _MEMORY_PER_UNPACKED_BYTE * source.most_bytes
        database.execute(f"SET memory_limit = '{memory}B'; SET max_temp_directory_size = '0B'")
        with _refusing_damage():
            table = database.sql(f"FROM {self._scan}")
            self.names = table.columns
            self._types = [column_type.id for column_type in table.types]
        check_width(len(self.names))

    def read(self, fields: Sequence[Field]) -> list[Column]:
        """Whole columns, in the file's order. A bad cell raises `RowError`."""
        # Each query parses all columns' metadata, so there is not one for each column.
        typed = {field: sql for field in fields if (sql := self._typed(field))}
        texts = {field: self._text(field) for field in fields if field not in typed}
        with _refusing_damage():
            self._check_length(len(fields))
            columns = self._read_typed(typed)
            if texts:
                wanted = ", ".join(f"{sql} AS c{field.position}" for field, sql in texts.items())
                query = f"SELECT {wanted} FROM {self._scan}"
                self._database.execute(f"CREATE OR REPLACE TABLE cells AS {query}")
                columns |= read_with_blanks(self._database, list(texts), self._given.decimal)
            return [
                columns[field] if field in columns else self._convert(field) for field in fields
            ]

    def locate(self, row: int) -> str:
        """The row's number, from 0."""
        return f"row {row}"

    def _check_length(self, columns: int) -> None:
        """A run of one value takes a few bytes, however long it is."""
        most = self._most_cells // columns
        query = f"SELECT 1 FROM {self._scan} LIMIT 1 OFFSET {most}"
        if self._database.sql(query).fetchall():
            raise ValueError(_TOO_PACKED)

    def _typed(self, field: Field) -> str | None:
        """SQL for a column whose stored type suits the field."""
        stored, column = self._types[field.position], f"#{field.position + 1}"
        if stored in {*_NUMBERS, "decimal"} and field.kind == "mixed":
            return f"coalesce({column}::DOUBLE, 'nan')"
        if stored in _NUMBERS and field.kind != "text":
            return column
        if field.kind == "time" and stored.startswith(("date", "timestamp")):
            return f"{column}::TIMESTAMP"
        return None

    def _text(self, field: Field) -> str:
        stored, column = self._types[field.position], f"#{field.position + 1}"
        if stored in ("list", "array", "struct", "map"):
            raise ValueError(f"the column {self.names[field.position]!r} holds {stored}s")
        return f"decode({column})" if stored == "blob" else f"{column}::VARCHAR"

    def _read_typed(self, typed: dict[Field, str]) -> dict[Field, NDArray[Any]]:
        columns = fetch_each(self._database, typed, self._scan)
        for field, column in columns.items():
            if np.ma.is_masked(column):
                row = int(np.ma.getmaskarray(column).argmax())
                raise RowError(f"the {field.name} is missing", row)
        return columns

    def _convert(self, field: Field) -> Column:
        cells = Cells.of(self._database, field)
        if self._types[field.position] == "decimal":  # DuckDB spelled it, and so with a point.
            return replace(self._given, decimal=None).convert(cells, field)
        if field.kind == "id":
            return IdColumn.from_labels(*encode_cells(cells))
        return self._given.convert(cells, field)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise ValueError(f"it does not fit in memory, or {_TOO_PACKED}") from None
    except (duckdb.Error, RuntimeError, UnicodeDecodeError) as error:
        if is_interrupt(error):
            raise
        raise ValueError(f"it cannot be read as Parquet: {first_sentence(error)}") from None
