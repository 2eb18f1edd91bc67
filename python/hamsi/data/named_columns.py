"""A table of named columns, from a pandas, polars or Arrow frame or from a dict."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import narwhals
import numpy as np

from hamsi._types import Array, Data, Indices
from hamsi.data.arrays import RowError, as_column
from hamsi.data.column_values import (
    Categories,
    Numbers,
    Values,
    as_categories,
    as_either,
    as_numbers,
)
from hamsi.data.frames import is_frame
from hamsi.distributed import ProcessGroup

MAX_POOLED_ROWS = 200_000


@dataclass(frozen=True, eq=False)
class NamedColumns:
    """One or more columns of the same length. Indexing takes rows."""

    columns: Mapping[str, Values]

    def __post_init__(self) -> None:
        if not self.columns:
            raise ValueError("the table has no columns of features")
        (first, length), *others = ((name, len(column)) for name, column in self.columns.items())
        for name, other in others:
            if other != length:
                raise ValueError(f"the column {name!r} has {other} rows, but {first!r} {length}")
        if length == 0:
            raise ValueError("the table has no rows")

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, rows: Array) -> "NamedColumns":
        return NamedColumns({name: column[rows] for name, column in self.columns.items()})

    @classmethod
    def of(cls, table: Data, names: Sequence[str] | None = None, but: str | None = None) -> Self:
        """Take a table's columns that have these names, in this order, or all of them `but` one."""
        found = _by_name(table)
        wanted = [name for name in found if name != but] if names is None else names
        _require(wanted, found)
        return cls({name: _values(found[name], name) for name in wanted})

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self), len(self.columns)

    @property
    def categorical(self) -> tuple[str, ...]:
        """The names of the columns that are known to hold categories."""
        return tuple(name for name, it in self.columns.items() if isinstance(it, Categories))

    def pooled(
        self, rows: Indices, weights: Numbers, group: ProcessGroup
    ) -> tuple["NamedColumns", Numbers]:
        """Return these rows of all processes and their weights, or a sample if they are many."""
        if group.size == 1:
            return self[rows], weights[rows]
        count = math.ceil(len(rows) * min(1, MAX_POOLED_ROWS / group.total(len(rows))))
        drawn = np.sort(np.random.default_rng(0).choice(rows, count, replace=False))
        own = {
            name: it[drawn].decode() if isinstance(it, Categories) else it[drawn]
            for name, it in self.columns.items()
        }
        parts = group.allgather(own)
        joined = NamedColumns(
            {name: np.concatenate([part[name] for part in parts]) for name in own}
        )
        return joined.typed(self.categorical, infer=False), group.concatenate(weights[drawn])

    def typed(
        self, categorical: Collection[str], *, infer: bool, weights: Numbers | None = None
    ) -> "NamedColumns":
        """Read these columns as categories, and the others as numbers or, to `infer`, as either."""
        _require(categorical, self.columns)
        otherwise = partial(as_either, weights=weights) if infer else as_numbers
        return NamedColumns(
            {
                name: as_categories(column, name)
                if name in categorical
                else otherwise(column, name)
                for name, column in self.columns.items()
            }
        )


def label_column(table: Data, labels: Data) -> Array:
    """Return the labels as given, or the table's column that they name. A blank one is an error."""
    if isinstance(labels, str):
        _require([labels], found := _by_name(table))
        labels = found[labels]
    series = narwhals.from_native(labels, series_only=True, pass_through=True)
    if isinstance(series, narwhals.Series):
        column, blank = series.to_numpy(), series.is_null().to_numpy()
    else:
        column = as_column(labels, "label")
        blank = np.equal(column, np.array(None)) | (column != column)
    if blank.any():
        raise RowError("the label is missing", int(blank.argmax()))
    if column.dtype != object:
        return column
    # scikit-learn takes objects only if they are text, and NumPy would turn [1, "a"] into text.
    kinds = {isinstance(label, str) for label in set(column.tolist())}
    if len(kinds) > 1:
        raise TypeError("the labels mix text and numbers")
    return column if kinds == {True} else np.array(column.tolist())


def _values(column: Data, name: str) -> Values:
    """Return a column as an array, or as categories if its own type says that it holds them."""
    series = narwhals.from_native(column, series_only=True, pass_through=True)
    if isinstance(series, narwhals.Series):
        if series.dtype in (narwhals.Categorical, narwhals.Enum):
            return as_categories(np.array(series.to_list(), object), name)
        column = series.to_numpy()
    elif isinstance(column, Categories):
        return column
    elif isinstance(column, np.ma.MaskedArray):
        column = column.tolist()
    return as_column(column, f"{name!r} cell")


def _by_name(table: Data) -> Mapping[str, Data]:
    if isinstance(table, NamedColumns):
        return table.columns
    if is_frame(table):
        table = narwhals.from_native(table, eager_only=True).to_dict()
    if not isinstance(table, Mapping):
        raise TypeError(
            "columns are matched by name, so the table must be a data frame or a dict of columns, "
            f"not {type(table).__name__}"
        )
    return {str(name): column for name, column in table.items()}


def _require(names: Iterable[str], present: Collection[str]) -> None:
    if missing := [name for name in names if name not in present]:
        raise ValueError(f"the table lacks the columns {missing}")
