"""A table in a text file, read by DuckDB."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import multimode

import duckdb
import numpy as np

from hamsi.data.reading.cells import PLAIN_INTEGER, Cells, DecimalMark, read_ids, read_numbers
from hamsi.data.reading.database import Connection, fetch, file_literal, literal
from hamsi.data.reading.dialect import (
    BLANKS,
    PADDING,
    Row,
    find_delimiter,
    has_quoting,
    is_number,
    split_rows,
)
from hamsi.data.reading.fields import Column, Field
from hamsi.data.reading.header import find_head
from hamsi.data.reading.text import MAX_LINE_CHARACTERS, LineError, read_lines
from hamsi.data.reading.times import read_times, whole_number

HEAD_LINES = 200
MAX_COLUMNS = 10_000

_SMALL_ID_DIGITS = 8
_POWERS_OF_TEN = [10**n for n in range(11)]
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class TextFormat:
    """What the caller says about a text table. Whatever is None is found from the file."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: DecimalMark | None = None
    date_format: str | None = None


class TextTable:
    """A delimited UTF-8 file, from the line after `skip` on.

    DuckDB reads a regular file in place. If it objects, the rows are walked one by one, which
    either names the bad line or gives it a tidy copy to read.

    Attributes:
        names: The header's cells, or "0", "1" and so on.
        head: The header and the first rows.
    """

    def __init__(
        self,
        database: Connection,
        path: Path,
        scratch: Path,
        given: TextFormat,
        *,
        min_columns: int,
        is_name: Callable[[str], bool],
        skip: int = 0,
    ) -> None:
        self._database = database
        self._path = path
        self._scratch = scratch
        self._given = given
        lines = _first_lines(path, skip)
        self._delimiter = given.delimiter or find_delimiter(lines[skip:], min_columns, is_name)
        rows = list(split_rows(lines[skip:], self._delimiter, skip + 1))
        if not rows:
            raise ValueError("it has no rows")
        self.head = find_head(rows, is_name, given.header)
        header, body = self.head.header, self.head.body
        if header is not None:
            self._skip, self._width, self._required = (
                header.last_line,
                len(header.cells),
                header.filled,
            )
            self.names = header.cells[: header.filled]
        elif body:
            self._skip = body[0].line - 1
            self._width = max(multimode(len(row.cells) for row in body))
            self._required = max(row.filled for row in body if len(row.cells) == self._width)
            self.names = [str(position) for position in range(self._required)]
        else:
            raise ValueError("it has no rows")
        if self._width > MAX_COLUMNS:
            raise ValueError(f"it has {self._width:,} columns, and the limit is {MAX_COLUMNS:,}")
        self._readable_in_place = _can_skip(lines, self._skip) and self._evenly_spaced(lines)

    def read(self, fields: Sequence[Field]) -> list[Column]:
        """Whole columns, in the file's order. A bad cell raises `RowError`."""
        plain = self._read_plain(fields) if self._starts_plain(fields) else None
        if plain is not None:
            return plain
        if not (self._readable_in_place and self._load_in_place(fields)):
            self._load_tidy_copy(fields)
        if fetch(self._database, "SELECT count(*) FROM cells")[0][0] == 0:
            raise ValueError("it has no rows below its header")
        columns = [self._convert(field) for field in fields]
        self._database.execute("DROP TABLE cells")
        return columns

    def locate(self, row: int) -> str:
        """The line on which a row starts."""
        return f"line {next(islice(self._rows(), row, None)).line}"

    def _rows(self, *, strict: bool = False) -> Iterator[Row]:
        lines = islice(read_lines(self._path), self._skip, None)
        return split_rows(lines, self._delimiter, self._skip + 1, strict=strict)

    def _evenly_spaced(self, lines: Sequence[str]) -> bool:
        uneven = re.compile(r"^ |  |\t")
        return self._delimiter != BLANKS or not any(map(uneven.search, lines[self._skip :]))

    def _starts_plain(self, fields: Sequence[Field]) -> bool:
        """Whether the first rows hold only integers and numbers that need no interpreting."""
        if self._given.decimal or self._given.date_format or not self._readable_in_place:
            return False
        return bool(self.head.body) and all(
            is_number(cell) and "," not in cell
            if field.kind == "number"
            else PLAIN_INTEGER.fullmatch(cell)
            for row in self.head.body
            for field in fields
            for cell in row.cells[field.position : field.position + 1]
        )

    def _read_plain(self, fields: Sequence[Field]) -> list[Column] | None:
        """Read in one pass with no text kept, or give None if any cell is not plain after all."""
        numbers = [field.position for field in fields if field.kind == "number"]
        ids = [field.position for field in fields if field.kind == "id"]
        casts = "".join(f", try_cast(c{i} AS {self._integer_type(i)}) AS n{i}" for i in ids)
        wanted = [_plain_value(field) for field in fields]
        query = f"SELECT {', '.join(wanted)} FROM (SELECT *{casts} FROM {self._scan(numbers)})"
        try:
            columns = fetch(self._database, query)
        except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.IOException):
            return None
        return None if any(map(np.ma.is_masked, columns)) else list(columns)

    def _integer_type(self, position: int) -> str:
        # Much of the time goes to filling fresh memory, so small ids get 32 bits.
        cells = [cell for row in self.head.body for cell in row.cells[position : position + 1]]
        return "INTEGER" if all(len(cell) <= _SMALL_ID_DIGITS for cell in cells) else "BIGINT"

    def _load_in_place(self, fields: Sequence[Field]) -> bool:
        wanted = ", ".join(f"c{field.position}" for field in fields)
        cells = ", ".join(f"c{i}" for i in range(self._width))
        first = f"c{fields[0].position}"
        # The first test spares nearly every row the cost of the second.
        not_empty = (
            f"CASE WHEN ascii({first}) BETWEEN 33 AND 126 THEN true "
            f"ELSE trim(concat({cells}), {literal(PADDING)}) <> '' END"
        )
        query = f"SELECT {wanted} FROM {self._scan()} WHERE {not_empty}"
        try:
            self._database.execute(f"CREATE TABLE cells AS {query}")
        except (duckdb.InvalidInputException, duckdb.IOException):
            return False
        return True

    def _load_tidy_copy(self, fields: Sequence[Field]) -> None:
        copy = self._scratch / "tidy"
        with copy.open("w", encoding="utf-8", newline="") as stream:
            writer = csv.writer(stream, quoting=csv.QUOTE_ALL)
            writer.writerows(self._checked(row, fields) for row in self._rows(strict=True))
        scan = _scan(copy, ",", {f"c{field.position}": "VARCHAR" for field in fields}, skip=0)
        self._database.execute(f"CREATE TABLE cells AS FROM {scan}")

    def _checked(self, row: Row, fields: Sequence[Field]) -> list[str]:
        if len(row.cells) < self._required or any(row.cells[self._width :]):
            count = len(row.cells)
            problem = f"it has {count} cell{'s' * (count > 1)}, but the table has {self._required}"
            raise LineError(
                f"{problem} columns: {self._delimiter.join(row.cells)[:80]!r}", row.line
            )
        cells = [row.cells[field.position] for field in fields]
        if _UNDECODED.search("".join(cells)):
            problem = "it is not valid text; save it as UTF-8, or pass encoding=, such as 'cp1254'"
            raise LineError(problem, row.line)
        return cells

    def _scan(self, numbers: Sequence[int] = ()) -> str:
        types = {f"c{i}": "FLOAT" if i in numbers else "VARCHAR" for i in range(self._width)}
        return _scan(self._path, self._delimiter, types, self._skip)

    def _convert(self, field: Field) -> Column:
        cells = Cells(self._database, f"c{field.position}", field.name)
        if field.kind == "id":
            return read_ids(cells)
        if field.kind == "number":
            return read_numbers(cells, self._given.decimal, "FLOAT")
        return read_times(cells, self._given.date_format, self._given.decimal)


