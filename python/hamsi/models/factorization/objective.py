"""The factorization objective, and the passage between its x and fitted parameters."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from hamsi._checks import check_choice, check_count, check_number
from hamsi._native import core
from hamsi.data.ratings import Ratings
from hamsi.models.factorization.factors import Factors, FitFacts, Floats, Side
from hamsi.models.factorization.seen import Seen
from hamsi.solvers.dealing import Dealing
from hamsi.solvers.objective import Objective, Vector

MAX_RANK = 1024
MAX_PENALTY = 1e9
START_DEVIATION = 0.1
# A team of P parts cuts the ratings into P x P blocks, which should not be tiny.
MIN_BLOCK_RATINGS = 4096


@dataclass(frozen=True)
class Shape:
    """The estimator's settings that define its objective and its start."""

    rank: int
    penalty: float
    biases: bool
    standardize: bool
    init: Literal["small", "normal"]

    def __post_init__(self) -> None:
        check_count("rank", self.rank, 1, MAX_RANK)
        check_number("penalty", self.penalty, below=MAX_PENALTY)
        check_choice("biases", self.biases, (True, False))
        check_choice("standardize", self.standardize, (True, False))
        check_choice("init", self.init, ("small", "normal"))


def penalty_rule(penalty: float, rank: int) -> dict[str, float]:
    """The penalty's coefficients. docs/ratings.md gives the evidence for them."""
    factor_scale = penalty * max(1.0, rank / 32) ** 0.05
    return {"per_row": 7 * factor_scale, "per_rating": 0.03 * factor_scale, "bias": 4 * penalty}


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
        shape: Shape,
        dealing: Dealing,
        *,
        seed: int,
        team: core.Team,
        make_model: Callable[[Factors], Any],
    ) -> None:
        self._team = team.limited_to(math.isqrt(len(ratings) // MIN_BLOCK_RATINGS))
        rule = penalty_rule(shape.penalty, shape.rank)
        subsets = default_subsets(ratings) if dealing.subsets == "auto" else dealing.subsets
        settings = core.FactorizationSettings(
            rank=shape.rank,
            biases=shape.biases,
            penalty=core.PenaltyRule(**rule),
            standardize=shape.standardize,
            dealing=core.Dealing(core.Scheme[dealing.scheme.upper().replace("-", "_")], subsets),
            seed=seed,
        )
        compiled = core.FactorizationObjective(ratings.compiled(), settings, self._team)
        super().__init__(compiled, np.float32)
        self.offset, self.scale = compiled.offset, compiled.scale
        self.facts = FitFacts(
            self.offset,
            self.scale,
            compiled.mean,
            compiled.lowest,
            compiled.highest,
            compiled.mean_weight,
            shape.biases,
            **rule,
        )
        self._item_counts = compiled.item_counts()
        self._users, self._items = ratings.user_column, ratings.item_column
        self._seen = self._users.codes, self._items.codes
        self._shape, self._seed, self._make_model = shape, seed, make_model

    def start(self) -> Vector:
        """The random point that a fit starts from."""
        if self._shape.init == "small":
            return self.compiled.random_point(START_DEVIATION)
        x = np.zeros(self.size, np.float32)
        generator = np.random.default_rng(self._seed)
        for factors, _ in self._sides(x):
            generator.standard_normal(dtype=np.float32, out=factors)
        return x

    def model(self, x: ArrayLike) -> Any:
        """A fitted `MatrixFactorization` with the parameters at x."""
        return self._make_model(self.factors(x))

    def error_of(self, loss: float) -> float:
        """The unclipped RMSE, in the ratings' units."""
        return math.sqrt(2 * loss) * self.scale

    def factors(self, x: ArrayLike) -> Factors:
        """The parameters at x, in the ratings' units."""
        users, items = (
            Side(column.vocabulary, factors * math.sqrt(self.scale), biases * self.scale)
            for column, (factors, biases) in zip(
                (self._users, self._items), self._sides(self.as_point(x)), strict=True
            )
        )
        seen = Seen(*self._seen, len(users))
        return Factors(users, items, self.facts, self._item_counts, seen)

    def mark_seen(self, ratings: Ratings) -> None:
        """Have models remember these ratings as seen, such as those that were held out too."""
        users = self._users.vocabulary.find(ratings.user_column, "user", self._team)
        items = self._items.vocabulary.find(ratings.item_column, "item", self._team)
        known = (users < len(self._users.vocabulary)) & (items < len(self._items.vocabulary))
        self._seen = users[known], items[known]

    def warm_start(self, earlier: Factors) -> Vector:
        """A start that takes the rows of known ids from an earlier fit."""
        rank, earlier_rank = self._shape.rank, earlier.users.factors.shape[1]
        if earlier_rank != rank:
            raise ValueError(f"cannot warm-start rank {rank} from a fit of rank {earlier_rank}")
        x = self.start()
        # The two sides share any shift in the mean, so that predictions stay as they were.
        shift = (earlier.facts.offset - self.offset) / 2
        # A heavier penalty may have flattened some factors to zero, where they have no gradient.
        shaken = self.facts.per_row < earlier.facts.per_row
        sides = ("user", self._users, earlier.users), ("item", self._items, earlier.items)
        for (name, column, old), (factors, biases) in zip(sides, self._sides(x), strict=True):
            codes = old.vocabulary.translate(column.vocabulary, name, self._team)
            known = codes < len(old)
            factors[known] = old.factors[codes[known]] / math.sqrt(self.scale) + (
                factors[known] if shaken else 0
            )
            biases[known] = (old.biases[codes[known]] + shift) / self.scale
        return x

    def _sides(self, x: Vector) -> list[tuple[Floats, Floats]]:
        """The users' and the items' factors and biases, as views into x if it holds them."""
        users, rank = len(self._users.vocabulary), self._shape.rank
        rows = users + len(self._items.vocabulary)
        point: Floats = x.astype(np.float32, copy=False)
        factors = point[: rows * rank].reshape(rows, rank)
        biases = point[factors.size :] if self._shape.biases else np.zeros(rows, np.float32)
        return [(factors[:users], biases[:users]), (factors[users:], biases[users:])]
