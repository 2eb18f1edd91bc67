"""Any classifier, behind the steps that a table with blanks and text needs."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from hamsi._checks import check_count
from hamsi._types import PathLike
from hamsi.data.column_values import Numbers
from hamsi.data.examples import Examples
from hamsi.data.named_columns import NamedColumns, label_column
from hamsi.distributed import ProcessGroup
from hamsi.io import model_files
from hamsi.io.contents import Contents, expect, from_json
from hamsi.registry import restore
from hamsi.tabular.base import sample_weights
from hamsi.tabular.classifier import Classifier
from hamsi.tabular.table.encoding import Encoding
from hamsi.training.checkpoints import Checkpoint
from hamsi.training.job import Callback, Callbacks, Job
from hamsi.training.problem import NO_SHARE
from hamsi.training.report import Report
from hamsi.training.settings import decode_setting, encode_setting


@dataclass(frozen=True)
class _Split:
    """The rows that train, and the `validation=` that makes a classifier hold out the others."""

    training: NDArray[np.intp]
    validation: Any
    description: str | None = None


def _gives_probabilities(model: "TableClassifier") -> bool:
    return hasattr(getattr(model, "classifier_", model.classifier), "predict_proba")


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
    """

    classifier_: Classifier[Any]
    encoding_: Encoding

    def __init__(
        self,
        classifier: Classifier[Any],
        *,
        categorical: Sequence[str] = (),
        max_categories: int = 64,
    ) -> None:
        self.classifier = classifier
        self.categorical = categorical
        self.max_categories = max_categories

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Any = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        callbacks: Callbacks = None,
        checkpoint: Checkpoint | PathLike | None = None,
        comm: Any = None,
    ) -> Self:
        """Learn the columns, and fit the classifier. A warm start keeps the columns as they were.

        `X` is the table, and `y` its labels or the name of the column that holds them. The other
        arguments are the classifier's, with a table wherever it takes features. In a cluster, every
        process needs some rows.
        """
        check_count("max_categories", self.max_categories, 2)
        classifier, encoding = self._starting_point()
        own_settings = {"categorical": self._chosen(), "max_categories": self.max_categories}
        try:
            with classifier._job(callbacks, comm, checkpoint, own_settings) as job:
                table = _features(X, y, encoding)
                weights = sample_weights(sample_weight, len(table))
                if encoding is None:
                    table = self._typed(table, weights, job.cluster)
                labels = label_column(X, y)
                if len(labels) != len(table):
                    raise ValueError(f"there are {len(labels)} labels for {len(table)} rows")
                rows = job.cluster.total(len(table))
                request = classifier._validation_request(
                    validation, X_val, y_val, job.cluster, rows
                )
                split = _split(classifier, labels, request, job)
                if encoding is None:
                    encoding = self._learn(table, weights, split.training, job.cluster)
                request = split.validation
                if isinstance(request, tuple | list) and len(request) == 2:
                    request = encoding.encode(request[0]), label_column(*request)
                job = replace(job, callbacks=[self._adapted(it, encoding) for it in job.callbacks])
                classifier._fit(
                    encoding.encode(table), labels, sample_weight, lambda _: request, job
                )
        finally:
            # A fit that Ctrl-C ended has a report too, and its best weights are kept.
            if (report := getattr(classifier, "report_", None)) and encoding:
                classifier.report_ = replace(
                    report,
                    validation_data=split.description or report.validation_data,
                    notes={**report.notes, **encoding.notes()},
                )
                self._adopt(classifier, encoding)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of the class with the highest score."""
        return self._fitted.predict(self.encode(X))

    def decision_function(self, X: Any) -> NDArray[Any]:
        """Each class's score. With two classes there is one score, which favours the second."""
        return self._fitted.decision_function(self.encode(X))

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Each class's probability, in the order of `classes_`."""
        return self._fitted.predict_proba(self.encode(X))

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of each class's probability, in the order of `classes_`."""
        return self._fitted.predict_log_proba(self.encode(X))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy."""
        return float(self._fitted.score(self.encode(X), label_column(X, y), sample_weight))

    def evaluate(self, X: Any, y: ArrayLike) -> Report:
        """The fit's report, with scores on this table, which must have had no part in the fit."""
        return self._fitted.evaluate(self.encode(X), label_column(X, y))

    def encode(self, X: Any) -> Any:
        """The features that `classifier_` takes for a table: an array, or CSR if most are zero."""
        check_is_fitted(self)
        return self.encoding_.encode(X)

    def get_feature_names_out(self) -> NDArray[Any]:
        """The names of those features, such as "age", "age is blank" and "city=Rize"."""
        check_is_fitted(self)
        return np.array(self.encoding_.features, object)

    def save(self, path: PathLike) -> None:
        """Write the classifier and all that it knows of the columns to a file, for `hamsi.load`."""
        inner = self._fitted._contents()
        facts = {
            "estimator": "TableClassifier",
            "categorical": encode_setting(self.categorical),
            "max_categories": self.max_categories,
            "encoding": asdict(self.encoding_),
            "classifier": inner.facts,
        }
        model_files.write(path, Contents(facts, inner.arrays))

    @property
    def report_(self) -> Report:
        """The classifier's report, with notes on the columns."""
        return self._fitted.report_

    @property
    def classes_(self) -> NDArray[Any]:
        """The distinct labels, in ascending order."""
        return self._fitted.classes_

    @property
    def _fitted(self) -> Classifier[Any]:
        check_is_fitted(self)
        return self.classifier_

    @classmethod
    def _from_contents(cls, contents: Contents) -> Self:
        facts = contents.facts
        classifier = restore(Contents(facts["classifier"], contents.arrays))
        expect(isinstance(classifier, Classifier), "its inner model is no classifier")
        encoding = from_json(Encoding, facts["encoding"])
        fits = encoding.width == classifier.n_features_in_
        expect(fits, "its columns do not make the features that its classifier takes")
        model = cls(
            clone(classifier),
            categorical=decode_setting(facts["categorical"]),
            max_categories=facts["max_categories"],
        )
        return model._adopt(classifier, encoding)

    def _starting_point(self) -> tuple[Classifier[Any], Encoding | None]:
        """A classifier to fit, and for a warm start the encoding that its weights belong to."""
        if not isinstance(self.classifier, Classifier):
            raise TypeError(
                f"classifier must be one of hamsi's, such as LinearSVM(), not {self.classifier!r}"
            )
        fresh = clone(self.classifier)
        same_kind = hasattr(self, "classifier_") and type(self.classifier_) is type(self.classifier)
        if not (fresh.warm_start and same_kind):
            return fresh, None
        earlier = self.classifier_._copy_with(self.classifier_.parameters_)
        return earlier.set_params(**fresh.get_params(deep=False)), self.encoding_

    def _chosen(self) -> list[str]:
        names = [self.categorical] if isinstance(self.categorical, str) else self.categorical
        return sorted(map(str, names))

    def _typed(self, table: NamedColumns, weights: Numbers, cluster: ProcessGroup) -> NamedColumns:
        cluster.agree("their columns", list(table.columns))
        typed = table.typed(self._chosen(), infer=True, weights=weights if weights.any() else None)
        # A column is one of categories if it is so in any process.
        categorical = cluster.fold(set(typed.categorical), set.union)
        return (
            typed
            if categorical == set(typed.categorical)
            else table.typed(categorical, infer=False)
        )

    def _learn(
        self,
        table: NamedColumns,
        weights: Numbers,
        training: NDArray[np.intp],
        cluster: ProcessGroup,
    ) -> Encoding:
        rows = training[weights[training] > 0]
        if not cluster.any(len(rows)):
            raise ValueError("every weight is zero")
        return Encoding.learn(*table.pooled(rows, weights, cluster), self.max_categories)

    def _adapted(self, callback: Callback, encoding: Encoding) -> Callback:
        return lambda end: callback(
            replace(end, model=lambda: copy.copy(self)._adopt(end.model(), encoding))
        )

    def _adopt(self, classifier: Classifier[Any], encoding: Encoding) -> Self:
        self.classifier_, self.encoding_ = classifier, encoding
        self.feature_names_in_ = np.array(encoding.names, object)
        self.n_features_in_ = len(encoding.names)
        return self


def _features(X: Any, y: Any, encoding: Encoding | None) -> NamedColumns:
    if encoding is not None:
        return NamedColumns.of(X, encoding.names)
    return NamedColumns.of(X, but=y if isinstance(y, str) else None)


def _split(classifier: Classifier[Any], labels: NDArray[Any], request: Any, job: Job) -> _Split:
    """Choose the held-out rows as the classifier would, before anything is learned from them."""
    rows = np.arange(len(labels))
    if request is None or request is NO_SHARE or isinstance(request, tuple | list):
        return _Split(rows, request)
    classes = np.unique(labels, return_inverse=True)[1].astype(np.int32)
    numbered = Examples(rows[:, None], classes, np.ones(len(rows)), None, job.cluster)
    division = classifier._divide(numbered, request, job.seed)
    if division.validation is None:
        return _Split(rows, None)
    training, held_out = division.training.features[:, 0], division.validation.features[:, 0]
    return _Split(training, check_cv([(training, held_out)]), division.description)
