"""Turns the arguments of a recommender's `fit` into the ratings that it trains and validates on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from hamsi._native import core
from hamsi._types import Data, Indices, Mask
from hamsi.data.ids import IdColumn
from hamsi.data.inputs import as_ratings
from hamsi.data.ratings import Ratings
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup
from hamsi.metrics.regression import weighted_mean
from hamsi.recommenders.index import Index
from hamsi.recommenders.shards import Shards, shard_by_user
from hamsi.training.hold_out import Given, Request, Role, Roles, Split, hold_out
from hamsi.training.job import Job

Pairs = tuple[IdColumn, IdColumn, Role]
RolesOf = Callable[[Ratings], Roles]


@dataclass(eq=False)
class TrainingData:
    """What a recommender is fitted on.

    Attributes:
        ratings: The training ratings. `ratings.user_column.codes` and `ratings.item_column.codes`
            are the codes that their ids will have in the model. With several processes, each has
            all the items and only its own users, and `shards` joins the users' rows.
        validation: The validation ratings, if any. They have codes of their own.
        validation_description: How many those are and where they came from, for the report.
        others: The pairs that were given but are not trained on.
        shards: Which process has which users.
        group: The processes that hold the other ratings.
    """

    ratings: Ratings
    validation: Ratings | None
    validation_description: str | None
    others: list[Pairs]
    shards: Shards
    group: ProcessGroup

    @cached_property
    def item_counts(self) -> Indices:
        """The number of ratings of each item. A fit that has counted them itself may set this."""
        items = self.ratings.item_column
        return self.group.reduce(core.count_codes(items.codes, len(items.vocabulary)))

    @cached_property
    def mean_rating(self) -> float:
        """The weighted mean of the ratings. A fit that has found it itself may set this."""
        return weighted_mean(self.ratings.values, self.ratings.weights, self.group)

    def index_maker(
        self, id_columns: list[str], earlier: Index | None, team: core.Team
    ) -> Callable[[], Index]:
        """Return a function that makes the index of a model, and holds as little as it can.

        All processes must call this method together, and later that function.
        """
        users, items = self.shards.users, self.ratings.item_column.vocabulary
        totals, make_history = (
            (self.item_counts, self.mean_rating),
            self.shards.history_maker(self.ratings, team),
        )
        all_others = cache(partial(self.group.allreduce, self.others, list.__add__))

        def make_index() -> Index:
            history = make_history()
            for pairs in all_others():
                history.add(*pairs)
            if earlier is not None:
                with earlier.lock:
                    history.inherit(earlier.history)
            return Index(users, items, *totals, history, id_columns)

        return make_index


def prepare(
    X: Data,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    request: Request | float,
    job: Job,
    earlier: RolesOf | None = None,
) -> TrainingData:
    """Check the ratings, hold some out, and send each to the process that has its user.

    For a warm start, `earlier` gives the part that each rating has played for the earlier model.
    """
    group, team = job.group, job.team
    ratings = as_ratings(X, y, sample_weight, team.parts, group)
    others: list[Pairs] = []
    if isinstance(request, float):
        # A hash makes the same choice in any process, so the ratings need to move only once.
        ratings, shards = shard_by_user(ratings, group, team)
        split = _hold_out_by_hash(ratings, request, job, earlier)
        ratings, validation = split.training, split.validation
    else:
        split, others = _hold_out_as_asked(ratings, request, job, earlier)
        ratings, shards = shard_by_user(split.training, group, team)
        validation = None if split.validation is None else shards.send(split.validation, team)
    if job.checkpoints:
        job.checkpoints.bind(split)
    if split.validation is not None:
        others.append(_pairs(split.validation, job.validation_role))
    return TrainingData(ratings, validation, split.description, others, shards, group)


def _hold_out_as_asked(
    ratings: Ratings, request: Request, job: Job, earlier: RolesOf | None
) -> tuple[Split[Ratings], list[Pairs]]:
    """Return the split, and the pairs that a splitter left on neither side of it."""
    if request is None:
        return Split(ratings), []
    if isinstance(request, Given):
        validation = as_ratings(request.data, n_jobs=job.team.parts, group=job.group)
        return Split.given(ratings, validation, _roles(validation, earlier), job.group), []
    chosen = hold_out(ratings, request, _roles(ratings, earlier), group=job.group)
    unused = np.ones(len(ratings), bool)
    unused[chosen.training] = unused[chosen.held_out] = False
    split = Split.of(ratings[chosen.training], ratings[chosen.held_out], chosen.method, job.group)
    return split, [_pairs(ratings[unused], Role.TEST)]


def _hold_out_by_hash(
    ratings: Ratings, size: float, job: Job, earlier: RolesOf | None
) -> Split[Ratings]:
    """Hold out a fraction, but never the last rating of a user or an item."""
    # The caller may have made these ratings by a hashed split with the same seed.
    fraction = replace(job.fraction(size), by="hash", seed=job.seed ^ 0x5EED)
    roles = _roles(ratings, earlier)

    def keep_every_id(drawn: Mask) -> None:
        # A user's ratings are all in one process, and an item's may be in any.
        for column, holders in (
            (ratings.user_column, SINGLE_PROCESS),
            (ratings.item_column, job.group),
        ):
            kept = holders.reduce(core.count_codes(column.codes[~drawn], len(column.vocabulary)))
            drawn &= (kept > 0).take(column.codes)

    chosen = hold_out(ratings, fraction, roles, group=job.group, adjust=keep_every_id)
    training, validation = ratings.with_all_ids(chosen.training), ratings[chosen.held_out]
    return Split.of(training, validation, chosen.method, job.group)


def _roles(ratings: Ratings, earlier: RolesOf | None) -> Roles | None:
    if earlier is None:
        return None
    return earlier(ratings) if len(ratings) else np.zeros(0, np.int8)


def _pairs(ratings: Ratings, role: Role) -> Pairs:
    return ratings.user_column, ratings.item_column, role
