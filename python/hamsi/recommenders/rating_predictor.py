"""The base of the recommenders that predict ratings from factors and biases."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from hamsi._checks import check_number
from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi._types import Codes, Data, Floats
from hamsi.data.inputs import as_pairs, broadcast_pairs
from hamsi.data.ratings import Ratings
from hamsi.io.contents import Contents
from hamsi.metrics.regression import mae, rmse
from hamsi.recommenders.base import Recommender
from hamsi.recommenders.factors import Factors, FitFacts
from hamsi.recommenders.fold_in import fold_in
from hamsi.recommenders.history import ItemLists
from hamsi.recommenders.index import NewRatings
from hamsi.recommenders.scorers import Best, Catalog, FactorScorer, Offer, Scorer

DEFAULT_POPULARITY = 1.0
MANY_RATINGS = 100


class RatingPredictor(Recommender[Factors]):
    """A recommender whose parameters are `Factors`. A subclass gives only `_fit`.

    In `fold_in`, new users and items get rows, fitted under the fit's penalty. A known user's
    ratings of known items are added to their earlier ones and move their row. No other row changes.
    """

    _kind = "regressor"

    def predict(self, X: Data, items: Data = None, *, clip: bool = True) -> Floats:
        """Return a predicted rating for each pair of a user and an item.

        An unknown user or item adds nothing to the mean and the other's bias.

        Args:
            X: (n, 2) pairs of ids, a frame or a `Ratings`. With `items`, it is the users.
            items: The items. One user or one item goes with every id in the other column.
            clip: Whether to keep predictions within the range of the training ratings.
        """
        index, team = self._index, make_team(self.n_jobs)
        pairs = (
            as_pairs(self._with_checked_columns(X)) if items is None else broadcast_pairs(X, items)
        )
        with index.lock:
            return self.parameters_.predict(*index.find(*pairs, team), team, clip=clip)

    def score(
        self, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return minus the RMSE on any ratings, so that higher is better for scikit-learn."""
        ratings, index, team = (
            self._ratings(X, y, sample_weight),
            self._index,
            make_team(self.n_jobs),
        )
        with index.lock:
            users, items = index.find(ratings.user_column, ratings.item_column, team)
            predictions = self.parameters_.predict(users, items, team)
            unknown = users == len(index.users), items == len(index.items)
        if 2 * max(map(np.count_nonzero, unknown)) > len(ratings) >= MANY_RATINGS:
            warnings.warn(
                "most of these ratings have a user or item that the model does not know, as when "
                "sorted ratings are cut into blocks; to cross-validate, pass cv=ratings.folds()",
                stacklevel=2,
            )
        return -rmse(predictions, ratings.values, ratings.weights)

    @property
    def user_factors_(self) -> Floats:
        """The users' factors, (users, rank): a read-only view that `fold_in` may change."""
        return self._fitted.users.factors

    @property
    def item_factors_(self) -> Floats:
        """The items' factors, of shape (items, rank)."""
        return self._fitted.items.factors

    @property
    def user_biases_(self) -> Floats:
        """The users' biases."""
        return self._fitted.users.biases

    @property
    def item_biases_(self) -> Floats:
        """The items' biases."""
        return self._fitted.items.biases

    @property
    def mean_(self) -> float:
        """The mean training rating, or 0 without biases."""
        return self._fitted.facts.offset

    def _scorer(self, users: Codes, popularity: float = DEFAULT_POPULARITY) -> Scorer:
        model = self.parameters_

        def catalog() -> Catalog:
            counts = np.maximum(self.index_.item_counts, 1)
            bonus = popularity * model.facts.scale * np.log(counts / counts.max())
            return Catalog(model.items.factors, model.items.biases + bonus)

        factors, biases = model.users.rows(users, model.facts.unknown_bias)
        items = self.index_.cached(popularity, catalog)
        return _RatingScorer(factors, items, biases, model.items.biases, model.facts)

    def _scorers(self, popularity: float | None) -> Callable[[Codes], Scorer]:
        if popularity is None:
            return self._scorer
        return partial(self._scorer, popularity=check_number("popularity", popularity, below=1e6))

    def _item_vectors(self) -> Floats:
        return self.item_factors_

    def _fold_in(self, new: NewRatings) -> bool:
        fold_in(self.parameters_, self.index_, new, make_team(self.n_jobs))
        return False

    def _errors(self, test: Ratings, users: Codes, items: Codes) -> dict[str, float]:
        scored = self.parameters_.predict(users, items, make_team(self.n_jobs)), test.values
        return {"rmse": rmse(*scored, test.weights), "mae": mae(*scored, test.weights)}

    def _store_parameters(self, contents: Contents) -> None:
        self.parameters_.store(contents)

    def _restore_parameters(self, contents: Contents) -> Factors:
        return Factors.restore(contents, len(self.index_.users), len(self.index_.items))


@dataclass(frozen=True)
class _RatingScorer(FactorScorer):
    """Scores an item as its unclipped predicted rating plus the bonus in the catalog's offsets."""

    user_biases: Floats
    item_biases: Floats
    facts: FitFacts

    def best(self, offer: Offer, seen: ItemLists, team: core.Team) -> Best:
        items, scores, counts = super().best(offer, seen, team)
        scores += (self.user_biases + np.float32(self.facts.offset))[:, None]
        return items, scores, counts

    def predictions(self, rows: Codes, items: Codes, team: core.Team) -> Floats:
        sides = self.user_factors, self.user_biases, self.catalog.factors, self.item_biases
        predictions = core.FactorModel(*sides, self.facts.offset).predict(rows, items, team)
        return predictions.clip(self.facts.lowest, self.facts.highest)
