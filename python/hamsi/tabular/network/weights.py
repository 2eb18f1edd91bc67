"""A network's shape and its fitted weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hamsi._checks import check_choice, check_count, check_number
from hamsi._native import core
from hamsi._types import Vector
from hamsi.data.examples import compile_features, refuse_non_finite

Activation = Literal["relu", "tanh", "logistic"]

MAX_WEIGHTS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Scaling:
    """A column is standardized as `(value - shift) * scale`."""

    shifts: NDArray[np.float64]
    scales: NDArray[np.float64]


@dataclass(frozen=True)
class Shape:
    """The layers of a network.

    Attributes:
        sizes: From the features to the outputs.
        drop_rates: Of each layer's inputs.
    """

    sizes: tuple[int, ...]
    drop_rates: tuple[float, ...]
    activation: Activation

    def __post_init__(self) -> None:
        check_choice("activation", self.activation, ("relu", "tanh", "logistic"))
        for size in self.sizes:
            check_count("each of hidden_layer_sizes", size)
        if self.weight_count > MAX_WEIGHTS:
            raise ValueError(f"layers of {self.sizes} units have over {MAX_WEIGHTS:,} weights")
        if len(self.drop_rates) != len(self.sizes) - 1:
            raise ValueError(
                f"drop_rate must be one rate, or {len(self.sizes) - 2}: one a hidden layer"
            )
        for layer, rate in enumerate(self.drop_rates):
            name = "drop_rate" if layer else "input_drop_rate"
            check_number(f"{name}, the chance that a unit is dropped,", rate, below=0.999)

    @property
    def weight_count(self) -> int:
        """The length of x."""
        return sum((int(inputs) + 1) * int(units) for inputs, units in pairwise(self.sizes))

    def layers(self, x: Vector) -> Iterator[Vector]:
        """Views of x: for each layer, a row of weights for each input and then the biases."""
        for inputs, units in pairwise(self.sizes):
            layer, x = np.split(x, [(inputs + 1) * units])
            yield layer.reshape(inputs + 1, units)

    def compiled(self, scaling: Scaling) -> core.Architecture:
        """The core's description of these layers."""
        activation = core.Activation[self.activation.upper()]
        return core.Architecture(
            self.sizes, self.drop_rates, activation, scaling.shifts, scaling.scales
        )

    def describe_dropout(self) -> str:
        """Both readings of each rate: papers give the chance to keep, and libraries to drop."""
        names = ["inputs", *(f"hidden layer {i}" for i in range(1, len(self.drop_rates)))]
        parts = [
            f"{name}: drop {rate:g} (keep {1 - rate:g})"
            for name, rate in zip(names, self.drop_rates, strict=True)
            if rate
        ]
        return "; ".join([*parts, "off in every error shown, and in predict"]) if parts else "none"


@dataclass(frozen=True, eq=False)
class Weights:
    """A fitted network. It works on standardized features, and a regressor's on such targets."""

    shape: Shape
    x: Vector
    features: Scaling
    targets: Scaling

    def __reduce__(self) -> tuple[type["Weights"], tuple[Any, ...]]:
        return Weights, (self.shape, self.x, self.features, self.targets)

    def outputs(self, features: Any, team: core.Team, key: int | None = None) -> Vector:
        """A row of standardized outputs for each row. Units drop only under a key."""
        scores = self._compiled.score(compile_features(features), key, team)
        scores = scores.reshape(-1, self.shape.sizes[-1])
        refuse_non_finite(features, scores)
        return scores

    def as_start(self) -> Vector:
        """A copy of x that ignores the columns which were constant, whatever their scale now."""
        x = self.x.copy()
        next(self.shape.layers(x))[:-1][self.features.scales == 0] = 0
        return x

    def in_raw_units(self) -> list[Vector]:
        """The layers, with both standardizations folded in."""
        layers: list[Vector] = [layer.astype(np.float64) for layer in self.shape.layers(self.x)]
        layers[0][:-1] *= self.features.scales[:, None]
        layers[0][-1] -= self.features.shifts @ layers[0][:-1]
        layers[-1] /= self.targets.scales
        layers[-1][-1] += self.targets.shifts
        return layers

    @cached_property
    def _compiled(self) -> core.Network:
        return core.Network(self.shape.compiled(self.features), self.x)
