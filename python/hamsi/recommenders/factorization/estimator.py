"""The matrix factorization estimator."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Literal, Self

from numpy.typing import ArrayLike

from hamsi._checks import check_choice, check_count, check_number
from hamsi._native import core
from hamsi._types import Data
from hamsi.errors import Setting, SettingError
from hamsi.recommenders.factorization.objective import FactorizationObjective
from hamsi.recommenders.factors import MAX_RANK, Factors
from hamsi.recommenders.fold_in import with_new_rows
from hamsi.recommenders.rating_predictor import RatingPredictor
from hamsi.recommenders.training_data import TrainingData, prepare
from hamsi.solvers import Hamsi, Needs, PaperRules, Solver
from hamsi.solvers.interface import Scheme
from hamsi.solvers.names import resolve_solver
from hamsi.training.job import Job
from hamsi.training.memory import check_memory
from hamsi.training.settings import LoopSettings
from hamsi.training.train import Problem

MAX_PENALTY = 1e9


@dataclass(eq=False, repr=False)
class MatrixFactorization(LoopSettings, RatingPredictor):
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
            than this fraction. None is 0.003 for HAMSI, and 0.001 for other solvers.
        early_stopping: An `EarlyStopping`, True for the default one, False, or "auto", which is
            True if `fit` is given validation data. Without such data, 10% is held out.
        warm_start: Whether `fit` starts from the last fit's rows, matched by id.
        n_jobs: Threads. None uses the cores that the process may use.
        random_state: With the same `n_jobs` and instruction set, a seed gives the same bits.
        verbose: True prints each epoch, and False nothing. None shows a bar for long fits on a
            terminal.

    Example:
        >>> train, test = hamsi.datasets.synthetic_ratings().split(0.1)
        >>> model = hamsi.MatrixFactorization(rank=16).fit(train)
        >>> report, lists = model.evaluate(test), model.recommend([1, 2], n=5)
    """

    rank: int = 32
    _: KW_ONLY
    solver: str | Solver = "hamsi"
    penalty: float = 1.0
    biases: bool = True
    standardize: bool = True
    init: Literal["small", "normal"] = "small"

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
        """Return HAMSI or its baseline, mini-batch gradient descent, as the paper has them.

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

    def objective(
        self, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> FactorizationObjective:
        """Return the compiled objective that `fit` would minimize on these ratings."""
        with self._job() as job:
            data = prepare(X, y, sample_weight, None, job)
            objective = self._objective(data, replace(job, warm=False))
            make_index = data.index_maker([], None, job.team)
        objective.make_model = lambda factors: self._copy_with(
            parameters_=factors, index_=make_index()
        )
        return objective

    def check_settings(self, *, distributed: bool = False) -> None:
        """Raise now what `fit` would raise for its settings, with `comm` if `distributed`."""
        check_count("rank", self.rank, 1, MAX_RANK)
        check_number("penalty", self.penalty, below=MAX_PENALTY)
        check_choice("biases", self.biases, (True, False))
        check_choice("standardize", self.standardize, (True, False))
        check_choice("init", self.init, ("small", "normal"))
        resolve_solver(self.solver)
        super().check_settings(distributed=distributed)

    def _check_distributed(self) -> None:
        if not Needs.of(solver := resolve_solver(self.solver)).needs_smoothness:
            raise SettingError(
                f"{type(solver).__name__} does not step on sums of gradients that processes could "
                "share; on a cluster, use ",
                Setting("solver", '"hamsi"'),
                ' or "lbfgs"',
            )

    def _fit(self, data: TrainingData, job: Job) -> Problem[Factors]:
        objective, solver = self._objective(data, job), resolve_solver(self.solver)
        start = objective.start
        if job.warm:
            earlier = self.parameters_, self.index_
            # Several processes would each fold in a new item differently, by their own ratings.
            if job.group.size == 1:
                earlier = with_new_rows(*earlier, data.ratings, job.team)
            start = partial(objective.warm_start, *earlier)
        return Problem(
            objective=objective,
            solver=solver,
            # Unlike the others, HAMSI slows only near a minimum, where held-out errors are settled.
            tol=3e-3 if Needs.of(solver).merges_subsets else 1e-3,
            start=start,
            metric="RMSE",
            validation_error=None
            if data.validation is None
            else objective.rmse_on(data.validation),
        )

    def _objective(self, data: TrainingData, job: Job) -> FactorizationObjective:
        needs = Needs.of(resolve_solver(self.solver))
        self._check_memory(data, needs, job)
        objective = FactorizationObjective(data, self, needs, job)
        facts, counts = objective.facts, objective.compiled.item_counts()
        data.item_counts, data.mean_rating = job.group.reduce(counts), facts.mean
        if objective.terms > 1 and facts.lowest == facts.highest:
            warnings.warn(
                f"every rating is {facts.lowest:g}, so there is nothing to learn: this model "
                "needs explicit ratings, not clicks or purchases",
                stacklevel=4,
            )
        if facts.mean_weight < 0.01 and self.penalty > 0:
            warnings.warn(
                f"the weights average {facts.mean_weight:.2g}, and a weight counts as "
                "that many ratings, so the penalty will drown them; scale them to average 1",
                stacklevel=4,
            )
        return objective

    def _check_memory(self, data: TrainingData, needs: Needs, job: Job) -> None:
        ratings, items = data.ratings, len(data.ratings.item_ids)
        size = core.factorization_footprint(len(ratings), len(ratings.user_ids) + items, self.rank)
        gathered, advice = 0, 'lower the rank, use solver="sgd", or train on a cluster'
        if job.group.size > 1:  # Each gathers the point, the model made of it, and who rated what.
            weights = (len(data.shards.users) + items) * (self.rank + 1)
            gathered = 4 * (2 * weights + job.group.total(len(ratings)))
            advice = "lower the rank, or run fewer processes on each of more machines"
        check_memory(size.vector, size.workspace, needs, job, advice, gathered)
