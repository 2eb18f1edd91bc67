"""Opens a file as a table, and makes every error say where in which file it arose."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hamsi._native.threads import default_jobs
from hamsi._types import PathLike
from hamsi.data.arrays import RowError
from hamsi.data.reading.database import Connection, connect
from hamsi.data.reading.npz import ArrayTable
from hamsi.data.reading.parquet import ParquetTable
from hamsi.data.reading.sources import as_utf8, unpack
from hamsi.data.reading.table import Table, TextFormat
from hamsi.errors import Message, SettingError, SettingWarning


@contextmanager
def open_table(
    path: PathLike,
    wanted: str,
    given: TextFormat,
    open_text: Callable[[Connection, Path], Table],
    advice: Callable[[str], Message | str],
    stacklevel: int = 4,
) -> Iterator[Table]:
    """Yield the file's table. Errors in the block gain the file's name and the row's line.

    `wanted` matches the name of the file to take from a folder or an archive, `open_text` opens
    UTF-8 text, and `advice` gives what to add to a bad row's problem.
    """
    shown = str(path)
    with (
        TemporaryDirectory(prefix="hamsi-") as folder,
        connect(Path(folder), default_jobs()) as database,
    ):
        try:
            source = unpack(Path(path), wanted, Path(folder))
            shown = str(Path(path, source.inner_name))
            if source.format == "npz":
                table: Table = ArrayTable(source.path)
            elif source.format == "parquet":
                table = ParquetTable(database, source, given.decimal)
            else:
                table = open_text(database, as_utf8(source.path, given.encoding))
            try:
                yield table
            except RowError as error:
                problem = error.problem, advice(str(error.problem))
                raise SettingError(f"{table.locate(error.row)}: ", *problem) from None
        except (ValueError, TypeError) as error:
            cause = error if isinstance(error, Message) else str(error)
            raise SettingError(f"{shown}: ", cause) from None
    if table.doubt:
        warnings.warn(SettingWarning(f"{shown}: ", table.doubt), stacklevel=stacklevel)
