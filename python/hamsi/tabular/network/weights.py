"""A network's shape and its fitted weights."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from hamsi._checks import check_choice, check_count, check_number
from hamsi._native import core
from hamsi._types import Doubles, Matrix, Vector
from hamsi.data.examples import Schema
from hamsi.io.contents import Contents, expect, from_json
from hamsi.tabular.features import compile_features, refuse_non_finite

Activation = Literal["relu", "tanh", "logistic"]

MAX_WEIGHTS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Scaling:
    """A column is standardized as `(value - shift) * scale`."""

    shifts: Doubles
    scales: Doubles


@dataclass(frozen=True)
class Shape:
    """The layers of a network.

    Attributes:
        sizes: The number of units in each layer, from the features to the outputs.
        drop_rates: The chance that each layer's inputs are dropped.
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
            check_number(name, rate, below=0.999, aside=", the chance that a unit is dropped,")

    @property
    def weight_count(self) -> int:
        """The length of x."""
        return sum((int(inputs) + 1) * int(units) for inputs, units in pairwise(self.sizes))

    def layers(self, x: Vector) -> Iterator[Vector]:
        """Yield a view of each layer in x: a row of weights for each input, and then the biases."""
        for inputs, units in pairwise(self.sizes):
            layer, x = np.split(x, [(inputs + 1) * units])
            yield layer.reshape(inputs + 1, units)

    def compiled(self, scaling: Scaling) -> core.Architecture:
        """Return the core's description of these layers."""
        activation = core.Activation[self.activation.upper()]
        return core.Architecture(
            self.sizes, self.drop_rates, activation, scaling.shifts, scaling.scales
        )

    def describe_dropout(self) -> str:
        """Give each rate both ways, since papers give the chance to keep and libraries to drop."""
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

    def __reduce__(self) -> tuple[object, ...]:
        return Weights, (self.shape, self.x, self.features, self.targets)

    def outputs(self, features: Matrix, team: core.Team, key: int | None = None) -> Vector:
        """Return the standardized outputs for each row. Units drop out only if a key is given."""
        scores = self._compiled.score(compile_features(features), key, team)
        scores = scores.reshape(-1, self.shape.sizes[-1])
        refuse_non_finite(features, scores)
        return scores

    def as_start(self) -> Vector:
        """Return a copy of x that ignores the columns that were constant, whatever they hold."""
        x = self.x.copy()
        next(self.shape.layers(x))[:-1][self.features.scales == 0] = 0
        return x

    def scalings_to_go_on(self, shape: Shape, features: Scaling) -> tuple[Scaling, Scaling]:
        """Return the scalings for a warm start. Only columns that were constant get new ones."""
        if shape.sizes != self.shape.sizes:
            raise ValueError(
                f"cannot warm-start layers of {shape.sizes} units from {self.shape.sizes}"
            )
        was_constant = self.features.scales == 0
        shifts = np.where(was_constant, features.shifts, self.features.shifts)
        scales = np.where(was_constant, features.scales, self.features.scales)
        return Scaling(shifts, scales), self.targets

    def store(self, contents: Contents) -> None:
        """Add the network to a file's contents."""
        contents.facts["shape"], contents.arrays["weights"] = asdict(self.shape), self.x
        for name, scaling in ("feature", self.features), ("target", self.targets):
            contents.arrays |= {f"{name}_shifts": scaling.shifts, f"{name}_scales": scaling.scales}

    @classmethod
    def restore(cls, contents: Contents, schema: Schema) -> Self:
        """Build the network that a file holds, checked against its table's schema."""
        shape = from_json(Shape, contents.facts["shape"])
        fits = len(shape.sizes) > 1 and shape.sizes[0] == schema.width
        expect(fits, "its layers do not match its columns")
        fits = schema.classes is None or shape.sizes[-1] == schema.outputs
        expect(fits, "its layers do not match its classes")

        def scaling(name: str, size: int) -> Scaling:
            shifts = contents.array(f"{name}_shifts", np.float64, (size,))
            return Scaling(shifts, contents.array(f"{name}_scales", np.float64, (size,)))

        features, targets = scaling("feature", shape.sizes[0]), scaling("target", shape.sizes[-1])
        expect((targets.scales > 0).all(), "its target_scales are not positive")
        x = contents.array("weights", np.float32, (shape.weight_count,))
        return cls(shape, x, features, targets)

    def in_raw_units(self) -> list[Vector]:
        """Return the layers, with both standardizations folded in."""
        layers: list[Vector] = [layer.astype(np.float64) for layer in self.shape.layers(self.x)]
        layers[0][:-1] *= self.features.scales[:, None]
        layers[0][-1] -= self.features.shifts @ layers[0][:-1]
        layers[-1] /= self.targets.scales
        layers[-1][-1] += self.targets.shifts
        return layers

    @cached_property
    def _compiled(self) -> core.Network:
        return core.Network(self.shape.compiled(self.features), self.x)
