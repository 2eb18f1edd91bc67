"""The linear support vector machine."""

from typing import Any, Literal

from hamsi._checks import check_choice, check_number
from hamsi._native import core
from hamsi.solvers import Dual, GradientDescent, Hamsi, Lbfgs, Newton, Solver
from hamsi.tabular.linear.estimator import CHANGE_TOLERANCE, LinearClassifier
from hamsi.tabular.linear.objective import LinearObjective
from hamsi.tabular.linear.smoothing import SmoothedHinge
from hamsi.training.early_stopping import EarlyStopping
from hamsi.training.job import Seed

GAP_TOLERANCE = 1e-3


class LinearSVM(LinearClassifier):
    """Minimizes the mean hinge loss plus alpha / 2 |w|^2, one class against the rest.

    Args:
        alpha: The strength of the penalty. scikit-learn's C is 1 / (alpha * rows).
        loss: The hinge, max(0, 1 - margin), or its square.
        fit_intercept: Whether to fit an intercept. It is never penalized.
        class_weight: A weight for each label, or "balanced". It multiplies the rows' weights.
        solver: "auto", "dual", "lbfgs", "newton", "newton-tr", "hamsi", "gd", "sgd", settings from
            `hamsi.solvers`, or your own solver. SGD and your own take the hinge's subgradients.
            The others but "dual" minimize ever sharper roundings of it.
        max_epochs: The epoch limit. None allows SGD 20 epochs, and the others 10,000.
        time_limit: Seconds after which training stops.
        tol: For "dual" and rounded hinges, how far above its minimum the objective may end, as a
            fraction; None is 1e-3. Otherwise as in `SoftmaxRegression`.
        early_stopping, warm_start, n_jobs, random_state, verbose: As in `MatrixFactorization`.
    """

    def __init__(
        self,
        alpha: float = 1e-4,
        *,
        loss: Literal["hinge", "squared_hinge"] = "hinge",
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
        self.loss = loss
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

    def _loss_kind(self) -> core.LossKind:
        check_choice("loss", self.loss, ("hinge", "squared_hinge"))
        return core.LossKind[self.loss.upper()]

    def _plan(self, objective: LinearObjective) -> tuple[Solver, float]:
        check_number("alpha", self.alpha, positive=True)
        solver = self._solver_for(objective)
        needs_rounding = self.loss == "hinge" and isinstance(
            solver, GradientDescent | Hamsi | Lbfgs | Newton
        )
        if not needs_rounding and not isinstance(solver, Dual):
            return solver, CHANGE_TOLERANCE if self.tol is None else self.tol
        tol = GAP_TOLERANCE if self.tol is None else self.tol
        return SmoothedHinge(solver, tol) if needs_rounding else solver, tol
