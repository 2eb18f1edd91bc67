"""The table that classifiers and regressors are fitted on: rows of features with their labels."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import ClassVar, Self

import numpy as np

from hamsi._types import Array, Codes, Doubles, Mask, Matrix
from hamsi.data.sparse import is_sparse
from hamsi.data.splits import Fraction, stratified
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns and labels that a model was fitted on, which later tables must match.

    Attributes:
        width: The number of features.
        names: Their names, if they have any.
        classes: The distinct labels, in ascending order, or None for a regressor.
        categorical: The columns of categories, or None if every cell must be a finite number.
        class_shares: Each class's share of the training rows' weights, once a fit has seen them.
    """

    width: int
    names: tuple[str, ...] | None
    classes: Array | None
    categorical: tuple[str, ...] | None = None
    class_shares: Doubles | None = None

    @property
    def outputs(self) -> int:
        """The number of a classifier's scores for each row. Two classes need only one."""
        assert self.classes is not None
        return 1 if len(self.classes) == 2 else len(self.classes)


@dataclass(eq=False)
class Examples:
    """Rows of features, with a label and a weight for each. Indexing takes rows.

    Attributes:
        features: An array, a CSR matrix or `NamedColumns`. It is never changed.
        labels: Classes, or the targets of a regression. Within a fit, a class is its position
            among the model's labels, and the targets have a column for each output.
        names: The features' names, if they have any.
        regression: Whether the labels are targets.
        weights: How much each row counts. They are 1 unless they are given.
        group: The processes that hold the table's other rows.
    """

    noun: ClassVar[str] = "rows"

    features: Matrix
    labels: Array = field(default_factory=lambda: np.zeros(0))
    names: tuple[str, ...] | None = None
    regression: bool = False
    weights: Doubles = field(default_factory=lambda: np.ones(0))
    group: ProcessGroup = SINGLE_PROCESS

    def __post_init__(self) -> None:
        if len(self.weights) == 0:
            self.weights = np.ones(len(self.labels))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array | slice) -> Self:
        labels, weights = self.labels[rows], self.weights[rows]
        return replace(self, features=self.features[rows], labels=labels, weights=weights)

    def describe(self) -> str:
        """Give the numbers of rows, features and classes, in words."""
        schema = self.schema
        classes = "" if schema.classes is None else f" in {len(schema.classes):,} classes"
        return f"{len(self):,} rows of {schema.width:,} features{classes}"

    @property
    def schema(self) -> Schema:
        """What a file of test rows must match."""
        categorical = getattr(self.features, "categorical", None)
        classes = None if self.regression else np.unique(self.labels)
        return Schema(self.features.shape[1], self.names, classes, categorical)

    @property
    def classes(self) -> Codes:
        """Within a fit, each row's class. The rows of a regression are all in class 0."""
        return np.zeros(len(self), np.int32) if self.regression else self.labels

    def split(self, test: float, seed: int) -> tuple[Self, Self]:
        """Return a training part, and a test part that has a fraction of each class."""
        drawn = self.draw(Fraction(test, seed))
        if not drawn.any():
            wanted = f"{100 * test:g}% of each class"
            raise ValueError(f"{self.describe()} are too few to hold out {wanted}")
        return self[~drawn], self[drawn]

    def draw(self, fraction: Fraction, among: Mask | None = None) -> Mask:
        """Return a mask of the rows to hold out. With `among`, only those rows can be drawn."""
        drawn = np.ones(len(self), bool) if among is None else among.copy()
        drawn[drawn] = stratified(np.unique(self.classes[drawn], return_inverse=True)[1], fraction)
        return drawn

    def describe_draw(self, fraction: Fraction) -> str:
        """Say how `draw` chooses, in words that end a sentence."""
        return ", by chance" if self.regression else ", by class"

    def splitter_arguments(self) -> tuple[Matrix, Array]:
        """Return the X and y that a scikit-learn splitter takes."""
        return self.features, self.classes

    def arrays(self) -> list[Array | None]:
        """Return all the arrays that a fit depends on."""
        matrix, targets = self.features, self.labels if self.regression else None
        parts = [matrix.data, matrix.indices, matrix.indptr] if is_sparse(matrix) else [matrix]
        return [np.array(matrix.shape), *parts, self.classes, self.weights, targets]

    def count_all(self) -> int:
        """Return the number of rows in all processes."""
        return self.group.total(len(self))

    def subset_count(self, wanted: object) -> int:
        """Return `wanted` if it is a number of subsets, and else 2 to 8; at most one a row."""
        rows = self.count_all()
        return min(
            int(wanted) if isinstance(wanted, Integral) else min(max(rows // 2000, 2), 8), rows
        )

    def normalized_weights(self) -> Doubles:
        """Return the weights, scaled so that those of all processes add up to 1."""
        relative = self.weights / self.group.reduce(np.array([self.weights.max(initial=0)]), "max")
        normalized: Doubles = relative / self.group.total(relative.sum())
        return normalized


def classes_of_group(own: Array, group: ProcessGroup) -> Array:
    """Join the processes' distinct labels, which must be numbers in all of them or in none."""
    group.agree("the type of their labels", "numbers" if own.dtype.kind in "biuf" else "text")
    return group.allreduce(own, np.union1d)
