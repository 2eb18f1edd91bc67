"""Opens a file as a table, and makes every error say where in which file it arose."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from hamsi._native.threads import default_jobs
from hamsi._types import PathLike
from hamsi.data.arrays import RowError
from hamsi.data.reading.database import Connection, connect
from hamsi.data.reading.fields import Rows
from hamsi.data.reading.sources import Source, unpack
from hamsi.data.reading.text_table import TextTable
from hamsi.errors import Message, SettingError, SettingWarning

Opened = TypeVar("Opened", bound=Rows)


@dataclass(frozen=True)
class Workspace:
    """An unpacked file, with a database and a folder that last while it is read."""

    source: Source
    database: Connection
    scratch: Path


@contextmanager
def open_table(
    path: PathLike,
    wanted: str,
    table_in: Callable[[Workspace], Opened],
    advice: Callable[[str], Message],
) -> Iterator[Opened]:
    """Yield the file's table. Errors in the block gain the file's name and the row's line.

    Args:
        wanted: A pattern for the name of the file to take from a folder or an archive.
        advice: Gives what to add to a bad row's problem.
    """
    shown = str(path)
    with (
        TemporaryDirectory(prefix="hamsi-") as folder,
        connect(scratch := Path(folder), default_jobs()) as database,
    ):
        try:
            source = unpack(Path(path).expanduser(), wanted, scratch)
            shown = str(Path(path, source.inner_name))
            table = table_in(Workspace(source, database, scratch))
            try:
                yield table
            except RowError as error:
                problem = error.problem, advice(str(error.problem))
                raise SettingError(f"{table.locate(error.row)}: ", *problem) from None
        except (ValueError, TypeError) as error:
            raise SettingError(
                f"{shown}: ", error if isinstance(error, Message) else str(error)
            ) from None
    if isinstance(table, TextTable) and table.head.doubt:
        warnings.warn(SettingWarning(f"{shown}: ", table.head.doubt), stacklevel=4)
