"""Reads ratings, or pairs of users and items, from a file."""

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Literal

from hamsi._checks import check_choice
from hamsi._types import PathLike
from hamsi.data.columns import PAIR_ROLES, RATING_ROLES, ColumnChoice, Role, find_columns, role_of
from hamsi.data.ids import IdColumn
from hamsi.data.ratings import Ratings
from hamsi.data.reading.cells import DecimalMark
from hamsi.data.reading.counted import Preamble
from hamsi.data.reading.fields import Column, Field, Table
from hamsi.data.reading.id_types import IdReading, IdReadings, as_ids, id_readings
from hamsi.data.reading.npz import ArrayTable
from hamsi.data.reading.opening import Workspace, open_table
from hamsi.data.reading.parquet import ParquetTable
from hamsi.data.reading.text import as_utf8
from hamsi.data.reading.text_format import TextFormat
from hamsi.data.reading.text_table import TextTable
from hamsi.data.reading.times import looks_like_time
from hamsi.errors import Message, Setting

_RATINGS_FILE = r"u\.data|ratings?\.\w+(\.(gz|bz2|xz))?"
_FIELDS: dict[Role, tuple[Literal["id", "number", "time"], str]] = {
    "user": ("id", "user id"),
    "item": ("id", "item id"),
    "value": ("number", "rating"),
    "weight": ("number", "weight"),
    "timestamp": ("time", "timestamp"),
}
_USUAL_TIMESTAMP_POSITION = 3


def read_ratings(
    path: PathLike,
    *,
    user: ColumnChoice = None,
    item: ColumnChoice = None,
    value: ColumnChoice = None,
    weight: ColumnChoice = None,
    timestamp: ColumnChoice | Literal[False] = None,
    ids: IdReadings = "auto",
    duplicates: Literal["keep", "last"] = "keep",
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: DecimalMark | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8",
) -> Ratings:
    """Read ratings from delimited text, Matrix Market, Parquet or `.npz`, packed or not.

    Args:
        path: A file, or a folder or zip archive that holds one, as MovieLens's do.
        user, item, value, weight, timestamp: Columns, by name or by position from 0. Those not
            given are found by their usual names, else by position. Weights are read only if
            given, and `timestamp=False` leaves timestamps out.
        ids: "auto" gives integers if all of a column's ids are written as plain integers, and
            else text, so `007` stays `007`. "text" and "integer" pin the type. A pair sets
            users and items apart.
        duplicates: "keep" takes a repeated user and item as two observations. "last" keeps only
            the latest, by timestamp and then by row.
        header: Whether the table starts with a row of names.
        delimiter: What separates cells. " " stands for any run of spaces and tabs.
        decimal: The decimal mark. The other of "." and "," may then separate thousands.
        date_format: The timestamps' `strptime` format, such as "%d/%m/%Y".
        encoding: The encoding of a text file that has no byte-order mark.

    Raises:
        ValueError: The file is ambiguous or has a bad row. The message names the line.
    """
    check_choice("duplicates", duplicates, ("keep", "last"))
    readings = id_readings(ids)
    chosen: dict[Role, ColumnChoice] = {"user": user, "item": item, "value": value}
    chosen["weight"] = weight
    if timestamp is not False:
        chosen["timestamp"] = timestamp
    given = _text_format(chosen, header, delimiter, decimal, date_format)
    with _open(path, RATING_ROLES, chosen, given, encoding) as table:
        columns = _read_roles(table, RATING_ROLES, chosen)
        users, items = _id_columns(columns, readings, table)
        optional = columns.get("weight"), columns.get("timestamp")
        return Ratings(users, items, columns["value"], *optional, duplicates=duplicates)


