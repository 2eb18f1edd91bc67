"""Turns named columns into features.

What it learns is kept as plain values, which a model file can hold without pickle. Without weights,
it is what scikit-learn's `SimpleImputer`, `StandardScaler` and `OneHotEncoder` learn.
"""

import math
import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from hamsi._types import Array, Data, Matrix
from hamsi.data.column_values import Categories, Numbers, as_categories, as_numbers
from hamsi.data.named_columns import NamedColumns

# With more features than this for each column, nearly all are zero, and CSR is the smaller form.
_WIDEST_DENSE = 10
_MOST_LISTED = 8


@dataclass(frozen=True)
class NumberColumn:
    """A column of numbers, filled and standardized.

    Attributes:
        median: What a blank is filled with.
        marks_blanks: Whether a second feature is 1 for a blank, as it is if training had any.
    """

    name: str
    median: float
    mean: float
    scale: float
    marks_blanks: bool

    def __post_init__(self) -> None:
        if not (math.isfinite(self.median + self.mean + self.scale) and self.scale > 0):
            raise ValueError(f"the column {self.name!r} has no finite centre and scale")

    @property
    def features(self) -> list[str]:
        """The names of the features that it makes."""
        return [self.name, f"{self.name} is blank"][: 1 + self.marks_blanks]

    def encode(self, numbers: Numbers) -> list[Array]:
        """Return a column for each feature."""
        blank = np.isnan(numbers)
        standard = (np.where(blank, self.median, numbers) - self.mean) / self.scale
        return [standard, blank][: 1 + self.marks_blanks]


@dataclass(frozen=True)
class CategoryColumn:
    """A column of categories, with a feature for each common one.

    Attributes:
        common: Those categories. The empty text is a blank.
        pools_rare: Whether one more feature stands for all others, as it does if training had
            any. If not, an unseen category sets no feature.
    """

    name: str
    common: tuple[str, ...]
    pools_rare: bool

    @classmethod
    def learn(cls, name: str, column: Categories, weights: Numbers, max_categories: int) -> Self:
        """Learn from the training rows. A category that occurs once could only be memorized."""
        # A light row still occurs, so that weights which add up to 1 do not make every text rare.
        occurrences = np.bincount(column.codes, np.maximum(weights, 1))
        lightest_first = np.argsort(np.bincount(column.codes, weights), kind="stable")
        repeated = lightest_first[occurrences[lightest_first] >= 2]
        common = np.sort(repeated[1 - max_categories :])
        pools_rare = bool(len(common) < np.count_nonzero(occurrences))
        if len(common) + pools_rare < 2:  # Its one feature would be constant.
            return cls(name, (), False)
        learned = cls(name, tuple(column.texts[code] for code in common), pools_rare)
        learned._warn_of_twins(learned.common)
        return learned

    def __post_init__(self) -> None:
        if len(set(self.common)) < len(self.common):
            raise ValueError(f"the column {self.name!r} lists a category twice")

    @property
    def width(self) -> int:
        """How many features it makes."""
        return len(self.common) + self.pools_rare

    @property
    def features(self) -> list[str]:
        """The names of the features that it makes."""
        names = [f"{self.name}={text}" if text else f"{self.name} is blank" for text in self.common]
        return names + [f"{self.name} is rare"] * self.pools_rare

    def encode(self, column: Categories) -> sparse.csr_array:
        """Return its features, of which at most one is set in each row."""
        places = {text: place for place, text in enumerate(self.common)}
        self._warn_of_twins(text for text in column.texts if text not in places)
        chosen = np.array([places.get(text, len(places)) for text in column.texts])[column.codes]
        rows = np.flatnonzero(chosen < self.width)
        ones = np.ones(len(rows), np.float32)
        return sparse.csr_array((ones, (rows, chosen[rows])), shape=(len(column), self.width))

    def _warn_of_twins(self, texts: Iterable[str]) -> None:
        """Warn of texts that differ in case. Rize and RIZE are one city, but mM and mm differ."""
        common = {_folded(text): text for text in self.common if len(text) > 1}
        for text in texts if common else ():
            if (twin := common.get(_folded(text), text)) != text:
                warnings.warn(
                    f"the column {self.name!r} keeps {twin!r} and {text!r} as two categories",
                    stacklevel=1,
                )
                return


