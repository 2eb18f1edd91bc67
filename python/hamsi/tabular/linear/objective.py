"""The linear classifiers' objective, and the passage between its x and their coefficients."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hamsi._checks import check_choice, check_number
from hamsi._native import core
from hamsi._types import Vector
from hamsi.data.examples import Examples
from hamsi.solvers.interface import Needs, Subsets
from hamsi.solvers.objective import ModelObjective
from hamsi.tabular.features import compile_features, refuse_non_finite

# Bounds on each loss's second derivative. The hinge has none, so its figure is just a scale.
_CURVATURES = {"HINGE": 4.0, "SQUARED_HINGE": 8.0, "LOGISTIC": 1.0, "SOFTMAX": 1.0}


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

    def compiled(self, subsets: int = 1, full_preconditioner: bool = True) -> core.LinearSettings:
        """Return the core's form of these settings."""
        own = self.loss, self.outputs, self.alpha, self.fit_intercept
        return core.LinearSettings(*own, subsets, full_preconditioner)


class LinearObjective(ModelObjective[Coefficients]):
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
    ) -> None:
        settings = shape.compiled(examples.subset_count(subsets), allows_full_preconditioner)
        super().__init__(_compile(examples, settings, team), examples.features.dtype.type)
        self.mean_squared_norm = self.compiled.mean_squared_norm
        if not np.isfinite(self.mean_squared_norm):
            refuse_non_finite(examples.features, self.compiled.squared_norms())
        self.default_step = 1 / (_CURVATURES[shape.loss.name] * (self.mean_squared_norm + 1))
        self.examples, self.shape, self.team = examples, shape, team
        self.columns: int = examples.features.shape[1]

    def start(self) -> Vector:
        """Return the point that a fit starts from: all zeros."""
        return np.zeros(self.size, self.dtype)

    def against_rest(self, output: int) -> "LinearObjective":
        """Return the two-class problem of one of an SVM's classes against the rest."""
        examples = replace(self.examples, labels=(self.examples.labels == output).astype(np.int32))
        return LinearObjective(
            examples,
            replace(self.shape, outputs=1),
            subsets=self.subsets,
            team=self.team,
            allows_full_preconditioner=self.compiled.has_full_preconditioner,
        )

    @contextmanager
    def rounded(self, width: float) -> Iterator[None]:
        """Within the block, the hinge's corner is a parabola over this width of margins."""
        with self.in_use:
            self.compiled.set_smoothing(width)
            try:
                yield
            finally:
                self.compiled.set_smoothing(0)

    def parameters(self, x: Vector) -> Coefficients:
        """Return a copy of the coefficients at x."""
        rows = self.as_point(x).reshape(-1, self.shape.outputs)
        return Coefficients(rows[: self.columns].T.copy(), rows[self.columns :].sum(axis=0))

    def point(self, coefficients: Coefficients) -> Vector:
        """Return the x that holds these coefficients."""
        if (given := coefficients.weights.shape) != (needed := (self.shape.outputs, self.columns)):
            raise ValueError(
                f"cannot start from coefficients of shape {given}; these need {needed}"
            )
        return self.as_point(
            np.vstack([coefficients.weights.T, coefficients.intercepts]).ravel()[: self.size]
        )


def footprint(
    examples: Examples, shape: Shape, needs: Needs, team: core.Team, *, by_class: bool
) -> tuple[int, int]:
    """Return the bytes of one x and of the workspace. `by_class` adds a problem for each class."""
    size_of = partial(
        core.linear_footprint,
        compile_features(examples.features),
        dual=needs.is_dual,
        preconditioned=needs.precondition and needs.needs_smoothness,
        hessian_products=needs.needs_hessian,
        threads=team.parts,
    )
    whole = size_of(shape.compiled())
    if not by_class or shape.outputs == 1:
        return whole.vector, whole.workspace
    part = size_of(replace(shape, outputs=1).compiled())
    return shape.outputs * part.vector, whole.workspace + shape.outputs * part.workspace


def _compile(
    examples: Examples, settings: core.LinearSettings, team: core.Team
) -> core.LinearObjective32:
    matrix = examples.features
    kind = core.LinearObjective32 if matrix.dtype == np.float32 else core.LinearObjective64
    shares = examples.normalized_weights().astype(matrix.dtype, copy=False)
    try:
        return kind(compile_features(matrix), examples.classes, shares, settings, team)
    except core.UntidyRowError:
        # The core checks the order of the columns on its own pass, so tidy input is never copied.
        matrix = matrix.copy()
    matrix.check_format()
    matrix.sum_duplicates()
    return kind(compile_features(matrix), examples.classes, shares, settings, team)
