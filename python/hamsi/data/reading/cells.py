"""Turns columns of text in a DuckDB table into ids and numbers."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from hamsi.data.arrays import RowError
from hamsi.data.ids import PLAIN_INTEGER, IdColumn
from hamsi.data.reading.database import Connection, fetch, literal
from hamsi.data.reading.dialect import PADDING
from hamsi.data.reading.fields import Field
from hamsi.errors import Message, Setting

DecimalMark = Literal[".", ","]

_LONGEST_SHOWN = 60


@dataclass(frozen=True)
class Cells:
    """One text column of the table `cells`. `name` is what errors call one of its cells."""

    database: Connection
    column: str
    name: str

    @classmethod
    def of(cls, database: Connection, field: Field) -> Self:
        """The column that a field was loaded into."""
        return cls(database, f"c{field.position}", field.name)

    @property
    def text(self) -> str:
        """SQL for a cell without its padding."""
        return f"trim({self.column}, {literal(PADDING)})"

    def select(self, expression: str) -> NDArray[Any]:
        """An expression's value in each row."""
        return fetch(self.database, f"SELECT {expression} FROM cells")[0]

    def at(self, row: int) -> str:
        """The text of one cell."""
        query = f"SELECT coalesce({self.text}, '') FROM cells LIMIT 1 OFFSET {row}"
        return str(fetch(self.database, query)[0][0])

    def matches(self, pattern: str) -> str:
        """SQL for whether a cell matches a regular expression as a whole."""
        return f"coalesce(regexp_full_match({self.text}, {literal(pattern)}), false)"

    def matching(self, pattern: str) -> NDArray[np.bool_]:
        """Which cells match a regular expression as a whole."""
        return self.select(self.matches(pattern))

    def refuse(self, bad: NDArray[np.bool_], *problem: object) -> None:
        """Raise for the first bad cell, if any. `problem` follows its name and text."""
        if bad.any():
            row = int(bad.argmax())
            text = self.at(row)[:_LONGEST_SHOWN]
            fault = Message(f"{text!r} ", *problem) if text else "is missing"
            raise RowError(Message(f"the {self.name} ", fault), row)


def encode_cells(cells: Cells) -> tuple[list[str], NDArray[Any]]:
    """The column's distinct texts, and each row's position among them."""
    labels = f"labels_{cells.column}"
    distinct = f"SELECT DISTINCT {cells.column} FROM cells WHERE {cells.column} IS NOT NULL"
    cells.database.execute(f"CREATE OR REPLACE TYPE {labels} AS ENUM ({distinct})")
    positions = cells.select(f"enum_code({cells.column}::{labels})")
    cells.refuse(np.ma.getmaskarray(positions), "is missing")
    (texts,) = fetch(cells.database, f"SELECT unnest(enum_range(NULL::{labels}))::VARCHAR")
    return texts.tolist(), positions


def read_ids(cells: Cells) -> IdColumn:
    """Integer ids if every cell is a plain integer, else text ids."""
    texts, positions = encode_cells(cells)
    texts = [text.strip(PADDING) for text in texts]
    # Two stray quotes make one cell of all the rows between them.
    bad = np.array([not text or "\n" in text or "\r" in text or "\0" in text for text in texts])
    if bad.any():
        cells.refuse(bad[positions], "holds a line break or a zero byte; is a quote stray?")
    if all(map(PLAIN_INTEGER.fullmatch, texts)):
        return IdColumn.from_labels([int(text) for text in texts], positions)
    return IdColumn.from_labels(texts, positions)


def read_numbers(cells: Cells, decimal: DecimalMark | None, sql_type: str) -> NDArray[Any]:
    """Numbers with a decimal point or a decimal comma. Only a given `decimal` allows thousands."""
    if decimal is None:
        numbers = cells.select(f"try_cast({cells.column} AS {sql_type})")
        if not np.ma.is_masked(numbers):
            return numbers
        _refuse_unclear_commas(cells)
        spelled = f"replace({cells.text}, ',', '.')"
    else:
        group = "," if decimal == "." else "."
        grouped = rf"[-+]?\d{{1,3}}([{group}]\d{{3}})+([{decimal}]\d*)?"
        unfit = ~cells.matching(rf"[^{group}]*|{grouped}")
        cells.refuse(unfit, "does not fit ", Setting("decimal", repr(decimal)))
        spelled = f"replace(replace({cells.text}, '{group}', ''), ',', '.')"
    numbers = cells.select(f"try_cast({spelled} AS {sql_type})")
    cells.refuse(np.ma.getmaskarray(numbers), "is not a number")
    return numbers


def _refuse_unclear_commas(cells: Cells) -> None:
    commas = cells.matching(r"[-+\d.]*,[-+\d.,eE]*")
    if not commas.any():
        return
    advice = Message("pass ", Setting("decimal", "','"), " or ", Setting("decimal", "'.'"))
    points = cells.matching(r".*\d?\.\d.*")
    if points.any():
        rarer = min(commas, points, key=np.count_nonzero)
        cells.refuse(rarer, "is in a column with both points and commas; ", advice)
    if np.array_equal(commas, cells.matching(r"[-+]?[1-9]\d{0,2}(,\d{3})+")):
        cells.refuse(commas, "may have a decimal comma or a thousands separator; ", advice)