@dataclass(frozen=True)
class Encoding:
    """How a table becomes float32 features: those of the numbers first, then the categories'.

    Attributes:
        names: All the columns, in the training table's order.
    """

    names: tuple[str, ...]
    numbers: tuple[NumberColumn, ...]
    categories: tuple[CategoryColumn, ...]

    def __post_init__(self) -> None:
        described = [it.name for it in self.numbers] + [it.name for it in self.categories]
        if sorted(described) != sorted(self.names) or len(set(described)) < len(described):
            raise ValueError("the columns' names do not match their descriptions")
        if not self.width:
            raise ValueError("no column is of use: each is blank, constant or never repeats a text")

    @classmethod
    def learn(cls, table: NamedColumns, weights: Numbers, max_categories: int) -> Self:
        """Learn from a typed table's training rows, and their positive weights."""
        numbers, categories = {}, []
        for name, column in table.columns.items():
            if isinstance(column, Categories):
                categories.append(CategoryColumn.learn(name, column, weights, max_categories))
            else:
                numbers[name] = column
        return cls(tuple(table.columns), _learn_numbers(numbers, weights), tuple(categories))

    @property
    def width(self) -> int:
        """The number of features, counted without building their names, which may be long."""
        of_numbers = sum(1 + it.marks_blanks for it in self.numbers)
        return of_numbers + sum(it.width for it in self.categories)

    @property
    def features(self) -> list[str]:
        """The features' names."""
        by_column = [it.features for it in self.numbers] + [it.features for it in self.categories]
        return [name for names in by_column for name in names]

    def encode(self, table: Data) -> Matrix:
        """Return the features of a frame or a dict that has these columns, in any order."""
        found = NamedColumns.of(table, self.names)
        parts = [
            feature
            for it in self.numbers
            for feature in it.encode(as_numbers(found.columns[it.name], it.name))
        ]
        with np.errstate(over="ignore"):  # The classifier names the row.
            numbers = np.array(parts, np.float32).reshape(len(parts), len(found)).T
        flags = [
            it.encode(as_categories(found.columns[it.name], it.name)) for it in self.categories
        ]
        if self.width > _WIDEST_DENSE * len(self.names):
            return sparse.hstack([sparse.csr_array(numbers), *flags], format="csr")
        return np.ascontiguousarray(np.hstack([numbers, *(block.toarray() for block in flags)]))

    def notes(self) -> dict[str, str]:
        """Return lines for the report, in which a column of the wrong kind is easy to see."""
        used = [it for it in self.categories if it.width]
        listings = {
            "Blanks": [repr(it.name) for it in self.numbers if it.marks_blanks],
            "Categories": [
                f"{it.name!r} ({len(it.common)}{' and the rare ones' * it.pools_rare})"
                for it in used
            ],
            "Unused": [repr(it.name) for it in self.categories if not it.width],
        }
        remarks = {
            "Blanks": ": marked, and filled with the training median",
            "Categories": "",
            "Unused": ": blank, constant or never repeated",
        }
        counts = f"{len(self.numbers):,} of numbers (standardized) and {len(used):,} of categories"
        return {"Columns": f"{counts}, as {self.width:,} features"} | {
            label: _listed(names) + remarks[label] for label, names in listings.items() if names
        }


def _learn_numbers(columns: dict[str, Numbers], weights: Numbers) -> tuple[NumberColumn, ...]:
    if not columns:
        return ()
    table = np.array(list(columns.values())).T
    blank, medians = np.isnan(table), np.array([_median(it, weights) for it in columns.values()])
    np.copyto(table, medians, where=blank)
    scaler = StandardScaler().fit(table, sample_weight=weights)
    learned = (it.tolist() for it in (medians, scaler.mean_, scaler.scale_, blank.any(axis=0)))
    return tuple(NumberColumn(*facts) for facts in zip(columns, *learned, strict=True))


def _median(numbers: Numbers, weights: Numbers) -> float:
    """Return the median of the filled cells, each repeated by its weight, or 0 if none is."""
    filled = np.flatnonzero(~np.isnan(numbers))
    if len(filled) == 0:
        return 0.0
    ascending = filled[numbers[filled].argsort()]
    below = weights[ascending].cumsum()
    middle = [below.searchsorted(below[-1] / 2, "left"), below.searchsorted(below[-1] / 2, "right")]
    return float(numbers[ascending[middle]].mean())


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")
