"""What a table offers whatever its format, and how a caller asks for its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from numpy.typing import NDArray

from hamsi.data.ids import IdColumn

Column = NDArray[Any] | IdColumn

MAX_COLUMNS = 10_000


def check_width(columns: int) -> None:
    """Refuse a table with too many columns, since each costs memory and queries of its own."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"it has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")


@dataclass(frozen=True)
class Field:
    """A column to read.

    Attributes:
        position: Its place in the table, from 0.
        kind: Ids come back exactly, as integers if all are written as integers and else as text.
            Only "text" and "mixed", which is numbers or text as the cells suggest, may be blank.
        name: What errors call one of its cells.
    """

    position: int
    kind: Literal["id", "number", "time", "text", "mixed"]
    name: str


class Rows(Protocol):
    """Rows in a file."""

    def locate(self, row: int) -> str:
        """Where a row is in the file, such as "line 7"."""


class Table(Rows, Protocol):
    """A table in a file."""

    @property
    def names(self) -> Sequence[str]:
        """The columns' names. Without a header they are "0", "1" and so on."""

    def read(self, fields: Sequence[Field]) -> list[Column]:
        """Whole columns, in the file's order. A bad cell raises `RowError`."""
