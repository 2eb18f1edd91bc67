"""Finds the best items for users, and the items most like others, by their ids."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hamsi._checks import check_count
from hamsi._native import core
from hamsi._types import Array, Codes, Data, Floats, Indices
from hamsi.data.ids import Vocabulary, encode
from hamsi.errors import Setting, SettingError
from hamsi.recommenders.history import ItemLists, empty_lists
from hamsi.recommenders.index import Index
from hamsi.recommenders.results import Recommendations, SimilarItems
from hamsi.recommenders.scorers import Best, Catalog, FactorScorer, Offer, Scorer
from hamsi.training.hold_out import Role


@dataclass(frozen=True)
class TopN:
    """A request for lists of n items. `candidates` are ids, and None stands for every item."""

    index: Index
    team: core.Team
    n: int
    candidates: Data = None
    min_ratings: int = 0

    def __post_init__(self) -> None:
        check_count("n", self.n, 1, 2**63)
        check_count("min_ratings", self.min_ratings, 0)

    def recommend(
        self, users: Data, make_scorer: Callable[[Codes], Scorer], exclude: Role | None
    ) -> Recommendations:
        """Return the lists of some users, or of all if that is None.

        Args:
            users: Their ids.
            make_scorer: Gives the scorer of the users with these codes.
            exclude: Items of this role and of lower ones are left out of a user's list.
        """
        with self.index.lock:
            ids, codes = _any_users(self.index.users, users, self.team)
            scorer, seen = make_scorer(codes), self._seen_by(ids, exclude)
            offer, item_ids = self._offer(), self.index.items.ids
        rows, ranks, items, scores = _one_row_a_place(scorer.best(offer, seen, self.team))
        predictions = scorer.predictions(rows, items, self.team)
        return Recommendations(ids.take(rows), ranks, item_ids.take(items), predictions, scores)

    def similar_items(self, items: Data, get_vectors: Callable[[], Array]) -> SimilarItems:
        """Return the lists of some items, or of all if that is None, by their vectors' cosines."""
        with self.index.lock:
            codes = _known_items(self.index.items, items, self.team)
            catalog = self.index.cached("directions", lambda: Catalog(_directions(get_vectors())))
            offer, item_ids = self._offer(), self.index.items.ids
        scorer, starts = (
            FactorScorer(catalog.factors.take(codes, 0), catalog),
            np.arange(len(codes)),
        )
        best = scorer.best(offer, (starts, starts + 1, codes), self.team)  # No item lists itself.
        rows, ranks, similar, cosines = _one_row_a_place(best)
        sources = item_ids.take(codes).take(rows)
        return SimilarItems(sources, ranks, item_ids.take(similar), cosines.clip(-1, 1))

    def _seen_by(self, user_ids: Array, exclude: Role | None) -> ItemLists:
        if exclude is None:
            return empty_lists(len(user_ids))
        if self.index.history is None:
            problem = "the seen items were left out of this model's file, so it needs "
            raise SettingError(problem, Setting("exclude_seen", "False"))
        return self.index.history.lists(user_ids, self.index.items, exclude, self.team)

    def _offer(self) -> Offer:
        codes, items = None, self.index.items
        if self.candidates is not None:
            listed = encode(_listed(self.candidates), "item", self.team).vocabulary
            codes = items.translate(listed, "item", self.team)
            codes = np.sort(codes[codes < len(items)])
        return Offer(self.n, self.index.item_counts, self.min_ratings, codes)


def _one_row_a_place(best: Best) -> tuple[Codes, Indices, Codes, Floats]:
    """Return the list's number, the rank, the item and the score of each place that is filled."""
    items, scores, counts = best
    rows, ranks = (
        np.arange(len(counts), dtype=np.int32).repeat(counts),
        np.arange(items.shape[1]) + 1,
    )
    if len(rows) == items.size:  # Most lists are full, and need no picking.
        return rows, np.tile(ranks, len(counts)), items.ravel(), scores.ravel()
    filled = ranks <= counts[:, None]
    return rows, filled.nonzero()[1] + 1, items[filled], scores[filled]


def _directions(vectors: Array) -> Floats:
    return core.directions_of(np.ascontiguousarray(vectors, np.float32))


def _any_users(vocabulary: Vocabulary, ids: Data, team: core.Team) -> tuple[Array, Codes]:
    if ids is None:
        return vocabulary.ids, np.arange(len(vocabulary), dtype=np.int32)
    column = encode(_listed(ids), "user", team)
    return column.decode(), vocabulary.find(column, "user", team)


def _known_items(vocabulary: Vocabulary, ids: Data, team: core.Team) -> Codes:
    if ids is None:
        return np.arange(len(vocabulary), dtype=np.int32)
    codes = vocabulary.find(listed := _listed(ids), "item", team)
    if (unknown := codes == len(vocabulary)).any():
        example = encode(listed, "item", team).decode()[unknown].tolist()[0]
        raise ValueError(f"the model does not know the item {example!r}")
    return codes


def _listed(ids: Data) -> Data:
    if type(ids) is int:  # It is the usual request, and an array is far quicker to encode.
        return np.array([ids])
    return [ids] if np.isscalar(ids) else list(ids) if isinstance(ids, set | frozenset) else ids
