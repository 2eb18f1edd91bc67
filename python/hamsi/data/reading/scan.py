"""One pass of DuckDB over delimited text, with all of its own guessing turned off."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hamsi._types import Array
from hamsi.data.ids import PLAIN_INTEGER
from hamsi.data.reading.cells import UNCLEAR_COMMAS, as_number
from hamsi.data.reading.database import Connection, fetch, file_literal, literal
from hamsi.data.reading.dialect import MAX_LINE_CHARACTERS, PADDING, has_quoting, is_number
from hamsi.data.reading.table import DecimalMark, Field

_QUOTED_CELL = re.compile(r'(?<![^,;|\t ])"[^"]*"(?![^,;|\t\r\n ])')
# This is a quarter of DuckDB's default, which saves filling fresh memory.
_BUFFER_BYTES = 2**23
_SMALL_ID_DIGITS = 8
_EXACT_DOUBLE_DIGITS = 15


@dataclass(frozen=True)
class Cast:
    """How a column is converted while it is scanned, which spares keeping its text.

    Attributes:
        parsed_as: The SQL type that the scan gives the cell `c{position}`.
        value: The SQL for the result `v{position}`, where that differs from the cell.
        exact: The SQL for whether the result is what `cells.convert` would make of the text.
    """

    parsed_as: str
    value: str | None = None
    exact: str = "true"


def choose_cast(field: Field, sample: Sequence[str], decimal: DecimalMark | None) -> Cast | None:
    """Return the cast that suits a column's first cells, if there is one."""
    cell, value = f"c{field.position}", f"v{field.position}"
    if field.kind in ("float", "double") and all(map(is_number, set(sample))):
        commas = [text for text in sample if "," in text]
        if not commas and decimal != ",":
            return Cast(field.kind)
        is_clear = not decimal and not all(re.fullmatch(UNCLEAR_COMMAS, text) for text in commas)
        if decimal == "," or is_clear:
            number = as_number(f"replace({cell}, ',', '.')", field)
            return Cast("VARCHAR", number, f"NOT contains({cell}, '.')")
    if field.kind not in ("id", "time") or not all(map(PLAIN_INTEGER.fullmatch, sample)):
        return None
    digits = max(map(len, sample), default=0)
    if field.kind == "id":
        # Spelling each integer back is slow. Any other spelling is longer than the plain one,
        # unless it has an exponent and so ends in 00, or is hexadecimal and has 12 characters.
        short = f"{value} % 100 > 0 AND {value} >= {[10**n for n in range(10)]}[strlen({cell})]"
        # Much of the time goes to filling fresh memory, so small ids get 32 bits.
        number = f"try_cast({cell} AS {'INTEGER' if digits <= _SMALL_ID_DIGITS else 'BIGINT'})"
        return Cast("VARCHAR", number, f"if({short}, true, {value}::VARCHAR = {cell})")
    if digits > _EXACT_DOUBLE_DIGITS or field.date_format is not None or decimal == ",":
        return None
    # Parsed as an integer, a time would lose its fraction without a word.
    whole = f"{cell} = {value} AND abs({cell}) < 1e{_EXACT_DOUBLE_DIGITS}"
    return Cast("DOUBLE", f"try_cast({cell} AS BIGINT)", whole)


@dataclass(frozen=True)
class Scan:
    """A UTF-8 file that has these columns, by position, in each row after `skip` lines."""

    path: Path
    delimiter: str
    positions: Sequence[int]
    skip: int
    drops_empty_rows: bool = False

    def load(
        self, database: Connection, fields: Sequence[Field], casts: Mapping[Field, Cast]
    ) -> dict[Field, Array]:
        """Return the cast columns, masked where a cast fails. Others go to the table `cells`."""
        by_position = {field.position: cast for field, cast in casts.items()}
        computed = {i: cast for i, cast in by_position.items() if cast.value}
        values = "".join(f", {cast.value} AS v{i}" for i, cast in computed.items())
        wanted = ", ".join(
            f"CASE WHEN {computed[i].exact} THEN v{i} END AS c{i}" if i in computed else f"c{i}"
            for i in (field.position for field in fields)
        )
        query = f"SELECT {wanted} FROM (SELECT *{values} FROM {self._rows(by_position)})"
        if len(casts) < len(fields):
            database.execute(f"CREATE OR REPLACE TABLE cells AS {query}")
            query = f"SELECT {', '.join(f'c{i}' for i in by_position)} FROM cells"
        return dict(zip(casts, fetch(database, query), strict=True)) if casts else {}

    def _rows(self, casts: Mapping[int, Cast]) -> str:
        types = {f"c{i}": casts[i].parsed_as if i in casts else "VARCHAR" for i in self.positions}
        quote = literal('"' if has_quoting(self.delimiter) else "")
        # The first test spares nearly every row the cost of the second.
        first = next((name for name in types if types[name] == "VARCHAR"), "c0::VARCHAR")
        filled = f"trim(concat({', '.join(types)}), {literal(PADDING)}) <> ''"
        condition = f"WHERE if(ascii({first}) BETWEEN 33 AND 126, true, {filled})"
        return f"""read_csv(
            {file_literal(self.path)}, columns = {types}, skip = {self.skip},
            delim = {literal(self.delimiter)}, quote = {quote}, escape = {quote},
            header = false, auto_detect = false, strict_mode = true, compression = 'none',
            hive_partitioning = false, buffer_size = {_BUFFER_BYTES}
        ) {condition if self.drops_empty_rows else ""}"""

    def is_safe(self, lines: Sequence[str]) -> bool:
        """Tell, from the first lines too, whether DuckDB will not misread the file in silence."""
        # It counts the lines to skip in its own way, and takes each space for a delimiter.
        endings = {line[len(line.rstrip("\r\n")) :] for line in lines[: self.skip + 1]}
        if len(endings) > 1 or any('"' in _QUOTED_CELL.sub("", it) for it in lines[: self.skip]):
            return False
        if self.delimiter == " " and re.search(r"(?m)^ |\r |  |\t", "".join(lines[self.skip :])):
            return False
        # It drops a line that fills a buffer, or that ends the file, unfinished, at the start of
        # one: the zeros after a halted download, or a row cut short. `step` divides a buffer.
        step = MAX_LINE_CHARACTERS
        with self.path.open("rb") as stream:
            for offset in range(step, self.path.stat().st_size + 1, step):
                stream.seek(offset)
                if not re.search(b"[\r\n]", stream.readline(step)):
                    return False
        return True
