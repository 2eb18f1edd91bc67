"""Softmax and logistic regression."""

from typing import Any, Literal

from hamsi.solvers import Dual, Solver
from hamsi.tabular.classifier import ProbabilisticClassifier
from hamsi.tabular.linear.estimator import CHANGE_TOLERANCE, LinearClassifier
from hamsi.tabular.linear.objective import Coefficients, LinearObjective
from hamsi.training.early_stopping import EarlyStopping
from hamsi.training.job import Seed

GAP_TOLERANCE = 1e-4


class SoftmaxRegression(ProbabilisticClassifier[Coefficients], LinearClassifier):
    """Minimizes the mean log loss plus alpha / 2 |w|^2. With two classes it is logistic regression.

    Args:
        alpha: The strength of the penalty. scikit-learn's C is 1 / (alpha * rows).
        fit_intercept: Whether to fit an intercept. It is never penalized.
        class_weight: A weight for each label, or "balanced". It multiplies the rows' weights.
        solver: "auto", "lbfgs", "newton", "newton-tr", "hamsi", "gd", "sgd", "dual",
            settings from `hamsi.solvers`, or your own solver.
        max_epochs: The epoch limit. None allows SGD 20 epochs, and the others 10,000.
        time_limit: Seconds after which training stops.
        tol: Training has converged when two epochs in a row each change the objective by less
            than this fraction. None is 1e-6. For "dual" it is the relative duality gap, and None
            is 1e-4.
        early_stopping, warm_start, n_jobs, random_state, verbose: As in `MatrixFactorization`.
    """

    def __init__(
        self,
        alpha: float = 1e-4,
        *,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | Literal["balanced"] | None = None,
        solver: str | Solver = "auto",
        max_epochs: int | None = None,
        time_limit: float | None = None,
        tol: float | None = None,
        early_stopping: EarlyStopping | bool | Literal["auto"] = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: bool | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.max_epochs = max_epochs
        self.time_limit = time_limit
        self.tol = tol
        self.early_stopping = early_stopping
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _plan(self, objective: LinearObjective) -> tuple[Solver, float]:
        solver = self._solver_for(objective)
        usual = GAP_TOLERANCE if isinstance(solver, Dual) else CHANGE_TOLERANCE
        return solver, usual if self.tol is None else self.tol
