"""Tells a text table's titles, header and first row of data apart."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import multimode

from hamsi.data.reading.dialect import MISSING_MARK, Row
from hamsi.data.reading.text import LineError
from hamsi.errors import Message, Setting

_COMMENT_MARKS = "#%"
# Starts like a number or a date, or marks a missing value.
_VALUE = re.compile(rf"[-+]?[.,]?\d.*|[-+]?inf|{MISSING_MARK.pattern}", re.IGNORECASE)


@dataclass(frozen=True)
class Head:
    """The top of a table.

    Attributes:
        header: The row of column names, if there is one.
        body: The first rows of data.
        doubt: Why the first row might be the opposite of what it was taken for, if it might.
    """

    header: Row | None
    body: Sequence[Row]
    doubt: Message | None = None


@dataclass(frozen=True)
class _Column:
    cells: set[str]
    mostly_numbers: bool


def find_head(rows: Sequence[Row], is_name: Callable[[str], bool], header: bool | None) -> Head:
    """Split a file's first rows. Only comments, and titles above a header, are passed over."""
    width = _usual_width([row for row in rows if not _is_remark(row)] or rows)
    first_full = next(
        (i for i, row in enumerate(rows) if row.filled == width and not _is_remark(row)),
        len(rows) - 1,
    )
    if header is not False:
        top = rows[: first_full + 1]
        for i, row in reversed(list(enumerate(top))):
            if _names_columns(row, width, is_name):
                return Head(_uncommented(row, width), rows[i + 1 :])
        below = _columns(rows[first_full + 1 :])
        for i, row in reversed(list(enumerate(top))):
            if row.filled >= width and not _is_remark(row):
                signs = 2 if header else _signs_of_header(row, below, is_name)
                if signs:
                    return Head(row, rows[i + 1 :], None if signs > 1 else _doubt(row, "a header"))
    start = next((i for i, row in enumerate(rows) if not _is_comment(row, width)), len(rows))
    body = rows[start:]
    if body and body[0].filled == 1 < width:
        problem = "it has one cell, and no header follows; if it is a title, start it with '# '"
        raise LineError(problem, body[0].line)
    # pandas writes this header for a frame whose columns have no names.
    counts_up = bool(body) and width > 2 and body[0].cells == [str(i) for i in range(width)]
    return Head(None, body, _doubt(body[0], "data") if counts_up and header is None else None)


def _usual_width(rows: Sequence[Row]) -> int:
    # In a very short file, titles can outnumber the rows of the table.
    return max(multimode([row.filled for row in rows if row.filled > 1] or [1]))


def _is_remark(row: Row) -> bool:
    return re.match(rf"[{_COMMENT_MARKS}]+(\s|$)|sep=.?$", row.cells[0]) is not None


def _is_comment(row: Row, width: int) -> bool:
    # In a full row, "#1" is an id.
    marked = row.cells[0].startswith(tuple(_COMMENT_MARKS))
    return _is_remark(row) or (marked and row.filled != width)


def _uncommented(row: Row, width: int) -> Row:
    """The row without the lone comment mark that `numpy.savetxt` puts before a header."""
    if row.filled == width + 1 and row.cells[0] in tuple(_COMMENT_MARKS):
        return Row(row.cells[1:], row.line, row.last_line)
    return row


def _names_columns(row: Row, width: int, is_name: Callable[[str], bool]) -> bool:
    """Whether the row is a header by its known names alone."""
    cells = _uncommented(row, width).cells
    known = sum(map(is_name, cells))
    if _is_remark(row):
        return len(cells) == width and known >= min(width, 3)
    return len(cells) >= width and known >= 2 and not any(map(_VALUE.fullmatch, cells))


def _columns(rows: Sequence[Row]) -> dict[int, _Column]:
    cells = defaultdict(list)
    for row in rows:
        for position, cell in enumerate(row.cells):
            cells[position].append(cell)
    return {
        position: _Column(set(its), 2 * sum(bool(_VALUE.fullmatch(it)) for it in its) > len(its))
        for position, its in cells.items()
    }


def _signs_of_header(row: Row, below: dict[int, _Column], is_name: Callable[[str], bool]) -> int:
    """How many cells are known names or words above numbers, or 0 if any looks like data."""
    signs = 0
    for position, cell in enumerate(row.cells[: row.filled]):
        column = below.get(position, _Column(set(), False))
        if _VALUE.fullmatch(cell) or (cell and cell in column.cells and not is_name(cell)):
            return 0
        signs += bool(cell) and is_name(cell) + column.mostly_numbers
    return signs


def _doubt(row: Row, taken_for: str) -> Message:
    guess = f"line {row.line}, {str(row.cells)[:200]}, was taken for {taken_for}"
    choices = Setting("header", "True"), " or ", Setting("header", "False")
    return Message(guess, "; pass ", *choices, " to settle it")
