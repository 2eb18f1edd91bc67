"""The linear classifiers' objective, and the passage between its x and their coefficients."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hamsi._checks import check_choice, check_number
from hamsi._native import core
from hamsi._types import Vector
from hamsi.data.examples import Examples, compile_features, refuse_non_finite
from hamsi.data.sparse import is_sparse
from hamsi.solvers.objective import Objective
from hamsi.solvers.partition import Subsets

# Bounds on each loss's second derivative. The hinge has none, so its figure is just a scale.
_CURVATURES = {"HINGE": 4.0, "SQUARED_HINGE": 8.0, "LOGISTIC": 1.0, "SOFTMAX": 1.0}
# Independent rows' mean eigenvalue over their median. The dual needs some tens of sweeps for each.
MOST_CROWDING = 1000


@dataclass(frozen=True)
class Coefficients:
    """Scores are `features @ weights.T + intercepts`."""

    weights: Vector
    intercepts: Vector


@dataclass(frozen=True)
class Shape:
    """The estimator's settings that define its objective."""

    loss: core.LossKind
    outputs: int
    alpha: float
    fit_intercept: bool

    def __post_init__(self) -> None:
        check_number("alpha", self.alpha)
        check_choice("fit_intercept", self.fit_intercept, (True, False))


class LinearObjective(Objective):
    """The weighted mean loss, plus alpha / 2 times the squared norm of the weights.

    x holds each feature's weights for all outputs, and then the intercepts if there are any.
    """

    compiled: core.LinearObjective32

    def __init__(
        self,
        examples: Examples,
        shape: Shape,
        *,
        subsets: Subsets = 1,
        team: core.Team,
        allows_full_preconditioner: bool = True,
        make_model: Callable[[Coefficients], Any] = lambda coefficients: coefficients,
    ) -> None:
        settings = core.LinearSettings(
            shape.loss,
            shape.outputs,
            shape.alpha,
            shape.fit_intercept,
            examples.subset_count(subsets),
            allows_full_preconditioner,
        )
        super().__init__(_compile(examples, settings, team), examples.features.dtype.type)
        self.mean_squared_norm = self.compiled.mean_squared_norm
        if not np.isfinite(self.mean_squared_norm):
            refuse_non_finite(examples.features, self.compiled.squared_norms())
        self.default_step = 1 / (_CURVATURES[shape.loss.name] * (self.mean_squared_norm + 1))
        self.shape, self.cluster = shape, examples.cluster
        self.columns: int = examples.features.shape[1]
        self.is_sparse = is_sparse(examples.features)
        self.examples, self.team, self._make_model = examples, team, make_model

    def start(self) -> Vector:
        """The point that a fit starts from: all zeros."""
        return np.zeros(self.size, self.dtype)

    def against_rest(self, output: int) -> "LinearObjective":
        """One output's part of an SVM's objective. All parts together keep to its memory."""
        examples = replace(
            self.examples, classes=(self.examples.classes == output).astype(np.int32)
        )
        return LinearObjective(
            examples,
            replace(self.shape, outputs=1),
            subsets=self.subsets,
            team=self.team,
            allows_full_preconditioner=self.compiled.has_full_preconditioner,
        )

    def largest_mean_square(self) -> float:
        """The mean square of the largest feature, from a sample of the rows."""
        matrix = self.examples.features
        if not self.is_sparse:
            sample = self.examples.sample_rows()
            return float(np.einsum("ij,ij->j", sample, sample).max() / len(sample))
        columns, values = map(self.examples.sample_entries, (matrix.indices, matrix.data))
        largest = np.bincount(columns, np.square(values, dtype=float)).max(initial=0)
        return float(largest * matrix.size / max(1, len(values) * matrix.shape[0]))

    def has_independent_rows(self) -> bool:
        """Whether dense rows are far fewer than the columns, and a sample points many ways."""
        if self.is_sparse or 2 * self.terms > self.columns:
            return False
        sample = self.examples.sample_rows()
        energies = np.linalg.eigvalsh(sample @ sample.T)
        return bool(energies.mean() <= MOST_CROWDING * np.median(energies))

    @contextmanager
    def rounded(self, width: float) -> Iterator[None]:
        """Within the block, the hinge's corner is a parabola over this width of margins."""
        with self.in_use:
            self.compiled.set_smoothing(width)
            try:
                yield
            finally:
                self.compiled.set_smoothing(0)

    def model(self, x: ArrayLike) -> Any:
        """A fitted estimator with the coefficients at x."""
        return self._make_model(self.coefficients(x))

    def coefficients(self, x: ArrayLike) -> Coefficients:
        """A copy of the coefficients at x."""
        rows = self.as_point(x).reshape(-1, self.shape.outputs)
        return Coefficients(rows[: self.columns].T.copy(), rows[self.columns :].sum(axis=0))

    def point(self, coefficients: Coefficients) -> Vector:
        """The x that holds these coefficients."""
        if (given := coefficients.weights.shape) != (needed := (self.shape.outputs, self.columns)):
            raise ValueError(
                f"cannot start from coefficients of shape {given}; these need {needed}"
            )
        return self.as_point(
            np.vstack([coefficients.weights.T, coefficients.intercepts]).ravel()[: self.size]
        )


def _compile(
    examples: Examples, settings: core.LinearSettings, team: core.Team
) -> core.LinearObjective32:
    matrix = examples.features
    kind = core.LinearObjective32 if matrix.dtype == np.float32 else core.LinearObjective64
    shares = examples.shares(matrix.dtype.type)
    try:
        return kind(compile_features(matrix), examples.classes, shares, settings, team)
    except core.UntidyRowError:
        # The core checks the order of the columns on its own pass, so tidy input is never copied.
        matrix = matrix.copy()
    matrix.check_format()
    matrix.sum_duplicates()
    return kind(compile_features(matrix), examples.classes, shares, settings, team)
