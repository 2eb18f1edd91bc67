"""The table of ratings that models are fitted on."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from hamsi._checks import check_choice, check_count, check_number
from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi._types import Array, Data, Frame, Indices, Mask, Matrix
from hamsi.data import splits
from hamsi.data.arrays import as_floats, as_times, picked_rows, refuse_rows
from hamsi.data.columns import RATING_ROLES, ColumnChoice
from hamsi.data.frames import frame_columns
from hamsi.data.ids import IdColumn, encode
from hamsi.data.sparse import check_indices


class Ratings:
    """An immutable table with one row for each rating that a user gave an item.

    Args:
        users, items: Integer or text ids, which are kept exactly.
        values: The ratings, on any scale. They are stored as float32.
        weights: How much each rating counts. 2 acts as a repeated row, and 0 as a missing one.
        timestamps: Numbers or dates.
        ids: "text" stores ids as text even if they are all integers.
        duplicates: "keep" takes a repeated user and item as two observations. "last" keeps only
            the latest, by timestamp and then by row.
        n_jobs: Threads for encoding the ids.

    Example:
        >>> Ratings(["ada", "ada", "bo"], [7, 8, 7], [5, 3, 4])
        <Ratings: 3 ratings by 2 users of 2 items>
    """

    noun = "ratings"

    def __init__(
        self,
        users: ArrayLike | IdColumn,
        items: ArrayLike | IdColumn,
        values: ArrayLike,
        weights: ArrayLike | None = None,
        timestamps: ArrayLike | None = None,
        *,
        ids: Literal["auto", "text"] = "auto",
        duplicates: Literal["keep", "last"] = "keep",
        n_jobs: int | None = None,
    ) -> None:
        check_choice("ids", ids, ("auto", "text"))
        check_choice("duplicates", duplicates, ("keep", "last"))
        team = make_team(n_jobs)
        self.user_column = encode(users, "user", team, as_text=ids == "text")
        self.item_column = encode(items, "item", team, as_text=ids == "text")
        self.values = as_floats(values, "rating")
        self.weights = None if weights is None else as_floats(weights, "weight")
        self.timestamps = None if timestamps is None else as_times(timestamps)
        self._check_lengths()
        if self.weights is not None:
            refuse_rows(self.weights < 0, self.weights, "the weight {} is negative")
        if duplicates == "last":
            vars(self).update(vars(self[self._latest_rows()]))

    @classmethod
    def of_checked(
        cls,
        users: IdColumn,
        items: IdColumn,
        values: Array,
        weights: Array | None,
        timestamps: Array | None = None,
    ) -> Self:
        """Wrap columns that came from other ratings, and so need no check and no copy."""
        ratings = cls.__new__(cls)
        ratings.user_column, ratings.item_column = users, items
        ratings.values, ratings.weights, ratings.timestamps = values, weights, timestamps
        return ratings

    @classmethod
    def from_frame(
        cls,
        frame: Frame,
        *,
        user: ColumnChoice = None,
        item: ColumnChoice = None,
        value: ColumnChoice = None,
        weight: ColumnChoice = None,
        timestamp: ColumnChoice = None,
        **options: Any,
    ) -> Self:
        """Take ratings from a pandas, polars or Arrow table.

        Columns that are not named here are found by their usual names, else by position.
        `options` go to the constructor.
        """
        found = frame_columns(
            frame,
            RATING_ROLES,
            {"user": user, "item": item, "value": value, "weight": weight, "timestamp": timestamp},
        )
        optional = found.get("weight"), found.get("timestamp")
        return cls(found["user"], found["item"], found["value"], *optional, **options)

    @classmethod
    def from_sparse(cls, matrix: Matrix, **options: Any) -> Self:
        """Take a rating from each stored entry of a SciPy matrix of users by items, even a zero.

        The ids are the row and column numbers. `options` go to the constructor.
        """
        if matrix.ndim != 2:
            raise ValueError(f"a matrix of ratings has two dimensions, not {matrix.ndim}")
        check_indices(matrix)
        entries = matrix.tocoo()
        return cls(entries.row, entries.col, entries.data, **options)

    @property
    def users(self) -> Array:
        """The user id of each rating."""
        return self.user_column.decode()

    @property
    def items(self) -> Array:
        """The item id of each rating."""
        return self.item_column.decode()

    @property
    def user_ids(self) -> Array:
        """The distinct users, ascending."""
        return self.user_column.vocabulary.ids

    @property
    def item_ids(self) -> Array:
        """The distinct items, ascending."""
        return self.item_column.vocabulary.ids

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<Ratings: {self.describe()}>"

    def describe(self) -> str:
        """Give the numbers of ratings, users and items, in words."""
        users, items = len(self.user_ids), len(self.item_ids)
        return f"{len(self):,} ratings by {users:,} users of {items:,} items"

    @property
    def shape(self) -> tuple[int]:
        """The number of rows, so that scikit-learn's splitters can index the ratings."""
        return (len(self),)

    def __getitem__(self, rows: Data) -> "Ratings":
        """Return the rows that a slice, a mask or an array of row numbers picks."""
        if isinstance(rows, tuple) and len(rows) == 2 and rows[1] is Ellipsis:
            rows = rows[0]
        picked = rows if isinstance(rows, slice) else np.asarray(rows)
        if isinstance(picked, np.ndarray) and picked.size == 0:
            picked = slice(0)
        if isinstance(picked, np.ndarray) and picked.ndim != 1:
            raise TypeError("ratings are indexed by a slice, a mask or an array of row numbers")
        if isinstance(picked, np.ndarray) and picked.dtype == bool and len(picked) == len(self):
            picked = np.flatnonzero(picked)  # Each column would otherwise search the mask again.
        team = make_team()
        columns = self.user_column.take(picked, team), self.item_column.take(picked, team)
        return self._with_rows(*columns, picked)

    def with_all_ids(self, rows: Indices) -> "Ratings":
        """Return some rows under their present codes, even if that leaves an id without a row."""
        users, items = (
            IdColumn(column.vocabulary, picked_rows(column.codes, rows))
            for column in (self.user_column, self.item_column)
        )
        return self._with_rows(users, items, rows)

    def split(
        self, test: float = 0.1, seed: int = 0, *, by: splits.Method = "random"
    ) -> tuple["Ratings", "Ratings"]:
        """Return a training part and a test part.

        Like every split, it keeps ratings of the same user and item on one side.

        Args:
            test: The fraction to hold out.
            seed: Decides the draw, unless it is by time.
            by: "random" draws each pair by chance, and "time" holds out the latest. "hash" decides
                by the two ids and the seed alone, so a rating stays on its side as the data grows.
        """
        size = check_number("test", test, positive=True, below=1)
        return self._divide(self.draw(splits.Fraction(size, seed, by)))

    def draw(self, fraction: splits.Fraction, among: Mask | None = None) -> Mask:
        """Return a mask of the rows to hold out. With `among`, only those rows can be drawn."""
        if len(self) == 0:
            return np.zeros(0, bool)
        if fraction.by == "time":
            drawn = splits.latest(self._pairs(), self._times(), fraction.size)
        elif fraction.by == "hash":
            draws = splits.hash_draws(self.user_column, self.item_column, fraction.seed)
            drawn = draws < fraction.size
        else:
            draws = splits.generator(fraction.seed, fraction.stream).random(len(self))
            drawn = (draws < fraction.size).take(self._pairs())
        return drawn if among is None else drawn & among

    def describe_draw(self, fraction: splits.Fraction) -> str:
        """Say how `draw` chooses, in words that end a sentence."""
        by_hash = ", by a hash of their ids" if fraction.by == "hash" else ""
        return " as the latest" if fraction.by == "time" else f" at random{by_hash}"

    def splitter_arguments(self) -> tuple[Array, Array]:
        """Return the X and y that a scikit-learn splitter takes."""
        return np.column_stack([self.user_column.codes, self.item_column.codes]), self.values

    def leave_out(
        self, n: int = 1, seed: int = 0, *, by: Literal["random", "time"] = "random"
    ) -> tuple["Ratings", "Ratings"]:
        """Return a training part, and a test part with n random or latest items of each user.

        A user with no more than n items stays whole in the training part.
        """
        check_choice("by", by, ("random", "time"))
        pairs = self._pairs()
        priorities = (
            self._times() if by == "time" else splits.generator(seed).random(len(self))[pairs]
        )
        return self._divide(
            splits.last_of_each(self.user_column.codes, pairs, priorities, check_count("n", n))
        )

    def folds(self, k: int = 5, seed: int = 0) -> list[tuple[Indices, Indices]]:
        """Return the training and test row numbers of k random folds, for scikit-learn's `cv=`."""
        folds = splits.fold_numbers(self._pairs(), check_count("k", k, 2), seed)
        return [(np.flatnonzero(folds != i), np.flatnonzero(folds == i)) for i in range(k)]

    def arrays(self) -> list[Array | None]:
        """Return all the arrays that a fit depends on."""
        codes = self.user_column.codes, self.item_column.codes
        return [self.user_ids, self.item_ids, *codes, self.values, self.weights]

    def compiled(self) -> core.Ratings:
        """Return the core's view of these ratings."""
        return core.Ratings(
            self.user_column.codes,
            self.item_column.codes,
            self.values,
            self.weights,
            len(self.user_ids),
            len(self.item_ids),
        )

    def _with_rows(self, users: IdColumn, items: IdColumn, rows: slice | Array) -> "Ratings":
        weights, times = (
            None if column is None else picked_rows(column, rows)
            for column in (self.weights, self.timestamps)
        )
        return Ratings.of_checked(users, items, picked_rows(self.values, rows), weights, times)

    def _check_lengths(self) -> None:
        columns: dict[str, IdColumn | Array | None] = {
            "users": self.user_column,
            "items": self.item_column,
            "values": self.values,
            "weights": self.weights,
            "timestamps": self.timestamps,
        }
        lengths = {name: len(column) for name, column in columns.items() if column is not None}
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"{length} {name}" for name, length in lengths.items())
            raise ValueError(f"the columns differ in length: {counts}")

    def _divide(self, held_out: Mask) -> tuple["Ratings", "Ratings"]:
        if held_out.all() or not held_out.any():
            empty = "training" if held_out.any() else "test"
            raise ValueError(f"this split of {len(self):,} ratings leaves the {empty} part empty")
        return self[~held_out], self[held_out]

    def _times(self) -> Array:
        if self.timestamps is None:
            raise ValueError("these ratings have no timestamps, so they cannot be split by time")
        return self.timestamps

    def _pairs(self) -> Indices:
        return splits.first_rows(self.user_column, self.item_column)

    def _latest_rows(self) -> Indices:
        times = np.arange(len(self)) if self.timestamps is None else self.timestamps
        newest_first = np.argsort(times, kind="stable")[::-1]
        return np.sort(splits.first_of_each_pair(self._pairs(), newest_first))
