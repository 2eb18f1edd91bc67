"""Aliases for the types that many modules share."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

PathLike: TypeAlias = str | os.PathLike[str]

Array: TypeAlias = NDArray[Any]  # Ids, labels and a caller's columns may be of any type.
Vector: TypeAlias = NDArray[np.floating[Any]]  # Linear models compute in their input's precision.
Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int32]  # An id's code is its position in a vocabulary.
Indices: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

# These come from libraries that are optional or slow to import, so they cannot be named exactly.
Matrix: TypeAlias = Any  # It is a NumPy array, or one of SciPy's sparse matrices.
Frame: TypeAlias = Any  # It is a pandas, polars or Arrow table.
Data: TypeAlias = Any  # It is a caller's argument, in any form that the method's docstring lists.
