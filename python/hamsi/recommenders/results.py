"""Ranked lists of items, as tables with one row for each place in a list."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Literal

from hamsi._types import Array, Floats, Frame, Indices
from hamsi.io.tables import columns_as_text

SHOWN_ROWS = 12


@dataclass(frozen=True, eq=False, repr=False)
class _Lists:
    def __len__(self) -> int:
        return len(next(iter(self.to_dict().values())))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        columns = self.to_dict()
        for row in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield dict(zip(columns, row, strict=True))

    def __repr__(self) -> str:
        return columns_as_text(self.to_dict(), SHOWN_ROWS)

    def to_dict(self) -> dict[str, Array]:
        """Return the columns, each under its name in the singular."""
        columns = {each.name.removesuffix("s"): getattr(self, each.name) for each in fields(self)}
        return {name: column for name, column in columns.items() if column is not None}

    def to_frame(self, backend: Literal["pandas", "polars", "pyarrow"] = "pandas") -> Frame:
        """Return the table as a data frame."""
        import narwhals

        columns = {
            name: column.tolist() if column.dtype == object else column
            for name, column in self.to_dict().items()
        }
        return narwhals.from_dict(columns, backend=backend).to_native()


@dataclass(frozen=True, eq=False, repr=False)
class Recommendations(_Lists):
    """Each user's items, best first. A user with few items left has fewer rows.

    Attributes:
        users, items: Ids.
        ranks: The place in the user's list, from 1.
        predictions: The predicted rating, clipped to the range of the ratings. It is None, and no
            column, if the model predicts no ratings.
        scores: What the list is ordered by. For ratings, that is the unclipped prediction plus
            the bonus for popularity.
    """

    users: Array
    ranks: Indices
    items: Array
    predictions: Floats | None
    scores: Floats


@dataclass(frozen=True, eq=False, repr=False)
class SimilarItems(_Lists):
    """For each item that was asked about, the most similar others, best first.

    Attributes:
        sources: The id of the item that was asked about.
        ranks: The place in its list, from 1.
        items: The id of the similar item.
        cosines: The cosine between their vectors.
    """

    sources: Array
    ranks: Indices
    items: Array
    cosines: Floats
