"""Resolves the `validation` argument of a factorization's fit."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hamsi._checks import check_number
from hamsi.data.inputs import as_ratings
from hamsi.data.ratings import Ratings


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
        # The caller may have made these ratings with split() and the same seed.
        training, held_out = ratings.split(fraction, seed ^ 0x5EED)
        origin = "held out of the training data at random"
    elif hasattr(request, "get_n_splits"):
        pairs = np.column_stack([ratings.user_column.codes, ratings.item_column.codes])
        training, held_out = (ratings[rows] for rows in next(request.split(pairs, ratings.values)))
        origin = f"held out of the training data by {type(request).__name__}"
    else:
        training, held_out = ratings, as_ratings(request, n_jobs=n_jobs)
        origin = "given by the caller"
    return Division(training, held_out, f"{len(held_out):,} validation ratings, {origin}")
