"""Reads the columns of a file that may hold numbers or text, and blanks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi.data.column_values import BLANK_AMONG_NUMBERS, LIKE_A_NUMBER, ZERO_PADDED
from hamsi.data.reading.cells import Cells, DecimalMark, read_numbers
from hamsi.data.reading.database import Connection, fetch_each, literal
from hamsi.data.reading.fields import Field


def read_with_blanks(
    database: Connection, fields: Sequence[Field], decimal: DecimalMark | None
) -> dict[Field, NDArray[Any]]:
    """The "text" and "mixed" fields, all at once, since a query costs more the wider the table.

    A mixed one is numbers, with NaN for blanks, if most filled cells look so. A blank text is "".
    """
    columns = {
        field: Cells.of(database, field) for field in fields if field.kind in ("text", "mixed")
    }
    blanks = _blanks_among_numbers(
        database, {it: columns[it] for it in fields if it.kind == "mixed"}
    )
    values = {
        field: f"try_cast({it.column} AS DOUBLE)" if field in blanks else f"coalesce({it.text}, '')"
        for field, it in columns.items()
    }
    read = fetch_each(database, values, "cells")
    for field, blank in blanks.items():
        numbers, cells = read[field], columns[field]
        if decimal or (np.ma.getmaskarray(numbers) & ~blank).any():
            filled = f"(CASE WHEN {_is_blank(cells)} THEN '0' ELSE {cells.column} END)"
            numbers = read_numbers(replace(cells, column=filled), decimal, "DOUBLE")
        read[field] = np.where(blank, np.nan, numbers)
    return read


def _blanks_among_numbers(
    database: Connection, columns: Mapping[Field, Cells]
) -> dict[Field, NDArray[np.bool_]]:
    """For each column that holds numbers, which cells are blank."""
    blank = fetch_each(database, {key: _is_blank(it) for key, it in columns.items()}, "cells")
    numeric, padded = (
        fetch_each(database, {key: it.matches(pattern) for key, it in columns.items()}, "cells")
        for pattern in (LIKE_A_NUMBER, ZERO_PADDED)
    )
    return {
        key: blank[key]
        for key in columns
        if 2 * numeric[key].sum() > (~blank[key]).sum() and not padded[key].any()
    }


def _is_blank(cells: Cells) -> str:
    return f"coalesce(regexp_full_match({cells.text}, {literal(BLANK_AMONG_NUMBERS)}), true)"