def read_pairs(
    path: PathLike,
    *,
    user: ColumnChoice = None,
    item: ColumnChoice = None,
    ids: IdReadings = "auto",
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
) -> tuple[IdColumn, IdColumn]:
    """Read the users and the items of a file as `read_ratings` does, and no other column."""
    readings = id_readings(ids)
    chosen: dict[Role, ColumnChoice] = {"user": user, "item": item}
    given = _text_format(chosen, header, delimiter)
    with _open(path, PAIR_ROLES, chosen, given, encoding) as table:
        return _id_columns(_read_roles(table, PAIR_ROLES, chosen), readings, table)


def _text_format(
    chosen: Mapping[Role, ColumnChoice],
    header: bool | None,
    delimiter: str | None,
    decimal: DecimalMark | None = None,
    date_format: str | None = None,
) -> TextFormat:
    if header is not None and not isinstance(header, bool):
        raise TypeError(f"header must be True, False or None, not {header!r}")
    check_choice("decimal", decimal, (None, ".", ","))
    if delimiter is not None and not re.fullmatch(r"[\t !#-~]{1,4}", delimiter):
        raise ValueError(f"delimiter must be 1 to 4 ASCII characters, not {delimiter!r}")
    if header is None and any(isinstance(it, str) and not it.isdecimal() for it in chosen.values()):
        header = True
    return TextFormat(header, delimiter, decimal, date_format)


def _open(
    path: PathLike,
    required: Sequence[Role],
    chosen: Mapping[Role, ColumnChoice],
    given: TextFormat,
    encoding: str,
) -> AbstractContextManager[Table]:
    names = {choice.casefold() for choice in chosen.values() if isinstance(choice, str)}

    def is_name(cell: str) -> bool:
        return cell.casefold() in names or role_of(cell) is not None

    def table_in(space: Workspace) -> Table:
        if space.source.format == "npz":
            return ArrayTable(space.source.path)
        if space.source.format == "parquet":
            return ParquetTable(space.database, space.source, given)
        text = as_utf8(space.source.path, encoding, space.scratch)
        preamble = Preamble.find(text)
        return TextTable(
            space.database,
            text,
            space.scratch,
            replace(given, header=False) if preamble else given,
            min_columns=len(required),
            is_name=is_name,
            skip=preamble.lines if preamble else 0,
        )

    return open_table(path, _RATINGS_FILE, table_in, _advice)


def _advice(problem: str) -> Message:
    optional = problem.startswith("the timestamp")
    return (
        Message(" (", Setting("timestamp", "False"), " leaves timestamps out)")
        if optional
        else Message()
    )


def _read_roles(
    table: Table, required: Sequence[Role], chosen: Mapping[Role, ColumnChoice]
) -> dict[Role, Any]:
    """The columns of the roles in `chosen` that the table has."""
    positions = find_columns(table.names, required, chosen)
    if _USUAL_TIMESTAMP_POSITION not in positions.values() and _has_unnamed_timestamps(table):
        positions.setdefault("timestamp", _USUAL_TIMESTAMP_POSITION)
    roles = [role for role in chosen if role in positions]
    columns = table.read([Field(positions[role], *_FIELDS[role]) for role in roles])
    if len(columns[0]) == 0:
        raise ValueError("it has no rows")
    return dict(zip(roles, columns, strict=True))


def _has_unnamed_timestamps(table: Table) -> bool:
    """Whether a table with no header has MovieLens's fourth column."""
    if not isinstance(table, TextTable) or table.head.header is not None:
        return False
    position = _USUAL_TIMESTAMP_POSITION
    cells = [row.cells[position] for row in table.head.body if row.filled > position]
    return len(table.names) > position and 2 * sum(map(looks_like_time, cells)) > len(cells)


def _id_columns(
    columns: Mapping[Role, Column], readings: Sequence[IdReading], table: Table
) -> tuple[IdColumn, IdColumn]:
    users = as_ids(columns["user"], "user", readings[0])
    items = as_ids(columns["item"], "item", readings[1])
    if isinstance(table, TextTable) and (preamble := Preamble.find(table.path)):
        preamble.check(users, items)
    return users, items
