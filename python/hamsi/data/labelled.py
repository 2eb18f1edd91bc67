"""Features and labels as a file holds them, and what a later file must match."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns and labels that a classifier was fitted on, or is about to be.

    Attributes:
        width: The number of features.
        names: Their names, if they have any.
        classes: The distinct labels, in ascending order.
        categorical: The columns of categories, or None if every cell must be a finite number.
    """

    width: int
    names: tuple[str, ...] | None
    classes: NDArray[Any]
    categorical: tuple[str, ...] | None = None

    @classmethod
    def of(cls, model: Any) -> Self:
        """That of a fitted classifier."""
        names = getattr(model, "feature_names_in_", None)
        encoding = getattr(model, "encoding_", None)
        return cls(
            model.n_features_in_,
            None if names is None else tuple(names),
            model.classes_,
            None if encoding is None else tuple(column.name for column in encoding.categories),
        )


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows of features, dense, CSR or `NamedColumns`, with a label for each."""

    features: Any
    labels: NDArray[Any]
    names: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return replace(self, features=self.features[rows], labels=self.labels[rows])

    def __str__(self) -> str:
        schema = self.schema
        return f"{len(self):,} rows of {schema.width:,} features in {len(schema.classes):,} classes"

    @property
    def schema(self) -> Schema:
        """What a file of test rows must match."""
        categorical = getattr(self.features, "categorical", None)
        return Schema(self.features.shape[1], self.names, np.unique(self.labels), categorical)

    def split(self, fraction: float, seed: int) -> tuple[Self, Self]:
        """The rows that remain, and a fraction of each class."""
        chosen = stratified_rows(np.unique(self.labels, return_inverse=True)[1], fraction, seed)
        if not chosen.any():
            raise ValueError(f"{self} are too few to hold out {100 * fraction:g}% of each class")
        return self[~chosen], self[chosen]


def stratified_rows(classes: NDArray[Any], fraction: float, seed: int) -> NDArray[np.bool_]:
    """A fraction of each class. Unlike scikit-learn's split, it leaves a rare class to training."""
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    counts = np.bincount(classes)
    place_in_class = np.arange(len(classes)) - (counts.cumsum() - counts)[classes[order]]
    quotas = np.minimum(np.rint(counts * fraction), counts - 1)
    chosen = np.zeros(len(classes), bool)
    chosen[order] = place_in_class < quotas[classes[order]]
    return chosen
