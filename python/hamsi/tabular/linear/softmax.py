"""Softmax and logistic regression."""

from hamsi.solvers import Needs, Solver
from hamsi.tabular.classifier import ProbabilisticClassifier
from hamsi.tabular.linear.estimator import CHANGE_TOLERANCE, LinearModel

GAP_TOLERANCE = 1e-4


class SoftmaxRegression(ProbabilisticClassifier, LinearModel):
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

    Example:
        >>> model = hamsi.SoftmaxRegression().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.predict([[4.5]]).tolist()
        ['b']
    """

    def _with_tolerance(self, solver: Solver) -> tuple[Solver, float]:
        return solver, GAP_TOLERANCE if Needs.of(solver).is_dual else CHANGE_TOLERANCE