def _first_lines(path: Path, skip: int) -> list[str]:
    """The file up to `HEAD_LINES` lines past `skip` that are neither blank nor comments."""
    lines: list[str] = []
    counted = size = 0
    for line in read_lines(path):
        lines.append(line)
        if len(lines) > skip:
            counted += line.lstrip()[:1] not in "#%"
            size += len(line)
        if counted == HEAD_LINES or size > MAX_LINE_CHARACTERS:
            break
    return lines


def _can_skip(lines: Sequence[str], skip: int) -> bool:
    """Whether DuckDB counts these lines as we do. If not, it would drop rows without a word."""
    endings = {line[len(line.rstrip("\r\n")) :] for line in lines[: skip + 1]}
    quoted_cells = re.compile(r'(?<![^,;|\t ])"[^"]*"(?![^,;|\t\r\n ])')
    return len(endings) == 1 and not any('"' in quoted_cells.sub("", it) for it in lines[:skip])


def _scan(path: Path, delimiter: str, types: dict[str, str], skip: int) -> str:
    quote = literal('"' if has_quoting(delimiter) else "")
    return f"""read_csv(
        {file_literal(path)}, columns = {types}, delim = {literal(delimiter)}, skip = {skip},
        quote = {quote}, escape = {quote}, header = false, auto_detect = false, strict_mode = true,
        compression = 'none', hive_partitioning = false, max_line_size = {4 * MAX_LINE_CHARACTERS}
    )"""


def _plain_value(field: Field) -> str:
    """SQL for a cell's value. It is NULL for an id that a cast would alter, such as 007 or 1e3."""
    text, number = f"c{field.position}", f"n{field.position}"
    if field.kind != "id":
        return text if field.kind == "number" else whole_number(text)
    # Spelling each integer back is slow. Any other spelling is longer than the plain one, unless
    # it has an exponent and so ends in 00, or is hexadecimal and has 12 characters or more.
    plain = f"{number} % 100 > 0 AND {number} >= {_POWERS_OF_TEN}[strlen({text})]"
    return f"CASE WHEN {plain} THEN {number} WHEN {number}::VARCHAR = {text} THEN {number} END"
