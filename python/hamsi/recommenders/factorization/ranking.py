"""Precision, recall and NDCG of a model's lists, beside those of the most popular items."""

import numpy as np
from numpy.typing import NDArray

from hamsi._native import core
from hamsi.data.ids import Vocabulary
from hamsi.data.ratings import Ratings
from hamsi.recommenders.factorization.factors import Factors
from hamsi.recommenders.factorization.search import Offer, find_best, recommend
from hamsi.recommenders.factorization.seen import nothing_seen
from hamsi.training.report import Rankings, RankingScores


def rank_scores(
    model: Factors, test: Ratings, *, k: int, relevant: float, popularity: float, team: core.Team
) -> Rankings | None:
    """Means over the users with a test rating of at least `relevant`, if there are any.

    Lists are drawn from all items that a user has not seen. A relevant item that the model does
    not know is a miss.
    """
    liked = test[test.values >= relevant]
    if len(liked) == 0:
        return None
    users = liked.user_column.vocabulary
    judge = _Judge(liked, k)

    lists = recommend(
        model, users.ids, Offer(k), exclude_seen=True, popularity=popularity, team=team
    )
    ours = judge.scores(users.look_up(lists.users, team), lists.ranks - 1, lists.items, team)

    items = len(model.items)
    by_count = core.Catalog(
        np.zeros((items, 1), np.float32),
        model.item_counts.astype(np.float32),
        np.arange(items, dtype=np.int32),
    )
    codes = model.users.vocabulary.translate(users, "user", team)
    seen = model.seen.of(codes) if model.seen else nothing_seen(len(codes))
    found = find_best(by_count, np.zeros((len(users), 1), np.float32), seen, k, team)
    popular = judge.scores(
        found.queries, found.places, model.items.vocabulary.ids[found.items], team
    )
    return Rankings(k, relevant, len(users), model=ours, most_popular=popular)


class _Judge:
    def __init__(self, liked: Ratings, k: int) -> None:
        self._k = k
        self._items: Vocabulary = liked.item_column.vocabulary
        self._pairs = np.unique(self._keys(liked.user_column.codes, liked.item_column.codes))
        self._liked_counts = np.bincount(self._pairs // (len(self._items) + 1))

    def scores(
        self, users: np.ndarray, places: np.ndarray, item_ids: np.ndarray, team: core.Team
    ) -> RankingScores:
        hit = np.isin(self._keys(users, self._items.look_up(item_ids, team)), self._pairs)
        liked = self._liked_counts
        hits = np.bincount(users[hit], minlength=len(liked))
        gains = np.bincount(users[hit], 1 / np.log2(places[hit] + 2), len(liked))
        ideal = np.cumsum(1 / np.log2(np.arange(liked.max()) + 2))[np.minimum(liked, self._k) - 1]
        return RankingScores(
            precision=float(hits.mean() / self._k),
            recall=float((hits / liked).mean()),
            ndcg=float((gains / ideal).mean()),
        )

    def _keys(self, users: np.ndarray, items: np.ndarray) -> NDArray[np.int64]:
        return users.astype(np.int64) * (len(self._items) + 1) + items.astype(np.int64)
