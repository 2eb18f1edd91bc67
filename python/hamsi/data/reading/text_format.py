"""What a caller says about a table's text, and how its cells are then read."""

from dataclasses import dataclass

from hamsi.data.reading.cells import Cells, DecimalMark, read_ids, read_numbers
from hamsi.data.reading.fields import Column, Field
from hamsi.data.reading.times import read_times


@dataclass(frozen=True)
class TextFormat:
    """What the caller says about a text table. Whatever is None is found from the file."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: DecimalMark | None = None
    date_format: str | None = None

    def convert(self, cells: Cells, field: Field) -> Column:
        """A column of text as the ids, numbers or times that the field asks for."""
        if field.kind == "id":
            return read_ids(cells)
        if field.kind == "number":
            return read_numbers(cells, self.decimal, "FLOAT")
        return read_times(cells, self.date_format, self.decimal)
