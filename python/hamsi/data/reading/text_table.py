"""A table in a text file, read by DuckDB."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from statistics import multimode

import duckdb

from hamsi._types import Array
from hamsi.data.arrays import is_masked
from hamsi.data.reading import dialect
from hamsi.data.reading.cells import convert
from hamsi.data.reading.database import Connection, first_sentence
from hamsi.data.reading.dialect import Row, line_error, read_lines, split_rows
from hamsi.data.reading.header import find_header
from hamsi.data.reading.scan import Cast, Scan, choose_cast
from hamsi.data.reading.table import Column, Field, Table, TextFormat, check_width
from hamsi.errors import Setting

_BLOCK_LINES = 1000
_UNDECODED = re.compile("[\udc80-\udcff]")
# A scan raises these for a file that is not as regular as it was told.
_OBJECTIONS = duckdb.InvalidInputException, duckdb.IOException, duckdb.NotImplementedException


class TextTable(Table):
    """A delimited UTF-8 file in a scratch folder, from the line after `skip` on.

    `is_name` recognizes likely names of columns, and `sample` holds the first rows of data.
    """

    def __init__(
        self,
        database: Connection,
        path: Path,
        given: TextFormat,
        min_columns: int,
        is_name: Callable[[str], bool],
        skip: int = 0,
    ) -> None:
        self._database, self._decimal = database, given.decimal
        lines = dialect.first_lines(path, skip)
        delimiter = given.delimiter or dialect.find_delimiter(lines[skip:], min_columns, is_name)
        rows = list(split_rows(lines[skip:], delimiter, skip + 1))
        header, self.sample, self.doubt = find_header(rows, is_name, given.header)
        self.has_header = header is not None
        if header is not None:
            skip, width = header.last_line, len(header.cells)
            self.names = header.cells[: header.filled]
        else:
            skip = self.sample[0].line - 1
            width = max(multimode(len(row.cells) for row in self.sample))
            filled = max(row.filled for row in self.sample if len(row.cells) == width)
            self.names = [str(position) for position in range(filled)]
        check_width(width)
        self._file = Scan(path, delimiter, range(width), skip)
        self._is_regular = self._file.is_safe(lines)

    def read(self, fields: Sequence[Field]) -> list[Column]:
        """Return whole columns, in the file's order. A bad cell raises `RowError`.

        Each column is cast as its first cells suggest. If none suits, or a later cell does not
        fit, the column is kept as text and judged as a whole.
        """
        if not self.sample and next(self._rows(), None) is None:
            raise ValueError("it has no rows below its header")
        casts = {
            field: cast
            for field in fields
            if (cast := choose_cast(field, self.first_cells(field.position), self._decimal))
        }
        scan = self._file if self._is_regular else self._tidy_copy(fields)
        columns = self._load(scan, fields, casts)
        rest = [field for field in fields if field not in columns]
        found = {**columns, **convert(self._database, rest, self._decimal)}
        return [found[field] for field in fields]

    def first_cells(self, position: int) -> list[str]:
        """Return a column's cells in the first rows."""
        return [row.cells[position] for row in self.sample if position < len(row.cells)]

    def locate(self, row: int) -> str:
        """Name the line on which a row starts."""
        return f"line {next(self._rows(row)).line}"

    def _load(
        self, scan: Scan, fields: Sequence[Field], casts: Mapping[Field, Cast]
    ) -> dict[Field, Array]:
        """Scan the file, and again with less trust for as long as something does not fit."""
        # Looking for empty rows makes DuckDB parse every column, so it waits for a reason.
        if len(casts) < len(fields):
            scan = replace(scan, drops_empty_rows=True)
        try:
            columns = scan.load(self._database, fields, casts)
        except (duckdb.ConversionException, *_OBJECTIONS) as error:
            if casts and isinstance(error, duckdb.ConversionException):
                return self._load(scan, fields, {})
            if scan.path != self._file.path:
                raise ValueError(f"a row may be too long: {first_sentence(error)}") from None
            # Looking first where DuckDB stopped finds the end of a large cut file in good time.
            if match := re.search(r"Error on Line: (\d+)", str(error)):
                for row in islice(self._rows(max(0, int(match[1]) - scan.skip - 1)), 1):
                    self._checked(row, fields)
            return self._load(self._tidy_copy(fields), fields, casts)
        fitting = {field: cast for field, cast in casts.items() if not is_masked(columns[field])}
        if len(fitting) == len(casts):
            return columns
        del columns
        if not fitting and not scan.drops_empty_rows:
            return self._load(replace(scan, drops_empty_rows=True), fields, casts)
        return self._load(scan, fields, fitting)

    def _tidy_copy(self, fields: Sequence[Field]) -> Scan:
        """Walk the rows one by one, which either names a bad line or makes a regular file."""
        copy = self._file.path.with_name("tidy")
        with copy.open("w", encoding="utf-8", newline="") as stream:
            # DuckDB takes the first line break for the file's kind, even if it is inside a cell.
            stream.write("cells\n")
            writer = csv.writer(stream, quoting=csv.QUOTE_ALL, lineterminator="\n")
            # A last cell keeps a row whose wanted cells are all blank from passing for empty.
            writer.writerows([*self._checked(row, fields), 1] for row in self._rows(strict=True))
        return Scan(copy, ",", [*(it.position for it in fields), len(self.names)], skip=1)

    def _checked(self, row: Row, fields: Sequence[Field]) -> list[str]:
        if len(row.cells) < len(self.names) or any(row.cells[len(self._file.positions) :]):
            count, shown = len(row.cells), self._file.delimiter.join(row.cells)[:80]
            problem = f"it has {count} cell{'s' * (count > 1)}, but the table has {len(self.names)}"
            raise line_error(row.line, f"{problem} columns: {shown!r}")
        cells = [row.cells[field.position] for field in fields]
        if _UNDECODED.search("".join(cells)):
            advice = "save it as UTF-8, or pass ", Setting("encoding", ""), ", such as 'cp1254'"
            raise line_error(row.line, "it is not valid text; ", *advice)
        return cells

    def _rows(self, start: int = 0, *, strict: bool = False) -> Iterator[Row]:
        """Yield the rows from number `start` on. Blocks with a row to each line are not split."""
        file, passed = self._file, 0
        lines: Iterator[str] = islice(read_lines(file.path), file.skip, None)
        empty_row = re.compile(rf"\n[{re.escape(file.delimiter + dialect.PADDING)}]*[\r\n]")
        while passed + _BLOCK_LINES <= start:
            block = list(islice(lines, _BLOCK_LINES))
            text = "\n" + "".join(block).replace("\r\n", "\n")
            if not block or '"' in text or "\r" in text or empty_row.search(text):
                lines = chain(block, lines)
                break
            passed += _BLOCK_LINES
        rows = split_rows(lines, file.delimiter, file.skip + passed + 1, strict=strict)
        return islice(rows, start - passed, None)
