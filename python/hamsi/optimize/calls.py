"""Calls into the user's code, and checks of what it returns."""

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator

from hamsi._types import Data, Matrix, Vector


class RaisedByUser(BaseException):
    """Carries an exception up to `minimize`, past the loop, which would swallow Ctrl-C."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class UserCall:
    """A user's function with its extra arguments. It gets copies of arrays, which it may change."""

    def __init__(self, name: str, function: object, args: object = ()) -> None:
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {function!r}")
        self._function = function
        self._args = args if isinstance(args, tuple) else (args,)
        self.calls = 0

    def __call__(self, *leading: object) -> Data:
        """Return the function's result for these arguments, followed by the extra ones."""
        self.calls += 1
        copies = [each.copy() if isinstance(each, np.ndarray) else each for each in leading]
        try:
            return self._function(*copies, *self._args)
        except BaseException as error:
            raise RaisedByUser(error) from None


def as_numbers(name: str, given: Data) -> Vector:
    """Return a float64 copy of real numbers in any shape."""
    try:
        if given is not None and not np.iscomplexobj(given):
            return np.array(given, np.float64)
    except (TypeError, ValueError):
        pass
    raise TypeError(f"{name} must be real and numeric, not {given!r}")


def as_vector(name: str, given: Data, size: int) -> Vector:
    """Return a float64 copy of `size` numbers, which may have come as a row or a column."""
    numbers = as_numbers(name, given)
    if numbers.size != size or numbers.squeeze().ndim > 1:
        wanted = "be one number" if size == 1 else f"have the shape ({size},)"
        raise ValueError(f"{name} must {wanted}, but has the shape {numbers.shape}")
    return numbers.reshape(size)


def as_matrix(name: str, given: Data, rows: int, columns: int) -> Matrix:
    """Return a dense or sparse matrix or an operator. One row or column may come as a vector."""
    if not issparse(given) and not isinstance(given, LinearOperator):
        given = as_numbers(name, given)
        if given.ndim < 2 and given.size == rows * columns and 1 in (rows, columns):
            given = given.reshape(rows, columns)
    if given.shape != (rows, columns):
        raise ValueError(f"{name} must have the shape ({rows}, {columns}), not {given.shape}")
    return given
