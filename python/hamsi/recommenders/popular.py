"""The most popular items, which every other recommender should beat."""

import numpy as np

from hamsi._types import Codes
from hamsi.recommenders.base import Arrays, Recommender
from hamsi.recommenders.index import NewRatings
from hamsi.recommenders.scorers import Scorer, popularity_catalog, popularity_scorer
from hamsi.recommenders.training_data import TrainingData
from hamsi.training.job import Job


class MostPopular(Recommender[Arrays]):
    """Lists for each user the most rated items that they have not rated, whatever the ratings were.

    An item's score is its number of ratings, or the sum of their weights. The baseline in every
    report is this model on the training ratings, unweighted. `Estimator` describes the arguments.

    Example:
        >>> ratings = hamsi.Ratings([1, 2, 2, 3], ["tea", "tea", "jam", "egg"], [5, 3, 4, 1])
        >>> hamsi.MostPopular().fit(ratings).recommend(3, n=1).items.tolist()
        ['tea']
    """

    def _check_distributed(self) -> None:
        """Allow any number of processes, since their counts add up."""

    def _fit(self, data: TrainingData, job: Job) -> Arrays:
        ratings = data.ratings
        counts = np.bincount(ratings.item_column.codes, ratings.weights, len(ratings.item_ids))
        return {"counts": job.group.reduce(counts.astype(float))}

    def _scorer(self, users: Codes) -> Scorer:
        counts = self.parameters_["counts"]
        return popularity_scorer(
            users, self.index_.cached("counts", lambda: popularity_catalog(counts))
        )

    def _fold_in(self, new: NewRatings) -> bool:
        earlier, items = self.parameters_["counts"], new.items[new.ratings.item_column.codes]
        counts = np.bincount(items, new.ratings.weights, len(earlier)).astype(float)
        counts[: len(earlier)] += earlier
        self.parameters_ = {"counts": counts}
        return True
