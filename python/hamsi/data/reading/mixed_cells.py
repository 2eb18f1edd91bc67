"""Reads a column of a file that may hold numbers or text, and blanks."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi.data.column_values import BLANK_AMONG_NUMBERS, LIKE_A_NUMBER, ZERO_PADDED
from hamsi.data.reading.cells import Cells, DecimalMark, read_numbers
from hamsi.data.reading.database import literal


def read_texts(cells: Cells) -> NDArray[Any]:
    """Each cell's text, which is empty for a blank."""
    return cells.select(f"coalesce({cells.text}, '')")


def read_mixed(cells: Cells, decimal: DecimalMark | None) -> NDArray[Any]:
    """Numbers, with NaN for blanks, if most filled cells look so. Else text."""
    is_blank = f"regexp_full_match(coalesce({cells.text}, ''), {literal(BLANK_AMONG_NUMBERS)})"
    blank = cells.select(is_blank)
    mostly_numbers = 2 * cells.matching(LIKE_A_NUMBER).sum() > (~blank).sum()
    if not mostly_numbers or cells.matching(ZERO_PADDED).any():
        return read_texts(cells)
    filled = replace(cells, column=f"(CASE WHEN {is_blank} THEN '0' ELSE {cells.column} END)")
    return np.where(blank, np.nan, read_numbers(filled, decimal, "DOUBLE"))
