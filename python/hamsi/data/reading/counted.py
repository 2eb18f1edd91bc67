"""Files of triples that first state their size: Matrix Market, and the HAMSI authors' format."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from hamsi.data.arrays import refuse_rows
from hamsi.data.ids import IdColumn
from hamsi.data.reading.dialect import line_error, read_lines

_COUNT = r"([0-9]{1,18})"
_MATRIX_KIND = r"matrix coordinate (real|double|(unsigned-)?integer|pattern) general"
_MAX_PREAMBLE_LINES = 10_000


def find_preamble(path: Path) -> tuple[int, list[int]]:
    """Return how many lines precede the triples, and the users, items and ratings they state."""
    lines = enumerate(islice(read_lines(path), _MAX_PREAMBLE_LINES), 1)
    filled = ((number, line.strip()) for number, line in lines if line.strip())
    number, first = next(filled, (0, ""))
    if first.lower().startswith("%%matrixmarket"):
        if not re.fullmatch(_MATRIX_KIND, kind := " ".join(first.lower().split()[1:])):
            problem = f"ratings need a 'matrix coordinate real general' file, not {kind[:80]!r}"
            raise line_error(number, problem)
        number, sizes = next((it for it in filled if not it[1].startswith("%")), (number, ""))
        if not (match := re.fullmatch(rf"{_COUNT}\s+{_COUNT}\s+{_COUNT}", sizes)):
            raise line_error(number, "expected the numbers of rows, columns and entries")
    else:
        top = dict([(number, first), *islice(filled, 2)])
        match = re.fullmatch(rf"2\n{_COUNT}[ \t,]+{_COUNT}\n{_COUNT}", "\n".join(top.values()))
        number = max(top)
    return (number, [int(size) for size in match.groups()]) if match else (0, [])


def check_sizes(sizes: Sequence[int], users: IdColumn, items: IdColumn) -> None:
    """Refuse triples that disagree with the stated sizes, as those of a cut file do."""
    if len(users) != sizes[2]:
        raise ValueError(f"it states {sizes[2]:,} ratings, but holds {len(users):,}")
    for name, column, size in (("user", users, sizes[0]), ("item", items, sizes[1])):
        ids = map(str, column.vocabulary.ids.tolist())
        outside = [not re.fullmatch("[1-9][0-9]{0,17}", it) or int(it) > size for it in ids]
        if any(outside):
            problem = f"the {name} {{}} is not a number from 1 to {size:,}"
            refuse_rows(np.array(outside)[column.codes], column.decode(), problem)
