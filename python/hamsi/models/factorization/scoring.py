"""Errors of predicted ratings."""

import math

import numpy as np

from hamsi._native import core
from hamsi.data.ratings import Ratings
from hamsi.models.factorization.factors import Factors
from hamsi.training.report import Scores


class Scorer:
    """Scores any parameters that have the ids of `like` on one set of ratings.

    Predictions are clipped, and means are weighted.
    """

    def __init__(self, ratings: Ratings, like: Factors, team: core.Team) -> None:
        self._ratings = ratings
        self._team = team
        self._users, self._items = like.find(ratings.user_column, ratings.item_column, team)

    def rmse(self, factors: Factors) -> float:
        """The root mean squared error."""
        return math.sqrt(self._mean(np.square(self._errors(factors))))

    def scores(self, factors: Factors) -> Scores:
        """RMSE and MAE, with the number of ratings whose user or item the model does not know."""
        errors = self._errors(factors)
        return Scores(
            {"rmse": math.sqrt(self._mean(np.square(errors))), "mae": self._mean(np.abs(errors))},
            {
                "ratings": len(errors),
                "with_unknown_user": int((self._users == len(factors.users.vocabulary)).sum()),
                "with_unknown_item": int((self._items == len(factors.items.vocabulary)).sum()),
            },
        )

    def _errors(self, factors: Factors) -> np.ndarray:
        predictions = factors.predict(self._users, self._items, self._team)
        return np.subtract(predictions, self._ratings.values, dtype=np.float64)

    def _mean(self, errors: np.ndarray) -> float:
        return float(np.average(errors, weights=self._ratings.weights))
