"""What a fitted factorization does: predict, score, recommend, fold in and save."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray

from hamsi._checks import check_count
from hamsi._native.threads import make_team
from hamsi._types import PathLike
from hamsi.data.frames import id_column_names
from hamsi.data.inputs import as_pairs, as_ratings, broadcast_pairs
from hamsi.estimator import Estimator
from hamsi.io import model_files
from hamsi.io.contents import Contents, from_json
from hamsi.recommenders.factorization import search, stored
from hamsi.recommenders.factorization.factors import Factors, Floats
from hamsi.recommenders.factorization.fold_in import fold_in
from hamsi.recommenders.factorization.ranking import rank_scores
from hamsi.recommenders.factorization.results import Recommendations, SimilarItems
from hamsi.recommenders.factorization.scoring import Scorer
from hamsi.training.report import Report

MANY_RATINGS = 100


class Recommender(Estimator[Factors]):
    """The methods of a fitted `MatrixFactorization`. Any number of threads may call them."""

    _id_columns: Sequence[str] = ()  # of the frame that it was fitted on, if it was

    def predict(self, X: Any, items: Any = None, *, clip: bool = True) -> Floats:
        """Predict for (n, 2) pairs of ids, a frame or a `Ratings`; or for `users, items`.

        One user or one item goes with every id in the other column. An unknown user or item adds
        nothing to the mean and the other's bias. `clip` keeps predictions within the range of the
        training ratings.
        """
        model, team = self._fitted, make_team(self.n_jobs)
        pairs = as_pairs(self._checked(X)) if items is None else broadcast_pairs(X, items)
        with model.lock:
            return model.predict(*model.find(*pairs, team), team, clip=clip)

    def score(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the RMSE, so that higher is better, as scikit-learn's searches expect."""
        model, ratings = self._fitted, as_ratings(self._checked(X), y, sample_weight, self.n_jobs)
        with model.lock:
            scorer = Scorer.for_model(ratings, model, make_team(self.n_jobs))
            rmse, strangers = scorer.rmse(model), max(scorer.count_unknown(model))
        if 2 * strangers > len(ratings) >= MANY_RATINGS:
            warnings.warn(
                "most of these ratings have a user or item that the model does not know, as when "
                "sorted ratings are cut into blocks; to cross-validate, pass cv=ratings.folds()",
                stacklevel=2,
            )
        return -rmse

    def evaluate(
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        k: int | None = 10,
        relevant: float | None = None,
        popularity: float = search.DEFAULT_POPULARITY,
    ) -> Report:
        """The fit's report, with `test` and `ranking` set to the scores on these ratings.

        The training and validation ratings are refused, since they helped to choose the model.

        Args:
            k: The length of the lists that `ranking` judges. None skips them.
            relevant: The lowest test rating that is a hit. The default is the training mean.
            popularity: As in `recommend`.
        """
        model, team = self._fitted, make_team(self.n_jobs)
        ratings = as_ratings(self._checked(X), y, n_jobs=self.n_jobs)
        report = self._report_for_testing(ratings.fingerprint(team))
        with model.lock:
            report = replace(report, test=Scorer.for_model(ratings, model, team).scores(model))
            if k is None or model.seen is None:
                return report
            lowest = model.facts.mean if relevant is None else relevant
            ranking = rank_scores(
                model,
                ratings,
                k=check_count("k", k),
                relevant=lowest,
                popularity=popularity,
                team=team,
            )
        return replace(report, ranking=ranking)

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        exclude_seen: bool = True,
        candidates: Any = None,
        min_ratings: int = 0,
        popularity: float = search.DEFAULT_POPULARITY,
    ) -> Recommendations:
        """The n best items for one user, several, or all. An unknown user gets the general list.

        Args:
            exclude_seen: Whether to leave out the items that a user has rated.
            candidates: The ids of the items to choose from. Unknown ones are passed over.
            min_ratings: Leaves out items with fewer training ratings.
            popularity: Items rank by their predicted rating plus this many deviations of the
                ratings for each factor of e in their number of ratings. 0 ranks by the prediction
                alone, which favours obscure items.
        """
        offer, team = search.Offer(n, candidates, min_ratings), make_team(self.n_jobs)
        return search.recommend(
            self._fitted, users, offer, exclude_seen=exclude_seen, popularity=popularity, team=team
        )

    def similar_items(
        self, items: Any = None, n: int = 10, *, candidates: Any = None, min_ratings: int = 0
    ) -> SimilarItems:
        """For one item, several, or all, the n others whose factors have the highest cosine."""
        offer = search.Offer(n, candidates, min_ratings)
        return search.similar_items(self._fitted, items, offer, make_team(self.n_jobs))

    def fold_in(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Take in more ratings without a refit, while other threads go on serving.

        New users and new items get rows, fitted under the same objective. A known user's ratings of
        known items are added to their earlier ones, and move that user's row. No other row changes.
        """
        fold_in(
            self._fitted,
            as_ratings(self._checked(X), y, n_jobs=self.n_jobs),
            make_team(self.n_jobs),
        )
        return self

    def save(self, path: PathLike, *, seen: bool = True) -> None:
        """Write the model, its ids, settings and report to one file, for `hamsi.load`.

        The file also lists which items each user has rated, unless `seen` is False.
        """
        contents = stored.store(self._fitted, with_seen=seen)
        contents.facts["id_columns"] = self._id_columns
        model_files.write(path, self._to_contents(contents))

    def _checked(self, X: Any) -> Any:
        """Columns without usual names are read by position, which must not swap users and items."""
        names = id_column_names(X) if self._id_columns else []
        if names and (names[0] == self._id_columns[1] or names[1] == self._id_columns[0]):
            raise ValueError(
                f"the users and items were in {self._id_columns}, not {names}; reorder the columns"
            )
        return X

    def _restore(self, contents: Contents) -> Factors:
        self._id_columns = from_json(list[str], contents.facts["id_columns"])
        return stored.restore(contents)

    @property
    def user_ids_(self) -> NDArray[Any]:
        """The id of each row of the user factors and biases."""
        return self._fitted.users.vocabulary.ids

    @property
    def item_ids_(self) -> NDArray[Any]:
        """The id of each row of the item factors and biases."""
        return self._fitted.items.vocabulary.ids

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
