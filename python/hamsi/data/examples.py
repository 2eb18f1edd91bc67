"""Labelled rows of features, as classifiers are fitted on."""

import zlib
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi._native import core
from hamsi.data.arrays import RowError
from hamsi.data.sparse import is_sparse
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup

SAMPLED_ENTRIES = 20_000
SAMPLED_RUNS = 64


@dataclass(frozen=True, eq=False)
class Examples:
    """Features with a class and a weight for each row.

    Attributes:
        features: A C-ordered array or a CSR matrix, of float32 or float64. It is never changed.
        classes: Positions among the classifier's sorted labels. They are 0 for a regressor.
        targets: A regressor's, with a column for each output.
        cluster: The processes that hold the other rows.
    """

    features: Any
    classes: NDArray[np.int32]
    weights: NDArray[np.float64]
    targets: NDArray[np.float64] | None = None
    cluster: ProcessGroup = SINGLE_PROCESS

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: NDArray[Any]) -> "Examples":
        targets = None if self.targets is None else self.targets[rows]
        picked = self.features[rows], self.classes[rows], self.weights[rows], targets
        return Examples(*picked, self.cluster)

    def count_all(self) -> int:
        """The number of rows in all processes."""
        return self.cluster.total(len(self))

    def pooled(self, cluster: ProcessGroup) -> "Examples":
        """As one process's share of a table, in the form and precision of the others'."""
        form = "sparse" if is_sparse(self.features) else "dense"
        cluster.agree("their features", f"{self.features.shape[1]} {form} columns")
        cluster.agree(
            "their number of targets", None if self.targets is None else self.targets.shape[1]
        )
        dtype = cluster.fold(self.features.dtype, np.promote_types)
        return replace(self, features=self.features.astype(dtype, copy=False), cluster=cluster)

    def arrays(self) -> list[NDArray[Any] | None]:
        """All that a fit depends on."""
        matrix = self.features
        parts = [matrix.data, matrix.indices, matrix.indptr] if is_sparse(matrix) else [matrix]
        return [np.array(matrix.shape), *parts, self.classes, self.weights, self.targets]

    @property
    def nbytes(self) -> int:
        """The memory that the arrays take."""
        return sum(array.nbytes for array in self.arrays() if array is not None)

    def shares(self, dtype: type[np.floating[Any]]) -> NDArray[np.floating[Any]]:
        """The weights, scaled so that those of all processes add up to 1."""
        largest = self.cluster.reduce(np.array([self.weights.max(initial=0)]), "max")
        relative = self.weights / largest
        return np.array(relative / self.cluster.total(relative.sum()), dtype)

    def subset_count(self, wanted: object) -> int:
        """The wanted number of subsets if that is one, else 2 to 8; at most one for each row."""
        rows = self.count_all()
        count = int(wanted) if isinstance(wanted, Integral) else min(max(rows // 2000, 2), 8)
        return min(count, rows)

    def sample_entries(self, entries: NDArray[Any]) -> NDArray[Any]:
        """Some evenly spaced runs of an array that has an item for each stored entry."""
        count = self.features.size
        if count <= SAMPLED_ENTRIES:
            return entries[:count]
        runs = entries[: count - count % SAMPLED_RUNS].reshape(SAMPLED_RUNS, -1)
        return runs[:, : SAMPLED_ENTRIES // SAMPLED_RUNS].ravel()

    def sample_rows(self) -> NDArray[np.float64]:
        """A copy of some evenly spaced rows of dense features."""
        stride = min(-(-self.features.size // SAMPLED_ENTRIES), -(-len(self) // SAMPLED_RUNS))
        return np.array(self.features[:: stride or 1], float)

    def fingerprint(self) -> str:
        """A hash of the classes and of a sample of the features, enough to tell sets apart."""
        matrix = self.features
        values = self.sample_entries(matrix.data if is_sparse(matrix) else matrix.ravel())
        with np.errstate(over="ignore"):
            checksum = zlib.crc32(values[values != 0].astype(np.float32).data)
        answers = self.classes if self.targets is None else self.targets
        return f"{zlib.crc32(answers.data):08x}{checksum:08x}"


def compile_features(matrix: Any) -> core.Features32:
    """The core's view of an array or a CSR matrix of float32 or float64."""
    kind = core.Features32 if matrix.dtype == np.float32 else core.Features64
    if is_sparse(matrix):
        return kind(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])
    return kind(np.require(matrix, requirements=["C", "A"]))


def check_finite(features: Any) -> None:
    """Name the first row that holds NaN or infinity."""
    with np.errstate(invalid="ignore", over="ignore"):
        # A sum of the rows by BLAS would leave its threads spinning beside ours.
        refuse_non_finite(features, np.asarray(features.sum(axis=1)))


def refuse_non_finite(features: Any, by_row: NDArray[np.floating[Any]]) -> None:
    """Name the first row whose figure is not finite. NaN and infinity in a row make it so."""
    finite = np.isfinite(by_row)
    if finite.all():
        return
    row = int(finite.reshape(len(finite), -1).all(axis=1).argmin())
    values = features[[row]].data if is_sparse(features) else features[row]
    if np.isfinite(values).all():
        raise RowError(f"the features are too large to compute with in {features.dtype}", row)
    raise RowError("the features hold NaN or infinity", row)
