"""The quality of top-k lists."""

import numpy as np

from hamsi._types import Array, Indices
from hamsi.metrics.scores import RankingScores


def score_lists(users: Array, places: Array, relevant_counts: Indices, k: int) -> RankingScores:
    """Return precision, recall and NDCG at k, as means over users.

    Args:
        users, places: For each hit, its user's number and its place in the list, both from 0.
        relevant_counts: How many relevant items each user has. Each has at least one.
        k: The length of the lists.
    """
    hits = np.bincount(users, minlength=len(relevant_counts))
    gains = np.bincount(users, 1 / np.log2(places + 2), len(relevant_counts))
    best_gains = np.cumsum(1 / np.log2(np.arange(relevant_counts.max()) + 2))
    return RankingScores(
        precision=float(hits.mean() / k),
        recall=float((hits / relevant_counts).mean()),
        ndcg=float((gains / best_gains[np.minimum(relevant_counts, k) - 1]).mean()),
    )
