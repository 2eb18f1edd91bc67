"""A linear classifier's objective in NumPy, and lower bounds that certify its optimum."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
from labelled_sets import labelled_set
from numpy.typing import NDArray
from scipy import optimize, sparse, special

ALPHA = 1e-4

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Weights:
    """A fitted model: a row of `coef` and an intercept for each class, or one for two classes."""

    coef: Floats
    intercept: Floats

    @classmethod
    def of(cls, coef: Any, intercept: Any = 0.0) -> "Weights":
        """From arrays of any floating type, in which one row may be a plain vector."""
        rows = np.atleast_2d(np.array(coef, np.float64))
        return cls(rows, np.zeros(len(rows)) + np.ravel(intercept))


@cache
def _in_float64(name: str) -> Any:
    features = labelled_set(name)[0]
    if sparse.issparse(features):
        return features.astype(np.float64, copy=False)
    return np.asarray(features, np.float64)


@dataclass(frozen=True)
class Problem:
    """The mean loss on a data set plus ALPHA/2 |w|^2.

    Softmax on two classes is logistic. The hinge on more is a sum, of each class against the rest.
    """

    data: str
    loss: Literal["hinge", "softmax", "logistic"]
    intercept: bool = False

    def __str__(self) -> str:
        return f"{self.data}, {self.loss}{' with an intercept' if self.intercept else ''}"

    @property
    def features(self) -> Any:
        """The matrix that every library is given."""
        return labelled_set(self.data)[0]

    @property
    def labels(self) -> NDArray[np.int64]:
        """-1 and 1, or the classes' numbers if there are more."""
        return labelled_set(self.data)[1]

    @property
    def exact_features(self) -> Any:
        """The same matrix in float64."""
        return _in_float64(self.data)

    @property
    def penalty_on_sum(self) -> float:
        """ALPHA for a library that sums the losses. Its inverse is LIBLINEAR's C."""
        return ALPHA * len(self.labels)

    def objective(self, weights: Weights) -> float:
        """The value, in float64."""
        scores = self._scores(weights)
        if self.loss == "softmax":
            own = scores[np.arange(len(scores)), self.labels]
            losses = special.logsumexp(scores, axis=1) - own
        else:
            outputs = scores.shape[1]
            own = self.labels[:, None] == (np.arange(outputs) if outputs > 1 else 1)
            margins = np.where(own, scores, -scores)
            losses = (
                np.maximum(0, 1 - margins) if self.loss == "hinge" else np.logaddexp(0, -margins)
            ).sum(axis=1)
        return float(losses.mean() + ALPHA / 2 * np.sum(weights.coef**2))

    def lower_bound(self, weights: Weights) -> float:
        """A value that no weights can beat. It is close to the optimum if `weights` are."""
        return self._hinge_bound(weights) if self.loss == "hinge" else self._smooth_bound(weights)

    def _scores(self, weights: Weights) -> Floats:
        return np.asarray(self.exact_features @ weights.coef.T + weights.intercept)

    def _smooth_bound(self, weights: Weights) -> float:
        """With the best intercept, f is ALPHA-strongly convex in w: f* >= f - |g|^2 / (2 ALPHA)."""
        scores = self._scores(weights)
        shift = np.zeros(scores.shape[1])
        for _ in range(20):
            chances, errors = self._chances_and_errors(scores + shift)
            if not self.intercept or np.abs(errors.mean(axis=0)).max() < 1e-13:
                break
            curvature = np.diag(chances.sum(axis=0)) - chances.T @ chances
            shift -= np.linalg.lstsq(curvature, errors.sum(axis=0), rcond=1e-10)[0]
        else:
            raise RuntimeError(f"{self}: Newton's method did not find the best intercept")
        gradient = (self.exact_features.T @ errors).T / len(errors) + ALPHA * weights.coef
        value = self.objective(Weights(weights.coef, weights.intercept + shift))
        return value - float(np.sum(gradient**2)) / (2 * ALPHA)

    def _chances_and_errors(self, scores: Floats) -> tuple[Floats, Floats]:
        if self.loss == "logistic":
            chances = special.expit(scores)
            return chances, chances - (self.labels[:, None] > 0)
        chances = special.softmax(scores, axis=1)
        return chances, chances - np.eye(scores.shape[1])[self.labels]

    def _hinge_bound(self, weights: Weights) -> float:
        """The dual, mean(a) - ALPHA/2 |w(a)|^2, for a in [0, 1]. An intercept needs y.a = 0."""
        duals = self._hinge_duals(weights)
        if self.intercept:
            sides = [self.labels == label for label in (-1, 1)]
            sums = [duals[side].sum() for side in sides]
            duals[sides[np.argmax(sums)]] *= min(sums) / max(sums)
        coef = self.exact_features.T @ (self.labels * duals) / self.penalty_on_sum
        return float(duals.mean() - ALPHA / 2 * coef @ coef)

    def _hinge_duals(self, weights: Weights, band: float = 0.01) -> Floats:
        """a is 1 inside the margin and 0 outside. For the rows near it, this solves the dual."""
        margins = self.labels * self._scores(weights)[:, 0]
        near = np.abs(margins - 1) < band
        duals: Floats = ((margins < 1) & ~near).astype(np.float64)
        rows, signs = self.exact_features[near], self.labels[near]
        fixed_coef = self.exact_features.T @ (self.labels * duals) / self.penalty_on_sum
        fixed_balance = float(self.labels @ duals)
        # The intercept is the multiplier of y.a = 0. A quadratic term makes up for its error.
        stiffness = self.intercept / self.penalty_on_sum
        multiplier = weights.intercept[0]

        def negative_dual(free: Floats) -> tuple[float, Floats]:
            coef = fixed_coef + rows.T @ (signs * free) / self.penalty_on_sum
            balance = fixed_balance + signs @ free
            value = self.penalty_on_sum / 2 * coef @ coef - free.sum()
            value += (multiplier + stiffness / 2 * balance) * balance
            return value, signs * (rows @ coef + multiplier + stiffness * balance) - 1

        free = np.where(margins[near] < 1, 1.0, 0.0)
        for _ in range(3 if self.intercept else 1):
            free = optimize.minimize(
                negative_dual,
                free,
                jac=True,
                method="L-BFGS-B",
                bounds=optimize.Bounds(0, 1),
                options={"maxiter": 1500, "ftol": 1e-13},
            ).x
            multiplier += stiffness * (fixed_balance + signs @ free)
        duals[near] = free
        return duals
