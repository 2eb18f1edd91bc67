"""Sparse rows in LIBSVM's format, read by scikit-learn."""

import re
import warnings
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
from scipy.sparse import csr_array

from hamsi._types import Doubles, Mask, Matrix
from hamsi.data.arrays import RowError
from hamsi.data.column_values import LARGEST_NUMBER, float_type
from hamsi.data.examples import Schema
from hamsi.data.reading.dialect import HEAD_LINES, is_number, line_error, read_lines
from hamsi.data.reading.table import Table
from hamsi.errors import Message, Setting

# A float32 weight for each of this many features takes 1 GiB.
MAX_INDEX = 2**28
# Columns that start at 0 each get a name, so beyond this many the file needs a byte for each.
ALWAYS_NAMED = 2**22

_ROW_START = re.compile(r"([-+\d.,:eE]+|\w+)\s+(qid|\d+):[-+.\w]+(\s|$)")
_BLOCK_LINES = 1000


def is_libsvm(path: Path) -> bool:
    """Tell whether the first row that is more than a label goes on with `index:value`."""
    rows = (line.partition("#")[0].strip() for line in islice(read_lines(path), HEAD_LINES))
    return bool(_ROW_START.match(next((row for row in rows if row and not is_number(row)), "")))


class LibsvmFile(Table):
    """A file whose rows are a label and then `index:value` pairs. `labels` are numbers."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # scikit-learn would see one line, and take all that follows a "#" for a comment.
        if next(read_lines(path)).endswith("\r"):
            raise line_error(1, r"it ends with \r alone; save the file with \n or \r\n")
        try:
            with path.open("rb") as stream:
                self._by_index, self.labels = _parse(stream)
        except (ValueError, OverflowError):
            self._refuse_bad_line()
            raise

    def features(
        self, schema: Schema | None, zero_based: bool
    ) -> tuple[Matrix, tuple[str, ...] | None]:
        """Return a CSR matrix and its columns' names.

        Indices start at 1 unless the training file has a 0. Its columns are then named "index 0"
        and so on, which tells a later file's start even if that file has no 0.
        """
        matrix = self._by_index
        self._refuse(~(abs(matrix.data) <= LARGEST_NUMBER), "a value is not a finite 32-bit number")
        if schema is None:
            zero_based = zero_based or bool((matrix.indices == 0).any())
            self._check_indices(zero_based)
        elif schema.names is not None:
            if schema.names != _names_from_zero(schema.width):
                raise ValueError("the model's columns have names, and a LIBSVM file's have none")
            zero_based = True
        if not zero_based:
            advice = "if the model's first column is index 0, pass ", Setting("zero_based", "True")
            self._refuse(matrix.indices == 0, "it has the index 0, but they start at 1; ", *advice)
        first = 0 if zero_based else 1
        found = matrix.shape[1] - first
        width = found if schema is None else schema.width
        kind = np.int32 if max(matrix.nnz, found, width) < 2**31 else np.int64
        values = matrix.data.astype(np.float64 if schema else _float_type(matrix), copy=False)
        parts = values, (matrix.indices - first).astype(kind), matrix.indptr.astype(kind)
        features = csr_array(parts, (matrix.shape[0], max(found, width)))
        if found > width:
            warnings.warn(
                f"the indices go up to {found + first - 1:,}, but the model's end at "
                f"{width + first - 1:,}; the others are left out",
                stacklevel=1,
            )
            features = features[:, :width]
        return features, _names_from_zero(width) if zero_based else None

    def locate(self, row: int) -> str:
        """Name the line that holds a row."""
        return f"line {next(islice(self._rows(), row, None))[0]}"

    def _rows(self) -> Iterator[tuple[int, bytes]]:
        with self._path.open("rb") as stream:
            yield from (it for it in enumerate(stream, 1) if it[1].partition(b"#")[0].strip())

    def _check_indices(self, zero_based: bool) -> None:
        """Limit a training file's highest index, since it sets the size of the model."""
        indices = self._by_index.indices
        self._refuse(indices > MAX_INDEX, f"it has an index above the limit of {MAX_INDEX:,}")
        if zero_based:
            most = max(ALWAYS_NAMED, self._path.stat().st_size)
            advice = "number the columns from 1 to go higher"
            self._refuse(indices > most, f"it has an index above {most:,}; {advice}")

    def _refuse(self, bad_values: Mask, *problem: object) -> None:
        if bad_values.any():
            row = self._by_index.indptr.searchsorted(bad_values.argmax(), "right") - 1
            raise RowError(Message(*problem), int(row))

    def _refuse_bad_line(self) -> None:
        """Find the bad line, which scikit-learn does not name, by parsing ever less of the file."""
        rows = self._rows()
        while block := list(islice(rows, _BLOCK_LINES)):
            if _fault(b"".join(line for _, line in block)):
                for number, line in block:
                    if fault := _fault(line):
                        problem = f"expected a numeric label and then index:value pairs ({fault})"
                        raise line_error(number, problem)


def _parse(stream: IO[bytes]) -> tuple[Matrix, Doubles]:
    from sklearn.datasets import load_svmlight_file

    # Column j is index j. Left to guess, scikit-learn shifts any file that happens to lack a 0.
    features, labels = load_svmlight_file(stream, zero_based=True)
    return features, labels


def _float_type(matrix: Matrix) -> type[np.float32 | np.float64]:
    """Apply `float_type`. Only a column that is in every row can lie far from 0 for its spread."""
    first, last = (matrix.indices[slice(*matrix.indptr[i:][:2])] for i in (0, -2))
    shared = np.intersect1d(first, last)
    kept = np.flatnonzero(np.isin(matrix.indices, shared))
    places = shared.searchsorted(matrix.indices[kept])
    low, high = np.full(len(shared), np.inf), np.full(len(shared), -np.inf)
    np.minimum.at(low, places, matrix.data[kept])
    np.maximum.at(high, places, matrix.data[kept])
    full = np.bincount(places, minlength=len(shared)) == matrix.shape[0]
    # All the other values count as one more column, which holds a 0.
    others = matrix.data.min(initial=0), matrix.data.max(initial=0)
    return float_type(np.append(low[full], others[0]), np.append(high[full], others[1]))


def _fault(lines: bytes) -> str | None:
    try:
        _parse(BytesIO(lines))
    except (ValueError, OverflowError) as error:
        return str(error)[:120]
    return None


def _names_from_zero(width: int) -> tuple[str, ...]:
    return tuple(f"index {index}" for index in range(width))
