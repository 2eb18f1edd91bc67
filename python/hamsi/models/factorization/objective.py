"""The factorization objective, and the passage between its x and fitted parameters."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hamsi._native import core
from hamsi.data.ratings import Ratings
from hamsi.models.factorization.factors import Factors, Floats, Side
from hamsi.solvers.objective import Objective, Vector
from hamsi.solvers.settings import Subsets

START_DEVIATION = 0.1
# A team of P parts cuts the ratings into P x P blocks, which should not be tiny.
MIN_BLOCK_RATINGS = 4096


def penalty_rule(penalty: float, rank: int) -> core.PenaltyRule:
    """The penalty on standardized ratings. docs/factorization.md gives its evidence."""
    factor_scale = penalty * max(1.0, rank / 32) ** 0.05
    return core.PenaltyRule(
        per_row=7 * factor_scale, per_rating=0.03 * factor_scale, bias=4 * penalty
    )


def default_subsets(ratings: Ratings) -> int:
    """Each step sweeps every row, so a subset should hold about ten ratings for each."""
    per_row = len(ratings) / (len(ratings.user_ids) + len(ratings.item_ids))
    return 8 if per_row >= 80 else 4 if per_row >= 40 else 2


class FactorizationObjective(Objective):
    """Half the mean squared error of standardized ratings, plus the penalty over their number.

    x holds the users' factors, the items' factors, the users' biases and the items' biases, in
    that order, with rows in the order of ascending ids.

    Attributes:
        offset, scale: A rating r is standardized as `(r - offset) / scale`.
    """

    default_step = 0.07
    compiled: core.FactorizationObjective

    def __init__(
        self,
        ratings: Ratings,
        *,
        rank: int,
        biases: bool,
        penalty: float,
        subsets: Subsets,
        seed: int,
        team: core.Team,
        make_model: Callable[[Factors], Any],
    ) -> None:
        self._team = team.limited_to(math.isqrt(len(ratings) // MIN_BLOCK_RATINGS))
        subsets = default_subsets(ratings) if subsets == "auto" else subsets
        settings = core.FactorizationSettings(
            rank, biases, penalty_rule(penalty, rank), subsets, seed
        )
        super().__init__(
            core.FactorizationObjective(ratings.compiled(), settings, self._team), np.float32
        )
        self.offset = self.compiled.offset
        self.scale = self.compiled.scale
        self._users = ratings.user_column.vocabulary
        self._items = ratings.item_column.vocabulary
        self._rank = rank
        self._make_model = make_model

    def start(self) -> Vector:
        """The point that a fit starts from: small random factors, and zero biases."""
        return self.compiled.random_point(START_DEVIATION)

    def model(self, x: ArrayLike) -> Any:
        """A fitted `MatrixFactorization` with the parameters at x."""
        return self._make_model(self.factors(x))

    def error_of(self, loss: float) -> float:
        """The unclipped RMSE, in the ratings' units."""
        return math.sqrt(2 * loss) * self.scale

    def factors(self, x: ArrayLike) -> Factors:
        """The parameters at x, in the ratings' units."""
        users, items = (
            Side(side.vocabulary, side.factors * math.sqrt(self.scale), side.biases * self.scale)
            for side in self._sides(self.as_point(x))
        )
        return Factors(users, items, self.offset, (self.compiled.lowest, self.compiled.highest))

    def warm_start(self, earlier: Factors) -> Vector:
        """A start that takes the rows of known ids from an earlier fit."""
        if (earlier_rank := earlier.users.factors.shape[1]) != self._rank:
            raise ValueError(
                f"cannot warm-start rank {self._rank} from a fit of rank {earlier_rank}"
            )
        x = self.start()
        users, items = self._sides(x)
        for name, new, old in (("user", users, earlier.users), ("item", items, earlier.items)):
            codes = old.vocabulary.translate(new.vocabulary, name, self._team)
            known = codes < len(old.vocabulary)
            new.factors[known] = old.factors[codes[known]] / math.sqrt(self.scale)
            # The two sides share any shift in the mean, so that predictions stay as they were.
            shift = (earlier.mean - self.offset) / 2
            new.biases[known] = (old.biases[codes[known]] + shift) / self.scale
        return x

    def _sides(self, x: Vector) -> tuple[Side, Side]:
        """Views into x. Without biases, they are zeros that x does not hold."""
        users, rows = len(self._users), len(self._users) + len(self._items)
        point: Floats = x.astype(np.float32, copy=False)
        factors = point[: rows * self._rank].reshape(rows, self._rank)
        biases = point[factors.size :] if len(point) > factors.size else np.zeros(rows, np.float32)
        return (
            Side(self._users, factors[:users], biases[:users]),
            Side(self._items, factors[users:], biases[users:]),
        )
