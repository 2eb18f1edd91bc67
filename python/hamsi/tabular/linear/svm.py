"""The linear support vector machine."""

from dataclasses import dataclass
from typing import Literal

from hamsi._checks import check_choice, check_number
from hamsi._native import core
from hamsi.solvers import Needs, Solver
from hamsi.tabular.classifier import Classifier
from hamsi.tabular.linear.estimator import CHANGE_TOLERANCE, LinearModel
from hamsi.tabular.linear.smoothing import SmoothedHinge

GAP_TOLERANCE = 1e-3


@dataclass(eq=False, repr=False, kw_only=True)
class LinearSVM(Classifier, LinearModel):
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

    Example:
        >>> model = hamsi.LinearSVM().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.predict([[0.5]]).tolist()
        ['a']
    """

    loss: Literal["hinge", "squared_hinge"] = "hinge"

    def _loss_kind(self) -> core.LossKind:
        check_choice("loss", self.loss, ("hinge", "squared_hinge"))
        return core.LossKind[self.loss.upper()]

    def _with_tolerance(self, solver: Solver) -> tuple[Solver, float]:
        check_number("alpha", self.alpha, positive=True)
        needs, tol = Needs.of(solver), GAP_TOLERANCE if self.tol is None else self.tol
        if self.loss == "hinge" and needs.needs_smoothness:
            return SmoothedHinge(solver, tol), tol
        return solver, GAP_TOLERANCE if needs.is_dual else CHANGE_TOLERANCE
