"""The fast read of a table that holds only plain numbers: one pass, with no text kept."""

from collections.abc import Sequence

from hamsi.data.arrays import is_masked
from hamsi.data.ids import PLAIN_INTEGER
from hamsi.data.reading.database import Connection, fetch
from hamsi.data.reading.dialect import Row, is_number
from hamsi.data.reading.fields import Column, Field
from hamsi.data.reading.scan import OBJECTIONS, Scan

_SMALL_ID_DIGITS = 8
_EXACT_DOUBLE_DIGITS = 15
_POWERS_OF_TEN = [10**n for n in range(10)]
# An integer type would round a time's fraction and lose an id's spelling.
_SCANNED_AS = {"id": "VARCHAR", "number": "FLOAT", "time": "DOUBLE"}


def read_plain(
    database: Connection, scan: Scan, fields: Sequence[Field], first_rows: Sequence[Row]
) -> list[Column] | None:
    """The columns, or None if any cell, in `first_rows` or later, needs interpreting."""
    casts = ""
    for field in fields:
        i = field.position
        cells = [row.cells[i] for row in first_rows if i < len(row.cells)]
        if not cells or not all(_is_plain(cell, field) for cell in cells):
            return None
        if field.kind == "id":
            # Much of the time goes to filling fresh memory, so small ids get 32 bits.
            small = max(map(len, cells)) <= _SMALL_ID_DIGITS
            casts += f", try_cast(c{i} AS {'INTEGER' if small else 'BIGINT'}) AS n{i}"
    table = scan.sql({field.position: _SCANNED_AS[field.kind] for field in fields})
    query = f"SELECT {', '.join(map(_exact_value, fields))} FROM (SELECT *{casts} FROM {table})"
    try:
        columns = fetch(database, query)
    except OBJECTIONS:
        return None
    return None if any(map(is_masked, columns)) else list(columns)


def _is_plain(cell: str, field: Field) -> bool:
    if field.kind not in _SCANNED_AS:
        return False
    if field.kind == "number":
        return is_number(cell) and "," not in cell
    fits = field.kind == "id" or len(cell) <= _EXACT_DOUBLE_DIGITS
    return fits and PLAIN_INTEGER.fullmatch(cell) is not None


def _exact_value(field: Field) -> str:
    """SQL for a cell's value, or NULL where a cast would alter it, as it would the id 007."""
    cell, number = f"c{field.position}", f"n{field.position}"
    if field.kind == "number":
        return cell
    if field.kind == "time":
        exact = f"{cell} = trunc({cell}) AND abs({cell}) < 1e{_EXACT_DOUBLE_DIGITS}"
        return f"CASE WHEN {exact} THEN {cell}::BIGINT END"
    # Spelling each integer back is slow. Any other spelling is longer than the plain one, unless
    # it has an exponent and so ends in 00, or is hexadecimal and has 12 characters or more.
    plain = f"{number} % 100 > 0 AND {number} >= {_POWERS_OF_TEN}[strlen({cell})]"
    return f"CASE WHEN {plain} THEN {number} WHEN {number}::VARCHAR = {cell} THEN {number} END"
