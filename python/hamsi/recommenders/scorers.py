"""Scorers, which give some users' scores for every item to the core's one top-n search.

A scorer is made while the model is locked, and searches after the lock is released. So it must
hold a copy of whatever `fold_in` could overwrite.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hamsi._native import core
from hamsi._types import Array, Codes, Floats, Indices
from hamsi.recommenders.history import ItemLists

SCORES_PER_TILE = 2**22  # They take 16 MB.
_MOST_LAYOUTS = 4

# These are each user's item codes and their scores, best first, and how many places are filled.
Best = tuple[Codes, Floats, Indices]


@dataclass(frozen=True)
class Offer:
    """The items that a search may return.

    Attributes:
        n: The longest list.
        item_counts: The number of ratings of each item in the model.
        min_ratings: The fewest ratings that an item may have.
        candidates: The codes to choose from, in ascending order, or None for all.
    """

    n: int
    item_counts: Indices
    min_ratings: int = 0
    candidates: Codes | None = None

    def codes(self) -> Codes:
        """Return the codes of the items on offer."""
        codes = self.candidates
        if codes is None:
            codes = np.arange(len(self.item_counts), dtype=np.int32)
        return codes[self.item_counts[codes] >= self.min_ratings]


class Scorer(ABC):
    """The scores of some users, who are numbered from 0 here, for every item."""

    @abstractmethod
    def best(self, offer: Offer, seen: ItemLists, team: core.Team) -> Best:
        """Return each user's best items among those on offer that are not in the user's list."""

    def predictions(self, rows: Codes, items: Codes, team: core.Team) -> Floats | None:
        """Return the predicted ratings of these users and items, if the model predicts ratings."""
        return None


@dataclass(frozen=True)
class TileScorer(Scorer):
    """Takes scores from any function, for a few users at a time, so that memory stays bounded.

    Attributes:
        users: The users' codes.
        score: Maps some of those codes to a dense array with a row for each and a column for each
            item. An item whose score is NaN or minus infinity is never listed.
    """

    users: Codes
    score: Callable[[Codes], ArrayLike]

    def best(self, offer: Offer, seen: ItemLists, team: core.Team) -> Best:
        """Return each user's best items among those on offer that are not in the user's list."""
        (starts, ends, rated), offered, width = seen, offer.codes(), len(offer.item_counts)
        length, height = max(1, min(offer.n, len(offered))), max(1, SCORES_PER_TILE // width)
        shape = len(self.users), length
        items, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        counts = np.empty(len(self.users), np.int64)
        for first in range(0, len(self.users), height):
            rows = slice(first, first + height)
            tile = np.ascontiguousarray(self.score(self.users[rows]), np.float32)
            if tile.shape != (needed := (len(self.users[rows]), width)):
                raise ValueError(f"a tile of scores has the shape {tile.shape}, not {needed}")
            found = core.find_best(tile, offered, (starts[rows], ends[rows], rated), length, team)
            items[rows], scores[rows], counts[rows] = found
        return items, scores, counts


class Catalog:
    """The items' side of a `FactorScorer`: a row of factors and an offset for each item.

    Laying them out for the core takes longer than one user's search, so keep it in `Index.cached`.
    """

    def __init__(self, factors: Array, offsets: Array | None = None) -> None:
        self.factors = np.ascontiguousarray(factors, np.float32)
        self.offsets = np.ascontiguousarray(
            np.zeros(len(factors)) if offsets is None else offsets, np.float32
        )
        self._layouts: dict[int, core.Catalog] = {}

    def layout(self, offer: Offer) -> core.Catalog:
        """Return the items on offer, laid out for the core."""
        if offer.candidates is not None:
            return core.Catalog(self.factors, self.offsets, offer.codes())
        if (layout := self._layouts.get(offer.min_ratings)) is None:
            layout = core.Catalog(self.factors, self.offsets, offer.codes())
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts.clear()
            self._layouts[offer.min_ratings] = layout
        return layout


@dataclass(frozen=True)
class FactorScorer(Scorer):
    """Scores an item as its offset plus the product of its factors with the user's.

    The core multiplies and searches in one pass, which is several times faster than a tile.

    Attributes:
        user_factors: A row for each user who is scored.
        catalog: The items' factors and offsets.
    """

    user_factors: Array
    catalog: Catalog

    def best(self, offer: Offer, seen: ItemLists, team: core.Team) -> Best:
        """Return each user's best items among those on offer that are not in the user's list."""
        layout = self.catalog.layout(offer)
        queries = np.ascontiguousarray(self.user_factors, np.float32)
        return layout.find_best(queries, seen, max(1, min(offer.n, len(layout))), team)


def popularity_catalog(counts: Array) -> Catalog:
    """Return a catalog in which an item's score is its count, whoever the user is."""
    return Catalog(np.zeros((len(counts), 1)), counts)


def popularity_scorer(users: Codes, catalog: Catalog) -> Scorer:
    """Return the scorer of a `popularity_catalog`."""
    return FactorScorer(np.zeros((len(users), 1), np.float32), catalog)
