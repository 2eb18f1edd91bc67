"""Turns columns of text in DuckDB into ids, numbers and times, or names the cell that is bad."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import duckdb
import numpy as np

from hamsi._types import Array, Mask
from hamsi.data.arrays import RowError, is_masked
from hamsi.data.column_values import BLANK_AMONG_NUMBERS, LIKE_A_NUMBER, ZERO_PADDED
from hamsi.data.ids import PLAIN_INTEGER, IdColumn
from hamsi.data.reading.database import Connection, fetch, fetch_each, first_sentence, literal
from hamsi.data.reading.dialect import PADDING, is_number
from hamsi.data.reading.table import Column, DecimalMark, Field
from hamsi.errors import Message, Setting, SettingError

# The commas of such a number could be decimal marks, or could separate thousands.
UNCLEAR_COMMAS = r"[-+]?[1-9]\d{0,2}(,\d{3})+"
GROUPED_DIGITS = "[0-9]{1,3}([,. \u00a0\u202f][0-9]{3}){2,}"

_LONGEST_SHOWN = 60
_ISO_START = r"\d{4}[-/]\d"
_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y-%m-%d", "%d.%m.%Y", "%Y.%m.%d"),
    *("%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
)
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")


@dataclass(frozen=True)
class Cells:
    """A field's text in the table `cells`. `sql` is the expression for one cell."""

    database: Connection
    field: Field
    sql: str

    @property
    def text(self) -> str:
        """The SQL for a cell without its padding, which is empty for a blank."""
        return f"coalesce(trim({self.sql}, {literal(PADDING)}), '')"

    def matches(self, pattern: str) -> str:
        """Return the SQL for whether a cell matches a regular expression as a whole."""
        return f"regexp_full_match({self.text}, {literal(pattern)})"

    def select(self, expression: str) -> Array:
        """Return an expression's value in each row."""
        return fetch(self.database, f"SELECT {expression} FROM cells")[0]

    def at(self, row: int) -> str:
        """Return the text of one cell."""
        return str(
            fetch(self.database, f"SELECT {self.text} FROM cells LIMIT 1 OFFSET {row}")[0][0]
        )

    def require(self, expression: str, problem: str) -> Array:
        """Return an expression's value in each row, and refuse a cell for which it is NULL."""
        values = self.select(expression)
        if is_masked(values):
            self.refuse(np.ma.getmaskarray(values), problem)
        return values

    def refuse(self, bad: Mask, *problem: object) -> None:
        """Raise for the first bad cell, if any. `problem` follows its name and text."""
        if bad.any():
            text = self.at(row := int(bad.argmax()))[:_LONGEST_SHOWN]
            fault = Message(f"{text!r} ", *problem) if text else "is missing"
            raise RowError(Message(f"the {self.field.name} ", fault), row)


def convert(
    database: Connection, fields: Sequence[Field], decimal: DecimalMark | None
) -> dict[Field, Column]:
    """Return each field's column from the text in the table `cells`."""
    texts = {field: Cells(database, field, f"c{field.position}") for field in fields}
    numeric = {field: it for field, it in texts.items() if field.kind in ("float", "double")}
    numeric |= _mostly_numbers(database, [it for it in texts.values() if it.field.kind == "mixed"])
    # A query costs more the wider the table, so the columns that need no more are fetched together.
    together = {field: it.text for field, it in texts.items() if field.kind in ("text", "mixed")}
    together |= {field: as_number(it.sql, field) for field, it in numeric.items()}
    columns: dict[Field, Column] = {**fetch_each(database, together, "cells")}
    for field, cells in texts.items():
        if field.kind == "id":
            columns[field] = _read_ids(cells)
        elif field.kind == "time":
            columns[field] = _read_times(cells, decimal)
        elif field in numeric and (decimal or is_masked(columns[field])):
            columns[field] = _read_numbers(numeric[field], decimal)
    return columns


def as_number(sql: str, field: Field) -> str:
    """Return the SQL for a text's number in the field's precision, or NULL if it is none."""
    return f"try_cast({sql} AS {'FLOAT' if field.kind == 'float' else 'DOUBLE'})"


def distinct_texts(cells: Cells) -> tuple[list[str], Array]:
    """Return the column's distinct texts, and each row's position among them."""
    labels = f"labels_{cells.sql}"
    distinct = f"SELECT DISTINCT {cells.sql} FROM cells WHERE {cells.sql} IS NOT NULL"
    cells.database.execute(f"CREATE OR REPLACE TYPE {labels} AS ENUM ({distinct})")
    positions = cells.require(f"enum_code({cells.sql}::{labels})", "is missing")
    (texts,) = fetch(cells.database, f"SELECT unnest(enum_range(NULL::{labels}))::VARCHAR")
    return texts.tolist(), positions


def _read_ids(cells: Cells) -> IdColumn:
    """Return integer ids if every cell is a plain integer, and else text ids."""
    texts, positions = distinct_texts(cells)
    texts = [text.strip(PADDING) for text in texts]
    # Two stray quotes make one cell of all the rows between them.
    bad = np.array([not text or "\n" in text or "\r" in text or "\0" in text for text in texts])
    if bad.any():
        cells.refuse(bad[positions], "holds a line break or a zero byte; is a quote stray?")
    if all(map(PLAIN_INTEGER.fullmatch, texts)):
        return IdColumn.from_labels([int(text) for text in texts], positions)
    return IdColumn.from_labels(texts, positions)


