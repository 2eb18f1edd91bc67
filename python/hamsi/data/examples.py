"""Labelled rows of features, as classifiers are fitted on."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from hamsi._native import core
from hamsi.data.arrays import RowError

FINGERPRINT_ROWS = 64


@dataclass(frozen=True, eq=False)
class Examples:
    """Features with a class and a weight for each row.

    Attributes:
        features: A C-ordered array or a CSR matrix, of float32 or float64. It is never changed.
        classes: Positions among the classifier's sorted labels.
    """

    features: Any
    classes: NDArray[np.int32]
    weights: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: NDArray[Any]) -> "Examples":
        return Examples(self.features[rows], self.classes[rows], self.weights[rows])

    def compiled(self) -> core.Features32:
        """The core's view of the features."""
        matrix = self.features
        kind = core.Features32 if matrix.dtype == np.float32 else core.Features64
        if issparse(matrix):
            return kind(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])
        return kind(matrix)

    def fingerprint(self) -> str:
        """A hash of the classes and of some evenly spaced rows, enough to tell sets apart."""
        rows = np.arange(0, len(self), -(-len(self) // FINGERPRINT_ROWS))
        matrix = self.features
        values = matrix[rows].data if issparse(matrix) else matrix[rows].ravel()
        with np.errstate(over="ignore"):
            checksum = zlib.crc32(values[values != 0].astype(np.float32).data)
        return f"{zlib.crc32(self.classes.data):08x}{checksum:08x}"


def refuse_non_finite(features: Any, by_row: NDArray[np.floating[Any]]) -> None:
    """Name the first row whose figure is not finite. NaN and infinity in a row make it so."""
    finite = np.isfinite(by_row)
    if finite.all():
        return
    row = int(finite.reshape(len(finite), -1).all(axis=1).argmin())
    values = features[[row]].data if issparse(features) else features[row]
    if np.isfinite(values).all():
        raise RowError(f"the features are too large to compute with in {features.dtype}", row)
    raise RowError("the features hold NaN or infinity", row)
