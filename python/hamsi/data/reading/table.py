"""What a table offers whatever its format, and how a caller asks for its columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hamsi._checks import check_choice
from hamsi._types import Array
from hamsi.data.ids import IdColumn
from hamsi.errors import Message

Column = Array | IdColumn
DecimalMark = Literal[".", ","]
# Only the last two may have blanks. "mixed" is numbers or text, as most of the cells suggest.
Kind = Literal["id", "float", "double", "time", "text", "mixed"]

MAX_COLUMNS = 10_000


@dataclass(frozen=True, kw_only=True)
class TextFormat:
    """What the caller says about how a file is written. Whatever is None is found from the file."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: DecimalMark | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if self.header is not None and not isinstance(self.header, bool):
            raise TypeError(f"header must be True, False or None, not {self.header!r}")
        check_choice("decimal", self.decimal, (None, ".", ","))
        mark = self.delimiter
        if mark is not None and (re.search('["\0\r\n]', mark) or not 1 <= len(mark.encode()) <= 4):
            raise ValueError(f"delimiter must be 1 to 4 bytes, and no quote or break, not {mark!r}")


@dataclass(frozen=True)
class Field:
    """A column to read. `position` counts from 0, and errors call one of its cells `name`."""

    position: int
    kind: Kind
    name: str
    date_format: str | None = None


class Table:
    """A table in a file. Each format is a subclass.

    Attributes:
        names: The columns' names. Without a header they are "0", "1" and so on.
        doubt: Why the first row may have been mistaken for a header or for data, if it may.
    """

    names: Sequence[str] = ()
    has_header = True
    doubt: Message | None = None

    def read(self, fields: Sequence[Field]) -> list[Column]:
        """Return whole columns, in the file's order. A bad cell raises `RowError`."""
        raise NotImplementedError

    def locate(self, row: int) -> str:
        """Say where a row is in the file."""
        return f"row {row}"


def check_width(columns: int) -> None:
    """Refuse a table with too many columns, since each costs memory and queries of its own."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
