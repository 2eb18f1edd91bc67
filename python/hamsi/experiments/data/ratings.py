"""Ratings as an experiment's data set."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from hamsi._types import Array, Data
from hamsi.data.arrays import frozen
from hamsi.data.inputs import as_ratings
from hamsi.data.ratings import Ratings
from hamsi.experiments.data import Model
from hamsi.experiments.data.base import LIST_LENGTH, HeldOutData, one_for_each_row
from hamsi.metrics.regression import mae, rmse
from hamsi.recommenders.base import Recommender

ERRORS = {"rmse": rmse, "mae": mae}
RANKING = ("precision", "recall", "ndcg")


class RatingsData(HeldOutData[Ratings]):
    """Ratings, with how to split and score them.

    Contenders get the training ratings shuffled, as (n, 2) pairs of the original ids and values.

    Args:
        ratings: A `Ratings`, a frame, a sparse matrix, or the path of a file.
        name: The data set's name in tables and plots.
        test: The fraction to hold out, or the test ratings, or None to score the training ratings.
        validation: The fraction of the training ratings on which a grid's candidates are scored.
        split_seed: Fixes the split. By default it changes with the experiment's seed.
        clip: Whether predictions are clipped to the range of the training ratings.
        metrics: The scores to measure, the main one first. "rmse" and "mae" need a model that
            predicts ratings. "precision", "recall" and "ndcg" judge the top 10 lists of hamsi's
            recommenders. "objective" is exact, and is measured on the training ratings.
        synthetic: Makes every table and plot say that the ratings are synthetic.
    """

    _requirements = {  # noqa: RUF012
        **dict.fromkeys(ERRORS, "a model that predicts ratings; ndcg judges a recommender's lists"),
        **dict.fromkeys(RANKING, "one of hamsi's recommenders and a test rating that is relevant"),
        "objective": "one of hamsi's recommenders that minimizes one, such as MatrixFactorization",
    }

    def __init__(
        self,
        ratings: Data,
        name: str = "ratings",
        *,
        test: Data = 0.1,
        validation: float = 0.1,
        split_seed: int | None = None,
        clip: bool = True,
        metrics: Sequence[str] = ("rmse", "objective"),
        synthetic: bool = False,
    ) -> None:
        super().__init__(ratings, name, test, validation, split_seed, metrics, synthetic)
        self._clip, self._ranks = clip, any(name in RANKING for name in metrics)
        if self._ranks and test is None:
            raise ValueError(f"{', '.join(RANKING)} need test ratings: lists leave out rated items")

    def _read(self, source: Data, like: Ratings | None) -> Ratings:
        if isinstance(source, str | Path):
            from hamsi.data.reading import read_ratings

            source = read_ratings(source)
        return as_ratings(source)

    def _describe(self) -> tuple[str, str]:
        clipping = "clipped" if self._clip else "not clipped"
        return self._rows.describe(), f"{self._describe_split('ratings')}; {clipping}"

    def _hashed_parts(self, rows: Ratings) -> Iterable[object]:
        ids = [rows.user_ids.tolist(), rows.item_ids.tolist()]
        return ids, rows.user_column.codes, rows.item_column.codes, rows.values, rows.weights

    def _fit_arguments(self, rows: Ratings) -> tuple[Array, Array, Array | None]:
        weights = None if rows.weights is None else frozen(rows.weights)
        return _pairs(rows), frozen(rows.values), weights

    def _measure(self, model: Model, training: Ratings, scored: Ratings) -> dict[str, float]:
        scores, is_ours = {}, isinstance(model, Recommender)
        errors = [name for name in self._metrics if name in ERRORS]
        if errors and hasattr(model, "predict"):
            given = model.predict(scored, clip=False) if is_ours else model.predict(_pairs(scored))
            predictions = one_for_each_row(given, len(scored))
            # Clipping would pass off an infinite prediction as a rating.
            if self._clip and np.isfinite(predictions).all():
                predictions = predictions.clip(training.values.min(), training.values.max())
            scores = {e: ERRORS[e](predictions, scored.values, scored.weights) for e in errors}
        # A copy from the middle of a fit has no report, which `evaluate` needs.
        can_rank = self._ranks and is_ours and hasattr(model, "report_")
        if can_rank and (lists := model.evaluate(scored, k=LIST_LENGTH).ranking):
            scores |= {name: getattr(lists.model, name) for name in RANKING}
        return scores

    def _objective(self, model: Model, rows: Ratings) -> Callable[[Model], float] | None:
        if not (isinstance(model, Recommender) and hasattr(model, "objective")):
            return None
        objective = model.objective(rows)
        return lambda it: objective.value(objective.warm_start(it.parameters_, it.index_))


def _pairs(ratings: Ratings) -> Array:
    """Return the users and items as an (n, 2) array whose columns are each contiguous."""
    users, items = ratings.users, ratings.items
    dtype = users.dtype if users.dtype == items.dtype else object
    return frozen(np.array([users.astype(dtype), items.astype(dtype)]).T)
