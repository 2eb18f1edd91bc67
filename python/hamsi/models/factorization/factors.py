"""The parameters of a fitted factorization, in the ratings' units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamsi._native import core
from hamsi.data.ids import Codes, Vocabulary

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Side:
    """The users or the items: a row of factors and a bias for each id."""

    vocabulary: Vocabulary
    factors: Floats
    biases: Floats


@dataclass(frozen=True, eq=False)
class Factors:
    """A rating is predicted as mean + user bias + item bias + user factors . item factors."""

    users: Side
    items: Side
    mean: float
    rating_range: tuple[float, float]

    def find(self, users: Any, items: Any, team: core.Team) -> tuple[Codes, Codes]:
        """The codes of two columns of ids."""
        user_codes = self.users.vocabulary.find(users, "user", team)
        item_codes = self.items.vocabulary.find(items, "item", team)
        if len(user_codes) != len(item_codes):
            raise ValueError(f"there are {len(user_codes)} users but {len(item_codes)} items")
        return user_codes, item_codes

    def predict(self, users: Codes, items: Codes, team: core.Team, *, clip: bool = True) -> Floats:
        """Predictions for pairs of codes."""
        predictions = self.compiled().predict(users, items, team)
        return predictions.clip(*self.rating_range, out=predictions) if clip else predictions

    def compiled(self) -> core.FactorModel:
        """The core's view of these parameters."""
        users, items = self.users, self.items
        return core.FactorModel(users.factors, users.biases, items.factors, items.biases, self.mean)
