"""Synthetic ratings of any shape and size, quickly. They serve for timing only."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

TRUE_RANK = 12
CHUNK = 2**16


@dataclass(frozen=True)
class Shape:
    """Activity and popularity are skewed, and half stars come from a noisy low-rank model.

    Pairs are drawn independently, so rows come shuffled and a few pairs repeat.

    Attributes:
        busiest: The share of all ratings that one user gives on top of their usual ones.
    """

    users: int
    items: int
    ratings: int
    busiest: float = 0.0

    def __str__(self) -> str:
        return f"{self.ratings:,} ratings, {self.users:,} x {self.items:,} (synthetic)"

    def draw(self, seed: int = 0) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """(n, 2) pairs of ids, and their ratings."""
        rng = np.random.default_rng(seed)
        activity = 0.35 + rng.lognormal(0, 1.25, self.users)
        activity[0] += activity.sum() * self.busiest / (1 - self.busiest)
        urns = _urn(activity), _urn(0.05 + rng.lognormal(0, 1.8, self.items))
        strengths = 0.55 / np.arange(1, TRUE_RANK + 1) ** 0.35
        user_factors, item_factors = (
            rng.normal(0, strengths, (n, TRUE_RANK)).astype(np.float32)
            for n in (self.users, self.items)
        )
        biases = [rng.normal(1.75, 0.42, n).astype(np.float32) for n in (self.users, self.items)]
        pairs, values = np.empty((self.ratings, 2), np.int32), np.empty(self.ratings, np.float32)
        for begin in range(0, self.ratings, CHUNK):
            rows, count = slice(begin, begin + CHUNK), min(CHUNK, self.ratings - begin)
            users, items = (urn.take(rng.integers(len(urn), size=count)) for urn in urns)
            liking = np.einsum("ij,ij->i", user_factors.take(users, 0), item_factors.take(items, 0))
            liking += (
                biases[0][users] + biases[1][items] + 0.75 * rng.standard_normal(count, np.float32)
            )
            pairs[rows, 0], pairs[rows, 1] = users + 1, items + 1
            values[rows] = (np.rint(2 * liking) / 2).clip(0.5, 5)
        return pairs, values


def _urn(weights: NDArray[Any]) -> NDArray[np.int32]:
    """Each number about as often as its weight says, so that a uniform draw is a weighted one."""
    counts = np.ceil(weights * max(2**20, 8 * len(weights)) / weights.sum()).astype(int)
    return np.arange(len(weights), dtype=np.int32).repeat(counts)
