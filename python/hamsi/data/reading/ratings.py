"""Reads ratings, or pairs of users and items, from a file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from hamsi._checks import check_choice
from hamsi._types import Data, PathLike
from hamsi.data.columns import RATING_ROLES, ColumnChoice, Role, find_columns, role_of
from hamsi.data.ids import IdColumn
from hamsi.data.ratings import Ratings
from hamsi.data.reading.cells import GROUPED_DIGITS
from hamsi.data.reading.counted import check_sizes, find_preamble
from hamsi.data.reading.database import Connection
from hamsi.data.reading.id_types import IdReadings, as_ids, id_readings
from hamsi.data.reading.opening import open_table
from hamsi.data.reading.table import DecimalMark, Field, Kind, Table, TextFormat
from hamsi.data.reading.text_table import TextTable
from hamsi.errors import Message, Setting

_RATINGS_FILE = r"u\.data|ratings?\.\w+(\.(gz|bz2|xz))?"
_FIELDS: dict[Role, tuple[Kind, str]] = {
    "user": ("id", "user id"),
    "item": ("id", "item id"),
    "value": ("float", "rating"),
    "weight": ("float", "weight"),
    "timestamp": ("time", "timestamp"),
}
_USUAL_TIMESTAMP_POSITION = 3
# A time is a whole number, a fraction too large to be a weight, or a date of three parts.
_TIME = re.compile(
    rf"(-?\d+|\d{{5,}}[.,]\d+|{GROUPED_DIGITS})$"
    r"|\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}|[A-Za-z]{3,9} \d\d?,? \d{4}"
)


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

    Returns:
        The ratings, in the file's order.

    Raises:
        ValueError: The file is ambiguous or has a bad row. The message names the line.

    Example:
        ratings = hamsi.read_ratings("export.csv", user="Account", item="SKU", value="Grade")
    """
    check_choice("duplicates", duplicates, ("keep", "last"))
    chosen: dict[Role, ColumnChoice] = {"user": user, "item": item, "value": value}
    chosen["weight"] = weight
    if timestamp is not False:
        chosen["timestamp"] = timestamp
    given = TextFormat(header=header, delimiter=delimiter, decimal=decimal, encoding=encoding)
    with _reading(path, chosen, ids, given, date_format) as found:
        optional = found.get("weight"), found.get("timestamp")
        return Ratings(
            found["user"], found["item"], found["value"], *optional, duplicates=duplicates
        )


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
    given = TextFormat(header=header, delimiter=delimiter, encoding=encoding)
    with _reading(path, {"user": user, "item": item}, ids, given) as found:
        return found["user"], found["item"]


@contextmanager
def _reading(
    path: PathLike,
    chosen: Mapping[Role, ColumnChoice],
    ids: IdReadings,
    given: TextFormat,
    date_format: str | None = None,
) -> Iterator[dict[Role, Data]]:
    """Yield the column of each role in `chosen` that the file has. Errors gain their line."""
    readings, required = id_readings(ids), [role for role in RATING_ROLES if role in chosen]
    names = {choice.casefold() for choice in chosen.values() if isinstance(choice, str)}
    if given.header is None and not all(map(str.isdecimal, names)):
        given = replace(given, header=True)
    sizes: list[int] = []

    def is_name(cell: str) -> bool:
        return cell.casefold() in names or role_of(cell) is not None

    def open_text(database: Connection, text: Path) -> Table:
        skip, sizes[:] = find_preamble(text)
        known = replace(given, header=False) if sizes else given
        return TextTable(database, text, known, len(required), is_name, skip)

    with open_table(path, _RATINGS_FILE, given, open_text, _advice, stacklevel=6) as table:
        positions = _find_positions(table, required, chosen)
        fields = {
            it: Field(positions[it], *_FIELDS[it], date_format) for it in chosen if it in positions
        }
        found = dict(zip(fields, table.read(list(fields.values())), strict=True))
        if len(found["user"]) == 0:
            raise ValueError("it has no rows")
        found["user"] = users = as_ids(found["user"], "user", readings[0])
        found["item"] = items = as_ids(found["item"], "item", readings[1])
        if sizes:
            check_sizes(sizes, users, items)
        yield found


def _find_positions(
    table: Table, required: Sequence[Role], chosen: Mapping[Role, ColumnChoice]
) -> dict[Role, int]:
    """Return each role's column. With no header, a fourth one of times is as in MovieLens."""
    positions, fourth = find_columns(table.names, required, chosen), _USUAL_TIMESTAMP_POSITION
    is_free = len(table.names) > fourth and fourth not in positions.values()
    if is_free and isinstance(table, TextTable) and not table.has_header:
        cells = [cell for cell in table.first_cells(fourth) if cell]
        if 2 * sum(_TIME.match(cell) is not None for cell in cells) > len(cells):
            positions.setdefault("timestamp", fourth)
    return positions


def _advice(problem: str) -> Message | str:
    advice = Message(" (", Setting("timestamp", "False"), " leaves timestamps out)")
    return advice if problem.startswith("the timestamp") else ""
