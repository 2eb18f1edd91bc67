"""Matrix factorization without scikit-learn's base class, which `estimator` adds.

Importing scikit-learn takes longer than fitting ten million ratings, so the commands use this.
"""

import warnings
from dataclasses import replace
from typing import Any, Literal, Self

from numpy.typing import ArrayLike

from hamsi._checks import check_choice
from hamsi._types import PathLike
from hamsi.data.frames import id_column_names
from hamsi.data.inputs import as_ratings
from hamsi.data.ratings import Ratings
from hamsi.data.shards import Ownership, deal_by_user
from hamsi.recommenders.factorization.factors import Factors
from hamsi.recommenders.factorization.fold_in import with_new_rows
from hamsi.recommenders.factorization.objective import FactorizationObjective, Shape
from hamsi.recommenders.factorization.recommender import Recommender
from hamsi.recommenders.factorization.scoring import Scorer
from hamsi.recommenders.factorization.validation import HELD_OUT_AT_RANDOM, Shares, divide
from hamsi.solvers.full_batch import GradientDescent, Lbfgs
from hamsi.solvers.incremental import Hamsi, PaperRules
from hamsi.solvers.interface import Solver
from hamsi.solvers.partition import Partition, Scheme
from hamsi.solvers.settings import resolve_solver
from hamsi.tabular import footprints
from hamsi.training.checkpoints import Checkpoint
from hamsi.training.early_stopping import EarlyStopping
from hamsi.training.job import Callbacks, Job, Seed
from hamsi.training.memory import check_memory
from hamsi.training.problem import Division, HeldOut, Problem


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
            than this fraction. None is 0.003 for HAMSI, and 0.001 for other solvers.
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
        tol: float | None = None,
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
        callbacks: Callbacks = None,
        checkpoint: Checkpoint | PathLike | None = None,
        comm: Any = None,
    ) -> Self:
        """Fit the model. After Ctrl-C, it holds the best weights so far.

        Args:
            X, y: A `Ratings`, a frame or a sparse matrix; or (n, 2) pairs of ids and ratings.
            sample_weight: A weight for each rating.
            validation: Ratings in any of those forms, a fraction to hold out, or a scikit-learn
                splitter. `X_val` and `y_val` are another way to give the ratings.
            callbacks: Each is called with an `EpochEnd` after every epoch, and may return True to
                stop.
            checkpoint: A file to save the fit's state in, and to resume from if it exists.
            comm: An mpi4py communicator. Each of its processes passes its own part of the data, or
                None, and ends with the whole model.
        """
        with self._job(callbacks, comm, checkpoint) as job:
            request = self._validation_request(validation, X_val, y_val, job.cluster)
            # Nothing here holds the ratings, so a process can free those that it has sent away.
            problem = self._problem(
                as_ratings(X, y, sample_weight, job.team.parts, job.cluster), request, job
            )
            self._id_columns = job.cluster.fold(
                id_column_names(X), lambda first, other: first or other
            )
            self._train(problem, job)
        return self

    def objective(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> FactorizationObjective:
        """The compiled objective that `fit` would minimize on these ratings."""
        job = Job.of(self)
        ratings = as_ratings(X, y, sample_weight, self.n_jobs)
        return self._objective(*deal_by_user(ratings, job.cluster, job.team), job)

    def _check_shareable(self) -> None:
        solver = resolve_solver(self.solver)
        if not isinstance(solver, Hamsi | Lbfgs | GradientDescent):
            raise ValueError(
                f"{type(solver).__name__} does not step on sums of gradients that processes could "
                'share; on a cluster, use solver="hamsi" or "lbfgs"'
            )

    def _objective(
        self, ratings: Ratings, ownership: Ownership, job: Job, *, warm: bool = False
    ) -> FactorizationObjective:
        shape = Shape(self.rank, self.penalty, self.biases, self.standardize, self.init)
        solver = resolve_solver(self.solver)
        check_memory(footprints.of_factorization(ratings, ownership, shape.rank), solver, job)
        dealing = Partition.wanted_by(solver)
        if warm and dealing.subsets == "auto":  # Near a minimum, subsets add only noise.
            dealing = replace(dealing, subsets=1)
        objective = FactorizationObjective(
            ratings,
            ownership,
            shape,
            dealing,
            seed=job.seed,
            team=job.team,
            make_model=self._copy_with,
        )
        facts = objective.facts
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

    def _problem(self, given: Ratings, request: Any, job: Job) -> Problem[Factors]:
        team, shares = job.team, divide(given, request, job)
        earlier = getattr(self, "parameters_", None) if self.warm_start else None
        own, ownership, division = shares.training, shares.ownership, shares.division
        objective = self._objective(own, ownership, job, warm=earlier is not None)
        if shares.seen is not None:
            objective.mark_seen(shares.seen)
            if earlier:
                self._warn_of_overlap(division)
        # In a cluster, each process would fold in a new item differently, by its own ratings.
        if earlier and job.cluster.size == 1:
            earlier = with_new_rows(earlier, own, team)
        solver = resolve_solver(self.solver)
        return Problem(
            objective,
            solver,
            _usual_tol(solver) if self.tol is None else self.tol,
            start=lambda: objective.warm_start(earlier) if earlier else objective.start(),
            parameters_at=objective.factors,
            metric="RMSE",
            held_out=_held_out(shares, objective, job),
            warm=earlier is not None,
            fingerprints=[ratings.fingerprint(team) for ratings in {given, division.training}],
            digest=division.digest() if job.checkpoints else "",
            gather=objective.gather,
            replicated=objective.items_in,
        )

    def _warn_of_overlap(self, division: Division[Ratings]) -> None:
        before = getattr(getattr(self, "report_", None), "validation_data", None) or ""
        if not (HELD_OUT_AT_RANDOM in before and HELD_OUT_AT_RANDOM in division.description):
            warnings.warn(
                "the earlier fit may have trained on the ratings now held out, which flatters "
                "the validation errors; hold out the same fraction in every fit",
                stacklevel=4,
            )


def _usual_tol(solver: Solver) -> float:
    """HAMSI slows only near a minimum, where held-out errors have settled. Others slow sooner."""
    return 3e-3 if isinstance(solver, Hamsi) else 1e-3


def _held_out(shares: Shares, objective: FactorizationObjective, job: Job) -> HeldOut | None:
    own, division = shares.validation, shares.division
    if own is None or division.validation is None:
        return None
    scorer = Scorer(own, objective.code(own), job.team, job.cluster)
    return HeldOut(
        division.description,
        lambda x: scorer.rmse(objective.own_factors(objective.as_point(x))),
        division.validation.fingerprint(job.team),
    )
