"""The factorization objective, and the passage between its x and fitted parameters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from hamsi._checks import check_choice, check_count, check_number
from hamsi._native import core
from hamsi._types import Vector
from hamsi.data.ids import Codes, Vocabulary
from hamsi.data.ratings import Ratings
from hamsi.data.shards import Ownership
from hamsi.recommenders.factorization.factors import Factors, FitFacts, Floats, Side
from hamsi.recommenders.factorization.seen import Seen, SeenInTraining
from hamsi.solvers.objective import Objective
from hamsi.solvers.partition import Partition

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
    """The penalty's coefficients. docs/benchmarks.md gives the evidence for them."""
    factor_scale = penalty * max(1.0, rank / 32) ** 0.05
    return {"per_row": 7 * factor_scale, "per_rating": 0.03 * factor_scale, "bias": 4 * penalty}


def default_subsets(ratings: int, rows: int) -> int:
    """Each step sweeps every row, so a subset should hold about ten ratings for each."""
    per_row = ratings / rows
    return 8 if per_row >= 80 else 4 if per_row >= 40 else 2


class FactorizationObjective(Objective):
    """Half the mean squared error of standardized ratings, plus the penalty over their number.

    x holds the users' factors, the items' factors, the users' biases and the items' biases, in
    that order, with rows in the order of ascending ids. In a cluster it holds only this process's
    users, and `gather` gives the whole of it.

    Attributes:
        offset, scale: A rating r is standardized as `(r - offset) / scale`.
    """

    default_step = 0.07
    compiled: core.FactorizationObjective

    def __init__(
        self,
        ratings: Ratings,
        ownership: Ownership,
        shape: Shape,
        dealing: Partition,
        *,
        seed: int,
        team: core.Team,
        make_model: Callable[[Factors], Any],
    ) -> None:
        cluster = ownership.cluster
        count, rows = cluster.total(len(ratings)), len(ownership.users) + len(ratings.item_ids)
        self._team = team.limited_to(math.isqrt(count // cluster.size // MIN_BLOCK_RATINGS))
        rule = penalty_rule(shape.penalty, shape.rank)
        subsets = default_subsets(count, rows) if dealing.subsets == "auto" else dealing.subsets
        settings = core.FactorizationSettings(
            rank=shape.rank,
            biases=shape.biases,
            penalty=core.PenaltyRule(**rule),
            standardize=shape.standardize,
            partitioning=core.Partitioning(
                core.Scheme[dealing.scheme.upper().replace("-", "_")], subsets
            ),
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
        self._item_counts = cluster.reduce(compiled.item_counts())
        self.ownership = ownership
        self._users, self._items = ratings.user_column.vocabulary, ratings.item_column.vocabulary
        self._seen = self._seen_in(ratings.user_column.codes, ratings.item_column.codes)
        self._shape, self._seed, self._make_model = shape, seed, make_model

    def start(self) -> Vector:
        """The random point that a fit starts from, however many processes share it."""
        users = self.ownership.users
        if self._shape.init == "small":
            x = self.compiled.random_point(START_DEVIATION)
        else:
            x = np.zeros(
                (len(users) + len(self._items)) * (self._shape.rank + self._shape.biases),
                np.float32,
            )
            generator = np.random.default_rng(self._seed)
            for factors, _ in self._sides(x, users):
                generator.standard_normal(dtype=np.float32, out=factors)
        if self.ownership.owners is None:
            return x
        everyones, items = self._sides(x, users)
        return self._joined([self.ownership.own_rows(rows) for rows in everyones], items)

    def gather(self, x: Vector) -> Vector:
        """The x that one process would hold. All processes must call this together."""
        ownership = self.ownership
        if ownership.owners is None:
            return x
        self._seen.gather()
        own, items = self._sides(x, self._users)
        return self._joined(
            [ownership.all_rows(rows) for rows in own], ownership.cluster.broadcast(items)
        )

    def items_in(self, x: Vector) -> Vector:
        """The items' part of x, of which every process holds a copy."""
        return np.concatenate(self._sides(x, self._users)[1], axis=None)

    def model(self, x: ArrayLike) -> Any:
        """A fitted `MatrixFactorization` with the parameters at x."""
        return self._make_model(self.factors(self.gather(self.as_point(x))))

    def error_of(self, loss: float) -> float:
        """The unclipped RMSE, in the ratings' units."""
        return math.sqrt(2 * loss) * self.scale

    def factors(self, gathered: Vector) -> Factors:
        """The parameters at a point that `gather` returned, in the ratings' units."""
        return self._factors(gathered, self.ownership.users, self._seen.for_a_model())

    def own_factors(self, x: Vector) -> Factors:
        """The parameters of this process's users and of all items, enough to predict with."""
        return self._factors(x, self._users, None)

    def code(self, ratings: Ratings) -> tuple[Codes, Codes]:
        """The codes of some ratings' users and items in `own_factors`."""
        return (
            self._users.find(ratings.user_column, "user", self._team),
            self._items.find(ratings.item_column, "item", self._team),
        )

    def mark_seen(self, ratings: Ratings) -> None:
        """Have models remember these ratings as seen, such as those that were held out too."""
        users, items = self.code(ratings)
        known = (users < len(self._users)) & (items < len(self._items))
        self._seen = self._seen_in(users[known], items[known])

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
        for (name, ids, old), (factors, biases) in zip(
            sides, self._sides(x, self._users), strict=True
        ):
            codes = old.vocabulary.translate(ids, name, self._team)
            known = codes < len(old)
            factors[known] = old.factors[codes[known]] / math.sqrt(self.scale) + (
                factors[known] if shaken else 0
            )
            biases[known] = (old.biases[codes[known]] + shift) / self.scale
        return x

    def _factors(self, x: Vector, users: Vocabulary, seen: Seen | None) -> Factors:
        user_side, item_side = (
            Side(ids, factors * math.sqrt(self.scale), biases * self.scale)
            for ids, (factors, biases) in zip(
                (users, self._items), self._sides(x, users), strict=True
            )
        )
        return Factors(user_side, item_side, self.facts, self._item_counts, seen)

    def _seen_in(self, users: Codes, items: Codes) -> SeenInTraining:
        return SeenInTraining(users, items, len(self._users), self.ownership, self._team)

    def _sides(self, x: Vector, users: Vocabulary) -> list[tuple[Floats, Floats]]:
        """The users' and the items' factors and biases, as views into x if it holds them."""
        count, rank = len(users), self._shape.rank
        rows = count + len(self._items)
        point: Floats = x.astype(np.float32, copy=False)
        factors = point[: rows * rank].reshape(rows, rank)
        biases = point[factors.size :] if self._shape.biases else np.zeros(rows, np.float32)
        return [(factors[:count], biases[:count]), (factors[count:], biases[count:])]

    def _joined(self, users: Sequence[Floats], items: Sequence[Floats]) -> Vector:
        """The inverse of `_sides`."""
        biases = [users[1], items[1]] if self._shape.biases else []
        return np.concatenate([users[0].ravel(), items[0].ravel(), *biases])
