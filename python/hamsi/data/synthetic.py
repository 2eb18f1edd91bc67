"""Synthetic ratings, for demonstrations and tests that must not need a download."""

import numpy as np

from hamsi._checks import check_count
from hamsi.data.ratings import Ratings

USUAL_RATINGS = 1_000_209
TRUE_RANK = 16
NOISE = 0.75
CELLS_PER_BATCH = 2**22


def synthetic_ratings(
    users: int = 6040, items: int = 3706, ratings: int | None = None, seed: int = 0
) -> Ratings:
    """Make about `ratings` synthetic ratings of 1 to 5 stars, by default shaped like MovieLens 1M.

    Activity and popularity are skewed, and the stars come from a noisy low-rank model. An error
    measured on them says nothing about real ratings. At most half of all pairs can be rated, so
    with few users and items the default count falls to that.
    """
    cells = check_count("users", users) * check_count("items", items)
    if ratings is None:
        ratings = min(USUAL_RATINGS, cells // 2)
    check_count("ratings", ratings, 1, cells // 2)
    rng = np.random.default_rng(seed)
    activity, popularity = rng.lognormal(0, 1.0, users), rng.lognormal(0, 1.3, items)
    intensity = _intensity(activity, popularity, ratings)
    strengths = 0.52 / np.arange(1, TRUE_RANK + 1) ** 0.25
    user_factors, item_factors = (rng.normal(0, strengths, (n, TRUE_RANK)) for n in (users, items))
    user_biases, item_biases = rng.normal(0, 0.4, users), rng.normal(0, 0.45, items)

    parts = []
    for batch in np.array_split(np.arange(users), -(-cells // CELLS_PER_BATCH)):
        expected = np.outer(activity[batch] * intensity, popularity).astype(np.float32)
        rows, item = np.nonzero(rng.standard_exponential(expected.shape, np.float32) < expected)
        user = batch[rows]
        liking = (user_factors[batch] @ item_factors.T)[rows, item]
        liking = liking + user_biases[user] + item_biases[item]
        parts.append((user + 1, item + 1, np.rint(rng.normal(3.6 + liking, NOISE)).clip(1, 5)))
    user_ids, item_ids, stars = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Ratings(user_ids, item_ids, stars)


def _intensity(activity: np.ndarray, popularity: np.ndarray, ratings: int) -> float:
    """Find the c at which cells, each rated with chance 1 - exp(-c a p), give the wanted count."""
    grid = (np.arange(300) + 0.5) / 300
    products = np.outer(np.quantile(activity, grid), np.quantile(popularity, grid))
    wanted = ratings / (len(activity) * len(popularity))
    intensity = wanted
    for _ in range(30):
        intensity *= wanted / float(np.mean(-np.expm1(-intensity * products)))
    return intensity
