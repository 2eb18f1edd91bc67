"""Files of triples that first state their size: Matrix Market, and the HAMSI authors' format."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from hamsi.data.arrays import RowError
from hamsi.data.ids import IdColumn
from hamsi.data.reading.text import LineError, read_lines

_COUNT = r"([0-9]{1,18})"
_MATRIX_SIZE = re.compile(rf"\s*{_COUNT}\s+{_COUNT}\s+{_COUNT}\s*")
_HAMSI_SIZE = re.compile(rf"\s*2\s*\n\s*{_COUNT}[ \t,]+{_COUNT}\s*\n\s*{_COUNT}\s*")
_MAX_PREAMBLE_LINES = 10_000


@dataclass(frozen=True)
class Preamble:
    """The lines above the triples, and the sizes that they state."""

    lines: int
    users: int
    items: int
    ratings: int

    @classmethod
    def find(cls, path: Path) -> Self | None:
        """The preamble of a UTF-8 file, if it has one."""
        lines = enumerate(islice(read_lines(path), _MAX_PREAMBLE_LINES), 1)
        filled = ((number, line.strip()) for number, line in lines if line.strip())
        number, first = next(filled, (0, ""))
        if first.lower().startswith("%%matrixmarket"):
            _check_banner(first, number)
            number, sizes = next((it for it in filled if not it[1].startswith("%")), (number, ""))
            if match := _MATRIX_SIZE.fullmatch(sizes):
                return cls(number, *map(int, match.groups()))
            raise LineError("expected the numbers of rows, columns and entries", number)
        top = [(number, first), *islice(filled, 2)]
        match = _HAMSI_SIZE.fullmatch("\n".join(line for _, line in top))
        return cls(top[-1][0], *map(int, match.groups())) if match else None

    def check(self, users: IdColumn, items: IdColumn) -> None:
        """Refuse triples that disagree with the stated sizes, as those of a cut file do."""
        if len(users) != self.ratings:
            raise ValueError(f"it states {self.ratings:,} ratings, but holds {len(users):,}")
        for name, column, size in (("user", users, self.users), ("item", items, self.items)):
            ids = column.vocabulary.ids.tolist()
            outside = np.array([not _counts_up_to(str(key), size) for key in ids])
            if outside.any():
                row = int(outside[column.codes].argmax())
                found = ids[column.codes[row]]
                raise RowError(f"the {name} {found!r} is not a number from 1 to {size:,}", row)


def _counts_up_to(text: str, size: int) -> bool:
    return re.fullmatch(r"[1-9][0-9]{0,17}", text) is not None and int(text) <= size


def _check_banner(banner: str, line: int) -> None:
    kind = " ".join(banner.lower().split()[1:])
    if not re.fullmatch(
        r"matrix coordinate (real|double|(unsigned-)?integer|pattern) general", kind
    ):
        problem = f"ratings need a 'matrix coordinate real general' file, not {kind[:80]!r}"
        raise LineError(problem, line)
