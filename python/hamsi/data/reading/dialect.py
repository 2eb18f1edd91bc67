"""Reads the lines of a text table, finds what separates its cells, and splits it into rows."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from hamsi.errors import Setting, SettingError

MAX_LINE_CHARACTERS = 2**20
HEAD_LINES = 200
BLANKS = " "
PADDING = " \t\u00a0"
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
MISSING_MARK = re.compile(r"nan?|#?n/a|null|none|[-?]", re.IGNORECASE)

# The higher the rank, the less likely the mark is to be part of a cell's text.
_RANKS = {"::": 2, "\t": 2, ";": 1, ",": 1, "|": 1, BLANKS: 0}
_LONGEST_NUMBER = 64


@dataclass(frozen=True)
class Row:
    """The cells of a row that is not empty, without padding, and the lines that it covers."""

    cells: list[str]
    line: int
    last_line: int

    @property
    def filled(self) -> int:
        """The number of cells up to the last that is not empty."""
        return next(n for n in range(len(self.cells), 0, -1) if self.cells[n - 1])


def line_error(line: int, *problem: object) -> SettingError:
    """Return the error for a fault in a line, which counts from 1."""
    return SettingError(f"line {line}: ", *problem)


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file, each with its ending."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_CHARACTERS), ""), 1):
            if "\0" in line:
                problem = "it holds zero bytes, so this is not text, or it needs "
                raise line_error(number, problem, Setting("encoding", ""))
            if len(line) == MAX_LINE_CHARACTERS:
                raise line_error(number, f"it has {MAX_LINE_CHARACTERS:,} characters or more")
            yield line


def first_lines(path: Path, skip: int) -> list[str]:
    """Return the file up to `HEAD_LINES` lines past `skip` that are neither blank nor comments."""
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


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number, with a decimal point or comma."""
    return len(cell) <= _LONGEST_NUMBER and NUMBER.fullmatch(cell) is not None


def has_quoting(delimiter: str) -> bool:
    """Tell whether quotes can wrap a cell. In `::` files they are part of its text."""
    return len(delimiter) == 1


def split_rows(
    lines: Iterable[str], delimiter: str, first_line: int = 1, *, strict: bool = False
) -> Iterator[Row]:
    """Yield the rows that are not empty. `BLANKS` stands for any run of spaces and tabs."""
    if delimiter == BLANKS:
        lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
    reader = None
    if has_quoting(delimiter):
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    split = reader or (line.rstrip("\r\n").split(delimiter) for line in lines)
    line = first_line
    try:
        for raw in split:
            last_line = first_line + reader.line_num - 1 if reader else line
            cells = [cell.strip(PADDING) for cell in raw]
            if any(cells):
                yield Row(cells, line, last_line)
            line = last_line + 1
    except csv.Error as error:
        problem = f"a quote is stray or never closed, or a cell is too long ({error})"
        raise line_error(line, problem) from None


def find_delimiter(lines: Sequence[str], min_columns: int, is_name: Callable[[str], bool]) -> str:
    """Return the mark that best makes `lines` a table. `is_name` recognizes likely names."""

    def merit(delimiter: str) -> tuple[float, ...]:
        rows: list[Row] = []
        with suppress(SettingError):
            rows.extend(split_rows(lines, delimiter))
        wide = [row for row in rows if len(row.cells) >= min_columns]
        if not wide:
            return (0, any(len(row.cells) > 1 for row in rows), _RANKS[delimiter])
        # Titles and bad rows must not tip the choice, so any majority is as good as all.
        share = min(len(wide) / len(rows), 0.5)
        names = max(sum(map(is_name, row.cells)) for row in wide[:10])
        numeric = fmean(all(map(is_number, row.cells[: row.filled])) for row in wide) >= 0.5
        return share, names > 1, numeric, _RANKS[delimiter], min(len(row.cells) for row in wide)

    return max(_RANKS, key=merit)
