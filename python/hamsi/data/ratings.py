"""The table of ratings that models are fitted on."""

import zlib
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hamsi._checks import check_choice, check_count, check_number
from hamsi._native import core
from hamsi._native.threads import make_team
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
    """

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
        values: NDArray[Any],
        weights: NDArray[Any] | None,
        timestamps: NDArray[Any] | None = None,
    ) -> Self:
        """Ratings on columns that came from other ratings, and so need no check and no copy."""
        ratings = cls.__new__(cls)
        ratings.user_column, ratings.item_column = users, items
        ratings.values, ratings.weights, ratings.timestamps = values, weights, timestamps
        return ratings

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        user: ColumnChoice = None,
        item: ColumnChoice = None,
        value: ColumnChoice = None,
        weight: ColumnChoice = None,
        timestamp: ColumnChoice = None,
        **options: Any,
    ) -> Self:
        """Ratings from a pandas, polars or Arrow table.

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
    def from_sparse(cls, matrix: Any, **options: Any) -> Self:
        """One rating for each stored entry of a SciPy matrix of users by items, zeros included.

        The ids are the row and column numbers. `options` go to the constructor.
        """
        if matrix.ndim != 2:
            raise ValueError(f"a matrix of ratings has two dimensions, not {matrix.ndim}")
        check_indices(matrix)
        entries = matrix.tocoo()
        return cls(entries.row, entries.col, entries.data, **options)

    @property
    def users(self) -> NDArray[Any]:
        """The user id of each rating."""
        return self.user_column.decode()

    @property
    def items(self) -> NDArray[Any]:
        """The item id of each rating."""
        return self.item_column.decode()

    @property
    def user_ids(self) -> NDArray[Any]:
        """The distinct users, ascending."""
        return self.user_column.vocabulary.ids

    @property
    def item_ids(self) -> NDArray[Any]:
        """The distinct items, ascending."""
        return self.item_column.vocabulary.ids

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"<Ratings: {self.describe()}>"

    def describe(self) -> str:
        """The numbers of ratings, users and items, in words."""
        users, items = len(self.user_ids), len(self.item_ids)
        return f"{len(self):,} ratings by {users:,} users of {items:,} items"

    @property
    def shape(self) -> tuple[int]:
        """The number of rows, so that scikit-learn's splitters can index the ratings."""
        return (len(self),)

    def __getitem__(self, rows: Any) -> "Ratings":
        """The rows that a slice, a mask or an array of row numbers picks."""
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
        return Ratings.of_checked(
            self.user_column.take(picked, team),
            self.item_column.take(picked, team),
            picked_rows(self.values, picked),
            None if self.weights is None else picked_rows(self.weights, picked),
            None if self.timestamps is None else picked_rows(self.timestamps, picked),
        )

    def split(
        self, test: float = 0.1, seed: int = 0, *, by: Literal["random", "time", "hash"] = "random"
    ) -> tuple["Ratings", "Ratings"]:
        """Training and test parts, where `test` is the fraction to hold out.

        Like every split, it keeps ratings of the same user and item on one side.

        Args:
            by: "random" holds out the rows where `numpy.random.default_rng(seed).random(n) < test`.
                "time" holds out the latest. "hash" decides by the two ids and the seed alone, so
                that a rating stays on its side as the data grows.
        """
        check_number("test", test, positive=True, below=1)
        check_choice("by", by, ("random", "time", "hash"))
        if by == "time":
            return self._divide(splits.latest(self._pairs(), self._times(), test))
        if by == "hash":
            return self._divide(splits.hash_draws(self.user_column, self.item_column, seed) < test)
        return self._divide(splits.at_random(self._pairs(), test, seed))

    def leave_out(
        self, n: int = 1, seed: int = 0, *, by: Literal["random", "time"] = "random"
    ) -> tuple["Ratings", "Ratings"]:
        """Training and test parts, with n items of each user held out: at random, or the latest.

        A user with no more than n items stays whole in the training part.
        """
        check_choice("by", by, ("random", "time"))
        pairs = self._pairs()
        priorities = self._times() if by == "time" else splits.random_draws(pairs, seed)
        return self._divide(
            splits.last_of_each(self.user_column.codes, pairs, priorities, check_count("n", n))
        )

    def folds(self, k: int = 5, seed: int = 0) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """The training and test row numbers of k random folds, as scikit-learn's `cv=` takes."""
        folds = splits.fold_numbers(self._pairs(), check_count("k", k, 2), seed)
        return [(np.flatnonzero(folds != i), np.flatnonzero(folds == i)) for i in range(k)]

    def fingerprint(self, team: core.Team | None = None) -> str:
        """A hash of the ids and values that does not depend on the order of the rows."""
        checksum = 0
        for ids in (self.user_ids, self.item_ids):
            spelled = ascii(ids.tolist()).encode() if ids.dtype == object else ids.tobytes()
            checksum = zlib.crc32(spelled, checksum)
        return f"{self.compiled().fingerprint(team or make_team()):016x}{checksum:08x}"

    def arrays(self) -> list[NDArray[Any] | None]:
        """All that a fit depends on."""
        codes = self.user_column.codes, self.item_column.codes
        return [self.user_ids, self.item_ids, *codes, self.values, self.weights]

    def compiled(self) -> core.Ratings:
        """The core's view of these ratings."""
        return core.Ratings(
            self.user_column.codes,
            self.item_column.codes,
            self.values,
            self.weights,
            len(self.user_ids),
            len(self.item_ids),
        )

    def _check_lengths(self) -> None:
        columns: dict[str, IdColumn | NDArray[Any] | None] = {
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

    def _divide(self, held_out: NDArray[np.bool_]) -> tuple["Ratings", "Ratings"]:
        if held_out.all() or not held_out.any():
            empty = "training" if held_out.any() else "test"
            raise ValueError(f"this split of {len(self):,} ratings leaves the {empty} part empty")
        return self[~held_out], self[held_out]

    def _times(self) -> NDArray[Any]:
        if self.timestamps is None:
            raise ValueError("these ratings have no timestamps, so they cannot be split by time")
        return self.timestamps

    def _pairs(self) -> splits.Pairs:
        return splits.first_rows(self.user_column, self.item_column)

    def _latest_rows(self) -> NDArray[np.intp]:
        times = np.arange(len(self)) if self.timestamps is None else self.timestamps
        newest_first = np.argsort(times, kind="stable")[::-1]
        return np.sort(splits.first_of_each_pair(self._pairs(), newest_first))
