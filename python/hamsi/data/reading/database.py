"""A private DuckDB connection, and safe ways to put a caller's text into its SQL."""

import glob
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import duckdb

from hamsi._types import Array

Connection = duckdb.DuckDBPyConnection
Key = TypeVar("Key")

# Each query pays for all of its table's columns, and for the square of its expressions.
_EXPRESSIONS_A_QUERY = 250


@contextmanager
def connect(scratch: Path, threads: int) -> Iterator[Connection]:
    """Open a database in memory that downloads and prints nothing, and spills into `scratch`."""
    settings: dict[str, str | float | list[str]] = {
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
    """Tell whether this is the error into which DuckDB turns Ctrl-C."""
    return isinstance(error, RuntimeError) and str(error) == "Query interrupted"


def fetch(database: Connection, query: str) -> list[Array]:
    """Return a query's columns, in row order. A column that holds NULL is a masked array."""
    return list(database.sql(query).fetchnumpy().values())


def fetch_each(
    database: Connection, expressions: Mapping[Key, str], table: str
) -> dict[Key, Array]:
    """Return the column that each expression gives, from a few queries."""
    named = [f"{sql} AS e{i}" for i, sql in enumerate(expressions.values())]
    columns = []
    for start in range(0, len(named), _EXPRESSIONS_A_QUERY):
        wanted = ", ".join(named[start : start + _EXPRESSIONS_A_QUERY])
        columns += fetch(database, f"SELECT {wanted} FROM {table}")
    return dict(zip(expressions, columns, strict=True))


def literal(text: str) -> str:
    """Return `text` as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """Return the SQL string for a scratch file, with the signs that DuckDB expands escaped."""
    return literal(glob.escape(str(path.absolute())))


def first_sentence(error: Exception) -> str:
    """Return DuckDB's message without the query that it quotes."""
    return str(error).partition("\n")[0]