def _mostly_numbers(database: Connection, columns: Sequence[Cells]) -> dict[Field, Cells]:
    """Return the columns in which most filled cells look like numbers, with "nan" for blanks."""
    blank = {it: it.matches(BLANK_AMONG_NUMBERS) for it in columns}
    tests = {
        it: f"2 * count_if({it.matches(LIKE_A_NUMBER)}) > count_if(NOT {blank[it]}) "
        f"AND NOT bool_or({it.matches(ZERO_PADDED)})"
        for it in columns
    }
    return {
        it.field: replace(it, sql=f"if({blank[it]}, 'nan', {it.sql})")
        for it, (is_numeric,) in fetch_each(database, tests, "cells").items()
        if is_numeric
    }


def _read_numbers(cells: Cells, decimal: DecimalMark | None) -> Array:
    """Return numbers with a decimal point or comma. Only a given `decimal` allows thousands."""
    digits = cells.text
    if decimal is not None:
        group = "," if decimal == "." else "."
        grouped = rf"[-+]?\d{{1,3}}([{group}]\d{{3}})+([{decimal}]\d*)?"
        fits = cells.select(cells.matches(rf"[^{group}]*|{grouped}"))
        cells.refuse(~fits, "does not fit ", Setting("decimal", repr(decimal)))
        digits = f"replace({digits}, '{group}', '')"
    elif (commas := cells.select(cells.matches(r"[-+\d.]*,[-+\d.,eE]*"))).any():
        advice = "; pass ", Setting("decimal", "','"), " or ", Setting("decimal", "'.'")
        if (points := cells.select(cells.matches(r".*\d?\.\d.*"))).any():
            rarer = min(commas, points, key=np.count_nonzero)
            cells.refuse(rarer, "is in a column with both points and commas", *advice)
        if np.array_equal(commas, cells.select(cells.matches(UNCLEAR_COMMAS))):
            cells.refuse(commas, "may have a decimal comma or a thousands separator", *advice)
    return cells.require(as_number(f"replace({digits}, ',', '.')", cells.field), "is not a number")


def _read_times(cells: Cells, decimal: DecimalMark | None) -> Array:
    """Return numbers if the first cell is one, and else dates. Those with an offset become UTC."""
    if (pattern := cells.field.date_format) is not None:
        try:
            return _read_dates(cells, [_parsed(cells.text, [pattern])])
        except duckdb.InvalidInputException as error:
            given = Setting("date_format", repr(pattern))
            raise SettingError(given, f" is not valid: {first_sentence(error)}") from None
    first = cells.at(0)
    if re.fullmatch(GROUPED_DIGITS, first):
        cells.refuse(~cells.select(cells.matches(GROUPED_DIGITS)), "is not grouped like the first")
        digits = f"regexp_replace({cells.sql}, '[^0-9]', '', 'g')"
        return cells.require(f"try_cast({digits} AS BIGINT)", "is too large")
    if is_number(first):
        # A plain cast would round a fraction.
        whole = f"try_cast(if(contains({cells.sql}, '.'), NULL, {cells.sql}) AS BIGINT)"
        for reading in [whole] if decimal else [whole, as_number(cells.sql, cells.field)]:
            if not is_masked(times := cells.select(reading)):
                return times
        return _read_numbers(cells, decimal)
    orders = [] if re.match(_ISO_START, first) else _orders_that_fit(cells, first)
    return _read_dates(cells, orders or [_iso(cells.text)])


def _iso(text: str) -> str:
    # A plain cast drops an offset, and the cast that applies it is far slower.
    in_utc = f"try_cast({text} AS TIMESTAMPTZ)::TIMESTAMP"
    return f"""CASE
        WHEN NOT regexp_matches({text}, '^{_ISO_START}') THEN NULL
        WHEN regexp_matches({text}, ':.*[-+ a-zA-Y]') THEN {in_utc}
        ELSE try_cast({text} AS TIMESTAMP) END"""


def _parsed(text: str, formats: list[str]) -> str:
    return f"try_strptime({text}, [{', '.join(map(literal, formats))}])::TIMESTAMP"


def _orders_that_fit(cells: Cells, first: str) -> list[str]:
    """Return the SQL for each order of day, month and year that the first cell allows."""
    year = "%Y" if re.search(r"(?<![.\d])\d{4}|\.\d{4}(?!\d)", first.partition(":")[0]) else "%y"
    days = [day.replace("%Y", year) for day in _DAYS if (day, year) != ("%Y.%m.%d", "%y")]
    families = [[day + clock for clock in _CLOCKS] for day in days]
    # %Y also takes a day for the year 13.
    tests = [f"year({_parsed(literal(first), formats)}) > 999" for formats in families]
    (fits,) = fetch(cells.database, f"SELECT coalesce(unnest([{', '.join(tests)}]), false)")
    return [_parsed(cells.text, families[i]) for i in np.flatnonzero(fits)]


def _read_dates(cells: Cells, readings: list[str]) -> Array:
    """Return the dates of the one reading that fits every cell."""
    advice = "; pass ", Setting("date_format", ""), ", such as '%d/%m/%Y'"
    dates = [cells.select(reading) for reading in readings]
    complete = [column for column in dates if not is_masked(column)]
    if not complete:
        best = min(map(np.ma.getmaskarray, dates), key=np.count_nonzero)
        cells.refuse(best, "is not a date in the column's format", *advice)
    for rival in complete[1:]:
        cells.refuse(rival != complete[0], "has its day and month in an unclear order", *advice)
    return complete[0]
