"""A table of features and labels as an experiment's data set."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_X_y

from hamsi._types import PathLike
from hamsi.data.arrays import frozen
from hamsi.data.labelled import Labelled
from hamsi.experiments.data import Split, check_metrics, files_among
from hamsi.experiments.data.hold_out import HoldOut, held_out_in_spec, shuffled_order
from hamsi.experiments.records import DataFacts, Metric
from hamsi.tabular.linear.estimator import LinearClassifier
from hamsi.tabular.linear.objective import LinearObjective

METRICS = ("accuracy", "objective", "rmse")
USUAL_METRICS = METRICS[:2]


class TableData:
    """Labelled rows for classifiers, with how to split and score them.

    Contenders get the training rows shuffled, as a C-ordered array or a CSR matrix.

    Args:
        table: A pair `(X, y)`, or the path of a file that `hamsi fit` reads for a classifier.
        name: Its name in tables and plots.
        target, ignore: A file's column of labels, and its other columns that are not features.
        test: The fraction of each class to hold out, or the test rows as a pair or a path, or None
            to score the training rows.
        validation: The fraction of the training rows on which a grid's candidates are scored.
        split_seed: Fixes the split. By default it changes with the experiment's seed.
        metrics: Of "accuracy" and "objective", the main one first. The objective is measured
            exactly, on the training rows, and only for `LinearSVM` and `SoftmaxRegression`.
            "rmse" alone makes the labels targets, for regressors.
        synthetic: Makes every table and plot say that the rows are synthetic.
    """

    def __init__(
        self,
        table: Any,
        name: str = "table",
        *,
        target: str | int | None = None,
        ignore: Sequence[str | int] = (),
        test: Any = 0.1,
        validation: float = 0.1,
        split_seed: int | None = None,
        metrics: Sequence[str] = USUAL_METRICS,
        synthetic: bool = False,
    ) -> None:
        self.files = files_among(table, test)
        self._metrics = check_metrics(metrics, METRICS)
        self._regression = "rmse" in metrics
        if self._regression and len(metrics) > 1:
            raise ValueError("rmse is for regressors, so it cannot go with another metric")
        self._target, self._ignore = target, [ignore] if isinstance(ignore, str) else ignore
        self._hold_out = HoldOut.read(table, test, validation, split_seed, self._read)
        self._name, self._synthetic = name, synthetic

    @cached_property
    def facts(self) -> DataFacts:
        """Its name, hash and metrics."""
        hold_out, part = self._hold_out, self._hold_out.scored_part
        metrics = {
            "accuracy": Metric("accuracy", f"{part} accuracy", lower_is_better=False),
            "rmse": Metric("rmse", f"{part} RMSE"),
            "objective": Metric("objective", "objective"),
        }
        return DataFacts(
            self._name,
            str(hold_out.rows),
            _hash_in_order(hold_out.tables),
            hold_out.describe("rows", "the rows" if self._regression else "each class"),
            tuple(metrics[name] for name in self._metrics),
            self._synthetic,
        )

    def split(self, seed: int, *, search: bool = False) -> Split:
        """See `DataSet`."""
        training, scored = self._hold_out.divide(seed, search=search)
        shuffled = training[shuffled_order(len(training), seed)]
        for array in (*_arrays(shuffled.features), shuffled.labels):
            frozen(array)  # Contenders share them.
        return Split(
            shuffled.features,
            shuffled.labels,
            None,
            lambda: _Scorer(shuffled, scored, self._metrics),
        )

    def _read(self, source: Any, like: Labelled | None) -> Labelled:
        if isinstance(source, str | Path):
            from hamsi.data.reading.labelled import Layout, read_labelled

            layout = Layout(target=self._target, ignore=self._ignore, regression=self._regression)
            return read_labelled(source, layout, None if like is None else like.schema)
        if not isinstance(source, tuple | list) or len(source) != 2:
            raise TypeError(f"a table is a pair (X, y) or a path, not a {type(source).__name__}")
        types = [np.float64, np.float32]
        features, labels = check_X_y(*source, accept_sparse="csr", dtype=types, order="C")
        return Labelled(features, labels, regression=self._regression)


class _Scorer:
    """Scores the models of one trial."""

    def __init__(self, training: Labelled, scored: Labelled, metrics: Sequence[str]) -> None:
        self._training, self._scored, self._metrics = training, scored, metrics
        self._objective: LinearObjective | None = None

    def __call__(self, model: Any) -> dict[str, float]:
        scores = {}
        if {"accuracy", "rmse"} & set(self._metrics):
            labels = self._scored.labels
            predictions = np.asarray(model.predict(self._scored.features))
            if predictions.shape != labels.shape:
                raise ValueError(f"predict gave the shape {predictions.shape}, not {labels.shape}")
            if "rmse" in self._metrics:
                scores["rmse"] = float(np.sqrt(np.mean(np.square(predictions - labels))))
            else:
                scores["accuracy"] = float(np.mean(predictions == labels))
        if "objective" in self._metrics and isinstance(model, LinearClassifier):
            # A solver's own figure may be a rounded hinge's, or mix the values at many points.
            training = self._training.features, self._training.labels
            objective = self._objective = self._objective or model.objective(*training)
            scores["objective"] = objective.value(objective.point(model.parameters_))
        return scores


def _arrays(features: Any) -> list[NDArray[Any]]:
    if isinstance(features, np.ndarray):
        return [features]
    return [features.data, features.indices, features.indptr]


def _hash_in_order(tables: Sequence[Labelled]) -> str:
    digest = hashlib.sha256()
    for table in tables:
        digest.update(ascii([table.features.shape, table.labels.tolist()]).encode())
        for array in _arrays(table.features):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


class _Spec(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    file: str
    target: str | int | None = None
    ignore: tuple[str | int, ...] = ()
    test: float | str = 0.1
    validation: float = 0.1
    split_seed: int | None = None
    metrics: tuple[str, ...] = USUAL_METRICS
    synthetic: bool = False


def from_spec(table: Mapping[str, Any], folder: PathLike) -> TableData:
    """The data set that a TOML table describes. Its paths start at `folder`."""
    settings = msgspec.structs.asdict(spec := msgspec.convert(table, _Spec))
    settings["test"] = held_out_in_spec(spec.test, folder)
    return TableData(Path(folder, settings.pop("file")), **settings)
