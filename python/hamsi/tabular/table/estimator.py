"""Any classifier, behind the steps that a table with blanks and text needs."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hamsi._checks import check_count
from hamsi._types import Array, Data, Doubles, Matrix, PathLike
from hamsi.data.examples import Examples, Schema
from hamsi.data.named_columns import NamedColumns, label_column
from hamsi.distributed import ProcessGroup
from hamsi.io import model_files
from hamsi.io.contents import Contents, expect, from_json
from hamsi.tabular.base import Tabular
from hamsi.tabular.classifier import Classifier
from hamsi.tabular.inputs import as_pair, sample_weights
from hamsi.tabular.table.encoding import Encoding
from hamsi.training.checkpoints import Checkpoint
from hamsi.training.hold_out import Given, Request, Roles, Selection
from hamsi.training.job import Callback, Callbacks, Job
from hamsi.training.report import Report
from hamsi.training.stored_settings import decode_setting, encode_setting


def _gives_probabilities(model: "TableClassifier") -> bool:
    return hasattr(getattr(model, "classifier_", model.classifier), "predict_proba")


@dataclass(eq=False, repr=False)
class TableClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fits a classifier to a data frame, or a dict of columns, that has blanks and text.

    Numbers are standardized, and their blanks marked and filled with the median. Each common
    category becomes a feature. All of this is learned from the training rows alone, by their
    weights. Later tables are matched by their columns' names, and may hold categories that training
    never saw.

    Args:
        classifier: One of hamsi's classifiers. A copy of it is fitted.
        categorical: Columns that hold categories although they look like numbers.
        max_categories: The most features that one column may make. Rare categories share one.

    Attributes:
        classifier_: The fitted classifier, whose features `get_feature_names_out` names.
        encoding_: What was learned about each column.

    Example:
        >>> table = {"age": [30, None, 52, 61], "city": ["Rize", "Van", "Rize", "Van"]}
        >>> model = hamsi.TableClassifier(hamsi.SoftmaxRegression()).fit(table, [0, 1, 0, 1])
    """

    classifier: Any
    _: KW_ONLY
    categorical: Sequence[str] = ()
    max_categories: int = 64

    def fit(
        self,
        X: Data,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Data = None,
        X_val: Data = None,
        y_val: ArrayLike | None = None,
        callbacks: Callbacks = None,
        checkpoint: Checkpoint | PathLike | None = None,
        comm: object = None,
    ) -> Self:
        """Learn the columns, and fit the classifier. A warm start keeps the columns as they were.

        `X` is the table, and `y` its labels or the name of the column that holds them. The other
        arguments are the classifier's, with a table wherever it takes features. In a cluster, every
        process needs some rows.
        """
        check_count("max_categories", self.max_categories, 2)
        classifier, encoding = self._starting_point()
        own_settings = {"categorical": self._chosen(), "max_categories": self.max_categories}
        with classifier._job(callbacks, checkpoint, comm, own_settings) as job:
            request: Request | Selection | float = job.request(validation, X_val, y_val)
            X, y = _table_and_labels(X, y)
            labels = label_column(X, y)
            if encoding is None:
                X = NamedColumns.of(X, but=y if isinstance(y, str) else None)
                X, encoding, request = self._learn(
                    classifier, X, labels, sample_weight, request, job
                )
            if isinstance(request, Given) and request.data is not None:
                request = Given(_encoded(encoding, *as_pair(request.data)))
            job = replace(job, callbacks=[self._adapted(each, encoding) for each in job.callbacks])
            model, report = classifier._fitted_copy(
                encoding.encode(X), labels, sample_weight, request, job
            )
            self.classifier_, self.encoding_ = classifier, encoding
            classifier._adopt(model, replace(report, notes={**report.notes, **encoding.notes()}))
        return self

    def predict(self, X: Data) -> Array:
        """Return the label of the class with the highest score."""
        return np.asarray(self._fitted.predict(self.encode(X)))

    def decision_function(self, X: Data) -> Array:
        """Return each class's score. With two classes there is one, which favours the second."""
        return np.asarray(self._fitted.decision_function(self.encode(X)))

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Array:
        """Return each class's probability, in the order of `classes_`."""
        return np.asarray(self._fitted.predict_proba(self.encode(X)))

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Data) -> Array:
        """Return the logarithm of each class's probability, in the order of `classes_`."""
        return np.asarray(self._fitted.predict_log_proba(self.encode(X)))

    def score(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy."""
        return float(self._fitted.score(*_encoded(self.encoding_, X, y), sample_weight))

    def evaluate(self, X: Data, y: ArrayLike | None = None) -> Report:
        """Return the fit's report, with scores on the rows that the model has not learned from."""
        report: Report = self._fitted.evaluate(*_encoded(self.encoding_, X, y))
        return report

    def mark_seen(self, X: Data, y: ArrayLike | None = None) -> Self:
        """Note that these rows were held out for a test, so that a warm start can keep them so."""
        self._fitted.mark_seen(*_encoded(self.encoding_, X, y))
        return self

    def roles(self, X: Data, y: ArrayLike | None = None) -> Roles:
        """Return the `Role` that each row has had in this model's fits."""
        return np.asarray(self._fitted.roles(*_encoded(self.encoding_, X, y)))

    def encode(self, X: Data) -> Matrix:
        """Return the features that `classifier_` takes: an array, or CSR if most are zero."""
        check_is_fitted(self)
        return self.encoding_.encode(_table_and_labels(X, None)[0])

    def get_feature_names_out(self) -> Array:
        """Return the names of those features, such as "age", "age is blank" and "city=Rize"."""
        check_is_fitted(self)
        return np.array(self.encoding_.features, object)

    def save(self, path: PathLike, *, seen: bool = True) -> None:
        """Write the classifier and all that it knows of the columns to a file, for `hamsi.load`.

        The file has a hash of each training row, unless `seen` is False.
        """
        inner = self._fitted._to_contents(seen)
        facts = {
            "estimator": "TableClassifier",
            "categorical": encode_setting(self.categorical),
            "max_categories": self.max_categories,
            "encoding": asdict(self.encoding_),
            "classifier": inner.facts,
        }
        model_files.write(path, Contents(facts, inner.arrays))

    @property
    def schema_(self) -> Schema:
        """The columns and labels of the training table."""
        names, categories = self.encoding_.names, self.encoding_.categories
        return Schema(len(names), names, self.classes_, tuple(each.name for each in categories))

    @property
    def feature_names_in_(self) -> Array:
        """The names of the training table's columns."""
        return np.array(self.encoding_.names, object)

    @property
    def n_features_in_(self) -> int:
        """The number of the training table's columns."""
        return len(self.encoding_.names)

    @property
    def report_(self) -> Report:
        """The classifier's report, with notes on the columns."""
        report: Report = self._fitted.report_
        return report

    @property
    def classes_(self) -> Array:
        """The distinct labels, in ascending order."""
        return np.asarray(self._fitted.classes_)

    @property
    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.classifier_

    @classmethod
    def _from_contents(cls, contents: Contents, build: Callable[[Contents], Any]) -> Self:
        facts = contents.facts
        classifier = build(Contents(facts["classifier"], contents.arrays))
        expect(isinstance(classifier, Classifier), "its inner model is no classifier")
        encoding = from_json(Encoding, facts["encoding"])
        fits = encoding.width == classifier.n_features_in_
        expect(fits, "its columns do not make the features that its classifier takes")
        categorical, most = decode_setting(facts["categorical"]), facts["max_categories"]
        model = cls(clone(classifier), categorical=categorical, max_categories=most)
        model.classifier_, model.encoding_ = classifier, encoding
        return model

    def _starting_point(self) -> tuple[Tabular[Any], Encoding | None]:
        """Return a classifier to fit, and for a warm start the encoding that its weights need."""
        if not isinstance(self.classifier, Classifier):
            wanted = "classifier must be one of hamsi's, such as LinearSVM()"
            raise TypeError(f"{wanted}, not {self.classifier!r}")
        fresh = clone(self.classifier)
        same_kind = type(getattr(self, "classifier_", None)) is type(self.classifier)
        if not (fresh.warm_start and same_kind):
            return fresh, None
        return self._fitted._copy_with().set_params(**fresh.get_params(deep=False)), self.encoding_

    def _learn(
        self,
        classifier: Tabular[Any],
        table: NamedColumns,
        labels: Array,
        sample_weight: ArrayLike | None,
        request: Request | Selection | float,
        job: Job,
    ) -> tuple[NamedColumns, Encoding, Given | Selection | None]:
        """Hold out rows as the classifier would, and learn the columns from the others."""
        weights = sample_weights(sample_weight, len(table))
        if len(labels) != len(table):
            raise ValueError(f"there are {len(labels)} labels for {len(table)} rows")
        if not job.group.any(weights.any()):
            raise ValueError("every weight is zero")
        table, rows = self._typed(table, weights, job.group), np.arange(len(table))
        classes = np.unique(labels, return_inverse=True)[1]
        chosen = classifier._select(Examples(rows[:, None], classes, weights=weights), request, job)
        training = chosen.training if isinstance(chosen, Selection) else rows
        sample = table.pooled(training[weights[training] > 0], weights, job.group)
        return table, Encoding.learn(*sample, self.max_categories), chosen

    def _chosen(self) -> list[str]:
        names = [self.categorical] if isinstance(self.categorical, str) else self.categorical
        return sorted(map(str, names))

    def _typed(self, table: NamedColumns, weights: Doubles, group: ProcessGroup) -> NamedColumns:
        group.agree("their columns", list(table.columns))
        typed = table.typed(self._chosen(), infer=True, weights=weights if weights.any() else None)
        # A column is one of categories if it is so in any process.
        categorical = group.allreduce(set(typed.categorical), set.union)
        return (
            typed
            if categorical == set(typed.categorical)
            else table.typed(categorical, infer=False)
        )

    def _adapted(self, callback: Callback, encoding: Encoding) -> Callback:
        """Wrap a callback, so that the model that it can ask for takes tables."""

        def wrapped(classifier: Classifier) -> TableClassifier:
            model = copy.copy(self)
            model.classifier_, model.encoding_ = classifier, encoding
            return model

        return lambda end: callback(replace(end, model=lambda: wrapped(end.model())))


def _table_and_labels(X: Data, y: Data) -> tuple[Data, Data]:
    return (X.features, X.labels) if isinstance(X, Examples) else (X, y)


def _encoded(encoding: Encoding, X: Data, y: Data) -> tuple[Matrix, Array]:
    table, labels = _table_and_labels(X, y)
    return encoding.encode(table), label_column(table, labels)
