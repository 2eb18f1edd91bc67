"""The base of every recommender. It owns ids, history, lists, evaluation and files."""

import copy
import time
import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hamsi._checks import check_count
from hamsi._native.threads import make_team
from hamsi._types import Array, Codes, Data, PathLike
from hamsi.data.frames import id_column_names
from hamsi.data.inputs import as_ratings
from hamsi.data.ratings import Ratings
from hamsi.errors import Setting, SettingError
from hamsi.estimator import Estimator
from hamsi.io.contents import Contents, from_json
from hamsi.metrics.scores import Scores
from hamsi.recommenders.evaluation import judge_lists
from hamsi.recommenders.index import Index, NewRatings
from hamsi.recommenders.results import Recommendations, SimilarItems
from hamsi.recommenders.scikit_learn import ScikitLearnMethods
from hamsi.recommenders.scorers import Scorer
from hamsi.recommenders.top_n import TopN
from hamsi.recommenders.training_data import TrainingData, prepare
from hamsi.solvers.objective import Parameters
from hamsi.training.checkpoints import Checkpoint
from hamsi.training.hold_out import NO_RECORD, Given, Role, Roles, without_learned
from hamsi.training.job import Callbacks, Job
from hamsi.training.report import Report
from hamsi.training.settings import LoopSettings
from hamsi.training.train import Problem, train

Arrays = dict[str, Array]  # Parameters of this type are saved and loaded with no further code.


