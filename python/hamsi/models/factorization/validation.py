"""Resolves the `validation` argument of a factorization's fit."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hamsi._checks import check_number
from hamsi.data.inputs import as_ratings
from hamsi.data.ratings import Ratings
from hamsi.data.splits import hash_draws

HELD_OUT_AT_RANDOM = "held out of the training data at random, by a hash of their ids"


@dataclass(frozen=True)
class Division:
    """The ratings to fit and those to validate on, with a description of the latter."""

    training: Ratings
    validation: Ratings | None = None
    description: str = ""


def divide(ratings: Ratings, request: Any, seed: int, n_jobs: int | None) -> Division:
    """Apply a request for validation data: None, a fraction, a splitter, or the data itself."""
    if request is None:
        return Division(ratings)
    if isinstance(request, Real):
        fraction = check_number("validation", request, positive=True, below=1)
        training, held_out = _hold_out(ratings, fraction, seed)
        origin = HELD_OUT_AT_RANDOM
    elif hasattr(request, "get_n_splits"):
        pairs = np.column_stack([ratings.user_column.codes, ratings.item_column.codes])
        training, held_out = (ratings[rows] for rows in next(request.split(pairs, ratings.values)))
        origin = f"held out of the training data by {type(request).__name__}"
    else:
        training, held_out = ratings, as_ratings(request, n_jobs=n_jobs)
        origin = "given by the caller"
    return Division(training, held_out, f"{len(held_out):,} validation ratings, {origin}")


def _hold_out(ratings: Ratings, fraction: float, seed: int) -> tuple[Ratings, Ratings]:
    """By hash, so that a later warm start is not validated on what this fit trains on."""
    # The caller may have made these ratings by a hashed split with the same seed.
    chosen = hash_draws(ratings.user_column, ratings.item_column, seed ^ 0x5EED) < fraction
    for column in ratings.user_column, ratings.item_column:  # No id may drop out of the model.
        chosen &= np.bincount(column.codes, ~chosen)[column.codes] > 0
    if not chosen.any():
        raise ValueError(f"{len(ratings):,} ratings are too few to hold out any for validation")
    return ratings[~chosen], ratings[chosen]
