"""Ratings as an experiment's data set."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from hamsi._types import PathLike
from hamsi.data.arrays import frozen
from hamsi.data.inputs import as_ratings
from hamsi.data.ratings import Ratings
from hamsi.data.synthetic import synthetic_ratings
from hamsi.experiments.data import Split, check_metrics, files_among
from hamsi.experiments.data.hold_out import HoldOut, held_out_in_spec, shuffled_order
from hamsi.experiments.records import DataFacts, Metric
from hamsi.recommenders.factorization.estimator import MatrixFactorization
from hamsi.recommenders.factorization.objective import FactorizationObjective

METRICS = ("rmse", "mae", "objective")
USUAL_METRICS = ("rmse", "objective")


class RatingsData:
    """Ratings, with how to split and score them.

    Contenders get the training ratings shuffled, as (n, 2) pairs of the original ids and values.

    Args:
        ratings: A `Ratings`, a frame, a sparse matrix, or the path of a file.
        name: Its name in tables and plots.
        test: The fraction to hold out, or the test ratings, or None to score the training ratings.
        validation: The fraction of the training ratings on which a grid's candidates are scored.
        split_seed: Fixes the split. By default it changes with the experiment's seed.
        clip: Whether predictions are clipped to the range of the training ratings.
        metrics: Of "rmse", "mae" and "objective", the main one first. The objective is measured
            exactly, on the training ratings, and only for a `MatrixFactorization`.
        synthetic: Makes every table and plot say that the ratings are synthetic.
    """

    def __init__(
        self,
        ratings: Any,
        name: str = "ratings",
        *,
        test: Any = 0.1,
        validation: float = 0.1,
        split_seed: int | None = None,
        clip: bool = True,
        metrics: Sequence[str] = USUAL_METRICS,
        synthetic: bool = False,
    ) -> None:
        self.files = files_among(ratings, test)
        self._metrics = check_metrics(metrics, METRICS)
        self._hold_out = HoldOut.read(ratings, test, validation, split_seed, _read)
        self._name, self._synthetic, self._clip = name, synthetic, clip

    @cached_property
    def facts(self) -> DataFacts:
        """Its name, hash and metrics."""
        hold_out, part = self._hold_out, self._hold_out.scored_part
        return DataFacts(
            self._name,
            hold_out.rows.describe(),
            _hash_in_order(hold_out.tables),
            f"{hold_out.describe('ratings')}; {'clipped' if self._clip else 'not clipped'}",
            tuple(
                Metric(name, name if name == "objective" else f"{part} {name.upper()}")
                for name in self._metrics
            ),
            self._synthetic,
        )

    def split(self, seed: int, *, search: bool = False) -> Split:
        """See `DataSet`."""
        training, scored = self._hold_out.divide(seed, search=search)
        order = shuffled_order(len(training), seed)
        weights = None if training.weights is None else frozen(training.weights[order])
        return Split(
            _pairs(training.users[order], training.items[order]),
            frozen(training.values[order]),
            weights,
            lambda: _Scorer(training, scored, self._metrics, self._clip),
        )


class _Scorer:
    """Scores the models of one trial."""

    def __init__(
        self, training: Ratings, scored: Ratings, metrics: Sequence[str], clip: bool
    ) -> None:
        self._training, self._scored, self._metrics = training, scored, metrics
        self._range = (training.values.min(), training.values.max()) if clip else None
        self._objective: FactorizationObjective | None = None

    def __call__(self, model: Any) -> dict[str, float]:
        errors, weights = self._errors(model), self._scored.weights
        scores = {}
        if "rmse" in self._metrics:
            scores["rmse"] = float(np.sqrt(np.average(np.square(errors), weights=weights)))
        if "mae" in self._metrics:
            scores["mae"] = float(np.average(np.abs(errors), weights=weights))
        if "objective" in self._metrics and isinstance(model, MatrixFactorization):
            # An incremental solver's own figure mixes the values at many points.
            objective = self._objective = self._objective or model.objective(self._training)
            scores["objective"] = objective.value(objective.warm_start(model.parameters_))
        return scores

    def _errors(self, model: Any) -> NDArray[np.float64]:
        scored = self._scored
        if isinstance(model, MatrixFactorization):
            predictions = model.predict(scored, clip=False)
        else:
            predictions = np.asarray(model.predict(_pairs(scored.users, scored.items)))
        if predictions.shape != (len(scored),):
            raise ValueError(f"predict gave the shape {predictions.shape}, not ({len(scored)},)")
        # Clipping would pass off an infinite prediction as a rating.
        if self._range and np.isfinite(predictions).all():
            predictions = predictions.clip(*self._range)
        return np.subtract(predictions, scored.values, dtype=np.float64)


def _read(source: Any, _like: Ratings | None) -> Ratings:
    if isinstance(source, str | Path):
        from hamsi.data.reading import read_ratings

        source = read_ratings(source)
    return as_ratings(source)


def _pairs(users: NDArray[Any], items: NDArray[Any]) -> NDArray[Any]:
    """An (n, 2) array whose columns are each contiguous."""
    dtype = users.dtype if users.dtype == items.dtype else object
    return frozen(np.array([users.astype(dtype), items.astype(dtype)]).T)


def _hash_in_order(tables: Sequence[Ratings]) -> str:
    """`Ratings.fingerprint` ignores the weights and the order of rows, which decides the split."""
    digest = hashlib.sha256()
    for table in tables:
        digest.update(ascii([table.user_ids.tolist(), table.item_ids.tolist()]).encode())
        columns = table.user_column.codes, table.item_column.codes, table.values, table.weights
        for column in columns:
            if column is not None:
                digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()[:32]


class _Shape(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A key that is None is left to the default of `synthetic_ratings`."""

    users: int | None = None
    items: int | None = None
    ratings: int | None = None
    seed: int | None = None


class _Spec(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    file: str | None = None
    movielens: str | None = None
    generate: _Shape | None = None
    test: float | str = 0.1
    validation: float = 0.1
    split_seed: int | None = None
    clip: bool = True
    metrics: tuple[str, ...] = USUAL_METRICS
    synthetic: bool = False


def from_spec(table: Mapping[str, Any], folder: PathLike) -> RatingsData:
    """The data set that a TOML table describes. Its paths start at `folder`."""
    spec = msgspec.convert(table, _Spec)
    if sum(source is not None for source in (spec.file, spec.movielens, spec.generate)) != 1:
        raise ValueError("give exactly one of file, movielens and generate")
    source: Ratings | Path
    if spec.generate is not None:
        source = synthetic_ratings(**msgspec.to_builtins(spec.generate))
    elif spec.movielens is not None:
        from hamsi.datasets import movielens

        source = movielens(spec.movielens)
    else:
        source = Path(folder, spec.file or "")
    return RatingsData(
        source,
        spec.name,
        test=held_out_in_spec(spec.test, folder),
        validation=spec.validation,
        split_seed=spec.split_seed,
        clip=spec.clip,
        metrics=spec.metrics,
        synthetic=spec.synthetic or spec.generate is not None,
    )
