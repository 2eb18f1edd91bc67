"""What the network estimators share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from hamsi._checks import check_count, check_number
from hamsi._native import core
from hamsi._native.threads import make_team
from hamsi._types import Data, Vector
from hamsi.data.examples import Examples
from hamsi.io.contents import Contents
from hamsi.solvers import Adam, Needs, Sgd, Solver
from hamsi.solvers.names import resolve_solver
from hamsi.tabular.base import Tabular
from hamsi.tabular.features import check_finite, compile_features
from hamsi.tabular.network.objective import NetworkObjective, Setup, feature_scaling
from hamsi.tabular.network.weights import Activation, Scaling, Shape, Weights
from hamsi.training.early_stopping import EarlyStopping
from hamsi.training.hold_out import Split
from hamsi.training.job import Job
from hamsi.training.memory import check_memory
from hamsi.training.train import Problem

STEPS_TO_HALVE = 2000
TOLERANCE = 1e-5
_BY_BATCHES: dict[str, type[Sgd]] = {"adam": Adam, "sgd": Sgd}


@dataclass(eq=False, repr=False)
class Network(Tabular[Weights]):
    """A fully connected network. `MLPClassifier` describes the arguments."""

    _default_rule: ClassVar[EarlyStopping] = EarlyStopping(patience=10)
    _rows_for_early_stopping = 100

    hidden_layer_sizes: int | Sequence[int] = (256, 128)
    _: KW_ONLY
    activation: Activation = "relu"
    drop_rate: float | Sequence[float] = 0.2
    input_drop_rate: float = 0.0
    alpha: float = 1e-5
    max_norm: float | None = None
    batch_size: int = 128
    solver: str | Solver = "adam"
    max_epochs: int | None = 200
    tol: float | None = TOLERANCE

    def sample_subnetworks(self, X: Data, samples: int = 30, *, seed: int = 0) -> Vector:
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

    @abstractmethod
    def _loss_kind(self) -> core.LossKind:
        """Return the loss that the network minimizes."""

    @abstractmethod
    def _target_scaling(self, examples: Examples) -> Scaling:
        """Return the standardization of the last layer's outputs."""

    @abstractmethod
    def _answers(self, outputs: Vector) -> Vector:
        """Turn the last layer's outputs into probabilities or targets."""

    def _raw_outputs(self, X: Data) -> Vector:
        return self._fitted.outputs(self._features(X), make_team(self.n_jobs))

    def _problem(self, split: Split[Examples], job: Job) -> Problem[Weights]:
        objective, error = self._objective(split.training, job), None
        if split.validation is not None:
            check_finite(split.validation.features)
            error = NetworkObjective(split.validation, objective.setup).mean_loss
        return Problem(
            objective=objective,
            solver=self._solver(objective.terms),
            tol=TOLERANCE,
            start=self.parameters_.as_start if job.warm else objective.start,
            metric="mean loss",
            validation_error=error,
            notes={"Dropout": objective.setup.shape.describe_dropout()} | objective.notes(),
        )

    def _objective(self, examples: Examples, job: Job) -> NetworkObjective:
        needs, targets = (
            Needs.of(self._solver(examples.count_all())),
            self._target_scaling(examples),
        )
        shape = self._shape(examples.features.shape[1], len(targets.shifts))
        size = core.network_footprint(
            compile_features(examples.features), shape.sizes, job.team.parts
        )
        workspace = size.workspace + examples.labels.nbytes  # The core gets standardized targets.
        check_memory(size.vector, workspace, needs, job, "use smaller layers or fewer columns")
        features = feature_scaling(examples, job.team)
        if job.warm:
            features, targets = self.parameters_.scalings_to_go_on(shape, features)
        if self.max_norm is not None:
            check_number("max_norm", self.max_norm, positive=True)
        penalties = check_number("alpha", self.alpha), self.max_norm
        setup = Setup(shape, features, targets, self._loss_kind(), job.team, *penalties, job.seed)
        return NetworkObjective(examples, setup, examples.subset_count(needs.subsets))

    def _shape(self, inputs: int, outputs: int) -> Shape:
        hidden = np.ravel(np.array(self.hidden_layer_sizes, object)).tolist()
        is_one_rate = isinstance(self.drop_rate, Real)
        rates = [self.drop_rate] * len(hidden) if is_one_rate else list(np.ravel(self.drop_rate))
        return Shape((inputs, *hidden, outputs), (self.input_drop_rate, *rates), self.activation)

    def _solver(self, rows: int) -> Solver:
        solver = resolve_solver(self.solver)
        if self.max_norm is not None and not Needs.of(solver).can_project:
            raise ValueError('only the solvers "adam" and "sgd" can keep to max_norm')
        if not isinstance(self.solver, str) or self.solver.lower() not in _BY_BATCHES:
            return solver
        # The step falls with the number of steps, so that small data, with few, keeps a long one.
        batches = -(-rows // check_count("batch_size", self.batch_size))
        return _BY_BATCHES[self.solver.lower()](
            batch_size=self.batch_size, momentum=0.9, schedule="1/t", decay=batches / STEPS_TO_HALVE
        )

    def _check_distributed(self) -> None:
        """Allow every solver, since each of a network's steps is on a sum over rows."""

    def _mean_loss(self, examples: Examples) -> float:
        fitted, team = self.parameters_, make_team(self.n_jobs)
        setup = Setup(fitted.shape, fitted.features, fitted.targets, self._loss_kind(), team)
        return NetworkObjective(examples, setup).mean_loss(fitted.x)

    def _store_parameters(self, contents: Contents) -> None:
        self.parameters_.store(contents)

    def _restore_parameters(self, contents: Contents) -> Weights:
        return Weights.restore(contents, self.schema_)
