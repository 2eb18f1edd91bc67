"""Passes a matrix of features to the core, and names the rows in it that are not finite."""

import numpy as np

from hamsi._native import core
from hamsi._types import Matrix, Vector
from hamsi.data.arrays import RowError
from hamsi.data.sparse import is_sparse


def compile_features(matrix: Matrix) -> core.Features32:
    """Return the core's view of an array or a CSR matrix of float32 or float64."""
    kind = core.Features32 if matrix.dtype == np.float32 else core.Features64
    if is_sparse(matrix):
        return kind(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])
    return kind(np.require(matrix, requirements=["C", "A"]))


def check_finite(features: Matrix) -> None:
    """Raise an error that names the first row that holds NaN or infinity."""
    with np.errstate(invalid="ignore", over="ignore"):
        # A sum of the rows by BLAS would leave its threads spinning beside ours.
        refuse_non_finite(features, np.asarray(features.sum(axis=1)))


def refuse_non_finite(features: Matrix, by_row: Vector) -> None:
    """Raise for the first row whose result is not finite, as NaN or infinity in it would cause."""
    finite = np.isfinite(by_row)
    if finite.all():
        return
    row = int(finite.reshape(len(finite), -1).all(axis=1).argmin())
    values = features[[row]].data if is_sparse(features) else features[row]
    if np.isfinite(values).all():
        raise RowError(f"the features are too large to compute with in {features.dtype}", row)
    raise RowError("the features hold NaN or infinity", row)
