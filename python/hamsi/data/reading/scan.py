"""DuckDB's reader of delimited text, with all of its guessing turned off."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from hamsi.data.reading.database import file_literal, literal
from hamsi.data.reading.dialect import has_quoting
from hamsi.data.reading.text import MAX_LINE_CHARACTERS

# What a scan raises for a file that is not as regular as it was told.
OBJECTIONS = (
    duckdb.InvalidInputException,
    duckdb.ConversionException,
    duckdb.IOException,
    duckdb.NotImplementedException,
)

_QUOTED_CELL = re.compile(r'(?<![^,;|\t ])"[^"]*"(?![^,;|\t\r\n ])')
# A quarter of DuckDB's default, which saves filling fresh memory.
_BUFFER_BYTES = 2**23


@dataclass(frozen=True)
class Scan:
    """A UTF-8 file that has `width` cells in each row after its first `skip` lines."""

    path: Path
    delimiter: str
    width: int
    skip: int

    def sql(self, types: Mapping[int, str] | None = None) -> str:
        """A table of the columns c0, c1 and so on, which are text unless `types` says otherwise."""
        columns = {f"c{i}": (types or {}).get(i, "VARCHAR") for i in range(self.width)}
        quote = literal('"' if has_quoting(self.delimiter) else "")
        return f"""read_csv(
            {file_literal(self.path)}, columns = {columns}, skip = {self.skip},
            delim = {literal(self.delimiter)}, quote = {quote}, escape = {quote},
            header = false, auto_detect = false, strict_mode = true, compression = 'none',
            hive_partitioning = false, buffer_size = {_BUFFER_BYTES}
        )"""


def may_drop_a_line(path: Path) -> bool:
    """Whether a line fills a buffer, or ends the file, unfinished, at the start of one.

    DuckDB drops those without a word: the zeros after a halted download, or a row cut short.
    """
    step = MAX_LINE_CHARACTERS  # It divides the buffer's size.
    with path.open("rb") as stream:
        for offset in range(step, path.stat().st_size + 1, step):
            stream.seek(offset)
            rest = stream.readline(step)
            if b"\n" not in rest and b"\r" not in rest:
                return True
    return False


def can_skip(lines: Sequence[str], skip: int) -> bool:
    """Whether DuckDB counts these lines as we do. If not, it would drop rows without a word."""
    endings = {line[len(line.rstrip("\r\n")) :] for line in lines[: skip + 1]}
    return len(endings) == 1 and not any('"' in _QUOTED_CELL.sub("", it) for it in lines[:skip])
