"""A network's objective."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hamsi._native import core
from hamsi._types import Vector
from hamsi.data.examples import Examples
from hamsi.solvers.objective import ModelObjective
from hamsi.tabular.features import check_finite, compile_features
from hamsi.tabular.network.weights import Scaling, Shape, Weights

# On all the rows, the training error would add up to half to each epoch. So it is measured on as
# many as early stopping holds out, within these limits, or on more if that costs next to nothing.
SAMPLED_FRACTION, FEWEST_SAMPLED, MOST_SAMPLED = 0.1, 200, 2000
FREE_PRODUCTS = 10**8


@dataclass(frozen=True)
class Setup:
    """What the objectives of one fit share, whichever rows they are on."""

    shape: Shape
    features: Scaling
    targets: Scaling
    loss: core.LossKind
    team: core.Team
    alpha: float = 0
    max_norm: float | None = None
    seed: int = 0


def feature_scaling(examples: Examples, team: core.Team) -> Scaling:
    """Return the standardization of these features."""
    features, weights = examples.features, examples.normalized_weights()
    scaling = Scaling(*core.find_scaling(compile_features(features), weights, team))
    if not np.isfinite(scaling.shifts).all():
        check_finite(features)
    return scaling


class NetworkObjective(ModelObjective[Weights]):
    """The weighted mean loss, plus alpha / 2 times the squared norm of the weights.

    x holds the layers in order, each as a row for each input and then its biases. Units drop out
    only in an evaluation that is given a key.
    """

    default_step = 0.1
    compiled: core.NetworkObjective

    def __init__(self, examples: Examples, setup: Setup, subsets: int = 1) -> None:
        targets = np.zeros(0)
        if examples.regression:
            targets = ((examples.labels - setup.targets.shifts) * setup.targets.scales).ravel()
        compiled = core.NetworkObjective(
            compile_features(examples.features),
            examples.classes,
            targets.astype(np.float32),
            examples.normalized_weights().astype(np.float32),
            setup.shape.compiled(setup.features),
            core.NetworkSettings(setup.loss, setup.alpha, setup.max_norm, subsets),
            setup.team,
        )
        super().__init__(compiled, np.float32)
        self.setup, self._examples = setup, examples

    def start(self) -> Vector:
        """Return Glorot's uniform weights (Glorot and Bengio, 2010), and zero biases."""
        shape, generator = self.setup.shape, np.random.default_rng(self.setup.seed)
        x = np.zeros(self.size, np.float32)
        for layer in shape.layers(x):
            weights = layer[:-1]
            bound = math.sqrt(6 / sum(weights.shape))
            generator.random(dtype=np.float32, out=weights)  # A layer may be huge, so no copy.
            weights -= 0.5
            weights *= 2 * bound
        return x

    def parameters(self, x: Vector) -> Weights:
        """Return a copy of the weights at x."""
        setup = self.setup
        return Weights(setup.shape, self.as_point(x).copy(), setup.features, setup.targets)

    def mean_loss(self, x: ArrayLike) -> float:
        """Return the loss over all the rows, with dropout off."""
        with self.in_use:
            return self.compiled.mean_loss(self.as_point(x))

    def training_error(self, x: ArrayLike) -> float:
        """Return the mean loss with dropout off, on a fixed sample if the rows are many."""
        return self._sample.mean_loss(x) if self._sample else self.mean_loss(x)

    def notes(self) -> dict[str, str]:
        """Return a note for the report, if the training error is not measured on all the rows."""
        if self._sample is None:
            return {}
        return {"Sample": f"training errors are on a fixed {self._sample.terms:,} of the rows"}

    @cached_property
    def _sample(self) -> "NetworkObjective | None":
        wanted = max(int(SAMPLED_FRACTION * self.terms), FREE_PRODUCTS // self.size, FEWEST_SAMPLED)
        size = min(wanted, MOST_SAMPLED)
        if self.terms <= size:
            return None
        rows, group = np.flatnonzero(self._examples.weights), self._examples.group
        counts = group.allgather(len(rows))
        if sum(counts) > size:
            picks = np.random.default_rng(0).choice(sum(counts), size, replace=False)
            picks = np.sort(picks) - sum(counts[: group.rank])
            rows = rows[picks[(picks >= 0) & (picks < len(rows))]]
        return NetworkObjective(self._examples[rows], self.setup)
