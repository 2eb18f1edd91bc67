"""A table in a Parquet file, whose columns already have types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import duckdb
import numpy as np

from hamsi.data.arrays import RowError, is_masked
from hamsi.data.ids import IdColumn
from hamsi.data.reading import database as db
from hamsi.data.reading.cells import Cells, convert, distinct_texts
from hamsi.data.reading.sources import MAX_PACKING_RATIO, Source
from hamsi.data.reading.table import Column, DecimalMark, Field, Table, check_width

_NUMBERS = {"float", "double", "boolean", "tinyint", "smallint", "integer", "bigint"}
_NUMBERS |= {"utinyint", "usmallint", "uinteger", "ubigint"}

_CELL_BYTES = 4
# DuckDB holds even the shortest text in 16 bytes.
_MEMORY_PER_UNPACKED_BYTE = 4
_TOO_PACKED = (
    f"it unpacks to over {MAX_PACKING_RATIO} times its size; "
    "write it without compression and dictionaries, or as CSV"
)


class ParquetTable(Table):
    """A Parquet file. Text ids stay text, even if they look like integers."""

    def __init__(
        self, database: db.Connection, source: Source, decimal: DecimalMark | None
    ) -> None:
        self._database, self._decimal = database, decimal
        self._most_cells = source.most_bytes // _CELL_BYTES
        self._scan = f"read_parquet({db.file_literal(source.path)}, hive_partitioning = false)"
        # The metadata does not tell how large a page or a dictionary's texts will turn out.
        memory = _MEMORY_PER_UNPACKED_BYTE * source.most_bytes
        database.execute(f"SET memory_limit = '{memory}B'; SET max_temp_directory_size = '0B'")
        with _refusing_damage():
            table = database.sql(f"FROM {self._scan}")
            self.names, self._types = table.columns, [it.id for it in table.types]
        check_width(len(self.names))

    def read(self, fields: Sequence[Field]) -> list[Column]:
        """Return whole columns. Those whose stored type does not suit are converted from text."""
        typed = {field: sql for field in fields if (sql := self._typed(field))}
        texts = {field: self._text(field) for field in fields if field not in typed}
        with _refusing_damage():
            # A run of one value takes a few bytes, however long it is.
            beyond = f"SELECT 1 FROM {self._scan} LIMIT 1 OFFSET {self._most_cells // len(fields)}"
            if self._database.sql(beyond).fetchall():
                raise ValueError(_TOO_PACKED)
            columns: dict[Field, Column] = {}
            for field, column in db.fetch_each(self._database, typed, self._scan).items():
                if is_masked(column):
                    row = int(np.ma.getmaskarray(column).argmax())
                    raise RowError(f"the {field.name} is missing", row)
                columns[field] = column
            if texts:
                wanted = ", ".join(f"{sql} AS c{field.position}" for field, sql in texts.items())
                query = f"SELECT {wanted} FROM {self._scan}"
                self._database.execute(f"CREATE OR REPLACE TABLE cells AS {query}")
            # DuckDB spells its decimal type with a point, whatever the caller says of other text.
            decimals = [field for field in texts if self._types[field.position] == "decimal"]
            columns |= convert(self._database, decimals, None)
            for field in texts:
                if field.kind == "id" and field not in columns:
                    cells = Cells(self._database, field, f"c{field.position}")
                    columns[field] = IdColumn.from_labels(*distinct_texts(cells))
            columns |= convert(
                self._database, [it for it in texts if it not in columns], self._decimal
            )
        return [columns[field] for field in fields]

    def _typed(self, field: Field) -> str | None:
        """Return the SQL for a column, if its stored type suits the field."""
        stored, column = self._types[field.position], f"#{field.position + 1}"
        if stored in {*_NUMBERS, "decimal"} and field.kind == "mixed":
            return f"coalesce({column}::DOUBLE, 'nan')"
        if stored in _NUMBERS and field.kind != "text":
            return column
        is_time = field.kind == "time" and stored.startswith(("date", "timestamp"))
        return f"{column}::TIMESTAMP" if is_time else None

    def _text(self, field: Field) -> str:
        stored, column = self._types[field.position], f"#{field.position + 1}"
        if stored in ("list", "array", "struct", "map"):
            raise ValueError(f"the column {self.names[field.position]!r} holds {stored}s")
        return f"decode({column})" if stored == "blob" else f"{column}::VARCHAR"


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise ValueError(f"it does not fit in memory, or {_TOO_PACKED}") from None
    except (duckdb.Error, RuntimeError, UnicodeDecodeError) as error:
        if db.is_interrupt(error):
            raise
        raise ValueError(f"it cannot be read as Parquet: {db.first_sentence(error)}") from None
