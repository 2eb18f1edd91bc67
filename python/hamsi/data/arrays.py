"""Turns a caller's columns into checked NumPy arrays."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hamsi._types import Array, Data, Floats, Mask
from hamsi.errors import Message, Setting, SettingError

T = TypeVar("T", bound=np.generic)


class RowError(SettingError):
    """A fault in one row of a column.

    Attributes:
        problem: What is wrong, as text, or as a `Message` if it names a setting.
        row: The row's number, from 0.
    """

    def __init__(self, problem: str | Message, row: int) -> None:
        super().__init__(problem, row)
        self.problem = problem
        self.row = row

    def spelled(self, spell: Callable[[Setting], str]) -> str:
        """Return the row and its problem, with each setting as `spell` writes it."""
        return Message(f"row {self.row}: ", self.problem).spelled(spell)


def refuse_rows(bad: Mask, column: Array, problem: str) -> None:
    """Raise for the first bad row, if any. `problem` holds `{}` where its value belongs."""
    if bad.any():
        row = int(bad.argmax())
        raise RowError(problem.format(repr(column[row : row + 1].tolist()[0])), row)


def frozen(array: NDArray[T]) -> NDArray[T]:
    """Mark an array that we own as read-only."""
    array.flags.writeable = False
    return array


def picked_rows(column: NDArray[T], rows: slice | Array) -> NDArray[T]:
    """Return a read-only copy of some rows."""
    return frozen(column[rows].copy() if isinstance(rows, slice) else column[rows])


def is_masked(data: Data) -> bool:
    """Return whether this array has a masked entry. A plain one needs no import of `np.ma`."""
    if type(data) is np.ndarray:
        return False
    return isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data)


def as_array(data: Data) -> Array:
    """Return `data` as an array, with no copy if it is one."""
    # NumPy would turn [1, "a"] into text, and [2**63, -1] into floats.
    return np.array(data, dtype=object) if isinstance(data, list | tuple) else np.asarray(data)


def as_column(data: Data, name: str) -> Array:
    """Return `data` as a one-dimensional array."""
    column = as_array(data)
    if column.ndim != 1:
        raise ValueError(f"the {name}s must be one column, but their shape is {column.shape}")
    if is_masked(data):
        refuse_rows(np.ma.getmaskarray(data), column, f"the {name} is masked")
    return column


def as_floats(data: Data, name: str) -> Floats:
    """Return a read-only float32 copy of a column of finite numbers."""
    column = as_column(data, name)
    if column.dtype.kind in "cmM":
        raise TypeError(f"the {name}s must be real numbers, not {column.dtype}")
    try:
        with np.errstate(over="ignore"):
            floats = column.astype(np.float32)
    except (TypeError, ValueError, OverflowError):
        bad = np.array([not _is_number(value) for value in column])
        refuse_rows(bad, column, f"the {name} {{}} is not a number")
        raise
    if not np.isfinite(floats).all():
        refuse_rows(~np.isfinite(floats), column, f"the {name} {{}} is not a finite 32-bit number")
    return frozen(floats)


def _is_number(value: Data) -> bool:
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def as_times(data: Data) -> Array:
    """Return a read-only copy of a column of numbers or dates."""
    column = as_column(data, "timestamp")
    times = np.array(column.tolist() if column.dtype == object else column)
    if times.dtype.kind in "UT":
        with suppress(ValueError):  # NumPy's dates would take a count of seconds for a year.
            times = times.astype(np.float64)
    if times.dtype.kind not in "iufM":
        try:
            times = times.astype("datetime64[us]")
        except (TypeError, ValueError) as error:
            raise ValueError(f"the timestamps must be numbers or dates: {error}") from None
    refuse_rows(~np.isfinite(times), column, "the timestamp {} is missing or not finite")
    return frozen(times)
