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

from hamsi._checks import check_choice, check_count, check_number
from hamsi._files import PathLike
from hamsi.data.arrays import frozen
from hamsi.data.labelled import Labelled, Schema
from hamsi.experiments.data import Split
from hamsi.experiments.records import DataFacts, Metric
from hamsi.models.linear.estimator import LinearClassifier
from hamsi.models.linear.objective import LinearObjective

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
        if isinstance(metrics, str) or not metrics:
            raise ValueError(f"metrics must be a list of one or more of {', '.join(METRICS)}")
        for metric in metrics:
            check_choice("each metric", metric, METRICS)
        if split_seed is not None:
            check_count("split_seed", split_seed, 0, 2**63 - 1)
        self._regression = "rmse" in metrics
        if self._regression and len(metrics) > 1:
            raise ValueError("rmse is for regressors, so it cannot go with another metric")
        self.files: list[Path] = []
        self._target, self._ignore = target, [ignore] if isinstance(ignore, str) else ignore
        self._validation = check_number("validation", validation, positive=True, below=1)
        self._rows = self._read(table, None)
        self._test: float | Labelled | None = None
        if isinstance(test, int | float):
            self._test = check_number("test", test, positive=True, below=1)
        elif test is not None:
            self._test = self._read(test, self._rows.schema)
        self._name, self._synthetic, self._metrics = name, synthetic, tuple(metrics)
        self._split_seed = split_seed

    @cached_property
    def facts(self) -> DataFacts:
        """Its name, hash and metrics."""
        part = "training" if self._test is None else "test"
        metrics = {
            "accuracy": Metric("accuracy", f"{part} accuracy", lower_is_better=False),
            "rmse": Metric("rmse", f"{part} RMSE"),
            "objective": Metric("objective", "objective"),
        }
        return DataFacts(
            self._name,
            str(self._rows),
            _hash_in_order([it for it in (self._rows, self._test) if isinstance(it, Labelled)]),
            self._splitting(),
            tuple(metrics[name] for name in self._metrics),
            self._synthetic,
        )

    def split(self, seed: int, *, search: bool = False) -> Split:
        """See `DataSet`."""
        split_seed = seed if self._split_seed is None else self._split_seed
        if isinstance(self._test, float):
            training, scored = self._rows.split(self._test, split_seed)
        else:
            training, scored = self._rows, self._test or self._rows
        if search:
            # The same random numbers again would tie this split to the first.
            training, scored = training.split(self._validation, split_seed + 2**63)
        shuffled = training[np.random.default_rng([seed, 1]).permutation(len(training))]
        for array in (*_arrays(shuffled.features), shuffled.labels):
            frozen(array)  # Contenders share them.
        return Split(
            shuffled.features,
            shuffled.labels,
            None,
            lambda: _Scorer(shuffled, scored, self._metrics),
        )

    def _read(self, source: Any, schema: Schema | None) -> Labelled:
        if isinstance(source, str | Path):
            from hamsi.data.reading.labelled import Layout, read_labelled

            self.files.append(Path(source))
            return read_labelled(
                source,
                Layout(target=self._target, ignore=self._ignore, regression=self._regression),
                schema,
            )
        if not isinstance(source, tuple | list) or len(source) != 2:
            raise TypeError(f"a table is a pair (X, y) or a path, not a {type(source).__name__}")
        types = [np.float64, np.float32]
        features, labels = check_X_y(*source, accept_sparse="csr", dtype=types, order="C")
        return Labelled(features, labels, regression=self._regression)

    def _splitting(self) -> str:
        if isinstance(self._test, float):
            of = "the rows" if self._regression else "each class"
            test = f"{100 * self._test:g}% of {of} held out for testing"
        else:
            test = "no test rows" if self._test is None else "the given test rows"
        fixed = "" if self._split_seed is None else f", always by seed {self._split_seed}"
        return f"{test}{fixed}; grids validated on {100 * self._validation:g}%"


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
    settings["test"] = Path(folder, spec.test) if isinstance(spec.test, str) else spec.test or None
    return TableData(Path(folder, settings.pop("file")), **settings)
