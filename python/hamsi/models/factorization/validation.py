"""Resolves the `validation` argument of a factorization's fit."""

from numbers import Real
from typing import Any

import numpy as np

from hamsi._checks import check_number
from hamsi.data.inputs import as_ratings
from hamsi.data.ratings import Ratings
from hamsi.data.shards import SharedIds
from hamsi.data.splits import hash_draws
from hamsi.models.job import Job
from hamsi.models.problem import NO_SHARE, Division, first_split

HELD_OUT_AT_RANDOM = "held out of the training data at random, by a hash of their ids"


def divide(ratings: Ratings, request: Any, job: Job) -> Division[Ratings]:
    """Apply a request for validation data: None, a fraction, a splitter, or the data itself."""
    if request is None:
        return Division(ratings)
    if isinstance(request, Real):
        fraction = check_number("validation", request, positive=True, below=1)
        training, held_out = _hold_out(ratings, fraction, job)
        origin = HELD_OUT_AT_RANDOM
    elif hasattr(request, "get_n_splits"):
        pairs = np.column_stack([ratings.user_column.codes, ratings.item_column.codes])
        training, held_out = (ratings[rows] for rows in first_split(request, pairs, ratings.values))
        origin = f"held out of the training data by {type(request).__name__}"
    else:
        given = None if request is NO_SHARE else request
        training, held_out = ratings, as_ratings(given, n_jobs=job.team.parts, cluster=job.cluster)
        origin = "given by the caller"
    count = job.cluster.total(len(held_out))
    return Division(training, held_out, f"{count:,} validation ratings, {origin}")


def _hold_out(ratings: Ratings, fraction: float, job: Job) -> tuple[Ratings, Ratings]:
    """By hash, so that a later warm start is not validated on what this fit trains on."""
    # The caller may have made these ratings by a hashed split with the same seed.
    chosen = hash_draws(ratings.user_column, ratings.item_column, job.seed ^ 0x5EED) < fraction
    # No id may drop out of the model.
    for name, column in ("user", ratings.user_column), ("item", ratings.item_column):
        ids = SharedIds.of(column, name, job.cluster, job.team)
        kept = ids.totals(np.bincount(column.codes, ~chosen).astype(np.int64))[ids.places]
        chosen &= kept[column.codes] > 0
    if not job.cluster.any(chosen.any()):
        count = job.cluster.total(len(ratings))
        raise ValueError(f"{count:,} ratings are too few to hold out any for validation")
    return ratings[~chosen], ratings[chosen]
