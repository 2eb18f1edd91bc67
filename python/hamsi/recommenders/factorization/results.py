"""Ranked lists of items, as tables with one row for each place in a list."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

SHOWN_ROWS = 12


@dataclass(frozen=True, eq=False, repr=False)
class _Table:
    def __len__(self) -> int:
        return len(next(iter(self.to_dict().values())))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        columns = self.to_dict()
        for row in zip(*(column.tolist() for column in columns.values()), strict=True):
            yield dict(zip(columns, row, strict=True))

    def __repr__(self) -> str:
        cells = [
            [
                name,
                *(
                    f"{v:.3f}" if isinstance(v, float) else str(v)
                    for v in column[:SHOWN_ROWS].tolist()
                ),
            ]
            for name, column in self.to_dict().items()
        ]
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
        more = [f"... {len(self):,} rows in all"] if len(self) > SHOWN_ROWS else []
        return "\n".join(["  ".join(row) for row in zip(*padded, strict=True)] + more)

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """The columns, each under its name in the singular."""
        return {f.name.removesuffix("s"): getattr(self, f.name) for f in fields(self)}

    def to_frame(self, backend: Literal["pandas", "polars", "pyarrow"] = "pandas") -> Any:
        """The table as a data frame."""
        import narwhals

        columns = {
            name: column.tolist() if column.dtype == object else column
            for name, column in self.to_dict().items()
        }
        return narwhals.from_dict(columns, backend=backend).to_native()


@dataclass(frozen=True, eq=False, repr=False)
class Recommendations(_Table):
    """Each user's items, best first. A user with few items left has fewer rows.

    Attributes:
        users, items: Ids.
        ranks: The place in the user's list, from 1.
        predictions: The predicted rating, clipped to the range of the ratings.
        scores: What the list is ordered by: the unclipped prediction plus the popularity bonus.
    """

    users: NDArray[Any]
    ranks: NDArray[np.int64]
    items: NDArray[Any]
    predictions: NDArray[np.float32]
    scores: NDArray[np.float32]


@dataclass(frozen=True, eq=False, repr=False)
class SimilarItems(_Table):
    """For each item that was asked about, the most similar others, best first.

    Attributes:
        sources: The id of the item that was asked about.
        ranks: The place in its list, from 1.
        items: The id of the similar item.
        cosines: The cosine between their factors.
    """

    sources: NDArray[Any]
    ranks: NDArray[np.int64]
    items: NDArray[Any]
    cosines: NDArray[np.float32]
