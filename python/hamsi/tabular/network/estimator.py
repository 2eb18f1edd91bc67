"""What the network estimators share."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from hamsi._checks import check_count, check_number
from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi._types import Vector
from hamsi.data.examples import Examples, check_finite
from hamsi.io.contents import Contents, expect, from_json
from hamsi.solvers import Sgd, Solver
from hamsi.solvers.partition import Partition
from hamsi.solvers.settings import resolve_solver
from hamsi.tabular import footprints
from hamsi.tabular.base import Tabular
from hamsi.tabular.network.objective import NetworkObjective, Setup, feature_scaling
from hamsi.tabular.network.weights import Activation, Scaling, Shape, Weights
from hamsi.training.early_stopping import EarlyStopping
from hamsi.training.job import Job, Seed
from hamsi.training.memory import check_memory
from hamsi.training.problem import Division, HeldOut, Problem

STEPS_TO_HALVE = 2000


class Network(Tabular[Weights]):
    """A fully connected network. `MLPClassifier` describes the arguments."""

    _rows_for_early_stopping = 100
    _default_rule = EarlyStopping(patience=10)

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (256, 128),
        *,
        activation: Activation = "relu",
        drop_rate: float | Sequence[float] = 0.2,
        input_drop_rate: float = 0.0,
        alpha: float = 1e-5,
        max_norm: float | None = None,
        batch_size: int = 128,
        solver: str | Solver = "adam",
        max_epochs: int | None = 200,
        time_limit: float | None = None,
        tol: float = 1e-5,
        early_stopping: EarlyStopping | bool | Literal["auto"] = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: bool | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.drop_rate = drop_rate
        self.input_drop_rate = input_drop_rate
        self.alpha = alpha
        self.max_norm = max_norm
        self.batch_size = batch_size
        self.solver = solver
        self.max_epochs = max_epochs
        self.time_limit = time_limit
        self.tol = tol
        self.early_stopping = early_stopping
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def sample_subnetworks(self, X: Any, samples: int = 30, *, seed: int = 0) -> Vector:
        """Predict with dropout on, on purpose, to see how much the answers vary.

        The first axis is the sample. The rest is shaped as `predict_proba` for a classifier, and as
        `predict` for a regressor. Each row has its own masks.
        """
        weights, team = self._fitted, make_team(self.n_jobs)
        if not any(weights.shape.drop_rates):
            raise ValueError("this network was fitted without dropout, so it has no subnetworks")
        features, first = self._features(X), check_count("seed", seed, 0) << 31
        keys = range(first, first + check_count("samples", samples))
        return np.stack([self._answers(weights.outputs(features, team, key)) for key in keys])

    @property
    def coefs_(self) -> list[Vector]:
        """Each layer's weights, of shape (inputs, units), for features and targets as given."""
        return [layer[:-1] for layer in self._fitted.in_raw_units()]

    @property
    def intercepts_(self) -> list[Vector]:
        """Each layer's biases."""
        return [layer[-1] for layer in self._fitted.in_raw_units()]

    def _loss_kind(self) -> core.LossKind:
        raise NotImplementedError

    def _target_scaling(self, examples: Examples) -> Scaling:
        raise NotImplementedError

    def _answers(self, outputs: Vector) -> Vector:
        """Probabilities or targets, from the last layer's outputs."""
        raise NotImplementedError

    def _raw_outputs(self, X: Any) -> Vector:
        return self._fitted.outputs(self._features(X), make_team(self.n_jobs))

    def _setup(self, examples: Examples, solver: Solver, job: Job) -> Setup:
        targets = self._target_scaling(examples)
        hidden = np.ravel(np.array(self.hidden_layer_sizes, object)).tolist()
        rates = (
            [self.drop_rate] * len(hidden)
            if isinstance(self.drop_rate, Real)
            else list(np.ravel(self.drop_rate))
        )
        shape = Shape(
            (examples.features.shape[1], *hidden, len(targets.shifts)),
            (self.input_drop_rate, *rates),
            self.activation,
        )
        check_memory(footprints.of_network(examples, shape.sizes, job.team.parts), solver, job)
        features = feature_scaling(examples, job.team)
        if earlier := self._earlier():
            if earlier.shape.sizes != shape.sizes:
                raise ValueError(
                    f"cannot warm-start layers of {shape.sizes} units from {earlier.shape.sizes}"
                )
            # A column that was constant before has no scale yet.
            unscaled, targets = earlier.features.scales == 0, earlier.targets
            features = Scaling(
                np.where(unscaled, features.shifts, earlier.features.shifts),
                np.where(unscaled, features.scales, earlier.features.scales),
            )
        max_norm = (
            None
            if self.max_norm is None
            else check_number("max_norm", self.max_norm, positive=True)
        )
        alpha = check_number("alpha", self.alpha)
        return Setup(
            shape,
            features,
            targets,
            self._loss_kind(),
            alpha,
            max_norm,
            job.seed,
            job.team,
            self._copy_with,
        )

    def _earlier(self) -> Weights | None:
        return getattr(self, "parameters_", None) if self.warm_start else None

    def _objective(self, examples: Examples, job: Job) -> NetworkObjective:
        solver = self._solver(examples.count_all())
        setup = self._setup(examples, solver, job)
        return NetworkObjective(
            examples, setup, examples.subset_count(Partition.wanted_by(solver).subsets)
        )

    def _solver(self, rows: int) -> Solver:
        solver = resolve_solver(self.solver)
        if self.max_norm is not None and not isinstance(solver, Sgd):
            raise ValueError('only the solvers "adam" and "sgd" can keep to max_norm')
        if not (isinstance(self.solver, str) and isinstance(solver, Sgd)):
            return solver
        # The step falls with the number of steps, so that small data, with few, keeps a long one.
        batches = -(-rows // check_count("batch_size", self.batch_size))
        return replace(
            solver,
            batch_size=self.batch_size,
            momentum=0.9,
            schedule="1/t",
            decay=batches / STEPS_TO_HALVE,
        )

    def _problem(self, given: Examples, division: Division[Examples], job: Job) -> Problem[Weights]:
        objective, earlier = self._objective(division.training, job), self._earlier()
        held_out = None
        if (validation := division.validation) is not None:
            check_finite(validation.features)
            judge = NetworkObjective(validation, objective.setup)
            held_out = HeldOut(division.description, judge.mean_loss, validation.fingerprint())
        return Problem(
            objective,
            self._solver(objective.terms),
            self.tol,
            start=lambda: earlier.as_start() if earlier else objective.start(),
            parameters_at=objective.weights,
            metric="mean loss",
            notes={"Dropout": objective.setup.shape.describe_dropout()}
            | objective.describe_sample(),
            held_out=held_out,
            warm=earlier is not None,
            fingerprints=[examples.fingerprint() for examples in {given, division.training}],
            digest=division.digest() if job.checkpoints else "",
        )

    def _mean_loss(self, parameters: Weights, examples: Examples) -> float:
        team, loss = make_team(self.n_jobs), self._loss_kind()
        setup = Setup(
            parameters.shape,
            parameters.features,
            parameters.targets,
            loss,
            0,
            None,
            0,
            team,
            self._copy_with,
        )
        return NetworkObjective(examples, setup).mean_loss(parameters.x)

    def _store(self, parameters: Weights) -> Contents:
        arrays: dict[str, Any] = {"weights": parameters.x}
        for name, scaling in ("feature", parameters.features), ("target", parameters.targets):
            arrays |= {f"{name}_shifts": scaling.shifts, f"{name}_scales": scaling.scales}
        return self._store_columns(Contents({"shape": asdict(parameters.shape)}, arrays))

    def _restore(self, contents: Contents) -> Weights:
        self._restore_columns(contents)
        shape = from_json(Shape, contents.facts["shape"])
        fits = len(shape.sizes) > 1 and shape.sizes[0] == self.n_features_in_
        expect(fits, "its layers do not match its columns")
        features, targets = (
            Scaling(
                *(
                    contents.array(f"{name}_{part}", np.float64, (size,))
                    for part in ("shifts", "scales")
                )
            )
            for name, size in (("feature", shape.sizes[0]), ("target", shape.sizes[-1]))
        )
        expect((targets.scales > 0).all(), "its target_scales are not positive")
        return Weights(
            shape, contents.array("weights", np.float32, (shape.weight_count,)), features, targets
        )
