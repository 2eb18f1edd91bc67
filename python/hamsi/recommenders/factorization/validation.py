"""Resolves the `validation` argument of a factorization's fit, and deals out the parts."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hamsi._checks import check_number
from hamsi._native import core
from hamsi.data.arrays import picked_rows
from hamsi.data.ids import IdColumn
from hamsi.data.inputs import as_ratings
from hamsi.data.ratings import Ratings
from hamsi.data.shards import Ownership, deal_by_user
from hamsi.data.splits import hash_draws
from hamsi.distributed import SINGLE_PROCESS
from hamsi.training.job import Job
from hamsi.training.problem import NO_SHARE, Division, first_split

HELD_OUT_AT_RANDOM = "held out of the training data at random, by a hash of their ids"


@dataclass(frozen=True)
class Shares:
    """The ratings of this process's own users.

    Attributes:
        division: The parts that fingerprints are taken of, which may not have been dealt yet.
        seen: The training ratings and those that were held out of them, if any were.
    """

    division: Division[Ratings]
    ownership: Ownership
    training: Ratings
    validation: Ratings | None
    seen: Ratings | None


def divide(ratings: Ratings, request: Any, job: Job) -> Shares:
    """Apply a request for validation data: None, a fraction, a splitter, or the data itself."""
    if isinstance(request, Real):
        # A hash makes the same choice in any process, so the ratings need to move only once.
        fraction = check_number("validation", request, positive=True, below=1)
        own, ownership = deal_by_user(ratings, job.cluster, job.team)
        division = _described(*_hold_out(own, fraction, job), HELD_OUT_AT_RANDOM, job)
        return Shares(division, ownership, division.training, division.validation, own)
    division = _as_the_caller_divides(ratings, request, job)
    own, ownership = deal_by_user(division.training, job.cluster, job.team)
    held_out = division.validation
    validation = None if held_out is None else ownership.deal(held_out, job.team)
    seen = None if division.training is ratings else ownership.deal(ratings, job.team)
    return Shares(division, ownership, own, validation, seen)


def _as_the_caller_divides(ratings: Ratings, request: Any, job: Job) -> Division[Ratings]:
    if request is None:
        return Division(ratings)
    if hasattr(request, "get_n_splits"):
        pairs = np.column_stack([ratings.user_column.codes, ratings.item_column.codes])
        training, held_out = (ratings[rows] for rows in first_split(request, pairs, ratings.values))
        origin = f"held out of the training data by {type(request).__name__}"
        return _described(training, held_out, origin, job)
    given = None if request is NO_SHARE else request
    held_out = as_ratings(given, n_jobs=job.team.parts, cluster=job.cluster)
    return _described(ratings, held_out, "given by the caller", job)


def _described(training: Ratings, held_out: Ratings, origin: str, job: Job) -> Division[Ratings]:
    count = job.cluster.total(len(held_out))
    return Division(training, held_out, f"{count:,} validation ratings, {origin}")


def _hold_out(own: Ratings, fraction: float, job: Job) -> tuple[Ratings, Ratings]:
    """By hash, so that a later warm start is not validated on what this fit trains on."""
    users, items = own.user_column, own.item_column
    # The caller may have made these ratings by a hashed split with the same seed.
    chosen = hash_draws(users, items, job.seed ^ 0x5EED) < fraction
    # No id may drop out of the model. A user's ratings are all here, and an item's anywhere.
    for column, holders in (users, SINGLE_PROCESS), (items, job.cluster):
        kept = holders.reduce(core.count_codes(column.codes[~chosen], len(column.vocabulary)))
        chosen &= (kept > 0).take(column.codes)
    if not job.cluster.any(chosen.any()):
        count = job.cluster.total(len(own))
        raise ValueError(f"{count:,} ratings are too few to hold out any for validation")
    rows = np.flatnonzero(~chosen)
    training = Ratings.of_checked(
        IdColumn(users.vocabulary, picked_rows(users.codes, rows)),
        IdColumn(items.vocabulary, picked_rows(items.codes, rows)),
        picked_rows(own.values, rows),
        None if own.weights is None else picked_rows(own.weights, rows),
    )
    return training, own[chosen]
