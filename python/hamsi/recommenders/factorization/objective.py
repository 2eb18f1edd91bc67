"""The factorization objective, and the passage between its x and fitted parameters."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, Protocol

import numpy as np

from hamsi._native import core
from hamsi._types import Array, Vector
from hamsi.data.ratings import Ratings
from hamsi.metrics.regression import rmse
from hamsi.recommenders.factors import FactorRows, Factors, FitFacts, Side
from hamsi.recommenders.index import Index
from hamsi.recommenders.training_data import TrainingData
from hamsi.solvers import Needs
from hamsi.solvers.objective import ModelObjective
from hamsi.training.job import Job

START_DEVIATION = 0.1
# A team of P parts cuts the ratings into P x P blocks, which should not be tiny.
MIN_BLOCK_RATINGS = 4096


class Settings(Protocol):
    """The estimator's settings that define its objective and its start."""

    rank: int
    penalty: float
    biases: bool
    standardize: bool
    init: Literal["small", "normal"]


def penalty_rule(penalty: float, rank: int) -> dict[str, float]:
    """Return the penalty's coefficients. docs/benchmarks.md gives the evidence for them."""
    factor_scale = penalty * max(1.0, rank / 32) ** 0.05
    return {"per_row": 7 * factor_scale, "per_rating": 0.03 * factor_scale, "bias": 4 * penalty}


def default_subsets(ratings: int, rows: int) -> int:
    """Choose the subsets. Each step sweeps every row, so one should hold ten ratings for each."""
    per_row = ratings / rows
    return 8 if per_row >= 80 else 4 if per_row >= 40 else 2


class FactorizationObjective(ModelObjective[Factors]):
    """Half the mean squared error of standardized ratings, plus the penalty over their number.

    x holds the users' factors, the items' factors, the users' biases and the items' biases, in
    that order, with rows in the order of ascending ids. With several processes it holds only this
    one's users, and `gather` gives the whole of it.

    Attributes:
        offset, scale: A rating r is standardized as `(r - offset) / scale`.
    """

    default_step = 0.07
    compiled: core.FactorizationObjective

    def __init__(self, data: TrainingData, settings: Settings, needs: Needs, job: Job) -> None:
        ratings, self._shards, self._job = data.ratings, data.shards, job
        self._users, self._items = ratings.user_column.vocabulary, ratings.item_column.vocabulary
        self._rank, self._has_biases, self._init = settings.rank, settings.biases, settings.init
        count, subsets = job.group.total(len(ratings)), needs.subsets
        if subsets == "auto":  # A warm start is near a minimum, where subsets add only noise.
            rows = len(self._shards.users) + len(self._items)
            subsets = 1 if job.warm else default_subsets(count, rows)
        rule = penalty_rule(settings.penalty, settings.rank)
        scheme = core.Scheme[needs.scheme.upper().replace("-", "_")]
        compiled = core.FactorizationObjective(
            ratings.compiled(),
            core.FactorizationSettings(
                rank=settings.rank,
                biases=settings.biases,
                penalty=core.PenaltyRule(**rule),
                standardize=settings.standardize,
                partitioning=core.Partitioning(scheme, subsets),
                seed=job.seed,
            ),
            job.team.limited_to(math.isqrt(count // job.group.size // MIN_BLOCK_RATINGS)),
        )
        super().__init__(compiled, np.float32)
        self.offset, self.scale = compiled.offset, compiled.scale
        of_ratings = compiled.mean, compiled.lowest, compiled.highest, compiled.mean_weight
        self.facts = FitFacts(self.offset, self.scale, *of_ratings, settings.biases, **rule)

    def start(self) -> Vector:
        """Return the random point that a fit starts from, however many processes share it."""
        users = len(self._shards.users)
        if self._init == "small":
            x = self.compiled.random_point(START_DEVIATION)
        else:
            x = np.zeros((users + len(self._items)) * (self._rank + self._has_biases), np.float32)
            generator = np.random.default_rng(self._job.seed)
            for factors, _ in self._sides(x):
                generator.standard_normal(dtype=np.float32, out=factors)
        if len(x) == self.size:
            return x
        all_users, items = self._sides(x)
        return self._joined([self._shards.own_rows(rows) for rows in all_users], items)

    def warm_start(self, earlier: Factors, index: Index) -> Vector:
        """Return a start that takes the rows of known ids from an earlier fit."""
        if (earlier_rank := earlier.users.factors.shape[1]) != self._rank:
            raise ValueError(
                f"cannot warm-start rank {self._rank} from a fit of rank {earlier_rank}"
            )
        x = self.start()
        # The two sides share any shift in the mean, so that predictions stay as they were.
        shift = (earlier.facts.offset - self.offset) / 2
        # A heavier penalty may have flattened some factors to zero, where they have no gradient.
        keeps_noise = self.facts.per_row < earlier.facts.per_row
        users = index.users.translate(self._users, "user", self._job.team)
        items = index.items.translate(self._items, "item", self._job.team)
        for codes, old, (factors, biases) in zip(
            (users, items), (earlier.users, earlier.items), self._sides(x), strict=True
        ):
            known = codes < len(old)
            noise = factors[known] if keeps_noise else 0
            factors[known] = old.factors[codes[known]] / math.sqrt(self.scale) + noise
            biases[known] = (old.biases[codes[known]] + shift) / self.scale
        return x

    def gather(self, x: Vector) -> Vector:
        """Return the x that one process would hold. All processes must call this together."""
        own, items = self._sides(x)
        all_users = [self._shards.all_rows(rows) for rows in own]
        return self._joined(all_users, self._job.group.broadcast(items))

    def replicated(self, x: Vector) -> Vector:
        """Return the items' part of x, of which every process holds a copy."""
        return np.concatenate(self._sides(x)[1], axis=None)

    def error_of(self, loss: float) -> float:
        """Return the unclipped RMSE, in the ratings' units."""
        return math.sqrt(2 * loss) * self.scale

    def parameters(self, x: Vector) -> Factors:
        """Return the factors and biases at x, or at a gathered x, in the ratings' units."""
        users, items = (
            Side(factors * math.sqrt(self.scale), biases * self.scale)
            for factors, biases in self._sides(x)
        )
        return Factors(users, items, self.facts)

    def rmse_on(self, ratings: Ratings) -> Callable[[Vector], float]:
        """Return a function from x to the clipped RMSE on these ratings of all processes."""
        team, group = self._job.team, self._job.group
        users = self._users.find(ratings.user_column, "user", team)
        items = self._items.find(ratings.item_column, "item", team)

        def error(x: Vector) -> float:
            predictions = self.parameters(self.as_point(x)).predict(users, items, team)
            return rmse(predictions, ratings.values, ratings.weights, group)

        return error

    def _sides(self, x: Vector) -> list[FactorRows]:
        """Return the users' and the items' factors and biases, as views into x if it holds them."""
        rows = len(x) // (self._rank + self._has_biases)
        users, point = rows - len(self._items), x.astype(np.float32, copy=False)
        factors = point[: rows * self._rank].reshape(rows, self._rank)
        biases = point[factors.size :] if self._has_biases else np.zeros(rows, np.float32)
        return [(factors[:users], biases[:users]), (factors[users:], biases[users:])]

    def _joined(self, users: Sequence[Array], items: Sequence[Array]) -> Vector:
        """Undo `_sides`."""
        biases = [users[1], items[1]] if self._has_biases else []
        return np.concatenate([users[0].ravel(), items[0].ravel(), *biases])
