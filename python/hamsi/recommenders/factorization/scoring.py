"""Errors of predicted ratings."""

import math
from typing import Self

import numpy as np

from hamsi._native import core
from hamsi.data.ids import Codes
from hamsi.data.ratings import Ratings
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup
from hamsi.recommenders.factorization.factors import Factors
from hamsi.training.report import Scores


class Scorer:
    """Scores any parameters on one set of ratings, whose users and items have these codes there.

    Predictions are clipped, and means are weighted, and taken over the ratings of all processes.
    """

    def __init__(
        self,
        ratings: Ratings,
        codes: tuple[Codes, Codes],
        team: core.Team,
        cluster: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self._ratings = ratings
        self._team, self._cluster = team, cluster
        self._users, self._items = codes

    @classmethod
    def for_model(cls, ratings: Ratings, model: Factors, team: core.Team) -> Self:
        """With the codes of a fitted model."""
        return cls(ratings, model.find(ratings.user_column, ratings.item_column, team), team)

    def rmse(self, factors: Factors) -> float:
        """The root mean squared error."""
        errors = self._errors(factors)
        return math.sqrt(self._mean(np.square(errors, out=errors)))

    def count_unknown(self, factors: Factors) -> tuple[int, int]:
        """How many ratings have a user, and how many an item, that the model does not know."""
        return (
            int(np.count_nonzero(self._users == len(factors.users))),
            int(np.count_nonzero(self._items == len(factors.items))),
        )

    def scores(self, factors: Factors) -> Scores:
        """RMSE and MAE, with the number of ratings whose user or item the model does not know."""
        errors = self._errors(factors)
        users, items = self.count_unknown(factors)
        return Scores(
            {"rmse": math.sqrt(self._mean(np.square(errors))), "mae": self._mean(np.abs(errors))},
            {
                "ratings": len(errors),
                "with_unknown_user": users,
                "with_unknown_item": items,
            },
        )

    def _errors(self, factors: Factors) -> np.ndarray:
        predictions = factors.predict(self._users, self._items, self._team)
        return np.subtract(predictions, self._ratings.values, dtype=np.float64)

    def _mean(self, errors: np.ndarray) -> float:
        weights = self._ratings.weights
        sums = (
            (errors.sum(), len(errors))
            if weights is None
            else ((errors * weights).sum(), weights.sum(dtype=float))
        )
        total, weight = self._cluster.reduce(np.array(sums))
        return float(total / weight)
