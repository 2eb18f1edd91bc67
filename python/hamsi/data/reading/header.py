"""Tells a text table's titles, header and first row of data apart."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import multimode

from hamsi.data.reading.dialect import MISSING_MARK, Row, line_error
from hamsi.errors import Message, Setting

_COMMENT_MARKS = "#%"
# Such a cell starts like a number or a date, or marks a missing value.
_VALUE = re.compile(rf"[-+]?[.,]?\d.*|[-+]?inf|{MISSING_MARK.pattern}", re.IGNORECASE)


def find_header(
    rows: Sequence[Row], is_name: Callable[[str], bool], header: bool | None
) -> tuple[Row | None, Sequence[Row], Message | None]:
    """Return a file's header, its first rows of data, and why that split is doubtful, if it is.

    Only comments, and titles above a header, are passed over.
    """
    # In a very short file, titles can outnumber the rows of the table.
    widths = [row.filled for row in rows if not _is_remark(row)] or [row.filled for row in rows]
    width = max(multimode([width for width in widths if width > 1] or [1]))
    first_full = next(
        (i for i, row in enumerate(rows) if row.filled == width and not _is_remark(row)),
        len(rows) - 1,
    )
    if header is not False:
        top = rows[: first_full + 1]
        for i, row in reversed(list(enumerate(top))):
            if _names_columns(row, width, is_name):
                return _uncommented(row, width), rows[i + 1 :], None
        below = _columns(rows[first_full + 1 :])
        for i, row in reversed(list(enumerate(top))):
            if row.filled >= width and not _is_remark(row):
                signs = 2 if header else _signs_of_header(row, below, is_name)
                if signs:
                    return row, rows[i + 1 :], None if signs > 1 else _doubt(row, "a header")
    start = next((i for i, row in enumerate(rows) if not _is_comment(row, width)), len(rows))
    if not (body := rows[start:]):
        raise ValueError("it has no rows")
    if body[0].filled == 1 < width:
        problem = "it has one cell, and no header follows; if it is a title, start it with '# '"
        raise line_error(body[0].line, problem)
    # pandas writes this header for a frame whose columns have no names.
    counts_up = width > 2 and body[0].cells == [str(i) for i in range(width)]
    return None, body, _doubt(body[0], "data") if counts_up and header is None else None


def _is_remark(row: Row) -> bool:
    return re.match(rf"[{_COMMENT_MARKS}]+(\s|$)|sep=.?$", row.cells[0]) is not None


def _is_comment(row: Row, width: int) -> bool:
    # In a full row, "#1" is an id.
    marked = row.cells[0].startswith(tuple(_COMMENT_MARKS))
    return _is_remark(row) or (marked and row.filled != width)


def _uncommented(row: Row, width: int) -> Row:
    """Return the row without the lone comment mark that `numpy.savetxt` puts before a header."""
    if row.filled == width + 1 and row.cells[0] in tuple(_COMMENT_MARKS):
        return Row(row.cells[1:], row.line, row.last_line)
    return row


def _names_columns(row: Row, width: int, is_name: Callable[[str], bool]) -> bool:
    """Tell whether the row is a header by its known names alone."""
    cells = _uncommented(row, width).cells
    known = sum(map(is_name, cells))
    if _is_remark(row):
        return len(cells) == width and known >= min(width, 3)
    return len(cells) >= width and known >= 2 and not any(map(_VALUE.fullmatch, cells))


def _columns(rows: Sequence[Row]) -> dict[int, tuple[set[str], bool]]:
    """Return each column's distinct cells, and whether most of its cells are values."""
    cells = defaultdict(list)
    for row in rows:
        for position, cell in enumerate(row.cells):
            cells[position].append(cell)
    return {
        position: (set(its), 2 * sum(bool(_VALUE.fullmatch(it)) for it in its) > len(its))
        for position, its in cells.items()
    }


def _signs_of_header(
    row: Row, below: dict[int, tuple[set[str], bool]], is_name: Callable[[str], bool]
) -> int:
    """Count the known names and the words above numbers, or return 0 if a cell looks like data."""
    signs = 0
    for position, cell in enumerate(row.cells[: row.filled]):
        others, mostly_numbers = below.get(position, (set(), False))
        if _VALUE.fullmatch(cell) or (cell and cell in others and not is_name(cell)):
            return 0
        signs += bool(cell) and is_name(cell) + mostly_numbers
    return signs


def _doubt(row: Row, taken_for: str) -> Message:
    guess = f"line {row.line}, {str(row.cells)[:200]}, was taken for {taken_for}"
    choices = Setting("header", "True"), " or ", Setting("header", "False")
    return Message(guess, "; pass ", *choices, " to settle it")
