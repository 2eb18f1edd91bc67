"""The forms in which estimators accept ratings, and pairs of ids to predict for."""

import numpy as np

from hamsi._types import Data
from hamsi.data.arrays import as_array
from hamsi.data.columns import PAIR_ROLES
from hamsi.data.frames import frame_columns, is_frame
from hamsi.data.ratings import Ratings
from hamsi.data.sparse import is_sparse
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup


def as_pairs(pairs: Data) -> tuple[Data, Data]:
    """Return the user and item columns of a `Ratings`, a frame, or an (n, 2) array of ids."""
    if isinstance(pairs, Ratings):
        return pairs.user_column, pairs.item_column
    if is_frame(pairs):
        found = frame_columns(pairs, PAIR_ROLES, {})
        return found["user"], found["item"]
    table = as_array(pairs)
    if table.shape == (0,):
        return table, table
    if table.ndim != 2 or table.shape[1] != 2:
        raise ValueError(f"expected (n, 2) pairs of user and item ids, not the shape {table.shape}")
    return table[:, 0], table[:, 1]


def broadcast_pairs(users: Data, items: Data) -> tuple[Data, Data]:
    """Return two columns of ids. Either may be given as one id, which then stands for all rows."""
    length = next((len(ids) for ids in (users, items) if not np.isscalar(ids)), 1)
    users, items = (np.full(length, ids) if np.isscalar(ids) else ids for ids in (users, items))
    return users, items


def as_ratings(
    data: Data,
    values: Data = None,
    weights: Data = None,
    n_jobs: int | None = None,
    group: ProcessGroup = SINGLE_PROCESS,
) -> Ratings:
    """Take ratings from a `Ratings`, a frame, a sparse matrix, or pairs of ids and their values.

    Rows of weight 0 are left out, and so are the ids that only they hold. A process in a group
    may have no ratings, and may then give None.
    """
    if data is None and group is not SINGLE_PROCESS:
        data = Ratings([], [], [])
    if values is None and isinstance(data, tuple) and len(data) == 2:
        data, values = data
    if values is not None:
        if is_sparse(data):
            raise ValueError("a sparse matrix holds its own ratings, so y must be None")
        if isinstance(data, Ratings) and weights is None:
            weights = data.weights
        ratings = Ratings(*as_pairs(data), values, weights, n_jobs=n_jobs)
    else:
        ratings = _whole_table(data, n_jobs)
        if weights is not None:
            if ratings.weights is not None:
                raise ValueError("the ratings have weights, so sample_weight must be None")
            ratings = Ratings(*as_pairs(ratings), ratings.values, weights, ratings.timestamps)
    if not group.any(len(ratings)):
        raise ValueError("there are no ratings")
    if ratings.weights is not None and not ratings.weights.all():
        ratings = ratings[ratings.weights > 0]
    if not group.any(len(ratings)):
        raise ValueError("every weight is zero")
    return ratings


def _whole_table(data: Data, n_jobs: int | None) -> Ratings:
    if isinstance(data, Ratings):
        return data
    if is_sparse(data):
        return Ratings.from_sparse(data, n_jobs=n_jobs)
    if is_frame(data):
        return Ratings.from_frame(data, n_jobs=n_jobs)
    raise TypeError(
        "expected a Ratings, a data frame, a sparse matrix, or (n, 2) pairs of ids with their "
        f"ratings in y, but got a {type(data).__name__} alone"
    )
