"""Calls into the user's code."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hamsi._types import Vector


class RaisedByUser(BaseException):
    """Carries an exception up to `minimize`, past the loop, which would swallow Ctrl-C."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(error)
        self.error = error


class UserCall:
    """A user's function with its extra arguments. It gets copies of arrays, which it may change."""

    def __init__(self, name: str, function: Callable[..., Any], args: Any = ()) -> None:
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {function!r}")
        self._function = function
        self._args = args if isinstance(args, tuple) else (args,)
        self.calls = 0

    def __call__(self, *leading: Any) -> Any:
        """What the function returns."""
        self.calls += 1
        copies = [each.copy() if isinstance(each, np.ndarray) else each for each in leading]
        try:
            return self._function(*copies, *self._args)
        except BaseException as error:
            raise RaisedByUser(error) from None


def as_numbers(name: str, given: Any) -> Vector:
    """A float64 copy of real numbers in any shape."""
    try:
        if given is not None and not np.iscomplexobj(given):
            return np.array(given, np.float64)
    except (TypeError, ValueError):
        pass
    raise TypeError(f"{name} must be real and numeric, not {given!r}")


def as_vector(name: str, given: Any, size: int) -> Vector:
    """A float64 copy of `size` numbers, which may have come as a row or a column."""
    numbers = as_numbers(name, given)
    if numbers.size != size or numbers.squeeze().ndim > 1:
        wanted = "be one number" if size == 1 else f"have the shape ({size},)"
        raise ValueError(f"{name} must {wanted}, but has the shape {numbers.shape}")
    return numbers.reshape(size)
