"""Judges a recommender's lists on test ratings, beside the lists of the most popular items."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hamsi._native import core
from hamsi._types import Array, Codes, Indices
from hamsi.data.ratings import Ratings
from hamsi.metrics.ranking import score_lists
from hamsi.metrics.scores import Rankings, RankingScores
from hamsi.recommenders.history import flatten
from hamsi.recommenders.index import Index
from hamsi.recommenders.scorers import Scorer, popularity_catalog, popularity_scorer
from hamsi.recommenders.top_n import TopN
from hamsi.training.hold_out import Role


def judge_lists(
    top: TopN, make_scorer: Callable[[Codes], Scorer], test: Ratings, relevant: float
) -> Rankings | None:
    """Return means over the users with a test rating of at least `relevant`, if there are any.

    Lists are drawn from all items that the model has not learned from for that user. A relevant
    item that the model does not know is a miss.
    """
    liked = test[test.values >= relevant]
    if len(liked) == 0:
        return None
    users, items = liked.user_column, liked.item_column
    width = len(items.vocabulary) + 1  # One more code stands for the items that nobody liked.

    def keys(user_codes: Array, item_codes: Array) -> Indices:
        return user_codes.astype(np.int64) * width + item_codes

    pairs = np.sort(keys(users.codes, items.codes))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # This is several times faster than np.unique.

    def judge(make_scorer: Callable[[Codes], Scorer]) -> RankingScores:
        lists = top.recommend(liked.user_ids, make_scorer, exclude=Role.VALIDATION)
        rows = users.vocabulary.look_up(lists.users, top.team)
        listed = keys(rows, items.vocabulary.look_up(lists.items, top.team))
        hit = pairs.take(pairs.searchsorted(listed), mode="clip") == listed
        return score_lists(rows[hit], lists.ranks[hit] - 1, np.bincount(pairs // width), top.n)

    most_popular = partial(
        popularity_scorer, catalog=popularity_catalog(_counts(top.index, top.team))
    )
    return Rankings(top.n, relevant, len(liked.user_ids), judge(make_scorer), judge(most_popular))


def _counts(index: Index, team: core.Team) -> Indices:
    """Count each item's training ratings. Unlike `index.item_counts`, this has folded-in ones."""
    assert index.history is not None
    lists = index.history.lists(index.users.ids, index.items, Role.TRAINING, team)
    return core.count_codes(flatten(lists)[1], len(index.history.items))[: len(index.items)]
