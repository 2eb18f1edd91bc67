"""A table in a text file, read by DuckDB."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import multimode

from hamsi.data.reading.cells import Cells
from hamsi.data.reading.database import Connection, fetch, first_sentence, literal
from hamsi.data.reading.dialect import (
    BLANKS,
    PADDING,
    Row,
    find_delimiter,
    split_rows,
)
from hamsi.data.reading.fields import Column, Field, check_width
from hamsi.data.reading.header import find_head
from hamsi.data.reading.mixed_cells import read_with_blanks
from hamsi.data.reading.plain import read_plain
from hamsi.data.reading.scan import OBJECTIONS, Scan, can_skip, may_drop_a_line
from hamsi.data.reading.text import MAX_LINE_CHARACTERS, LineError, read_lines
from hamsi.data.reading.text_format import TextFormat
from hamsi.errors import Message, Setting

HEAD_LINES = 200

_BLOCK_LINES = 1000
_UNDECODED = re.compile("[\udc80-\udcff]")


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
        self.path = path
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
        check_width(self._width)
        in_place = (
            can_skip(lines, self._skip) and self._evenly_spaced(lines) and not may_drop_a_line(path)
        )
        self._scan = Scan(path, self._delimiter, self._width, self._skip) if in_place else None

    def read(self, fields: Sequence[Field]) -> list[Column]:
        """Whole columns, in the file's order. A bad cell raises `RowError`."""
        scan = self._scan
        if scan and not (self._given.decimal or self._given.date_format):
            plain = read_plain(self._database, scan, fields, self.head.body)
            if plain is not None:
                return plain
        if not (scan and self._load_in_place(scan, fields)):
            self._load_tidy_copy(fields)
        if fetch(self._database, "SELECT count(*) FROM cells")[0][0] == 0:
            raise ValueError("it has no rows below its header")
        try:
            read = read_with_blanks(self._database, fields, self._given.decimal)
            return [read[field] if field in read else self._convert(field) for field in fields]
        finally:
            self._database.execute("DROP TABLE cells")

    def locate(self, row: int) -> str:
        """The line on which a row starts."""
        return f"line {next(self._rows(row)).line}"

    def _rows(self, start: int = 0, *, strict: bool = False) -> Iterator[Row]:
        """The rows from number `start` on. Blocks with one row to a line are passed unsplit."""
        lines: Iterator[str] = islice(read_lines(self.path), self._skip, None)
        empty_row = re.compile(rf"\n[{re.escape(self._delimiter + PADDING)}]*[\r\n]")
        passed = 0
        while passed + _BLOCK_LINES <= start:
            block = list(islice(lines, _BLOCK_LINES))
            text = "\n" + "".join(block).replace("\r\n", "\n")
            if not block or '"' in text or "\r" in text or empty_row.search(text):
                lines = chain(block, lines)
                break
            passed += _BLOCK_LINES
        rows = split_rows(lines, self._delimiter, self._skip + passed + 1, strict=strict)
        return islice(rows, start - passed, None)

    def _evenly_spaced(self, lines: Sequence[str]) -> bool:
        uneven = re.compile(r"^ |  |\t")
        return self._delimiter != BLANKS or not any(map(uneven.search, lines[self._skip :]))

    def _load_in_place(self, scan: Scan, fields: Sequence[Field]) -> bool:
        wanted = ", ".join(f"c{field.position}" for field in fields)
        cells = ", ".join(f"c{i}" for i in range(self._width))
        # The first test spares nearly every row the cost of the second.
        not_empty = (
            f"CASE WHEN ascii(c{fields[0].position}) BETWEEN 33 AND 126 THEN true "
            f"ELSE trim(concat({cells}), {literal(PADDING)}) <> '' END"
        )
        query = f"SELECT {wanted} FROM {scan.sql()} WHERE {not_empty}"
        try:
            self._database.execute(f"CREATE TABLE cells AS {query}")
        except OBJECTIONS as error:
            # Looking first where DuckDB stopped finds the end of a large cut file in good time.
            if match := re.search(r"Error on Line: (\d+)", str(error)):
                suspect = max(0, int(match[1]) - self._skip - 1)
                for row in islice(self._rows(suspect), 1):
                    self._checked(row, fields)
            return False
        return True

    def _load_tidy_copy(self, fields: Sequence[Field]) -> None:
        copy = self._scratch / "tidy"
        with copy.open("w", encoding="utf-8", newline="") as stream:
            # DuckDB takes the first line break for the file's kind, even if it is inside a cell.
            stream.write("cells\n")
            writer = csv.writer(stream, quoting=csv.QUOTE_ALL, lineterminator="\n")
            writer.writerows(self._checked(row, fields) for row in self._rows(strict=True))
        names = ", ".join(f"c{i} AS c{field.position}" for i, field in enumerate(fields))
        scan = Scan(copy, ",", len(fields), skip=1)
        try:
            self._database.execute(f"CREATE TABLE cells AS SELECT {names} FROM {scan.sql()}")
        except OBJECTIONS as error:
            raise ValueError(f"a row may be too long: {first_sentence(error)}") from None

    def _checked(self, row: Row, fields: Sequence[Field]) -> list[str]:
        if len(row.cells) < self._required or any(row.cells[self._width :]):
            count = len(row.cells)
            problem = f"it has {count} cell{'s' * (count > 1)}, but the table has {self._required}"
            raise LineError(
                f"{problem} columns: {self._delimiter.join(row.cells)[:80]!r}", row.line
            )
        cells = [row.cells[field.position] for field in fields]
        if _UNDECODED.search("".join(cells)):
            advice = "save it as UTF-8, or pass ", Setting("encoding", ""), ", such as 'cp1254'"
            raise LineError(Message("it is not valid text; ", *advice), row.line)
        return cells

    def _convert(self, field: Field) -> Column:
        return self._given.convert(Cells.of(self._database, field), field)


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
