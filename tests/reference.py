"""The factorization objective in float64 NumPy, written from its documented formula."""

import numpy as np

from hamsi import Ratings


def random_ratings(seed, users=60, items=45, count=900, weighted=False):
    rng = np.random.default_rng(seed)
    return Ratings(
        (rng.random(count) ** 2 * users).astype(int),
        (rng.random(count) ** 2 * items).astype(int),
        rng.integers(1, 6, count),
        rng.uniform(0.2, 3, count) if weighted else None,
    )


class Factorization:
    def __init__(self, ratings, rank, penalty=1.0, biases=True):
        self.rank, self.biases = rank, biases
        _, self.user = np.unique(ratings.users, return_inverse=True)
        _, item = np.unique(ratings.items, return_inverse=True)
        self.item = item + self.user.max() + 1
        self.rows = self.item.max() + 1
        values = ratings.values.astype(float)
        self.weights = np.ones(len(values)) if ratings.weights is None else ratings.weights * 1.0
        mean = np.average(values, weights=self.weights)
        deviation = np.sqrt(np.average((values - mean) ** 2, weights=self.weights))
        self.targets = (values - mean * biases) / deviation
        counts = self.by_row(self.weights)
        self.factor_penalty = penalty * max(1, rank / 32) ** 0.05 * (7 + 0.03 * counts)
        self.bias_penalty = 4 * penalty

    def by_row(self, terms):
        return sum(np.bincount(side, terms, self.rows) for side in (self.user, self.item))

    def unpack(self, x):
        x = np.asarray(x, float)
        size = self.rows * self.rank
        return x[:size].reshape(self.rows, -1), x[size:] if self.biases else np.zeros(self.rows)

    def value_and_gradient(self, x):
        factors, biases = self.unpack(x)
        user_factors, item_factors = factors[self.user], factors[self.item]
        errors = (
            (user_factors * item_factors).sum(1)
            + biases[self.user]
            + biases[self.item]
            - self.targets
        )
        slopes = self.weights * errors
        value = slopes @ errors + self.factor_penalty @ (factors**2).sum(1)
        value += self.bias_penalty * biases @ biases
        gradient = self.factor_penalty[:, None] * factors
        np.add.at(gradient, self.user, slopes[:, None] * item_factors)
        np.add.at(gradient, self.item, slopes[:, None] * user_factors)
        parts = [gradient.ravel()]
        if self.biases:
            parts.append(self.by_row(slopes) + self.bias_penalty * biases)
        total = self.weights.sum(dtype=float)
        return value / 2 / total, np.concatenate(parts) / total
