"""The matrix factorization estimator."""

import time
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, Self

from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils import RegressorTags

from hamsi._checks import check_choice, check_count, check_number
from hamsi._native.threads import make_team
from hamsi.data.inputs import as_pairs, as_ratings, broadcast_pairs
from hamsi.data.ratings import Ratings
from hamsi.models.base import Callback, Estimator, HeldOut, Problem, Seed
from hamsi.models.factorization.factors import Factors, Floats
from hamsi.models.factorization.objective import FactorizationObjective
from hamsi.models.factorization.scoring import Scorer
from hamsi.models.factorization.validation import Division, divide
from hamsi.solvers.face import Solver
from hamsi.solvers.settings import resolve_solver, subsets_for
from hamsi.training.early_stopping import EarlyStopping
from hamsi.training.report import Report

MAX_RANK = 1024
MAX_PENALTY = 1e9


class MatrixFactorization(Estimator[Factors]):
    """Predicts explicit ratings as mean + user bias + item bias + user factors . item factors.

    Args:
        rank: The number of latent factors. Biases come on top.
        solver: "hamsi", "sgd", "lbfgs", settings from `hamsi.solvers`, or a solver of your own.
        penalty: Scales the default penalty, which suits any rating scale. 0 turns it off.
        biases: Whether to fit the mean and the biases.
        max_epochs: The epoch limit. None leaves it to the solver: SGD runs 20 epochs, and HAMSI
            and L-BFGS run until they converge.
        time_limit: Seconds after which training stops.
        tol: Training has converged when two epochs in a row each change the objective by less
            than this fraction.
        early_stopping: An `EarlyStopping`, True for the default one, False, or "auto", which is
            True if `fit` is given validation data. Without such data, 10% is held out.
        warm_start: Whether `fit` starts from the last fit's rows, matched by id.
        n_jobs: Threads. None uses the cores that the process may use.
        random_state: With the same `n_jobs` and instruction set, a seed gives the same bits.
        verbose: True prints each epoch, and False nothing. None shows a bar for long fits on a
            terminal.
    """

    def __init__(
        self,
        rank: int = 32,
        *,
        solver: str | Solver = "hamsi",
        penalty: float = 1.0,
        biases: bool = True,
        max_epochs: int | None = None,
        time_limit: float | None = None,
        tol: float = 1e-3,
        early_stopping: EarlyStopping | bool | Literal["auto"] = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: bool | None = None,
    ) -> None:
        self.rank = rank
        self.solver = solver
        self.penalty = penalty
        self.biases = biases
        self.max_epochs = max_epochs
        self.time_limit = time_limit
        self.tol = tol
        self.early_stopping = early_stopping
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Any = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        callbacks: Callback | Iterable[Callback] | None = None,
    ) -> Self:
        """Fit the model. After Ctrl-C, it holds the best weights so far.

        Args:
            X, y: A `Ratings`, a frame or a sparse matrix; or (n, 2) pairs of ids and ratings.
            sample_weight: A weight for each rating.
            validation: Ratings in any of those forms, a fraction to hold out, or a scikit-learn
                splitter. `X_val` and `y_val` are another way to give the ratings.
            callbacks: Each is called with an `EpochEnd` after every epoch, and may return True to
                stop.
        """
        began = time.perf_counter()
        self._check_settings()
        seed = self._draw_seed()
        ratings = as_ratings(X, y, sample_weight, self.n_jobs)
        request = self._validation_request(validation, X_val, y_val)
        division = divide(ratings, request, seed, self.n_jobs)
        self._train(self._problem(ratings, division, seed), callbacks, seed, began)
        return self

    def predict(self, X: Any, items: Any = None, *, clip: bool = True) -> Floats:
        """Predict for (n, 2) pairs of ids, a frame or a `Ratings`; or for `users, items`.

        One user or one item goes with every id in the other column. An unknown user or item adds
        nothing to the mean and the other's bias. `clip` keeps predictions within the range of the
        training ratings.
        """
        factors, team = self._factors, make_team(self.n_jobs)
        pairs = as_pairs(X) if items is None else broadcast_pairs(X, items)
        return factors.predict(*factors.find(*pairs, team), team, clip=clip)

    def score(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Minus the RMSE, so that higher is better, as scikit-learn's searches expect."""
        ratings = as_ratings(X, y, sample_weight, self.n_jobs)
        return -Scorer(ratings, self._factors, make_team(self.n_jobs)).rmse(self._factors)

    def evaluate(self, X: Any, y: ArrayLike | None = None) -> Report:
        """The fit's report, with `test` set to the scores on these ratings.

        The training and validation ratings are refused, since they helped to choose the model.
        """
        factors, team = self._factors, make_team(self.n_jobs)
        ratings = as_ratings(X, y, n_jobs=self.n_jobs)
        report = self._report_for_testing(ratings.fingerprint(team))
        return replace(report, test=Scorer(ratings, factors, team).scores(factors))

    def objective(self, X: Any, y: ArrayLike | None = None) -> FactorizationObjective:
        """The compiled objective that `fit` would minimize on these ratings."""
        self._check_settings()
        return self._objective(as_ratings(X, y, n_jobs=self.n_jobs), self._draw_seed())

    @property
    def user_ids_(self) -> NDArray[Any]:
        """The id of each row of the user factors and biases."""
        return self._factors.users.vocabulary.ids

    @property
    def item_ids_(self) -> NDArray[Any]:
        """The id of each row of the item factors and biases."""
        return self._factors.items.vocabulary.ids

    @property
    def user_factors_(self) -> Floats:
        """The users' factors, of shape (users, rank)."""
        return self._factors.users.factors

    @property
    def item_factors_(self) -> Floats:
        """The items' factors, of shape (items, rank)."""
        return self._factors.items.factors

    @property
    def user_biases_(self) -> Floats:
        """The users' biases."""
        return self._factors.users.biases

    @property
    def item_biases_(self) -> Floats:
        """The items' biases."""
        return self._factors.items.biases

    @property
    def mean_(self) -> float:
        """The mean training rating, or 0 without biases."""
        return self._factors.mean

    @property
    def _factors(self) -> Factors:
        if not hasattr(self, "parameters_"):
            raise NotFittedError("this MatrixFactorization is not fitted yet; call fit first")
        return self.parameters_

    def __sklearn_tags__(self) -> Any:
        return replace(
            super().__sklearn_tags__(), estimator_type="regressor", regressor_tags=RegressorTags()
        )

    def _check_settings(self) -> None:
        check_count("rank", self.rank, 1, MAX_RANK)
        check_number("penalty", self.penalty, below=MAX_PENALTY)
        check_choice("biases", self.biases, (True, False))
        self._check_training_settings()

    def _objective(self, ratings: Ratings, seed: int) -> FactorizationObjective:
        objective = FactorizationObjective(
            ratings,
            rank=int(self.rank),
            biases=bool(self.biases),
            penalty=float(self.penalty),
            subsets=subsets_for(resolve_solver(self.solver)),
            seed=seed,
            team=make_team(self.n_jobs),
            make_model=self._copy_with,
        )
        if len(ratings) > 1 and objective.compiled.lowest == objective.compiled.highest:
            warnings.warn(
                f"every rating is {ratings.values[0]:g}, so there is nothing to learn: this model "
                "needs explicit ratings, not clicks or purchases",
                stacklevel=4,
            )
        return objective

    def _problem(self, given: Ratings, division: Division, seed: int) -> Problem[Factors]:
        team = make_team(self.n_jobs)
        objective = self._objective(division.training, seed)
        earlier = getattr(self, "parameters_", None) if self.warm_start else None
        used = {ratings.fingerprint(team): "training" for ratings in {given, division.training}}
        held_out = None
        if division.validation is not None:
            scorer = Scorer(division.validation, objective.factors(objective.start()), team)
            held_out = HeldOut(division.description, lambda x: scorer.rmse(objective.factors(x)))
            if self._rule(held_out):
                used.setdefault(division.validation.fingerprint(team), "validation")
        return Problem(
            objective,
            start=lambda: objective.warm_start(earlier) if earlier else objective.start(),
            parameters_at=objective.factors,
            metric="RMSE",
            held_out=held_out,
            warm=earlier is not None,
            used_data=used,
        )
