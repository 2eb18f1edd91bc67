"""A table of features and labels as an experiment's data set."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from sklearn.utils import check_X_y

from hamsi._types import Array, Data, Matrix
from hamsi.data.arrays import frozen
from hamsi.data.examples import Examples
from hamsi.experiments.data import Model
from hamsi.experiments.data.base import HeldOutData, one_for_each_row
from hamsi.metrics.regression import rmse
from hamsi.tabular.linear.estimator import LinearModel


class TableData(HeldOutData[Examples]):
    """Labelled rows for classifiers or regressors, with how to split and score them.

    Contenders get the training rows shuffled, as a C-ordered array or a CSR matrix.

    Args:
        table: A pair `(X, y)`, or the path of a file that `hamsi fit` reads for a classifier.
        name: The data set's name in tables and plots.
        target, ignore: A file's column of labels, and its other columns that are not features.
        test: The fraction of each class to hold out, or the test rows as a pair or a path, or None
            to score the training rows.
        validation: The fraction of the training rows on which a grid's candidates are scored.
        split_seed: Fixes the split. By default it changes with the experiment's seed.
        metrics: "accuracy", "objective" or both, the main one first. The objective is exact, and
            is measured on the training rows. "rmse" alone makes the labels targets, for regressors.
        synthetic: Makes every table and plot say that the rows are synthetic.
    """

    _requirements = {  # noqa: RUF012
        "accuracy": "a model with a predict method",
        "objective": "a LinearSVM or a SoftmaxRegression",
        "rmse": "a model with a predict method",
    }

    def __init__(
        self,
        table: Data,
        name: str = "table",
        *,
        target: str | int | None = None,
        ignore: Sequence[str | int] = (),
        test: Data = 0.1,
        validation: float = 0.1,
        split_seed: int | None = None,
        metrics: Sequence[str] = ("accuracy", "objective"),
        synthetic: bool = False,
    ) -> None:
        self._regression = "rmse" in list(metrics or ())
        if self._regression and len(metrics) > 1:
            raise ValueError("rmse is for regressors, so it cannot go with another metric")
        self._target, self._ignore = target, [ignore] if isinstance(ignore, str) else ignore
        super().__init__(table, name, test, validation, split_seed, metrics, synthetic)

    def _read(self, source: Data, like: Examples | None) -> Examples:
        if isinstance(source, str | Path):
            from hamsi.data.reading.labelled import Layout, read_labelled

            layout = Layout(target=self._target, ignore=self._ignore, regression=self._regression)
            return read_labelled(source, layout, None if like is None else like.schema)
        if not isinstance(source, tuple | list) or len(source) != 2:
            raise TypeError(f"a table is a pair (X, y) or a path, not a {type(source).__name__}")
        types = [np.float64, np.float32]
        features, labels = check_X_y(*source, accept_sparse="csr", dtype=types, order="C")
        return Examples(features, labels, regression=self._regression)

    def _describe(self) -> tuple[str, str]:
        fraction_of = " of the rows" if self._regression else " of each class"
        return self._rows.describe(), self._describe_split("rows", fraction_of)

    def _hashed_parts(self, rows: Examples) -> Iterable[object]:
        return [rows.features.shape, rows.labels.tolist()], *_arrays(rows.features)

    def _fit_arguments(self, rows: Examples) -> tuple[Matrix, Array, None]:
        for array in _arrays(rows.features):
            frozen(array)
        return rows.features, frozen(rows.labels), None

    def _measure(self, model: Model, training: Examples, scored: Examples) -> dict[str, float]:
        if self._metrics == ("objective",) or not hasattr(model, "predict"):
            return {}
        predictions = one_for_each_row(model.predict(scored.features), len(scored))
        if self._regression:
            return {"rmse": rmse(predictions, scored.labels)}
        return {"accuracy": float(np.mean(predictions == scored.labels))}

    def _objective(self, model: Model, rows: Examples) -> Callable[[Model], float] | None:
        if not isinstance(model, LinearModel):
            return None
        objective = model.objective(rows.features, rows.labels)
        return lambda fitted: objective.value(objective.point(fitted.parameters_))


def _arrays(features: Matrix) -> list[Array]:
    if isinstance(features, np.ndarray):
        return [features]
    return [features.data, features.indices, features.indptr]
