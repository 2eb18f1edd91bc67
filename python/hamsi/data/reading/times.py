"""Turns a column of text in a DuckDB table into timestamps."""

import re
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from hamsi.data.reading.cells import Cells, DecimalMark, read_numbers
from hamsi.data.reading.database import fetch, first_sentence, literal
from hamsi.data.reading.dialect import is_number
from hamsi.errors import Message, Setting, SettingError

# Starts with three parts, of which the middle or the first may be a month's name.
_DATE = re.compile(r"\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}|[A-Za-z]{3,9} \d\d?,? \d{4}")

_GROUPED_DIGITS = re.compile("[0-9]{1,3}([,. \u00a0\u202f][0-9]{3}){2,}")
_ISO_START = r"\d{4}[-/]\d"
_DAYS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y-%m-%d", "%d.%m.%Y", "%Y.%m.%d"),
    *("%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
)
_CLOCKS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_ADVICE = Message("pass ", Setting("date_format", ""), ", such as '%d/%m/%Y'")


def looks_like_time(cell: str) -> bool:
    """Whether a cell is a date, a whole number, or a fraction too large to be a weight."""
    number = re.fullmatch(r"-?\d+|\d{5,}[.,]\d+", cell) or _GROUPED_DIGITS.fullmatch(cell)
    return bool(number or _DATE.match(cell))


def read_times(cells: Cells, date_format: str | None, decimal: DecimalMark | None) -> NDArray[Any]:
    """Numbers if the first cell is one, else dates. Dates with an offset become UTC."""
    if date_format is not None:
        try:
            return _read_dates(cells, [_parsed(cells.text, [date_format])])
        except duckdb.InvalidInputException as error:
            given = Setting("date_format", repr(date_format))
            raise SettingError(given, f" is not valid: {first_sentence(error)}") from None
    first = cells.at(0)
    if _GROUPED_DIGITS.fullmatch(first):
        cells.refuse(~cells.matching(_GROUPED_DIGITS.pattern), "is not grouped like the first")
        digits = f"regexp_replace({cells.column}, '[^0-9]', '', 'g')"
        times = cells.select(f"try_cast({digits} AS BIGINT)")
        cells.refuse(np.ma.getmaskarray(times), "is too large")
        return times
    if is_number(first):
        # A plain cast would round a fraction.
        whole = f"CASE WHEN NOT contains({cells.column}, '.') THEN {cells.column} END"
        times = cells.select(f"try_cast({whole} AS BIGINT)")
        return read_numbers(cells, decimal, "DOUBLE") if np.ma.is_masked(times) else times
    if re.match(_ISO_START, first):
        return _read_dates(cells, [_iso(cells.text)])
    return _read_dates(cells, _readings_that_fit(cells, first) or [_iso(cells.text)])


def _iso(text: str) -> str:
    # A plain cast drops an offset, and the cast that applies it is far slower.
    in_utc = f"try_cast({text} AS TIMESTAMPTZ)::TIMESTAMP"
    return f"""CASE
        WHEN NOT regexp_matches({text}, '^{_ISO_START}') THEN NULL
        WHEN regexp_matches({text}, ':.*[-+ a-zA-Y]') THEN {in_utc}
        ELSE try_cast({text} AS TIMESTAMP) END"""


def _parsed(text: str, formats: list[str]) -> str:
    return f"try_strptime({text}, [{', '.join(map(literal, formats))}])::TIMESTAMP"


def _readings_that_fit(cells: Cells, first: str) -> list[str]:
    """SQL for each order of day, month and year that the first cell allows."""
    year = "%Y" if re.search(r"(?<![.\d])\d{4}|\.\d{4}(?!\d)", first.partition(":")[0]) else "%y"
    days = [day.replace("%Y", year) for day in _DAYS if (day, year) != ("%Y.%m.%d", "%y")]
    families = [[day + clock for clock in _CLOCKS] for day in days]
    # %Y also takes a day for the year 13.
    tests = [f"year({_parsed(literal(first), formats)}) > 999" for formats in families]
    (fits,) = fetch(cells.database, f"SELECT coalesce(unnest([{', '.join(tests)}]), false)")
    return [
        _parsed(cells.text, formats) for formats, fit in zip(families, fits, strict=True) if fit
    ]


def _read_dates(cells: Cells, readings: list[str]) -> NDArray[Any]:
    """The one reading that fits every cell."""
    dates = [cells.select(reading) for reading in readings]
    complete = [column for column in dates if not np.ma.is_masked(column)]
    if not complete:
        best = min(map(np.ma.getmaskarray, dates), key=np.count_nonzero)
        cells.refuse(best, "is not a date in the column's format; ", _ADVICE)
    for rival in complete[1:]:
        cells.refuse(rival != complete[0], "has its day and month in an unclear order; ", _ADVICE)
    return complete[0]
