"""LIBMF, called through its C interface, so that its Python wrapper's copies are not timed.

PyPI's `libmf` must be built with vector instructions: see docs/benchmarks.md.
"""

import ctypes
import time
from functools import cache
from importlib.metadata import files
from pathlib import Path
from typing import Any

import numpy as np

NODE = np.dtype([("user", np.int32), ("item", np.int32), ("value", np.float32)])


class _Problem(ctypes.Structure):
    _fields_ = (
        ("users", ctypes.c_int),
        ("items", ctypes.c_int),
        ("ratings", ctypes.c_longlong),
        ("nodes", ctypes.c_void_p),
    )


class _Settings(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("loss", "rank", "threads", "bins", "epochs")),
        *((name, ctypes.c_float) for name in ("user_l1", "user_l2", "item_l1", "item_l2", "eta")),
        *((name, ctypes.c_bool) for name in ("nonnegative", "quiet", "copy_data")),
    )


class _Model(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("loss", "users", "items", "rank")),
        ("mean", ctypes.c_float),
        *((name, ctypes.POINTER(ctypes.c_float)) for name in ("user_factors", "item_factors")),
    )


def train(
    users: Any, items: Any, values: Any, epochs: int, **settings: float
) -> tuple[float, float, Any, Any]:
    """The seconds that the library took, the mean, and the users' and the items' factors."""
    nodes = np.empty(len(values), NODE)
    nodes["user"], nodes["item"], nodes["value"] = users, items, values
    problem = _Problem(users.max() + 1, items.max() + 1, len(nodes), nodes.ctypes.data)
    # Like its own command, it may reorder the ratings in place, which is its fastest way.
    chosen = _Settings(epochs=epochs, quiet=True, copy_data=False, **settings)
    library = _library()

    began = time.perf_counter()
    pointer = library.mf_train(ctypes.byref(problem), chosen)
    seconds = time.perf_counter() - began

    if not pointer:
        raise ValueError(f"LIBMF refused the settings {settings}")
    model = pointer.contents
    tastes = np.ctypeslib.as_array(model.user_factors, (model.users, model.rank)).copy()
    traits = np.ctypeslib.as_array(model.item_factors, (model.items, model.rank)).copy()
    fit = seconds, model.mean, tastes, traits
    library.mf_destroy_model(ctypes.byref(pointer))
    return fit


@cache
def _library() -> ctypes.CDLL:
    path = Path(next(file for file in files("libmf") or () if file.suffix == ".so").locate())
    if b"GOMP_parallel" not in path.read_bytes() and b"__kmpc_fork_call" not in path.read_bytes():
        raise ImportError("this is PyPI's slow build of libmf; docs/benchmarks.md has the fast one")
    library = ctypes.CDLL(str(path))
    library.mf_train.restype = ctypes.POINTER(_Model)
    return library
