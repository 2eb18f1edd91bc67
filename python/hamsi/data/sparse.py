"""Recognizes a sparse matrix, and checks it, since SciPy follows its indices without looking."""

import numpy as np

from hamsi._types import Matrix


def is_sparse(data: object) -> bool:
    """Return whether this is one of SciPy's sparse matrices. Asking SciPy would mean loading it."""
    return hasattr(type(data), "tocoo")


def check_indices(matrix: Matrix) -> None:
    """Refuse a compressed matrix that points outside itself. SciPy's own check would change it."""
    compressed = is_sparse(matrix) and matrix.format in ("csr", "csc", "bsr")
    if not compressed or matrix.ndim != 2:
        return
    rows, columns = np.floor_divide(matrix.shape, getattr(matrix, "blocksize", 1))
    lines, width = (columns, rows) if matrix.format == "csc" else (rows, columns)
    starts = matrix.indptr
    stored = min(len(matrix.indices), len(matrix.data))
    in_order = len(starts) == lines + 1 and starts[0] == 0 and (starts[:-1] <= starts[1:]).all()
    if not in_order or starts[-1] > stored:
        raise ValueError("the sparse matrix's indptr is out of order or out of range")
    # A negative index reads as a huge one, so one pass finds both kinds.
    used = matrix.indices[: starts[-1]]
    if len(used) and used.view(f"u{used.itemsize}").max() >= width:
        raise ValueError(f"the sparse matrix's indices must be from 0 to {width - 1}")