class Recommender(ScikitLearnMethods, Estimator[Parameters]):
    """A model that lists items for users. A subclass gives `_fit` and `_scorer`.

    Any number of threads may call the methods of a fitted one.

    Attributes:
        index_: The users, the items, and who rated what.
    """

    index_: Index

    def fit(
        self,
        X: Data,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Data = None,
        X_val: Data = None,
        y_val: ArrayLike | None = None,
        callbacks: Callbacks = None,
        checkpoint: Checkpoint | PathLike | None = None,
        comm: object = None,
    ) -> Self:
        """Fit the model. After Ctrl-C, it holds the best weights so far.

        A model without epochs holds nothing out, calls no callback and needs no checkpoint.

        Args:
            X, y: A `Ratings`, a frame or a sparse matrix; or (n, 2) pairs of ids and their ratings.
            sample_weight: A weight for each rating.
            validation: Ratings in any of those forms, a fraction to hold out, or a scikit-learn
                splitter. `X_val` and `y_val` are another way to give the ratings.
            callbacks: Each is called with an `EpochEnd` after every epoch, and may return True to
                stop.
            checkpoint: A file to save the fit's state in, and to resume from if it exists.
            comm: An mpi4py communicator. Each of its processes passes its own part of the data, or
                None, and ends with the whole model.
        """
        with self._job(callbacks, checkpoint, comm) as job:
            request = job.request(validation, X_val, y_val)
            if not isinstance(self, LoopSettings) and not isinstance(request, Given):
                request = None  # A model without epochs has none to choose, so it trains on all.
            data = prepare(X, y, sample_weight, request, job, self.roles if job.warm else None)
            plan, held_out = self._fit(data, job), data.validation_description
            earlier = self.index_ if job.warm else None
            make_index = data.index_maker(job.group.first(id_column_names(X)), earlier, job.team)
            del data  # A process that was sent its ratings frees them here, before the epochs.

            def make_model(parameters: Parameters) -> Any:
                return self._copy_with(parameters_=parameters, index_=make_index())

            if isinstance(plan, Problem):
                model, report = train(plan, job, make_model, held_out)
            else:
                seconds = time.perf_counter() - job.began
                model, report = make_model(plan), Report(repr(self), setup_seconds=seconds)
            self._adopt(model, report)
        return self

    def recommend(
        self,
        users: Data = None,
        n: int = 10,
        *,
        exclude_seen: bool = True,
        candidates: Data = None,
        min_ratings: int = 0,
        popularity: float | None = None,
    ) -> Recommendations:
        """Return the n best items for each user. An unknown user gets the general list.

        Args:
            users: One id, several, or None for all.
            n: The length of each list. It is shorter if fewer items remain.
            exclude_seen: Whether to leave out the items that a user has rated.
            candidates: The ids of the items to choose from. Unknown ones are passed over.
            min_ratings: Leaves out items with fewer training ratings.
            popularity: For a model that predicts ratings, items rank by the prediction plus this
                many deviations of the ratings for each factor of e in their number of ratings. The
                default is 1. 0 ranks by the prediction alone, which favours obscure items.
        """
        top = self._top(n, candidates, min_ratings)
        return top.recommend(users, self._scorers(popularity), Role.TEST if exclude_seen else None)

    def similar_items(
        self, items: Data = None, n: int = 10, *, candidates: Data = None, min_ratings: int = 0
    ) -> SimilarItems:
        """For one item, several or all, return the n others whose vectors have the highest cosine.

        `candidates` and `min_ratings` are as in `recommend`.
        """
        return self._top(n, candidates, min_ratings).similar_items(items, self._item_vectors)

    def evaluate(
        self,
        X: Data,
        y: ArrayLike | None = None,
        *,
        k: int | None = 10,
        relevant: float | None = None,
        popularity: float | None = None,
    ) -> Report:
        """Return the fit's report, with `test` and `ranking` set to the scores on these ratings.

        Pairs of a user and an item that the model has learned from are left out and counted. If no
        others remain, that is an error.

        Args:
            X, y: The test ratings, in any form that `fit` takes.
            k: The length of the lists that `ranking` judges. None skips them.
            relevant: The lowest test rating that is a hit. The default is the training mean.
            popularity: As in `recommend`.
        """
        given, index, ranking = self._ratings(X, y), self._index, None
        with index.lock:
            is_complete = index.history is not None and index.history.is_complete
            test, notes = without_learned(given, self.roles(given), is_complete=is_complete)
            users, items = index.find(test.user_column, test.item_column, make_team(self.n_jobs))
            counts = {
                "ratings": len(test),
                "with_unknown_user": int(np.count_nonzero(users == len(index.users))),
                "with_unknown_item": int(np.count_nonzero(items == len(index.items))),
            }
            scores = Scores(
                self._errors(test, users, items), counts, left_out=len(given) - len(test)
            )
            if k is not None and index.history is not None:
                lowest = index.mean_rating if relevant is None else relevant
                top = self._top(check_count("k", k))
                ranking = judge_lists(top, self._scorers(popularity), test, lowest)
        return replace(self._report_with(notes), test=scores, ranking=ranking)

    def fold_in(self, X: Data, y: ArrayLike | None = None) -> Self:
        """Take in more ratings, and any new users and items, while other threads go on serving."""
        ratings, index = self._ratings(X, y), self._index
        with index.lock:
            new = index.code(ratings, make_team(self.n_jobs))
            index.add(new, items_changed=self._fold_in(new))
        return self

    def mark_seen(self, X: Data, y: ArrayLike | None = None) -> Self:
        """Keep these ratings out of their users' lists without learning from them."""
        ratings, index = self._ratings(X, y), self._index
        with index.lock:
            if index.history is not None:
                index.history.add(ratings.user_column, ratings.item_column, Role.TEST)
        return self

    def roles(self, X: Data, y: ArrayLike | None = None) -> Roles:
        """Return the `Role` that the user and item of each rating have had in this model's fits."""
        ratings, history = self._ratings(X, y), self._index.history
        if history is None or not history.is_complete:
            warnings.warn(NO_RECORD, stacklevel=3)
        if history is None:
            return np.full(len(ratings), Role.NEW, np.int8)
        with self.index_.lock:
            return history.roles(ratings.user_column, ratings.item_column, make_team(self.n_jobs))

    @property
    def user_ids_(self) -> Array:
        """The users that the model knows, in the order of its rows."""
        return self._index.users.ids

    @property
    def item_ids_(self) -> Array:
        """The items that the model knows, in the order of its rows."""
        return self._index.items.ids

    @abstractmethod
    def _fit(self, data: TrainingData, job: Job) -> Parameters | Problem[Parameters]:
        """Return the model's parameters, or a problem from which the training loop finds them."""

    @abstractmethod
    def _scorer(self, users: Codes) -> Scorer:
        """Return a scorer for these users. An unknown one has the code `len(self.user_ids_)`."""

    def _item_vectors(self) -> Array:
        """Return a row for each item, by whose cosines `similar_items` ranks."""
        raise TypeError(f"{type(self).__name__} has no vectors by which to compare items")

    def _fold_in(self, new: NewRatings) -> bool:
        """Update the parameters, and return whether those of any known item have changed."""
        raise TypeError(
            f"{type(self).__name__} cannot fold in ratings; fit it again on all of them"
        )

    def _errors(self, test: Ratings, users: Codes, items: Codes) -> dict[str, float]:
        """Return the errors of the predicted ratings, by name, if the model predicts any."""
        return {}

    def _scorers(self, popularity: float | None) -> Callable[[Codes], Scorer]:
        if popularity is not None:
            raise SettingError(Setting("popularity"), " is only for models that predict ratings")
        return self._scorer

    def _check_distributed(self) -> None:
        raise ValueError(f"a fit of {type(self).__name__} cannot be shared among processes")

    def _store_parameters(self, contents: Contents) -> None:
        """Add the parameters to a file's contents. Override this unless they are `Arrays`."""
        arrays: Arrays = self.parameters_  # type: ignore[assignment]
        contents.facts["arrays"] = list(arrays)
        contents.arrays |= {f"parameters.{name}": np.array(array) for name, array in arrays.items()}

    def _restore_parameters(self, contents: Contents) -> Parameters:
        """Return the parameters that `_store_parameters` stored, once `index_` is set."""
        names = from_json(list[str], contents.facts["arrays"])
        arrays = {name: contents.arrays[f"parameters.{name}"] for name in names}
        # Only the model knows the shapes that it needs, so one list must show that they fit.
        self._copy_with(parameters_=arrays).recommend(
            self.index_.users.ids[-1:], exclude_seen=False
        )
        return arrays  # type: ignore[return-value]

    def _store(self, seen: bool) -> Contents:
        with self._index.lock:
            contents = self.index_.store(seen=seen)
            self._store_parameters(contents)
        return contents

    def _restore(self, contents: Contents) -> None:
        self.index_ = Index.restore(contents)
        self.parameters_ = self._restore_parameters(contents)

    def __getstate__(self) -> dict[str, object]:
        """Copy the fitted state under its lock, so that a pickle never holds half a fold-in."""
        if not self.__sklearn_is_fitted__():
            return vars(self)
        with self.index_.lock:
            return vars(self) | copy.deepcopy(
                {"index_": self.index_, "parameters_": self.parameters_}
            )

    @property
    def _index(self) -> Index:
        self._check_fitted()
        return self.index_

    def _top(self, n: int, candidates: Data = None, min_ratings: int = 0) -> TopN:
        return TopN(self._index, make_team(self.n_jobs), n, candidates, min_ratings)

    def _ratings(self, X: Data, y: ArrayLike | None, weights: ArrayLike | None = None) -> Ratings:
        return as_ratings(self._with_checked_columns(X), y, weights, self.n_jobs)

    def _with_checked_columns(self, X: Data) -> Data:
        """Refuse a frame whose columns, if read by position, would swap the users and the items."""
        fitted_on = self._index.id_columns
        names = id_column_names(X) if fitted_on else []
        if names and (names[0] == fitted_on[1] or names[1] == fitted_on[0]):
            raise ValueError(
                f"the users and items were in {fitted_on}, not {names}; reorder the columns"
            )
        return X
