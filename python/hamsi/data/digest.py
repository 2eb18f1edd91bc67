"""The one hash of a data set, by which checkpoints and results know the data that made them."""

import hashlib
from collections.abc import Iterable

import numpy as np


def digest(parts: Iterable[object]) -> str:
    """Return a hash of arrays and of plain values, in order. None adds nothing.

    Stored files hold these hashes, so the same parts must give the same one in every release.
    """
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype == object:
            state.update(ascii(part.tolist()).encode())
        elif isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).data)
        elif part is not None:
            state.update(ascii(part).encode())
    return state.hexdigest()[:32]
