"""The matrix factorization estimator."""

import time
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, Self

from numpy.typing import ArrayLike
from sklearn.utils import RegressorTags

from hamsi._checks import check_choice
from hamsi._native.threads import make_team
from hamsi.data.frames import id_column_names
from hamsi.data.inputs import as_ratings
from hamsi.data.ratings import Ratings
from hamsi.models.base import Callback, HeldOut, Problem, Seed
from hamsi.models.factorization.factors import Factors
from hamsi.models.factorization.fold_in import with_new_rows
from hamsi.models.factorization.objective import FactorizationObjective, Shape
from hamsi.models.factorization.recommender import Recommender
from hamsi.models.factorization.scoring import Scorer
from hamsi.models.factorization.validation import HELD_OUT_AT_RANDOM, Division, divide
from hamsi.solvers.dealing import Dealing, Scheme
from hamsi.solvers.face import Solver
from hamsi.solvers.incremental import Hamsi, PaperRules
from hamsi.solvers.settings import resolve_solver
from hamsi.training.early_stopping import EarlyStopping


class MatrixFactorization(Recommender):
    """Predicts explicit ratings as mean + user bias + item bias + user factors . item factors.

    Args:
        rank: The number of latent factors. Biases come on top.
        solver: "hamsi", "sgd", "lbfgs", "als", settings from `hamsi.solvers`, or your own solver.
        penalty: Scales the default penalty, which suits any rating scale. 0 turns it off.
        biases: Whether to fit the mean and the biases.
        standardize: Whether the objective divides the ratings by their deviation. The default
            penalty and steps assume so.
        init: "small" starts from small random factors, and "normal" from N(0, 1).
        max_epochs: The epoch limit. None leaves it to the solver: SGD runs 20 epochs, and the
            others run until they converge.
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
        standardize: bool = True,
        init: Literal["small", "normal"] = "small",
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
        self.standardize = standardize
        self.init = init
        self.max_epochs = max_epochs
        self.time_limit = time_limit
        self.tol = tol
        self.early_stopping = early_stopping
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def published(
        cls,
        rank: int = 50,
        method: Literal["hamsi", "mb-gd"] = "hamsi",
        *,
        scheme: Scheme = "strata-b",
        order: Literal["cyclic", "random"] = "cyclic",
        **settings: Any,
    ) -> Self:
        """HAMSI or its baseline, mini-batch gradient descent, exactly as the paper has them.

        They have no test of convergence, so without a limit in `settings` they run for 25 seconds.
        """
        check_choice("method", method, ("hamsi", "mb-gd"))
        memory = 5 if method == "hamsi" else 0
        solver = Hamsi(
            subsets=None,
            scheme=scheme,
            order=order,
            memory=memory,
            final_memory=0,
            precondition=False,
            paper=PaperRules(),
        )
        if settings.get("max_epochs") is None:
            settings.setdefault("time_limit", 25.0)
        plain: dict[str, Any] = {
            "penalty": 0.0,
            "biases": False,
            "standardize": False,
            "init": "normal",
        }
        return cls(rank, solver=solver, **plain | settings)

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
        self._check_training_settings()
        seed = self._draw_seed()
        ratings = as_ratings(X, y, sample_weight, self.n_jobs)
        request = self._validation_request(validation, X_val, y_val)
        division = divide(ratings, request, seed, self.n_jobs)
        self._id_columns = id_column_names(X)
        self._train(self._problem(ratings, division, seed), callbacks, seed, began)
        return self

    def objective(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> FactorizationObjective:
        """The compiled objective that `fit` would minimize on these ratings."""
        return self._objective(as_ratings(X, y, sample_weight, self.n_jobs), self._draw_seed())

    def __sklearn_tags__(self) -> Any:
        return replace(
            super().__sklearn_tags__(), estimator_type="regressor", regressor_tags=RegressorTags()
        )

    def _objective(
        self, ratings: Ratings, seed: int, *, warm: bool = False
    ) -> FactorizationObjective:
        shape = Shape(self.rank, self.penalty, self.biases, self.standardize, self.init)
        dealing = Dealing.wanted_by(resolve_solver(self.solver))
        if warm and dealing.subsets == "auto":  # Near a minimum, subsets add only noise.
            dealing = replace(dealing, subsets=1)
        objective = FactorizationObjective(
            ratings,
            shape,
            dealing,
            seed=seed,
            team=make_team(self.n_jobs),
            make_model=self._copy_with,
        )
        if len(ratings) > 1 and objective.facts.lowest == objective.facts.highest:
            warnings.warn(
                f"every rating is {ratings.values[0]:g}, so there is nothing to learn: this model "
                "needs explicit ratings, not clicks or purchases",
                stacklevel=4,
            )
        if objective.facts.mean_weight < 0.01 and self.penalty > 0:
            warnings.warn(
                f"the weights average {objective.facts.mean_weight:.2g}, and a weight counts as "
                "that many ratings, so the penalty will drown them; scale them to average 1",
                stacklevel=4,
            )
        return objective

    def _problem(self, given: Ratings, division: Division, seed: int) -> Problem[Factors]:
        team = make_team(self.n_jobs)
        earlier = getattr(self, "parameters_", None) if self.warm_start else None
        objective = self._objective(division.training, seed, warm=earlier is not None)
        if division.training is not given:
            objective.mark_seen(given)
            before = getattr(getattr(self, "report_", None), "validation_data", None) or ""
            if earlier and not (
                HELD_OUT_AT_RANDOM in before and HELD_OUT_AT_RANDOM in division.description
            ):
                warnings.warn(
                    "the earlier fit may have trained on the ratings now held out, which flatters "
                    "the validation errors; hold out the same fraction in every fit",
                    stacklevel=3,
                )
        held_out = None
        if division.validation is not None:
            scorer = Scorer(division.validation, objective.factors(objective.start()), team)
            held_out = HeldOut(
                division.description,
                lambda x: scorer.rmse(objective.factors(x)),
                division.validation.fingerprint(team),
            )
        return Problem(
            objective,
            resolve_solver(self.solver),
            self.tol,
            start=lambda: (
                objective.warm_start(with_new_rows(earlier, division.training, team))
                if earlier
                else objective.start()
            ),
            parameters_at=objective.factors,
            metric="RMSE",
            held_out=held_out,
            warm=earlier is not None,
            fingerprints=[ratings.fingerprint(team) for ratings in {given, division.training}],
        )
