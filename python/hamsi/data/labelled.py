"""Features and labels as a file holds them, and what a later file must match."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hamsi.data.splits import stratified_rows


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns and labels that a classifier was fitted on, or is about to be.

    Attributes:
        width: The number of features.
        names: Their names, if they have any.
        classes: The distinct labels, in ascending order, or None for a regressor.
        categorical: The columns of categories, or None if every cell must be a finite number.
    """

    width: int
    names: tuple[str, ...] | None
    classes: NDArray[Any] | None
    categorical: tuple[str, ...] | None = None

    @classmethod
    def of(cls, model: Any) -> Self:
        """That of a fitted model."""
        names = getattr(model, "feature_names_in_", None)
        encoding = getattr(model, "encoding_", None)
        return cls(
            model.n_features_in_,
            None if names is None else tuple(names),
            getattr(model, "classes_", None),
            None if encoding is None else tuple(column.name for column in encoding.categories),
        )


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows of features, dense, CSR or `NamedColumns`, with a label or a target for each."""

    features: Any
    labels: NDArray[Any]
    names: tuple[str, ...] | None = None
    regression: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return replace(self, features=self.features[rows], labels=self.labels[rows])

    def __str__(self) -> str:
        schema = self.schema
        classes = "" if schema.classes is None else f" in {len(schema.classes):,} classes"
        return f"{len(self):,} rows of {schema.width:,} features{classes}"

    @property
    def schema(self) -> Schema:
        """What a file of test rows must match."""
        categorical = getattr(self.features, "categorical", None)
        classes = None if self.regression else np.unique(self.labels)
        return Schema(self.features.shape[1], self.names, classes, categorical)

    def split(self, fraction: float, seed: int) -> tuple[Self, Self]:
        """The rows that remain, and a fraction of each class."""
        strata = np.zeros(len(self)) if self.regression else self.labels
        chosen = stratified_rows(np.unique(strata, return_inverse=True)[1], fraction, seed)
        if not chosen.any():
            raise ValueError(f"{self} are too few to hold out {100 * fraction:g}% of each class")
        return self[~chosen], self[chosen]
