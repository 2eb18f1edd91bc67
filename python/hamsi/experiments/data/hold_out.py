"""Which rows of a data set are fitted, and which are scored."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hamsi._checks import check_count, check_number
from hamsi._types import PathLike
from hamsi.data.labelled import Labelled
from hamsi.data.ratings import Ratings

Rows = TypeVar("Rows", Ratings, Labelled)


@dataclass(frozen=True)
class HoldOut(Generic[Rows]):
    """A data set's rows, and the rule that divides them.

    Attributes:
        test: The fraction to hold out, or the test rows, or None to score the training rows.
        validation: The fraction of the training rows on which a search is scored.
        split_seed: Replaces the experiment's seed, unless it is None.
    """

    rows: Rows
    test: float | Rows | None
    validation: float
    split_seed: int | None

    @classmethod
    def read(
        cls,
        source: Any,
        test: Any,
        validation: float,
        split_seed: int | None,
        read_rows: Callable[[Any, Rows | None], Rows],
    ) -> Self:
        """Check and read a caller's arguments. Test rows are read to match the other rows."""
        if split_seed is not None:
            check_count("split_seed", split_seed, 0, 2**63 - 1)
        validation = check_number("validation", validation, positive=True, below=1)
        rows = read_rows(source, None)
        if isinstance(test, int | float):
            test = check_number("test", test, positive=True, below=1)
        elif test is not None:
            test = read_rows(test, rows)
        return cls(rows, test, validation, split_seed)

    @property
    def tables(self) -> list[Rows]:
        """The rows, and the test rows if those were given."""
        return [self.rows] if isinstance(self.test, float | None) else [self.rows, self.test]

    @property
    def scored_part(self) -> str:
        """The word for the scored rows in a metric's label."""
        return "training" if self.test is None else "test"

    def describe(self, noun: str, share_of: str = "") -> str:
        """The rule in words. `noun` names the rows, and `share_of` what a fraction is taken of."""
        if isinstance(self.test, float):
            of = share_of and f" of {share_of}"
            test = f"{100 * self.test:g}%{of} held out for testing"
        else:
            test = f"no test {noun}" if self.test is None else f"the given test {noun}"
        fixed = "" if self.split_seed is None else f", always by seed {self.split_seed}"
        return f"{test}{fixed}; grids validated on {100 * self.validation:g}%"

    def divide(self, seed: int, *, search: bool) -> tuple[Rows, Rows]:
        """The rows to fit and those to score. For a `search`, both are training rows."""
        split_seed = seed if self.split_seed is None else self.split_seed
        if isinstance(self.test, float):
            training, scored = self.rows.split(self.test, split_seed)
        else:
            training, scored = self.rows, self.test or self.rows
        if search:
            # The same random numbers again would tie this split to the first.
            return training.split(self.validation, split_seed + 2**63)
        return training, scored


def shuffled_order(rows: int, seed: int) -> NDArray[np.int64]:
    """The order in which contenders get the training rows, independent of the seed's split."""
    return np.random.default_rng([seed, 1]).permutation(rows)


def held_out_in_spec(test: float | str, folder: PathLike) -> float | Path | None:
    """A TOML file's `test`: a fraction, a file in `folder`, or 0 for none."""
    return Path(folder, test) if isinstance(test, str) else test or None
