"""A private DuckDB connection, and safe ways to put a caller's text into its SQL."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from numpy.typing import NDArray

Connection = duckdb.DuckDBPyConnection


@contextmanager
def connect(scratch: Path, threads: int) -> Iterator[Connection]:
    """A database in memory that downloads nothing, prints nothing and spills into `scratch`."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": str(scratch / "spill"),
        "threads": threads,
    }
    with duckdb.connect(config=settings) as database:
        database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        try:
            yield database
        except RuntimeError as error:
            if is_interrupt(error):
                raise KeyboardInterrupt from None
            raise


def is_interrupt(error: Exception) -> bool:
    """Whether this is the error into which DuckDB turns Ctrl-C."""
    return isinstance(error, RuntimeError) and str(error) == "Query interrupted"


def fetch(database: Connection, query: str) -> list[NDArray[Any]]:
    """A query's columns, in row order. A column that holds NULL is a masked array."""
    columns: dict[str, Any] = database.sql(query).fetchnumpy()
    return list(columns.values())


def literal(text: str) -> str:
    """`text` as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """An SQL string that names just this file, although DuckDB expands `*`, `?` and `[`."""
    return literal(glob.escape(str(path.absolute())))


def first_sentence(error: Exception) -> str:
    """DuckDB's message without the query that it quotes."""
    return str(error).partition("\n")[0]
